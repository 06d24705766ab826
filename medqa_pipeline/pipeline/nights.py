"""Nights: which items a night asks, its verdict on each model, and the step `drift`."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from medqa_pipeline.analysis.drift import LEAST_COVERAGE, Answer, judge_night
from medqa_pipeline.asking.selection import Draws, first_items, sample_ids, sample_order
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.replies import WAITING, ModelIdentity
from medqa_pipeline.core.scores import REPLIED, sample_draws
from medqa_pipeline.core.steps import Check, StepResult
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.figures import sliced_items
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import code_version, digest_of
from medqa_pipeline.storage.events import NightAccepted, NightBegun, NightJudged, PanelDrawn, Selected
from medqa_pipeline.storage.history import BenchmarkHistory, History
from medqa_pipeline.storage.parquet import read_columns, read_rows

Pair = tuple[str, str]
"""A benchmark and a model."""
_NIGHTS_SHOWN = 60
_COLUMNS = [
    *("item", "item_id", "condition", "draw", "rotation", "request_sha256"),
    *("outcome", "value", "choice", "answer_read", "served_model", "error"),
]


def select_pairs(config: Config, history: History) -> list[Pair]:
    """Return the pairs that the user has run, so that a night never starts a download or a model of its own accord.

    In a study that has never been run, it selects all, but for those whose replies came in a bundle.
    """
    pairs = [(benchmark, model) for benchmark in config.benchmarks for model in config.models_of(benchmark)]
    with history.exclusive():
        if not any(own.selected for stored in history.benchmarks.values() for own in stored.models.values()):
            new = [(b, m) for b, m in pairs if history.benchmark(b).model(m).asked is None]
            history.add(*(Selected(benchmark=b, model=m, limit=None, seed=0) for b, m in new))
    return [(benchmark, model) for benchmark, model in pairs if history.benchmark(benchmark).model(model).selected]


def _selected_ids(evaluation: Evaluation) -> set[str] | None:
    """Return what a night completes: the last selection, unless that run was cut short."""
    last = evaluation.history.selected
    if last is None or last.open_in not in (None, evaluation.run.run_id):
        return set()
    return sample_ids(evaluation.data.items.table, last.limit, last.seed)


def draws_tonight(evaluation: Evaluation, identity: ModelIdentity) -> Draws:
    selected, samples, nights = (
        _selected_ids(evaluation),
        sample_draws(evaluation.settings.samples),
        evaluation.history.nights,
    )
    if (night := nights.own(identity, evaluation.run.label)) is None:
        return dict.fromkeys(samples, selected)
    panel = set(nights.panels[night.panel].item_ids)
    sampled: Draws = dict.fromkeys(samples, None if selected is None else selected | panel)
    return sampled | {draw: panel for draw in night.draws if draw not in sampled}


def begin_night(evaluation: Evaluation, identity: ModelIdentity, plan: Path, config: Config) -> None:
    """Record the night's draws and their panel. A label that is run again keeps the panel that it had."""
    history, label = evaluation.run.history, str(evaluation.run.label)
    benchmark, model, nights = evaluation.data.name, evaluation.name, evaluation.history.nights
    if nights.own(identity, label):
        return
    ids = _draw_panel(evaluation, identity, plan, config)
    panel = PanelDrawn(benchmark=benchmark, model=model, digest=digest_of(ids), item_ids=ids)
    baseline = nights.baseline(identity)
    # An accepted night lacks replies for items that joined the panel later, so it is completed like a repeat.
    draws = [*({baseline} - {MAIN_DRAW}), *(f"{baseline}+{n}" for n in range(1, config.nightly.repeats + 1)), label]
    night = NightBegun(
        benchmark=benchmark,
        model=model,
        identity=identity,
        label=label,
        baseline=baseline,
        draws=draws,
        panel=panel.digest,
    )
    history.add(*([] if panel == nights.own_panel else [panel]), night)


