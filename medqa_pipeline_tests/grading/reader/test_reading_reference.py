"""The reply reader against the reference labels of real replies, which are model-labelled or rule-derived."""

import runpy
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[3] / "perf" / "reader_accuracy.py"


def test_the_reader_agrees_with_the_reference_on_long_replies(shared_data):
    script = runpy.run_path(str(SCRIPT))
    loaded = script["load"](shared_data / "worldmedqa-v", script["VERBOSE_MODELS"])
    replies = [reply for reply in script["labelled_only"](loaded) if reply.is_long]
    agreed, differing = script["agreement"](replies)
    assert len(replies) == 4524
    assert agreed / len(replies) >= 0.985
    assert differing / len(replies) <= 0.005
