"""Each night's verdict on each model, kept in the history."""

from collections import defaultdict
from typing import Any

from medqa_pipeline.analysis.drift import Answer, judge_night
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.core.scores import REPLIED
from medqa_pipeline.core.steps import Each, StepResult, Version
from medqa_pipeline.storage.digests import code_version, digest_of
from medqa_pipeline.storage.events import ModelAsked, NightBegun, NightJudged, PanelDrawn, StepEnded
from medqa_pipeline.storage.manifests import Manifest
from medqa_pipeline.storage.parquet import read_rows
from medqa_pipeline.storage.run import Run

_COLUMNS = [
    "item_id",
    "condition",
    "draw",
    "rotation",
    "request_sha256",
    "outcome",
    "choice",
    "answer_read",
    "served_model",
    "error",
]


def tonight(
    run: Run, name: str, model: str, settings: ModelSettings, asked: ModelAsked | None, scores: Each[Manifest]
) -> list[NightJudged]:
    """The verdict on this run's night, and on any earlier one that had to wait for a batch."""
    if asked is None or not settings.generates:
        return []
    judged = {night.draw for night in run.history.all(NightJudged, benchmark=name, model=model)}
    nights = {
        night.label: night for night in run.history.all(NightBegun, benchmark=name, model=model, setup=asked.setup)
    }
    due = {
        label: _compare(run, night, scores)
        for label, night in nights.items()
        if label == run.label or label not in judged
    }
    step = run.history.latest(StepEnded, run_id=run.run_id, asset=asset_keys.key_of(name, "replies", model))
    if run.label and run.label not in nights and step and step.error:
        due[run.label] = {"verdict": "inconclusive", "evidence": "the model could not be asked", "n": 0}
    return [
        NightJudged(
            benchmark=name,
            model=model,
            draw=label,
            setup=asked.setup,
            verdict=figures.pop("verdict"),
            evidence=figures.pop("evidence"),
            run_id=run.run_id,
            figures=figures | {"scorer_version": code_version()},
        )
        for label, figures in due.items()
        if figures
    ]


def _compare(run: Run, night: NightBegun, scores: Each[Manifest]) -> dict[str, Any] | None:
    """None while any of its requests waits in a batch."""
    drawn = run.history.all(PanelDrawn, benchmark=night.benchmark, model=night.model, digest=night.panel)
    items, compared, panel = set(drawn[0].item_ids), {night.baseline, *night.draws}, set()
    draws: dict[str, dict[str, Answer]] = defaultdict(dict)
    # A reply from an earlier release keeps its own hash, so the draws of one trial are paired under the first.
    hashes: dict[tuple[str, str], str] = {}
    for part in scores.values():
        for row in read_rows(part.file("scores"), _COLUMNS) if compared.intersection(part.facts["draws"]) else ():
            if row["item_id"] in items and row["draw"] in compared and not row["rotation"] and row["request_sha256"]:
                if (row["error"] or "").startswith(WAITING):
                    return None
                panel.add(sha256 := hashes.setdefault((row["item_id"], row["condition"]), row["request_sha256"]))
                if row["outcome"] in REPLIED:
                    answer = Answer(row["choice"] or row["answer_read"], row["outcome"], row["served_model"])
                    draws[row["draw"]][sha256] = answer
    repeats = [draws[draw] for draw in night.draws if draw not in (night.baseline, night.label)]
    return judge_night(sorted(panel), draws[night.baseline], repeats, draws[night.label]) | {"baseline": night.baseline}


def record(run: Run, name: str, watched: list[str], tonight: Each[list[NightJudged]]) -> None:
    for model in watched:
        for verdict in tonight.get(model, ()):
            run.history.update(verdict, "benchmark", "model", "draw")


def show(run: Run, name: str, watched: list[str]) -> StepResult:
    """A drift that stands fails a night. On any other run it is a warning."""
    verdicts = run.history.verdicts(benchmark=name)
    facts: dict[str, Any] = {"nights": len({night.draw for night in verdicts})}
    for model, night in {night.model: night for night in verdicts if night.model in watched}.items():
        shown = {"verdict": night.verdict, "evidence": night.evidence}
        shown |= {
            figure: night.figures[figure] for figure in ("changed", "noise", "accuracy") if figure in night.figures
        }
        facts |= {f"{model} {label}": value for label, value in shown.items()}
    alarms = [
        f"{e.model} drifted on {e.draw}: {e.evidence}" for e in run.history.alarms(benchmark=name) if e.model in watched
    ]
    message = "\n  ".join([*alarms, "`medqa accept`, or the job `accept`, makes the new behaviour the baseline."])
    check = Check("drift", "no_drift", "error" if run.label else "warning", not alarms, message if alarms else "None.")
    return StepResult(facts, [check], message if check.blocks else None, version(run, name).digest)


def version(run: Run, name: str) -> Version:
    verdicts = run.history.verdicts(benchmark=name)
    return Version(digest_of([night.at for night in verdicts]), verdicts[-1].run_id if verdicts else None)
