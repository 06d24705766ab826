"""The item browser's data: a benchmark's sampled items, with their replies."""

from collections.abc import Mapping

import duckdb

from medqa_pipeline.core.reporting import SUSPECT
from medqa_pipeline.report import wording
from medqa_pipeline.report.drift import History
from medqa_pipeline.report.places import Places
from medqa_pipeline.report.published import Published
from medqa_pipeline.report.replies import REPLY_CHARACTERS, clipped, replies_to, select_replies
from medqa_pipeline.report.sampling import IMAGES_OF_ITEM, QUESTION_CHARACTERS, sample
from medqa_pipeline.report.strata import part_name
from medqa_pipeline.storage.database import Row

_LABEL_CHARACTERS = 80
_AS_THEY_ARE = ("item_id", "pair", "language", "image_required", "models_agreed")


def browsable(
    benchmark: Published, section: Row, most: int, size: int, names: Mapping[str, str], places: Places
) -> Row | None:
    """What the scripts read: at most `most` items, in about `size` bytes. A reply names its asking by its place."""
    # With no limit DuckDB keeps every reply that it has passed over. It needs room for 2,048 of them at once, though.
    benchmark.connection.execute("SET threads = 1; SET temp_directory = ''; SET memory_limit = '200MB'")
    try:
        return _browsable(benchmark, section, most, size, names, places)
    except duckdb.OutOfMemoryException:
        benchmark.connection.execute("RESET memory_limit")
        return _browsable(benchmark, section, most, size, names, places)
    finally:
        benchmark.connection.execute("RESET memory_limit")


def _browsable(
    benchmark: Published, section: Row, most: int, size: int, names: Mapping[str, str], places: Places
) -> Row | None:
    histories: list[History] = section["drift"]
    select_replies(benchmark, histories)
    chosen, sampled = sample(benchmark, most, size)
    if not chosen:
        return None
    items = {row["item_id"]: _item(row) for row in chosen}
    for row in benchmark.rows("FROM corrections WHERE {own}", status="applied"):
        if item := items.get(row["item_id"]):
            note = clipped(places.without(row["note"] or ""), REPLY_CHARACTERS)
            item["reviews"].append((row["verdict"], _short(row["answer_corrected"] or row["reply"]), note))
    board = section["leaderboard"]
    entries = [*board.tried, *board.silent]
    askings = {asking: n for n, asking in enumerate(dict.fromkeys((e["model"], e["condition"]) for e in entries))}
    nights = dict.fromkeys(night["draw"] for history in histories for night in history.nights)
    turns = {draw: turn for turn, draw in enumerate(["main", *nights])}
    for score in replies_to(benchmark, list(items), places.without):
        items[score["item_id"]]["replies"].append(
            (turns[score["draw"]], askings[score["model"], score["condition"]], *_reply(score))
        )
    for item in items.values():
        item["replies"].sort(key=lambda reply: reply[:2])
    controls = {asked.model: wording.control(asked.control) for asked in section["models"] if asked.control}
    return {
        "name": benchmark.name,
        "total": benchmark.about["items"],
        "invented": benchmark.about["invented"],
        "sampled": sampled,
        "askings": [(names[model], condition, controls.get(model)) for model, condition in askings],
        "draws": list(turns),
        "languages": {code: wording.language(code) for code in sorted({row["language"] for row in chosen})},
        "parts": [
            (part["address"]["part"], _short(f"{wording.label(stratum.name)}: {part['part']}"))
            for stratum in section["strata"]
            for part in stratum.shown
            if "part" in part["address"]
        ],
        "items": list(items.values()),
    }


def _item(row: Row) -> Row:
    strata = (row["strata"] or {}).items()
    return {name: row[name] for name in _AS_THEY_ARE} | {
        "context": clipped(row["context"] or "", QUESTION_CHARACTERS),
        "question": clipped(row["question"], QUESTION_CHARACTERS),
        "options": [clipped(option, REPLY_CHARACTERS) for option in row["options"]],
        "answer": row["answer"] if row["options"] else clipped(_key(row), QUESTION_CHARACTERS),
        "images": row["images"][:IMAGES_OF_ITEM],
        "more_images": len(row["images"][IMAGES_OF_ITEM:]),
        "strata": [f"{wording.spaced(name)}: {_short(wording.spaced(value or ''))}" for name, value in strata],
        "parts": [part_name(name, value or "") for name, value in strata],
        "agreed_answer": _short(row["agreed_answer"]),
        "suspicion": row["suspicion"] and round(row["suspicion"], 4),
        "suspect": (row["suspicion"] or 0) >= SUSPECT,
        "reviews": [],
        "replies": [],
    }


def _key(row: Row) -> str:
    """An open key, with all that it accepts."""
    key = " or ".join([row["answer"], *(row["answer_accepted"] or ())])
    if row["answer_unit"] and row["answer_unit"] not in key:
        key += f" {row['answer_unit']}"
    if row["answer_lower"] is not None and row["answer_upper"] is not None:
        return f"{key} (from {row['answer_lower']:g} to {row['answer_upper']:g})"
    return f"{key} ± {row['tolerance']:g}" if row["tolerance"] else key


def _reply(score: Row) -> tuple[object, ...]:
    confidence = score["confidence"] and round(score["confidence"], 3)
    verdict = (score["outcome"], _short(score["read"]), score["rule"] or "", score["judged_outcome"] or "")
    review = (score["corrected"] or "", score["reason"] or "")
    return *verdict, *review, confidence, _short(score["read_before"]), *score["texts"]


def _short(text: str | None) -> str:
    return clipped(text or "", _LABEL_CHARACTERS)
