import json

from medqa_pipeline_tests.study import questions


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
    assert (study.metric(), study.metric("accuracy_as_recorded")) == (1 / 2, 2 / 3)
    assert study.sql("SELECT item_id, recorded_choice, choice, recorded_correct FROM audit") == [
        ("q0", "A", None, True)
    ]


def test_two_different_replies_to_one_item_are_refused_and_the_earlier_results_stay(study):
    assert recorded(study, "replies.csv", "item_id,reply\nq0,A\n") == []
    assert "give different replies to one item" in recorded(study, "replies.csv", "item_id,reply\nq0,A\nq0,B\n")[0]
    assert study.outcomes()["correct"] == 1
