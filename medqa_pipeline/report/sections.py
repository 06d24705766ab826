"""The data of a benchmark's sections: outcomes, the judge, penalties, paired differences, drift and provenance."""

import json
import math
from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

from medqa_pipeline.core.sharing import shared_check, shared_evidence
from medqa_pipeline.core.steps import Check
from medqa_pipeline.report import wording
from medqa_pipeline.report.privacy import Published, grouped, is_path
from medqa_pipeline.results.entries import Standing
from medqa_pipeline.results.leaderboard import Board
from medqa_pipeline.results.queries import abstention, reliability
from medqa_pipeline.storage.database import Row

# In SQL, a row of `scores`' outcome once the judge has spoken. The column `outcome` is by the rules alone.
FINAL_OUTCOME = """
if(value IS NULL AND outcome IN ('correct', 'incorrect', 'graded', 'no_answer'), 'undecided',
   coalesce(judged_outcome, outcome))"""
_OUTCOMES = f"""
SELECT model, condition, {FINAL_OUTCOME} AS outcome, count(*) AS n,
       count(*) FILTER (outcome = 'no_answer' AND (reply_length = 0 OR rule IN ('empty', 'only_reasoning'))) AS empty
FROM scores WHERE {{own}} AND draw = 'main' GROUP BY ALL ORDER BY condition
"""
_JUDGED = """
SELECT * FROM (
    SELECT model, condition, any_value(judge) AS judge, any_value(judge_prompt) AS prompt, count(verdict) AS verdicts,
           count(*) FILTER (verdict IS NULL) AS missing
    FROM judgements WHERE {own} AND draw = 'main' GROUP BY ALL
) LEFT JOIN (
    SELECT model, condition, any_value(figure) FILTER (metric = 'score') AS score,
           any_value(figure) FILTER (metric = 'score_corrected') AS corrected
    FROM (SELECT *, struct_pack(value, ci_low, ci_high, n) AS figure FROM metrics)
    WHERE {own} AND (draw, language, slice) = ('main', 'all', 'all') AND value IS NOT NULL GROUP BY ALL
) USING (model, condition) ORDER BY condition
"""
_JUDGE_AGREEMENT = "FROM agreement WHERE {own} AND grader = 'judge' AND sample = 'random' AND n > 0"

PENALTIES_LISTED = 20
_PENALTIES = "FROM judgements WHERE {own} AND draw = 'main' AND points < 0"
_PENALTY_COUNTS = f"""
SELECT model, condition, count(verdict) AS judged, count(*) FILTER (verdict IS NULL) AS missing,
       count(*) FILTER (verdict = 'met') AS met, count(DISTINCT item_id) FILTER (verdict = 'met') AS replies
{_PENALTIES} GROUP BY ALL ORDER BY condition
"""
_HEAVIEST_PENALTIES = f"""
SELECT model, condition, item_id, points, subject, reason,
       row_number() OVER (PARTITION BY model, condition ORDER BY points, item_id, "case") AS place
{_PENALTIES} AND verdict = 'met' QUALIFY place <= {PENALTIES_LISTED} ORDER BY place
"""

_OF_LANGUAGES = "FROM comparisons WHERE {own} AND kind = 'language' ORDER BY condition, a = 'local', slice_value, a"
_PASS_MARKS = """
SELECT language, any_value(slice) AS slice, any_value(slice_value) AS slice_value, any_value(value) AS mark FROM metrics
WHERE {own} AND metric = 'pass_mark' GROUP BY language HAVING count(DISTINCT slice_value) = 1
"""
_EFFECTS = """
SELECT *, if(kind = 'image', model, a) AS subject FROM comparisons
WHERE {own} AND kind IN ('image', 'protocol') AND language = 'all' AND slice = 'all' AND difference IS NOT NULL
ORDER BY condition, model, a
"""

