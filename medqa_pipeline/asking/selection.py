"""Seeded, stratified samples of a benchmark's items, for `--limit` and for a night's panel."""

import hashlib
import threading
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path

from medqa_pipeline.storage.parquet import read_columns, read_rows

# For each draw, the ids of the items that it asks. None is all of them.
Draws = dict[str, set[str] | None]

# A larger case is sampled question by question, lest one shared text turn `--limit 20` into the whole benchmark.
_LARGEST_CASE = 25
_ordering = threading.Lock()


def sample_order(items: Path, seed: int) -> list[list[str]]:
    """Return groups of item ids in an order whose every prefix is a stratified sample.

    A group holds a question's translations, and the questions on one case.
    """
    # A benchmark's models are asked at once, and all want the same order.
    with _ordering:
        return _ordered(items, seed)


@lru_cache(maxsize=1)
def _ordered(items: Path, seed: int) -> list[list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, tuple[str, dict[str, str]]] = {}
    cases = _cases(items)
    for row in read_rows(items, ["item_id", "pair_id", "language", "strata"]):
        group = cases.get(row["pair_id"], row["pair_id"])
        groups[group].append(row["item_id"])
        labels.setdefault(group, (row["language"], dict(row["strata"][:3])))
    # The first stratum that sorts the items into kinds; a column of free text does not.
    values = Counter(name for name, _ in {pair for _, strata in labels.values() for pair in strata.items()})
    names = dict.fromkeys(name for _, strata in labels.values() for name in strata)
    by = next((name for name in names if 1 < values[name] <= len(groups) / 2), "")
    strata = defaultdict(list)
    for pair, (language, own) in labels.items():
        strata[language, own.get(by)].append((hashlib.sha256(f"{seed}:{pair}".encode()).digest(), pair))
    # Each stratum's members are spread evenly over the whole order.
    spread = [
        ((rank + 0.5) / len(members), random_key, pair)
        for members in strata.values()
        for rank, (random_key, pair) in enumerate(sorted(members))
    ]
    return [groups[pair] for _, _, pair in sorted(spread)]


def _cases(items: Path) -> dict[str, str]:
    """Return, for each pair of translations that is part of a case, the case's first pair."""
    linked: dict[str, dict[str, None]] = defaultdict(dict)
    for pair, case, cluster in zip(*read_columns(items, "pair_id", "case_id", "cluster_id"), strict=True):
        if case:
            linked[cluster][pair] = None
    return {pair: next(iter(pairs)) for pairs in linked.values() if len(pairs) <= _LARGEST_CASE for pair in pairs}


def first_items(groups: list[list[str]], size: int) -> list[str]:
    chosen: list[str] = []
    for group in groups:
        if len(chosen) >= size:
            break
        chosen += group
    return chosen


def sample_ids(items: Path, limit: int | None, seed: int) -> set[str] | None:
    """Return the ids of at least `limit` items, since translations and cases are never split. None means all."""
    return None if limit is None else set(first_items(sample_order(items, seed), limit))
