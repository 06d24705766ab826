"""The leaderboard in words: who won, why a figure is incomplete, and what a reader must not miss.

Every surface prints these, so they hold only fixed phrases, counts and configured names, and are safe to share.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from medqa_pipeline.core.scores import REPLIED, Outcome
from medqa_pipeline.core.sharing import shared_error
from medqa_pipeline.core.text import percent
from medqa_pipeline.results.entries import Standing
from medqa_pipeline.results.leaderboard import Board, Leaderboard
from medqa_pipeline.results.ranking import Obstacle
from medqa_pipeline.storage.database import Row

Tone = Literal["good", "plain", "warn", "bad"]
_MOST_LISTED = 3


class Remark(NamedTuple):
    """A tag or a sentence. `section` is the part of the report that explains it."""

    text: str
    tone: Tone = "plain"
    section: str | None = None


def listed(names: Iterable[str], most: int = _MOST_LISTED, separator: str = ", ") -> str:
    *first, last = names
    if len(first) > most:
        return f"{separator.join(first[:most])}{separator}and {len(first) + 1 - most} more"
    return f"{separator.join(first)}{' and ' if separator == ', ' else separator}{last}" if first else last


def verdict(board: Board) -> Remark | None:
    """Say which model is best, or why the data name none. Returns None if there is nothing to compare."""
    ranking, names = board.ranking, {entry.model: entry.name for entry in board.entries}
    if not ranking.order:
        return None
    model, where = ranking.order[0], "" if board.benchmark else " on average"
    if ranking.obstacle:
        return _no_winner(board, model, *ranking.obstacle)
    if len(ranking.best) > 1:
        return Remark(f"No clear winner: {listed(map(names.__getitem__, ranking.best))} are level{where}.", "warn")
    if ranking.within_noise:
        close = listed(map(names.__getitem__, ranking.within_noise))
        return Remark(
            f"No clear winner: {names[model]} leads{where}, but its lead over {close} is within noise.", "warn"
        )
    if not any(pair.is_clear for pair in board.pairs.values()):
        return Remark(f"{names[model]} is highest{where}. This figure has no paired test.")
    rivals = "every other model" if len(ranking.order) > 1 else "the baselines"
    lacking = [entry.name for entry in board.entries if entry.role == "model" and not entry.n]
    said = f"{names[model]} is best{where}: ahead of {rivals} by more than noise, on the questions that they share."
    return Remark(f"{said} Without a score: {listed(lacking)}.", "warn") if lacking else Remark(said, "good")


def _no_winner(board: Board, model: str, obstacle: Obstacle, rival: str) -> Remark | None:
    name, other, pair = board.by_model[model].name, board.by_model[rival].name, board.pairs.get((model, rival))
    where = "" if board.benchmark else " overall"
    thin = f"share too few questions to tell ({pair.n:,})" if pair else "cannot be compared on the same questions"
    reasons = {
        Obstacle.BEHIND: f"{name} is behind {other} on the questions that they share, but those do not settle it",
        Obstacle.FEW_SHARED: f"{name} and {other} {thin}",
        Obstacle.UNDECIDED: f"undecided replies leave the order of {name} and {other} open",
        Obstacle.BASELINE: f"{name} leads the models, but does no better than the baseline {other}",
        Obstacle.DRIFTED: f"{name} leads on replies that it gave before it drifted",
        Obstacle.NO_SCORE: f"{name} leads where it was run, but lacks a benchmark",
    }
    return Remark(f"No winner{where}: {reasons[obstacle]}.", "warn") if obstacle in reasons else None


def why_incomplete(board: Board, entry: Standing) -> list[Remark]:
    counts, scored = entry.counts, entry.figures["score"].n if "score" in entry.figures else 0
    missing = {
        "waiting in a batch": entry.waiting,
        "with a failed request": counts[Outcome.FAILED],
        "without their image": counts[Outcome.IMAGE_MISSING],
        "not asked": counts[Outcome.NOT_ASKED] - entry.waiting,
        "awaiting the judge": sum(counts[outcome] for outcome in REPLIED) - scored,
    }
    reasons = [Remark("benchmark blocked", "bad")] if board.error else []
    reasons += [Remark(shared_error(entry.fault), "bad", f"warnings-{board.benchmark}")] if entry.fault else []
    return reasons + [Remark(f"{count:,} {what}", "warn") for what, count in missing.items() if count > 0]


def tags(results: Leaderboard, board: Board, entry: Standing) -> list[Remark]:
    """Return what stands beside a model's name. On the board of the average, they cover every benchmark."""

    def is_own(row: Row) -> bool:
        is_here = row["benchmark"] == board.benchmark and row["condition"] in (entry.condition, None)
        return row["model"] == entry.model and (is_here or board.benchmark is None)

    is_ranked = entry is board.by_model[entry.model]
    found = {
        Remark(entry.role): entry.role != "model",
        Remark("saw no images"): entry.saw_no_images and is_ranked and entry.n,
        Remark("drifted since", "bad"): entry.drift,
        Remark("served under several names", "warn", f"warnings-{board.benchmark}"): entry.is_mixed,
        Remark("gate not passed", "bad"): any(is_own(gate) and not gate["passed"] for gate in results.gates),
        Remark("gap between groups", "warn"): any(map(is_own, results.gaps)),
    }
    return [tag for tag, holds in found.items() if holds] + why_incomplete(board, entry)


