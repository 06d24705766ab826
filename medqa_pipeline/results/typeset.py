"""The leaderboard laid out as grids of text. Each surface only draws them, so all show the same rows and marks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from medqa_pipeline.core.scores import LOW_COVERAGE
from medqa_pipeline.core.text import interval, money, percent
from medqa_pipeline.results import findings
from medqa_pipeline.results.entries import Figure, Standing
from medqa_pipeline.results.findings import Remark, listed
from medqa_pipeline.results.leaderboard import Board, Leaderboard
from medqa_pipeline.results.queries import BESIDE_SCORE, described, figure_text

CONDITIONS = {"with_image": "with images", "without_image": "without images"}
_ABSENT, _REFERENCES, _COST = "–", "Reference lines", "Cost per 1,000"
# With more figures than this beside the score, they get grids of their own, of `_ABREAST` columns.
_MOST_BESIDE, _ABREAST = 3, 7
_CORRECTED = ("score_corrected", "accuracy_corrected")
_ALWAYS_BESIDE = (*_CORRECTED, "exam_points")
_MEANINGS = {
    "At most": "the score if every undecided reply is right",
    "Coverage": "the share of the items that have a score",
    "Exams passed": "each exam counts once in each language",
    _COST: "what 1,000 replies cost at the configured prices, without the judge",
    "Seconds": "the median time for a reply",
}
_TONES: dict[str, findings.Tone] = {"pass": "good", "fail": "bad"}
_MARKS = {
    "†": "Within noise of the first",
    "‡": f"On under {LOW_COVERAGE:.0%} of the questions, or on others than the first's",
    "§": "Saw no images",
    "¶": "Has drifted since",
}


class Cell(NamedTuple):
    """The report draws `details` under the text, and a plot shades the cell by `share`."""

    text: str
    is_best: bool = False
    details: Sequence[Remark] = ()
    share: float | None = None
    is_clear_winner: bool = False


class Line(NamedTuple):
    """Lines with one `group` stand under that heading."""

    label: str
    cells: list[Cell]
    tags: Sequence[Remark] = ()
    group: str = ""
    figure: Figure = Figure()


class Grid(NamedTuple):
    """`head` names the labels, and then each cell. `notes` say what the cells cannot, and `legend` explains them."""

    head: list[str]
    lines: list[Line]
    title: str = ""
    notes: Sequence[str] = ()
    legend: Sequence[str] = ()

    def blocks(self, size: int) -> list["Grid"]:
        """Cut the grid into grids of at most `size` cells across."""
        return [
            Grid(
                [self.head[0], *self.head[1 + start : 1 + start + size]],
                [
                    one._replace(cells=one.cells[start : start + size], tags=() if start else one.tags)
                    for one in self.lines
                ],
            )
            for start in range(0, len(self.head) - 1, size)
        ]


def board_grids(results: Leaderboard, board: Board) -> list[Grid]:
    """Return one benchmark's ranking, then its figures on shared questions and its further metrics, where it has any."""
    entries = [*board.entries, *(entry for entry in board.others if board.by_model[entry.model].n)]
    beside = _beside(board, entries)
    inline = beside if len(beside) <= _MOST_BESIDE else [metric for metric in beside if metric in _ALWAYS_BESIDE]
    columns = _main_columns(board, entries) | _metric_columns(inline, entries) | _decision_columns(entries)
    lines = [
        Line(
            entry.name,
            [cells[n] for cells in columns.values()],
            _tags(results, board, entry),
            _group(board, entry),
            entry.headline,
        )
        for n, entry in enumerate(entries)
    ]
    legend = [f"{heading}: {_MEANINGS[heading]}." for heading in columns if heading in _MEANINGS]
    legend += ["{}: {}.".format(*described(metric)) for metric in beside]
    conditions = {entry.condition for entry in board.scored}
    asked = f", {CONDITIONS['with_image']}" if board.others and "with_image" in conditions else ""
    size = "" if board.items is None else f": {board.items:,} item{'s' * (board.items != 1)}{asked}"
    title = f"{board.title}{size}{', invented for the demo' * board.is_invented}"
    grids = [Grid(["Model", *columns], lines, title, list(findings.judges([board])), legend), *_shared(board)]
    further = _metric_columns([metric for metric in beside if metric not in inline], entries)
    rest = [
        Line(entry.name, [cells[n] for cells in further.values()], group=_group(board, entry))
        for n, entry in enumerate(entries)
        if entry.n
    ]
    return grids + Grid(["Further figures", *further], rest).blocks(_ABREAST)


