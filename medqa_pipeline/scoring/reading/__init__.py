"""Reading a reply: which option it commits to, if any. Deterministic, blind to the key, and never a guess.

A reply passes through `reasoning` and `markup` (what to ignore), `mentions` (where options are named), `claims`
(what is said of each) and `choice` (which claim decides). `words` holds each language's words.
"""

from medqa_pipeline.scoring.reading.choice import Reading, read_choice
from medqa_pipeline.scoring.reading.reasoning import without_reasoning
from medqa_pipeline.scoring.reading.rotation import can_rotate

__all__ = ["Reading", "can_rotate", "read_choice", "without_reasoning"]
