"""Results as the terminal shows them."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from medqa_pipeline.cli import terminal
from medqa_pipeline.core.text import for_terminal, percent
from medqa_pipeline.results import findings, typeset
from medqa_pipeline.results.entries import Standing, breakdown
from medqa_pipeline.results.findings import Remark
from medqa_pipeline.results.leaderboard import Board, leaderboard
from medqa_pipeline.results.queries import reviewed, where
from medqa_pipeline.results.typeset import Grid
from medqa_pipeline.storage.database import Connection, rows

_STYLES = {"good": "green", "plain": "", "warn": "yellow", "bad": "red"}
_NOTABLE = 0.1
# The columns that are kept free for a short note. A longer one gets a line of its own.
_NOTE_WIDTH = 15
# What may lie behind a low score, and the remedy.
_UNANSWERED = {
    "no_answer": (
        "give no answer: they decline, or went unread by the rules",
        "They earn nothing. Read them: medqa sql \"SELECT model, rule, reply FROM scores WHERE outcome = 'no_answer'\"\n"
        "  If they do hold answers, give the benchmark a `judge` to read them, or a `prompt` that asks for one form.",
    ),
    "truncated": ("were cut off by `max_tokens`", "Raise the model's `max_tokens`, and run again."),
    "blocked": ("were blocked by the provider", "Ask through a service or an account that allows medical content."),
}
_EMPTY = {"no_answer": ("were empty", "They score 0.")}
_NO_VERDICT = {"no_answer": ("hold no verdict", "Only JSON with a boolean `criteria_met` counts. They score 0.")}
_JUDGED = {"no_answer": ("give no answer that the rules can read", "The table `judgements` has the judge's reading.")}


def rankings(connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = ()) -> None:
    """Print each benchmark's ranking. The summary and the findings come last, where the reader's eye rests."""
    results = leaderboard(connection, benchmarks, models, name_of=str, title_of=str)
    for board in results.boards:
        first, *rest = typeset.board_grids(results, board)
        terminal.say(f"\n{first.title}", "bold")
        if board.error:
            kept = " These are its last good results." if board.scored else ""
            terminal.say(f"BLOCKED: {board.error.splitlines()[0].rstrip('.')}.{kept}", "red")
        _draw(first)
        _say([findings.verdict(board), *map(Remark, first.notes)])
        for grid in rest:
            terminal.say()
            _draw(grid)
        entries = [*board.entries, *board.others]
        _say([*_faults(board), *_unanswered(board, entries), *_rotated(entries)])
        _confidence(connection, board)
        _say(map(Remark, reviewed(connection, str(board.benchmark))))
    if len(results.boards) > 1 and results.average.entries:
        summary = typeset.summary_grid(results, bold="*", average_first=True)
        terminal.say(f"\n{summary.title}", "bold")
        _draw(summary, best="*")
        terminal.say(" ".join([*summary.legend, *summary.notes]), "dim")
        _say([findings.verdict(results.overall)] if results.overall is results.average else [])
    _say(findings.findings(results))
    terminal.say()


def breakdowns(connection: Connection, benchmarks: Sequence[str], models: Sequence[str], strata: Sequence[str]) -> None:
    results = leaderboard(connection, benchmarks, models, name_of=str, title_of=str)
    found = {stratum: breakdown(connection, stratum, benchmarks) for stratum in strata}
    for board in results.boards:
        for stratum, parts in found.items():
            if (grid := typeset.breakdown_grid(board, stratum, parts[str(board.benchmark)])).lines:
                terminal.say(f"\n{grid.title}", "bold")
                _draw(grid)
    gaps = [gap for gap in results.gaps if gap["stratum"] in strata]
    _say([*findings.gaps(results, gaps, most=len(gaps)), *findings.lower_bounds(results.boards)])


def _say(remarks: Iterable[Remark | None]) -> None:
    for remark in filter(None, remarks):
        terminal.say(remark.text, _STYLES[remark.tone])


def _draw(grid: Grid, best: str = "") -> None:
    """Draw as many columns abreast as the terminal has room for. `best` is put before a best cell."""
    if not grid.lines:
        return
    names = max(cell_len(text) for text in (grid.head[0], *(line.label for line in grid.lines)))
    texts = zip(grid.head[1:], *([cell.text for cell in line.cells] for line in grid.lines), strict=True)
    widths = [2 + len(best) + max(map(cell_len, column)) for column in texts]
    room = terminal.console().width - names - _NOTE_WIDTH * any(line.tags for line in grid.lines)
    size = len(widths)
    while size > 1 and any(sum(widths[start : start + size]) > room for start in range(0, len(widths), size)):
        size -= 1
    for n, block in enumerate(grid.blocks(size)):
        lines, group = [[*(Text(for_terminal(heading), "bold") for heading in block.head), Text()]], ""
        for line in block.lines:
            if line.group != group:
                lines.append([Text(for_terminal(group := line.group), "dim italic")])
            cells = [Text(best + cell.text, "bold") if cell.is_best else Text(cell.text) for cell in line.cells]
            note = Text(", ").join(Text(for_terminal(tag.text), _STYLES[tag.tone]) for tag in line.tags)
            lines.append([Text(for_terminal(line.label)), *cells, note])
        if n:
            terminal.say()
        terminal.columns(lines)


def _faults(board: Board) -> Iterator[Remark]:
    for entry in board.entries:
        if entry.fault:
            yield Remark(f"For {entry.model}, replies are missing: {entry.fault.splitlines()[0]}", "bad")


def _unanswered(board: Board, entries: list[Standing]) -> Iterator[Remark]:
    metrics = {metric for entry in entries for metric in entry.figures}
    own = (
        _EMPTY if "score_raw" in metrics else _NO_VERDICT if "label_f1" in metrics else _JUDGED if board.judges else {}
    )
    for outcome, (words, remedy) in (_UNANSWERED | own).items():
        shares = {entry: entry.counts[outcome] / entry.n for entry in entries if entry.n and entry.role != "baseline"}
        if notable := {entry: share for entry, share in shares.items() if share >= _NOTABLE}:
            for entry, share in notable.items():
                yield Remark(f"For {entry.model} ({entry.condition}), {percent(share)} of its replies {words}.", "warn")
            yield Remark(f"  {remedy}", "warn")


def _rotated(entries: list[Standing]) -> Iterator[Remark]:
    if not (shares := [entry.figures["share_rotated"] for entry in entries if "share_rotated" in entry.figures]):
        return
    items, rotated = shares[0].n, max(round((share.value or 0) * share.n) for share in shares)
    said = f"Circular: {rotated:,} of {items:,} questions were rotated."
    if rotated < items:
        said += " The others were not asked, or have no options that may change places"
        said += "; a reply to one counts as it is." if rotated else ", so there is no circular accuracy."
    yield Remark(said, "plain" if rotated == items else "warn")


def _confidence(connection: Connection, board: Board) -> None:
    if models := [entry.model for entry in board.tried if "brier" in entry.figures]:
        query = f"""SELECT confidence_source AS source, string_agg(DISTINCT model, ', ' ORDER BY model) AS models
                    FROM scores WHERE {where(benchmark=board.benchmark, model=models)} AND confidence IS NOT NULL
                    GROUP BY 1 ORDER BY 1"""
        for row in rows(connection, query):
            terminal.say(f"Confidence comes from {row['source']} for {row['models']}.", "dim")


def warnings(connection: Connection, benchmarks: Sequence[str]) -> None:
    failed = f"NOT passed AND severity = 'warning' AND {where(benchmark=benchmarks)}"
    for check in rows(connection, f"FROM checks WHERE {failed}"):
        who = " ".join(filter(None, (check["benchmark"], check["model"])))
        rest = [f"and {check['count'] - 3:,} more, in the table `checks`"] if len(check["rows"]) > 3 else []
        terminal.warn("\n  ".join([f"warning: {who}: {check['message']}", *check["rows"][:3], *rest]))


def verdicts(connection: Connection, run_id: str) -> None:
    tonight = f"draw = (SELECT label FROM runs WHERE {where(run_id=run_id)})"
    found = rows(connection, f"FROM drift WHERE {tonight} ORDER BY benchmark, model")
    for row in found:
        style = {"drifted": "red", "inconclusive": "yellow"}.get(row["verdict"], "")
        terminal.say(
            f"{row['draw']}: {row['model']} on {row['benchmark']} is {row['verdict']}: {row['evidence']}.", style
        )
    if not found:
        terminal.say("No model was asked again: a night covers the served and local models that you have run.")