MOST_NIGHTS = 60
_NIGHTS = """
SELECT model, draw, verdict, evidence, baseline, n, changed, noise, accuracy, accuracy_baseline, accepted_at, undecided,
       coalesce(score, accuracy) AS score, coalesce(score_baseline, accuracy_baseline) AS score_baseline
FROM drift WHERE {own} ORDER BY model, night
"""

ROWS_SHOWN = 10
_NOTABLE = """
FROM checks WHERE {own} AND (NOT passed OR (name = 'changes' AND count > 0)) ORDER BY severity, suite, name, model
"""

# Not the server's address, file paths or extra request fields: the report is made to be passed on.
_SETTINGS = ("model", "method", "temperature", "max_tokens", "dtype", "seed", "max_image_side")
_OF_PROTOCOLS = ("shots", "samples", "control")
_WORDINGS_USED = """
SELECT DISTINCT if(len(options) > 0, 'template', 'template_open') AS wording,
       CASE WHEN len(options) > 0 THEN 'A question with options' WHEN len(labels) > 0 THEN 'A criterion to judge'
            WHEN len(rubric) > 0 THEN 'The last turn of a conversation' ELSE 'An open question' END AS title
FROM items WHERE {own} ORDER BY ALL
"""
_USAGE = """
SELECT model,
       CASE WHEN role = 'judge' THEN 'Judging' WHEN draw = 'main' THEN 'Answers' ELSE 'Nightly runs' END AS purpose,
       sum(requests) AS requests, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
       sum(cost) AS cost, if(count(*) = 1, any_value(latency_median), NULL) AS latency
FROM usage JOIN models USING (benchmark, model)
WHERE {own} AND provider <> 'baseline'
GROUP BY model, purpose ORDER BY model, purpose
"""


@dataclass(frozen=True)
class OutcomeCounts:
    """A model's items by their final outcome. `empty` counts the replies without an answer that hold no text."""

    model: str
    condition: str
    counts: dict[str, int]
    empty: int


def outcome_counts(benchmark: Published, models: list[str]) -> list[OutcomeCounts]:
    """Return one for each model and condition in which something was asked."""
    found = [
        OutcomeCounts(model, condition, {row["outcome"]: row["n"] for row in own}, sum(row["empty"] for row in own))
        for condition, under in grouped(benchmark.rows(_OUTCOMES), "condition").items()
        for model, own in grouped(_in_order(under, "model", models), "model").items()
    ]
    return [one for one in found if set(one.counts) != {"not_asked"}]


@dataclass(frozen=True)
class Judging:
    """`rows` count each model's verdicts. `agreement` is the judge's with clinicians, on replies drawn at random."""

    rows: list[Row]
    agreement: Row | None


def judging(benchmark: Published, models: list[str]) -> Judging | None:
    found = _in_order(benchmark.rows(_JUDGED), "model", models)
    return Judging(found, next(iter(benchmark.rows(_JUDGE_AGREEMENT)), None)) if found else None


@dataclass(frozen=True)
class Penalties:
    """A model's verdicts on criteria with negative points. `replies` met at least one; `heaviest` quotes the worst."""

    model: str
    condition: str
    judged: int
    missing: int
    met: int
    replies: int
    heaviest: list[Row]


def penalties(benchmark: Published, models: list[str]) -> list[Penalties]:
    listed = {} if benchmark.withheld else grouped(benchmark.rows(_HEAVIEST_PENALTIES), "model")
    return [
        Penalties(**row, heaviest=[one for one in listed.get(row["model"], ()) if one["condition"] == row["condition"]])
        for row in _in_order(benchmark.rows(_PENALTY_COUNTS), "model", models)
    ]


@dataclass(frozen=True)
class LanguagePanel:
    title: str
    pass_mark: float | None
    rows: list[Row]


@dataclass(frozen=True)
class Effects:
    """A row's `subject` is the model that it speaks of. The chart runs from `-reach` to `reach`."""

    rows: list[Row]
    reach: float