def findings(results: Leaderboard) -> list[Remark]:
    """Return what may change a decision that the ranking suggests, the gravest first."""
    boards = results.boards
    found = [
        *_gates(results),
        *_drifts(boards),
        *gaps(results, results.gaps),
        *_incomplete(boards),
        *_overtaken(boards),
    ]
    found += [*lower_bounds(boards), *filter(None, map(_exam, boards))]
    return sorted(found, key=lambda remark: ("bad", "warn", "good", "plain").index(remark.tone))


def _gates(results: Leaderboard) -> Iterator[Remark]:
    # A gate may name a model or a benchmark that has not been run.
    names, titles = results.names, {row["benchmark"]: row["benchmark"] for row in results.gates} | results.titles
    for gate in dict.fromkeys(row["gate"] for row in results.gates):
        own = [row for row in results.gates if row["gate"] == gate]
        model = names.get(own[0]["model"], own[0]["model"])
        if lost := [row for row in own if not row["passed"]]:
            why = (f"on {titles[row['benchmark']]}, {row['evidence'].rstrip('.')}" for row in lost)
            said = f"{model} did not pass the gate {gate}: {listed(why, 1, '; ')}."
            yield Remark(said, "bad", "gates")
        else:
            where = listed(titles[row["benchmark"]] for row in own)
            yield Remark(f"{model} passed the gate {gate}, on {where}.", "good", "gates")


def _drifts(boards: Sequence[Board]) -> Iterator[Remark]:
    drifted = [(board, entry, entry.drift) for board in boards for entry in board.entries if entry.drift]
    said = [
        f"{entry.name} drifted on {board.title}, from {percent(drift.before)} to {percent(drift.after)} of the panel "
        f"({drift.night}{', accepted' * drift.is_accepted})"
        for board, entry, drift in drifted
    ]
    if said:
        text = f"{listed(said, 2, '; ')}. Scores here are of the replies from before."
        yield Remark(text, "bad", f"drift-{drifted[0][0].benchmark}")


def gaps(results: Leaderboard, found: Sequence[Row], most: int = 2) -> Iterator[Remark]:
    """Yield each model's widest gap in each stratum."""
    widest: dict[tuple[str, str, str], Row] = {}
    for gap in found:
        widest.setdefault((gap["benchmark"], gap["model"], gap["stratum"]), gap)
    said = [
        f"{results.names[model]} on {results.titles[benchmark]}, by {stratum}: {percent(gap['score_a'])} for "
        f"{gap['group_a']} and {percent(gap['score_b'])} for {gap['group_b']}"
        for (benchmark, model, stratum), gap in widest.items()
    ]
    if said:
        text = (
            f"Gaps beyond noise: {listed(said, most, '; ')}. The groups' questions differ too, so a gap names no cause."
        )
        yield Remark(text, "warn", f"gaps-{found[0]['benchmark']}")


