"""Reading a reply: which option it commits to, if any. Deterministic, blind to the key, and never a guess.

`choice` is the way in. A reply passes through `markup` (what to ignore), `labels` and `mentions` (where options are
named), `claims` (what is said of each) and `decision` (which claim decides), with `resemblance` as the last resort.
`phrases` finds the lexicon's words, for every grader.
"""

from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.reader.choice import Reading, read_choice
from medqa_pipeline.grading.reader.markup import answer_part

SUPPORTED = frozenset(LANGUAGES)

__all__ = ["SUPPORTED", "Reading", "answer_part", "read_choice"]
