"""Plans: the request hash of each question that a model was asked, by which its replies are found again.

A plan names a question by its hash and not by its item, so that it holds for as long as the question does.
"""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import tee
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import orjson
import pyarrow as pa

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.replies import Prices
from medqa_pipeline.storage.archive import ReplyArchive
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.files import replacing
from medqa_pipeline.storage.journal import Record
from medqa_pipeline.storage.parquet import read_columns, write_rows
from medqa_pipeline.storage.paths import DataFolder

# Without an image that it needs, a trial has no request. `order` holds the option in each place, if they were shuffled.
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("item_id", "question", "condition", "request_sha256")]
    + [("rotation", pa.int8()), ("bucket", pa.int8()), ("input_tokens", pa.int32())]
    + [("order", pa.list_(pa.int8())), ("note", pa.string())]
)


def question_digest(question: Question) -> str:
    return hashlib.sha256(orjson.dumps(question.as_stated())).hexdigest()[:24]


def archive_plan(data: DataFolder, file: Path) -> str:
    """Copy the plan into the archive. Returns its hash."""
    sha256 = file_sha256(file)
    if not is_whole(data, sha256):
        with replacing(data.plan(sha256)) as aside:
            shutil.copyfile(file, aside)
    return sha256


def archive_plan_rows(data: DataFolder, rows: list[Row]) -> str:
    """Archive a plan of these rows. Returns its hash."""
    with NamedTemporaryFile() as file:
        write_rows(Path(file.name), SCHEMA, rows)
        return archive_plan(data, Path(file.name))


def is_whole(data: DataFolder, sha256: str) -> bool:
    return data.plan(sha256).exists() and file_sha256(data.plan(sha256)) == sha256


class Plan:
    """The requests of one archived plan, or of several together."""

    def __init__(self, data: DataFolder, *digests: str) -> None:
        self.digests, self._paths = digests, list(map(data.plan, digests))
        if lost := [data.plan(sha256) for sha256 in digests if not is_whole(data, sha256)]:
            raise InputError(f"{lost[0]} is missing or damaged\n  `medqa run` writes it again, and asks nothing twice.")

    def _rows(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        for path in self._paths:
            yield from zip(*read_columns(path, *columns), strict=True)

    @cached_property
    def hashes(self) -> set[str]:
        return {sha256 for path in self._paths for sha256 in read_columns(path, "request_sha256")[0] if sha256}

    def requests(self) -> dict[tuple[str, str], list[str | None]]:
        """Return, by question and condition, the request hash of each rotation."""
        found: dict[tuple[str, str], list[str | None]] = defaultdict(list)
        for question, condition, rotation, sha256 in self._rows("question", "condition", "rotation", "request_sha256"):
            found[question, condition][rotation : rotation + 1] = [sha256]
        return found

    def by_question(self) -> dict[str, str]:
        """The request of each question, for a judge's plans, where neither conditions nor rotations matter."""
        return dict(self._rows("question", "request_sha256"))

    def orders(self) -> dict[tuple[str, int], list[int]]:
        """Return, by question and rotation, the options' order where they were shuffled."""
        return {(question, n): order for question, n, order in self._rows("question", "rotation", "order") if order}

    def notes(self) -> dict[tuple[str, str], str]:
        """Return, by question and condition, why a protocol could not be applied in full."""
        rows = self._rows("question", "condition", "note")
        return {(question, condition): note for question, condition, note in rows if note}


@dataclass(frozen=True)
class StoredReplies:
    """What the archive holds for a plan, in these draws."""

    plan: Plan
    draws: list[str]
    archive: ReplyArchive
    prices: Prices
    wants_logprobs: bool = False

    @cached_property
    def cache_key(self) -> object:
        return [self.plan.digests, self.archive.state(self.plan.hashes, self.draws), self.prices, self.wants_logprobs]

    def with_replies(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield each row with the columns of its reply or its failure, if it has either."""
        rows, ahead = tee(rows)
        keys = (self.archive.stored_key((row["request_sha256"], row["draw"])) for row in ahead)
        for row, record in zip(rows, self.archive.fetch(keys), strict=True):
            if record is not None:
                yield row | self._columns(record)
            else:
                yield row | self.archive.absence((row["request_sha256"], row["draw"]))

    def _columns(self, record: Record) -> dict[str, Any]:
        reply = record["reply"]
        return {
            **reply,
            "request_sha256": record["request_sha256"],
            "outcome": None,
            "reply": reply["text"],
            "cost": self.prices.of(record),
            "latency": record["latency"],
            "sent_images": [image["sent_sha256"] for image in record["images"]],
            "asked_at": record["at"],
            "run_id": record["run_id"],
        }