def _draw_panel(evaluation: Evaluation, identity: ModelIdentity, plan: Path, config: Config) -> list[str]:
    """Return the earlier panel's items, topped up from the selection or, if that was cut short, from its replies."""
    requests = [pair for pair in zip(*read_columns(plan, "item_id", "request_sha256"), strict=True) if pair[1]]
    askable, selected, items = {item_id for item_id, _ in requests}, _selected_ids(evaluation), evaluation.data.items
    if selected == set():
        archive = evaluation.run.archive(identity.archive_folder)
        selected = {item_id for item_id, sha256 in requests if (sha256, MAIN_DRAW) in archive}
    last = evaluation.history.nights.own_panel
    earlier = set(last.item_ids if last else ())
    order = [[item_id for item_id in group if item_id in askable] for group in sample_order(items.table, config.seed)]
    kept = [group for group in order if group and group[0] in earlier]
    new = [g for g in order if g and g[0] not in earlier and (selected is None or g[0] in selected)]
    return sorted(first_items(kept + new, items.count if config.nightly.panel == "all" else config.nightly.panel))


def due_verdicts(evaluation: Evaluation) -> list[NightJudged]:
    """Return the verdict on this run's night, and on any earlier one that had to wait for a batch, where they are new."""
    run, asked, nights = evaluation.run, evaluation.asked, evaluation.history.nights
    if asked is None or asked.identity is None or not evaluation.settings.generates:
        return []
    judged = {night.label for night in nights.verdicts if not night.merged}
    own = [night for night in nights.of(asked.identity) if not night.merged]
    due = {n.label: _compare(evaluation, n) for n in own if n.label == run.label or n.label not in judged}
    step = run.history.run(run.run_id).steps.get(evaluation.key)
    if run.label and run.label not in due and step and step.error:
        due[run.label] = {"verdict": "inconclusive", "evidence": "the model could not be asked", "n": 0}
    verdicts = [
        NightJudged(
            benchmark=evaluation.data.name,
            model=evaluation.name,
            label=label,
            identity=asked.identity,
            verdict=figures.pop("verdict"),
            evidence=figures.pop("evidence"),
            run_id=run.run_id,
            figures=figures | {"scorer_version": code_version()},
        )
        for label, figures in due.items()
        if figures
    ]
    return [verdict for verdict in verdicts if verdict != nights.judged.get(verdict.label)]


def _compare(evaluation: Evaluation, night: NightBegun) -> Row | None:
    """Return the columns of the night's row in `drift`. None while any of its requests or verdicts waits in a batch."""
    items, compared = set(evaluation.history.nights.panels[night.panel].item_ids), {night.baseline, *night.draws}
    if evaluation.awaits_verdicts(compared):
        return None
    draws: dict[str, dict[str, Answer]] = defaultdict(dict)
    # A reply that was asked under an older default keeps its own hash, so one trial's draws are paired under the first.
    hashes: dict[tuple[str, str], str] = {}
    too_late, late = _askers_too_late(evaluation, night), set()
    archive = evaluation.run.archive(night.identity.archive_folder)
    has_rubric = sliced_items(evaluation.data.items.table).has_rubric
    for part in evaluation.scores:
        for row in read_rows(part.table, _COLUMNS) if compared.intersection(part.draws) else ():
            if row["item_id"] in items and row["draw"] in compared and not row["rotation"] and row["request_sha256"]:
                if (row["error"] or "").startswith(WAITING):
                    return None
                sha256 = hashes.setdefault((row["item_id"], row["condition"]), row["request_sha256"])
                if row["value"] is not None or (row["outcome"] in REPLIED and not has_rubric[row["item"]]):
                    draws[row["draw"]][sha256] = Answer(
                        row["choice"] or row["answer_read"], row["outcome"], row["value"], row["served_model"]
                    )
                    # A budget's account begins with the night or run that asked, whichever run collected the reply.
                    entry = (
                        archive.find((row["request_sha256"], row["draw"])) if row["draw"] == night.baseline else None
                    )
                    if entry and entry.account.partition("/")[0] in too_late:
                        late.add(sha256)
    panel = set(hashes.values())
    repeats = [draws[draw] for draw in night.draws if draw not in (night.baseline, night.label)]
    found = judge_night(sorted(panel - late), draws[night.baseline], repeats, draws[night.label])
    if found["verdict"] != "drifted" and late and len(panel - late) < LEAST_COVERAGE * len(panel):
        evidence = (
            f"{len(late):,} of the panel's {len(panel):,} requests are new, and have no earlier reply to compare with"
        )
        found |= {"verdict": "inconclusive", "evidence": evidence}
    return found | {"baseline": night.baseline}


