"""What the UI shows of assets and runs: names, descriptions, checks, tags, metadata in Markdown, and the log."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from logging import Logger
from typing import Any, NamedTuple

import dagster as dg

from medqa_pipeline.asking.estimate import Estimate
from medqa_pipeline.config.settings import Config
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import MedqaError
from medqa_pipeline.core.steps import Check, StepResult
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.core.text import for_markdown, for_terminal
from medqa_pipeline.orchestration import columns
from medqa_pipeline.orchestration.columns import lineage
from medqa_pipeline.orchestration.files_server import link
from medqa_pipeline.orchestration.graph import Asset, Kind, Source
from medqa_pipeline.pipeline.cache import cache_key
from medqa_pipeline.pipeline.gates import suite_of
from medqa_pipeline.pipeline.study import Study
from medqa_pipeline.report.pictures import embed_image
from medqa_pipeline.results.export import as_markdown, leaderboard_document, summary_document
from medqa_pipeline.results.leaderboard import Leaderboard, leaderboard
from medqa_pipeline.storage.database import open_published
from medqa_pipeline.storage.digests import code_version, digest_of
from medqa_pipeline.storage.paths import DataFolder

VERSION_TAG = "medqa/version"
_PROGRESS_SECONDS = 10
_LONGEST_TAG = 300
_TABLES = {
    Kind.SNAPSHOT: "files",
    Kind.ITEMS: "items",
    Kind.IMAGES: "images",
    Kind.REPLIES: "scores",
    Kind.SCORES: "scores",
    Kind.CORRECTIONS: "corrections",
    Kind.DRIFT: "drift",
    Kind.METRICS: "metrics",
}
_OF_REPLIES = ("condition", "draw", "request_sha256", "reply", "reasoning", "served_model", "sent_images", "error")


class _AssetCheck(NamedTuple):
    """It stands for all our checks of one `suite`. If it `blocks`, re-executing a failed asset evaluates it again."""

    suite: str
    name: str
    holds: str
    blocks: bool = True


_CHECKS = {
    Kind.SNAPSHOT: [
        _AssetCheck("snapshot", "hashes", "The files match every digest that the source or the configuration states.")
    ],
    Kind.ITEMS: [
        _AssetCheck("rows", "row_expectations", "Each row of the source can be read as a question."),
        _AssetCheck(
            "items", "item_expectations", "The items meet the benchmark's expectations: ids, options, keys and counts."
        ),
    ],
    Kind.IMAGES: [
        _AssetCheck("images", "images_usable", "Every image that an item needs is there, and can be decoded.")
    ],
    Kind.CORPUS: [_AssetCheck("corpus", "indexed", "The corpus holds text, and has been indexed.")],
    Kind.REPLIES: [_AssetCheck("replies", "answered", "Every selected request has a reply.")],
    Kind.CORRECTIONS: [
        _AssetCheck(
            "corrections", "verdicts_apply", "Every verdict can be read, and its question is as it was reviewed."
        )
    ],
    Kind.DRIFT: [
        _AssetCheck("drift", "no_drift", "No drift stands, and each model's last night was conclusive.", False)
    ],
    Kind.REPORT: [
        _AssetCheck("run", "nothing_failed", "No step of the run that these results come from failed.", False)
    ],
}


def key(name: str) -> dg.AssetKey:
    return dg.AssetKey(name.split("/"))


def identifier(name: str) -> str:
    """Return a name that Dagster takes for an op or an input."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:80]
    return f"{'' if plain[:1].isalpha() else 'n'}{plain}_{digest_of(name)[:4]}"


def _group_of(asset: Asset) -> str:
    if not asset.benchmark:
        return "corpora" if asset.kind is Kind.CORPUS else "results"
    return re.sub(r"[^A-Za-z0-9]+", "_", asset.benchmark).strip("_") or identifier(asset.benchmark)


def _code_version(asset: Asset) -> str:
    return f"{code_version()}-{cache_key(asset.settings)[:6]}"


