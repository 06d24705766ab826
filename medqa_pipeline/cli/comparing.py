"""Paired comparisons as the terminal shows them."""

from collections import Counter
from itertools import groupby
from operator import itemgetter
from statistics import NormalDist

from medqa_pipeline.analysis.statistics import Difference, holm, questions_needed
from medqa_pipeline.cli import terminal
from medqa_pipeline.core.scores import SIGNIFICANCE
from medqa_pipeline.core.text import percent
from medqa_pipeline.results.leaderboard import Board, leaderboard
from medqa_pipeline.results.queries import beyond_noise, differs_in_refusals, only_refusals
from medqa_pipeline.storage.database import Connection, Row

_TITLES = {
    "model": "model against model",
    "protocol": "under a protocol against plain",
    "image": "with against without the image",
    "language": "against English",
}
# Those of ten models.
_MOST_PAIRS = 45
_Z = NormalDist().inv_cdf(0.975)


def show(connection: Connection, found: list[Row], are_named: bool) -> None:
    """Print comparisons.

    If the models `are_named`, adjust for these rows alone; otherwise many models get a line each.
    """
    # A model and its plain self are a pair of models too, which need not be said twice.
    selves = {(row["benchmark"], frozenset((row["a"], row["b"]))) for row in found if row["kind"] == "protocol"}
    for (benchmark, kind), group in groupby(found, itemgetter("benchmark", "kind")):
        own = list(group)
        is_long = kind == "model" and not are_named and max(Counter(map(_field, own)).values()) > _MOST_PAIRS
        if kind == "model" and not is_long:
            own = [row for row in own if (benchmark, frozenset((row["a"], row["b"]))) not in selves]
        if own:
            terminal.say(f"\n{benchmark}: {_TITLES[kind]}", "bold")
        if is_long:
            _standings(leaderboard(connection, [benchmark]).boards[0])
        elif own:
            terminal.say("\n".join(map(_in_words, _adjusted(own) if are_named else own)))
    family = "the comparisons under their heading" if are_named else "all of a benchmark's comparisons of that kind"
    terminal.say(f"\nVerdicts allow for {family}; intervals do not.", "dim")


def _field(row: Row) -> tuple[str, str]:
    return row["condition"] or "", row["language"]


def _adjusted(found: list[Row]) -> list[Row]:
    return [row | {"p_adjusted": p} for row, p in zip(found, holm([row["p_value"] for row in found]), strict=True)]


def _standings(board: Board) -> None:
    models, lines = [entry.model for entry in board.scored], []
    for model in models:
        rivals = [rival for rival in models if (model, rival) in board.pairs]
        ahead = sum(board.pairs[model, rival].is_clear for rival in rivals)
        behind = sum(board.pairs[rival, model].is_clear for rival in rivals)
        pair = board.pairs.get((model, models[0]))
        gap = _gap(pair.difference, pair.ci_low or 0, pair.ci_high or 0) if pair else "–"
        lines.append([model, gap, ahead, len(rivals) - ahead - behind, behind])
    terminal.table(["model", f"against {models[0]}", "better than", "within noise of", "worse than"], lines, left=1)
    terminal.say("Each is under its fullest condition. `medqa compare MODEL...` gives the pairs that you name.", "dim")


def _gap(difference: float, low: float, high: float) -> str:
    return f"{100 * difference + 0:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"


def _in_words(row: Row) -> str:
    context = [row["model"] if row["kind"] in ("image", "language") else None, row["condition"]]
    context += ["each under its fullest condition"] if row["kind"] == "model" and not row["condition"] else []
    context += [row["language"]] if row["kind"] != "language" and row["language"] != "all" else []
    has_parts = differs_in_refusals(row)
    verdict = "not distinguishable from noise"
    if beyond_noise(row):
        verdict = f"{row['a'] if row['difference'] > 0 else row['b']} is better, by more than noise"
        verdict += ", mostly as it answers more often" * (has_parts and only_refusals(row))
    kappa = f", kappa {row['kappa']:.2f}" if row["kind"] == "language" and row["kappa"] is not None else ""
    lines = [
        f"{', '.join(filter(None, context))}: {row['a']} {_side(row, 'a')} against {row['b']} {_side(row, 'b')}: {verdict}.",
        f"{_gap(row['difference'], row['ci_low'], row['ci_high'])} on {row['n']:,} pairs, p = {row['p_value']:.2g}, "
        f"{row['p_adjusted']:.2g} after Holm's adjustment{kappa}",
    ]
    if not beyond_noise(row):
        lines.append(_unsettled(row))
    if has_parts:
        lines += _made_of(row)
    if row["kind"] == "protocol" and row["moved"] is not None:
        lines.append(f"{percent(row['moved'])} of the answers moved, of the {row['n_answered']:,} given both times.")
    return "\n    ".join(lines)


def _side(row: Row, side: str) -> str:
    return ("≥" if row[f"undecided_{side}"] else "") + percent(row[f"score_{side}"])


def _unsettled(row: Row) -> str:
    """Say what difference the data exclude, and what would settle the rest."""
    leads = ((row["a"], row["ci_high"]), (row["b"], -row["ci_low"]))
    excluded = (f"of over {100 * most:.1f} points for {side}" for side, most in leads if 0 < most < 1)
    said = f"The data exclude a lead {text}. " if (text := ", or ".join(excluded)) else ""
    low, high = row["difference"] - row["undecided_b"], row["difference"] + row["undecided_a"]
    if low < high and low * high <= 0:
        return said + 'Undecided replies leave the order open: `judge = "MODEL"` in medqa.toml has them judged.'
    error = (row["ci_high"] - row["ci_low"] - (high - low)) / (2 * _Z)
    if row["ci_low"] * row["ci_high"] > 0 and SIGNIFICANCE <= row["p_value"] < 1:
        # With few clusters the test is more cautious than the interval, and it is the test that must be settled.
        error = min(abs(low), abs(high)) / -NormalDist().inv_cdf(row["p_value"] / 2)
    found = Difference(row["difference"], row["ci_low"], row["ci_high"], row["p_value"], row["test"], error, low, high)
    if (needed := questions_needed(found, row["n"])) is None:
        return said + "They are level: four times the questions would halve those bounds."
    if row["p_value"] < SIGNIFICANCE:
        return said + "It would be beyond noise as the only comparison, but is not among this many."
    if needed <= row["n"]:
        return said + "They differ on only one case, which can settle nothing."
    return said + f"About {float(f'{needed:.2g}'):,.0f} questions in all would settle a difference of this size."


def _made_of(row: Row) -> list[str]:
    shares = f"{percent(row['unanswered_a'])} against {percent(row['unanswered_b'])} of the replies give no answer"
    if not row["n_answered"]:
        return [f"{shares}, and no question was answered both times."]
    a, b = row["score_answered_a"], row["score_answered_b"]
    rest = row["difference"] - (a - b) * row["n_answered"] / row["n"]
    return [
        f"Where both answered, {percent(a)} against {percent(b)}: "
        f"{_gap(a - b, row['ci_low_answered'], row['ci_high_answered'])} on {row['n_answered']:,} pairs.",
        f"{shares}; those pairs make up {100 * rest:+.1f} of the {100 * row['difference']:+.1f} points.",
    ]
