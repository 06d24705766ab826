"""The report's charts, as files for a paper."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError, MedqaError, unknown
from medqa_pipeline.report.plots import curves, differences, scores
from medqa_pipeline.report.plots.panels import Filters, Panel, Subject, save
from medqa_pipeline.report.privacy import model_names, published
from medqa_pipeline.results.leaderboard import leaderboard
from medqa_pipeline.storage.database import Connection

__all__ = ["Filters", "write_plot"]

FORMATS = (".pdf", ".svg", ".png")
# By kind: its panels of one benchmark, and what it needs.
KINDS: dict[str, tuple[Callable[[Subject], Iterable[Panel]], str]] = {
    "leaderboard": (scores.leaderboard, "a model with replies"),
    "outcomes": (scores.outcomes, "a model that was asked"),
    "strata": (scores.by_stratum, "a benchmark with strata; of a private one, those that `strata` names"),
    "exams": (scores.exams, "an exam: a table with `exam`, HEAD-QA or WorldMedQA-V"),
    "gaps": (differences.gaps, "a stratum that `strata` names, with two groups"),
    "cost": (curves.cost, "two models with `input_price` and `output_price`"),
    "languages": (differences.languages, "questions both in English and in another language"),
    "image": (partial(differences.effects, "image"), "replies both with and without the image"),
    "protocols": (partial(differences.effects, "protocols"), "a model with `protocols`"),
    "controls": (partial(differences.effects, "controls"), "a model under a protocol that has a `control`"),
    "reliability": (curves.reliability, "answers with a confidence, from logprobs, likelihoods or `samples`"),
    "abstention": (curves.abstention, "answers with a confidence, from logprobs, likelihoods or `samples`"),
    "drift": (curves.drift, "two nights of `medqa nightly`"),
}


def write_plot(
    connection: Connection,
    kind: str,
    out: Path,
    filters: Filters,
    configured: Mapping[str, BenchmarkSettings],
    *,
    width: float | None = None,
    include_private: bool = False,
) -> list[str]:
    """Draw `kind`, `width` millimetres wide, in the format that `out` ends in. Returns warnings about the figure."""
    if kind not in (kinds := ["summary", *KINDS]):
        raise unknown("kind of plot", kind, kinds)
    if out.suffix.lower() not in FORMATS:
        raise ConfigError(f"{out} names no format that a plot can have\n  End its name in .pdf, .svg or .png.")
    if filters.by and kind != "strata":
        raise ConfigError("--by goes with `medqa plot strata`\n  Remove it, or plot that kind.")
    names = model_names(connection)
    chosen = filters.benchmarks, filters.models, filters.condition
    results = leaderboard(connection, *chosen, name_of=lambda model: names.get(model, model))
    if kind == "summary":
        panels, needs = list(scores.overview(results)), "a model with replies"
    else:
        of_benchmark, needs = KINDS[kind]
        found = {one.name: one for one in published(connection, configured, include_private)}
        subjects = [Subject(found[str(board.benchmark)], board, filters, names) for board in results.boards]
        panels = [panel for subject in subjects if subject.board.models for panel in of_benchmark(subject)]
    if not panels:
        narrowed = ", among what the filters leave" if filters != Filters() else ""
        raise MedqaError(f"there is nothing to plot as {kind}\n  It needs {needs}{narrowed}.")
    return save(panels, out, width)