def _askers_too_late(evaluation: Evaluation, night: NightBegun) -> set[str]:
    """Return the nights and runs whose replies cannot be this night's baseline, since it would be compared with itself.

    Those are this night and all that began after it or, while an alarm stands, all since the drift began. A first night
    only sets the baseline, so it is never too late itself.
    """
    history, nights = evaluation.run.history, evaluation.history.nights
    own = [one for one in nights.of(night.identity) if not one.merged]
    drifted = {verdict.label for verdict in nights.standing_drift}
    since = next(one for one in own if one is night or (one.label in drifted and one.baseline == night.baseline))
    starts = [run.started for run in list(history.runs.values()) if run.started and not run.started.merged]
    began = {start.label or start.run_id: start.number for start in reversed(starts)}
    later = {settings_hash for settings_hash, number in began.items() if number > since.number}
    if since is own[0]:
        return set() if since is night else later
    return later | {since.label}


def alarms(history: BenchmarkHistory, models: Collection[str]) -> list[NightJudged]:
    """Return the drifts that stand: each is its model's last conclusive night, and has not been accepted."""
    return [night for model in models for night in history.model(model).nights.standing_drift[-1:]]


def drift_status(history: BenchmarkHistory, models: Collection[str], is_news: bool) -> StepResult:
    """Return what the asset `drift` shows.

    With `is_news`, a drift that stands fails the run; otherwise it is a warning.
    """
    rows, unclear = [], []
    for model in models:
        nights = history.model(model).nights
        for night in nights.verdicts:
            accepted = "accepted" if nights.acceptance(night) else ""
            rows.append(
                {
                    "night": night.label,
                    "model": model,
                    "verdict": night.verdict,
                    "acceptance": accepted,
                    "evidence": night.evidence,
                }
            )
        unclear += [
            f"{model} was inconclusive on {n.label}: {n.evidence}"
            for n in nights.verdicts[-1:]
            if n.verdict == "inconclusive"
        ]
    drifted = [f"{night.model} drifted on {night.label}: {night.evidence}" for night in alarms(history, models)]
    if drifted:
        remedy = "`medqa accept`, or the job `accept`, makes the new behaviour the baseline."
        check = Check("drift", "no_drift", "error" if is_news else "warning", False, "\n  ".join([*drifted, remedy]))
    else:
        check = Check("drift", "no_drift", "warning", not unclear, "\n  ".join(unclear) or "None.")
    latest = sorted(rows, key=lambda row: row["night"], reverse=True)[:_NIGHTS_SHOWN]
    facts = {"verdicts": latest, "nights": len({row["night"] for row in rows})}
    return StepResult(facts, [check], check.message if check.blocks else None, digest_of(rows))


def accept(
    history: History, benchmarks: Collection[str], models: Collection[str], label: str | None
) -> list[NightJudged]:
    """Make a night the baseline: the one named, or else each whose drift stands. Returns their verdicts."""
    chosen = []
    for name, stored in history.benchmarks.items():
        for model, own in stored.models.items() if name in (benchmarks or [name]) else ():
            named = [night for night in own.nights.verdicts if night.label == label and night.verdict != "inconclusive"]
            chosen += (named if label else own.nights.standing_drift[-1:]) if model in (models or [model]) else []
    if not chosen:
        found = f"no conclusive night is labelled {label}" if label else "no model's latest night has drifted"
        raise ConfigError(
            f'there is nothing to accept: {found}\n  `medqa sql "FROM drift"` lists the nights; `--label` names one.'
        )
    history.add(
        *(NightAccepted(benchmark=n.benchmark, model=n.model, identity=n.identity, label=n.label) for n in chosen)
    )
    return chosen


def describe_acceptance(config: Config, history: History, night: NightJudged) -> str:
    """Say what was accepted, and what the next night will cost for it."""
    panel, repeats = history.benchmark(night.benchmark).model(night.model).nights.own_panel, config.nightly.repeats
    size = f" of {len(panel.item_ids):,} items" if panel else ""
    return (
        f"{night.label} is now the baseline of {night.model} on {night.benchmark}. The next night measures its noise "
        f"anew, so it costs {repeats + 1} panels{size} and not one."
    )
