"""The replies that the browser shows, each cut around the passage that decided how it was read."""

from collections.abc import Callable, Iterator, Sequence

from medqa_pipeline.report.drift import History
from medqa_pipeline.report.published import Published
from medqa_pipeline.results.queries import literal, where
from medqa_pipeline.storage.database import Row, each_row

REPLY_CHARACTERS, _ERROR_CHARACTERS, _AROUND_A_REPLY = 2400, 400, 80
# Of a model's nights, the browser has these latest ones, and the first of each drift.
NIGHTS_BROWSED = 14
# These rules rest on the whole reply, and their `passage` is merely its start.
_OF_NO_PASSAGE = ("declined", "no_pick", "empty")

# Views, so that long replies pass through and are never all held at once.
_OWN = """
CREATE OR REPLACE TEMP VIEW own_replies AS
SELECT item_id, model, condition, draw, outcome, coalesce(choice, answer_read) AS read, reply, passage, rule, error,
       judged_outcome, confidence
FROM scores WHERE {own}
"""
_CHANGED = """
CREATE OR REPLACE TEMP TABLE changed AS
SELECT item_id, model, condition, night.draw, earlier.read AS read_before
FROM own_replies AS night JOIN (SELECT model, draw, baseline FROM drift WHERE {own} AND ({nights})) USING (model, draw)
JOIN own_replies AS earlier USING (item_id, model, condition)
WHERE earlier.draw = baseline AND night.read IS DISTINCT FROM earlier.read
  AND night.outcome NOT IN ('failed', 'image_missing', 'not_asked')
  AND earlier.outcome NOT IN ('failed', 'image_missing', 'not_asked')
"""
# `size` is about what a reply takes of the file, in bytes, of which a character has up to three.
_SHOWN = f"""
CREATE OR REPLACE TEMP VIEW shown_replies AS
SELECT *, {_AROUND_A_REPLY} + coalesce(
    if(strlen(reply) > 3 * {REPLY_CHARACTERS}, {REPLY_CHARACTERS}, strlen(reply)), strlen(error[:{_ERROR_CHARACTERS}]), 0
) AS size
FROM (
    SELECT *, NULL AS read_before FROM own_replies WHERE draw = 'main' AND (outcome <> 'not_asked' OR error IS NOT NULL)
    UNION ALL BY NAME FROM own_replies JOIN changed USING (item_id, model, condition, draw)
)
"""


def select_replies(benchmark: Published, histories: Sequence[History]) -> None:
    """Make `shown_replies` hold the main draw, and what a night answered differently from its baseline."""
    nights = [where(model=history.model, draw=[night["draw"] for night in _browsed(history)]) for history in histories]
    benchmark.rows(_OWN)
    benchmark.connection.execute(
        _CHANGED.format(own=where(benchmark=benchmark.name), nights=" OR ".join(nights) or "false")
    )
    benchmark.rows(_SHOWN)


def _browsed(history: History) -> list[Row]:
    return [*history.nights[-NIGHTS_BROWSED:], *(drift[0] for drift in history.drifts)]


def replies_to(benchmark: Published, item_ids: Sequence[str], without_places: Callable[[str], str]) -> Iterator[Row]:
    """Each with `texts`: what comes before the deciding passage, the passage, and the rest; or else the error."""
    query = f"""
        FROM (FROM shown_replies WHERE item_id IN (SELECT unnest([{", ".join(map(literal, item_ids))}])))
        LEFT JOIN (SELECT item_id, model, condition, 'main' AS draw, outcome AS corrected, reason FROM corrected_scores
                   WHERE {where(benchmark=benchmark.name)}) USING (item_id, model, condition, draw)"""
    for score in each_row(benchmark.connection, query):
        reply, passage = score.pop("reply"), score.pop("passage") or ""
        if score["rule"] in _OF_NO_PASSAGE:
            passage = ""
        error = clipped(without_places(benchmark.error(score["error"])), _ERROR_CHARACTERS) if score["error"] else ""
        yield score | {"texts": (error, "", "") if reply is None else _around(passage, reply)}


def _around(passage: str, reply: str) -> tuple[str, ...]:
    if passage == reply:
        return "", clipped(reply, REPLY_CHARACTERS), ""
    if not passage:
        return clipped(reply, REPLY_CHARACTERS), "", ""
    if reply.lstrip().startswith(passage):
        parts = reply.partition(passage)
    elif passage in reply:
        parts = reply.rpartition(passage)
    else:
        parts = (f"{reply}\n\n", passage, "")
    most = REPLY_CHARACTERS if len(reply) <= REPLY_CHARACTERS else REPLY_CHARACTERS // 3
    return tuple(clipped(part, most) for part in parts)


def clipped(text: str, most: int) -> str:
    if len(text) <= most + 40:
        return text
    half = most // 2
    return f"{text[:half]} [… {len(text) - 2 * half:,} characters left out …] {text[-half:]}"
