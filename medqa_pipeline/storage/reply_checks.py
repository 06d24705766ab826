"""Warnings about a model's replies as a whole, which no single reply shows."""

from collections import Counter
from pathlib import Path

from medqa_pipeline.core.checks import ROWS_NAMED, Check
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.storage.parquet import read_rows

_NOTABLE_SHARE = 0.1


def reply_checks(replies: Path, wants_logprobs: bool = False) -> list[Check]:
    """Those that fail, of a file of reply rows."""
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