def _group(board: Board, entry: Standing) -> str:
    if entry is not board.by_model[entry.model]:
        return f"Also asked {CONDITIONS[str(entry.condition)]}"
    return "" if entry.role == "model" else _REFERENCES


def _tags(results: Leaderboard, board: Board, entry: Standing) -> list[Remark]:
    ranking, own = board.ranking, findings.tags(results, board, entry)
    if _group(board, entry) or entry.model not in (*ranking.best, *ranking.within_noise):
        return own
    if entry.model in ranking.best:
        return [Remark("best", "good") if ranking.has_clear_winner else Remark("leads"), *own]
    return [Remark("within noise"), *own]


def _column(heading: str, entries: Sequence[Standing], text: Callable[[Standing], str]) -> dict[str, list[Cell]]:
    """Return a column, or none if it would be empty."""
    texts = [text(entry) if entry.n else _ABSENT for entry in entries]
    return {heading: list(map(Cell, texts))} if set(texts) - {_ABSENT} else {}


def _score(entry: Standing) -> str:
    return "≥" * entry.is_lower_bound + percent(entry.headline.value)


def _main_columns(board: Board, entries: Sequence[Standing]) -> dict[str, list[Cell]]:
    best = [board.by_model[model] for model in board.ranking.best]
    columns = {"Score": [Cell(_score(entry), any(entry is one for one in best)) for entry in entries]}
    columns |= _column("95% interval", entries, lambda e: interval(e.headline.ci_low, e.headline.ci_high))
    columns |= _column("At most", entries, lambda e: percent(e.value("score_at_most") if e.is_lower_bound else None))
    if any(entry.n not in (0, board.items) for entry in entries):
        columns |= _column("n", entries, lambda entry: f"{entry.n:,}")
        columns |= _column("Coverage", entries, lambda entry: percent(entry.headline.coverage))
    return columns


def _beside(board: Board, entries: Sequence[Standing]) -> list[str]:
    """Return the metrics that say something that the score does not."""
    known = {metric for entry in entries for metric in entry.figures}
    places = sorted(int(metric[4:]) for metric in known if metric.startswith("top_"))
    tops = [f"top_{place}" for place in places if place in (3, 5, places[-1])]
    needless = {"macro_f1": not board.has_same_options, "reply_length": "score_raw" not in known}

    def differs(entry: Standing, metric: str) -> bool:
        same = ["score"]
        if metric.startswith("accuracy_"):
            same += ["accuracy", metric.replace("accuracy_", "score_")]
        value = entry.value(metric)
        return value is not None and all(percent(value) != percent(entry.value(other)) for other in same)

    return [
        metric
        for metric in [*tops, *BESIDE_SCORE]
        if metric in known
        and not needless.get(metric)
        and (metric in (*tops, *_ALWAYS_BESIDE) or any(differs(entry, metric) for entry in entries))
    ]


def _metric_columns(metrics: Sequence[str], entries: Sequence[Standing]) -> dict[str, list[Cell]]:
    def text(entry: Standing, metric: str) -> str:
        figure = entry.figures.get(metric, Figure())
        shown = figure_text(metric, figure.value)
        if metric == "score_corrected" and figure.ci_low is not None:
            return f"{shown} ({interval(figure.ci_low, figure.ci_high)})"
        if metric == "exam_points" and figure.value is not None and (most := entry.value("exam_max_points")):
            return f"{shown} of {most:,g}"
        is_narrower = metric.startswith(("accuracy_", "score_")) and 0 < figure.coverage < entry.headline.coverage
        return f"{shown} (coverage {percent(figure.coverage)})" if is_narrower else shown

    columns: dict[str, list[Cell]] = {}
    for metric in metrics:
        columns |= _column(described(metric)[0], entries, partial(text, metric=metric))
    return columns


