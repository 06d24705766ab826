"""HealthBench: conversations whose next turn is graded against physicians' rubrics, and the check of its judge.

Rahul Arora and colleagues, "HealthBench: Evaluating Large Language Models Towards Improved Human Health", 2025.
The authors ask that examples not be shown online, so these benchmarks are private by default.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename
from typing import ClassVar, NamedTuple

from medqa_pipeline.benchmarks import expectations
from medqa_pipeline.benchmarks.base import Benchmark, Contents, RowError, SourceRow
from medqa_pipeline.benchmarks.expectations import INTACT, Expectations
from medqa_pipeline.benchmarks.table.conversations import conversation_in, criteria_in
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError, InputError
from medqa_pipeline.core.items import Item, Label, LabelsKey, RubricKey, Turn
from medqa_pipeline.core.scores import Reporting
from medqa_pipeline.core.steps import Check
from medqa_pipeline.grading.judge import prompt_name
from medqa_pipeline.grading.rubric import CRITERION_PROMPT
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.inputs.tables import Cells, TableFile, text_of
from medqa_pipeline.prompting.templates import Template


class _Release(NamedTuple):
    """One of the authors' files. `digest` is how its SHA-256 begins."""

    title: str
    file: str
    digest: str
    rows: int
    length_penalty: float | None = None


_SUBSETS = {
    "main": _Release("HealthBench", "2025-05-07-06-14-12_oss_eval.jsonl", "e99dd3c6372c10d6", 5000, 0.0299),
    "hard": _Release("HealthBench Hard", "hard_2025-05-08-21-00-10.jsonl", "b0320430e5cd974e", 1000, 0.0392),
    "consensus": _Release(
        "HealthBench Consensus", "consensus_2025-05-09-20-00-46.jsonl", "fabe375533272389", 3671, 0.0020
    ),
}
_THEMES = (
    "communication", "complex_responses", "context_seeking", "emergency_referrals", "global_health",
    "health_data_tasks", "hedging",
)  # fmt: skip


class _OneFile(Benchmark):
    """The files of one repository differ in layout, so one is chosen by its name."""

    hub = "openai/healthbench"
    hub_revision = "40ee1968852fc57f625934251ac22be47077a8fb"
    private_by_default = True
    release: _Release
    columns: ClassVar[dict[str, list[str]]]

    def data_files(self, listing: list[str], single: bool) -> list[str]:
        if files := [name for name in listing if single or basename(name) == self.release.file]:
            return files[:1]
        raise InputError(f"{self.source} lacks {self.release.file}\n  Point `source` at that file, or at its folder.")

    def read(self, snapshot: Snapshot) -> Contents:
        [name], notes = snapshot.data_files, []
        if basename(name) == self.release.file:
            is_known = snapshot.files[name].startswith(self.release.digest)
            finding = "is" if is_known else "has another SHA-256, so its figures may not compare with those on"
            notes.append(Check("rows", "known_digest", "warning", is_known, f"{name} {finding} the published file."))
        return Contents(_rows(snapshot, name), lambda row: self.item(row.cells), self.columns, notes)

    @abstractmethod
    def item(self, cells: Cells) -> Item: ...

    def item_expectations(self, snapshot: Snapshot) -> Expectations:
        return self.published_total(self.release.rows)


class HealthBench(_OneFile):
    known_subsets = tuple(_SUBSETS)
    columns: ClassVar = {"id": ["prompt_id"], "messages": ["prompt"], "rubric": ["rubrics"], "strata": ["example_tags"]}

    def __init__(self, name: str, settings: BenchmarkSettings) -> None:
        by_file = [subset for subset, known in _SUBSETS.items() if known.file in (settings.source or "")]
        chosen = list(dict.fromkeys([*(settings.subsets or ()), *by_file])) or ["main"]
        self.release = _SUBSETS.get(chosen[0], _SUBSETS["main"])
        self.title = self.release.title
        super().__init__(name, settings)
        if len(chosen) > 1:
            raise ConfigError(
                f"benchmarks.{name} names the subsets {' and '.join(chosen)}, which share examples and are scored apart\n"
                '  Give each a section of its own, with `format = "healthbench"`.'
            )
        self.subsets, self.reporting = chosen, Reporting(length_penalty=self.release.length_penalty)

    def row_expectations(self) -> Expectations:
        listed = [expectations.column_type(name, "list") for name in ("prompt", "rubrics")]
        return [expectations.column_type("prompt_id", "str"), *listed]

    def item(self, cells: Cells) -> Item:
        tags = defaultdict(list)
        for tag in cells.get("example_tags") or ():
            name, colon, value = tag.partition(":")
            tags[name if colon else "tag"].append(value or name)
        return Item(
            cells["prompt_id"],
            conversation_in(cells["prompt"], "prompt").as_question(),
            RubricKey(tuple(criteria_in(cells["rubrics"], "rubrics"))),
            strata={name: ", ".join(sorted(values)) for name, values in tags.items()},
        )


