"""The one leaderboard, read from the published tables. The terminal, the UI, the exports and the report all draw it."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.core.reporting import LOW_COVERAGE, SIGNIFICANCE
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.results.queries import display_names, literal, require_known, require_rankable, where
from medqa_pipeline.results.ranking import Contender, Pair, Pairs, Ranking, averaged, rank
from medqa_pipeline.storage.database import Connection, Row, rows

_FIGURES = """
SELECT benchmark, model, condition, list(metric), list((value, ci_low, ci_high, n, coverage))
FROM metrics WHERE draw = 'main' AND slice = 'all' AND metric NOT LIKE 'chose%' AND {own} GROUP BY ALL ORDER BY ALL
"""
_USAGE = f"""
SELECT benchmark, model, condition, 1000 * avg(cost), median(latency), count_if(starts_with(error, {literal(WAITING)}))
FROM scores WHERE draw = 'main' AND {{own}} GROUP BY ALL
"""
_EXAMS = """
SELECT benchmark, model, condition, count(value), count(*) FILTER (value = 1) FROM metrics
WHERE metric = 'exam_passed' AND draw = 'main' AND slice <> 'all' AND language <> 'all' AND {own} GROUP BY ALL
"""
_SAW_IMAGES = """
SELECT DISTINCT benchmark, model FROM scores SEMI JOIN (FROM items WHERE image_required) USING (benchmark, item_id)
WHERE draw = 'main' AND condition = 'with_image' AND outcome NOT IN ('failed', 'image_missing', 'not_asked')
"""
_BENCHMARKS = """
FROM benchmarks
LEFT JOIN (SELECT benchmark, bool_or(image_required) AS has_images, count(DISTINCT hash(options)) = 1 AS same_options
           FROM items GROUP BY 1) USING (benchmark)
LEFT JOIN (SELECT benchmark, list_sort(list(DISTINCT (judge, judge_prompt))) AS judges
           FROM judgements WHERE draw = 'main' GROUP BY 1) USING (benchmark)
WHERE {own} ORDER BY benchmark
"""
# The last drift that was accepted, or that no stable night has ended. Only nights of today's model have scores.
_DRIFTS = """
SELECT benchmark, model, draw, coalesce(score_baseline, accuracy_baseline), coalesce(score, accuracy),
       accepted_at IS NOT NULL
FROM (FROM drift QUALIFY verdict = 'drifted' AND (accepted_at IS NOT NULL OR night > coalesce(
      max(night) FILTER (verdict = 'stable' OR accepted_at IS NOT NULL) OVER (PARTITION BY benchmark, model), 0)))
SEMI JOIN usage USING (benchmark, model, draw) ORDER BY night
"""
_PAIRS = """
SELECT benchmark, condition, a, b, n, score_a, score_b, ci_low, ci_high, p_adjusted, undecided_a, undecided_b
FROM comparisons WHERE kind = 'model' AND {own}
"""


class Figure(NamedTuple):
    """A row of `metrics`."""

    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    n: int = 0
    coverage: float = 0


class Drift(NamedTuple):
    """The score on the night's panel, before and after."""

    night: str
    before: float | None
    after: float | None
    is_accepted: bool


@dataclass(frozen=True, eq=False)
class Entry:
    """A model under one condition. `headline` is its figure of the leaderboard's metric.

    `cost` is for 1,000 questions, and `latency` the median. `exams` counts those of a benchmark that has several, and
    `waiting` the requests that wait in a batch. `fault` is the error that its last run ended with: it may quote private
    text. `is_mixed` says that the server gave several model names.
    """

    model: str
    name: str
    role: Literal["model", "baseline", "control"]
    condition: str | None = None
    headline: Figure = field(default_factory=Figure)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    saw_no_images: bool = False
    is_sampled: bool = False
    cost: float | None = None
    latency: float | None = None
    exams: int = 0
    exams_passed: int = 0
    waiting: int = 0
    fault: str | None = None
    is_mixed: bool = False
    drift: Drift | None = None

    def value(self, metric: str) -> float | None:
        return self.figures.get(metric, Figure()).value

    @cached_property
    def counts(self) -> dict[str, int]:
        """Its items, by outcome."""
        shares = {outcome.value: self.figures.get(f"share_{outcome}", Figure()) for outcome in Outcome}
        return {outcome: round((share.value or 0) * share.n) for outcome, share in shares.items()}

    @property
    def items(self) -> int:
        return sum(self.counts.values())

    @property
    def n(self) -> int:
        return self.headline.n

    @property
    def was_tried(self) -> bool:
        return self.counts[Outcome.NOT_ASKED] < self.items

    @property
    def is_lower_bound(self) -> bool:
        """Whether undecided replies could raise its headline."""
        score = self.value("score")
        return score is not None and self.headline.value == score and (self.value("score_at_most") or 0) > score + 1e-9

    @property
    def has_low_coverage(self) -> bool:
        return self.headline.coverage < LOW_COVERAGE


