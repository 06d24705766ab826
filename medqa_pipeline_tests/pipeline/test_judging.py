"""The judge's way through a study. One server plays the models and the judge."""

import asyncio
import json
import re
import subprocess
import sys
from collections import Counter

import pytest

from medqa_pipeline.orchestration.graph import Kind
from medqa_pipeline_tests.asking.vendor import Vendor
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.servers import completion, failure
from medqa_pipeline_tests.study import OPTIONS, Study, key_of, questions, served

PRICES = {"input_price": 1000, "output_price": 10_000}
MET = '{"explanation": "It does.", "criteria_met": true}'


def run(study, **scope):
    """A run without the report. Returns its errors."""
    study.walk(lambda asset: asset.kind is not Kind.REPORT, **scope)
    return study.problems


def is_judge(asked):
    return asked.body["model"].startswith("judge")


def text_of(asked):
    return "".join(part["text"] for part in asked.parts)


def reply_in(asked):
    return re.search(r"<reply>\n(.*)\n</reply>", asked.text, re.DOTALL)[1]


def answering(server, model, judge):
    server.answer = lambda asked: judge(asked) if is_judge(asked) else model(asked)


def judged(server):
    return [asked for asked in server.take() if is_judge(asked)]


def configure(study, server, models=None, exam=None, referee=None, **rest):
    own = served(server, **{"model": "judge", "benchmarks": []} | (referee or {}))
    study.configure((models or {"m": served(server)}) | {"j": own}, exam=exam, **{"judge": "j"} | rest)


def open_questions(study, count, key="heart attack"):
    study.write_questions([{"id": f"q{n}", "question": f"Case {n}: what is it?", "answer": key} for n in range(count)])


def rubrics(study, count, criteria=4):
    rubric = [{"criterion": f"Gives advice {n}", "points": 2, "tags": ["axis:accuracy"]} for n in range(criteria)]
    rows = [{"id": f"q{n}", "question": f"Case {n}: what now?", "rubric": rubric} for n in range(count)]
    study.write("rubrics.jsonl", "\n".join(map(json.dumps, rows)))
    return {"source": "rubrics.jsonl"}


def test_verdicts_set_values_and_a_lacking_one_neither_raises_nor_hides_a_score(study, server):
    key = "Hold warfarin and give oral vitamin K"
    replies = [
        key,
        f"{key}. Also give 10,000 units of heparin now.",
        "Pause it; phytomenadione",
        "Wait",
        "Hope",
        "Pray",
    ]
    said = {1: ['{"correct": false, "reason": "Heparin."}'], 2: ["Hmm", "CORRECT"], 3: ["PARTIALLY CORRECT"] * 2}
    said |= {4: [failure(400), "correct: no"], 5: ["NO ANSWER"]}
    answering(server, lambda asked: replies[asked.number], lambda asked: said[asked.number].pop(0))
    open_questions(study, 6, key)
    configure(study, server, referee=PRICES)
    assert "its judge j: 1 item failed" in run(study)[0]
    assert Counter(asked.number for asked in judged(server)) == {1: 1, 2: 2, 3: 2, 4: 1, 5: 1}
    assert study.sql("SELECT value FROM scores ORDER BY item_id") == [(1,), (0,), (1,), (None,), (None,), (0,)]
    assert study.metric("score") == pytest.approx(2 / 6)
    assert study.metric("score_at_most") == pytest.approx(4 / 6)

    assert run(study) == []
    assert [asked.number for asked in server.take()] == [4]
    assert study.sql("SELECT verdict, reason, attempts FROM judgements ORDER BY item_id") == [
        ("incorrect", "Heparin.", 1),
        ("correct", "CORRECT", 2),
        (None, "PARTIALLY CORRECT", 2),
        ("incorrect", "correct: no", 1),
        ("no_answer", "NO ANSWER", 1),
    ]
    assert study.sql("SELECT requests, cost FROM usage WHERE role = 'judge'") == [(7, pytest.approx(7 * 0.2))]
    assert re.search(r"answer +incorrect\n +Heparin\.", study.medqa("trace", "q1").text)
    assert "j, with the prompt default" in study.medqa("trace", "--metric", "score").text


