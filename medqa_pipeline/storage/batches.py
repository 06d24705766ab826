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

# The fields that have other names in the archive's format.
_STORED_AS = {"archive_folder": "shelf", "settings_hash": "asker"}


@dataclass(frozen=True)
class Batch:
    """A batch of requests. `token` is our name for it, and `id` the vendor's, once that is known.

    It was submitted for `model` on `benchmark`, by a run with this `label` and `limit`. `settings` are those of the
    model that is asked, which may be the judge. `requests` has each one's hash, draw and highest possible cost.
    """

    token: str
    archive_folder: str
    benchmark: str
    model: str
    label: str | None
    limit: int | None
    account: str
    settings_hash: str
    at: str
    settings: dict[str, Any] = field(repr=False)
    requests: list[tuple[str, str, float]] = field(repr=False)
    id: str | None = None

    @property
    def name(self) -> str:
        return self.id or self.token


def batch_folder(data: DataFolder, archive_folder: str, token: str = "") -> Path:
    """Return a batch's folder. It holds a journal of the requests too, so collecting needs no question and no image."""
    return data.archive / "batches" / archive_folder / token


def batch_files(data: DataFolder, archive_folder: str = "*") -> list[Path]:
    return sorted(data.archive.glob(f"batches/{archive_folder}/*/batch.json"))


def open_batches(data: DataFolder, archive_folder: str = "*") -> list[Batch]:
    """Return the batches that have not been collected, oldest first."""
    found = []
    for path in batch_files(data, archive_folder):
        try:
            stored = orjson.loads(path.read_bytes())
            found.append(Batch(**{name: stored[_STORED_AS.get(name, name)] for name in Batch.__match_args__}))
        except FileNotFoundError:
            continue  # It has just been collected.
        except (ValueError, TypeError, KeyError):
            raise InputError(
                f"{path} is damaged\n  Restore it, or remove its folder to ask its requests again."
            ) from None
    return sorted(found, key=lambda batch: batch.at)


def save_batch(data: DataFolder, batch: Batch) -> None:
    with (
        replacing(batch_folder(data, batch.archive_folder, batch.token) / "batch.json") as aside,
        aside.open("wb") as file,
    ):
        file.write(orjson.dumps({_STORED_AS.get(name, name): value for name, value in vars(batch).items()}))
        file.flush()
        os.fsync(file.fileno())


def remove_batch(folder: Path) -> None:
    (folder / "batch.json").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