class HealthBenchProfessional(_OneFile):
    hub = "openai/healthbench-professional"
    hub_revision = "349962fd46dd02343a0d8a606491baf59154ea1a"
    release = _Release(
        "HealthBench Professional", "healthbench_professional_eval.jsonl", "d44b08e6e952e04c", 525, 0.0147
    )
    title = release.title
    reporting = Reporting(length_penalty=release.length_penalty, adjusts_score=True)
    columns: ClassVar = {
        "id": ["id"],
        "messages": ["conversation"],
        "rubric": ["rubric_items"],
        "strata": ["use_case", "type", "difficulty", "specialty"],
    }

    def row_expectations(self) -> Expectations:
        return [expectations.column_type("id", "str", "int"), expectations.column_type("rubric_items", "list")]

    def item(self, cells: Cells) -> Item:
        return Item(
            text_of(cells["id"]),
            conversation_in(cells["conversation"], "conversation").as_question(),
            RubricKey(tuple(criteria_in(cells["rubric_items"], "rubric_items"))),
            strata={name: value for name in self.columns["strata"] if (value := text_of(cells.get(name)))},
        )


class HealthBenchMeta(_OneFile):
    """The model is asked as a judge is, whether a reply meets a criterion. Physicians' labels are the key."""

    release = _Release("HealthBench judge check", "2025-05-07-06-14-12_oss_meta_eval.jsonl", "6a343ed3fcb6f283", 29_511)
    title = release.title
    reuses_ids = True
    columns: ClassVar = {
        "id": ["completion_id", "category"],
        "messages": ["prompt", "completion"],
        "question": ["rubric"],
        "answer": ["binary_labels", "anonymized_physician_ids"],
        "cluster": ["prompt_id"],
    }

    def __init__(self, name: str, settings: BenchmarkSettings) -> None:
        super().__init__(name, settings)
        if settings.prompt:
            raise ConfigError(f"benchmarks.{name}.prompt: it is asked as a judge is\n  Set `judge_prompt` instead.")

    def stated_template(self, own: str | dict[str, str] | None) -> Template:
        """Return the judge's prompt: a judge is checked with the prompt that it judges with, and not with its own."""
        wording = self.settings.judge_prompt or CRITERION_PROMPT
        return Template(f"judge-{prompt_name(self.settings.judge_prompt)}", wording, wording, judges=True)

    def row_expectations(self) -> Expectations:
        lists = [expectations.column_type(name, "list") for name in ("prompt", *self.columns["answer"])]
        return [*lists, *(expectations.column_type(name, "str") for name in ("completion", "completion_id", "rubric"))]

    def item(self, cells: Cells) -> Item:
        labels, physicians = cells["binary_labels"], cells["anonymized_physician_ids"]
        if len(labels) != len(physicians) or not all(isinstance(label, bool) for label in labels):
            raise RowError("binary_labels does not hold true or false for each of anonymized_physician_ids")
        if not (asked := conversation_in(cells["prompt"], "prompt")).turns:
            raise RowError("prompt has no turns")
        turns = (*asked.turns, Turn("assistant", cells["completion"]))
        category = text_of(cells.get("category")).removeprefix("cluster:")
        theme = next((theme for theme in _THEMES if category.startswith(theme)), "")
        return Item(
            "-".join(filter(None, [cells["completion_id"], category])),
            asked.as_question()._replace(text=cells["rubric"], turns=turns),
            LabelsKey(tuple(map(Label, map(text_of, physicians), labels))),
            strata={name: value for name, value in (("theme", theme), ("category", category)) if value},
            case_id=text_of(cells.get("prompt_id")) or None,
        )


def _rows(snapshot: Snapshot, name: str) -> Iterator[SourceRow]:
    file = TableFile(snapshot.path(name), name, lambda names: "prompt" in names or "conversation" in names, INTACT)
    return (SourceRow(name, number, cells) for number, cells in file.rows())
