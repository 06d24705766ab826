"""A model's replies: its archived plan, joined with what the archive holds. No provider is needed from here on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.core.prompts import MAIN_DRAW, Condition
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.core.steps import ROWS_NAMED, Check, Findings
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.images import Images
from medqa_pipeline.prompting.controls import shortfall_warnings, why_not_asked
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.parquet import REPLY_ROWS, read_columns, read_rows, write_rows
from medqa_pipeline.storage.plans import StoredReplies

_NOTABLE_SHARE = 0.1


class Replies(CachedResult):
    @property
    def table(self) -> Path:
        return self.folder / "replies.parquet"


@dataclass(frozen=True)
class Part:
    """Some of a model's draws. Nights are scored in parts, so that a new night leaves the old ones alone.

    `draws` has for each draw the digests of the panels that it asked, or None if it is of all items. `panels` has the
    ids of each panel's items.
    """

    name: str
    draws: dict[str, set[str] | None]
    panels: dict[str, list[str]]

    @property
    def cache_key(self) -> object:
        return list(self.draws.items())


def write_replies(
    out: Path, images: Images, conditions: list[Condition], circular: bool, part: Part, stored: StoredReplies | None
) -> Findings:
    """Write a row for each trial: its reply, or the outcome that says why it has none."""
    requests, outcomes = stored.plan.requests() if stored else {}, Counter[str]()
    askable = list(zip(*read_columns(images.askable, "item_id", "question", "has_images"), strict=True))
    orders, noted = (stored.plan.orders(), stored.plan.notes()) if stored else ({}, {})

    def trials() -> Iterator[Row]:
        for draw, panels in part.draws.items():
            panel = panels and {item_id for digest in panels for item_id in part.panels[digest]}
            for item, (item_id, question, has_images) in enumerate(askable):
                for condition in conditions if panel is None or item_id in panel else ():
                    hashes = requests.get((question, condition), [None])
                    unasked = Outcome.NOT_ASKED if has_images or condition != "with_image" else Outcome.IMAGE_MISSING
                    row = {"item": item, "condition": condition, "draw": draw, "outcome": unasked}
                    if hashes == [None] and (note := noted.get((question, condition))):
                        row["error"] = why_not_asked(note)
                    for rotation, sha256 in enumerate(hashes if circular and draw == MAIN_DRAW else hashes[:1]):
                        order = orders.get((question, rotation))
                        yield row | {"rotation": rotation, "request_sha256": sha256, "order": order}

    def counted() -> Iterator[Row]:
        for row in stored.with_replies(trials()) if stored else trials():
            outcomes[row["outcome"] or "replies"] += row["draw"] == MAIN_DRAW
            yield row

    write_rows(out / "replies.parquet", REPLY_ROWS, counted())
    facts = {name: outcomes[name] for name in ("replies", "failed", "image_missing", "not_asked")}
    if MAIN_DRAW not in part.draws:
        return Findings(facts)
    amiss = shortfall_warnings(
        (item_id, noted[question, condition])
        for item_id, question, _ in (askable if noted else ())
        for condition in conditions
        if (question, condition) in noted
    )
    return Findings(facts, [*amiss, *reply_checks(out / "replies.parquet", bool(stored and stored.wants_logprobs))])


class Tally(NamedTuple):
    """A model's trials on a benchmark, less those that cannot be asked. `lacking` counts only the selected ones."""

    total: int
    replied: int
    waiting: int
    lacking: int

    def describe(self) -> str:
        if self.replied == self.total:
            return f"complete: {self.total:,} replies"
        return f"{self.replied:,} of {self.total:,} replies" + f"; {self.waiting:,} wait in a batch" * bool(
            self.waiting
        )


def tally(replies: Replies, selected: set[int] | None) -> Tally:
    """Count the replies by what became of them.

    `selected` holds the places of the selected items, or is None for all.
    """
    total = replied = waiting = lacking = 0
    for item, outcome, error in zip(*read_columns(replies.table, "item", "outcome", "error"), strict=True):
        if outcome is None:
            replied += 1
        elif error and error.startswith(WAITING):
            waiting += 1
        elif outcome == Outcome.IMAGE_MISSING or (outcome == Outcome.NOT_ASKED and error):
            continue
        else:
            lacking += selected is None or item in selected
        total += 1
    return Tally(total, replied, waiting, lacking)


def reply_checks(replies: Path, wants_logprobs: bool = False) -> list[Check]:
    """Return the warnings about a model's replies as a whole, which no single reply shows."""
    names, waiting, given, thinking = Counter[str](), 0, 0, 0
    for row in read_rows(replies, ["served_model", "error", "finish", "reply"]):
        waiting += (row["error"] or "").startswith(WAITING)
        given += row["finish"] is not None
        thinking += row["finish"] == "length" and not row["reply"].strip()
        if row["served_model"]:
            names[row["served_model"]] += 1
    checks = []
    if len(names) > 1:
        rows = [f"{name}: {count:,} of the replies" for name, count in names.most_common(ROWS_NAMED)]
        named = ", ".join(name for name, _ in names.most_common(3)) + ", ..." * (len(names) > 3)
        message = (
            f"The server gave these replies under {len(names):,} model names ({named}), so the figures may mix models. "
            "A new `identity` asks all of them again."
        )
        checks.append(Check("replies", "one_served_model", "warning", False, message, len(names), rows))
    if thinking > given * _NOTABLE_SHARE:
        message = f"{thinking:,} of {given:,} replies used up their tokens before any answer. Raise `max_tokens`."
        checks.append(Check("replies", "room_to_answer", "warning", False, message, thinking))
    if wants_logprobs:
        rows_read = read_rows(replies, ["reply", "logprobs"])
        if lacking := sum(bool(row["reply"]) and not row["logprobs"] for row in rows_read):
            message = (
                f"{lacking:,} of {given:,} replies came without the `logprobs` that were asked for, and have no "
                "confidence. Use a server and a model that return them."
            )
            checks.append(Check("replies", "logprobs_returned", "warning", False, message, lacking))
    if waiting:
        message = f"{waiting:,} of its replies wait in a batch. The next run collects them, as does `medqa ui`."
        checks.append(Check("replies", "batches_collected", "warning", False, message, waiting))
    return checks
