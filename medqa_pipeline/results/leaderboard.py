"""The one leaderboard, read from the published tables. The terminal, the UI, the exports and the report all draw it."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from medqa_pipeline.core.errors import unknown
from medqa_pipeline.core.scores import LOW_COVERAGE, SIGNIFICANCE
from medqa_pipeline.results.entries import Standing, averaged_standing, read_standings
from medqa_pipeline.results.queries import display_names, require_known, require_rankable, where
from medqa_pipeline.results.ranking import Contender, Pair, Pairs, Ranking, averaged, rank
from medqa_pipeline.storage.database import Connection, Row, rows

_BENCHMARKS = """
FROM benchmarks
LEFT JOIN (SELECT benchmark, bool_or(image_required) AS has_images, count(DISTINCT hash(options)) = 1 AS same_options
           FROM items GROUP BY 1) USING (benchmark)
LEFT JOIN (SELECT benchmark, list_sort(list(DISTINCT (judge, judge_prompt))) AS judges
           FROM judgements WHERE draw = 'main' GROUP BY 1) USING (benchmark)
WHERE {own} ORDER BY benchmark
"""
_GAPS = f"""
FROM gaps SEMI JOIN (FROM models WHERE provider <> 'baseline' AND control IS NULL) USING (benchmark, model)
WHERE p_adjusted < {SIGNIFICANCE} AND {{own}} ORDER BY difference DESC, benchmark, model, stratum, group_a, group_b
"""
_PAIRS = """
SELECT benchmark, condition, a, b, n, score_a, score_b, ci_low, ci_high, p_adjusted, undecided_a, undecided_b
FROM comparisons WHERE kind = 'model' AND {own}
"""


@dataclass(frozen=True, eq=False)
class Board:
    """One benchmark's ranking, or with no `benchmark` that of the average.

    `entries` has each model once: the contenders in their order, those without a score, then baselines and controls.
    `others` has the same models under the condition that they are not ranked in. `error` says why the benchmark is
    blocked: it may quote private text. `judges` holds each judge's name and prompt.
    """

    benchmark: str | None
    title: str
    entries: list[Standing]
    pairs: Pairs
    ranking: Ranking
    others: list[Standing] = field(default_factory=list)
    items: int | None = None
    error: str | None = None
    is_invented: bool = False
    has_same_options: bool = False
    judges: Sequence[tuple[str, str]] = ()

    @cached_property
    def by_model(self) -> dict[str, Standing]:
        return {entry.model: entry for entry in self.entries}

    @property
    def scored(self) -> list[Standing]:
        return [entry for entry in self.entries if entry.headline.value is not None]

    @property
    def tried(self) -> list[Standing]:
        """The entries, under any condition, of which a request was made."""
        return [entry for entry in [*self.entries, *self.others] if entry.was_tried]

    @property
    def silent(self) -> list[Standing]:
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
        """Return the leaderboard of one benchmark."""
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


def summary_row(board: Board, entry: Standing) -> Row:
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
    with_images = [name for name, row in about.items() if row["has_images"]]
    entries = read_standings(
        connection, with_images, chosen, language, metric, name_of or (lambda model: names.get(model, model))
    )
    compared = defaultdict(list)
    query = _PAIRS.format(own=where(benchmark=benchmarks, language=language, a=models, b=models))
    for row in rows(connection, query):
        compared[row["benchmark"]].append(row)
    boards = [
        _board(about[name], (title_of or titles.__getitem__)(name), entries[name], compared[name], condition)
        for name in dict.fromkeys(benchmarks or about)
    ]
    gaps = rows(connection, _GAPS.format(own=chosen))
    gates = rows(connection, f"FROM gates WHERE {chosen} ORDER BY gate, benchmark")
    return Leaderboard(metric, language, condition, boards, _average(boards), gaps, gates)


def _require_choices(connection: Connection, benchmarks: Sequence[str], models: Sequence[str], language: str) -> None:
    require_known(connection, benchmarks, models)
    if language != "all":
        languages = [row["language"] for row in rows(connection, "SELECT DISTINCT language FROM items ORDER BY 1")]
        if language not in languages:
            raise unknown("language", language, languages)


def _board(about: Row, title: str, entries: list[Standing], compared: list[Row], wanted: str | None) -> Board:
    if any(entry.condition == wanted and entry.n for entry in entries):
        entries = [entry for entry in entries if entry.condition in (wanted, None)]
    ranked: dict[str, Standing] = {}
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


def _pairs(ranked: Mapping[str, Standing], compared: list[Row]) -> Pairs:
    """Return the paired comparisons.

    Only `score` has tests; another metric compares models that have it on every question.
    """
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


def _ranked(entries: list[Standing], pairs: Pairs) -> tuple[Ranking, list[Standing]]:
    contenders = {
        entry.model: Contender(entry.headline.value, entry.n, entry.drift is not None)
        for entry in entries
        if entry.role == "model" and entry.n
    }
    ranking = rank(contenders, [entry.model for entry in entries if entry.role == "baseline"], pairs)
    places = {model: place for place, model in enumerate(ranking.order)}

    def place(entry: Standing) -> tuple[bool, int, float, str]:
        return entry.role != "model", places.get(entry.model, len(places)), -(entry.headline.value or 0), entry.model

    return ranking, sorted(entries, key=place)


def _counted(boards: list[Board]) -> list[Board]:
    return [board for board in boards if board.ranking.order] or [board for board in boards if board.scored]


def _average(boards: list[Board]) -> Board:
    """Return the board of the average.

    Each benchmark with a score counts the same; two models meet on those that they share.
    """
    counted = _counted(boards)
    everyone = {entry.model: entry for board in boards for entry in board.entries}
    own = {
        model: [entry for board in counted if (entry := board.by_model.get(model)) and entry.n] for model in everyone
    }
    entries = [
        averaged_standing(entry, own[model], len(own[model]) == len(counted) > 0) for model, entry in everyone.items()
    ]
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
