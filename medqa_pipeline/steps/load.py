"""The items: read the snapshot's rows, check them, make items of them, and check those."""

import shutil
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from medqa_pipeline import progress
from medqa_pipeline.benchmarks import Benchmark, benchmark_for, expectations
from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.errors import InputError
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.records import Check, StepResult, faults_in
from medqa_pipeline.steps.changes import changes_between
from medqa_pipeline.steps.run import Run, pipeline_version
from medqa_pipeline.steps.validate import NOT_ASKED, validate
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.parquet import write_table


def load(run: Run, name: str) -> StepResult:
    benchmark = benchmark_for(name, run.config.benchmarks[name])
    snapshot = _current_snapshot(run, benchmark)
    try:
        items = read_items(run, benchmark, snapshot)
    except InputError as error:
        items, checks = None, [Check("rows", "files_readable", "error", False, str(error))]
    if items is not None:
        checks = items.checks
        shutil.copytree(items.folder / "data_docs", run.data.benchmark(name) / "data_docs", dirs_exist_ok=True)
    fault = "\n  ".join(faults_in(checks)) or None
    changes = _changes(run, name, snapshot, items) if items and not fault else None
    checks = checks + ([changes] if changes else [])
    run.history.update(
        "items",
        {"benchmark": name},
        settings=benchmark.settings.as_written(),
        snapshot=snapshot,
        error=fault,
        checks=[asdict(check) for check in checks],
    )
    if items is None or fault:
        return StepResult(checks=checks, error=f"{fault}\n  {NOT_ASKED}")
    facts = items.facts | {"snapshot": snapshot, "data_docs": run.data.benchmark(name) / "data_docs"}
    return StepResult(items.digest, facts | ({"changes": changes.message} if changes else {}), checks)


def current_items(run: Run, name: str) -> tuple[Benchmark, str, Manifest]:
    """The items of the latest snapshot. Raises InputError unless exactly these passed validation."""
    benchmark = benchmark_for(name, run.config.benchmarks[name])
    snapshot = _current_snapshot(run, benchmark)
    if run.history.latest("items", benchmark=name, snapshot=snapshot, settings=benchmark.settings.as_written()) is None:
        load(run, name)
    items = read_items(run, benchmark, snapshot)
    if faults := faults_in(items.checks):
        raise InputError("\n  ".join([f"blocked: {faults[0]}", NOT_ASKED]))
    return benchmark, snapshot, items


def _current_snapshot(run: Run, benchmark: Benchmark) -> str:
    event = run.history.latest("snapshot", benchmark=benchmark.name, settings=benchmark.settings.for_reading())
    if event is None:
        raise InputError("there is no snapshot for these settings\n  Materialize its snapshot first: `medqa run`.")
    if event["error"]:
        raise InputError(f"blocked: {event['error']}\n  {NOT_ASKED}")
    return str(event["digest"])


def _changes(run: Run, name: str, snapshot: str, items: Manifest) -> Check | None:
    good = run.history.events("items", benchmark=name, error=None)
    if not good:
        return None
    if good[-1]["snapshot"] == snapshot:
        return next((Check(**check) for check in good[-1]["checks"] if check["name"] == "changes"), None)
    earlier = benchmark_for(name, BenchmarkSettings.model_validate(good[-1]["settings"]))
    try:
        changes = changes_between(read_items(run, earlier, good[-1]["snapshot"]).file("items"), items.file("items"))
    except (InputError, FileNotFoundError):
        return None
    progress.notice(f"{name}: {changes.describe()}")
    return changes


def read_items(run: Run, benchmark: Benchmark, snapshot: str) -> Manifest:
    def make(folder: Path) -> Made:
        store = run.store(benchmark.name)
        try:
            return _read(benchmark, Snapshot.load(run.data, store, snapshot), folder)
        except UnicodeEncodeError as error:
            passage = error.object[max(0, error.start - 40) : error.start].encode(errors="replace").decode()
            raise InputError(f'the text after "{passage}" holds half a character\n  Correct its \\u escape.') from None
        finally:
            store.digests.save()

    inputs = {"snapshot": snapshot, "settings": benchmark.settings.for_reading()}
    return derive(run.data.benchmark(benchmark.name) / "items", inputs, pipeline_version(), run.run_id, make)


def _read(benchmark: Benchmark, snapshot: Snapshot, folder: Path) -> Made:
    import pandas as pd

    from medqa_pipeline.steps.item_table import ItemTable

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
    return Made(_facts(table, benchmark.private), checks)


def _place(file: str, number: int) -> str:
    unit = {".json": "record", ".parquet": "row", ".xlsx": "row"}.get(Path(file).suffix.lower(), "line")
    return f"{file}, {unit} {number}"


def _facts(table: Any, private: bool) -> dict[str, Any]:
    shown = ["item_id", "language"] if private else ["item_id", "language", "question", "options", "answer"]
    return {
        "items": table.num_rows,
        "with_image": sum(table["image_required"].to_pylist()),
        "languages": dict(Counter(table["language"].to_pylist())),
        "preview": table.select(shown).slice(0, 5).to_pylist(),
    }
