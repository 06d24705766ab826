"""Opening a bundle aside, as a study with no configuration, and publishing it there to see that it is sound."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import orjson
from pydantic import TypeAdapter

from medqa_pipeline.bundle import parcel, zipped
from medqa_pipeline.bundle.portable import is_inert
from medqa_pipeline.bundle.zipped import ANOTHER_COPY, Manifest
from medqa_pipeline.config.reading import parse_config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.pipeline.steps import attempt
from medqa_pipeline.pipeline.study import Study, open_study
from medqa_pipeline.storage import events, journal, migrate
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.verify import verify

_OF_BENCHMARKS = (events.SnapshotTaken, events.ItemsChecked, events.CorrectionsRead, events.PrivacySet)
_OF_MODELS = (
    events.ModelAsked,
    events.JudgeAsked,
    events.PanelDrawn,
    events.NightBegun,
    events.NightJudged,
    events.NightAccepted,
)
_OF_RUNS = (events.RunStarted, events.StepEnded, events.Published, events.RunClosed)
_KINDS: dict[str, TypeAdapter[Any]] = {
    kind.kind: TypeAdapter(kind) for kind in (*_OF_BENCHMARKS, *_OF_MODELS, *_OF_RUNS)
}


@contextmanager
def opened(path: Path, folder: Path) -> Iterator[tuple[Manifest, Study]]:
    manifest, data = zipped.unpack(path, folder), DataFolder(folder)
    config = parse_config({"data_dir": str(folder)}, folder, str(path))
    with ExitStack() as stack:
        try:
            _check_hashes(data)
            if manifest.format == 1:
                migrate.migrate_bundle(data, config, _refuse_active)
            _check_history(data)
            study = stack.enter_context(open_study(config))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            found = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise InputError(
                f"it holds a record that is not laid out as ours are ({found})\n  {ANOTHER_COPY}"
            ) from None
        with progress.task("Rebuilding its tables"):
            failure = attempt(study.run, study.publish).error or attempt(study.run, study.write_report).error
        if failure:
            raise InputError(
                f"its tables cannot be rebuilt: {failure.splitlines()[0].replace(f'{folder}/', '')}\n"
                f"  It was made with medqa-pipeline {manifest.release}. Use that release, or ask for another copy."
            )
        yield manifest, study


def _check_hashes(data: DataFolder) -> None:
    verified = verify(data)
    if verified.problems or verified.torn:
        problem = next(iter(verified.problems), "a line is unfinished").replace(f"{data.root}/", "")
        raise InputError(f"it is damaged: {problem}\n  {ANOTHER_COPY}")


def _check_history(data: DataFolder) -> None:
    for record in (
        (record for _, _, record in journal.read(data.decisions) if record) if data.decisions.exists() else ()
    ):
        if record["kind"] not in _KINDS:
            raise InputError(f"its history has an event of the kind {record['kind']}\n  Upgrade medqa-pipeline.")
        _KINDS[record["kind"]].validate_json(orjson.dumps(record), strict=True)
        _refuse_active(record)


def _refuse_active(record: journal.Record) -> None:
    """Nothing in an event may name a file to open or code to run. Several of its fields become parts of paths."""
    hashes = [record.get(name) for name in ("plan", "snapshot", "entries", "pool")]
    hashes += [
        record.get("digest") if record["kind"] == "snapshot" else None,
        *(file[2] for file in record.get("files", ())),
    ]
    folder = (record.get("identity") or {}).get("archive_folder")
    is_contained = all(re.fullmatch(parcel.SHA256, one) for one in hashes if one) and re.fullmatch(
        zipped.FOLDER, folder or "-"
    )
    if not (is_contained and is_inert(record.get("settings", {}))):
        about = record.get("model") or record.get("benchmark")
        raise InputError(f"what it says of {about} names something to open or to run\n  {ANOTHER_COPY}")
