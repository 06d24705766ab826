"""The step `corrections`: what reviewers wrote in their workbooks, stored by hash, and the figures that follow."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.analysis.draws import SCORE_COLUMNS
from medqa_pipeline.analysis.metrics import corrected_rows
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import Item, LabelsKey, RubricKey
from medqa_pipeline.core.scores import Reporting
from medqa_pipeline.core.steps import ROWS_NAMED, Check, Findings, StepResult, faults_in
from medqa_pipeline.core.tables.figures import METRICS
from medqa_pipeline.core.tables.scores import AGREEMENT, CORRECTED_SCORES, CORRECTIONS
from medqa_pipeline.grading.graders import Grading
from medqa_pipeline.inputs.limits import refuse_large_file
from medqa_pipeline.pipeline.benchmark_data import BenchmarkData
from medqa_pipeline.pipeline.cache import CachedResult
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.figures import sliced_items
from medqa_pipeline.pipeline.replies import Replies
from medqa_pipeline.pipeline.scores import Judgements, Scores
from medqa_pipeline.pipeline.snapshots import Items
from medqa_pipeline.review.entries import read_filled_rows, store_filled_rows, stored_filled_rows
from medqa_pipeline.review.rescoring import Rescoring
from medqa_pipeline.review.sample import Correction
from medqa_pipeline.review.verdicts import Verdict, spelled, verdicts_of
from medqa_pipeline.storage.database import Row
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline.storage.events import CorrectionsRead
from medqa_pipeline.storage.items import read_items
from medqa_pipeline.storage.parquet import read_table, schema_of, write_rows
from medqa_pipeline.storage.store import Store

_UNAPPLIED = {
    "question_changed": "are not applied, as their question or its key has changed. `medqa review` asks about it again.",
    "no_such_reply": "are on replies that no model gives now. They apply again if one does.",
    "awaits_judge": "are on replies that the judge has not finished. `medqa run` asks it.",
    "out_of_turn": "are not used, as too many rows before them are empty. Only the top of the sample is a random one.",
}


class Corrected(CachedResult):
    def table(self, name: str) -> Path:
        """Return its rows for a published table. The file is absent if there are no corrections."""
        return self.folder / f"{name}.parquet"


class _Model(NamedTuple):
    """What a model's corrected figures are made from. A control's questions were spoilt, so it is not in the sample."""

    name: str
    replies: Replies
    scores: Scores
    judgements: Judgements | None
    is_control: bool


class Corrections:
    """One benchmark's corrections. `evaluations` are the models that are published on it."""

    def __init__(self, config: Config, data: BenchmarkData, evaluations: list[Evaluation]) -> None:
        self._config, self._data, self._evaluations = config, data, evaluations

    @cached_property
    def own_workbook(self) -> CorrectionsRead | None:
        """The file as it is now, or as it was stored if it is gone. So publishing never shows older verdicts."""
        data, last = self._data, self._data.history.own_corrections
        if data.name in self._config.benchmarks and (last or data.settings.corrections):
            path = data.settings.corrections
            read = self._read(Path(path)) if path else CorrectionsRead(benchmark=data.name)
            if read != last:
                data.run.history.add(replace(read, at=""))
            last = read
        return last if last and last.name else None

    @cached_property
    def workbooks(self) -> list[CorrectionsRead]:
        """Those that came in bundles, and then our own. On any one key or reply, the last that has a verdict counts."""
        merged = [read for read in self._data.history.corrections if read.merged]
        lost = "its stored copy is missing or damaged\n  Put the file back."
        return [
            replace(read, entries=None, error=lost) if read.entries and not self._data.store.has(read.entries) else read
            for read in (*merged, *filter(None, [self.own_workbook]))
        ]

    def _read(self, path: Path) -> CorrectionsRead:
        data, store = self._data, self._data.store
        read = CorrectionsRead(benchmark=data.name, name=path.name)
        sound = [one for one in data.history.corrections if one.name == path.name and not one.error]
        if sound and not path.exists():
            return replace(sound[-1], merged=False)
        try:
            refuse_large_file(path.name, path.stat().st_size)
            sha256 = store.add_file(str(path))
            if sound and sound[-1].workbook == sha256 and store.has(str(sound[-1].entries)):
                return replace(sound[-1], merged=False)
            entries = list(read_filled_rows(store.path(sha256), path.name))
        except OSError as error:
            return replace(
                read, error=f"{error.strerror}\n  Correct `corrections`, or write the file with `medqa review`."
            )
        except InputError as error:
            return replace(read, error=str(error))
        # A workbook may still call a benchmark by a name that it used to have.
        current, history = self._config.benchmarks, data.run.history
        names = {old: name for name in current for old in history.benchmark(name).former_names} | {
            n: n for n in current
        }
        said = [entry.benchmark_among(list(names)) for entry in entries]
        for stranger, count in Counter(said).items():
            if stranger and stranger not in names:
                progress.notice(
                    f"{path.name}: {count:,} filled rows are left out, as no benchmark is called {stranger}."
                )
        own = [entry for entry, name in zip(entries, said, strict=True) if not name or names.get(name) == data.name]
        return replace(read, workbook=sha256, entries=store_filled_rows(store, own))

    @cached_property
    def corrected(self) -> Corrected:
        data = self._data
        models = [
            _Model(one.name, one.replies[0], one.scores[0], one.judgements[0], bool(one.settings.control))
            for one in (self._evaluations if self.workbooks else ())
        ]
        workbooks = [replace(read, number=0, at="") for read in self.workbooks]
        return Corrected.of(
            data.folder / "corrected",
            data.run.run_id,
            _write_corrected,
            data.store,
            workbooks,
            data.items,
            data.reporting,
            models,
        )

    def apply(self) -> StepResult:
        own, corrected = self.own_workbook, self.corrected
        if own and own.entries and not Path(str(self._data.settings.corrections)).exists():
            progress.notice(f"{self._data.name}: {own.name} is not there, so its stored copy is used.")
        error = "\n".join(faults_in(corrected.checks)) or None
        return StepResult(corrected.facts, corrected.checks, error, "" if error else corrected.digest)