def _incomplete(boards: Sequence[Board]) -> Iterator[Remark]:
    if blocked := [board for board in boards if board.error]:
        text = f"Blocked, with any scores from the last good snapshot: {listed(board.title for board in blocked)}."
        yield Remark(text, "bad", f"b-{blocked[0].benchmark}")
    entries = [(board, entry) for board in boards if not board.error for entry in board.entries]
    if stopped := [(board, entry) for board, entry in entries if entry.fault or entry.waiting]:
        said = (f"{entry.name} on {board.title}: {why_incomplete(board, entry)[0].text}" for board, entry in stopped)
        tone: Tone = "bad" if any(entry.fault for _, entry in stopped) else "warn"
        yield Remark(
            f"Replies are missing for {listed(said, 2, '; ')}.", tone, f"leaderboard-{stopped[0][0].benchmark}"
        )


def outscores_the_leader(board: Board, entry: Standing) -> bool:
    """Return whether a model's own score is above that of the first, which it owes to having other questions."""
    if entry.model not in board.ranking.order:
        return False
    first = board.by_model[board.ranking.order[0]].headline.value
    return first is not None and (entry.headline.value or 0) > first + 1e-9


def _overtaken(boards: Sequence[Board]) -> Iterator[Remark]:
    found = [
        (board, entry, pair)
        for board in boards
        for entry in board.entries
        if outscores_the_leader(board, entry) and (pair := board.pairs.get((board.ranking.order[0], entry.model)))
    ]
    said = [
        f"on {board.title}, {board.entries[0].name} has {percent(pair.score)} and {entry.name} "
        f"{percent(pair.rival_score)} of the {pair.n:,} that they share"
        for board, entry, pair in found
    ]
    if said:
        text = f"A higher score may rest on easier questions: {listed(said, 1, '; ')}."
        yield Remark(text, "warn", f"leaderboard-{found[0][0].benchmark}")


def lower_bounds(boards: Sequence[Board]) -> Iterator[Remark]:
    bounded = [board for board in boards if any(entry.is_lower_bound for entry in [*board.entries, *board.others])]
    remedies = {
        'To have a model judge them, put `judge = "MODEL"` at the top of medqa.toml.': False,
        "The judge's verdicts are missing or unread: run again, or see the table `judgements`.": True,
    }
    for remedy, has_judge in remedies.items():
        if titles := [board.title for board in bounded if bool(board.judges) == has_judge]:
            yield Remark(f"≥ marks a lower bound: undecided replies earn nothing on {listed(titles)}. {remedy}", "warn")


def _exam(board: Board) -> Remark | None:
    entries = [entry for entry in board.entries if entry.role == "model" and "exam_passed" in entry.figures]
    if not entries:
        return None
    groups = {
        word: [entry.name for entry in entries if entry.value("exam_passed") == result]
        for word, result in (("Passed", 1), ("Failed", 0), ("Too few replies to tell", None))
    }
    said = " ".join(f"{word}: {listed(names)}." for word, names in groups.items() if names)
    return Remark(
        f"{board.title} has a pass mark of {pass_mark(entries[0])}. {said}", "plain", f"exams-{board.benchmark}"
    )


def pass_mark(entry: Standing) -> str:
    points = entry.value("pass_mark_points")
    return percent(entry.value("pass_mark")) if points is None else f"{points:,g} points"


def judges(boards: Sequence[Board]) -> Iterator[str]:
    """Name the judge and the prompt of each judged benchmark."""
    for judge, prompt in sorted({one for board in boards for one in board.judges}):
        titles = [board.title for board in boards if (judge, prompt) in board.judges]
        wording = "the default prompt" if prompt == "default" else f"the prompt {prompt}"
        yield f"Judged by {judge}, with {wording}: {listed(titles, len(titles))}."
