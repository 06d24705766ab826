"""The replies: ask a model for what the selection needs and the archive lacks."""

from collections import Counter
from collections.abc import Iterator

from medqa_pipeline.asking.fulfil import Asker, fulfil
from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.errors import InputError, MedqaError, ModelError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.steps import selection
from medqa_pipeline.steps.collect import collect
from medqa_pipeline.steps.evaluations import evaluations_of, remember, resolve
from medqa_pipeline.steps.judge import ask_judge
from medqa_pipeline.steps.materialize import validated
from medqa_pipeline.steps.plan import Requests
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Evaluation, Run
from medqa_pipeline.storage.manifests import Manifest
from medqa_pipeline.storage.parquet import read_rows


def ask(run: Run, benchmark: str, model: str) -> StepResult:
    evaluation, requests = _begin(run, benchmark, model)
    return _finish(run, evaluation, requests, _ask(run, evaluation, requests, 0, 1))


# On a cluster the same three parts run as separate steps, which share only what is stored.


def begin(run: Run, benchmark: str, model: str) -> StepResult:
    _begin(run, benchmark, model)
    return StepResult()


def ask_shard(run: Run, benchmark: str, model: str, shard: int, shards: int) -> StepResult:
    evaluation = _begun(run, benchmark, model)
    return StepResult(error=_ask(run, evaluation, _requests(run, evaluation), shard, shards))


def finish(run: Run, benchmark: str, model: str, stop: str | None) -> StepResult:
    evaluation = _begun(run, benchmark, model)
    return _finish(run, evaluation, _requests(run, evaluation), stop)


def _begin(run: Run, benchmark: str, model: str) -> tuple[Evaluation, Requests | None]:
    evaluation = resolve(run, validated(run, benchmark), model)
    if evaluation.model.settings.provider == "recorded":
        collect(run, evaluation)  # Files that cannot be read must not displace those that could.
    remember(run, evaluation)
    if run.label is None:
        run.history.update("selection", evaluation.about, limit=run.limit, seed=run.config.seed)
    if requests := _requests(run, evaluation):
        plan = requests.plan()
        if run.label is not None:
            selection.begin_night(run, evaluation, requests.setup, plan)
    return evaluation, requests


def _begun(run: Run, benchmark: str, model: str) -> Evaluation:
    for evaluation in evaluations_of(run, validated(run, benchmark)):
        if evaluation.model.name == model:
            return evaluation
    raise InputError("its settings changed during the run\n  Run again.")


def _requests(run: Run, evaluation: Evaluation) -> Requests | None:
    return None if evaluation.model.settings.provider == "recorded" else Requests(run, evaluation)


def wanted(plan: Manifest, draws: selection.Draws) -> Iterator[Pending]:
    for draw, items in draws.items():
        for row in read_rows(plan.file("requests")):
            chosen = (items is None or row["item"] in items) and (draw == MAIN_DRAW or not row["rotation"])
            if chosen and row["request_sha256"]:
                source = (row["item"], row["condition"], row["rotation"])
                yield Pending(row["request_sha256"], draw, row["bucket"], row["input_tokens"], source)


def _ask(run: Run, evaluation: Evaluation, requests: Requests | None, shard: int, shards: int) -> str | None:
    """Returns why the model stopped, if it did."""
    if requests is None:
        return None
    asker = Asker(
        evaluation.model,
        evaluation.validated.name,
        requests.archive,
        requests.ready_provider,
        requests.build,
        lambda: requests.images,
        requests.in_sending_order,
    )
    try:
        fulfil(
            run, asker, wanted(requests.plan(), selection.draws_to_ask(run, evaluation, requests.setup)), shard, shards
        )
    except ModelError as error:
        return str(error)
    return None


def _finish(run: Run, evaluation: Evaluation, requests: Requests | None, stop: str | None) -> StepResult:
    if run.interrupted.is_set():
        return StepResult(error=stop or "the run was interrupted")
    replies = collect(run, evaluation, requests)
    draws = selection.draws_to_ask(run, evaluation, requests.setup) if requests else {}
    outcomes: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    asked_now = set()
    for row in read_rows(replies.file("replies"), ["item", "draw", "outcome", "error", "run_id", "request_sha256"]):
        if row["draw"] == MAIN_DRAW:
            outcomes[row["outcome"] or "replies"] += 1
        if row["run_id"] == run.run_id:
            asked_now.add((row["request_sha256"], row["draw"]))
        items = draws.get(row["draw"], ())
        if row["outcome"] == Outcome.FAILED and (items is None or row["item"] in items):
            errors[row["error"]] += 1
    if errors and not stop:
        count = errors.total()
        stop = (
            f"{count:,} item{'s' * (count > 1)} failed: {errors.most_common(1)[0][0]}\n  Run again to ask only those."
        )
    if evaluation.judge:
        try:
            ask_judge(run, evaluation, replies)
        except MedqaError as error:
            stop = stop or f"its judge {evaluation.judge.name}: {error}"
    facts = {name: outcomes[name] for name in ("replies", "failed", "image_missing", "not_asked")}
    facts |= {"asked_now": len(asked_now)}
    about = {"provider": evaluation.model.settings.provider, "prompt": evaluation.template.name}
    check = Check("replies", "answered", "error", stop is None, stop or "Every selected request has a reply.")
    return StepResult(replies.digest, facts | about, [check, *replies.checks], stop)
