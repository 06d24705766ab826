"""Which items a run asks: all, a `--limit` sample, or on a night the last selection and its frozen panel."""

import hashlib
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.reporting import sample_draws
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.events import NightBegun, PanelDrawn, RunStarted, Selected
from medqa_pipeline.storage.history import History
from medqa_pipeline.storage.manifests import Manifest
from medqa_pipeline.storage.parquet import read_columns, read_rows
from medqa_pipeline.storage.run import Run

# For each draw, the ids of the items that it asks. None is all of them.
Draws = dict[str, set[str] | None]

# A larger case is sampled question by question, lest one shared text turn `--limit 20` into the whole benchmark.
_LARGEST_CASE = 25
_ordering = threading.Lock()


def sample_order(items: Path, seed: int) -> list[list[str]]:
    """Groups of translations and of questions on one case, in an order whose every beginning is a stratified sample."""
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
        ((rank + 0.5) / len(members), lot, pair)
        for members in strata.values()
        for rank, (lot, pair) in enumerate(sorted(members))
    ]
    return [groups[pair] for _, _, pair in sorted(spread)]


def _cases(items: Path) -> dict[str, str]:
    """For each pair of translations that is part of a case, the first pair that it is linked with."""
    linked: dict[str, dict[str, None]] = defaultdict(dict)
    for pair, case, cluster in zip(*read_columns(items, "pair_id", "case_id", "cluster_id"), strict=True):
        if case:
            linked[cluster][pair] = None
    return {pair: next(iter(pairs)) for pairs in linked.values() if len(pairs) <= _LARGEST_CASE for pair in pairs}


def _first(groups: list[list[str]], size: int) -> list[str]:
    chosen: list[str] = []
    for group in groups:
        if len(chosen) >= size:
            break
        chosen += group
    return chosen


def night_selection(history: History, benchmark: str, model: str, run_id: str = "") -> Selected | None:
    """What a night completes: the last selection. If nothing was ever run before it, that is everything."""
    if own := history.latest(Selected, benchmark=benchmark, model=model):
        return own
    started = history.latest(RunStarted, run_id=run_id)
    others = [event for event in history.all(Selected) if started is None or event.at < started.at]
    if not others or history.latest(PanelDrawn, benchmark=benchmark, model=model):
        return Selected(benchmark=benchmark, model=model, limit=None, seed=0)
    return None


def hold_open(run: Run, benchmark: str, model: str) -> None:
    """A night is about to complete a selection. Should it be cut short, later nights leave the rest alone."""
    if (last := night_selection(run.history, benchmark, model, run.run_id)) and not last.open_in:
        run.history.add(replace(last, open_in=run.run_id))


@dataclass(frozen=True)
class Selection:
    """What one run asks of one model on one benchmark."""

    run: Run
    benchmark: str
    model: str
    items: Manifest
    seed: int

    def _sample(self, limit: int | None, seed: int) -> set[str] | None:
        """At least `limit` items: translations and cases are never parted."""
        return None if limit is None else set(_first(sample_order(self.items.file("items"), seed), limit))

    def _selected(self) -> set[str] | None:
        if self.run.label is None:
            return self._sample(self.run.limit, self.seed)
        last = night_selection(self.run.history, self.benchmark, self.model, self.run.run_id)
        return self._sample(last.limit, last.seed) if last and last.open_in in (None, self.run.run_id) else set()

    def draws(self, setup: str, samples: int = 1) -> Draws:
        history, selected = self.run.history, self._selected()
        night = history.latest(
            NightBegun, benchmark=self.benchmark, model=self.model, setup=setup, label=self.run.label
        )
        if night is None:
            return dict.fromkeys(sample_draws(samples), selected)
        panel = set(history.all(PanelDrawn, benchmark=self.benchmark, model=self.model, digest=night.panel)[0].item_ids)
        sampled: Draws = dict.fromkeys(sample_draws(samples), None if selected is None else selected | panel)
        return sampled | {draw: panel for draw in night.draws if draw not in sampled}

    def begin_night(self, setup: str, plan: Path, shelf: str, size: int | None, repeats: int) -> None:
        """Record the night's draws and their panel. A label that is run again keeps the panel that it had."""
        history, label = self.run.history, str(self.run.label)
        if history.latest(NightBegun, benchmark=self.benchmark, model=self.model, setup=setup, label=label):
            return
        ids = self._panel(plan, shelf, size or self.items.facts["items"])
        panel = PanelDrawn(benchmark=self.benchmark, model=self.model, digest=digest_of(ids), item_ids=ids)
        history.update(panel, "benchmark", "model")
        baseline = history.baseline(self.benchmark, self.model, setup)
        # An accepted night lacks replies for items that joined the panel later, so it is completed like a repeat.
        draws = [*({baseline} - {MAIN_DRAW}), *(f"{baseline}+{n}" for n in range(1, repeats + 1)), label]
        history.add(
            NightBegun(
                benchmark=self.benchmark,
                model=self.model,
                setup=setup,
                label=label,
                baseline=baseline,
                draws=draws,
                panel=panel.digest,
            )
        )

    def _panel(self, plan: Path, shelf: str, size: int) -> list[str]:
        """The earlier panel's items, topped up from the selection or, if that was cut short, from what it had answered."""
        requests = [pair for pair in zip(*read_columns(plan, "item_id", "request_sha256"), strict=True) if pair[1]]
        askable, selected = {item_id for item_id, _ in requests}, self._selected()
        if selected == set():
            archive = self.run.archive(shelf)
            selected = {item_id for item_id, sha256 in requests if (sha256, MAIN_DRAW) in archive}
        last = self.run.history.latest(PanelDrawn, benchmark=self.benchmark, model=self.model)
        earlier = set(last.item_ids if last else ())
        order = [
            [item_id for item_id in group if item_id in askable]
            for group in sample_order(self.items.file("items"), self.seed)
        ]
        kept = [group for group in order if group and group[0] in earlier]
        new = [g for g in order if g and g[0] not in earlier and (selected is None or g[0] in selected)]
        return sorted(_first(kept + new, size))