def version_tag(asset: Asset, version: str) -> dict[str, str]:
    """Return the tag by which a later run tells whether a materialization still says what is stored."""
    return {VERSION_TAG: digest_of([version, _code_version(asset)])[:32]}


def described(config: Config, asset: Asset) -> dict[str, Any]:
    """Return the arguments of the asset's spec."""
    data = DataFolder.at(config.data_dir)
    own = link("open the report", data, data.report) if asset.kind is Kind.REPORT else {}
    return {
        "description": asset.kind.value,
        "group_name": _group_of(asset),
        "code_version": _code_version(asset),
        "metadata": _columns(asset) if asset.kind in _TABLES else own,
        "kinds": {"duckdb"} if asset.kind is Kind.METRICS else None,
    }


def _columns(asset: Asset) -> dict[str, Any]:
    columns = [c for c in TABLES[_TABLES[asset.kind]].columns if not asset.model or c.name in _OF_REPLIES]
    schema = dg.TableSchema([dg.TableColumn(c.name, c.type, c.description) for c in columns])
    made_from = lineage(asset)
    return {"dagster/column_schema": schema} | (
        {"dagster/column_lineage": dg.TableColumnLineage(made_from)} if made_from else {}
    )


def source_spec(asset: Asset, source: Source) -> dg.AssetSpec:
    description = "Files outside the pipeline. While the UI is up they are watched, and a change shows downstream."
    return dg.AssetSpec(key(source.key), description=description, group_name=_group_of(asset), skippable=True)


def _checks_of(asset: Asset) -> list[_AssetCheck]:
    gates = [
        _AssetCheck(
            suite_of(gate),
            f"gate_{gate if re.fullmatch(r'[A-Za-z0-9_]+', gate) else identifier(gate)}",
            "The model meets this gate on each of its benchmarks, beyond noise.",
            False,
        )
        for gate in asset.gates
    ]
    return [*_CHECKS.get(asset.kind, ()), *gates]


def check_specs(asset: Asset) -> list[dg.AssetCheckSpec]:
    own = _checks_of(asset)
    return [
        dg.AssetCheckSpec(one.name, asset=key(asset.key), description=one.holds, blocking=one.blocks) for one in own
    ]


def check_results(asset: Asset, result: StepResult) -> Iterator[dg.AssetCheckResult]:
    for own in _checks_of(asset):
        checks = [check for check in result.checks if check.suite == own.suite]
        if result.error and not checks:
            checks = [Check(own.suite, "ran", "error", False, result.error)]
        failed = [check for check in checks if not check.passed]
        # An asset that was made does not stop those after it.
        is_error = any(check.blocks for check in failed) and not (own.blocks and result.version)
        said = next((check.message for check in (*failed, *checks) if not check.passed or check.name == own.name), None)
        yield dg.AssetCheckResult(
            asset_key=key(asset.key),
            check_name=own.name,
            passed=not failed,
            severity=dg.AssetCheckSeverity.ERROR if is_error or not failed else dg.AssetCheckSeverity.WARN,
            description=said and for_markdown(said),
            metadata={"checks": len(checks), "failed": len(failed)}
            | {check.name: dg.MetadataValue.json({"message": check.message, "rows": check.rows}) for check in failed},
        )


def run_tags(assets: list[Asset]) -> dict[str, str]:
    """Say which benchmarks and models a run of these assets is for."""
    named = {"benchmarks": (one.benchmark for one in assets), "models": (one.model for one in assets)}
    listed = {name: ", ".join(dict.fromkeys(filter(None, own))) for name, own in named.items()}
    return {
        name: text if len(text) <= _LONGEST_TAG else f"{text[:_LONGEST_TAG]}..."
        for name, text in listed.items()
        if text
    }


class RunLog(progress.Lines):
    """Progress and notices, as lines of a run's log."""

    def __init__(self, log: Logger) -> None:
        super().__init__(_PROGRESS_SECONDS)
        self._log = log

    def finish(self, task: progress.Task) -> None:
        if task.total and (task.cost or task.done < task.total or self.is_due(task) or task in self._shown):
            outcome = "ended" if task.done >= task.total else "stopped"
            self.notice(f"{task.title}: {outcome} at {task.state()}")

    def notice(self, text: str) -> None:
        self._log.info(for_terminal(text))

    detail = notice