@dataclass(frozen=True, eq=False)
class Board:
    """One benchmark's ranking, or with no `benchmark` that of the average.

    `entries` has each model once: the contenders in their order, those without a score, then baselines and controls.
    `others` has the same models under the condition that they are not ranked in. `error` says why the benchmark is
    blocked: it may quote private text. `judges` holds each judge's name and prompt.
    """

    benchmark: str | None
    title: str
    entries: list[Entry]
    pairs: Pairs
    ranking: Ranking
    others: list[Entry] = field(default_factory=list)
    items: int | None = None
    error: str | None = None
    is_invented: bool = False
    has_same_options: bool = False
    judges: Sequence[tuple[str, str]] = ()

    @cached_property
    def by_model(self) -> dict[str, Entry]:
        return {entry.model: entry for entry in self.entries}

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.headline.value is not None]

    @property
    def tried(self) -> list[Entry]:
        """The entries, under any condition, of which a request was made."""
        return [entry for entry in [*self.entries, *self.others] if entry.was_tried]

    @property
    def silent(self) -> list[Entry]:
        return [entry for entry in [*self.entries, *self.others] if entry.condition and not entry.n]

    @property
    def models(self) -> list[str]:
        """Those that were tried, in the order that every table and plot follows."""
        return list(dict.fromkeys(entry.model for entry in self.tried))

    @property
    def chance(self) -> float | None:
        """What guessing scores, if every question has options."""
        fullest = max(self.entries, key=lambda entry: entry.n, default=None)
        chance = fullest and fullest.figures.get("chance")
        return chance.value if fullest and chance and chance.n == fullest.n else None


@dataclass(frozen=True)
class Leaderboard:
    """`gaps` holds the rows of that table that are beyond noise, the widest first, and `gates` all of its own."""

    metric: str
    language: str
    condition: str | None
    boards: list[Board]
    average: Board
    gaps: list[Row]
    gates: list[Row]

    @cached_property
    def names(self) -> dict[str, str]:
        return {entry.model: entry.name for entry in self.average.entries}

    @cached_property
    def titles(self) -> dict[str | None, str]:
        return {board.benchmark: board.title for board in self.boards}

    @property
    def overall(self) -> Board:
        """The average, or the only benchmark that has scores."""
        counted = _counted(self.boards)
        return counted[0] if len(counted) == 1 else self.average

    @property
    def columns(self) -> list[Board]:
        """The benchmarks, and then the average if it says anything."""
        return self.boards + [self.average] * bool(self.overall is self.average and self.average.scored)

    def of(self, board: Board) -> "Leaderboard":
        """The same, for one benchmark."""
        gaps, gates = ([row for row in own if row["benchmark"] == board.benchmark] for own in (self.gaps, self.gates))
        return replace(self, boards=[board], gaps=gaps, gates=gates)

    @property
    def summary(self) -> list[Row]:
        """The rows of the table `summary`."""
        return [
            summary_row(board, entry)
            for board in [*self.boards, self.average]
            for entry in [*board.entries, *board.others]
            if entry.headline.value is not None
        ]


