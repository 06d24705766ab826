"""Giving each item at most one of the saved replies, and accounting for the rest."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.importers.entry import Entry
from medqa_pipeline.importers.matching import Match, Matcher


class Placed(NamedTuple):
    entry: Entry
    match: Match
    file: int


class MatchedFile(NamedTuple):
    """A file's replies with the items that each fits, and why each of the others fits none."""

    name: str
    condition: str
    found: list[tuple[Entry, list[Match]]]
    missed: list[str]

    @property
    def share(self) -> float:
        return len(self.found) / (len(self.found) + len(self.missed))


def _logs_of_other_benchmarks(files: list[MatchedFile], item_count: int) -> set[int]:
    """The indexes of logs that match only because their benchmark shares questions with this one, as MMLU-Pro does."""
    logs = {
        n: {matches[0].item for _, matches in file.found}
        for n, file in enumerate(files)
        if file.found and file.found[0][0].is_log
    }
    others = set()
    for condition in {file.condition for file in files}:
        shares = {n: files[n].share for n in logs if files[n].condition == condition}
        # Another log answers some of the same items and more besides, and a greater share of it fits.
        others |= {
            n
            for n, rival in permutations(shares, 2)
            if shares[rival] > shares[n] and logs[rival] & logs[n] and logs[rival] - logs[n]
        }
        # Logs that barely fit, beside one that does, are kept only if the benchmark is largely a sample of them.
        stray = [n for n in shares if shares[n] < 0.2]
        if max(shares.values(), default=0) >= 0.9 and len({item for n in stray for item in logs[n]}) < item_count / 2:
            others.update(stray)
    return others


class Placing:
    """`placed` is by item, condition and draw."""

    def __init__(self, items: Path, annulled: Collection[str] = ()) -> None:
        self._matcher, self._annulled = Matcher(items), annulled
        self.items = self._matcher.items
        self.placed: dict[tuple[int, str, int], Placed] = {}
        self.unmatched: list[str] = []
        self.by_number_alone: str | None = None
        """The place of a reply that only a row number ties to its item, and that other benchmarks may fit too."""

    def match(self, name: str, condition: str, entries: Iterable[Entry]) -> MatchedFile:
        found, missed = [], []
        for entry in entries:
            if isinstance(matches := self._matcher.match(entry), str):
                missed += [] if entry.id.removesuffix(".0") in self._annulled else [f"{entry.place}: {matches}"]
            else:
                if not entry.texts and re.fullmatch(r"\d{1,5}(\.0)?", entry.id):
                    self.by_number_alone = self.by_number_alone or entry.place
                found.append((replace(entry, texts=(), options=(), prompt=""), matches))
        # A question may read the same in two languages. The rest of its file then says which it is.
        languages = {self.items[matches[0].item].language for _, matches in found if len(matches) == 1}
        file = MatchedFile(name, condition, [], missed)
        for entry, matches in found:
            fitting = [one for one in matches if {self.items[one.item].language} == languages] or matches
            if len({self.items[match.item] for match in fitting}) == 1:
                file.found.append((entry, fitting))
            else:
                missed.append(f"{entry.place}: it fits {len(matches)} items; add their ids, questions or languages")
        return file

    def place(self, files: list[MatchedFile]) -> list[str | None]:
        """Give the files' replies to their items. Returns why each file is not used, or None where it is."""
        others = _logs_of_other_benchmarks(files, len(self.items))
        reasons: list[str | None] = []
        for n, file in enumerate(files):
            if n in others:
                reasons.append(f"{file.name} is of other questions, though it shares {len(file.found):,} with these")
            elif not file.found:
                reasons.append(file.missed[0] if file.missed else f"{file.name} has no rows")
            else:
                for entry, fitting in file.found:
                    self._place(entry, fitting, file.condition, n)
                self.unmatched += file.missed
                reasons.append(None)
        return reasons

    def _place(self, entry: Entry, repeats: list[Match], condition: str, file: int) -> None:
        match = next((one for one in repeats if (one.item, condition, entry.draw) not in self.placed), repeats[0])
        trial, new = (match.item, condition, entry.draw), Placed(entry, match, file)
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
