"""The database: every benchmark that is stored, built aside and swapped in, so that no open notebook is in the way."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from typing import NamedTuple

import orjson

from medqa_pipeline.benchmarks import Benchmark
from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.checks import Check, faults_in
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.steps import Each, StepResult, Version
from medqa_pipeline.importers.recorded import unused_files
from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.results.summary import summary
from medqa_pipeline.stages.figures import Scored
from medqa_pipeline.storage import events, publishing
from medqa_pipeline.storage.database import Connection, Row
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.manifests import Manifest, key_of
from medqa_pipeline.storage.publishing import Insert
from medqa_pipeline.storage.run import Run

_OF_REVIEW = ("corrections", "corrected_scores", "agreement", "metrics")


class Standing(NamedTuple):
    """How the last attempt to read a benchmark went. With an `error` it is blocked."""

    checks: list[Check]
    error: str | None


@dataclass(frozen=True)
class Results:
    """All that is published of a benchmark's last sound items."""

    benchmark: Benchmark
    snapshot: str
    items: Manifest
    images: Manifest
    scored: Each[Scored]
    comparisons: Manifest
    corrected: Manifest


def standing(run: Run, name: str) -> Standing:
    taken = run.history.all(events.SnapshotTaken, benchmark=name)[-1]
    checked = run.history.all(events.ItemsChecked, benchmark=name, snapshot=taken.digest)[-1:]
    checks = [Check(**check) for stated in (taken.checks, *(event.checks for event in checked)) for check in stated]
    return Standing(checks, taken.error or next((event.error for event in checked), None))


def contents(run: Run, standing: Each[Standing], results: Each[Results]) -> list[Insert]:
    """Every table's rows, but for `runs` and `lineage`."""
    inserts: list[Insert] = []
    rows: dict[str, list[Row]] = defaultdict(list)
    for name, (checks, error) in standing.items():
        error = error or results.errors.get(name)
        # Where nothing says otherwise, what a failed check quotes must not be shared.
        about = {"benchmark": name, "status": "blocked" if error else "ok", "error": error, "private": True}
        rows["checks"] += [{"benchmark": name} | asdict(check) for check in checks]
        if result := results.get(name):
            snapshot = Snapshot.load(run.data, run.store(name), result.snapshot)
            about |= _benchmark(result, snapshot)
            of_models = [*_checks(result, results), *_failures(run, name, list(result.scored))]
            rows["checks"] += [{"benchmark": name, "model": model} | asdict(check) for model, check in of_models]
            rows["models"] += [
                {"benchmark": name, "model": model} | _model(model, one) for model, one in result.scored.items()
            ]
            rows["drift"] += _drift(run, name, list(result.scored))
            inserts += _inserts(name, result, snapshot)
        rows["benchmarks"].append(about)
    return [*(Insert(table, own) for table, own in rows.items()), *inserts]


def version(run: Run, contents: list[Insert]) -> Version:
    return Version(key_of([contents, code_version()]), run.run_id)


def publish(
    run: Run, standing: Each[Standing], results: Each[Results], contents: list[Insert], lineage: list[Row]
) -> StepResult:
    read_questions.cache_clear()  # DuckDB needs the room.
    private = [name for name, own in results.items() if own.benchmark.private]
    published = events.Published(run_id=run.run_id, digest=version(run, contents).digest, private=private)
    of_runs = [Insert("lineage", lineage), Insert("runs", _runs(run))]
    counts = publishing.publish(run.data, published.digest, contents, of_runs, _summary)
    run.history.add(published)
    lost = [f"{name}: {error}" for name, error in results.errors.items() if not standing[name].error]
    lost += [f"{name}: {model}: {error}" for name, own in results.items() for model, error in own.scored.errors.items()]
    for name, own in results.items():
        key = asset_keys.key_of(name, "corrections")
        if not run.history.all(events.StepEnded, run_id=run.run_id, asset=key):
            lost += [f"{name}: {fault}" for fault in faults_in(own.corrected.checks)]
    return StepResult(counts | {"database": run.data.database}, error="\n".join(lost) or None, digest=published.digest)


def _summary(connection: Connection) -> Insert:
    return Insert("summary", summary(connection).rows)


