"""Reading a reply: which option it commits to, if any. Deterministic, blind to the key, and never a guess.

A reply passes through `markup` (what to ignore), `mentions` (where options are named), `claims`
(what is said of each) and `choice` (which claim decides). `words` holds each language's words.
"""

from medqa_pipeline.core.reasoning import without_reasoning
from medqa_pipeline.grading.reader.choice import Reading, read_choice
from medqa_pipeline.grading.reader.words import LANGUAGES

SUPPORTED = frozenset(LANGUAGES)

__all__ = ["SUPPORTED", "Reading", "read_choice", "without_reasoning"]