def source_version(data: BenchmarkData) -> str:
    """Return the workbook's hash: as it is now, or as it was stored if it is gone."""
    path, last = Path(str(data.settings.corrections)), data.history.own_corrections
    return last.workbook if last and last.workbook and not path.exists() else file_sha256(path)


def _write_corrected(
    out: Path, store: Store, workbooks: list[CorrectionsRead], items: Items, reporting: Reporting, models: list[_Model]
) -> Findings:
    """Write the corrected figures; none if a workbook has a fault, since they would rest on a part of the review."""
    if not workbooks:
        return Findings()
    keyed, standing = list(read_items(items.table)), list[tuple[Verdict, CorrectionsRead]]()
    for workbook in workbooks:
        if workbook.entries is None:
            return Findings(
                checks=[_check("readable", f"{workbook.name} cannot be read:", [str(workbook.error)], blocks=True)]
            )
        verdicts, faults = verdicts_of(stored_filled_rows(store, workbook.entries), keyed)
        if faults:
            message = f"{len(faults):,} rows of {workbook.name} cannot be read, so there are no corrected figures:"
            return Findings(checks=[_check("readable", message, faults, blocks=True)])
        subjects = {verdict.subject for verdict in verdicts}
        standing = [pair for pair in standing if pair[0].subject not in subjects] + [
            (one, workbook) for one in verdicts
        ]
    # The queue's replies were chosen for being in doubt, so its verdicts and the sample's never meet.
    queued, drawn = ([one for one, _ in standing if bool(one.mark) == is_drawn] for is_drawn in (False, True))
    grading = Grading(ranked=reporting.ranked, allows_several=items.key_kinds.several_letters)
    rescoring, correction = Rescoring(keyed, queued, grading), Correction(keyed, drawn, reporting)
    has_accuracy = (queued or not drawn) and not all(isinstance(item.key, RubricKey | LabelsKey) for item in keyed)
    _write_figures(out, rescoring if has_accuracy else None, correction, items, models)
    rows = [
        _row(verdict, keyed, workbook) | {"status": (correction if verdict.mark else rescoring).status(verdict)}
        for verdict, workbook in standing
    ]
    write_rows(out / "corrections.parquet", schema_of(CORRECTIONS, ["benchmark"]), rows)
    applied, last = Counter(row["verdict"] for row in rows if row["status"] == "applied"), workbooks[-1]
    message = f"Empty rows of the sample in {last.name} cost precision. Fill them in, in the order of the column Order:"
    checks = [
        *_warnings(str(last.name), rows),
        *([_check("sample_filled", message, correction.remarks)] if drawn else []),
    ]
    return Findings({"file": last.name, "sha256": last.workbook, "applied": applied}, checks)


def _write_figures(
    out: Path, rescoring: Rescoring | None, correction: Correction, items: Items, models: list[_Model]
) -> None:
    scores, metrics = list[Row](), list[Row]()
    for model, replies, own, judged, is_control in models:
        figures = [] if is_control else list(correction.metric_rows(model, own.table, judged.table if judged else None))
        if rescoring:
            table = read_table(own.table, SCORE_COLUMNS)
            decided = list(rescoring.corrected(replies.table, table))
            scores += [{"model": model} | row for row in decided]
            changed = {row["place"]: row["outcome"] for row in decided}
            figures += corrected_rows(sliced_items(items.table), table, changed)
        metrics += [{"model": model} | row for row in figures]
    agreement = [*(rescoring.agreement() if rescoring else ()), *correction.agreement()]
    for kind, rows in ((CORRECTED_SCORES, scores), (METRICS, metrics), (AGREEMENT, agreement)):
        write_rows(out / f"{kind.name}.parquet", schema_of(kind, ["benchmark"]), rows)


def _row(verdict: Verdict, items: list[Item], workbook: CorrectionsRead) -> Row:
    entry, ids = verdict.entry, [items[n].item_id for n in verdict.items]
    return {
        "item_id": ids[0] if ids and entry["item"] not in ids else entry["item"],
        "about": "sample" if verdict.mark else "reply" if verdict.reply else "key",
        "criterion": entry["criterion"] if verdict.mark[1:] else None,
        "verdict": verdict.word,
        "answer_corrected": spelled(verdict.keys) or None,
        "reply": entry["reply"] if verdict.reply else None,
        "note": entry["note"] or None,
        "place": entry.place,
        "file": workbook.name,
        "file_sha256": workbook.workbook,
    }


def _warnings(name: str, rows: list[Row]) -> list[Check]:
    if not rows:
        message = f"{name} has no verdict on this benchmark. See its columns Verdict and Benchmark."
        return [Check("corrections", "has_verdicts", "warning", False, message)]
    checks = []
    for status, words in _UNAPPLIED.items():
        places = [f"{row['place']}: {row['item_id']}" for row in rows if row["status"] == status]
        checks.append(_check(status, f"{len(places):,} verdicts in {name} {words}", places))
    return checks


def _check(name: str, message: str, rows: list[str], blocks: bool = False) -> Check:
    return Check("corrections", name, "error" if blocks else "warning", not rows, message, len(rows), rows[:ROWS_NAMED])
