"""The item browser's data: a seeded sample of a benchmark's items, with their replies and verdicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import duckdb

from medqa_pipeline.core.reporting import SUSPECT
from medqa_pipeline.report import wording
from medqa_pipeline.report.privacy import Places
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.report.sections import History
from medqa_pipeline.report.strata import part_name
from medqa_pipeline.results.queries import literal, where
from medqa_pipeline.storage.database import Row, each_row

_LABEL_CHARACTERS = 80
_AS_THEY_ARE = ("item_id", "pair", "language", "image_required", "models_agreed")

# Images take most of the file and of the time. The higher bound lets all of WorldMedQA-V in.
MOST_IMAGES, MOST_IMAGES_OF_SAMPLE = 600, 200
IMAGES_OF_ITEM, QUESTION_CHARACTERS, _AROUND_AN_ITEM = 12, 8000, 400

# Items put to the most models come first, or a trial of 20 would be lost among a baseline's 72,219.
# Among those, a pair's lot follows from its cluster, so that the questions on one image come together.
# Suspect keys, reviews and answers that changed on a night are what people come for, so they take turns with the lot.
_PAIRS = f"""
WITH sized AS (
    SELECT item_id, count(*) FILTER (draw = 'main' AND outcome NOT IN ('image_missing', 'not_asked')) AS times,
           count(*) FILTER (draw <> 'main') AS changes, sum(size) AS size
    FROM shown_replies
    GROUP BY item_id
), own AS NOT MATERIALIZED (
    SELECT item_id, coalesce(pair_id, item_id) AS pair, cluster_id,
           item_id IN (SELECT item_id FROM corrections WHERE {{own}}) AS reviewed
    FROM items WHERE {{own}}
), pairs AS (
    SELECT pair, max(times) AS times, max(changes) AS changes, max(suspicion) AS suspicion, sum(size) AS size,
           bool_or(reviewed) AS reviewed, min(md5_number(cluster_id)) AS lot
    FROM own JOIN sized USING (item_id) LEFT JOIN (FROM item_stats WHERE {{own}}) USING (item_id) GROUP BY pair
), queued AS (
    SELECT pair, times, size, least(
        row_number() OVER (PARTITION BY times ORDER BY lot, pair),
        if(suspicion >= {SUSPECT}, 4 * row_number() OVER (PARTITION BY times ORDER BY suspicion DESC, lot, pair), NULL),
        if(reviewed, 4 * row_number() OVER (PARTITION BY times ORDER BY reviewed DESC, lot, pair), NULL),
        if(changes > 0, 4 * row_number() OVER (PARTITION BY times ORDER BY changes DESC, lot, pair), NULL)
    ) AS turn FROM pairs
)
SELECT pair, size, times, turn FROM queued ORDER BY times DESC, turn, pair LIMIT {{most}}
"""
_ITEMS = f"""
SELECT item_id, pair, size, place, language, question, context, options, answer, answer_accepted, answer_unit,
       answer_lower, answer_upper, tolerance, image_required, images, strata,
       agreed_answer, models_agreed, suspicion
