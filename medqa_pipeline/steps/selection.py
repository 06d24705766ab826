"""Which items a run asks: all, a `--limit` sample, or on a night the last selection and its frozen panel."""

import hashlib
import threading
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path

from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.steps.run import Evaluation, Run
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.journal import Record
from medqa_pipeline.storage.manifests import Manifest
from medqa_pipeline.storage.parquet import read_columns, read_rows

# For each draw, the places of the items that it asks. None is all of them.
Draws = dict[str, set[int] | None]

_ordering = threading.Lock()


def sample_order(items: Path, seed: int) -> list[list[int]]:
    """Groups of translations, in an order whose every beginning is a stratified sample."""
    # A benchmark's models are asked at once, and all want the same order.
    with _ordering:
        return _ordered(items, seed)


@lru_cache(maxsize=1)
def _ordered(items: Path, seed: int) -> list[list[int]]:
    groups: dict[str, list[int]] = defaultdict(list)
    labels: dict[str, tuple[str, dict[str, str]]] = {}
    for n, row in enumerate(read_rows(items, ["pair_id", "language", "strata"])):
        groups[row["pair_id"]].append(n)
        labels.setdefault(row["pair_id"], (row["language"], dict(row["strata"][:3])))
    # The first stratum that sorts the items into kinds; a column of free text does not.
    values = Counter(name for name, _ in {pair for _, strata in labels.values() for pair in strata.items()})
    names = dict.fromkeys(name for _, strata in labels.values() for name in strata)
    by = next((name for name in names if 1 < values[name] <= len(groups) / 2), "")
    strata = defaultdict(list)
    for pair, (language, own) in labels.items():
        strata[language, own.get(by)].append((hashlib.sha256(f"{seed}:{pair}".encode()).digest(), pair))
    # Each stratum's members are spread evenly over the whole order.
    spread = [
        ((rank + 0.5) / len(members), lot, pair)
        for members in strata.values()
        for rank, (lot, pair) in enumerate(sorted(members))
    ]
    return [groups[pair] for _, _, pair in sorted(spread)]


def _first(groups: list[list[int]], size: int) -> list[int]:
    chosen: list[int] = []
    for group in groups:
        if len(chosen) >= size:
            break
        chosen += group
    return chosen


def sample(items: Manifest, seed: int, limit: int | None) -> set[int] | None:
    """At least `limit` items: translations are never parted."""
    return None if limit is None else set(_first(sample_order(items.file("items"), seed), limit))


def last_selection(history: History, benchmark: str, model: str) -> Record | None:
    """What a night completes. None if the user has run other things, but never this."""
    own = history.latest("selection", benchmark=benchmark, model=model)
    if own is None and (not history.events("selection") or history.events("panel", benchmark=benchmark, model=model)):
        return {"limit": None, "seed": 0}
    return own


def baseline_of(run: Run, evaluation: Evaluation, setup: str) -> str:
    accepted = run.history.latest("baseline", **evaluation.about, setup=setup)
    return accepted["draw"] if accepted else MAIN_DRAW


def repeats_of(run: Run, baseline: str) -> list[str]:
    return [f"{baseline}+{n}" for n in range(1, run.config.nightly.repeats + 1)]


def begin_night(run: Run, evaluation: Evaluation, setup: str, plan: Manifest) -> None:
    """Record the night's draws and their panel. A label that is run again keeps the panel that it had."""
    about = evaluation.about | {"setup": setup}
    if not evaluation.model.settings.can_drift or run.history.latest("night", **about, label=run.label):
        return
    ids = _panel(run, evaluation, plan)
    run.history.update("panel", evaluation.about, digest=digest_of(ids), item_ids=ids)
    baseline = baseline_of(run, evaluation, setup)
    # An accepted night lacks replies for items that joined the panel later, so it is completed like a repeat.
    draws = [*([baseline] if baseline != MAIN_DRAW else []), *repeats_of(run, baseline), run.label]
    run.history.record("night", **about, label=run.label, baseline=baseline, draws=draws, panel=digest_of(ids))


def _panel(run: Run, evaluation: Evaluation, plan: Manifest) -> list[str]:
    """The earlier panel's items, topped up from the selection if it is short."""
    items = evaluation.validated.items
    [ids] = read_columns(items.file("items"), "item_id")
    askable = {
        row["item"] for row in read_rows(plan.file("requests"), ["item", "request_sha256"]) if row["request_sha256"]
    }
    selected = _selected(run, evaluation)
    size = len(ids) if run.config.nightly.panel == "all" else run.config.nightly.panel
    earlier = set((run.history.latest("panel", **evaluation.about) or {}).get("item_ids", ()))
    order = [[n for n in group if n in askable] for group in sample_order(items.file("items"), run.config.seed)]
    kept = [group for group in order if group and ids[group[0]] in earlier]
    new = [g for g in order if g and ids[g[0]] not in earlier and (selected is None or g[0] in selected)]
    return sorted(ids[n] for n in _first(kept + new, size))


def _selected(run: Run, evaluation: Evaluation) -> set[int] | None:
    items = evaluation.validated.items
    if run.label is None:
        return sample(items, run.config.seed, run.limit)
    last = last_selection(run.history, **evaluation.about)
    return sample(items, last["seed"], last["limit"]) if last else set()


def night_draws(run: Run, evaluation: Evaluation, setup: str, label: str | None = None) -> dict[str, set[int]]:
    """The panel of each draw that nights have made with this setup, or that one night has."""
    nights = run.history.events("night", **evaluation.about, setup=setup, **({"label": label} if label else {}))
    if not nights:
        return {}
    [ids] = read_columns(evaluation.validated.items.file("items"), "item_id")
    places = {item_id: n for n, item_id in enumerate(ids)}
    panels = {
        event["digest"]: {places[item_id] for item_id in event["item_ids"] if item_id in places}
        for event in run.history.events("panel", **evaluation.about)
    }
    draws: dict[str, set[int]] = {}
    for night in nights:
        for draw in night["draws"]:
            draws[draw] = draws.get(draw, set()) | panels[night["panel"]]
    return draws


def draws_to_ask(run: Run, evaluation: Evaluation, setup: str) -> Draws:
    selected = _selected(run, evaluation)
    tonight = night_draws(run, evaluation, setup, run.label) if run.label else {}
    return {MAIN_DRAW: None if selected is None else selected.union(*tonight.values()), **tonight}
