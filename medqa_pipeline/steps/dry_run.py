"""What a run would ask, and what that would cost."""

from dataclasses import dataclass
from statistics import fmean

from medqa_pipeline.asking.fulfil import missing
from medqa_pipeline.asking.ledger import cost_of
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.steps.ask import wanted
from medqa_pipeline.steps.download import download
from medqa_pipeline.steps.evaluations import resolve
from medqa_pipeline.steps.load import load
from medqa_pipeline.steps.materialize import materialize, validated
from medqa_pipeline.steps.plan import Requests
from medqa_pipeline.steps.run import Run
from medqa_pipeline.steps.selection import sample
from medqa_pipeline.storage.parquet import read_rows

_SHORT_REPLY_TOKENS = 100


@dataclass(frozen=True)
class Estimate:
    """One model on one benchmark. Costs are None without prices; `most_cost` has every reply use `max_tokens`."""

    benchmark: str
    model: str
    stored: int = 0
    to_make: int = 0
    not_runnable: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    most_cost: float | None = None


def fetch_and_validate(run: Run, benchmark: str) -> str | None:
    """Returns why the benchmark is blocked, if it is."""
    return download(run, benchmark).error or load(run, benchmark).error


def dry_run(run: Run, pairs: list[tuple[str, str]]) -> tuple[list[Estimate], list[str]]:
    """The estimates for these (benchmark, model) pairs, and what stands in the way of the others."""
    estimates, problems = [], []
    for benchmark in dict.fromkeys(benchmark for benchmark, _ in pairs):
        if error := fetch_and_validate(run, benchmark):
            problems.append(f"{benchmark}: {error}")
            continue
        materialize(run, benchmark)
        for model in (model for own, model in pairs if own == benchmark):
            try:
                estimates.append(_estimate(run, benchmark, model))
            except MedqaError as fault:
                problems.append(f"{model}: {fault}")
    return estimates, problems


def _estimate(run: Run, benchmark: str, model: str) -> Estimate:
    evaluation = resolve(run, validated(run, benchmark), model)
    settings = evaluation.model.settings
    if settings.provider == "recorded":
        return Estimate(benchmark, model)
    requests = Requests(run, evaluation)
    plan, items = requests.plan(), sample(evaluation.validated.items, run.config.seed, run.limit)
    pending = list(wanted(plan, {MAIN_DRAW: items}))
    to_make = missing(requests.archive, pending)
    rows = read_rows(plan.file("requests"), ["item", "request_sha256"])
    not_runnable = sum(not row["request_sha256"] and (items is None or row["item"] in items) for row in rows)
    counts = (len({one.request_sha256 for one in pending}) - len(to_make), len(to_make), not_runnable)
    if not settings.can_drift:
        return Estimate(benchmark, model, *counts)
    stored = [one[:2] for one in pending if one[:2] in requests.archive][:1000]
    lengths = [n for r in requests.archive.fetch(stored).values() if (n := r["reply"]["output_tokens"]) is not None]
    tokens_in = sum(one.input_tokens for one in to_make)
    tokens_out = round(len(to_make) * (fmean(lengths) if lengths else min(_SHORT_REPLY_TOKENS, settings.max_tokens)))
    costs = (cost_of(settings, tokens_in, out, None) for out in (tokens_out, len(to_make) * settings.max_tokens))
    return Estimate(benchmark, model, *counts, tokens_in, tokens_out, *costs)
