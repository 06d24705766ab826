"""An evaluation's replies: its plan, joined with what the archive holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.ledger import cost_of
from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.importers.recorded import read_recorded
from medqa_pipeline.steps.plan import Requests
from medqa_pipeline.steps.run import Evaluation, Run, pipeline_version
from medqa_pipeline.steps.selection import night_draws
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.journal import Record
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.parquet import batched, read_rows, write_rows
from medqa_pipeline.storage.schemas import REPLY_ROWS


def collect(run: Run, evaluation: Evaluation, requests: Requests | None = None) -> Manifest:
    settings = evaluation.model.settings
    if settings.provider == "recorded":
        items, files, conditions = evaluation.validated.items, evaluation.model.files, evaluation.conditions
        store = run.store(evaluation.validated.name)
        return derive(
            run.data.model(evaluation.validated.name, evaluation.model.name) / "replies",
            {"items": items.digest, "files": files, "conditions": conditions},
            pipeline_version(),
            run.run_id,
            lambda out: read_recorded(out, store, items.file("items"), files, conditions),
        )
    requests = requests or Requests(run, evaluation)
    plan = requests.plan()

    def planned() -> Iterator[dict[str, Any]]:
        nights, panel_rows = night_draws(run, evaluation, requests.setup), []
        panels = set().union(*nights.values())
        for row in read_rows(plan.file("requests"), ["item", "condition", "rotation", "request_sha256"]):
            if row["item"] in panels and not row["rotation"]:
                panel_rows.append(row)
            yield row | {"draw": MAIN_DRAW}
        for draw, panel in nights.items():
            yield from (row | {"draw": draw} for row in panel_rows if row["item"] in panel)

    def make(folder: Path) -> Made:
        write_rows(folder / "replies.parquet", REPLY_ROWS, with_replies(planned(), requests.archive, settings))
        return Made()

    inputs = {
        "items": evaluation.validated.items.digest,
        "requests": plan.digest,
        "archive": [requests.archive.shelf, requests.archive.state()],
        "nights": [night["at"] for night in run.history.events("night", **evaluation.about, setup=requests.setup)],
        "prices": prices(settings),
    }
    home = run.data.model(evaluation.validated.name, evaluation.model.name) / "replies"
    return derive(home, inputs, pipeline_version(), run.run_id, make)


def prices(settings: ModelSettings) -> list[float | None]:
    return [settings.input_price, settings.output_price, settings.cached_input_price]


def with_replies(
    rows: Iterator[dict[str, Any]], archive: ReplyArchive, settings: ModelSettings
) -> Iterator[dict[str, Any]]:
    """Each planned row with its reply, or with the outcome that says why it has none."""
    archive.refresh()
    errors = archive.errors()
    for batch in batched(rows, 2000):
        keys = [(row["request_sha256"], row["draw"]) for row in batch]
        records = archive.fetch(keys)
        for row, key in zip(batch, keys, strict=True):
            if key in records:
                yield row | _reply(records[key], settings)
            elif key in errors:
                yield row | {"outcome": Outcome.FAILED, "error": errors[key]}
            else:
                yield row | {"outcome": Outcome.NOT_ASKED if row["request_sha256"] else Outcome.IMAGE_MISSING}


def _reply(record: Record, settings: ModelSettings) -> dict[str, Any]:
    reply = record["reply"]
    return {
        **reply,
        "reply": reply["text"],
        "cost": cost_of(settings, reply["input_tokens"], reply["output_tokens"], reply["cached_tokens"]),
        "latency": record["latency"],
        "sent_images": [image["sent_sha256"] for image in record["images"]],
        "asked_at": record["at"],
        "run_id": record["run_id"],
    }
