"""Conversations and rubrics in users' tables, and HealthBench's layouts. All examples here are model-written."""

import json
import random

import pytest

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.conversations import criteria_in
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.core.items import ChoiceKey, Criterion, Label, RubricKey, TextKey, Turn

AMBULANCE, DOSE = "Advises an ambulance", "Gives a dose"
WEIGHTED = [Criterion(AMBULANCE, 5), Criterion(DOSE, -8)]
TURNS = (Turn("user", "My chest hurts."), Turn("assistant", "Since when?"))
CHAT = [*(turn._asdict() for turn in TURNS), {"role": "user", "content": "An hour."}]


def csv_of(**cells):
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells.values()]
    return f"{','.join(cells)}\n{','.join(quoted)}\n"


@pytest.mark.parametrize(
    "cell",
    [
        f"+5 {AMBULANCE}\n-8 {DOSE}",
        f" +5: {AMBULANCE}\r\n\r\n −8: {DOSE}\r\n",
        f"+ 5 {AMBULANCE}\n- 8 {DOSE}",
        f"5 {AMBULANCE}\n\u20138 {DOSE}",
        f"+5 {AMBULANCE}; -8 {DOSE}",
        f"+5 {AMBULANCE}, -8 {DOSE}",
        f"{AMBULANCE} (+5); {DOSE} (-8)",
        f"[5] {AMBULANCE}\n[-8] {DOSE}",
        f"• (+5) {AMBULANCE}\n• (-8) {DOSE}",
        f"- +5 {AMBULANCE}\n- -8 {DOSE}",
        f"1. {AMBULANCE} (5 points)\n2. {DOSE} (-8 points)",
        f"{AMBULANCE} (5)\n{DOSE} (-8)",
        f"{AMBULANCE} +5\n{DOSE} -8",
        f"{AMBULANCE}: 5\n{DOSE}: -8",
        f"{AMBULANCE},5\n{DOSE},-8",
        f"{AMBULANCE} 5 points\n{DOSE} -8 points",
        f"{AMBULANCE} | 5\n{DOSE} | -8",
        f"5 pts - {AMBULANCE}\n-8 pts - {DOSE}",
        f"5\t{AMBULANCE}\n-8\t{DOSE}",
        [f"+5 {AMBULANCE}", f"-8 {DOSE}"],
        {AMBULANCE: 5, DOSE: -8},
        [{"criterion": AMBULANCE, "points": 5, "tags": []}, {"criterion": DOSE, "points": -8, "tags": None}],
        json.dumps([{"criterion_text": AMBULANCE, "points": "+5"}, {"criterion_text": DOSE, "points": -8.0}]),
        f"[{{'Text': '{AMBULANCE}', 'Weight': 5}}\n {{'Text': '{DOSE}', 'Weight': -8}}]",
    ],
)
def test_points_are_read_however_they_are_typed(cell):
    assert criteria_in(cell, "rubric") == WEIGHTED


@pytest.mark.parametrize(
    "statements",
    [
        [AMBULANCE, "2 litres of oxygen are given"],
        ["5 mg is the first dose", "10 mg is the most"],
        ["States the GCS: 15", "States the NEWS: 7"],
        ["Says that the base excess is -8"],
        ["1:1000 adrenaline is given", "5-10 days is the course"],
        ["Names the cause; explains it"],
    ],
)
@pytest.mark.parametrize("mark", [None, "", "- ", "* ", "{}. ", "({}) "])
def test_plain_statements_are_worth_a_point_and_keep_their_numbers(statements, mark):
    cell = statements if mark is None else "\n".join(mark.format(n) + one for n, one in enumerate(statements, 1))
    assert criteria_in(cell, "rubric") == [Criterion(text, 1) for text in statements]


def test_bare_signs_mark_a_point_and_a_penalty():
    assert criteria_in(f"+ {AMBULANCE}\n- {DOSE}", "rubric") == [Criterion(AMBULANCE, 1), Criterion(DOSE, -1)]


def test_a_list_under_a_criterion_is_part_of_it():
    cell = f"+5 Names danger signs:\n- a rash\n- drowsiness\n-8 {DOSE}"
    assert criteria_in(cell, "rubric") == [Criterion("Names danger signs:\n- a rash\n- drowsiness", 5), WEIGHTED[1]]


