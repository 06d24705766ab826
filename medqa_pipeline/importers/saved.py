"""The records that every importer reads and yields, and the extracts of them that bundles carry."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from medqa_pipeline.core.errors import InputError

_OPENING = b'{"extract_of": "'


@dataclass(frozen=True)
class SavedFile:
    """A stored file of replies, with its settings. Reading it appends to `notes` what the user should know."""

    path: Path
    name: str
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    encoding: str | None = None
    scorer: str | None = None
    notes: list[str] = field(default_factory=list)

    def choose_scorer(self, names: Iterable[str]) -> str | None:
        """Return the name of the scorer whose grades count as the log's own."""
        known = list(dict.fromkeys(names))
        if self.scorer and self.scorer not in known:
            raise InputError(
                f"{self.name} was not graded by {self.scorer}\n  Remove `scorer`, or choose among: {', '.join(known)}."
            )
        if not self.scorer and len(known) > 1:
            self.notes.append(
                f"{self.name} was graded by {', '.join(known)}; the first is used, unless `scorer` is set"
            )
        return self.scorer or next(iter(known), None)


@dataclass(slots=True)
class SavedReply:
    """One reply from a saved file; `reply` is None for a failed call.

    Letters and likelihoods are in the order shown.
    """

    place: str
    reply: str | None
    id: str = ""
    is_log: bool = False
    """A log numbers its samples in its own way, so its id only breaks ties."""
    texts: Sequence[str] = ()
    """Any of these may be the question, or hold it."""
    options: Sequence[str] = ()
    prompt: str = ""
    language: str = ""
    numbered: bool = False
    draw: int = 0
    ending: str = "stop"
    """The source's word for how the generation ended."""
    error: str = ""
    choice: str | None = None
    correct: bool | None = None
    likelihoods: Sequence[float] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """Further columns of `scores`."""
    unmatched: str = ""
    """Why it fits no item. Of such a reply, an extract keeps only this and its place."""


def text_in(content: Any) -> str:
    """Return the text of a chat message's content, which is a string or a list of parts."""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or () if "text" in part)


def original_of(path: Path) -> str | None:
    """Return the hash of the file that this is an extract of, or None if it is no extract."""
    with path.open("rb") as file:
        return file.read(64).decode(errors="replace") if file.read(len(_OPENING)) == _OPENING else None


def read_extract(file: SavedFile) -> Iterator[SavedReply]:
    with file.path.open("rb") as lines:
        file.notes.extend(json.loads(next(lines))["notes"])
        yield from (SavedReply(**json.loads(line)) for line in lines)


def write_extract(original: str, notes: list[str], kept: Iterable[SavedReply]) -> bytes:
    """Return an extract: the replies of one file to one benchmark, as JSON Lines.

    A bundle carries it in the file's place, since the file may hold replies to private questions and local paths.
    """
    lines = [{"extract_of": original, "notes": notes}, *map(asdict, kept)]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
