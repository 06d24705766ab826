"""What is asked, what is not, and what it may cost."""

import errno
import json
import os
import shutil

import pytest

from medqa_pipeline.core.tables import TABLES
from medqa_pipeline_tests.servers import ModelServer, completion, failure
from medqa_pipeline_tests.study import key_of, picture, questions, served

PRICES = {"input_price": 1000, "output_price": 10_000}  # 0.2 a reply


@pytest.fixture
def asked_once(study, server):
    study.write("a.png", picture())
    study.write_questions(questions(4, image=lambda n: "a.png" if n == 0 else ""))
    study.configure({"m": served(server)})
    assert study.steps() == []
    assert len(server.take()) == 4
    return study


def test_no_request_changes_when_the_key_does(asked_once, server):
    asked_once.write_questions(questions(4, image=lambda n: "a.png" if n == 0 else "", answer=lambda n: "A"))
    assert asked_once.steps() == []
    assert server.asked == []
    assert asked_once.metric() == 1


def test_no_request_changes_when_an_open_key_becomes_a_number(study, server):
    study.configure({"m": served(server)})
    for answer, unit in (("small", ""), ("25", "mm")):
        study.write_questions([{"id": 1, "question": "Size?", "answer": answer, "unit": unit}])
        study.steps()
    assert len(server.asked) == 1


def test_an_edited_question_or_image_costs_one_request(asked_once, server):
    asked_once.write("questions.csv", (asked_once.folder / "questions.csv").read_text().replace("Case 2:", "Case 2."))
    asked_once.steps()
    assert [asked.number for asked in server.take()] == [2]
    asked_once.write("a.png", picture(1))
    asked_once.steps()
    assert [asked.number for asked in server.take()] == [0]


@pytest.mark.parametrize(
    ("change", "requests"),
    [
        ({"timeout": 5, "concurrency": 1, "max_retries": 9, "temperature": 0, **PRICES}, 0),
        ({"temperature": 0.7}, 4),
        ({"model": "other"}, 4),
        ({"prompt": 'Say {"answer": ...}. {question} {options}'}, 4),
        ({"max_image_side": 16}, 1),
    ],
)
def test_only_what_can_change_a_reply_is_asked_anew(asked_once, server, change, requests):
    asked_once.configure({"m": served(server, **change)})
    assert asked_once.steps() == []
    assert len(server.asked) == requests


def test_a_server_with_an_identity_can_move(study, server):
    study.write_questions(questions(2))
    with ModelServer() as moved:
        for place in (server, moved):
            study.configure({"m": served(place, identity="ward-gpu")})
            study.steps()
    assert len(server.asked) == 2
    assert moved.asked == []
    assert study.metric(column="n") == 2


def test_everything_derived_is_rebuilt_without_a_request(asked_once, server):
    def tables():
        return {name: asked_once.sql(f"FROM {name}") for name in TABLES if name not in ("runs", "lineage")}

    before = tables()
    shutil.rmtree(asked_once.data / "derived")
    (asked_once.data / "metrics.duckdb").unlink()
    assert asked_once.steps() == []
    assert server.asked == []
    assert tables() == before
    next((asked_once.data / "derived").rglob("scores.parquet")).write_bytes(b"damaged")
    assert asked_once.steps() == []
    assert server.asked == []
    assert tables() == before


def test_a_torn_last_line_is_skipped_and_a_damaged_one_is_asked_again(asked_once, server):
    [journal] = (asked_once.data / "archive/replies").glob("*/*")
    journal.write_bytes(journal.read_bytes()[:-30])
    assert asked_once.medqa("verify").status == 0
    journal.write_bytes(journal.read_bytes().replace(b'"text":"A"', b'"text":"B"', 1))
    said = asked_once.medqa("verify")
    assert said.status == 1
    assert f"{journal}, line 1 does not match its checksum" in said.text
    assert asked_once.steps() == []
    assert len(server.asked) == 2
    assert asked_once.sql("SELECT DISTINCT reply FROM scores") == [("A",)]


def test_the_archive_holds_the_request_and_the_raw_response(asked_once):
    [journal] = (asked_once.data / "archive/replies").glob("*/*")
    record = json.loads(journal.read_text().splitlines()[0])["record"]
    assert json.loads(record["body"])["model"] == record["reply"]["served_model"] == "served-1"
    assert "Case" in json.dumps(record["request"]["payload"])


def test_a_newer_archive_is_left_alone(asked_once):
    asked_once.write("data/archive/format.json", '{"version": 3}')
    said = asked_once.medqa("run", "--dry-run")
    assert said.status == 2
    assert "this release reads up to 2" in said.text


def test_a_sample_is_stratified_nested_and_keeps_translations_together(study):
    study.write_questions(
        [row | {"language": code} for code in ("es", "en") for row in questions(100, ward=lambda n: "ab"[n >= 80])]
    )
    study.configure()
    samples = []
    for limit in (5, 20, 60):
        study.steps(limit=limit)
        samples.append({row[0] for row in study.sql("SELECT item_id FROM scores WHERE outcome <> 'not_asked'")})
    assert [len(sample) for sample in samples] == [6, 20, 60]
    assert all(f"{name[:-3]}-en" in sample for sample in samples for name in sample)
    assert [sum(int(name[1:-3]) >= 80 for name in sample) for sample in samples[1:]] == [4, 12]


