import json

import openpyxl

from medqa_pipeline_tests.importers import logs
from medqa_pipeline_tests.study import OPTIONS, questions


def model(file, **settings):
    return {"provider": "recorded", "files": {"without_image": file}} | settings


def recorded(study, name, content, rows=None):
    study.write_questions(rows or questions(4, image=lambda n: "gone.png"))
    study.write(name, content)
    study.configure({"r": {"provider": "recorded", "files": {"with_image": name}}})
    return study.steps()


def test_replies_match_by_id_and_question_and_what_does_not_match_is_reported(study):
    rows = [
        {"item_id": "q2", "reply": "The answer is C."},
        {"item_id": "q0", "reply": None, "error": "timeout"},
        {"item_id": "q1", "reply": "B", "question": "Another question?"},
        {"item_id": "q9", "reply": "A"},
    ]
    assert recorded(study, "replies.jsonl", "\n".join(map(json.dumps, rows))) == []
    assert [row[0] for row in study.sql("SELECT outcome FROM scores")] == [
        "failed",
        "not_asked",
        "correct",
        "not_asked",
    ]
    assert study.sql("SELECT rows FROM checks WHERE name = 'rows_match'") == [
        (
            [
                "replies.jsonl, row 3: the question of id q1 is not the benchmark's",
                "replies.jsonl, row 4: no item has the id q9",
            ],
        )
    ]


def test_a_sheets_failures_count_as_wrong_only_as_recorded(study):
    sheet = "index\tprediction\textracted\nq0\tI cannot say.\tA\nq1\tFailed to obtain answer via API.\tF\nq2\tC\tC\n"
    assert recorded(study, "sheet.tsv", sheet) == []
    assert study.metric() == 1 / 2
    assert study.metric("accuracy_as_recorded") == 2 / 3
    assert study.sql("SELECT item_id, recorded_choice, choice, recorded_correct FROM audit") == [
        ("q0", "A", None, True)
    ]


def test_two_different_replies_to_one_item_are_refused_and_the_earlier_results_stay(study):
    assert recorded(study, "replies.csv", "item_id,reply\nq0,A\n") == []
    assert "give different replies to one item" in recorded(study, "replies.csv", "item_id,reply\nq0,A\nq0,B\n")[0]
    assert study.outcomes()["correct"] == 1


def test_any_table_is_read_by_naming_its_columns_and_alike_in_any_form(study):
    rows = [["Enunciado", "Respuesta", "Acierto"]]
    rows += [[logs.question(n), *said] for n, said in enumerate([("Neumonía", 0), (None, 0), ("3", 1), ("Hígado", 1)])]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(study.folder / "r.xlsx")
    study.write("r.csv", "".join(f"{q},{reply or ''},{right}\n" for q, reply, right in rows).encode("mac-roman"))
    study.write_questions(questions(4, A=lambda n: "Neumonía"))
    named = {"columns": {"question": "Enunciado", "reply": "Respuesta", "correct": "Acierto"}, "numbered": True}
    models = {"book": model("r.xlsx", **named), "guessed": model("r.csv", **named)}
    study.configure(models | {"stated": model("r.csv", encoding="mac-roman", **named)})
    assert study.steps() == []
    found = "SELECT DISTINCT list((reply, outcome, recorded_correct) ORDER BY item_id) FROM scores GROUP BY model"
    expected = [("Neumonía", "correct", 0), ("", "no_answer", 0), ("3", "correct", 1), ("Hígado", "no_answer", 1)]
    assert study.sql(f"{found} HAVING model <> 'guessed'") == [(expected,)]
    [(name, [notice])] = study.sql("SELECT model, rows FROM checks WHERE NOT passed")
    assert name == "guessed"
    assert "r.csv was read as" in notice
    assert "is it?,Neumon" in notice


