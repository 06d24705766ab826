"""Opening a bundle aside, as a study with no configuration, and publishing it there to see that it is sound."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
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
from medqa_pipeline.stages.nodes import attempt_each, nodes_of
from medqa_pipeline.stages.walk import Scope
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.events import ModelAsked
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.verify import verify

_KINDS: dict[str, TypeAdapter[Any]] = {
    kind.kind: TypeAdapter(kind) for kind in (*parcel.STATES, *parcel.NIGHTS, *parcel.RUNS)
}
# These fields become parts of paths.
_NAMES = dict.fromkeys(("plan", "snapshot", "entries"), parcel.SHA256) | {"shelf": zipped.SHELF}


@contextmanager
def opened(path: Path, folder: Path) -> Iterator[tuple[Manifest, Scope]]:
    manifest, data = zipped.unpack(path, folder), DataFolder(folder)
    try:
        _check(data)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        found = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise InputError(f"it holds a record that is not laid out as ours are ({found})\n  {ANOTHER_COPY}") from None
    config = parse_config({"data_dir": str(folder)}, folder, str(path))
    with closing(Run(data)) as run:
        with progress.task("Rebuilding its tables"):
            results = attempt_each(config, run, nodes_of(config))
        if failure := next((result.error for result in results.values() if result.error), None):
            raise InputError(
                f"its tables cannot be rebuilt: {failure.splitlines()[0].replace(f'{folder}/', '')}\n"
                f"  It was made with medqa-pipeline {manifest.release}. Use that release, or ask for another copy."
            )
        yield manifest, Scope.of(config, run)


def _check(data: DataFolder) -> None:
    verified = verify(data)
    if verified.problems or verified.torn:
        problem = next(iter(verified.problems), "a line is unfinished").replace(f"{data.root}/", "")
        raise InputError(f"it is damaged: {problem}\n  {ANOTHER_COPY}")
    for record in journal.Tail(data.archive / "history").new_records():
        if record["kind"] not in _KINDS:
            raise InputError(f"its history has an event of the kind {record['kind']}\n  Upgrade medqa-pipeline.")
        event = _KINDS[record["kind"]].validate_json(orjson.dumps(record), strict=True)
        names = [(record[name], form) for name, form in _NAMES.items() if record.get(name)]
        names += [(sha256, parcel.SHA256) for _, _, sha256 in record.get("files", ())]
        # Publishing would make a provider for a model as the first release recorded it.
        is_old = isinstance(event, ModelAsked) and (event.judge or not event.shaping)
        if is_old or not is_inert(record.get("settings", {})) or not all(re.fullmatch(f, n) for n, f in names):
            about = record.get("model") or record.get("benchmark")
            raise InputError(f"what it says of {about} names something to open or to run\n  {ANOTHER_COPY}")
