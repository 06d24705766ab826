"""A gate passes a model only beyond noise, and tells a worse model from an outage."""

import tomllib

import dagster as dg
import numpy as np
import pytest

from medqa_pipeline.analysis.gates import Sitting, check_gate
from medqa_pipeline.config.benchmarks import GateSettings
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.orchestration.instance import open_instance
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.servers import Webhook, failure
from medqa_pipeline_tests.study import key_of, questions, served

FLOOR = GateSettings(model="new", at_least=0.8)
MARGIN = GateSettings(model="new", not_below="old", margin=0.02)


def verdict(gate, own, other=None, size=1, replied=None):
    def sitting(values, replied=None):
        return Sitting(np.asarray(values, float), np.ones(len(values), bool) if replied is None else replied)

    clusters = np.arange(len(own)) // size
    return check_gate(gate, sitting(own, replied), None if other is None else sitting(other), clusters).verdict


def at_floor(rng, n, size, share=0.8):
    """Half of the clusters' questions go the same way."""
    together = np.repeat(rng.random(n // size), size)
    return np.where(np.repeat(rng.random(n // size) < 0.5, size), together, rng.random(n)) < share, None


def at_margin(rng, n, size, gained):
    lots = np.repeat(rng.random(n // size), size)
    return lots >= gained + 0.02, (lots < gained + 0.02) | (lots >= 2 * gained + 0.02)


def rubric_at_floor(rng, n, size):
    """Nearly every reply gets 0.9, and one in twenty a heavy penalty."""
    return np.where(rng.random(n) < 0.05, -1.1, 0.9 + rng.normal(0, 0.05, n)), None


@pytest.mark.parametrize(
    ("gate", "draw", "n", "size"),
    [
        (FLOOR, at_floor, 30, 1),
        (FLOOR, at_floor, 200, 1),
        (GateSettings(model="new", at_least=0.052), lambda *own: at_floor(*own, share=0.052), 20, 1),
        (FLOOR, at_floor, 200, 5),
        (FLOOR, rubric_at_floor, 50, 1),
        (MARGIN, lambda *own: at_margin(*own, gained=0), 100, 1),
        (MARGIN, lambda *own: at_margin(*own, gained=0), 400, 4),
        (MARGIN, lambda *own: at_margin(*own, gained=0.1), 400, 1),
    ],
)
def test_a_model_at_the_floor_or_the_margin_passes_at_most_one_time_in_twenty(gate, draw, n, size):
    rng = np.random.default_rng(0)
    assert np.mean([verdict(gate, *draw(rng, n, size), size) == "passed" for _ in range(400)]) <= 0.05


def test_a_model_well_above_the_floor_passes_and_so_does_an_equal_one_on_enough_questions():
    rng = np.random.default_rng(0)
    assert np.mean([verdict(FLOOR, *at_floor(rng, 200, 1, 0.9)) == "passed" for _ in range(100)]) > 0.9
    same = rng.random(200) < 0.7
    assert verdict(MARGIN, same, same) == "passed"


def test_undecided_replies_produce_neither_a_pass_nor_a_failure():
    own = np.array([1.0] * 150 + [np.nan] * 50)
    assert verdict(FLOOR, own) == "inconclusive"
    assert verdict(MARGIN, np.nan_to_num(own), own) == "inconclusive"
    assert verdict(FLOOR, np.where(np.arange(200) < 100, 0, own)) == "failed"


def test_too_few_replies_is_no_pass():
    assert verdict(GateSettings(model="new", at_least=0.2), [1] * 10) == "inconclusive"
    replied = np.arange(200) < 150
    assert (
        verdict(GateSettings(model="new", at_least=0.5), np.where(replied, 1, np.nan), replied=replied)
        == "inconclusive"
    )


def test_the_exit_status_the_webhook_and_the_check_tell_a_worse_model_from_an_outage(study, server, monkeypatch):
    gates = tomllib.loads(
        (ROOT / "docs/running.md").read_text().partition("## Gates")[2].split("```")[1].removeprefix("toml")
    )["gates"]
    study.write_questions(questions(200))
    benchmarks = {"triage": {"format": "table", "source": "questions.csv"}}

    def run(model, answer, command=lambda: study.medqa("run").status):
        server.answer = lambda asked: key_of(asked.number) if asked.body["model"] == "current" else answer(asked.number)
        models = {"current": served(server, model="current"), "candidate": served(server, model=model)}
        study.configure(models, benchmarks, gates=gates, nightly={"webhook_env": "HOOK"})
        return command()

    with Webhook() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        assert run("down", lambda n: key_of(n) if n % 4 else failure(400, message="Case 0 is secret")) == 1
        assert study.sql("SELECT verdict FROM gates WHERE NOT passed") == [("inconclusive",)]
        assert run("worse", lambda n: key_of(n + (n % 10 == 0))) == 3
        assert study.sql("SELECT verdict, score, round(difference, 9) FROM gates") == [("failed", 0.9, -0.1)]
        with open_instance(load_config(study.config)) as instance:
            check = dg.AssetCheckKey(dg.AssetKey("metrics"), "gate_release")
            assert not instance.get_latest_asset_check_evaluation_record(check).evaluation.passed
    assert run("equal", key_of, study.steps) == []
    assert study.sql("SELECT passed FROM gates") == [(True,)]
    outage, worse = hook.texts
    assert "gate release is inconclusive for candidate on triage" in outage
    assert "secret" not in outage
    assert "gate release failed for candidate on triage: score 90.0%" in worse


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"model": "longest"}, "needs `at_least`, `not_below` or both"),
        ({"model": "longest", "at_least": 80}, "at_least"),
        ({"model": "longest", "not_below": "absent"}, "names absent, which has no [models] section"),
        ({"model": "longest", "at_least": 0.8, "benchmarks": ["other"]}, "names other, which has no [benchmarks]"),
    ],
)
def test_a_gate_that_cannot_be_judged_is_refused(study, gate, words):
    study.configure(gates={"release": gate})
    said = study.medqa("run")
    assert said.status == 2
    assert words in said.text
