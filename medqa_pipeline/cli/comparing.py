"""Paired comparisons as the terminal shows them."""

from collections import Counter
from itertools import groupby
from operator import itemgetter

from medqa_pipeline.cli import terminal
from medqa_pipeline.core.text import percent
from medqa_pipeline.results import queries
from medqa_pipeline.results.verdicts import beyond_noise, differs_in_refusals, only_refusals
from medqa_pipeline.storage.database import Connection, Row

_TITLES = {
    "model": "model against model",
    "protocol": "under a protocol against plain",
    "image": "with against without the image",
    "language": "against English",
}
# Those of ten models.
_MOST_PAIRS = 45


def show(connection: Connection, found: list[Row], in_full: bool) -> None:
    """Unless `in_full`, many models are given a line each, and not a line for each pair."""
    # A model and its plain self are a pair of models too, which need not be said twice.
    selves = {(row["benchmark"], frozenset((row["a"], row["b"]))) for row in found if row["kind"] == "protocol"}
    for (benchmark, kind), group in groupby(found, itemgetter("benchmark", "kind")):
        own = list(group)
        is_long = max(Counter(map(_field, own)).values()) > _MOST_PAIRS
        if kind == "model" and not is_long:
            own = [row for row in own if (benchmark, frozenset((row["a"], row["b"]))) not in selves]
        if own:
            terminal.say(f"\n{benchmark}: {_TITLES[kind]}", "bold")
        if kind == "model" and is_long and not in_full:
            _standings(own, queries.leaderboard(connection, [benchmark]))
        elif own:
            terminal.say("\n".join(map(_in_words, own)))
    terminal.say("\nVerdicts allow for all of a benchmark's comparisons of that kind; intervals do not.", "dim")


def _field(row: Row) -> tuple[str, str]:
    return row["condition"] or "", row["language"]


def _standings(pairs: list[Row], board: list[Row]) -> None:
    for (condition, language), group in groupby(sorted(pairs, key=_field), _field):
        own = list(group)
        decided = [row for row in own if beyond_noise(row)]
        ahead = Counter(row["a"] if row["difference"] > 0 else row["b"] for row in decided)
        behind = Counter(row["b"] if row["difference"] > 0 else row["a"] for row in decided)
        rivals = Counter(row[side] for row in own for side in "ab")
        models = [entry["model"] for entry in board if entry["condition"] == condition and entry["model"] in rivals]
        gaps = {row["a"]: _points(row, 1) for row in own if row["b"] == models[0]}
        gaps |= {row["b"]: _points(row, -1) for row in own if row["a"] == models[0]}
        terminal.say(f"{condition}{'' if language == 'all' else f', {language}'}: {len(own):,} pairs")
        terminal.table(
            ["model", f"against {models[0]}", "better than", "within noise of", "worse than"],
            ([m, gaps.get(m, "–"), ahead[m], rivals[m] - ahead[m] - behind[m], behind[m]] for m in models),
            left=1,
        )
    terminal.say("`medqa compare MODEL...` gives each pair of the models that you name.", "dim")


def _points(row: Row, sign: int) -> str:
    return _gap(sign * row["difference"], *sorted((sign * row["ci_low"], sign * row["ci_high"])))


def _gap(difference: float, low: float, high: float) -> str:
    return f"{100 * difference + 0:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"


def _in_words(row: Row) -> str:
    context = [row["model"] if row["kind"] in ("image", "language") else None, row["condition"]]
    context += [row["language"]] if row["kind"] != "language" and row["language"] != "all" else []
    # Tables that an earlier release published do not say what a difference is made of.
    has_parts = "moved" in row and differs_in_refusals(row)
    verdict = "not distinguishable from noise"
    if beyond_noise(row):
        verdict = f"{row['a'] if row['difference'] > 0 else row['b']} is better, by more than noise"
        verdict += ", mostly as it answers more often" * (has_parts and only_refusals(row))
    kappa = f", kappa {row['kappa']:.2f}" if row["kind"] == "language" and row["kappa"] is not None else ""
    lines = [
        f"{', '.join(filter(None, context))}: {row['a']} {percent(row['accuracy_a'])} against {row['b']} "
        f"{percent(row['accuracy_b'])}: {verdict}.",
        f"{_points(row, 1)} on {row['n']:,} pairs, p = {row['p_value']:.2g}, "
        f"{row['p_adjusted']:.2g} after Holm's adjustment{kappa}",
    ]
    if has_parts:
        lines += _made_of(row)
    if row["kind"] == "protocol" and row["moved"] is not None:
        lines.append(f"{percent(row['moved'])} of the answers moved, of the {row['n_answered']:,} given both times.")
    return "\n    ".join(lines)


def _made_of(row: Row) -> list[str]:
    shares = f"{percent(row['unanswered_a'])} against {percent(row['unanswered_b'])} of the replies give no answer"
    if not row["n_answered"]:
        return [f"{shares}, and no question was answered both times."]
    a, b = row["accuracy_answered_a"], row["accuracy_answered_b"]
    rest = row["difference"] - (a - b) * row["n_answered"] / row["n"]
    return [
        f"Where both answered, {percent(a)} against {percent(b)}: "
        f"{_gap(a - b, row['ci_low_answered'], row['ci_high_answered'])} on {row['n_answered']:,} pairs.",
        f"{shares}; those pairs make up {100 * rest:+.1f} of the {100 * row['difference']:+.1f} points.",
    ]
