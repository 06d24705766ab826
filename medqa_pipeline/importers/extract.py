"""An extract: what one file says of one benchmark, as JSON Lines of entries. A bundle carries it in the file's place.

The file itself may hold replies to private questions, and the paths and arguments of the tool that wrote it.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from medqa_pipeline.importers.entry import Entry, SavedFile

_OPENING = b'{"extract_of": "'


def original_of(path: Path) -> str | None:
    """The hash of the file that this is an extract of, if it is one."""
    with path.open("rb") as file:
        return file.read(64).decode(errors="replace") if file.read(len(_OPENING)) == _OPENING else None


def entries(file: SavedFile) -> Iterator[Entry]:
    with file.path.open("rb") as lines:
        file.notes.extend(json.loads(next(lines))["notes"])
        yield from (Entry(**json.loads(line)) for line in lines)


def written(original: str, notes: list[str], kept: Iterable[Entry]) -> bytes:
    lines = [{"extract_of": original, "notes": notes}, *map(asdict, kept)]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
