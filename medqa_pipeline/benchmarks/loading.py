"""From a snapshot to validated items: read its rows, check them, make items of them, and check those."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, RowError
from medqa_pipeline.benchmarks.validation import validate
from medqa_pipeline.core import progress
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.storage.manifests import Made
from medqa_pipeline.storage.parquet import write_table


def load_items(benchmark: Benchmark, snapshot: Snapshot, folder: Path) -> Made:
    import pandas as pd

    from medqa_pipeline.benchmarks.item_table import ItemTable

    items, languages = ItemTable(), benchmark.settings.languages
    raw: dict[str, list[Any]] = defaultdict(list, file=[], number=[], fault=[])
    kinds = [(column, raw[f"kind of {column}"]) for column in benchmark.column_kinds]
    with progress.task(f"{benchmark.name}: reading") as advance:
        for row in benchmark.rows(snapshot):
            fault = None
            try:
                item = benchmark.item(row, snapshot)
                if languages is None or item.language in languages:
                    items.add(item, row)
            except RowError as error:
                fault = str(error)
            except (KeyError, TypeError, AttributeError) as error:
                fault = f"{error.args[0]} is absent" if isinstance(error, KeyError) else "a field is of the wrong kind"
            for name, value in (("file", row.file), ("number", row.number), ("fault", fault)):
                raw[name].append(value)
            for name, value in benchmark.row_facts(row).items():
                raw[name].append(value)
            for column, found in kinds:
                found.append(expectations.kind_of(row.cells, column))
            if len(raw["file"]) % 1000 == 0:
                advance(1000)

    with progress.task(f"{benchmark.name}: checking"):
        files, numbers = raw.pop("file"), raw.pop("number")
        of_rows = [*expectations.of_column_kinds(benchmark.column_kinds), *benchmark.row_expectations()]
        of_rows = [*of_rows, expectations.ROWS_ARE_READABLE] if files else [expectations.HAS_ROWS]
        frame = pd.DataFrame(raw, dtype=object)
        checks = validate(
            "rows", frame, of_rows, lambda n: _place(files[n], numbers[n]), folder / "data_docs/rows.html"
        )
        del frame, raw, kinds
        checks += benchmark.notes
        if any(check.blocks for check in checks):
            return Made(checks=checks)
        table, frame = items.finish(benchmark.reuses_ids)

        def place(n: int) -> str:
            file, number, item_id = (table[name][n].as_py() for name in ("source_file", "source_row", "item_id"))
            return f"{item_id} ({_place(file, number)})"

        of_items = [*expectations.OF_ITEMS, *benchmark.item_expectations(snapshot)]
        of_items = of_items if len(frame) else [expectations.HAS_ROWS]
        checks += validate("items", frame, of_items, place, folder / "data_docs/items.html")
    write_table(folder / "items.parquet", table)
    return Made(_facts(table), checks)


def _place(file: str, number: int) -> str:
    unit = {".json": "record", ".parquet": "row", ".xlsx": "row"}.get(Path(file).suffix.lower(), "line")
    return f"{file}, {unit} {number}"


def _facts(table: Any) -> dict[str, Any]:
    return {
        "items": table.num_rows,
        "with_image": sum(table["image_required"].to_pylist()),
        "languages": dict(Counter(table["language"].to_pylist())),
    }
