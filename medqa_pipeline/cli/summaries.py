"""Results as the terminal shows them."""

from collections.abc import Sequence
from itertools import groupby

from medqa_pipeline.cli import terminal
from medqa_pipeline.core.reporting import SIGNIFICANCE
from medqa_pipeline.core.text import percent
from medqa_pipeline.results import queries
from medqa_pipeline.results.export import accuracy_cells
from medqa_pipeline.results.queries import BESIDE_ACCURACY, where
from medqa_pipeline.storage.database import Connection, Row, rows

_NOTABLE = 0.1
# What may lie behind a low accuracy.
_UNANSWERED = {
    "no_answer": "commit to no answer",
    "truncated": "were cut off by `max_tokens`",
    "blocked": "were blocked by the provider",
}


def leaderboard(
    connection: Connection, benchmarks: Sequence[str] = (), models: Sequence[str] = (), by: str | None = None
) -> None:
    board = queries.leaderboard(connection, benchmarks, models, by)
    for about in rows(connection, f"FROM benchmarks WHERE {where(benchmark=benchmarks)} ORDER BY benchmark"):
        own = [row for row in board if row["benchmark"] == about["benchmark"]]
        size = "" if about["items"] is None else f": {about['items']:,} items"
        terminal.say(f"\n{about['benchmark']}{size}{', invented for the demo' if about['invented'] else ''}", "bold")
        if about["error"]:
            kept = " These are its last good results." if own else ""
            terminal.say(f"BLOCKED: {about['error'].splitlines()[0]}.{kept}".replace("..", "."), "red")
        asked = [row for row in own if row["n"] or row["counts"]["failed"]]
        if asked:
            _figures(asked, by)
        if not by:
            _unanswered(asked)
            if idle := [f"{row['model']} ({row['condition']})" for row in own if row not in asked]:
                terminal.say(f"Not asked, or lacking every image: {', '.join(idle)}", "dim")
    if board:
        terminal.say("\nAccuracy is on the n items with a reply; coverage is their share of all items.", "dim")


def _figures(board: list[Row], by: str | None) -> None:
    side = [metric for metric in BESIDE_ACCURACY if any(_beside(row, metric) != "–" for row in board)]
    labels = {"part": by} if by else {}
    labels |= {"model": "model", "condition": "condition"}
    head = [
        *labels.values(),
        "accuracy",
        "95% CI",
        "n",
        "coverage",
        *(BESIDE_ACCURACY[metric][0].lower() for metric in side),
    ]
    lines = ([*map(row.get, labels), *accuracy_cells(row), *(_beside(row, metric) for metric in side)] for row in board)
    terminal.table(head, lines, left=len(labels))


def _beside(row: Row, metric: str) -> str:
    value = row["figures"].get(metric, {}).get("value")
    return f"{value:.1f}" if metric == "exam_points" and value is not None else percent(value)


def _unanswered(board: list[Row]) -> None:
    for row in board:
        shares = {words: row["counts"][outcome] / max(row["n"], 1) for outcome, words in _UNANSWERED.items()}
        notable = [f"{percent(share)} of its replies {words}" for words, share in shares.items() if share >= _NOTABLE]
        if notable:
            terminal.say(f"For {row['model']} ({row['condition']}), {' and '.join(notable)}.", "yellow")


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


def comparisons(found: list[Row]) -> None:
    titles = {"model": "model against model", "image": "with against without the image", "language": "against English"}
    for (benchmark, kind), group in groupby(found, lambda row: (row["benchmark"], row["kind"])):
        terminal.say(f"\n{benchmark}: {titles[kind]}", "bold")
        for row in group:
            terminal.say(_in_words(row))
    if found:
        terminal.say("\nVerdicts allow for all of a benchmark's comparisons of that kind; intervals do not.", "dim")


def _in_words(row: Row) -> str:
    context = [row["model"] if row["kind"] != "model" else None, row["condition"]]
    context += [row["language"]] if row["kind"] != "language" and row["language"] != "all" else []
    ahead = row["a"] if row["difference"] > 0 else row["b"]
    verdict = (
        f"{ahead} is better, by more than noise"
        if row["p_adjusted"] < SIGNIFICANCE
        else "not distinguishable from noise"
    )
    kappa = f", kappa {row['kappa']:.2f}" if row["kind"] == "language" and row["kappa"] is not None else ""
    return (
        f"{', '.join(filter(None, context))}: {row['a']} {percent(row['accuracy_a'])} against {row['b']} "
        f"{percent(row['accuracy_b'])}: {verdict}.\n"
        f"    {100 * row['difference']:+.1f} points ({100 * row['ci_low']:+.1f} to {100 * row['ci_high']:+.1f}) "
        f"on {row['n']:,} pairs, p = {row['p_value']:.2g}, {row['p_adjusted']:.2g} after Holm's adjustment{kappa}"
    )