FROM (SELECT *, coalesce(pair_id, item_id) AS pair, rowid AS place FROM items WHERE {{own}})
JOIN ({_PAIRS}) USING (pair) LEFT JOIN (FROM item_stats WHERE {{own}}) USING (item_id)
ORDER BY times DESC, turn, pair, place
"""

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


def browsable(
    benchmark: Published, section: Row, most: int, size: int, names: Mapping[str, str], places: Places
) -> Row | None:
    """What the scripts read: at most `most` items, in about `size` bytes. A reply names its asking by its place."""
    # With no limit DuckDB keeps every reply that it has passed over. It needs room for 2,048 of them at once, though.
    benchmark.connection.execute("SET threads = 1; SET temp_directory = ''; SET memory_limit = '200MB'")
    try:
        return _browsable(benchmark, section, most, size, names, places)
    except duckdb.OutOfMemoryException:
        benchmark.connection.execute("RESET memory_limit")
        return _browsable(benchmark, section, most, size, names, places)
    finally:
        benchmark.connection.execute("RESET memory_limit")


def _browsable(
    benchmark: Published, section: Row, most: int, size: int, names: Mapping[str, str], places: Places
) -> Row | None:
    histories: list[History] = section["drift"]
    select_replies(benchmark, histories)
    chosen, sampled = sample(benchmark, most, size)
    if not chosen:
        return None
    items = {row["item_id"]: _item(row) for row in chosen}
    for row in benchmark.rows("FROM corrections WHERE {own}", status="applied"):
        if item := items.get(row["item_id"]):
            note = clipped(places.without(row["note"] or ""), REPLY_CHARACTERS)
            item["reviews"].append((row["verdict"], _short(row["answer_corrected"] or row["reply"]), note))
    board = section["leaderboard"]
    entries = [*board.tried, *board.silent]
    askings = {asking: n for n, asking in enumerate(dict.fromkeys((e["model"], e["condition"]) for e in entries))}
    nights = dict.fromkeys(night["draw"] for history in histories for night in history.nights)
    turns = {draw: turn for turn, draw in enumerate(["main", *nights])}
    for score in replies_to(benchmark, list(items), places.without):
        items[score["item_id"]]["replies"].append(
            (turns[score["draw"]], askings[score["model"], score["condition"]], *_reply(score))
        )
    for item in items.values():
        item["replies"].sort(key=lambda reply: reply[:2])
    controls = {asked.model: wording.control(asked.control) for asked in section["models"] if asked.control}
    return {
        "name": benchmark.name,
        "total": benchmark.about["items"],
        "invented": benchmark.about["invented"],
        "sampled": sampled,
        "askings": [(names[model], condition, controls.get(model)) for model, condition in askings],
        "draws": list(turns),
        "languages": {code: wording.language(code) for code in sorted({row["language"] for row in chosen})},
        "parts": [
            (part["address"]["part"], _short(f"{wording.label(stratum.name)}: {part['part']}"))
            for stratum in section["strata"]
            for part in stratum.shown
            if "part" in part["address"]
        ],
        "items": list(items.values()),
    }


def _item(row: Row) -> Row:
    strata = (row["strata"] or {}).items()
    return {name: row[name] for name in _AS_THEY_ARE} | {
        "context": clipped(row["context"] or "", QUESTION_CHARACTERS),
        "question": clipped(row["question"], QUESTION_CHARACTERS),
        "options": [clipped(option, REPLY_CHARACTERS) for option in row["options"]],
        "answer": row["answer"] if row["options"] else clipped(_key(row), QUESTION_CHARACTERS),
        "images": row["images"][:IMAGES_OF_ITEM],
        "more_images": len(row["images"][IMAGES_OF_ITEM:]),
        "strata": [f"{wording.spaced(name)}: {_short(wording.spaced(value or ''))}" for name, value in strata],
        "parts": [part_name(name, value or "") for name, value in strata],
        "agreed_answer": _short(row["agreed_answer"]),
        "suspicion": row["suspicion"] and round(row["suspicion"], 4),
        "suspect": (row["suspicion"] or 0) >= SUSPECT,
        "reviews": [],
        "replies": [],
    }


def _key(row: Row) -> str:
    """An open key, with all that it accepts."""
    key = " or ".join([row["answer"], *(row["answer_accepted"] or ())])
    if row["answer_unit"] and row["answer_unit"] not in key:
        key += f" {row['answer_unit']}"
    if row["answer_lower"] is not None and row["answer_upper"] is not None:
        return f"{key} (from {row['answer_lower']:g} to {row['answer_upper']:g})"
    return f"{key} ± {row['tolerance']:g}" if row["tolerance"] else key


def _reply(score: Row) -> tuple[object, ...]:
    confidence = score["confidence"] and round(score["confidence"], 3)
    verdict = (score["outcome"], _short(score["read"]), score["rule"] or "", score["judged_outcome"] or "")
    review = (score["corrected"] or "", score["reason"] or "")
    return *verdict, *review, confidence, _short(score["read_before"]), *score["texts"]


def _short(text: str | None) -> str:
    return clipped(text or "", _LABEL_CHARACTERS)


def sample(benchmark: Published, most: int, size: int) -> tuple[list[Row], bool]:
    """The items in the source's order, with translations together, and whether others were left out for room."""
    candidates = list(grouped(benchmark.rows(_ITEMS.replace("{most}", str(most + 1))), "pair").values())
    kept = sorted(_within(candidates, most, size), key=lambda pair: pair[0]["place"])
    return [item for pair in kept for item in pair], len(kept) < len(candidates)


def _within(pairs: list[list[Row]], most: int, size: int) -> Iterator[list[Row]]:
    most_images = MOST_IMAGES if sum(map(len, pairs)) <= most else MOST_IMAGES_OF_SAMPLE
    images = set[str]()
    for pair in pairs:
        most -= len(pair)
        size -= pair[0]["size"] + sum(map(_size, pair))
        images.update(sha256 for item in pair for sha256 in item["images"][:IMAGES_OF_ITEM])
        if most < 0 or size < 0 or len(images) > most_images:
            return
        yield pair


def _size(item: Row) -> int:
    texts = (item["question"], item["context"] or "", item["answer"], *item["options"])
    return _AROUND_AN_ITEM + sum(len(text[:QUESTION_CHARACTERS].encode()) for text in texts)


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
