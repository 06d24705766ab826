"""Which of a benchmark's items the browser holds: a seeded sample, within a number of items, images and bytes."""

from collections.abc import Iterator

from medqa_pipeline.core.reporting import SUSPECT
from medqa_pipeline.report.published import Published, grouped
from medqa_pipeline.storage.database import Row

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
