"""From a snapshot to validated items: read its rows, check them, make items of them, and check those."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.validation import ABSENT, columns_of, own_expectations, typed_column, validate
from medqa_pipeline.core import progress
from medqa_pipeline.core.items import Item
from medqa_pipeline.core.steps import ROWS_NAMED, Check, Findings, warning
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import text_of
from medqa_pipeline.inputs.text import kind_of
from medqa_pipeline.storage.parquet import read_rows, write_table

if TYPE_CHECKING:
    import pandas as pd
_CONTENT = ("context", "question", "options", "images", "turns", "system")
_KEY = (
    "answer",
    "answer_numeric",
    "answer_unit",
    "tolerance",
    "answer_lower",
    "answer_upper",
    "answer_accepted",
    "rubric",
)


def load_items(benchmark: Benchmark, snapshot: Snapshot, folder: Path) -> Findings:
    import pandas as pd

    from medqa_pipeline.benchmarks.item_table import ItemTable

    contents, items = benchmark.read(snapshot), ItemTable()
    of_rows, own = benchmark.row_expectations(), own_expectations(benchmark.settings.expectations)
    # The cells that are checked: of every row, and for the user's suite of those that become items.
    checked: dict[str, list[Any]] = {name: [] for each in of_rows for name in columns_of(each)}
    kept: dict[str, list[Any]] = {name: [] for each in own for name in columns_of(each)}
    places, faults, annulled, found = [], [], set(benchmark.settings.annulled), set[str]()
    with progress.task(f"{benchmark.name}: reading") as advance:
        for row in contents.rows:
            item, fault = _item_or_fault(contents, row)
            if item and annulled:
                found |= annulled & {item.item_id, item.source_id}
            elif fault and (named := annulled & {_stated_id(row, contents)}):
                found |= named
                continue
            if item and benchmark.keeps(item):
                items.add(item, row)
                for name, cells in kept.items():
                    cells.append(row.cells.get(name, ABSENT))
            places.append((row.file, row.number))
            faults.append(fault)
            for name, cells in checked.items():
                cells.append(ABSENT if (cell := row.cells.get(name)) is None else cell)
            if len(places) % 1000 == 0:
                advance(1000)

    with progress.task(f"{benchmark.name}: checking"):
        frame = pd.DataFrame(checked | {"fault": faults}, dtype=object)
        of_rows = [*of_rows, expectations.readable()] if places else [expectations.has_rows()]
        checks = [*validate("rows", frame, of_rows, lambda n: _place(*places[n]), folder), *contents.notes]
        if differing := [f"{_place(row.file, row.number)}: {text[:300]}" for row, text in contents.key_texts]:
            what = "of the keys gave a label and a text that is no option's. The label counts; check these rows"
            checks.append(warning("rows", "key_text_differs", what, differing))
        del frame, checked
        if any(check.blocks for check in checks):
            return Findings(checks=checks)
        table, frame = items.finish(benchmark.reuses_ids)
        for name, cells in kept.items():
            if name not in frame and any(cell is not ABSENT for cell in cells):
                frame[name] = typed_column([None if cell is ABSENT else cell for cell in cells], name, own)
        if annulled:
            checks.append(_check_annulled(annulled, found, frame))
            stands = ~(frame["item_id"].isin(annulled) | frame["source_id"].isin(annulled))
            table, frame = table.filter(stands.to_numpy()), frame[stands].reset_index(drop=True)

        def place(n: int) -> str:
            return f"{frame['item_id'][n]} ({_place(frame['source_file'][n], frame['source_row'][n])})"

        of_items = [
            *(expectations.of_conversations() if frame["speakers"].notna().any() else ()),
            *(expectations.of_rubrics() if frame["most_points"].notna().any() else ()),
            *expectations.of_all_items(),
            *benchmark.item_expectations(snapshot),
            *own,
        ]
        checks += validate("items", frame, of_items if len(frame) else [expectations.has_rows()], place, folder)
        checks = [
            _offering_annulled(check, benchmark.settings.annulled, frame)
            if check.name == "key_present" and check.rows
            else check
            for check in checks
        ]
    write_table(folder / "items.parquet", table)
    facts = {
        "items": table.num_rows,
        "with_image": sum(table["image_required"].to_pylist()),
        "columns": contents.columns,
    } | ({"annulled": benchmark.settings.annulled} if annulled else {})
    return Findings(facts | contents.counts | {"languages": dict(Counter(table["language"].to_pylist()))}, checks)


def _item_or_fault(contents: Contents, row: SourceRow) -> tuple[Item | None, str | None]:
    try:
        return contents.item(row), None
    except RowError as error:
        return None, str(error)
    except KeyError as error:
        return None, f"{error.args[0]} is absent"
    except (TypeError, AttributeError):
        return None, "a field is of the wrong kind"


def _stated_id(row: SourceRow, contents: Contents) -> str:
    return next(filter(None, (text_of(row.cells.get(name)) for name in contents.columns.get("id", ()))), "")


def _check_annulled(annulled: set[str], found: set[str], frame: "pd.DataFrame") -> Check:
    """Check that each annulled id names one question, since a slip would change which questions earn points."""
    faults = [f"{name}: no question has this id" for name in sorted(annulled - found - set(frame["item_id"]))]
    for name, named in frame[frame["source_id"].isin(annulled)].groupby("source_id"):
        if named["pair_id"].nunique() > 1:
            faults.append(f"{name}: several questions have this id; choose among {', '.join(named['item_id'][:10])}")
    message = "Correct these ids in `annulled`:" if faults else f"{len(annulled):,} annulled questions are left out."
    return Check("items", "annulled_exist", "error", not faults, message, len(faults), faults[:ROWS_NAMED])


def _offering_annulled(check: Check, annulled: list[str], frame: "pd.DataFrame") -> Check:
    """Return the check on missing keys, with the setting that would leave those questions out."""
    is_own = frame.groupby("source_id")["pair_id"].transform("nunique") == 1
    ids = dict.fromkeys([*annulled, *frame["source_id"].where(is_own, frame["item_id"])[frame["answer"] == ""]])
    if len(ids) > min(ROWS_NAMED, len(annulled) + len(frame) / 2):
        return check  # So many keys are lost, and not annulled.
    listed = ", ".join(
        name if re.fullmatch(r"[1-9]\d{0,8}", name, re.ASCII) else json.dumps(name, ensure_ascii=False) for name in ids
    )
    return replace(check, message=f"{check.message} If they were annulled, set `annulled = [{listed}]`.")


def _place(file: str, number: int) -> str:
    unit = {".json": "record", ".parquet": "row", ".xlsx": "row"}.get(kind_of(file), "line")
    return f"{file}, {unit} {number}"


def changes_between(before: Path, after: Path) -> Check:
    """Return a check that lists the items which a new snapshot added, removed or edited."""
    old, new = _hashes_by_item(before), _hashes_by_item(after)
    kept = [item_id for item_id in new if item_id in old]
    changes = {
        "added": [item_id for item_id in new if item_id not in old],
        "removed": [item_id for item_id in old if item_id not in new],
        "edited": [item_id for item_id in kept if old[item_id][0] != new[item_id][0]],
        "key changed": [item_id for item_id in kept if old[item_id][1] != new[item_id][1]],
    }
    added, removed, edited, keys = map(len, changes.values())
    message = f"the snapshot changed: {added:,} added, {removed:,} removed, {edited:,} edited, {keys:,} keys changed"
    rows = [f"{item_id}: {kind}" for kind, ids in changes.items() for item_id in ids[: ROWS_NAMED // len(changes)]]
    return Check("items", "changes", "warning", True, message, added + removed + edited + keys, rows)


def _hashes_by_item(items: Path) -> dict[str, tuple[int, int]]:
    return {
        row["item_id"]: (hash(repr([row[name] for name in _CONTENT])), hash(repr([row[name] for name in _KEY])))
        for row in read_rows(items, ["item_id", *_CONTENT, *_KEY])
    }
