"""The item browser's data: a bounded, seeded sample of a benchmark's items, with their replies and images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from medqa_pipeline.report import wording
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.report.thumbnails import thumbnails
from medqa_pipeline.storage.database import Row, each_row

# Decoding images is most of the report's cost. The higher bound lets all of WorldMedQA-V in.
MOST_IMAGES, MOST_IMAGES_OF_SAMPLE = 600, 200
# Shared among the benchmarks.
TEXT_CHARACTERS = 12_000_000
_REPLY_CHARACTERS, _QUESTION_CHARACTERS, _CHARACTERS_AROUND_A_REPLY = 2400, 8000, 80
_IMAGES_OF_ITEM = 6

# A pair's place follows from its cluster, so the questions on one image come together and share its thumbnail.
# Items put to the most models come first, or a trial of 20 would be lost among a baseline's 72,219.
_CHOOSE = """
CREATE OR REPLACE TEMP TABLE chosen AS
WITH asked AS (
    SELECT item_id, count(*) FILTER (outcome <> 'image_missing') AS times FROM scores
    WHERE benchmark = $benchmark AND draw = 'main' AND outcome <> 'not_asked' GROUP BY item_id
), own AS NOT MATERIALIZED (
    SELECT item_id, coalesce(pair_id, item_id) AS pair, cluster_id, rowid AS place FROM items
    WHERE benchmark = $benchmark
), pairs AS (
    SELECT pair, max(times) AS times, min(md5_number(cluster_id)) AS lot FROM own JOIN asked USING (item_id)
    GROUP BY pair ORDER BY times DESC, lot, pair LIMIT $most + 1
)
SELECT item_id, place, dense_rank() OVER (ORDER BY times DESC, lot, pair) AS turn FROM own JOIN pairs USING (pair)
"""
_ITEMS = """
SELECT turn, place, item_id, language, question, options, answer, tolerance, image_required, images, strata
FROM items JOIN chosen USING (item_id) WHERE benchmark = $benchmark ORDER BY turn, place
"""
_REPLIES = """
SELECT turn, item_id, model, condition, outcome, coalesce(choice, answer_read) AS read, reply, passage, rule, error,
       judged_outcome
FROM scores JOIN chosen USING (item_id)
WHERE benchmark = $benchmark AND draw = 'main' AND outcome <> 'not_asked' AND turn <= $turns
ORDER BY turn
"""
_IMAGES = """
SELECT sha256, prepared_sha256 FROM images
WHERE benchmark = $benchmark AND status = 'ready' AND sha256 IN (SELECT unnest(string_split($wanted, ' ')))
"""


@dataclass(frozen=True)
class Allowance:
    items: int
    characters: int


def browsable(
    benchmark: Published, total: int, askings: list[Row], allowed: Allowance, image_path: Callable[[str], Path]
) -> Row | None:
    """What browser.js reads. `askings` names each model and condition; a reply points to one by its place."""
    if benchmark.withheld or not askings or not allowed.items:
        return None
    benchmark.rows(_CHOOSE, most=allowed.items)
    candidates = grouped(benchmark.rows(_ITEMS), "turn")
    pairs = dict(_within_counts(candidates, allowed.items))
    places = {(asking["model"], asking["condition"]): n for n, asking in enumerate(askings)}
    kept = sorted(_within_size(benchmark, pairs, places, allowed.characters), key=lambda pair: pair[0]["place"])
    if not (items := [item for pair in kept for item in pair]):
        return None
    wanted = " ".join({sha256 for item in items for sha256 in item["images"]})
    files = {row["sha256"]: image_path(row["prepared_sha256"]) for row in benchmark.rows(_IMAGES, wanted=wanted)}
    return {
        "name": benchmark.name,
        "total": total,
        "sampled": len(kept) < len(candidates),
        "askings": list(places),
        "languages": {code: wording.language(code) for code in sorted({item["language"] for item in items})},
        "items": items,
        "images": thumbnails(dict(sorted(files.items()))),
    }


def _within_counts(pairs: dict[int, list[Row]], most: int) -> Iterator[tuple[int, list[Row]]]:
    most_images = MOST_IMAGES if sum(map(len, pairs.values())) <= most else MOST_IMAGES_OF_SAMPLE
    count, images = 0, set[str]()
    for turn, pair in pairs.items():
        count += len(pair)
        images.update(sha256 for item in pair for sha256 in item["images"][:_IMAGES_OF_ITEM])
        if count > most or len(images) > most_images:
            return
        yield turn, pair


def _within_size(
    benchmark: Published, pairs: dict[int, list[Row]], places: dict[tuple[str, str], int], characters: int
) -> Iterator[list[Row]]:
    replies = each_row(benchmark.connection, _REPLIES, benchmark=benchmark.name, turns=len(pairs))
    for turn, own in groupby(replies, lambda row: row["turn"]):
        by_item = grouped(own, "item_id")
        pair = [_item(row, by_item.get(row["item_id"], []), places) for row in pairs[turn]]
        for item in pair:
            characters -= len(item["question"]) + sum(map(len, item["options"]))
            characters -= sum(_CHARACTERS_AROUND_A_REPLY + sum(map(len, reply[-3:])) for reply in item["replies"])
        if characters < 0:
            return
        yield pair


def _item(row: Row, replies: list[Row], places: dict[tuple[str, str], int]) -> Row:
    return {name: row[name] for name in ("place", "item_id", "language", "answer", "tolerance", "image_required")} | {
        "question": _clipped(row["question"], _QUESTION_CHARACTERS),
        "options": [_clipped(option, _REPLY_CHARACTERS) for option in row["options"]],
        "images": row["images"][:_IMAGES_OF_ITEM],
        "strata": [f"{name}: {_clipped(value or '', 80)}" for name, value in (row["strata"] or {}).items()],
        "replies": sorted(
            (places[score["model"], score["condition"]], score["outcome"], *_verdict(score), *_around_passage(score))
            for score in replies
        ),
    }


def _verdict(score: Row) -> tuple[str, str, str]:
    return _clipped(score["read"] or "", 80), score["rule"] or "", score["judged_outcome"] or ""


def _around_passage(score: Row) -> tuple[str, str, str]:
    """The reply before the passage that decided, the passage, and the rest. Where there is no reply, the error."""
    if (reply := score["reply"]) is None:
        return _clipped(score["error"] or "", 400), "", ""
    passage = score["passage"] or ""
    if not passage:
        parts = (reply, "", "")
    elif reply.lstrip().startswith(passage):
        parts = reply.partition(passage)
    elif passage in reply:
        parts = reply.rpartition(passage)
    else:
        parts = (f"{reply}\n\n", passage, "")
    most = _REPLY_CHARACTERS if len(reply) <= _REPLY_CHARACTERS else _REPLY_CHARACTERS // 3
    return _clipped(parts[0], most), _clipped(parts[1], most), _clipped(parts[2], most)


def _clipped(text: str, most: int) -> str:
    if len(text) <= most + 40:
        return text
    half = most // 2
    return f"{text[:half]} [… {len(text) - 2 * half:,} characters left out …] {text[-half:]}"
