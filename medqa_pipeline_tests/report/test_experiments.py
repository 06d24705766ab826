"""A model under protocols and controls, whose behaviour is known."""

import math
import re

import pytest

from medqa_pipeline_tests.report.conftest import Page
from medqa_pipeline_tests.servers import ModelServer, completion
from medqa_pipeline_tests.study import Study, key_of, questions, served


def answer(asked):
    """It knows 30 of the 40, and all when it reasons. Without the question it says A. It is surer of what it knows."""
    knows = "Case" in asked.text and (asked.number < 30 or "Reason" in asked.text)
    letter = key_of(asked.number + (not knows)) if "Case" in asked.text else "A"
    token = {"token": letter, "logprob": math.log(0.85 if knows else 0.45), "top_logprobs": []}
    body = completion(letter)
    body["choices"][0]["logprobs"] = {"content": [token]}
    return body


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("experiment"))
    study.write_questions(questions(40))
    protocols = {
        "think": {"prompt": "Reason. {question}\n{options}", "samples": 2, "temperature": 1},
        "blind": {"control": "options_only"},
    }
    with ModelServer(answer) as server:
        model = served(server, logprobs=True, protocols=list(protocols), display_name="Med <1>")
        study.configure({"m": model}, protocols=protocols)
        assert study.steps() == []
    return study


def test_protocols_and_controls_stand_apart_against_the_plain_model(experiment):
    report = Page(experiment.data / "report.html")
    protocols, controls = report.text_of("protocols", "exam"), report.text_of("controls", "exam")
    assert re.search(r"Med &lt;1&gt; \(think\) Text only \+25.0 .* 100.0% 75.0% 40 Better", protocols)
    assert re.search(r"\(blind\) .* without the question −50.0 .* 25.0% 75.0% 40 Lower", controls)
    assert "blind" not in protocols
    assert "think" not in controls


def test_the_summary_says_that_a_sampled_model_is_not_scored_on_its_vote(experiment):
    assert "not on their vote: Med" in experiment.medqa("export", "summary").text
    assert "not on their vote" not in experiment.medqa("export", "summary", "--metric", "accuracy_vote").text


def test_calibration_has_its_figures_and_their_source(experiment):
    text = Page(experiment.data / "report.html").text_of("calibration", "exam")
    assert f"ECE {(30 * 0.15 + 10 * 0.45) / 40:.3f}" in text
    assert "token probability" in text


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("protocols", "(think)"),
        ("controls", "(blind)"),
        ("reliability", "Perfect calibration"),
        ("abstention", "Med &lt;1&gt;"),
    ],
)
def test_each_is_drawn_for_a_paper(experiment, tmp_path, kind, text):
    assert experiment.medqa("plot", kind, "-o", tmp_path / "figure.svg").status == 0
    assert text in (tmp_path / "figure.svg").read_text()
