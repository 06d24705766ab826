"""From a snapshot to validated items: read its rows, check them, make items of them, and check those."""

from collections import Counter
from pathlib import Path
from typing import Any

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, RowError
from medqa_pipeline.benchmarks.validation import ABSENT, validate
from medqa_pipeline.core import progress
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.storage.manifests import Made
from medqa_pipeline.storage.parquet import write_table


def load_items(benchmark: Benchmark, snapshot: Snapshot, folder: Path) -> Made:
    import pandas as pd

    from medqa_pipeline.benchmarks.item_table import ItemTable

    contents, items, languages = benchmark.read(snapshot), ItemTable(), benchmark.settings.languages
    of_rows = benchmark.row_expectations()
    checked: dict[str, list[Any]] = {name: [] for expectation in of_rows for name in _columns_of(expectation)}
    places, faults = [], []
    with progress.task(f"{benchmark.name}: reading") as advance:
        for row in contents.rows:
            fault = None
            try:
                item = contents.item(row)
                if languages is None or item.question.language in languages:
                    items.add(item, row)
            except RowError as error:
                fault = str(error)
            except (KeyError, TypeError, AttributeError) as error:
                fault = f"{error.args[0]} is absent" if isinstance(error, KeyError) else "a field is of the wrong kind"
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
        del frame, checked
        if any(check.blocks for check in checks):
            return Made(checks=checks)
        table, frame = items.finish(benchmark.reuses_ids)

        def place(n: int) -> str:
            return f"{frame['item_id'][n]} ({_place(frame['source_file'][n], frame['source_row'][n])})"

        of_items = [*expectations.of_all_items(), *benchmark.item_expectations(snapshot)]
        checks += validate("items", frame, of_items if len(frame) else [expectations.has_rows()], place, folder)
    write_table(folder / "items.parquet", table)
    facts = {"items": table.num_rows, "with_image": sum(table["image_required"].to_pylist())}
    return Made(facts | {"languages": dict(Counter(table["language"].to_pylist()))}, checks)


def _columns_of(expectation: Any) -> list[str]:
    return [getattr(expectation, name) for name in ("column", "column_A", "column_B") if hasattr(expectation, name)]


def _place(file: str, number: int) -> str:
    unit = {".json": "record", ".parquet": "row", ".xlsx": "row"}.get(Path(file).suffix.lower(), "line")
    return f"{file}, {unit} {number}"