def summary_row(board: Board, entry: Entry) -> Row:
    is_ranked = entry is board.by_model[entry.model]
    return {
        "model": entry.model,
        "benchmark": board.benchmark,
        "condition": entry.condition,
        "score": entry.headline.value,
        "score_at_most": entry.value("score_at_most") if entry.is_lower_bound else entry.headline.value,
        "accuracy": entry.value("accuracy"),
        "ci_low": entry.headline.ci_low,
        "ci_high": entry.headline.ci_high,
        "n": entry.n,
        "coverage": entry.headline.coverage,
        "place": board.ranking.order.index(entry.model) + 1
        if is_ranked and entry.model in board.ranking.order
        else None,
        "best": is_ranked and entry.model in board.ranking.best,
        "within_noise": is_ranked and entry.role == "model" and entry.model in board.ranking.within_noise,
        "low_coverage": entry.has_low_coverage,
        "averaged": is_ranked and board.benchmark is not None,
    }


def leaderboard(
    connection: Connection,
    benchmarks: Sequence[str] = (),
    models: Sequence[str] = (),
    condition: str | None = None,
    language: str = "all",
    metric: str = "score",
    name_of: Callable[[str], str] | None = None,
    title_of: Callable[[str], str] | None = None,
) -> Leaderboard:
    """Rank each model under its fullest condition, or under `condition` where a benchmark has it.

    `name_of` and `title_of` say what a model and a benchmark are called. The default is the display name.
    """
    _require_choices(connection, benchmarks, models, language)
    require_rankable(metric)
    names, titles = display_names(connection, "model"), display_names(connection, "benchmark")
    chosen = where(benchmark=benchmarks, model=models)
    about = {row["benchmark"]: row for row in rows(connection, _BENCHMARKS.format(own=where(benchmark=benchmarks)))}
    entries = _entries(connection, about, chosen, language, metric, name_of or (lambda model: names.get(model, model)))
    compared = defaultdict(list)
    query = _PAIRS.format(own=where(benchmark=benchmarks, language=language, a=models, b=models))
    for row in rows(connection, query):
        compared[row["benchmark"]].append(row)
    boards = [
        _board(about[name], (title_of or titles.__getitem__)(name), entries[name], compared[name], condition)
        for name in dict.fromkeys(benchmarks or about)
    ]
    gaps = rows(connection, f"FROM gaps WHERE p_adjusted < {SIGNIFICANCE} AND {chosen} ORDER BY difference DESC, rowid")
    gates = rows(connection, f"FROM gates WHERE {chosen} ORDER BY gate, benchmark")
    return Leaderboard(metric, language, condition, boards, _average(boards), gaps, gates)


def breakdown(
    connection: Connection, stratum: str, benchmarks: Sequence[str] = ()
) -> dict[str, dict[str, dict[tuple[str, str], Figure]]]:
    """Return `score` by benchmark, then by part of a stratum or by `language`, then by model and condition."""
    slices = [row["slice"] for row in rows(connection, "SELECT DISTINCT slice FROM metrics WHERE slice <> 'all'")]
    if stratum not in ("language", *slices):
        raise unknown("stratum", stratum, ["language", *sorted(slices)])
    part, chosen = "slice_value", where(language="all", slice=stratum)
    if stratum == "language":
        part, chosen = "language", "language <> 'all' AND slice = 'all'"
    query = f"""SELECT benchmark, {part}, model, condition, value, ci_low, ci_high, n, coverage FROM metrics
                WHERE metric = 'score' AND draw = 'main' AND {chosen} AND {where(benchmark=benchmarks)} ORDER BY ALL"""
    found: dict[str, dict[str, dict[tuple[str, str], Figure]]] = defaultdict(lambda: defaultdict(dict))
    for benchmark, name, model, condition, *figure in connection.execute(query).fetchall():
        found[benchmark][name][model, condition] = Figure._make(figure)
    return found


def _require_choices(connection: Connection, benchmarks: Sequence[str], models: Sequence[str], language: str) -> None:
    require_known(connection, benchmarks, models)
    if language != "all":
        languages = [row["language"] for row in rows(connection, "SELECT DISTINCT language FROM items ORDER BY 1")]
        if language not in languages:
            raise unknown("language", language, languages)


