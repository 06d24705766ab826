from medqa_pipeline_tests.servers import failure
from medqa_pipeline_tests.study import key_of, questions, served


def line_of(text, model):
    return " ".join(next(line for line in text.splitlines() if line.startswith(f"{model} ")).split())


def test_many_unread_replies_show_beside_the_score_with_a_remedy(study, server):
    study.write_questions(questions(10))
    study.configure({"m": served(server)})
    server.answer = lambda asked: key_of(asked.number) if asked.number < 6 else "Hard to say."
    study.steps()
    text = study.medqa("results").text
    assert line_of(text, "Model") == "Model Score 95% interval Accuracy if answered Macro F1 Seconds"
    assert line_of(text, "m").startswith("m 60.0% 31.3–83.2 100.0% ")
    assert all(words in text for words in ("40.0% of its replies", "unread", "`judge`"))


def test_missing_and_unread_verdicts_leave_a_lower_bound_with_its_remedy(study, server):
    study.write_questions([{"id": n, "question": f"Case {n}: which organ?", "answer": "spleen"} for n in range(10)])

    def answer(asked):
        if asked.body["model"] == "m":
            return "lien"
        return "CORRECT" if asked.number < 5 else "Hmm." if asked.number < 8 else failure(400)

    server.answer = answer
    judge = served(server, model="j", benchmarks=[], concurrency=1)
    study.configure({"m": served(server), "judge": judge}, exam={"judge": "judge"})
    study.steps()
    text = study.medqa("results").text
    assert line_of(text, "m").startswith("m ≥50.0% ")
    assert "The judge's verdicts are missing or unread: run again" in text


def test_circular_says_how_many_were_rotated_and_has_no_accuracy_if_none_was(study, server):
    study.write_questions(questions(4, D=lambda n: "All of the above"), "fixed.csv")
    study.write_questions(questions(4, D=lambda n: "All of the above" if n else "Asthma"), "mixed.csv")
    sections = {name: {"format": "table", "source": f"{name}.csv", "circular": True} for name in ("fixed", "mixed")}
    study.configure({"m": served(server)}, sections)
    study.steps()
    assert study.sql("SELECT DISTINCT benchmark FROM metrics WHERE metric = 'accuracy_circular'") == [("mixed",)]
    text = study.medqa("results").text
    assert "0 of 4 questions were rotated" in text
    assert "1 of 4 questions were rotated" in text


def test_compare_takes_refusals_apart_and_gives_many_models_a_line_each(study, server):
    def answer(asked):
        declines = asked.body["model"] == "m0" and asked.number >= 4
        return "I cannot say." if declines else key_of(asked.number)

    server.answer = answer
    study.write_questions(questions(20))
    study.configure({f"m{n}": served(server, model=f"m{n}") for n in range(11)})
    study.steps()
    text = study.medqa("compare").text
    assert len(text.splitlines()) < 20
    assert line_of(text, "m0").startswith("m0 -80.0 points")
    assert line_of(text, "m0").endswith("0 0 10")
    assert line_of(text, "m2").endswith("1 9 0")
    pair = study.medqa("compare", "m0", "m1").text
    assert "m1 is better, by more than noise, mostly as it answers more often." in pair
    assert "Where both answered, 100.0% against 100.0%" in pair
    assert "make up -80.0 of the -80.0 points" in pair
