"""A researcher's first week in the UI."""

import asyncio
import json
import urllib.request

from medqa_pipeline_tests.servers import failure
from medqa_pipeline_tests.services import eventually
from medqa_pipeline_tests.study import questions, served

TWO = [f"two/{stage}" for stage in ("snapshot", "items", "images", "replies/m")]


def write(study, name, count, **more):
    study.write_questions(questions(count, question=lambda n: f"Case {n} of {name}?", **more), f"{name}.csv")


def prepare(study, server, **settings):
    write(study, "one", 300)
    write(study, "two", 4)
    benchmarks = {name: {"format": "table", "source": f"{name}.csv"} for name in ("one", "two")}
    model = served(server, concurrency=2, input_price=1000, output_price=1000)
    study.configure({"m": model}, benchmarks, nightly={"panel": 10, "repeats": 2}, **settings)


def published(ui, study, run_id):
    """The run's row of `runs`, once a run after it has published."""
    query = f"SELECT status, requests FROM runs WHERE run_id = '{run_id}' AND status <> 'unfinished'"
    eventually(lambda: ui.idle() and study.sql(query), 300)
    eventually(ui.idle)
    return study.sql(query)[0]


def try_it_out(ui, study, server):
    filled = ui.launchpad("trial")["resources"]["scope"]["config"]
    assert filled == {"benchmarks": ["one", "two"], "models": ["m"], "limit": 20, "dry_run": False}
    assert "InvocationError: the limit must be at least 1" in ui.launch("trial", limit=0)
    assert "`models` is empty" in ui.launch("trial", models=[])
    assert "RunConfigValidationInvalid" in ui.launch("trial", models=["other"])

    dry = ui.launch("trial", benchmarks=["one"], dry_run=True)
    assert ui.ended(dry) == "SUCCESS"
    assert server.asked == []
    assert not (study.data / "metrics.duckdb").exists()
    assert "This run would make 20 requests, costing about " in ui.log(dry)

    trial = ui.launch("trial", benchmarks=["one"])
    assert ui.ended(trial) == "SUCCESS"
    assert len(server.take()) == 20
    assert ui.stale() == []
    assert "This run makes 20 requests" in ui.log(trial)
    label, table = next(iter(ui.shown("metrics").items()))
    assert label == "leaderboard"
    assert "| 20 | 6.7% |" in table
    assert "| one | value | scores.outcome" in (lineage := ui.shown("metrics")["column lineage"])
    assert "answer" in lineage.splitlines()[2].split("|")[-2]
    with urllib.request.urlopen(ui.shown("report")["open the report"]) as page:
        assert page.read() == (study.data / "report.html").read_bytes()
    with urllib.request.urlopen(ui.shown("one/snapshot")["all files and hashes"]) as listing:
        assert list(json.load(listing)["files"]) == ["one.csv"]

    assets = ["one/snapshot", "one/items", "one/images", "one/replies/m", "one/drift", "report"]
    offered = [(asset, name) for asset in assets for name in ui.offered_checks(asset)]
    check = ui.launch(assets=[], checks=offered)
    assert ui.ended(check) == "SUCCESS"
    assert server.asked == []
    assert ("one/snapshot", "hashes") in offered
    assert {ui.checks(asset)[name]["runId"] for asset, name in offered} == {check}


def fail_and_recover(ui, study, server):
    write(study, "two", 4, answer=lambda n: "E")
    broken = ui.launch(assets=TWO)
    assert ui.ended(broken) == "FAILURE"
    assert [step[:9] for step in ui.red_steps(broken)] == ["two_items"]
    assert "each key names one of the options" in ui.log(broken)
    assert published(ui, study, broken) == ("failed", 0)

    write(study, "two", 4)
    server.answer = lambda asked: failure(401)
    down = ui.reexecute(broken, "FROM_FAILURE")
    assert ui.ended(down) == "FAILURE"
    assert ["two_replies" in step for step in ui.red_steps(down)] == [True]
    assert "the server refused the API key" in ui.log(down)
    server.take()

    write(study, "two", 5)
    server.answer = lambda asked: "A"
    again = ui.reexecute(down, "FROM_ASSET_FAILURE")
    assert ui.ended(again) == "SUCCESS"
    assert len(server.take()) == 5
    # It stopped short of `metrics`.
    assert published(ui, study, again) == ("succeeded", 5)
    assert "| q4 | added |" in ui.shown("two/items")["changed items"]
    assert study.metric(column="n", where="benchmark = 'two'") == 5
    assert ui.stale() == []

    write(study, "two", 6)
    assert eventually(ui.stale, 90) == ["two/snapshot"]
    write(study, "two", 5)


def terminate_and_watch(ui, study, server):
    server.answer = lambda asked: asyncio.sleep(1, "A")
    whole = ui.launch("evaluate", benchmarks=["one"])
    eventually(lambda: len(server.asked) > 8, 300)
    ui.terminate(whole)
    assert ui.ended(whole) == "CANCELED"
    assert published(ui, study, whole) == ("failed", sent := len(server.take()))
    assert study.metric(column="n", where="benchmark = 'one'") == 20 + sent
    assert sent < 280
    assert ": stopped at " in ui.log(whole)

    server.answer = lambda asked: "B"
    night = ui.launch("nightly")
    assert ui.ended(night) == "FAILURE"
    assert len(server.take()) == 3 * (10 + 5)
    published(ui, study, night)
    assert study.sql("SELECT verdict FROM drift WHERE benchmark = 'one'") == [("drifted",)]
    assert ui.checks("one/drift")["no_drift"]["status"] == "FAILED"
    assert ui.ended(ui.launch("accept")) == "SUCCESS"
    assert ui.checks("one/drift")["no_drift"]["status"] == "SUCCEEDED"
    assert "| drifted | accepted |" in ui.shown("one/drift")["verdicts"]
    assert ui.ended(again := ui.launch("accept")) == "SUCCESS"
    assert "nothing to accept" in ui.log(again)
    assert ui.ended(ui.launch("publish")) == "SUCCESS"
    assert server.asked == []
