"""Each night's verdict, kept in the history, and accepting a night as the new baseline."""

from collections import defaultdict

from medqa_pipeline.analysis.drift import Answer, judge_night
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.scores import REPLIED
from medqa_pipeline.steps.evaluations import evaluations_of
from medqa_pipeline.steps.materialize import validated
from medqa_pipeline.steps.plan import Requests
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.results import scored
from medqa_pipeline.steps.run import Evaluation, Run, scorer_version
from medqa_pipeline.steps.selection import night_draws
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.journal import Record
from medqa_pipeline.storage.parquet import read_rows

_COLUMNS = ["item", "draw", "rotation", "request_sha256", "outcome", "choice", "answer_read", "served_model"]


def drift(run: Run, name: str) -> StepResult:
    """On a night, give each model's verdict. On any other run, only show the latest."""
    if run.label:
        for evaluation in evaluations_of(run, validated(run, name)):
            if evaluation.model.settings.can_drift and evaluation.model.name in run.config.models:
                _judge(run, evaluation, run.label)
    events = run.history.events("verdict", benchmark=name, **({"draw": run.label} if run.label else {}))
    latest = {event["model"]: event for event in events if event["model"] in run.config.models}
    facts = {"nights": len({event["draw"] for event in run.history.events("verdict", benchmark=name)})}
    for model, event in latest.items():
        shown = ("verdict", "evidence", "changed", "noise", "accuracy")
        facts |= {f"{model} {field}": event[field] for field in shown if event.get(field) is not None}
    drifted = [
        f"{model} drifted on {event['draw']}: {event['evidence']}"
        for model, event in latest.items()
        if event["verdict"] == "drifted" and not _accepted(run, event)
    ]
    message = "\n  ".join([*drifted, "`medqa accept` makes the new behaviour the baseline."])
    check = Check(
        "drift", "no_drift", "error" if run.label else "warning", not drifted, message if drifted else "None."
    )
    return StepResult(digest_of(latest), facts, [check], message if check.blocks else None)


def _accepted(run: Run, verdict: Record) -> bool:
    about = {name: verdict[name] for name in ("benchmark", "model", "draw")}
    return run.history.latest("baseline", **about) is not None


def _judge(run: Run, evaluation: Evaluation, label: str) -> None:
    setup = Requests(run, evaluation).setup
    night = run.history.latest("night", **evaluation.about, setup=setup, label=label)
    if night is None:
        # It was selected, but failed before its panel could be drawn.
        if run.history.events("model", **evaluation.about) and _failed(run, evaluation):
            evidence = "the model could not be asked"
            _record(run, evaluation, label, setup, {"verdict": "inconclusive", "evidence": evidence, "n": 0})
        return
    items = night_draws(run, evaluation, setup, label)[label]
    draws: dict[str, dict[str, Answer]] = defaultdict(dict)
    panel = set()
    for row in read_rows(scored(run, evaluation).scores.file("scores"), _COLUMNS):
        if row["item"] in items and not row["rotation"] and row["request_sha256"]:
            panel.add(row["request_sha256"])
            if row["outcome"] in REPLIED:
                answer = Answer(row["choice"] or row["answer_read"], row["outcome"], row["served_model"])
                draws[row["draw"]][row["request_sha256"]] = answer
    baseline = night["baseline"]
    repeats = [draws[draw] for draw in night["draws"] if draw not in (baseline, label)]
    verdict = judge_night(sorted(panel), draws[baseline], repeats, draws[label])
    _record(run, evaluation, label, setup, verdict | {"baseline": baseline})


def _failed(run: Run, evaluation: Evaluation) -> bool:
    return any(event["error"] for event in run.history.events("step", run_id=run.run_id, **evaluation.about))


def _record(run: Run, evaluation: Evaluation, label: str, setup: str, verdict: Record) -> None:
    fields = verdict | {"setup": setup, "scorer_version": scorer_version()}
    earlier = run.history.latest("verdict", **evaluation.about, draw=label) or {}
    if any(earlier.get(name) != value for name, value in fields.items()):
        run.history.record("verdict", **evaluation.about, draw=label, run_id=run.run_id, **fields)


def accept(run: Run, benchmarks: list[str], models: list[str], label: str | None) -> list[Record]:
    """Make a night the baseline: the one named, or else each latest one that drifted. Returns their verdicts."""
    latest = {
        (event["benchmark"], event["model"]): event
        for event in run.history.events("verdict", **({"draw": label} if label else {}))
        if event["verdict"] != "inconclusive"
        and event["benchmark"] in (benchmarks or [event["benchmark"]])
        and event["model"] in (models or [event["model"]])
    }
    chosen = [
        event for event in latest.values() if label or (event["verdict"] == "drifted" and not _accepted(run, event))
    ]
    if not chosen:
        found = f"no conclusive night is labelled {label}" if label else "no model's latest night has drifted"
        raise ConfigError(f'{found}\n  `medqa sql "FROM drift"` lists the nights; `--label` names one to accept.')
    for event in chosen:
        run.history.record("baseline", **{name: event[name] for name in ("benchmark", "model", "setup", "draw")})
    return chosen
