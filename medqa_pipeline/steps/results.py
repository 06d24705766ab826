"""Bringing results up to date from what is stored, without asking a model or a source."""

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.checks import Check, faults_in
from medqa_pipeline.core.errors import InputError, MedqaError
from medqa_pipeline.steps.collect import collect
from medqa_pipeline.steps.evaluations import evaluations_of
from medqa_pipeline.steps.judge import verdicts
from medqa_pipeline.steps.load import read_items
from medqa_pipeline.steps.materialize import images_of, validated
from medqa_pipeline.steps.publish import publish
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Evaluation, Results, Run, Scored, Validated, scorer_version
from medqa_pipeline.steps.score import apply_verdicts, compare, measure, score
from medqa_pipeline.storage.digests import digest_of
from medqa_pipeline.storage.files import locked
from medqa_pipeline.storage.journal import Record

Checks = list[tuple[str | None, Check]]


def scored(run: Run, evaluation: Evaluation) -> Scored:
    replies = collect(run, evaluation)
    scores = score(run, evaluation, replies)
    if evaluation.judge:
        scores = apply_verdicts(run, evaluation, scores, verdicts(run, evaluation, replies))
    return Scored(evaluation, replies, scores, measure(run, evaluation, scores))


def score_benchmark(run: Run, name: str) -> StepResult:
    done, checks = _score_all(run, validated(run, name))
    facts = {"scorer_version": scorer_version(), "scores": sum(one.scores.facts["scores"] for one in done)}
    for one in done:
        for condition, figures in one.metrics.facts.items():
            name = one.evaluation.model.name
            facts |= {f"{name} {condition} {figure}": value for figure, value in figures.items() if value is not None}
    errors = [f"{model}: {check.message}" for model, check in checks if check.blocks]
    return StepResult(scores_version(done), facts, error="\n".join(errors) or None)


def scores_version(done: list[Scored]) -> str:
    return digest_of({one.evaluation.model.name: one.scores.digest for one in done})


def _score_all(run: Run, benchmark: Validated) -> tuple[list[Scored], Checks]:
    done: list[Scored] = []
    checks: Checks = []
    for evaluation in evaluations_of(run, benchmark):
        try:
            done.append(scored(run, evaluation))
            checks += [(evaluation.model.name, check) for check in done[-1].replies.checks]
        except MedqaError as error:
            checks.append((evaluation.model.name, Check("replies", "scorable", "error", False, str(error))))
    return done, checks


def publish_everything(run: Run) -> StepResult:
    """Publish every benchmark that is stored, whether or not this run touched it."""
    # Under one lock, so that of two runs that finish together, the later publishes the earlier's replies too.
    with locked(run.data.lock("publish")):
        snapshots = {event["benchmark"]: event for event in run.history.events("snapshot")}
        results = [
            _results(run, name, event) for name, event in sorted(snapshots.items()) if not event.get("forgotten")
        ]
        versions = {result.name: scores_version(result.scored) for result in results}
        return publish(run, results, versions)


def _results(run: Run, name: str, snapshot: Record) -> Results:
    attempt = None if snapshot["error"] else run.history.latest("items", benchmark=name, snapshot=snapshot["digest"])
    checks: Checks = [(None, Check(**check)) for event in (snapshot, attempt) if event for check in event["checks"]]
    error = snapshot["error"] or (attempt or {}).get("error")
    try:
        benchmark = _last_good(run, name)
    except InputError as fault:
        return Results(name, checks, error or str(fault))
    if benchmark is None:
        return Results(name, checks, error)
    done, of_models = _score_all(run, benchmark)
    # A picture that no condition asks for is not missed.
    needs_images = any("with_image" in one.evaluation.conditions for one in done)
    checks += [(None, check) for check in benchmark.images.checks if needs_images or check.name != "images_present"]
    return Results(name, checks + of_models, error, benchmark, done, compare(run, benchmark, done))


def _last_good(run: Run, name: str) -> Validated | None:
    """The last items that passed validation, read as they were then and asked as they would be now."""
    event = run.history.latest("items", benchmark=name, error=None)
    if event is None:
        return None
    then = BenchmarkSettings.model_validate(event["settings"])
    now = run.config.benchmarks.get(name, then)
    asking = {key: value for key, value in now.as_written().items() if key not in now.for_reading()}
    benchmark = benchmark_for(name, BenchmarkSettings.model_validate(then.for_reading() | asking))
    items = read_items(run, benchmark, event["snapshot"])
    if faults := faults_in(items.checks):
        raise InputError(faults[0])
    return Validated(benchmark, event["snapshot"], items, images_of(run, benchmark, event["snapshot"], items))
