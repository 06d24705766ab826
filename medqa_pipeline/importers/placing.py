"""Giving each item at most one of the saved replies, and accounting for the rest."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.importers.matching import Match, Matcher


class Placed(NamedTuple):
    entry: Entry
    match: Match
    file: int


class Placing:
    """`placed` is by item, condition and draw."""

    def __init__(self, items: Path) -> None:
        self._matcher, self._file = Matcher(items), 0
        self.items = self._matcher.items
        self.placed: dict[tuple[int, str, int], Placed] = {}
        self.unmatched: list[str] = []

    def add(self, name: str, condition: str, entries: Iterable[Entry]) -> str | None:
        """If nothing in the file matches, returns why."""
        self._file += 1
        found, missed = [], []
        for entry in entries:
            if isinstance(matches := self._matcher.match(entry), str):
                missed.append(f"{entry.place}: {matches}")
            else:
                found.append((replace(entry, texts=(), options=(), prompt=""), matches))
        # A question may read the same in two languages. The rest of its file then says which it is.
        languages = {self.items[matches[0].item].language for _, matches in found if len(matches) == 1}
        ambiguous = 0
        for entry, matches in found:
            fitting = [one for one in matches if {self.items[one.item].language} == languages] or matches
            if len({self.items[match.item] for match in fitting}) == 1:
                self._place(entry, fitting, condition)
            else:
                ambiguous += 1
                missed.append(f"{entry.place}: it fits {len(matches)} items; add their ids, questions or languages")
        if len(found) == ambiguous:
            return missed[0] if missed else f"{name} has no rows"
        self.unmatched += missed
        return None

    def _place(self, entry: Entry, repeats: list[Match], condition: str) -> None:
        match = next((one for one in repeats if (one.item, condition, entry.draw) not in self.placed), repeats[0])
        trial, new = (match.item, condition, entry.draw), Placed(entry, match, self._file)
        earlier = self.placed.setdefault(trial, new)
        is_another_sample = earlier.file == new.file and earlier.entry.id != entry.id
        if earlier.match.evidence[:2] != match.evidence[:2] or is_another_sample:
            self.placed[trial], other = sorted([earlier, new], key=lambda one: one.match.evidence, reverse=True)
            self.unmatched.append(f"{other.entry.place}: {self.placed[trial].entry.place} answers its item")
        elif earlier.entry.reply is None:
            self.placed[trial] = new
        elif entry.reply not in (None, earlier.entry.reply):
            raise InputError(
                f"{earlier.entry.place} and {entry.place} give different replies to one item\n"
                f"  Let `files.{condition}` name the files of one run."
            )
