"""The reply reader against the reference labels of real replies, which are model-labelled or rule-derived."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).resolve().parents[3] / "perf" / "reader_accuracy.py"))


def test_the_reader_agrees_with_the_reference_on_long_replies(script, shared_data):
    replies = [reply for reply in script["load_worldmedqa"](shared_data, script["VERBOSE_MODELS"]) if reply.is_long]
    total, agreed, differing = script["agreement"](replies)["all"]
    assert total == 4524
    assert agreed >= 4486
    assert differing <= 1


def test_the_reader_agrees_with_the_reference_on_other_models_and_languages(script, shared_data):
    counts = script["agreement"](script["load_choices"](shared_data))
    total, agreed, differing = counts.pop("all")
    assert total == 6287
    assert agreed / total >= 0.99
    assert differing / total <= 0.002
    for language, (total, agreed, _) in counts.items():
        assert agreed / total >= 0.97, language
