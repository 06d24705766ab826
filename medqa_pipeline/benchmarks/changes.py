"""What a new snapshot changed."""

from pathlib import Path

from medqa_pipeline.core.checks import ROWS_NAMED, Check
from medqa_pipeline.storage.parquet import read_rows

_CONTENT = ("context", "question", "options", "images", "turns", "system")
_KEY = (
    "answer",
    "answer_numeric",
    "answer_unit",
    "tolerance",
    "answer_lower",
    "answer_upper",
    "answer_accepted",
    "rubric",
)


def changes_between(before: Path, after: Path) -> Check:
    old, new = _fingerprints(before), _fingerprints(after)
    kept = [item_id for item_id in new if item_id in old]
    changes = {
        "added": [item_id for item_id in new if item_id not in old],
        "removed": [item_id for item_id in old if item_id not in new],
        "edited": [item_id for item_id in kept if old[item_id][0] != new[item_id][0]],
        "key changed": [item_id for item_id in kept if old[item_id][1] != new[item_id][1]],
    }
    added, removed, edited, keys = map(len, changes.values())
    message = f"the snapshot changed: {added:,} added, {removed:,} removed, {edited:,} edited, {keys:,} keys changed"
    rows = [f"{item_id}: {kind}" for kind, ids in changes.items() for item_id in ids[: ROWS_NAMED // len(changes)]]
    return Check("items", "changes", "warning", True, message, added + removed + edited + keys, rows)


def _fingerprints(items: Path) -> dict[str, tuple[int, int]]:
    return {
        row["item_id"]: (hash(repr([row[name] for name in _CONTENT])), hash(repr([row[name] for name in _KEY])))
        for row in read_rows(items, ["item_id", *_CONTENT, *_KEY])
    }
