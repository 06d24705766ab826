"""The item browser's data: a seeded sample of a benchmark's items, with their replies and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import duckdb

from medqa_pipeline.core.scores import SUSPECT
from medqa_pipeline.core.text import key_as_text
from medqa_pipeline.report import wording
from medqa_pipeline.report.privacy import PathRedactor, Published, grouped
from medqa_pipeline.report.sections import FINAL_OUTCOME, History
from medqa_pipeline.report.strata import part_name
from medqa_pipeline.results.queries import literal, where
from medqa_pipeline.storage.database import Row, each_row

# Images take most of the file and of the time. The higher bound lets all of WorldMedQA-V in.
MOST_IMAGES, MOST_IMAGES_OF_SAMPLE, IMAGES_OF_ITEM = 600, 200, 12
# Longer texts are cut. A reply to a rubric has more room, since a verdict may rest on any part of it.
QUESTION_CHARACTERS, REPLY_CHARACTERS, RUBRIC_REPLY_CHARACTERS = 8000, 2400, 12_000
_REASON_CHARACTERS, _ERROR_CHARACTERS, _LABEL_CHARACTERS = 1000, 400, 80
# The bytes that each takes beside its text.
_ITEM_BYTES, _REPLY_BYTES, _VERDICT_BYTES = 500, 110, 30
# Of a model's nights, the browser has these latest ones, and the first of each drift.
NIGHTS_BROWSED = 14
# These rules rest on the whole reply, and their `passage` is merely its start.
_OF_NO_PASSAGE = ("declined", "no_pick", "empty")
_REPLY_KEY = "item_id, model, condition, draw"

# Views, so that long replies pass through and are never all held at once.
_OWN = f"""
CREATE OR REPLACE TEMP VIEW own_replies AS
SELECT {_REPLY_KEY}, {FINAL_OUTCOME} AS outcome, outcome AS by_rules, value, rank,
       coalesce(choice, answer_read) AS read, reply, passage, rule, error, confidence,
       if(item_id IN (SELECT item_id FROM items WHERE {{own}} AND len(rubric) > 0),
          {RUBRIC_REPLY_CHARACTERS}, {REPLY_CHARACTERS}) AS room
FROM scores WHERE {{own}}
"""
_CHANGED = """
CREATE OR REPLACE TEMP TABLE changed AS
SELECT item_id, model, condition, night.draw, earlier.read AS read_before, earlier.value AS value_before
FROM own_replies AS night JOIN (SELECT model, draw, baseline FROM drift WHERE {own} AND ({nights})) USING (model, draw)
JOIN own_replies AS earlier USING (item_id, model, condition)
WHERE earlier.draw = baseline AND (night.read IS DISTINCT FROM earlier.read OR night.value <> earlier.value)
  AND night.outcome NOT IN ('failed', 'image_missing', 'not_asked')
  AND earlier.outcome NOT IN ('failed', 'image_missing', 'not_asked')
"""
# `size` is about what a reply and its verdicts take of the file, in bytes, of which a character has up to three.
_SHOWN = f"""
CREATE OR REPLACE TEMP VIEW shown_replies AS
SELECT *, {_REPLY_BYTES} + coalesce(verdicts_size, 0)
          + coalesce(if(strlen(reply) > 3 * room, room, strlen(reply)), strlen(error[:{_ERROR_CHARACTERS}]), 0) AS size