def _exam_result(entry: Standing) -> str:
    if "exam_passed" not in entry.figures:
        return _ABSENT
    return {1.0: "pass", 0.0: "fail", None: "open"}[entry.value("exam_passed")]


def _decision_columns(entries: Sequence[Standing]) -> dict[str, list[Cell]]:
    marked = next((entry for entry in entries if "exam_passed" in entry.figures), None)
    columns = _column(f"Pass mark {findings.pass_mark(marked)}", entries, _exam_result) if marked else {}
    columns |= _column("Exams passed", entries, lambda e: f"{e.exams_passed} of {e.exams}" if e.exams else _ABSENT)
    columns |= _column(_COST, entries, lambda entry: money(entry.cost))
    return columns | _column("Seconds", entries, lambda e: _ABSENT if e.latency is None else f"{e.latency:,.2f}")


def _shared(board: Board) -> Iterator[Grid]:
    """Yield the paired figures behind the order, for those neighbours and rivals of the first whose questions differ."""
    order, lines = board.ranking.order, []
    rivals = [entry.model for entry in board.entries if findings.outscores_the_leader(board, entry)]
    rivals += [board.ranking.obstacle[1]] if board.ranking.obstacle else []
    for model, rival in dict.fromkeys([*((order[0], rival) for rival in rivals), *pairwise(order)]):
        a, b, pair = board.by_model[model], board.by_model[rival], board.pairs.get((model, rival))
        if pair and pair.ci_low is not None and pair.ci_high is not None and pair.n < max(a.n, b.n):
            ends = f"{100 * pair.ci_low:+.1f} to {100 * pair.ci_high:+.1f}"
            texts = [
                f"{pair.n:,}",
                percent(pair.score),
                percent(pair.rival_score),
                f"{100 * pair.difference:+.1f}",
                ends,
            ]
            tag = Remark("beyond noise", "good") if pair.is_clear or board.pairs[rival, model].is_clear else None
            lines.append(Line(f"{a.name} against {b.name}", list(map(Cell, texts)), [tag] if tag else []))
    if lines:
        yield Grid(["On shared questions", "n", "First", "Second", "Points", "95% interval"], lines)


def summary_grid(results: Leaderboard, bold: str = "Bold", average_first: bool = False) -> Grid:
    """Return the grid of models by benchmarks, with the average and the cost.

    `bold` is the legend's word for the best.
    """
    average, entries = results.average, results.average.entries
    marks_images = not _none_saw_images(results)
    columns = [
        (board.title, [_summary_cell(board, board.by_model.get(entry.model), marks_images) for entry in entries])
        for board in results.columns
    ]
    columns += _column(_COST, entries, lambda entry: money(entry.cost)).items()
    if average_first and average in results.columns:
        columns = columns[len(results.boards) :] + columns[: len(results.boards)]
    lines = [
        Line(
            entry.name,
            [cells[n] for _, cells in columns],
            [tag for tag in findings.tags(results, average, entry) if tag.tone != "plain" or entry.role != "model"],
            _group(average, entry),
            entry.headline,
        )
        for n, entry in enumerate(entries)
    ]
    texts = "".join(cell.text for line in lines for cell in line.cells)
    what = "Score" if results.metric == "score" else "{} ({})".format(*described(results.metric))
    legend = [f"{what}, in percent."]
    if any(board.ranking.best for board in results.columns):
        legend.append(f"{bold}: first in its column, on shared questions.")
    legend += [f"{mark} {meaning}." for mark, meaning in _MARKS.items() if mark in texts]
    return Grid(
        ["Model", *(heading for heading, _ in columns)], lines, "Summary", list(_summary_notes(results)), legend
    )


def _none_saw_images(results: Leaderboard) -> bool:
    """Return whether the mark for it would stand on every model's every score, and is better said once."""
    seen = {entry.saw_no_images for board in results.boards for entry in board.scored if entry.role != "baseline"}
    return seen == {True}


