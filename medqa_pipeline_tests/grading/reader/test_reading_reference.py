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