def test_logs_are_matched_by_question_and_their_grading_is_audited(study):
    moved = OPTIONS[1:] + OPTIONS[:1]
    generations = [
        logs.generated(0, logs.prompt(0, moved), "The answer is (D).", "(D)", True),
        logs.generated(1, logs.prompt(1, labels="1234"), "Answer: 2", "[invalid]", False),
        logs.generated(1, logs.prompt(1, labels="1234"), "Answer: 2", "2", True, by="loose"),
    ]
    samples = [
        logs.sample(0, "ANSWER: D", "C", "D", moved),
        logs.sample(1, "I would say B.", "I", ""),
        logs.sample(2, "Let me see", "I", "", stop="max_tokens"),
        logs.sample(3, "", "", "", output={}, scores=None, error={"message": "timeout"}),
        logs.sample(0, "ANSWER: B", "I", "B", epoch=2),
    ]
    files = {
        # The likeliest letter is right, and would not be if it were divided by its option's length.
        "letters.jsonl": logs.lines([logs.scored(3, logs.prompt(3), "ABCD", [-3, -3, -3, -2], acc=1.0)]),
        "texts.jsonl": logs.lines([logs.scored(0, logs.question(0), moved, [-4, -3, -2, -1], acc=1.0)]),
        "said.jsonl": logs.lines(generations),
        "log.json": logs.as_json(samples),
        "log.eval": logs.as_eval(samples),
    }
    study.write_questions(questions(4))
    study.configure({name.replace(".", "-"): model(study.write(name, content)) for name, content in files.items()})
    assert study.steps() == []

    def scores(name, columns="choice, outcome"):
        return study.sql(
            f"SELECT {columns} FROM scores WHERE model = '{name}' AND recorded_at NOTNULL ORDER BY draw, item_id"
        )

    assert scores("texts-jsonl", "choice, likelihoods") == [("A", [-1, -4, -3, -2])]
    assert study.metric("acc_norm", where="model = 'letters-jsonl'") == 1
    assert scores("said-jsonl", "choice, recorded_choice") == [("A", "A"), ("B", "[invalid]")]
    outcomes = [("A", "correct"), ("B", "correct"), (None, "truncated"), (None, "failed"), ("B", "incorrect")]
    assert scores("log-json") == scores("log-eval") == outcomes
    for name, figure in {"said-jsonl": 1 / 2, "log-eval": 1 / 3}.items():
        assert study.metric("accuracy_as_recorded", where=f"model = '{name}'") == figure
    audited = study.sql("SELECT model, item_id, recorded_correct FROM audit ORDER BY ALL")
    assert audited == [(name, "q1", False) for name in ("log-eval", "log-json", "said-jsonl")]
    [(name, [notice])] = study.sql("SELECT model, rows FROM checks WHERE NOT passed")
    assert "graded by strict, loose" in notice


def test_a_recorded_model_has_rows_only_where_it_fits_and_must_fit_somewhere(study):
    study.write_questions(questions(2), "one.csv")
    study.write_questions(questions(4)[2:], "two.csv")
    fitting, other = study.write("fits.csv", "item_id,reply\nq2,C\n"), study.write("other.csv", "item_id,reply\nq9,A\n")
    benchmarks = {name: {"format": "table", "source": f"{name}.csv"} for name in ("one", "two")}
    study.configure({"fits": model(fitting)}, benchmarks)
    assert study.steps() == []
    assert study.sql("SELECT DISTINCT benchmark FROM scores UNION SELECT benchmark FROM models") == [("two",)]
    study.configure({"fits": model([fitting, other, study.write("first.csv", "item_id,reply\nq0,A\n")])}, benchmarks)
    assert study.steps() == []
    assert study.sql("SELECT DISTINCT rows FROM checks WHERE NOT passed") == [
        (["other.csv, row 2: no item has the id q9"],)
    ]
    study.configure({"other": model(other), "named": model(fitting, benchmarks=["one"])}, benchmarks)
    named, nowhere = study.steps()
    assert "no recorded reply matches an item:\n  fits.csv, row 2: no item has the id q2" in named
    assert "no recorded reply matches an item of any benchmark" in nowhere