def _summary_cell(board: Board, entry: Standing | None, marks_images: bool) -> Cell:
    if entry is None:
        return Cell("blocked" if board.error and not board.entries else _ABSENT)
    if entry.headline.value is None:
        reasons = findings.why_incomplete(board, entry) if entry.value("score") is None else []
        word = "blocked" if board.error else "stopped" if entry.fault else "waiting" if entry.waiting else "no score"
        return Cell(word if reasons else _ABSENT)
    is_uneven = entry.has_low_coverage or findings.outscores_the_leader(board, entry)
    is_close = entry.role == "model" and entry.model in board.ranking.within_noise
    marks = {"†": is_close, "‡": is_uneven, "§": entry.saw_no_images and marks_images, "¶": entry.drift}
    text = _score(entry).removesuffix("%") + "".join(mark for mark, holds in marks.items() if holds)
    details = [Remark(interval(entry.headline.ci_low, entry.headline.ci_high))]
    corrected = [value for metric in _CORRECTED if (value := entry.value(metric)) is not None]
    details += [Remark(f"corrected {percent(value)}") for value in corrected[:1]]
    # Only a single exam's points have an interval.
    points, result = entry.figures.get("exam_points", Figure()), _exam_result(entry)
    earned = [f"{figure_text('exam_points', points.value)} pt"] if points.ci_low is not None else []
    if result != _ABSENT:
        details.append(Remark(", ".join([result, *earned]), _TONES.get(result, "warn")))
    else:
        details += map(Remark, earned)
    is_best = entry.model in board.ranking.best
    return Cell(text, is_best, details, entry.headline.value, is_best and board.ranking.has_clear_winner)


def _summary_notes(results: Leaderboard) -> Iterator[str]:
    boards, average = results.boards, results.average
    scored = [(board, entry) for board in boards for entry in board.scored]
    is_plain, has_average = results.metric in ("score", "accuracy"), average in results.columns
    unsettled = [board.title for board in boards if len(board.ranking.order) > 1 and not board.ranking.best]
    lacking = [entry.name for entry in average.entries if entry.role == "model" and entry.headline.value is None]
    reviewed = [board.title for board, entry in scored if any(metric in entry.figures for metric in _CORRECTED)]
    lists = {
        "No winner on {}.": unsettled,
        "Not in the average: {}.": [board.title for board in boards if has_average and not board.ranking.order],
        "No average, for lack of a benchmark: {}.": lacking if has_average else [],
        "Scored on the first of several draws, and not on their vote: {}.": [
            entry.name for _, entry in scored if entry.is_sampled and is_plain
        ],
        "Without the reviewers' corrections: {}.": [] if results.metric in _CORRECTED else reviewed,
        "Invented for the demo: {}.": [board.title for board in boards if board.is_invented],
        "Only the questions in the language {}.": [results.language] if results.language != "all" else [],
    }
    if _none_saw_images(results):
        yield "All were asked without images."
    elif results.condition:
        yield f"Where a benchmark was asked both ways, only {CONDITIONS[results.condition]}."
    if has_average:
        yield "Each benchmark counts the same in the average."
    elif len(boards) > 1:
        yield "No model has a score on every benchmark, so there is no average."
    yield from (words.format(listed(dict.fromkeys(names), 12)) for words, names in lists.items() if names)
    yield from findings.judges(boards)


def breakdown_grid(board: Board, stratum: str, parts: dict[str, dict[tuple[str, str], Figure]]) -> Grid:
    """Return each part's scores, by model and condition, in the board's order. Nothing is ranked within a part."""
    lines = []
    for part, figures in parts.items():
        for entry in [*board.entries, *board.others]:
            if (figure := figures.get((entry.model, str(entry.condition)))) and figure.n:
                bound = "≥" * entry.is_lower_bound
                texts = [bound + percent(figure.value), interval(figure.ci_low, figure.ci_high), f"{figure.n:,}"]
                is_other = entry is not board.by_model[entry.model]
                tags = [Remark(CONDITIONS[str(entry.condition)])] if is_other else []
                lines.append(Line(entry.name, list(map(Cell, [*texts, percent(figure.coverage)])), tags, part))
    return Grid([stratum, "Score", "95% interval", "n", "Coverage"], lines, f"{board.title}, by {stratum}")
