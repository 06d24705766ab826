"""Importing saved replies of any format as a model's rows on a benchmark."""

import glob
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path
from typing import Any, NamedTuple

from medqa_pipeline.config.models import RecordedSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.replies import ending_by
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.core.steps import Check, Findings, warning
from medqa_pipeline.importers import inspect_ai, lm_eval, table
from medqa_pipeline.importers.matching import Match, Matcher, ShownOptions
from medqa_pipeline.importers.saved import SavedFile, SavedReply, original_of, read_extract
from medqa_pipeline.importers.table import with_vlmevalkit_grading
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.snapshot import local_path
from medqa_pipeline.inputs.tables import JSON, json_values
from medqa_pipeline.inputs.text import kind_of
from medqa_pipeline.storage.events import RecordedFile
from medqa_pipeline.storage.parquet import REPLY_ROWS, write_rows
from medqa_pipeline.storage.store import Store

MISFIT = "misfit"
"""The fact that says why no reply fits the benchmark, if none does."""
FILES = "files"
"""The fact that says, by each file's hash, why nothing in it fits, or else None."""
_BY_NUMBER = "matched_by_number"
_PICKED = re.compile(r"\(?[A-Z]\)?(?:, ?\(?[A-Z]\)?)*")


class Placed(NamedTuple):
    entry: SavedReply
    match: Match
    file: int


class MatchedFile(NamedTuple):
    """A file's replies with the items that each fits, and why each of the others fits none."""

    name: str
    condition: str
    found: list[tuple[SavedReply, list[Match]]]
    missed: list[str]

    @property
    def share(self) -> float:
        return len(self.found) / (len(self.found) + len(self.missed))


def _logs_of_other_benchmarks(files: list[MatchedFile], item_count: int) -> set[int]:
    """Return the indexes of logs that match only because their benchmark shares questions with this one."""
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
    """Assigns replies to items. `placed` is keyed by item, condition and draw."""

    def __init__(self, items: Path, annulled: Collection[str] = ()) -> None:
        self._matcher, self._annulled = Matcher(items), annulled
        self.items = self._matcher.items
        self.placed: dict[tuple[int, str, int], Placed] = {}
        self.unmatched: list[str] = []
        self.by_number_alone: str | None = None
        """The place of a reply that only a row number ties to its item, and that other benchmarks may fit too."""

    def match(self, name: str, condition: str, entries: Iterable[SavedReply]) -> MatchedFile:
        """Match one file's replies to items."""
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

    def _place(self, entry: SavedReply, repeats: list[Match], condition: str, file: int) -> None:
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


def store_recorded(store: Store, settings: RecordedSettings) -> list[RecordedFile]:
    """Copy each of the model's files into the store."""
    files = []
    for condition, patterns in settings.files.items():
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            named = local_path(pattern)
            found = [named] if named.is_file() else map(Path, sorted(glob.glob(str(named), recursive=True)))  # noqa: PTH207
            if not (paths := [path for path in found if path.is_file() and not path.name.startswith("~$")]):
                raise InputError(f"no file matches {pattern}\n  Correct `files.{condition}`.")
            for path in paths:
                limits.refuse_large_file(path.name, path.stat().st_size)
                files.append(RecordedFile(condition, path.name, store.add_file(str(path))))
    store.digests.save()
    return files


def read_recorded(
    folder: Path,
    store: Store,
    items: Path,
    files: list[RecordedFile],
    conditions: list[Condition],
    settings: RecordedSettings,
    annulled: list[str],
) -> Findings:
    """Write `replies.parquet`: a row for each item under each condition. If no reply fits, the fact `misfit` says why."""
    placing, notes = Placing(items, annulled), list[str]()
    matched = []
    for condition, name, sha256 in files:
        file = saved_file(store, name, sha256, settings)
        matched.append((original_of(file.path) or sha256, placing.match(name, condition, replies_in(file))))
        notes += file.notes
    reasons = placing.place([one for _, one in matched])
    misfits = {sha256: reason for (sha256, _), reason in zip(matched, reasons, strict=True)}
    if files and not placing.placed:
        write_rows(folder / "replies.parquet", REPLY_ROWS, [])
        return Findings({MISFIT: list(misfits.values())[:3]})

    write_rows(folder / "replies.parquet", REPLY_ROWS, _rows(placing, conditions, settings.numbered))
    altered = [one.entry.place for one in placing.placed.values() if not one.match.evidence.options_fit]
    endings = Counter(one.entry.ending for one in placing.placed.values() if one.entry.reply is not None)
    notes += [
        f"{count:,} replies ended as `{word}`, and are graded as they stand"
        for word, count in endings.items()
        if ending_by(word).finish == "unknown"
    ]
    return Findings(
        {"replies": len(placing.placed), FILES: misfits}
        | ({_BY_NUMBER: placing.by_number_alone} if placing.by_number_alone else {}),
        [
            warning("replies", "rows_match", "recorded rows match no item, and are not scored", placing.unmatched),
            warning("replies", "options_match", "recorded rows list other options, and are read against ours", altered),
            warning("replies", "files_read", "remarks on how the recorded files were read", list(dict.fromkeys(notes))),
        ],
    )


