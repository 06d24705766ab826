"""The batches that a vendor may hold for us. Each has a folder in the archive until it has been collected.

The folder is written before the batch is submitted, so that no kill can leave a batch that we pay for and do not know of.
"""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.paths import DataFolder


@dataclass(frozen=True)
class Batch:
    """`token` is our name for it, and `id` the vendor's, once that is known.

    It was submitted for `model` on `benchmark`, by a run with this `label` and `limit`. `settings` are those of the model
    that is asked, which may be the judge. `requests` has each one's hash and draw, and the most that it can cost.
    `shelf` and `asker` are the stored names of the identity's `archive_folder` and `settings_hash`.
    """

    token: str
    shelf: str
    benchmark: str
    model: str
    label: str | None
    limit: int | None
    account: str
    asker: str
    at: str
    settings: dict[str, Any] = field(repr=False)
    requests: list[tuple[str, str, float]] = field(repr=False)
    id: str | None = None

    @property
    def name(self) -> str:
        return self.id or self.token


def folder_of(data: DataFolder, archive_folder: str, token: str = "") -> Path:
    """A batch's folder also holds a journal of its requests, so that collecting needs no question and no image."""
    return data.archive / "batches" / archive_folder / token


def listings(data: DataFolder, archive_folder: str = "*") -> list[Path]:
    return sorted(data.archive.glob(f"batches/{archive_folder}/*/batch.json"))


def open_batches(data: DataFolder, archive_folder: str = "*") -> list[Batch]:
    """Oldest first."""
    found = []
    for path in listings(data, archive_folder):
        try:
            found.append(Batch(**orjson.loads(path.read_bytes())))
        except FileNotFoundError:
            continue  # It has just been collected.
        except (ValueError, TypeError):
            raise InputError(
                f"{path} is damaged\n  Restore it, or remove its folder to ask its requests again."
            ) from None
    return sorted(found, key=lambda batch: batch.at)


def keep(data: DataFolder, batch: Batch) -> None:
    with replacing(folder_of(data, batch.shelf, batch.token) / "batch.json") as aside, aside.open("wb") as file:
        file.write(orjson.dumps(batch))
        file.flush()
        os.fsync(file.fileno())


def discard(folder: Path) -> None:
    (folder / "batch.json").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
