"""Results as the terminal shows them."""

from collections.abc import Sequence

from medqa_pipeline.cli import terminal
from medqa_pipeline.core.text import percent
from medqa_pipeline.results import queries
from medqa_pipeline.results.queries import BESIDE_ACCURACY, accuracy_cells, figure_text, where
from medqa_pipeline.results.reviews import reviewed
from medqa_pipeline.storage.database import Connection, Row, rows

_NOTABLE = 0.1
# With more figures than this beside accuracy, they get a table of their own.
_MOST_BESIDE = 3
# What may lie behind a low accuracy, and the remedy.
_UNANSWERED = {
    "no_answer": (
        "give no answer: they decline, or went unread by the rules",
        "Read them: medqa sql \"SELECT model, rule, reply FROM scores WHERE outcome = 'no_answer'\"\n"
        "  If they do hold answers, give the benchmark a `judge` to read them, or a `prompt` that asks for one form.",
    ),
    "truncated": ("were cut off by `max_tokens`", "Raise the model's `max_tokens`, and run again."),
    "blocked": ("were blocked by the provider", "Ask through a service or an account that allows medical content."),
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
            _figures(asked, queries.beside_accuracy(connection, asked), by)
        if not by:
            _unanswered(asked)
            _mixed(connection, asked)
            _unjudged(connection, asked)
            _rotated(asked)
            _confidence(connection, asked)
            for sentence in reviewed(connection, about["benchmark"]):
                terminal.say(sentence)
            _idle(connection, about["benchmark"], models, [row for row in own if row not in asked])
    if board:
        terminal.say("\nAccuracy is on the n items with a reply; coverage is their share of all items.", "dim")


def _figures(board: list[Row], beside: list[str], by: str | None) -> None:
    labels = ({"part": by} if by else {}) | {"model": "model", "condition": "condition"}
    main = dict(
        zip(("accuracy", "95% CI", "n", "coverage"), zip(*map(accuracy_cells, board), strict=True), strict=True)
    )
    if any(_share(row, "no_answer") >= _NOTABLE for row in board):
        main["no answer"] = tuple(percent(_share(row, "no_answer")) for row in board)
    others = {_heading(metric): tuple(_beside(row, metric) for row in board) for metric in beside}
    if "corrected" in others:
        main["corrected"] = others.pop("corrected")
    for n, columns in enumerate([main, others] if len(others) > _MOST_BESIDE else [main | others]):
        if n:
            terminal.say()
        lines = ([*map(row.get, labels), *cells] for row, *cells in zip(board, *columns.values(), strict=True))
        terminal.table([*labels.values(), *columns], lines, left=len(labels))


def _heading(metric: str) -> str:
    heading = BESIDE_ACCURACY[metric][0]
    return heading if heading.isupper() else heading[0].lower() + heading[1:]


def _beside(row: Row, metric: str) -> str:
    """A figure that rests on fewer replies than accuracy does says so."""
    if (figure := row["figures"].get(metric)) is None:
        return "–"
    narrower = metric.startswith("accuracy_") and figure["coverage"] < row["coverage"]
    return figure_text(metric, figure["value"]) + (f" (coverage {percent(figure['coverage'])})" if narrower else "")


def _share(row: Row, outcome: str) -> float:
    return float(row["counts"][outcome] / max(row["n"], 1))


def _who(row: Row) -> str:
    return f"{row['model']} ({row['condition']})"


def _unanswered(board: list[Row]) -> None:
    for outcome, (words, remedy) in _UNANSWERED.items():
        notable = [row for row in board if _share(row, outcome) >= _NOTABLE and row["provider"] != "baseline"]
        for row in notable:
            terminal.say(f"For {_who(row)}, {percent(_share(row, outcome))} of its replies {words}.", "yellow")
        if notable:
            terminal.say(f"  They count as not correct. {remedy}", "yellow")


def _idle(connection: Connection, benchmark: str, models: Sequence[str], silent: list[Row]) -> None:
    query = f"FROM checks WHERE {where(benchmark=benchmark, model=models, severity='error')} AND NOT passed"
    broken = {check["model"]: check["message"] for check in rows(connection, query) if check["model"]}
    for model, why in broken.items():
        terminal.say(f"For {model}, replies are missing: {why.splitlines()[0]}", "red")
    if idle := [_who(row) for row in silent if row["model"] not in broken]:
        terminal.say(f"Not asked, or lacking every image: {', '.join(idle)}", "dim")


def _mixed(connection: Connection, board: list[Row]) -> None:
    if not board:
        return
    own = where(benchmark=board[0]["benchmark"], model=[row["model"] for row in board], name="one_served_model")
    for check in rows(connection, f"FROM checks WHERE {own} AND NOT passed ORDER BY model"):
        terminal.say(
            f"For {check['model']}, the server gave more than one model name, so the figure may mix models.", "yellow"
        )


def _unjudged(connection: Connection, board: list[Row]) -> None:
    for row in board:
        if not (waiting := row["n"] - row["figures"].get("accuracy_judged", row)["n"]):
            continue
        own = where(benchmark=row["benchmark"], model=row["model"], condition=row["condition"], draw="main")
        unclear = "judge_reply IS NOT NULL AND judged_outcome IS NULL"
        unread = rows(connection, f"SELECT count(*) AS n FROM scores WHERE {own} AND {unclear}")[0]["n"]
        causes = {
            "are missing: run again to ask for them": waiting - unread,
            f'were unread: see medqa sql "SELECT judge_reply FROM scores WHERE {unclear}", and raise the '
            "judge's `max_tokens` or choose another `judge`": unread,
        }
        for words, count in causes.items():
            if count:
                terminal.say(
                    f"For {_who(row)}, {count:,} verdicts {words}. The judged figure leaves them out.", "yellow"
                )


def _rotated(board: list[Row]) -> None:
    if not (shares := [row["figures"]["share_rotated"] for row in board if "share_rotated" in row["figures"]]):
        return
    items, rotated = shares[0]["n"], max(round(share["value"] * share["n"]) for share in shares)
    said = f"Circular: {rotated:,} of {items:,} questions were rotated."
    if rotated < items:
        said += " The others were not asked, or have no options that may change places"
        said += "; a reply to one counts as it is." if rotated else ", so there is no circular accuracy."
    terminal.say(said, "dim" if rotated == items else "yellow")


def _confidence(connection: Connection, board: list[Row]) -> None:
    if models := [row["model"] for row in board if "brier" in row["figures"]]:
        query = f"""SELECT confidence_source AS source, string_agg(DISTINCT model, ', ' ORDER BY model) AS models
                    FROM scores WHERE {where(benchmark=board[0]["benchmark"], model=models)} AND confidence IS NOT NULL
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
