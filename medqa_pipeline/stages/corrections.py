"""The corrections: what reviewers wrote in the workbook, stored by hash, and the figures that follow from it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from medqa_pipeline.analysis import outcomes
from medqa_pipeline.analysis.metrics import corrected_rows
from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.core import progress
from medqa_pipeline.core.checks import ROWS_NAMED, Check, faults_in
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item
from medqa_pipeline.core.steps import Each, StepResult, Version
from medqa_pipeline.core.tables.figures import METRICS
from medqa_pipeline.core.tables.review import AGREEMENT, CORRECTED_SCORES, CORRECTIONS
from medqa_pipeline.inputs.limits import STRATUM_VALUES, refuse_large_file
from medqa_pipeline.review.entries import read_entries, store_entries, stored_entries
from medqa_pipeline.review.keys import spelled
from medqa_pipeline.review.rescoring import Rescoring
from medqa_pipeline.review.verdicts import Verdict, verdicts_of
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.events import CorrectionsRead
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.manifests import Made, Manifest
from medqa_pipeline.storage.parquet import read_table, write_rows
from medqa_pipeline.storage.run import Run
from medqa_pipeline.storage.schemas import schema_of
from medqa_pipeline.storage.store import Store

_UNAPPLIED = {
    "question_changed": "are not applied, as their question or its key has changed. `medqa review` asks about it again.",
    "no_such_reply": "are on replies that no model gives now. They apply again if one does.",
}


def workbook(run: Run, name: str, store: Store, benchmark: Benchmark, configured: list[str]) -> CorrectionsRead | None:
    """The file as it is now, or as it was stored if it is gone. So publishing never shows older verdicts."""
    last = run.history.latest(CorrectionsRead, benchmark=name)
    if name in configured and (last or benchmark.settings.corrections):
        path = benchmark.settings.corrections
        last = _read(run, name, store, Path(path), configured) if path else CorrectionsRead(benchmark=name)
        run.history.update(last, "benchmark")
    if last and last.entries and not store.has(last.entries):
        return replace(last, entries=None, error="its stored copy is missing or damaged\n  Put the file back.")
    return last if last and last.name else None


def _read(run: Run, name: str, store: Store, path: Path, configured: list[str]) -> CorrectionsRead:
    read = CorrectionsRead(benchmark=name, name=path.name)
    earlier = run.history.latest(CorrectionsRead, benchmark=name, name=path.name, error=None)
    if earlier and not path.exists():
        return earlier
    try:
        refuse_large_file(path.name, path.stat().st_size)
        sha256 = store.add_file(str(path))
        if earlier and earlier.workbook == sha256 and store.has(str(earlier.entries)):
            return earlier
        entries = list(read_entries(store.path(sha256), path.name))
    except OSError as error:
        return replace(read, error=f"{error.strerror}\n  Correct `corrections`, or write the file with `medqa review`.")
    except InputError as error:
        return replace(read, error=str(error))
    for stranger, count in Counter(entry.benchmark_among(configured) for entry in entries).items():
        if stranger not in ("", *configured):
            progress.notice(f"{path.name}: {count:,} filled rows are left out, as no benchmark is called {stranger}.")
    own = [entry for entry in entries if entry.benchmark_among(configured) in ("", name)]
    return replace(read, workbook=sha256, entries=store_entries(store, own))


def corrected(
    out: Path,
    store: Store,
    workbook: CorrectionsRead | None,
    items: Manifest,
    main_replies: Each[Manifest],
    main_scores: dict[str, Manifest],
) -> Made:
    """With any fault in the workbook there are no figures, since they would rest on a part of the review."""
    if workbook is None:
        return Made()
    if workbook.entries is None:
        return Made(checks=[_check("readable", f"{workbook.name} cannot be read:", [str(workbook.error)], blocks=True)])
    keyed = list(read_items(items.file("items")))
    verdicts, faults = verdicts_of(stored_entries(store, workbook.entries), keyed)
    if faults:
        message = f"{len(faults):,} rows of {workbook.name} cannot be read, so there are no corrected figures:"
        return Made(checks=[_check("readable", message, faults, blocks=True)])
    rescoring = Rescoring(keyed, verdicts)
    _write_figures(out, rescoring, items, main_replies, main_scores)
    rows = [_row(verdict, keyed, workbook) | {"status": rescoring.status(verdict)} for verdict in verdicts]
    write_rows(out / "corrections.parquet", schema_of(CORRECTIONS, ["benchmark"]), rows)
    applied = Counter(row["verdict"] for row in rows if row["status"] == "applied")
    return Made({"file": workbook.name, "sha256": workbook.workbook, "applied": applied}, _warnings(workbook, rows))


def _write_figures(
    out: Path, rescoring: Rescoring, items: Manifest, main_replies: Each[Manifest], main_scores: dict[str, Manifest]
) -> None:
    sliced = outcomes.Items(read_table(items.file("items"), outcomes.ITEM_COLUMNS), STRATUM_VALUES)
    scores, metrics = list[Row](), list[Row]()
    for model, own in main_scores.items():
        table = read_table(own.file("scores"), outcomes.SCORE_COLUMNS)
        decided = list(rescoring.corrected(main_replies[model].file("replies"), table))
        scores += [{"model": model} | row for row in decided]
        changed = {row["place"]: row["outcome"] for row in decided}
        metrics += [{"model": model} | row for row in corrected_rows(sliced, table, changed)]
    for kind, rows in ((CORRECTED_SCORES, scores), (METRICS, metrics), (AGREEMENT, list(rescoring.agreement()))):
        write_rows(out / f"{kind.name}.parquet", schema_of(kind, ["benchmark"]), rows)


def _row(verdict: Verdict, items: list[Item], workbook: CorrectionsRead) -> Row:
    entry, ids = verdict.entry, [items[n].item_id for n in verdict.items]
    return {
        "item_id": ids[0] if ids and entry["item"] not in ids else entry["item"],
        "about": "reply" if verdict.reply else "key",
        "verdict": verdict.word,
        "answer_corrected": spelled(verdict.keys) or None,
        "reply": entry["reply"] if verdict.reply else None,
        "note": entry["note"] or None,
        "place": entry.place,
        "file": workbook.name,
        "file_sha256": workbook.workbook,
    }


def _warnings(workbook: CorrectionsRead, rows: list[Row]) -> list[Check]:
    if not rows:
        message = f"{workbook.name} has no verdict on this benchmark. See its columns Verdict and Benchmark."
        return [Check("corrections", "has_verdicts", "warning", False, message)]
    checks = []
    for status, words in _UNAPPLIED.items():
        places = [f"{row['place']}: {row['item_id']}" for row in rows if row["status"] == status]
        checks.append(_check(status, f"{len(places):,} verdicts in {workbook.name} {words}", places))
    return checks


def _check(name: str, message: str, rows: list[str], blocks: bool = False) -> Check:
    return Check("corrections", name, "error" if blocks else "warning", not rows, message, len(rows), rows[:ROWS_NAMED])


def show(benchmark: Benchmark, workbook: CorrectionsRead, corrected: Manifest) -> StepResult:
    if workbook.entries and not Path(str(benchmark.settings.corrections)).exists():
        progress.notice(f"{benchmark.name}: {workbook.name} is not there, so its stored copy is used.")
    return StepResult(corrected.facts, corrected.checks, error="\n".join(faults_in(corrected.checks)) or None)


def version(workbook: CorrectionsRead | None, corrected: Manifest) -> Version:
    if workbook is None:
        return Version("")
    return Version(corrected.digest, corrected.run_id, ((str(workbook.name), workbook.workbook),))


def observe(run: Run, name: str, benchmark: Benchmark, looks: bool) -> str:
    """The file's hash: as it is now if this `looks`, and else as it was last read."""
    path, last = Path(str(benchmark.settings.corrections)), run.history.latest(CorrectionsRead, benchmark=name)
    return last.workbook if last and last.workbook and not (looks and path.exists()) else file_sha256(path)
