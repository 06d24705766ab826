"""The report, drawn again only when the published results have changed."""

import shutil
from pathlib import Path

from medqa_pipeline.core import progress
from medqa_pipeline.report import write_report
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Run
from medqa_pipeline.storage.files import locked, replacing
from medqa_pipeline.storage.manifests import Made, code_version, derive


def report(run: Run, out: Path | None = None, include_private: bool = False) -> StepResult:
    max_items, out = run.config.report.max_items, out or run.data.report

    def make(folder: Path) -> Made:
        with progress.task("Writing the report"):
            image_path, page = run.store("").path, folder / "report.html"
            return Made(
                write_report(run.data.database, page, image_path, max_items=max_items, include_private=include_private)
            )

    with locked(run.data.lock("publish")):
        published = run.history.latest("published") or {}
        inputs = {"metrics": published.get("digest"), "max_items": max_items, "include_private": include_private}
        manifest = derive(run.data.derived / "report", inputs, code_version("report"), run.run_id, make)
        with replacing(out) as aside:
            shutil.copyfile(manifest.folder / "report.html", aside)
    return StepResult(manifest.digest, manifest.facts | {"report": out})
