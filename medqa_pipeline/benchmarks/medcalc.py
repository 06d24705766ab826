"""MedCalc-Bench: a clinical score, dose or date to work out from a patient's note.

Nikhil Khandekar and colleagues, "MedCalc-Bench: Evaluating Large Language Models for Medical Calculations",
NeurIPS 2024. The paper reports accuracy by category: a decimal must lie within its limits, and any other answer be
exact. The Hub's is the authors' verified release, which corrects many keys of the paper's.
"""

from collections.abc import Iterator
from posixpath import basename
from typing import ClassVar

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import SourceRow
from medqa_pipeline.benchmarks.expectations import Expectations
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import Cells, text_of

# The paper's examples, by calculator. They lack their questions, which the test set has.
_EXAMPLES = "one_shot_finalized_explanation.json"


class MedCalc(Table):
    hub = "nsk7153/MedCalc-Bench-Verified"
    title = "MedCalc-Bench"
    known_splits = ("train", "one_shot", "test")
    example_split, examples_fixed, examples_by = "one_shot", True, "calculator_name"
    defaults: ClassVar = {
        "columns": {"id": "SourceRow Number", "context": "Patient Note", "answer": "Ground Truth Answer"},
        "strata": ["category", "calculator_name", "output_type"],
    }

    def choose_files(self, tables: list[str]) -> list[str]:
        chosen = []
        for split in self.splits:
            own = _of_split(tables, split)
            chosen += own + _of_split(tables, "test") if own and own[0].endswith(_EXAMPLES) else own
            if not own:
                raise InputError(f"{self.source} has no file of the split {split}\n  Point `source` at the one meant.")
        return list(dict.fromkeys(chosen))

    def tidy(self, snapshot: Snapshot, rows: Iterator[SourceRow]) -> Iterator[SourceRow]:
        if not any(name.endswith(_EXAMPLES) for name in snapshot.data_files):
            yield from rows
            return
        every = list(rows)
        asked = {text_of(row.cells.get("calculator_id")): row.cells for row in every}
        for row in every:
            if not row.file.endswith(_EXAMPLES):
                yield from [row] if "test" in self.splits else []
            elif like := asked.get(text_of(row.cells.get("id"))):
                yield SourceRow(row.file, row.number, _example(row.cells, like))

    def row_expectations(self) -> Expectations:
        return [expectations.column_type(name, "str") for name in ("patient_note", "question", "calculator_name")]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.with_context(), *self.published_total(1100)]


def _of_split(tables: list[str], split: str) -> list[str]:
    """Return a split's files, of one format only."""
    own = [name for name in tables if basename(name).startswith(split)]
    kinds = ([name for name in own if name.endswith(kind)] for kind in (".csv", ".parquet"))
    return next(filter(None, kinds), own)


def _example(cells: Cells, like: Cells) -> Cells:
    answer, given = cells.get("response", {}).get("answer"), cells.get("input_parameters", {})
    example = {name: like.get(name) for name in ("question", "calculator_name", "category", "output_type")}
    # The one calculator whose question differs from patient to patient.
    if "target steroid" in given:
        drugs = given["input steroid"][0], given["target steroid"]
        example["question"] = "What dose of {1}, in mg, is equivalent to the patient's dose of {0}?".format(*drugs)
    key = ", ".join(answer) if isinstance(answer, list) else answer
    return example | {
        "row_number": f"example-{cells['id']}",
        "patient_note": cells.get("patient_note"),
        "ground_truth_answer": key,
    }