def test_a_sheet_that_was_retyped_matches_and_how_its_replies_ended_counts(study):
    study.write_questions(questions(4, question=lambda n: f'Case {n}: the patient\'s "X-ray"?'))
    said = [("A", "1E+00", "STOP"), ("B", "１", "abort"), ("It is", "0.0", "length"), ("D", "yes", "halt")]
    rows = [f"Case {n}: the patient’s “X–ray”?\t" + "\t".join(cells) for n, cells in enumerate(said)]
    study.configure(
        {"r": model(study.write("r.tsv", "\n".join(["question\treply\tis_correct\tfinish_reason", *rows])))}
    )
    assert study.steps() == []
    outcomes = [("correct", True), ("failed", True), ("truncated", False), ("correct", True)]
    assert study.sql("SELECT outcome, recorded_correct FROM scores ORDER BY item_id") == outcomes
    notes = study.sql("SELECT rows FROM checks WHERE name = 'files_read'")
    assert notes == [(["1 replies ended as `halt`, and are graded as they stand"],)]


def test_sheets_in_other_languages_do_not_displace_those_of_the_chosen_ones(study, shared_data):
    world = shared_data / "worldmedqa-v"
    files = {"with_image": world / "replies/with_image/GPT4o/*.xlsx"}
    study.configure(
        {"r": {"provider": "recorded", "files": files}},
        {"worldmedqa-v": {"source": world / "snapshot", "languages": ["he", "ja"], "conditions": ["with_image"]}},
    )
    assert study.steps() == []
    found = (
        "SELECT language, count(*), count(*) FILTER (recorded_at LIKE '%_local_%') FROM scores GROUP BY 1 ORDER BY 1"
    )
    assert study.sql(found) == [("he", 186, 186), ("ja", 168, 168)]


def test_a_reply_to_numbered_options_is_read_by_its_number(study):
    study.write_questions(questions(2, language=lambda n: "es"))
    shown = ",".join(OPTIONS)
    saved = study.write("r.csv", f"id,1,2,3,4,reply\nq1,{shown},La respuesta es la opción 2\n")
    study.configure({"r": model(saved)})
    assert study.steps() == []
    assert study.sql("SELECT choice FROM scores WHERE item_id = 'q1'") == [("B",)]


def test_one_run_on_benchmarks_that_share_questions_gives_each_its_own_files(study):
    study.write_questions(questions(6), "mmlu.csv")
    study.write_questions(questions(9)[4:], "pro.csv")
    tasks = {"mmlu_a": ([0, 1, 4], "A"), "mmlu_b": ([2, 3, 5], "A"), "pro": (range(4, 9), "B")}
    for task, (numbers, reply) in tasks.items():
        samples = [logs.generated(n, logs.prompt(n), reply, reply, False) for n in numbers]
        study.write(f"samples_{task}.jsonl", logs.lines(samples))
    benchmarks = {name: {"format": "table", "source": f"{name}.csv"} for name in ("mmlu", "pro")}
    study.configure({"r": model("samples_*.jsonl")}, benchmarks)
    assert study.medqa("run").status == 0
    replies = study.sql("SELECT benchmark, reply, count(*) FROM scores GROUP BY ALL ORDER BY ALL")
    assert replies == [("mmlu", "A", 6), ("pro", "B", 5)]
    assert study.sql("SELECT name FROM checks WHERE NOT passed") == []


def test_replies_known_by_row_number_alone_must_name_their_benchmark(study):
    study.write_questions(questions(2, id=lambda n: n), "one.csv")
    study.write_questions(questions(4, id=lambda n: n - 2)[2:], "two.csv")
    vague, named = (study.write(name, "index,reply\n0,A\n1,B\n") for name in ("vague.csv", "named.csv"))
    benchmarks = {name: {"format": "table", "source": f"{name}.csv"} for name in ("one", "two")}
    study.configure({"vague": model(vague), "named": model(named, benchmarks=["one"])}, benchmarks)
    assert "could be of any benchmark" in study.medqa("run").text
    assert study.sql("SELECT DISTINCT model, benchmark FROM scores WHERE reply NOTNULL") == [("named", "one")]