def refuse_ambiguous(facts: dict[str, Any], settings: RecordedSettings, benchmark_count: int) -> None:
    """Refuse replies known only by row numbers, unless it is clear which benchmark they are of."""
    if (place := facts.get(_BY_NUMBER)) and benchmark_count > 1 and not settings.benchmarks:
        raise InputError(
            f"{place} has a number and no question, so it could be of any benchmark\n"
            "  Name its benchmark in the model's `benchmarks`, or add a column of questions."
        )


def unused_files(own: dict[str, Any], everyones: Iterable[dict[str, Any]]) -> list[Check]:
    """Return a warning that names the files that fit no benchmark. One model's logs are often of several."""
    used = {sha256 for facts in everyones for sha256, why in facts.get(FILES, {}).items() if why is None}
    unused = [why for sha256, why in own.get(FILES, {}).items() if sha256 not in used]
    what = "recorded files are of other questions, and are not used"
    return [warning("replies", "files_match", what, unused)] if FILES in own else []


def saved_file(store: Store, name: str, sha256: str, settings: RecordedSettings) -> SavedFile:
    if not store.has(sha256):
        raise InputError(f"the stored copy of {name} is missing or damaged\n  `medqa run` stores it again.")
    columns = {str(role): names for role, names in settings.columns.items()}
    return SavedFile(store.path(sha256), name, columns, settings.encoding, settings.scorer)


def replies_in(file: SavedFile) -> Iterator[SavedReply]:
    """Recognise the file's format, and yield its replies."""
    if original_of(file.path):
        yield from read_extract(file)
        return
    kind = kind_of(file.name)
    values = json_values(file.path, file.name, file.encoding) if kind in JSON else iter(())
    first = next((found.value for found in values), None)
    first = first if isinstance(first, dict) else {}
    is_log = kind == ".eval" or inspect_ai.recognises(first) or lm_eval.recognises(first)
    if not is_log or str(file.columns.get("reply")) in first:
        yield from (with_vlmevalkit_grading(entry, cells) for entry, cells in table.rows(file))
        return
    try:
        if lm_eval.recognises(first):
            yield from lm_eval.entries(file)
        else:
            yield from inspect_ai.entries(file, first) if first else inspect_ai.entries_of_archive(file)
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{file.name} is not laid out as its tool's logs are known to be ({type(error).__name__}: {error})\n"
            '  Use an intact log, or read it as a table: `columns = { question = "...", reply = "..." }`.'
        ) from None


def _rows(placing: Placing, conditions: list[Condition], numbered: bool) -> Iterator[dict[str, Any]]:
    drawn = {(condition, 0) for condition in conditions} | {trial[1:] for trial in placing.placed}
    trials = [trial for condition in conditions for trial in sorted(drawn) if trial[0] == condition]
    for item, (condition, draw) in product(range(len(placing.items)), trials):
        placed = placing.placed.get((item, condition, draw))
        row = _row(placed.entry, placed.match.shown, numbered) if placed else {"outcome": Outcome.NOT_ASKED}
        name = f"{MAIN_DRAW}+{draw}" if draw else MAIN_DRAW
        yield {"item": item, "condition": condition, "draw": name, "rotation": 0} | row


def _row(entry: SavedReply, shown: ShownOptions | None, numbered: bool) -> dict[str, Any]:
    """Return a row of `replies`. The reply stays as written; letters and likelihoods are put into the item's order."""
    order = shown.order if shown and shown.order != sorted(shown.order) else None
    row: dict[str, Any] = {
        "recorded_at": entry.place,
        "recorded_choice": entry.choice,
        "recorded_correct": entry.correct,
    }
    if entry.choice and shown and (order or entry.is_log) and _PICKED.fullmatch(entry.choice.strip()):
        ours = dict(zip(LETTERS, (LETTERS[n] for n in shown.order), strict=False))
        row["recorded_choice"] = ",".join(sorted(ours.get(x, x) for x in re.findall("[A-Z]", entry.choice)))
    ending = ending_by(entry.ending)
    if entry.reply is None:
        row |= {"outcome": Outcome.FAILED, "error": entry.error or "no reply was recorded"}
    elif ending.finish == "aborted":
        row |= {"outcome": Outcome.FAILED, "error": entry.error or ending.error_message}
    elif entry.likelihoods and shown:
        values = [value for _, value in sorted(zip(shown.order, entry.likelihoods, strict=True))]
        row |= {"reply": row["recorded_choice"], "finish": "stop", "likelihoods": values}
    else:
        numbered = numbered or entry.numbered or bool(shown and shown.numbered)
        finish = ending.finish if ending.is_reply else "stop"
        row |= {"reply": entry.reply, "finish": finish, "order": order, "numbered": numbered}
    # A cut reply may end in half of a surrogate pair, which no file can hold.
    return {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in (row | entry.details).items()
    }