def _entries(
    connection: Connection,
    about: Mapping[str, Row],
    chosen: str,
    language: str,
    metric: str,
    name_of: Callable[[str], str],
) -> dict[str, list[Entry]]:
    """Return each benchmark's entries. A model that could not be scored has one without a condition."""

    def fetch(query: str) -> list[tuple[Any, ...]]:
        return connection.execute(query).fetchall()

    figures: dict[tuple[str, str], dict[str | None, dict[str, Figure]]] = defaultdict(dict)
    for benchmark, model, condition, metrics, values in fetch(
        _FIGURES.format(own=f"{chosen} AND {where(language=language)}")
    ):
        figures[benchmark, model][condition] = dict(zip(metrics, map(Figure._make, values), strict=True))
    usage = {row[:3]: row[3:] for row in fetch(_USAGE.format(own=chosen))}
    exams = {row[:3]: row[3:] for row in fetch(_EXAMS.format(own=chosen))}
    drifts = {row[:2]: Drift._make(row[2:]) for row in fetch(_DRIFTS)}
    saw_images = set(fetch(_SAW_IMAGES)) if any(one["has_images"] for one in about.values()) else set()
    failed = rows(connection, f"FROM checks WHERE NOT passed AND model IS NOT NULL AND {chosen}")
    faults = {(row["benchmark"], row["model"]): row["message"] for row in failed if row["severity"] == "error"}
    mixed = {(row["benchmark"], row["model"]) for row in failed if row["name"] == "one_served_model"}
    query = f"SELECT benchmark, model, provider, control, samples FROM models WHERE {chosen}"
    settings = {(row["benchmark"], row["model"]): row for row in rows(connection, query)}
    entries = defaultdict(list)
    for key in sorted({*settings, *faults}):
        (benchmark, model), own = key, settings.get(key, {})
        for condition, found in (figures.get(key) or {None: {}}).items():
            cost, latency, waiting = usage.get((*key, condition), (None, None, 0))
            sat, passed = (0, 0) if "exam_passed" in found else exams.get((*key, condition), (0, 0))
            is_baseline = own.get("provider") == "baseline"
            is_blind = about[benchmark]["has_images"] and (condition != "with_image" or key not in saw_images)
            entry = Entry(
                model,
                name_of(model),
                "baseline" if is_baseline else "control" if own.get("control") else "model",
                condition,
                _headline(found, metric),
                found,
                saw_no_images=bool(is_blind and not is_baseline),
                is_sampled=(own.get("samples") or 1) > 1,
                cost=None if is_baseline else cost,
                latency=None if is_baseline else latency,
                exams=sat,
                exams_passed=passed,
                waiting=waiting or 0,
                fault=faults.get(key),
                is_mixed=key in mixed,
                drift=drifts.get(key),
            )
            entries[benchmark].append(entry)
    return entries


def _headline(figures: Mapping[str, Figure], metric: str) -> Figure:
    # Where reviewers corrected nothing, the corrected accuracy is the plain one.
    plain = figures.get("accuracy", Figure()) if metric == "accuracy_corrected" else Figure()
    return figures.get(metric, plain)


def _board(about: Row, title: str, entries: list[Entry], compared: list[Row], wanted: str | None) -> Board:
    if any(entry.condition == wanted and entry.n for entry in entries):
        entries = [entry for entry in entries if entry.condition in (wanted, None)]
    ranked: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (not entry.n, entry.condition != "with_image")):
        ranked.setdefault(entry.model, entry)
    pairs = _pairs(ranked, compared)
    ranking, ordered = _ranked(list(ranked.values()), pairs)
    others = {entry.model: entry for entry in entries if entry is not ranked[entry.model] and entry.was_tried}
    return Board(
        about["benchmark"],
        title,
        ordered,
        pairs,
        ranking,
        [others[entry.model] for entry in ordered if entry.model in others],
        about["items"],
        about["error"],
        bool(about["invented"]),
        bool(about["same_options"]),
        about["judges"] or (),
    )


