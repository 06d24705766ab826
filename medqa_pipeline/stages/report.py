"""The report, drawn again only when the published results have changed."""

import shutil
from pathlib import Path

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core import progress
from medqa_pipeline.core.steps import StepResult, Version
from medqa_pipeline.report import write_report
from medqa_pipeline.storage.database import open_published, version_of
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.store import Store


def published(run: Run) -> str:
    """The version of the tables, as the database itself states it."""
    with open_published(run.data.database) as connection:
        return version_of(connection)


def page(out: Path, store: Store, published: str, max_items: int, sections: dict[str, BenchmarkSettings]) -> Made:
    with progress.task("Writing the report"):
        file = out / "report.html"
        return Made(write_report(store.data.database, file, store.path, max_items=max_items, configured=sections))


def place(run: Run, page: Manifest) -> StepResult:
    with replacing(run.data.report) as aside:
        shutil.copyfile(page.folder / "report.html", aside)
    return StepResult(page.facts | {"report": run.data.report})


def version(page: Manifest) -> Version:
    return Version(page.digest, page.run_id)
