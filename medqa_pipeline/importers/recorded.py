"""Replies that other tools saved: VLMEvalKit's sheets, and plain tables of item id and reply."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.config import ModelSettings
from medqa_pipeline.core.checks import warning
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.inputs.sources import local_path
from medqa_pipeline.inputs.tables import Cells, TableFile, text_of
from medqa_pipeline.storage.manifests import Made
from medqa_pipeline.storage.parquet import read_rows, write_rows
from medqa_pipeline.storage.schemas import REPLY_ROWS
from medqa_pipeline.storage.store import Store

_IDS = ("item_id", "id", "index", "question_id", "qid")
_REPLIES = ("prediction", "reply", "response", "output", "completion")
_CHOICES = ("extracted", "choice")
# How VLMEvalKit writes a call that failed.
_FAILURE = "Failed to obtain answer via API"


def store_recorded(store: Store, settings: ModelSettings) -> list[list[str]]:
    """Keep a copy of each file. Returns its condition, name and hash."""
    files = []
    for condition, patterns in settings.files.items():
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            path = local_path(pattern)
            found = [path] if path.is_file() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
            if not (paths := [path for path in found if path.is_file() and not path.name.startswith("~$")]):
                raise InputError(f"no file matches {pattern}\n  Correct `files.{condition}`.")
            files += [[condition, path.name, store.add_file(str(path))] for path in paths]
    store.digests.save()
    return files


def read_recorded(folder: Path, store: Store, items: Path, files: list[list[str]], conditions: list[Condition]) -> Made:
    """Write `replies.parquet`: a row for each item under each condition."""
    matcher, unmatched = _Matcher(items), []
    replies: dict[tuple[int, str], dict[str, Any]] = {}
    for condition, name, sha256 in files:
        for place, cells in _rows(store, name, sha256):
            item, reply = matcher.match(cells), _reply(cells, place)
            if isinstance(item, str):
                unmatched.append(f"{place}: {item}")
            elif (earlier := replies.get((item, condition))) is None or earlier.get("outcome"):
                replies[item, condition] = reply
            elif reply.get("reply") not in (None, earlier["reply"]):
                raise InputError(
                    f"{earlier['recorded_at']} and {place} give different replies to one item\n"
                    f"  Let `files.{condition}` name the files of one run."
                )
    if unmatched and not replies:
        raise InputError(
            "\n  ".join(["no recorded reply matches an item:", *unmatched[:3], "Check `files` and `benchmarks`."])
        )
    rows = (
        {"item": item, "condition": condition, "draw": MAIN_DRAW, "rotation": 0}
        | replies.get((item, condition), {"outcome": Outcome.NOT_ASKED})
        for item in range(matcher.items)
        for condition in conditions
    )
    write_rows(folder / "replies.parquet", REPLY_ROWS, rows)
    check = warning("replies", "rows_match", "recorded rows match no item, and are not scored", unmatched)
    return Made(checks=[check])


def _rows(store: Store, name: str, sha256: str) -> Iterator[tuple[str, Cells]]:
    def is_header(names: list[str]) -> bool:
        return bool(set(names) & set(_IDS) and set(names) & set(_REPLIES))

    if not store.has(sha256):
        raise InputError(f"the stored copy of {name} is missing or damaged\n  `medqa run` stores it again.")
    needed = "It needs the columns `item_id` and `reply`, or VLMEvalKit's `index`, `question` and `prediction`."
    for number, cells in TableFile(store.path(sha256), name, is_header, needed).rows():
        if not set(cells) & set(_IDS) or not set(cells) & {*_REPLIES, "error"}:
            raise InputError(f"{name}, row {number} has no id or no reply\n  {needed}")
        yield f"{name}, row {number}", cells


def _verbatim(cells: Cells, names: tuple[str, ...]) -> str | None:
    value = next((cells[name] for name in names if name in cells), None)
    return value if value is None or isinstance(value, str) else text_of(value)


def _reply(cells: Cells, place: str) -> dict[str, Any]:
    reply, is_sheet = _verbatim(cells, _REPLIES), "prediction" in cells
    row: dict[str, Any] = {"recorded_at": place}
    if set(cells) & set(_CHOICES):
        row["recorded_choice"] = _verbatim(cells, _CHOICES) or ""
    elif is_sheet:
        row["recorded_choice"] = reply or ""
    error = text_of(cells.get("error"))
    if (reply or "").startswith(_FAILURE) or (error and not reply) or (reply is None and not is_sheet):
        return row | {"outcome": Outcome.FAILED, "error": error or reply or "no reply was recorded"}
    return row | {"reply": reply or "", "finish": "length" if cells.get("finish_reason") == "length" else "stop"}


def _plain(value: Any) -> str:
    """Spreadsheets change white space and drop control characters."""
    return re.sub(r"[\s\x00-\x1f]+|_x00[01][0-9A-F]_", "", text_of(value))


class _Matcher:
    """Finds a row's item by its id and its question, never by its place."""

    def __init__(self, items: Path) -> None:
        self._by_item_id: dict[str, list[tuple[int, Cells]]] = {}
        self._by_source_id = defaultdict(list)
        columns = ["item_id", "source_id", "language", "question", "options"]
        for n, item in enumerate(read_rows(items, columns)):
            self._by_item_id[item["item_id"]] = [(n, item)]
            self._by_source_id[item["source_id"]].append((n, item))
        self.items = len(self._by_item_id)

    def match(self, cells: Cells) -> int | str:
        """The item's place, or why there is none."""
        stated = next(text_of(cells[name]) for name in _IDS if name in cells)
        found = self._by_item_id.get(stated) or self._by_source_id.get(stated)
        if not found:
            return f"no item has the id {stated[:80]}"
        if question := _plain(cells.get("question")):
            found = [(n, item) for n, item in found if _plain(item["question"]) == question]
            if not found:
                return f"the question of id {stated} is not the benchmark's"
        if len(found) > 1 and (language := text_of(cells.get("language"))):
            found = [(n, item) for n, item in found if item["language"] == language]
        if "a" in cells and "b" in cells:
            shown = [text for letter in "abcdefghij" if (text := _plain(cells.get(letter)))]
            same = [(n, item) for n, item in found if list(map(_plain, item["options"])) == shown]
            if not same and any(sorted(map(_plain, item["options"])) == sorted(shown) for _, item in found):
                return f"the options of id {stated} were shown in another order"
            found = same or found
        return found[0][0] if len(found) == 1 else f"the id {stated} fits {len(found)} items; add the question's text"
