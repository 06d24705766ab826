"""PubMedQA: yes, no or maybe to a study's question, given its abstract without the conclusion.

Qiao Jin and colleagues, "PubMedQA: A Dataset for Biomedical Research Question Answering", EMNLP 2019.
The paper reports accuracy and macro F1 on 500 of the 1,000 questions that experts labelled.
"""

import hashlib
import json
import random
import re

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.expectations import INTACT, Expectations, as_error, gx
from medqa_pipeline.benchmarks.table.cells import passage_in
from medqa_pipeline.benchmarks.table.files import refuse_missing_shards
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import LETTERS, ChoiceKey, Item, Question
from medqa_pipeline.core.steps import Check
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import TableFile, text_of

_OPTIONS = ("yes", "no", "maybe")
_LABELLED = re.compile(r"(^|/)(ori_pqal\.json|pqa_labeled/.*\.parquet)$")
_TEST_IDS = "test_ground_truth.json"
# Of the authors' 500 test ids, sorted and joined by spaces.
_TEST_DIGEST = "8cf42aa2181eb26c952897e953a7c2665d72f065d1ae2a9b613fb8f682cf3225"


class PubMedQa(Benchmark):
    hub = "qiaojin/PubMedQA"
    title = "PubMedQA"
    known_splits = ("train", "test")
    example_split = "train"

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        if single:
            return listing
        if not (files := [name for name in listing if _LABELLED.search(name)]):
            raise InputError(f"{self.source} lacks ori_pqal.json and pqa_labeled/\n  Point `source` at one of them.")
        refuse_missing_shards(files)
        return files + [name for name in listing if name.endswith(_TEST_IDS)][:1]

    def read(self, snapshot: Snapshot) -> Contents:
        rows = [
            SourceRow(name, number, cells)
            for name in snapshot.data_files
            if not name.endswith(_TEST_IDS)
            for number, cells in TableFile(snapshot.path(name), name, lambda names: "question" in names, INTACT).rows()
        ]
        on_hub = bool(rows) and "pubid" in rows[0].cells
        columns = {"id": ["pubid" if on_hub else "id"], "context": ["context" if on_hub else "contexts"]}
        columns |= {"question": ["question"], "answer": ["final_decision"]}
        if (test := _listed_test_ids(snapshot) or _drawn_test_ids(rows)) is not None:
            wanted = [row for row in rows if ("test" if _id(row) in test else "train") in self.splits]
            return Contents(wanted, _item, columns)
        message = f"only the whole set of 1,000 questions, or {_TEST_IDS} beside them, says which are for testing"
        if self.splits != ["test"]:
            raise InputError(f"{message}\n  Point `source` at a folder that has both.")
        return Contents(
            rows, _item, columns, [Check("rows", "test_ids", "warning", False, f"{message}; all are asked")]
        )

    def row_expectations(self) -> Expectations:
        about = as_error("column_final_decision", "final_decision is yes, no or maybe")
        decided = gx().ExpectColumnValuesToBeInSet(column="final_decision", value_set=list(_OPTIONS), **about)
        return [expectations.column_type("question", "str"), decided]

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return [expectations.with_context(), *self.published_total(500)]


def _id(row: SourceRow) -> str:
    return text_of(row.cells.get("pubid", row.cells.get("id")))


def _item(row: SourceRow) -> Item:
    """Make an item. `long_answer`, the abstract's conclusion, is left out, since it gives the key away."""
    cells = row.cells
    if cells["final_decision"] not in _OPTIONS:
        raise RowError(f"final_decision is {cells['final_decision']}")
    abstract = passage_in(cells, "contexts") or passage_in(cells, "context")
    key = ChoiceKey(LETTERS[_OPTIONS.index(cells["final_decision"])])
    return Item(_id(row), Question(cells["question"].strip(), _OPTIONS, "en", abstract), key)


def _listed_test_ids(snapshot: Snapshot) -> set[str] | None:
    for name in (name for name in snapshot.data_files if name.endswith(_TEST_IDS)):
        try:
            return set(json.loads(snapshot.path(name).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{name} does not map ids to answers\n  {INTACT}") from None
    return None


def _drawn_test_ids(rows: list[SourceRow]) -> set[str] | None:
    """Repeat the authors' draw of the test set: half of each answer's questions, with the seed 0.

    The Hub has no such split.
    """
    if len(rows) != 1000:
        return None
    rng, test = random.Random(0), set()
    for answer in _OPTIONS:
        ids = [_id(row) for row in rows if row.cells.get("final_decision") == answer]
        rng.shuffle(ids)
        test |= set(ids[(len(ids) + 1) // 2 :])
    if hashlib.sha256(" ".join(sorted(test)).encode()).hexdigest() != _TEST_DIGEST:
        raise InputError(
            "these questions are not the authors' 1,000 in their order, so their test set cannot be drawn again\n"
            f"  Put the authors' {_TEST_IDS} beside them, and point `source` at the folder."
        )
    return test