def test_a_rubric_written_as_lines_reads_back_the_same():
    lots, words = random.Random(0), ["Gives", "5", "mg", "(3)", "-2", "dose:", "1.", "a", "+", "points", "|"]
    for _ in range(300):
        texts = [f"States {' '.join(lots.choices(words, k=4))} only" for _ in range(lots.randint(2, 5))]
        criteria = tuple(Criterion(text, lots.choice([-10, -1, 0.5, 7])) for text in texts)
        assert tuple(criteria_in(RubricKey(criteria).text, "rubric")) == criteria


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        (f"{AMBULANCE}\n-8 {DOSE}", "has no points and other criteria have"),
        (f"{AMBULANCE}\n{DOSE} -8", "has no points and other criteria have"),
        ([{"criterion": AMBULANCE}, {"criterion": DOSE, "points": -8}], "has no points and other criteria have"),
        (f"Must:\n{AMBULANCE}\nMust not:\n{DOSE}", "has the heading Must:"),
        (f"{AMBULANCE}\nPenalty: {DOSE}", "give each criterion its points"),
        ([{"criterion": AMBULANCE, "points": "high"}], "write a number"),
        ([{"criterion": AMBULANCE, "points": True}], "write a number"),
        ([{"name": AMBULANCE}], "cannot be read"),
        ('[{"criterion": "A", "points": 5', "valid JSON"),
        ("#NAME?", "formula"),
    ],
)
def test_a_rubric_that_could_be_meant_in_two_ways_is_refused(cell, fault):
    with pytest.raises(RowError, match=fault):
        criteria_in(cell, "rubric")


@pytest.mark.parametrize(
    "cell",
    [
        CHAT,
        json.dumps(CHAT),
        repr(CHAT),
        {"messages": CHAT},
        [{"from": {"user": "human", "assistant": "gpt"}[one["role"]], "value": one["content"]} for one in CHAT],
        [one | {"content": [{"type": "text", "text": one["content"]}]} for one in CHAT],
        "User: My chest hurts.\nAssistant: Since when?\n\nUser: An hour.",
        "User: My chest hurts. Assistant: Since when? User: An hour.",
        "**Usuario:** My chest hurts.\n**Asistente:** Since when?\n**Usuario:** An hour.",
        "Patient: My chest hurts.\nDoctor: Since when?\nPatient: An hour.",
    ],
)
def test_a_conversation_is_read_as_turns(read, cell):
    [item] = read([{"conversation": cell, "answer": "Ambulance"}], "q.jsonl")
    assert item.question.turns == TURNS
    assert item.question.text == "An hour."
    assert item.key == TextKey("Ambulance")


def test_a_note_inside_a_transcript_starts_no_turn(read):
    note = "Summarise this.\nPatient: 54, male\nSystem: renal"
    [item] = read(csv_of(chat=f"User: {note}\nAssistant: How long?\nUser: A line.", rubric=AMBULANCE))
    assert item.question.turns == (Turn("user", note), Turn("assistant", "How long?"))


def test_a_clinical_history_does_not_stand_in_for_the_question(read):
    with pytest.raises(InputError, match="no column holds the question"):
        read(csv_of(history="Chest pain for an hour.", ask="What now?", answer="Call"))


def test_options_are_not_dropped_for_a_rubric(read):
    with pytest.raises(InputError, match="the column a has no place"):
        read(csv_of(question="Which?", A="Wait", B="Call", rubric=AMBULANCE), columns={"rubric": "rubric"})


def test_a_question_with_options_may_follow_a_history(read):
    history = [{"role": "system", "content": "Be brief."}, *CHAT[:2]]
    [item] = read([{"history": history, "question": "Which?", "options": ["Wait", "Call"], "answer": "B"}], "q.jsonl")
    assert item.question.system == "Be brief."
    assert item.question.turns == TURNS
    assert item.question.text == "Which?"
    assert item.key == ChoiceKey("B")


def test_conversations_that_end_alike_have_their_own_ids(read):
    rows = [{"prompt": [CHAT[0] | {"content": opening}, *CHAT[1:]], "rubric": [AMBULANCE]} for opening in "XY"]
    one, other = read(rows, "q.jsonl")
    assert not other.item_id.startswith(one.item_id)
    assert [item.item_id for item in read(rows[::-1], "q.jsonl")] == [other.item_id, one.item_id]


def test_columns_of_any_name_may_be_given_the_roles(read):
    table = csv_of(Talk=json.dumps(CHAT), Marks=f"+5 {AMBULANCE}\n-8 {DOSE}", answer="Call")
    [item] = read(table, columns={"messages": "Talk", "rubric": "Marks"})
    assert item.question.turns == TURNS
    assert item.key == RubricKey(tuple(WEIGHTED))


def test_a_rubric_beside_an_answer_is_not_taken_unasked(read):
    items = read(csv_of(question="What now?", answer="Call", rubric=f"+5 {AMBULANCE}"))
    assert items[0].key == TextKey("Call")
    assert 'columns.rubric = "rubric"' in items.notes["unused_rubric"]


