"""Several models' main draws, laid side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.codes import ANSWERED, answers_of, codes_in, encode, groups, has_outcome
from medqa_pipeline.analysis.statistics import Array
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import REPLIED, Outcome

COLUMNS = ("condition", "draw", "rotation", "outcome", "choice", "answer_read", "recorded_choice")


@dataclass(frozen=True)
class Side:
    """One model under one condition, by the item's place. `answer` is a place in `answers`, which all sides share."""

    replied: Array
    answered: Array
    correct: Array
    choice: Array
    answer: Array
    answers: pa.Array
    recorded: Array


# By model and condition.
Sides = dict[tuple[str, str], Side]


def sides_of(scores: Mapping[str, pa.Table]) -> Sides:
    if not scores:
        return {}
    is_main = (pc.field("draw") == MAIN_DRAW) & (pc.field("rotation") == 0)
    mains = {model: table.select(COLUMNS).filter(is_main) for model, table in sorted(scores.items())}
    everyone = pa.concat_tables(mains.values())
    replied, answered, correct = (has_outcome(everyone, own) for own in (REPLIED, ANSWERED, [Outcome.CORRECT]))
    (choice, _), (recorded, _) = encode(everyone["choice"]), encode(everyone["recorded_choice"])
    said = answers_of(everyone)
    answers = pc.unique(said).drop_null().sort()
    answer, sides, start = codes_in(said, answers), {}, 0
    for model, main in mains.items():
        conditions, names = encode(main["condition"])
        for code, places in groups(conditions):
            at = start + places
            sides[model, names[code]] = Side(
                replied[at], answered[at], correct[at], choice[at], answer[at], answers, recorded[at]
            )
        start += main.num_rows
    return sides