FROM (
    FROM own_replies WHERE draw = 'main' AND (outcome <> 'not_asked' OR error IS NOT NULL)
    UNION ALL BY NAME FROM own_replies JOIN changed USING ({_REPLY_KEY})
) LEFT JOIN (
    SELECT {_REPLY_KEY}, sum({_VERDICT_BYTES} + coalesce(strlen(reason[:{_REASON_CHARACTERS}]), 0)) AS verdicts_size
    FROM judgements WHERE {{own}} GROUP BY ALL
) USING ({_REPLY_KEY})
"""
# Items put to the most models come first, or a trial of 20 would be lost among a baseline's 72,219.
# Among those, the order is a hash of the cluster, so that the questions on one image come together.
# Listed penalties, suspect keys, reviews and answers that changed on a night take turns with that order.
_PAIRS = f"""
WITH sized AS (
    SELECT item_id, count(*) FILTER (draw = 'main' AND outcome NOT IN ('image_missing', 'not_asked')) AS times,
           count(*) FILTER (draw <> 'main') AS changes, sum(size) AS size
    FROM shown_replies
    GROUP BY item_id
), own AS NOT MATERIALIZED (
    SELECT item_id, coalesce(pair_id, item_id) AS pair, cluster_id,
           item_id IN (SELECT item_id FROM corrections WHERE {{own}} AND about <> 'sample') AS reviewed,
           list_position({{listed}}, item_id) AS listed
    FROM items WHERE {{own}}
), pairs AS (
    SELECT pair, max(times) AS times, max(changes) AS changes, max(suspicion) AS suspicion, sum(size) AS size,
           bool_or(reviewed) AS reviewed, min(listed) AS listed, min(md5_number(cluster_id)) AS hash
    FROM own JOIN sized USING (item_id) LEFT JOIN (FROM item_stats WHERE {{own}}) USING (item_id) GROUP BY pair
), queued AS (
    SELECT pair, times, size, least(
        row_number() OVER (PARTITION BY times ORDER BY hash, pair),
        if(suspicion >= {SUSPECT}, 4 * row_number() OVER (PARTITION BY times ORDER BY suspicion DESC, hash, pair), NULL),
        if(reviewed, 4 * row_number() OVER (PARTITION BY times ORDER BY reviewed DESC, hash, pair), NULL),
        if(changes > 0, 4 * row_number() OVER (PARTITION BY times ORDER BY changes DESC, hash, pair), NULL),
        if(listed > 0, row_number() OVER (PARTITION BY times ORDER BY listed, pair), NULL)
    ) AS turn FROM pairs
)
SELECT pair, size, times, turn FROM queued ORDER BY times DESC, turn, pair LIMIT {{most}}
"""
_ITEMS = f"""
SELECT item_id, pair, size, place, language, question, context, system, turns, options, answer, answer_accepted,
       answer_unit, answer_lower, answer_upper, tolerance, rubric, len(labels) > 0 AS labelled, image_required, images,
       strata, agreed_answer, models_agreed, suspicion
FROM (SELECT *, coalesce(pair_id, item_id) AS pair, rowid AS place FROM items WHERE {{own}})
JOIN ({_PAIRS}) USING (pair) LEFT JOIN (FROM item_stats WHERE {{own}}) USING (item_id)
ORDER BY times DESC, turn, pair, place
"""
_REPLIES = f"""
FROM (FROM shown_replies WHERE {{chosen}})
LEFT JOIN (SELECT item_id, model, condition, 'main' AS draw, outcome AS corrected, reason AS corrected_by
           FROM corrected_scores WHERE {{own}}) USING ({_REPLY_KEY})
"""
_VERDICTS = rf"""
SELECT {_REPLY_KEY}, try_cast(regexp_extract("case", '\d+') AS INTEGER) AS number, if(points IS NULL, subject, NULL) AS subject,
       verdict, reason, judge