def languages(benchmark: Published, models: list[str]) -> dict[str, list[LanguagePanel]]:
    """Return, by condition, a panel for each local language."""
    marks = {row["language"]: row for row in benchmark.rows(_PASS_MARKS)}
    return {
        condition: [
            _panel(benchmark, code, _in_order(own, "model", models), marks.get(code))
            for code, own in grouped(found, "a").items()
        ]
        for condition, found in grouped(benchmark.rows(_OF_LANGUAGES, model=models), "condition").items()
    }


def _panel(benchmark: Published, code: str, own: list[Row], mark: Row | None) -> LanguagePanel:
    title = "All local languages" if code == "local" else wording.language(code)
    place = mark or own[0]
    if (mark or place["slice"] == "country") and benchmark.shows(place["slice"]):
        title = f"{wording.label(place['slice_value'])}: {title}"
    return LanguagePanel(title, mark["mark"] if mark else None, own)


def effects(benchmark: Published, models: list[str]) -> dict[str, Effects]:
    """Return the effects of `image`, `protocols` and `controls` that the benchmark has."""
    found = [row for row in benchmark.rows(_EFFECTS) if row["subject"] in models]
    controls = {row["model"]: row["control"] for row in benchmark.rows("FROM models WHERE {own}")}
    for row in found:
        row["control"] = controls[row["subject"]]
        row["family"] = "image" if row["kind"] == "image" else "controls" if row["control"] else "protocols"
    return {
        family: Effects(_in_order(own, "subject", models) if family == "image" else own, _reach(own))
        for family, own in grouped(found, "family").items()
    }


def _in_order(found: list[Row], column: str, models: list[str]) -> list[Row]:
    """Return the rows of these models, in their order."""
    return sorted((row for row in found if row[column] in models), key=lambda row: models.index(row[column]))


def _reach(found: list[Row]) -> float:
    widest = max(abs(row[column] or 0) for row in found for column in ("difference", "ci_low", "ci_high"))
    return max(math.ceil(float(widest) * 10), 1) / 10


@dataclass(frozen=True)
class Calibration:
    """`entry` is the model's on the leaderboard. `bins` and `skipping` are the points of the two charts."""

    entry: Standing
    bins: list[Row]
    skipping: list[Row]


def calibrations(benchmark: Published, board: Board) -> list[Calibration]:
    entries = [entry for entry in board.tried if "ece" in entry.figures]
    if not entries:
        return []
    found = {(entry.model, entry.condition): Calibration(entry, [], []) for entry in entries}
    chosen = (benchmark.connection, [benchmark.name], [entry.model for entry in entries])
    for row in reliability(*chosen):
        found[row["model"], row["condition"]].bins.append(row)
    for row in abstention(*chosen):
        found[row["model"], row["condition"]].skipping.append(row)
    return [calibration for calibration in found.values() if calibration.bins]


@dataclass(frozen=True)
class History:
    """Oldest first. A drift is a stretch of drifted nights, which a stable night or a new baseline ends."""

    model: str
    nights: list[Row]
    drifts: list[list[Row]]

    @property
    def latest(self) -> list[Row]:
        return self.nights[-MOST_NIGHTS:]

    @property
    def accepted(self) -> list[Row]:
        return [night for night in self.nights if night["accepted_at"]]

    @property
    def is_adrift(self) -> bool:
        """An inconclusive night does not end a drift."""
        for night in reversed(self.nights):
            if night["accepted_at"] or night["verdict"] != "inconclusive":
                return night["verdict"] == "drifted" and not night["accepted_at"]
        return False


def histories(benchmark: Published) -> list[History]:
    nights = benchmark.rows(_NIGHTS)
    if benchmark.withheld:
        nights = [night | {"evidence": shared_evidence(night["evidence"])} for night in nights]
    return [History(model, own, _drifts(own)) for model, own in grouped(nights, "model").items()]