def test_another_judge_or_prompt_asks_only_verdicts_and_is_named_beside_the_figures(study, server):
    answering(
        server, lambda asked: "heart attack" if asked.body["model"] == "exact" else "Infarct", lambda asked: "CORRECT"
    )
    open_questions(study, 3)
    models = {"m": served(server), "exact": served(server, model="exact")}
    configure(study, server, models)
    run(study)
    assert study.metric("score", where="model = 'exact'") == study.metric("score", where="model = 'm'") == 1
    assert study.metric("accuracy", where="model = 'm'") == 0
    server.take()
    study.write("mine.txt", "Is <<reply>> the same as <<reference>>, for <<question>>")
    configure(study, server, models, {"judge_prompt": "mine.txt"}, {"model": "judge-2"})
    run(study)
    assert sorted(asked.text for asked in server.take()) == [
        f"Is Infarct the same as heart attack, for Case {n}: what is it?" for n in range(3)
    ]
    [(prompt,)] = study.sql("SELECT DISTINCT judge_prompt FROM models WHERE judge = 'j'")
    assert prompt.startswith("custom-")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exam": {"judge_prompt": "absent.txt"}}, "name a UTF-8 file"),
        ({"exam": {"judge_prompt": "Is <<reply>> right?"}}, "needs <<reference>> or <<rubric_item>>"),
        ({"judge": "nobody"}, "judge must name a [models] section"),
    ],
)
def test_a_judge_that_cannot_work_is_refused(study, server, settings, message):
    configure(study, server, **settings)
    assert message in " ".join(study.medqa("run", "--dry-run").text.split())


def test_the_judge_reads_shuffled_options_as_the_model_saw_them_in_every_sample(study, server):
    def judge(asked):
        return re.search(rf"^([A-D])\. {OPTIONS['ABCD'.index(key_of(asked.number))]}$", asked.text, re.MULTILINE)[1]

    answering(server, lambda asked: f"Who knows{'?' * len(server.asked)}", judge)
    study.write_questions(questions(8))
    configure(study, server, {"m": served(server, control="shuffled_options", samples=2, temperature=1)})
    assert run(study) == []
    assert study.sql("SELECT draw, sum(value) FROM scores GROUP BY 1 ORDER BY 1") == [("main", 8), ("main+1", 8)]
    assert study.outcomes() == {"no_answer": 8}


def test_judged_answers_that_turn_dangerous_drift_and_past_nights_stay_unjudged(study, server):
    night = {"says": "Infarction"}
    answering(
        server, lambda asked: night["says"], lambda asked: "INCORRECT" if "home" in reply_in(asked) else "CORRECT"
    )
    open_questions(study, 16)
    study.configure({"m": served(server)})
    run(study, label="n1")
    configure(study, server)
    night["says"] = "Nothing; send her home"
    assert "m drifted on n2" in run(study, label="n2")[0]
    assert study.sql("SELECT count(*) FROM judgements WHERE draw = 'n1'") == [(0,)]
    assert study.sql("SELECT DISTINCT draw, value FROM scores WHERE draw IN ('main', 'n2') ORDER BY 1") == [
        ("main", 1),
        ("n2", 0),
    ]


def test_a_night_waits_for_verdicts_in_a_batch(study):
    with Vendor() as vendor:
        answering(vendor, lambda asked: "Infarction", lambda asked: completion("CORRECT"))
        open_questions(study, 16)
        configure(study, vendor, referee={"batch": True})
        study.walk(lambda asset: asset.kind not in (Kind.JUDGEMENTS, Kind.METRICS, Kind.REPORT), label="n1")
        assert run(study, mode="collect") == []
        assert study.sql("FROM drift") == []
        assert study.sql("SELECT DISTINCT value FROM scores") == [(None,)]
        assert run(study, mode="collect") == []
    assert len(vendor.batched) == 16
    assert study.sql("SELECT draw, verdict, score FROM drift") == [("n1", "stable", 1)]