def announcement(opening: str, estimates: list[Estimate]) -> str:
    """Return the number of requests and their cost: in all, and then for each pair."""
    due = [one for one in estimates if one.to_make]
    return "\n  ".join(
        [f"{opening} {_amount(due)}.", *(f"{one.benchmark}, {one.who}: {_amount([one])}" for one in due)]
    )


def _amount(estimates: list[Estimate]) -> str:
    count, priced = sum(one.to_make for one in estimates), [one for one in estimates if one.cost is not None]
    requests = f"{count:,} request{'s' * (count != 1)}"
    if not priced:
        return requests
    cost, most = sum(one.cost or 0 for one in priced), sum(one.most_cost or 0 for one in priced)
    unpriced = ", without the models that have no prices" if len(priced) < len(estimates) else ""
    return f"{requests}, costing about {_money(cost)} and at most {_money(most)}{unpriced}"


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if amount >= 0.1 else f"{amount:.2g}"


def metadata(study: Study, asset: Asset, result: StepResult) -> dict[str, Any]:
    data, facts = study.run.data, dict(result.facts)
    if asset.kind is Kind.METRICS:
        with open_published(data.database) as connection:
            facts = {"leaderboard": _leaderboard(leaderboard(connection))} | facts
    shown = {name: value for name, fact in facts.items() if (value := _shown(name, fact)) is not None}
    if asset.kind is Kind.REPORT:
        shown = link("open the report", data, data.report) | shown
    if asset.kind is Kind.SNAPSHOT:
        shown |= link("all files and hashes", data, data.inputs / "snapshots" / f"{result.version}.json")
    if asset.kind is Kind.ITEMS:
        shown |= {
            "dagster/row_count": facts["items"],
            "dagster/column_lineage": columns.of_items(asset, facts.get("columns", {})),
        }
        for check in (check for check in result.checks if check.name == "changes" and check.rows):
            shown["changed items"] = _table(["item", "change"], (row.rpartition(": ")[::2] for row in check.rows))
    if asset.kind in (Kind.ITEMS, Kind.SCORES, Kind.METRICS):
        head = ["benchmark", "column", "is made from", "which come from the source's columns"]
        shown["column lineage"] = _table(head, _column_lineage(study.anew(), asset))
    return shown


def _shown(name: str, fact: Any) -> Any:
    if name in ("preview", "verdicts"):
        return _table(list(fact[0]), (row.values() for row in fact)) if fact else None
    if name == "key_kinds":
        return None
    if name == "digests":
        return _table(["file", "SHA-256"], fact.items())
    if name == "samples":
        pictures = [
            f"![{file.name[:12]}]({small.url})" for file in fact if (small := embed_image(file, most_bytes=5000))
        ]
        return dg.MetadataValue.md(" ".join(pictures)) if pictures else None
    return dg.MetadataValue.json(fact) if isinstance(fact, dict | list) else fact


def _leaderboard(results: Leaderboard) -> dg.MarkdownMetadataValue:
    summary = summary_document(results) if len(results.boards) > 1 else []
    return dg.MetadataValue.md(as_markdown([*summary, *leaderboard_document(results)]))


def _column_lineage(study: Study, asset: Asset) -> Iterable[list[str]]:
    for name in [asset.benchmark] if asset.benchmark else study.config.benchmarks:
        with suppress(MedqaError):
            roles = study.data(name).items.source_columns if study.data(name).is_ready else {}
            yield from ([name, *row] for row in columns.traced(asset.kind.name.lower(), roles))


def _table(head: Sequence[str], rows: Iterable[Iterable[Any]]) -> dg.MarkdownMetadataValue:
    def cell(value: Any) -> str:
        return for_markdown((" / ".join(value) if isinstance(value, list) else str(value))[:300])

    lines = [head, ["---"] * len(head), *([cell(value) for value in row] for row in rows)]
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))