def _drifts(nights: list[Row]) -> list[list[Row]]:
    drifts: list[list[Row]] = []
    ongoing = None
    for night in nights:
        if night["verdict"] == "drifted":
            if ongoing != night["baseline"]:
                drifts.append([])
            drifts[-1].append(night)
            ongoing = night["baseline"]
        elif night["verdict"] == "stable":
            ongoing = None
    return drifts


def data_warnings(benchmark: Published) -> list[Row]:
    found = []
    for row in benchmark.rows(_NOTABLE):
        row["rows"] = (row["rows"] or [])[:ROWS_SHOWN]
        check = Check(**{field.name: row[field.name] for field in fields(Check)})
        if not benchmark.unabridged:
            check = shared_check(check, is_private=benchmark.withheld, beside_private=benchmark.beside_private)
        found.append(row | asdict(check))
    return found


def public_source(benchmark: Published) -> str | None:
    source: str | None = benchmark.about["source"]
    return source if source and not is_path(source) else None


def workbooks(benchmark: Published) -> list[str]:
    """Return the hashes of the reviewers' files."""
    found = benchmark.rows("SELECT DISTINCT file_sha256 FROM corrections WHERE {own} ORDER BY 1")
    return [row["file_sha256"] for row in found]


@dataclass(frozen=True)
class Asked:
    """How a model was asked. `sent` holds the wording by its title, or None where that is left out as private."""

    model: str
    provider: str
    settings: str
    revision: str | None
    prompt: str | None
    control: str | None
    scorer_version: str
    sent: dict[str, str | None]


def models_asked(benchmark: Published, models: list[str]) -> list[Asked]:
    wordings = benchmark.rows(_WORDINGS_USED)
    found = benchmark.rows("FROM models WHERE {own} ORDER BY model")
    return [_asked(row, wordings, benchmark.withheld) for row in found if row["model"] in models]


def _asked(row: Row, wordings: list[Row], withheld: bool) -> Asked:
    settings = json.loads(row["settings"])
    # A user's own words may hold worked examples from the benchmark.
    sent = {"System message": None if withheld else settings["system"]} if settings.get("system") else {}
    for used in wordings:
        if text := row[used["wording"]]:
            sent[used["title"]] = None if withheld and row["prompt"] == "custom" else text
    if row["provider"] == "python":
        settings.pop("model", None)
    shown = (name for name in _SETTINGS + _OF_PROTOCOLS if name in settings and not is_path(str(settings[name])))
    return Asked(
        **{name: row[name] for name in ("model", "provider", "revision", "prompt", "control", "scorer_version")},
        settings=", ".join(f"{name} = {settings[name]}" for name in shown),
        sent=sent,
    )


class Point(NamedTuple):
    """`x` and `y` are shares of the chart's width and height."""

    entry: Standing
    x: float
    y: float


class Plane(NamedTuple):
    """Score against cost. `points` are in the leaderboard's order, and `frontier` from the cheapest."""

    points: list[Point]
    frontier: list[Point]
    ticks: list[float]

    @property
    def labels(self) -> list[str]:
        return [f"{tick:,g}" for tick in self.ticks]


def plane(board: Board) -> Plane:
    """Return the plot of score against cost, on a logarithmic axis.

    The frontier holds the models that no cheaper one beats.
    """
    priced = {entry: math.log10(entry.cost) for entry in board.scored if entry.cost and entry.role == "model"}
    if len(priced) < 2:
        return Plane([], [], [])
    low, high = math.floor(min(priced.values())), math.floor(max(priced.values())) + 1
    points = [Point(entry, (x - low) / (high - low), entry.headline.value or 0) for entry, x in priced.items()]
    frontier = [point for n, point in enumerate(points) if all(point.x < above.x for above in points[:n])]
    return Plane(points, frontier[::-1], [10.0**power for power in range(low, high + 1)])


def costs(benchmark: Published) -> list[Row]:
    return benchmark.rows(_USAGE)
