"""The Arrow schemas of derived files, made from the published tables' definitions."""

from collections.abc import Sequence

import pyarrow as pa

from medqa_pipeline.core.tables.columns import Table
from medqa_pipeline.core.tables.scores import JUDGEMENTS, SCORES

_TYPES = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "VARCHAR[]": pa.list_(pa.string()),
    "DOUBLE[]": pa.list_(pa.float64()),
    "STRUCT(role VARCHAR, content VARCHAR)[]": pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})),
    "STRUCT(criterion VARCHAR, points DOUBLE, tags VARCHAR[])[]": pa.list_(
        pa.struct({"criterion": pa.string(), "points": pa.float64(), "tags": pa.list_(pa.string())})
    ),
    "STRUCT(physician VARCHAR, met BOOLEAN)[]": pa.list_(pa.struct({"physician": pa.string(), "met": pa.bool_()})),
    "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
    "MAP(VARCHAR, DOUBLE)": pa.map_(pa.string(), pa.float64()),
}


def schema_of(table: Table, without: Sequence[str] = (), **more: pa.DataType) -> pa.Schema:
    own = [(column.name, _TYPES[column.type]) for column in table.columns if column.name not in without]
    return pa.schema([*own, *more.items()])


# A scored row. `item` is the item's place in its file. Rotations other than 0 follow the row that they belong to.
# `letters_scored` says that the likelihoods are those of the options' letters, and not of their texts.
SCORE_ROWS = schema_of(
    SCORES,
    ["benchmark", "model"],
    item=pa.int32(),
    rotation=pa.int8(),
    letters_scored=pa.bool_(),
)
# A row of `judgements`. `place` is the reply's row in its file, and `said` is the judge's whole last answer.
JUDGEMENT_ROWS = schema_of(
    JUDGEMENTS,
    ["benchmark", "model", "judge", "judge_prompt"],
    place=pa.int32(),
    said=pa.string(),
    input_tokens=pa.int64(),
    output_tokens=pa.int64(),
    latency=pa.float64(),
)
_TOKEN = [("token", pa.string()), ("logprob", pa.float64())]
_LOGPROBS = pa.list_(pa.struct([*_TOKEN, ("top_logprobs", pa.list_(pa.struct(_TOKEN)))]))
# The same row before it is read. `outcome` is set only where there is no reply. `order[place]` is the item's option
# that was shown there, if they were moved; `numbered` says that they were labelled 1, 2, 3.
REPLY_ROWS = pa.schema(
    [
        SCORE_ROWS.field(name)
        for name in (
            *("item", "condition", "draw", "rotation", "request_sha256", "outcome", "error", "reply", "reasoning"),
            *("likelihoods", "served_model", "input_tokens", "output_tokens", "cost", "latency", "sent_images"),
            *("asked_at", "run_id", "recorded_choice", "recorded_at", "recorded_correct", "letters_scored"),
        )
    ]
    + [("finish", pa.string()), ("order", pa.list_(pa.int8())), ("numbered", pa.bool_()), ("logprobs", _LOGPROBS)]
)