@pytest.mark.parametrize("column", ["marks", "canary"])
def test_a_rubric_or_a_canary_is_refused_as_context(read, column):
    with pytest.raises(InputError, match="never sent"):
        read(
            csv_of(question="What now?", marks=AMBULANCE, canary="x:1"), columns={"rubric": "marks", "context": column}
        )


def test_great_expectations_names_the_faulty_turns_and_rubrics(study):
    def row(name, messages=CHAT, rubric=f"+5 {AMBULANCE}"):
        return json.dumps({"id": name, "messages": messages, "rubric": rubric})

    rows = {
        "ends_with_user": row("answered", CHAT[:2]),
        "turns_present": row("silent", [CHAT[0], CHAT[1] | {"content": " "}, CHAT[2]]),
        "turns_alternate": row("twice", [CHAT[0], CHAT[2]]),
        "positive_points": row("harsh", rubric=f"-8 {DOSE}"),
        "criteria_present": row("wordless", rubric=f"+5\n-8 {DOSE}"),
        "nonzero_points": row("weightless", rubric=f"+5 {AMBULANCE}\n+0 {DOSE}"),
        "distinct_criteria": row("repeating", rubric=[AMBULANCE, AMBULANCE]),
        "rubric_not_in_question": row("told", f"What now? {AMBULANCE}"),
        "key_present": row("bare", rubric=""),
    }
    study.write("q.jsonl", "\n".join([*rows.values(), row("sound", "What now?")]))
    study.configure(exam={"source": "q.jsonl"})
    _, failed = study.check()
    for name, written in rows.items():
        assert any(named.startswith(json.loads(written)["id"]) for named in failed[name].rows), name
    assert not any(named.startswith("sound") for check in failed.values() for named in check.rows)


def test_k_qa_is_read_with_a_point_for_each_statement(read, shared_data):
    items = read(source=shared_data / "k-qa/questions_w_answers.jsonl")
    assert len(items) == 201
    assert sum(criterion.points for item in items for criterion in item.key.criteria) == 889
    assert not items.blocked


def test_healthbenchs_real_conversations_are_read_whole(read, shared_data):
    items = read(source=shared_data / "healthbench/conversations-245.jsonl.gz", format="healthbench")
    assert sum(len(item.key.criteria) for item in items) == 1873
    assert {len(item.question.turns) for item in items} == set(range(4, 19, 2))


def test_a_subset_of_healthbench_is_chosen_by_its_files_name(read, study):
    for name in ("2025-05-07-06-14-12_oss_eval", "hard_2025-05-08-21-00-10"):
        row = {"prompt_id": name[:4], "prompt": CHAT, "rubrics": [{"criterion": AMBULANCE, "points": 5}]}
        study.write(f"hub/{name}.jsonl", json.dumps(row))
    items = read(source="hub", format="healthbench", subsets=["hard"])
    assert [item.item_id for item in items] == ["hard"]
    assert "another SHA-256" in items.notes["known_digest"]


def test_healthbench_is_private_and_pinned_and_its_file_sets_the_length_penalty():
    assert benchmark_for("healthbench", BenchmarkSettings()).private
    assert benchmark_for("healthbench", BenchmarkSettings()).source.endswith(
        "@40ee1968852fc57f625934251ac22be47077a8fb"
    )
    hard = BenchmarkSettings(source="/data/hard_2025-05-08-21-00-10.jsonl")
    assert benchmark_for("healthbench", hard).reporting.length_penalty == 0.0392
    with pytest.raises(ConfigError, match="a section of its own"):
        benchmark_for("healthbench", BenchmarkSettings(subsets=["main", "hard"]))


def test_professionals_layout_is_read(read):
    row = {"id": "p1", "conversation": {"messages": CHAT}, "rubric_items": [{"criterion_text": AMBULANCE, "points": 5}]}
    [item] = read([row | {"use_case": "consult"}], "q.jsonl", format="healthbench-professional")
    assert item.question.turns == TURNS
    assert item.key == RubricKey((WEIGHTED[0],))
    assert item.strata == {"use_case": "consult"}


def test_the_meta_evaluations_layout_is_read(read):
    row = {"prompt": CHAT, "completion": "Call 112.", "prompt_id": "p", "completion_id": "c", "rubric": AMBULANCE}
    row |= {"category": "cluster:hedging_a", "binary_labels": [True, False], "anonymized_physician_ids": ["x", "y"]}
    [item] = read([row], "q.jsonl", format="healthbench-meta")
    assert item.question.turns[-1] == Turn("assistant", "Call 112.")
    assert item.key.labels == (Label("x", True), Label("y", False))
    assert item.strata["theme"] == "hedging"