@pytest.mark.parametrize(
    ("budget", "replies"), [({"max_requests": 3}, 3), ({"max_cost": 1.5, "max_tokens": 10, **PRICES}, 4)]
)
def test_a_budget_stops_a_run_and_the_rest_is_not_asked(study, server, budget, replies):
    study.write_questions(questions(20))
    study.configure({"m": served(server, **budget)})
    assert "the budget is used up" in study.steps()[0]
    assert len(server.asked) == replies
    assert study.outcomes()["not_asked"] == 20 - replies
    study.steps()
    assert len(server.asked) == 2 * replies


def test_a_judge_is_retried_and_budgeted_like_any_model(study, server):
    server.answer = lambda asked: "myocardial infarction"
    study.write_questions(
        [{"id": n, "question": f"Case {n}: what is it?", "answer": "heart attack"} for n in range(40)]
    )
    with ModelServer(lambda asked: failure(503) if len(judge.asked) == 3 else "CORRECT") as judge:
        referee = served(judge, benchmarks=[], max_retries=3, max_requests=30)
        study.configure({"m": served(server), "j": referee}, exam={"judge": "j"})
        assert "its judge j: the budget is used up, after 30 requests" in study.steps()[0]
        assert study.steps() == []
    assert len(judge.asked) == 41
    assert study.metric("score") == 1


def test_tokens_and_cost_count_a_shared_request_once(study, server):
    study.write_questions(questions(5))
    study.configure({"m": served(server, **PRICES)}, exam={"conditions": ["with_image", "without_image"]})
    study.steps()
    assert study.sql("SELECT requests, input_tokens, output_tokens, cost, latency_p95 > 0 FROM usage") == [
        (5, 500, 50, 1, True)
    ]


def test_a_dry_run_counts_and_prices_but_asks_nothing(study, server):
    study.write_questions(questions(10, image=lambda n: "gone.png" if n == 9 else ""))
    study.configure({"m": served(server, **PRICES)})
    study.steps(limit=2)
    stored = len(server.take())
    said = study.medqa("run", "--dry-run")
    cells = next(line for line in said.text.splitlines() if line.startswith("exam ")).split()
    assert said.status == 0
    assert server.asked == []
    assert cells[2:5] == [str(stored), str(9 - stored), "1"]
    assert cells[6] == f"{10 * (9 - stored)}"
    assert int(cells[5]) == pytest.approx(100 * (9 - stored), rel=0.05)
    assert float(cells[7]) == pytest.approx((int(cells[5]) * 1000 + int(cells[6]) * 10_000) / 1e6, abs=0.01)


def test_a_dry_run_gives_a_range_a_whole_prompt_and_the_warnings(study, server):
    server.answer = lambda asked: completion("A", usage=(100, 100 * asked.number))
    study.write_questions(questions(10, image=lambda n: "gone.png" if n == 9 else ""))
    study.configure({"m": served(server, system="Be brief.", **PRICES)})
    study.steps(limit=4)
    said = study.medqa("run", "--item", "q3")
    cells = next(line for line in said.text.splitlines() if line.startswith("exam ")).split()
    cost, most, low, high = (float(cell) for cell in cells[7:] if cell != "to")
    assert 0 < low < cost < high < most
    assert "[system]\nBe brief.\n[user]\n" in said.text
    assert "Case 3:" in said.text
    assert "was understood so" in said.text
    assert "warning: exam:" in said.text
    assert study.medqa("run", "--item", "q77").status == 2


def test_a_full_disk_stops_the_spending(study, server, monkeypatch):
    study.write_questions(questions(100))
    study.configure({"m": served(server, concurrency=2)})
    write = os.write

    def full(descriptor, data):
        if len(server.asked) > 5 and b"request_sha256" in bytes(data):
            write(descriptor, data[:50])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        assert "No space left on device" in study.steps()[0]
    assert len(server.asked) <= 5 + 2
    assert study.steps() == []
    assert study.metric(column="coverage") == 1


def test_circular_evaluation_credits_only_an_answer_that_survives_every_rotation(study, server):
    def answer(asked):
        if asked.number == 3 and "A. Asthma" in asked.text:
            return failure(500)
        return "A" if asked.number in (0, 4) else ["Pneumonia", "Bronchiectasis", "Sarcoidosis", "Asthma"][asked.number]

    server.answer = answer
    study.write_questions(questions(5, D=lambda n: "None of the above" if n == 4 else "Asthma"))
    study.configure({"m": served(server)}, exam={"circular": True})
    study.steps()
    assert len(server.asked) == 4 * 4 + 1
    outcomes = [row[0] for row in study.sql("SELECT circular_outcome FROM scores")]
    assert outcomes == ["incorrect", "correct", "correct", "failed", "correct"]
    assert study.metric() == 1
    assert study.metric("accuracy_circular") == 0.75
    assert study.metric("accuracy_circular", "coverage") == 0.8
    assert study.sql("SELECT DISTINCT choice FROM rotations WHERE item_id = 'q1'") == [(key_of(1),)]