FROM judgements SEMI JOIN (FROM shown_replies WHERE {{chosen}}) USING ({_REPLY_KEY}) WHERE {{own}} ORDER BY number
"""


class ShownReply(NamedTuple):
    """A reply as the scripts read it. `draw` and `asking` are indexes into the benchmark's `draws` and `askings`.

    A verdict holds its criterion's or entry's number, the entry, the judge's word and its reason. The reply's text is
    `before`, the `passage` that decided, and `after`.
    """

    draw: int
    asking: int
    outcome: str
    by_rules: str
    value: float | None
    rank: int | None
    read: str
    rule: str
    corrected: str
    corrected_by: str
    confidence: float | None
    read_before: str
    value_before: float | None
    judge: str
    verdicts: list[tuple[int | None, str, str | None, str]]
    before: str
    passage: str
    after: str


def browsable(
    benchmark: Published, section: Row, most: int, size: int, names: Mapping[str, str], places: PathRedactor
) -> Row | None:
    """Return what the scripts read: at most `most` items, in about `size` bytes."""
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
    benchmark: Published, section: Row, most: int, size: int, names: Mapping[str, str], places: PathRedactor
) -> Row | None:
    histories: list[History] = section["drift"]
    _select_replies(benchmark, histories)
    penalised = sorted((row for one in section["penalties"] for row in one.heaviest), key=lambda row: row["place"])
    chosen, sampled = _sample(benchmark, most, size, [row["item_id"] for row in penalised])
    if not chosen:
        return None
    items = {row["item_id"]: _item(row) for row in chosen}
    for row in benchmark.rows("FROM corrections WHERE {own} AND about <> 'sample'", status="applied"):
        if item := items.get(row["item_id"]):
            note = clipped(places.without(row["note"] or ""), REPLY_CHARACTERS)
            item["reviews"].append((row["verdict"], _short(row["answer_corrected"] or row["reply"]), note))
    board = section["leaderboard"]
    entries = [*board.tried, *board.silent]
    askings = {asking: n for n, asking in enumerate(dict.fromkeys((e.model, e.condition) for e in entries))}
    nights = dict.fromkeys(night["draw"] for history in histories for night in history.nights)
    draws = {draw: n for n, draw in enumerate(["main", *nights])}
    for score, verdicts in _replies(benchmark, list(items), places):
        reply = _reply(draws[score["draw"]], askings[score["model"], score["condition"]], score, verdicts)
        items[score["item_id"]]["replies"].append(tuple(reply))
    for item in items.values():
        item["replies"].sort(key=lambda reply: reply[:2])
    controls = {asked.model: wording.control(asked.control) for asked in section["models"] if asked.control}
    return {
        "name": benchmark.name,
        "total": benchmark.about["items"],
        "invented": benchmark.about["invented"],
        "sampled": sampled,
        "fields": ShownReply._fields,
        "askings": [(names[model], condition, controls.get(model)) for model, condition in askings],
        "draws": list(draws),
        "languages": {code: wording.language(code) for code in sorted({row["language"] for row in chosen})},
        "parts": [
            (part["address"]["part"], _short(f"{wording.label(stratum.name)}: {part['part']}"))
            for stratum in section["strata"]
            for part in stratum.shown
            if "part" in part["address"]
        ],
        "items": list(items.values()),
    }


def _select_replies(benchmark: Published, histories: Sequence[History]) -> None:
    """Make `shown_replies` hold the main draw, and what a night answered or scored differently from its baseline."""
    nights = [
        where(
            model=history.model,
            draw=[night["draw"] for night in history.nights[-NIGHTS_BROWSED:] + [drift[0] for drift in history.drifts]],
        )
        for history in histories
    ]
    benchmark.rows(_OWN)
    benchmark.connection.execute(
        _CHANGED.format(own=where(benchmark=benchmark.name), nights=" OR ".join(nights) or "false")
    )
    benchmark.rows(_SHOWN)


def _sample(benchmark: Published, most: int, size: int, listed: Sequence[str]) -> tuple[list[Row], bool]:
    """Return items in the source's order, with translations together, and whether others were left out for room."""
    query = _ITEMS.format(own=where(benchmark=benchmark.name), most=most + 1, listed=_sql_list(listed))
    candidates = list(grouped(each_row(benchmark.connection, query), "pair").values())
    kept = sorted(_within(candidates, most, size), key=lambda pair: pair[0]["place"])
    return [item for pair in kept for item in pair], len(kept) < len(candidates)


