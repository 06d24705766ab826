"""One model's replies, stored under (request hash, draw), and the errors met while asking for them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from medqa_pipeline.storage import journal
from medqa_pipeline.storage.journal import Journal, Record
from medqa_pipeline.storage.paths import DataFolder

Key = tuple[str, str]
# When it was written, the file, and the line's bounds. The least of these settles duplicates.
_Place = tuple[str, Path, int, int]


class ReplyArchive:
    """`shelf` names a provider, endpoint and model, so that reading one model's replies reads no other's."""

    def __init__(self, data: DataFolder, shelf: str) -> None:
        self.shelf = shelf
        self._replies = data.archive / "replies" / shelf
        self._errors = data.archive / "errors" / shelf
        self._reply_writer, self._error_writer = Journal(self._replies), Journal(self._errors)
        self._places: dict[Key, _Place] = {}
        self._read_to: dict[Path, int] = {}

    def add_reply(self, record: Record) -> None:
        self._note(record, *self._reply_writer.append(record))

    def add_error(self, record: Record) -> None:
        self._error_writer.append(record)

    def close(self) -> None:
        """Put what was added on the disk. Adding more starts new files."""
        self._reply_writer.close()
        self._error_writer.close()

    def state(self) -> list[tuple[str, int, int]]:
        """Changes whenever what is stored does."""
        files = [*journal.journals(self._replies), *journal.journals(self._errors)]
        return [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]

    def refresh(self) -> None:
        """Learn of the replies written since the last call."""
        for path in journal.journals(self._replies):
            for start, end, record in journal.read(path, self._read_to.get(path, 0)):
                self._note(record, path, start, end)

    def _note(self, record: Record | None, path: Path, start: int, end: int) -> None:
        self._read_to[path] = end
        if record is not None:
            key, place = (record["request_sha256"], record["draw"]), (record["at"], path, start, end)
            if key not in self._places or place < self._places[key]:
                self._places[key] = place

    def __contains__(self, key: Key) -> bool:
        return key in self._places

    def fetch(self, keys: Iterable[Key]) -> dict[Key, Record]:
        """The stored records among `keys`, as of the last refresh."""
        found = {}
        wanted = sorted((self._places[key], key) for key in set(keys) if key in self._places)
        for path, group in groupby(wanted, key=lambda entry: entry[0][1]):
            with path.open("rb") as file:
                for (_, _, start, end), key in group:
                    file.seek(start)
                    if (record := journal.parse(file.read(end - start))) is not None:
                        found[key] = record
        return found

    def records(self) -> Iterator[Record]:
        return journal.records(self._replies)

    def errors(self) -> dict[Key, str]:
        """The last error of each request that ever had one."""
        ordered = sorted(journal.records(self._errors), key=lambda record: record["at"])
        return {(record["request_sha256"], record["draw"]): record["error"] for record in ordered}