def _inserts(name: str, result: Results, snapshot: Snapshot) -> list[Insert]:
    of_benchmark = {"benchmark": name}
    inserts = [
        Insert("files", {"path": list(snapshot.files), "sha256": list(snapshot.files.values())}, of_benchmark),
        Insert.of("items", [result.items], "items", of_benchmark),
        Insert.of("images", [result.images], "images", of_benchmark),
        Insert.of("comparisons", [result.comparisons], "comparisons", of_benchmark),
        Insert.of("item_stats", [result.comparisons], "item_stats", of_benchmark),
        *(Insert.of(table, [result.corrected], table, of_benchmark) for table in _OF_REVIEW),
    ]
    for model, one in result.scored.items():
        of_model, scores = of_benchmark | {"model": model}, list(one.scores.values())
        inserts += [
            Insert.of("scores", scores, "scores", of_model, "FROM rows WHERE rotation = 0"),
            Insert.of("rotations", scores[:1], "scores", of_model, "FROM rows WHERE rotation > 0"),
            Insert.of("metrics", list(one.figures.values()), "metrics", of_model),
            Insert.of("usage", scores, "scores", of_model | {"role": "answer"}, publishing.USAGE),
            Insert.of("usage", scores[:1], "verdicts", of_model | {"role": "judge"}, publishing.USAGE),
        ]
    return inserts


def _benchmark(result: Results, snapshot: Snapshot) -> Row:
    return {
        "source": result.benchmark.source,
        "revision": snapshot.revision,
        "snapshot_sha256": result.snapshot,
        "items": result.items.facts["items"],
        "private": result.benchmark.private,
        "named_strata": result.benchmark.named_strata,
        "display_name": result.benchmark.display_name,
        "invented": result.benchmark.source.startswith(SAMPLE_PREFIX),
    }


def _checks(result: Results, results: Each[Results]) -> list[tuple[str | None, Check]]:
    # A picture that no condition asks for is not missed.
    needs_images = any("with_image" in one.conditions for one in result.scored.values())
    replies = {model: one.replies[MAIN_DRAW] for model, one in result.scored.items()}
    everyones = [one.replies[MAIN_DRAW] for other in results.values() for one in other.scored.values()]
    return [
        *((None, check) for check in result.images.checks if needs_images or check.name != "images_present"),
        *((None, check) for check in result.corrected.checks),
        *((model, check) for model, own in replies.items() for check in (*own.checks, *unused_files(own, everyones))),
        *((model, Check("replies", "scorable", "error", False, why)) for model, why in result.scored.errors.items()),
    ]


def _failures(run: Run, name: str, models: list[str]) -> list[tuple[str, Check]]:
    """Why a model's last asking failed. It shows until one succeeds."""
    errors = {step.asset: step.error for step in run.history.all(events.StepEnded)}
    failed = {model: errors.get(asset_keys.key_of(name, "replies", model)) for model in models}
    return [(model, Check("replies", "asked", "error", False, why)) for model, why in failed.items() if why]


def _model(model: str, one: Scored) -> Row:
    wording = {"prompt": one.template.name, "template": one.template.choice}
    return (wording if one.settings.generates else {}) | {
        **{name: getattr(one.settings, name) for name in ("protocol", "shots", "samples", "control", "display_name")},
        "base_model": one.settings.base_model(model),
        "provider": one.settings.provider,
        "settings": orjson.dumps(one.settings.as_written()).decode(),
        "revision": one.asked.revision if one.asked and one.settings.generates else None,
        "scorer_version": code_version(),
    }


def _drift(run: Run, name: str, models: list[str]) -> list[Row]:
    """Each night's latest verdict, as it was given then."""
    rows, nights = [], Counter[str]()
    for night in run.history.verdicts(benchmark=name):
        if night.model in models:
            nights[night.model] += 1
            accepted = run.history.acceptance(night)
            when = {"night": nights[night.model], "judged_at": night.at, "accepted_at": accepted and accepted.at}
            rows.append(vars(night) | night.figures | when)
    return rows


def _runs(run: Run) -> list[Row]:
    """Replies are counted in the archive itself, so that those of a run that was killed count too."""
    shelves = (run.archive(path.name) for path in sorted(run.data.archive.glob("replies/*/")))
    requests = Counter(entry.run_id for archive in shelves for entry in archive.entries())
    steps, published = defaultdict(list), {event.run_id for event in run.history.all(events.Published)} | {run.run_id}
    for step in run.history.all(events.StepEnded):
        steps[step.run_id].append(step)
    rows = []
    for started in run.history.all(events.RunStarted):
        own = steps[started.run_id]
        errors = [f"{step.asset}: {step.error}" for step in own if step.error]
        status = "failed" if errors else "succeeded" if started.run_id in published else "unfinished"
        times = {"started_at": started.at, "ended_at": own[-1].at if own else started.at}
        rows.append(vars(started) | times | {"status": status, "requests": requests[started.run_id], "errors": errors})
    return rows