def _sql_list(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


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
    criteria = item["rubric"] or ()
    texts = [item["question"], item["context"] or "", *item["options"], *(text for _, text in _turns(item))]
    texts += [text for one in criteria for text in (one["criterion"], *one["tags"])] or [item["answer"]]
    return _ITEM_BYTES + sum(len(text[:QUESTION_CHARACTERS].encode()) + 10 for text in texts)


def _turns(item: Row) -> list[tuple[str, str]]:
    """Return the role and the text of each message before the question."""
    system = [("system", item["system"])] if item["system"] else []
    return system + [(turn["role"], turn["content"]) for turn in item["turns"] or ()]


def _item(row: Row) -> Row:
    strata = (row["strata"] or {}).items()
    rubric = [
        (clipped(one["criterion"], QUESTION_CHARACTERS), one["points"], one["tags"]) for one in row["rubric"] or ()
    ]
    return {name: row[name] for name in ("item_id", "pair", "language", "image_required", "models_agreed")} | {
        "turns": [(role, clipped(text, QUESTION_CHARACTERS)) for role, text in _turns(row)],
        "context": clipped(row["context"] or "", QUESTION_CHARACTERS),
        "question": clipped(row["question"], QUESTION_CHARACTERS),
        "options": [clipped(option, REPLY_CHARACTERS) for option in row["options"]],
        "answer": "" if rubric else row["answer"] if row["options"] else clipped(key_as_text(row), QUESTION_CHARACTERS),
        "rubric": rubric,
        "labelled": bool(row["labelled"]),
        "images": row["images"][:IMAGES_OF_ITEM],
        "more_images": len(row["images"][IMAGES_OF_ITEM:]),
        "strata": [f"{wording.spaced(name)}: {_short(wording.spaced(value or ''))}" for name, value in strata],
        "parts": [part_name(name, value or "") for name, value in strata],
        "agreed_answer": _short(row["agreed_answer"]),
        "suspicion": _rounded(row["suspicion"]),
        "suspect": (row["suspicion"] or 0) >= SUSPECT,
        "reviews": [],
        "replies": [],
    }


def _replies(benchmark: Published, item_ids: Sequence[str], places: PathRedactor) -> Iterator[tuple[Row, list[Row]]]:
    """Yield each shown reply to these items with its verdicts. Errors hold only what may be passed on."""

    def shared(error: str | None) -> str:
        return clipped(places.without(benchmark.error(error)), _ERROR_CHARACTERS) if error else ""

    def key(row: Row) -> tuple[str, ...]:
        return row["item_id"], row["model"], row["condition"], row["draw"]

    filters = {"own": where(benchmark=benchmark.name), "chosen": f"item_id IN (SELECT unnest({_sql_list(item_ids)}))"}
    judges = cache(places.without)
    verdicts: dict[tuple[str, ...], list[Row]] = {}
    for row in each_row(benchmark.connection, _VERDICTS.format(**filters)):
        # Without a verdict, the reason may be a server's error.
        reason = clipped(row["reason"] or "", _REASON_CHARACTERS) if row["verdict"] else shared(row["reason"])
        verdicts.setdefault(key(row), []).append(row | {"reason": reason, "judge": judges(row["judge"])})
    for score in each_row(benchmark.connection, _REPLIES.format(**filters)):
        yield score | {"error": shared(score["error"])}, verdicts.get(key(score), [])


def _reply(draw: int, asking: int, score: Row, verdicts: list[Row]) -> ShownReply:
    passage = "" if score["rule"] in _OF_NO_PASSAGE else score["passage"] or ""
    texts = (score["error"], "", "") if score["reply"] is None else _around(passage, score["reply"], score["room"])
    return ShownReply(
        draw=draw,
        asking=asking,
        outcome=score["outcome"],
        by_rules=score["by_rules"],
        value=_rounded(score["value"]),
        rank=score["rank"],
        read=_short(score["read"]),
        rule=score["rule"] or "",
        corrected=score["corrected"] or "",
        corrected_by=score["corrected_by"] or "",
        confidence=_rounded(score["confidence"]),
        read_before=_short(score["read_before"]),
        value_before=_rounded(score["value_before"]),
        judge=verdicts[0]["judge"] if verdicts else "",
        verdicts=[(one["number"], _short(one["subject"]), one["verdict"], one["reason"]) for one in verdicts],
        before=texts[0],
        passage=texts[1],
        after=texts[2],
    )


def _around(passage: str, reply: str, room: int) -> tuple[str, ...]:
    """Return what comes before the deciding passage, the passage and the rest, in about `room` characters."""
    if passage == reply:
        return "", clipped(reply, room), ""
    if not passage:
        return clipped(reply, room), "", ""
    if reply.lstrip().startswith(passage):
        parts = reply.partition(passage)
    elif passage in reply:
        parts = reply.rpartition(passage)
    else:
        parts = (f"{reply}\n\n", passage, "")
    return tuple(clipped(part, room if len(reply) <= room else room // 3) for part in parts)


def _rounded(value: float | None) -> float | None:
    return value and round(value, 4)


def _short(text: str | None) -> str:
    return clipped(text or "", _LABEL_CHARACTERS)


def clipped(text: str, most: int) -> str:
    if len(text) <= most + 40:
        return text
    half = most // 2
    return f"{text[:half]} [… {len(text) - 2 * half:,} characters left out …] {text[-half:]}"