def _pairs(ranked: Mapping[str, Entry], compared: list[Row]) -> Pairs:
    """Only `score` has paired tests. Another metric compares two models only if both have it on every question."""
    whole = [entry for entry in ranked.values() if entry.headline.value is not None and entry.n == entry.items]
    pairs = {}
    if any(entry.headline != entry.figures.get("score") for entry in whole):
        values = {entry.model: entry.headline.value or 0 for entry in whole}
        pairs = {(a, b): Pair(ranked[a].n, values[a], values[b]) for a in values for b in values if a != b}
    scored = {model: entry for model, entry in ranked.items() if entry.headline == entry.figures.get("score")}
    for row in compared:
        a, b = scored.get(row["a"]), scored.get(row["b"])
        if a and b and row["condition"] == (a.condition if a.condition == b.condition else None):
            n, first, second, low, high = (row[name] for name in ("n", "score_a", "score_b", "ci_low", "ci_high"))
            differ = row["p_adjusted"] < SIGNIFICANCE
            pairs[a.model, b.model] = Pair(
                n, first, second, low, high, differ and first > second, row["undecided_b"], n >= LOW_COVERAGE * b.n
            )
            pairs[b.model, a.model] = Pair(
                n, second, first, -high, -low, differ and second > first, row["undecided_a"], n >= LOW_COVERAGE * a.n
            )
    return pairs


def _ranked(entries: list[Entry], pairs: Pairs) -> tuple[Ranking, list[Entry]]:
    contenders = {
        entry.model: Contender(entry.headline.value, entry.n, entry.drift is not None)
        for entry in entries
        if entry.role == "model" and entry.n
    }
    ranking = rank(contenders, [entry.model for entry in entries if entry.role == "baseline"], pairs)
    places = {model: place for place, model in enumerate(ranking.order)}

    def place(entry: Entry) -> tuple[bool, int, float, str]:
        return entry.role != "model", places.get(entry.model, len(places)), -(entry.headline.value or 0), entry.model

    return ranking, sorted(entries, key=place)


def _counted(boards: list[Board]) -> list[Board]:
    return [board for board in boards if board.ranking.order] or [board for board in boards if board.scored]


def _average(boards: list[Board]) -> Board:
    """Each benchmark that has a score counts the same. Two models are compared on the benchmarks that they share."""
    counted = _counted(boards)
    everyone = {entry.model: entry for board in boards for entry in board.entries}
    own = {
        model: [entry for board in counted if (entry := board.by_model.get(model)) and entry.n] for model in everyone
    }
    entries = [_averaged(entry, own[model], len(own[model]) == len(counted) > 0) for model, entry in everyone.items()]
    shared = defaultdict(list)
    for board in counted:
        for key, pair in board.pairs.items():
            shared[key].append(pair)
    tests = max(math.comb(sum(entry.role == "model" for entry in entries), 2), 1)
    pairs = {
        (model, rival): averaged(parts, sum(part.covers for part in parts) == len(own[rival]), tests)
        for (model, rival), parts in shared.items()
    }
    ranking, ordered = _ranked(entries, pairs)
    return Board(None, "Average", ordered, pairs, ranking)


def _averaged(model: Entry, parts: list[Entry], is_complete: bool) -> Entry:
    names = ("score", "score_at_most", "accuracy") if is_complete else ()
    headline = Figure(n=sum(part.n for part in parts))
    costs = [part.cost for part in parts if part.cost is not None]
    return Entry(
        model.model,
        model.name,
        model.role,
        headline=mean_figure([part.headline for part in parts]) if is_complete else headline,
        figures={name: mean_figure([part.figures.get(name, Figure()) for part in parts]) for name in names},
        saw_no_images=any(part.saw_no_images for part in parts),
        cost=fmean(costs) if is_complete and len(costs) == len(parts) else None,
        drift=next((part.drift for part in parts if part.drift), None),
    )


def mean_figure(figures: Sequence[Figure]) -> Figure:
    """The mean of independent figures. The arms of their intervals add in squares."""
    values = [figure.value for figure in figures if figure.value is not None]
    if len(values) < len(figures):
        return Figure()
    mean = fmean(values)

    def end(ends: list[float | None], sign: int) -> float | None:
        arms = [one - value for one, value in zip(ends, values, strict=True) if one is not None]
        return mean + sign * math.hypot(*arms) / len(values) if len(arms) == len(values) else None

    low, high = end([figure.ci_low for figure in figures], -1), end([figure.ci_high for figure in figures], 1)
    return Figure(mean, low, high, sum(figure.n for figure in figures), min(figure.coverage for figure in figures))