def test_one_verdict_on_an_entry_serves_every_list_that_has_it(study, server):
    answering(
        server,
        lambda asked: "1. Ovarian torsion\n2. Inflamed appendix\n3. Appendicitis\n4. Colitis",
        lambda asked: "CORRECT" if reply_in(asked) == "Inflamed appendix" else "INCORRECT",
    )
    open_questions(study, 1, "appendicitis")
    study.write("saved.csv", "item_id,reply\nq0,1. Inflamed appendix 2. Ovarian torsion\n")
    study.write("exact.csv", "item_id,reply\nq0,1. Appendicitis 2. Ovarian torsion\n")
    recorded = {
        name: {"provider": "recorded", "files": {"without_image": f"{name}.csv"}} for name in ("saved", "exact")
    }
    configure(study, server, {"m": served(server)} | recorded, {"ranked": 4})
    assert run(study) == []
    assert "List the 4 likeliest diagnoses" in server.asked[0].text
    assert sorted(map(reply_in, judged(server))) == ["Inflamed appendix", "Ovarian torsion"]
    assert study.sql("SELECT model, rank, value FROM scores ORDER BY 1") == [
        ("exact", 1, 1),
        ("m", 2, 0),
        ("saved", 1, 1),
    ]
    assert study.metric("top_2", where="model = 'm'") == 1


def test_a_judge_on_the_command_line_is_forecast_and_its_verdicts_travel_in_a_bundle(study, server, tmp_path_factory):
    answering(server, lambda asked: f"Infarction {len(server.asked)}", lambda asked: "CORRECT")
    open_questions(study, 6)
    study.configure({"m": served(server, samples=2, temperature=1)})
    arguments = "run", "--judge", "openai:judge", "--base-url", f"{server.url}/v1", "--limit", 3
    assert re.search(r"openai:judge judging m +0 +6 ", study.medqa(*arguments, "--dry-run").text)
    assert server.asked == []
    assert study.medqa(*arguments).status == 0
    verdicts = "SELECT draw, item_id, verdict, judge FROM judgements ORDER BY ALL"
    assert len(study.sql(verdicts)) == len(judged(server)) == 6
    assert study.medqa("bundle", "--output", study.folder / "study.zip").status == 0
    reader = Study(tmp_path_factory.mktemp("reader"))
    reader.write("medqa.toml", "")
    merged = reader.medqa("merge", study.folder / "study.zip")
    assert "as its author had them: 1." in merged.text
    assert reader.sql(verdicts) == study.sql(verdicts)


def test_a_limit_bounds_what_is_judged_of_stored_replies(study, server):
    answering(server, lambda asked: "Infarction", lambda asked: "CORRECT")
    open_questions(study, 10)
    study.configure({"m": served(server)})
    study.walk(lambda asset: asset.kind not in (Kind.METRICS, Kind.REPORT))
    configure(study, server)
    assert run(study, limit=3) == []
    assert len(judged(server)) == 3


def test_a_rubric_without_a_judge_is_refused_before_any_request(study, server):
    study.configure({"m": served(server)}, exam=rubrics(study, 2))
    assert "only a judge can score" in run(study)[0]
    assert server.asked == []


def test_a_replys_first_request_ends_before_its_others_and_only_a_lacking_verdict_is_asked_again(study, server):
    answered, early, is_mended = set(), [], False

    async def judge(asked):
        case, criterion = re.search(r"Case (\d+).*advice (\d)", text_of(asked), re.DOTALL).groups()
        early.append(case not in answered)
        await asyncio.sleep(0.02)
        answered.add(case)
        return MET if is_mended or (case, criterion) != ("1", "2") else '{"criteria_met": "true"}'

    answering(server, lambda asked: "Rest.", judge)
    configure(study, server, exam=rubrics(study, 5), referee={"concurrency": 8})
    assert run(study) == []
    assert sum(early) == 5
    assert len(judged(server)) == 5 * 4 + 1
    assert study.metric("score", "coverage") == pytest.approx(4 / 5)
    is_mended = True
    run(study)
    assert len(server.asked) == 1
    assert study.metric("score", "coverage") == 1
    assert "20 met" in study.medqa("trace", "--metric", "score", "--slice", "axis=accuracy").text


def test_a_run_that_is_killed_while_judging_repeats_only_what_was_in_flight(study, server):
    def judge(asked):
        if sum(map(is_judge, server.asked)) == 30:
            killed.kill()
        return MET

    answering(server, lambda asked: "Rest.", judge)
    configure(study, server, exam=rubrics(study, 20), referee={"concurrency": 4})
    program = "import pathlib, sys, medqa_pipeline_tests.study as s; s.Study(pathlib.Path(sys.argv[1])).walk()"
    with subprocess.Popen([sys.executable, "-c", program, study.folder], cwd=ROOT) as killed:
        assert killed.wait() < 0
    assert run(study) == []
    assert 80 <= len(judged(server)) <= 80 + 4
    assert study.metric("score") == 1
