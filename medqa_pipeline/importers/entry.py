"""What every format is read from, and what it gives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medqa_pipeline.core.errors import InputError


@dataclass(frozen=True)
class SavedFile:
    """A stored copy, with what the settings say of it. Reading it adds to `notes` what the user should know."""

    path: Path
    name: str
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    encoding: str | None = None
    scorer: str | None = None
    notes: list[str] = field(default_factory=list)

    def choose_scorer(self, names: Iterable[str]) -> str | None:
        """Which of a log's gradings stands for the source's own."""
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
class Entry:
    """One saved reply. Its letters and likelihoods follow the options as they were shown. None is a failed call."""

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
    """The text of a chat message's content, which is a string or a list of parts."""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or () if "text" in part)
