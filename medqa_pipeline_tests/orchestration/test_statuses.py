"""Whatever is run, each pair's status in the real UI says what the database holds."""

from collections import Counter

import pytest

from medqa_pipeline_tests.asking.vendor import Vendor
from medqa_pipeline_tests.dagster_ui import ui_of
from medqa_pipeline_tests.orchestration.week import published, write
from medqa_pipeline_tests.servers import Webhook, failure
from medqa_pipeline_tests.services import eventually
from medqa_pipeline_tests.study import served

pytestmark = pytest.mark.services
BENCHMARKS = [f"b{n}" for n in range(6)]
MODELS = ["good", "thrifty", "batched", "down"]


def in_the_database(study):
    """By pair, the status that its asset must have, and the words that its check must say."""
    query = """
    SELECT benchmark || '/replies/' || model, count(reply), count(*), count(*) FILTER (error LIKE '%batch%'),
           (SELECT count(*) FROM checks c WHERE (c.benchmark, c.model, name) = (s.benchmark, s.model, 'asked'))
    FROM scores s WHERE draw = 'main' GROUP BY benchmark, model
    """
    found = {}
    for pair, replies, total, waiting, has_failed in study.sql(query):
        if replies or waiting or has_failed:
            words = f"complete: {total}" if replies == total else f"{replies} of {total} replies"
            found[pair] = "failed" if has_failed else "made", words + f"; {waiting} wait" * bool(waiting)
    return found


def assert_statuses_agree(ui, study):
    """Returns how many pairs have each status."""
    expected, shown = in_the_database(study), Counter()
    for pair in (f"{benchmark}/replies/{model}" for benchmark in BENCHMARKS for model in MODELS):
        status, words = expected.get(pair, ("never", None))
        assert ui.status(pair) == status, pair
        check = ui.checks(pair)["answered"]
        assert (words in check["evaluation"]["description"].replace("\\", "")) if words else not check, pair
        shown[status] += 1
    assert {ui.status(name) for name in ("metrics", "report", "b0/scores", "b0/drift")} == {"made"}
    return shown


def test_statuses_after_a_trial_a_dry_run_a_retry_and_a_night(study, server, monkeypatch):
    for name in BENCHMARKS:
        write(study, name, 40)
    is_down = True
    server.answer = lambda asked: failure(503) if is_down and asked.body["model"] == "down" else "A"
    with Vendor() as vendor, Webhook() as hook:
        vendor.have_ended = False
        monkeypatch.setenv("HOOK", hook.url)
        models = {name: served(server, model=name, patience=0) for name in MODELS}
        models["thrifty"]["max_requests"], models["batched"] = 15, served(vendor, batch=True)
        benchmarks = {name: {"format": "table", "source": f"{name}.csv"} for name in BENCHMARKS}
        study.configure(models, benchmarks, nightly={"panel": 8, "repeats": 2, "webhook_env": "HOOK"})
        with ui_of(study) as ui:
            trial = ui.launch("trial", benchmarks=["b0"], limit=40)
            assert ui.ended(trial) == "FAILURE"
            assert ui.tags(trial)["benchmarks"] == "b0"
            assert assert_statuses_agree(ui, study) == {"made": 2, "failed": 2, "never": 20}

            assert ui.ended(ui.launch("trial", benchmarks=["b1", "b2"], models=["good", "batched"])) == "SUCCESS"
            assert ui.ended(ui.launch("trial", dry_run=True)) == "SUCCESS"
            check = ui.launch(assets=[], checks=[("b0/replies/thrifty", "answered")])
            assert ui.ended(check) == "FAILURE"
            assert assert_statuses_agree(ui, study) == {"made": 6, "failed": 2, "never": 16}

            # One pair from its own page, on a benchmark that has never been read. Then a retry of it.
            alone = ui.launch(assets=["b5/replies/down"])
            assert published(ui, study, alone) == ("failed", 0)
            is_down = False
            assert published(ui, study, ui.reexecute(alone, "FROM_ASSET_FAILURE")) == ("succeeded", 40)
            assert ui.status("b5/items") == "made"
            assert ui.checks("b5/replies/down")["answered"]["status"] == "SUCCEEDED"
            assert assert_statuses_agree(ui, study) == {"made": 7, "failed": 2, "never": 15}
            assert ui.stale() == []

            is_down = True
            assert ui.ended(ui.launch("nightly", label="n1")) == "FAILURE"
            assert assert_statuses_agree(ui, study) == {"made": 6, "failed": 3, "never": 15}
            assert "| n1 | down | inconclusive |" in ui.shown("b5/drift")["verdicts"]
            assert ui.checks("b5/drift")["no_drift"]["status"] == "FAILED"
            assert len(hook.texts) == 1

            study.write("medqa.toml", "[broken")
            assert ui.ended(ui.launch("nightly", label="n2")) == "FAILURE"
            eventually(lambda: len(hook.texts) == 2, 60)
            assert "before its first step" in hook.texts[1]
