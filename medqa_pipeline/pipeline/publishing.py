"""The step `metrics`: the rows of every published table, from all that is stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import orjson

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import SAMPLE_PREFIX
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.steps import Check, StepResult, faults_in
from medqa_pipeline.importers.recorded import unused_files
from medqa_pipeline.pipeline.benchmark_results import BenchmarkResults
from medqa_pipeline.pipeline.cache import CachedResult, cache_key
from medqa_pipeline.pipeline.evaluation import Evaluation
from medqa_pipeline.pipeline.gates import GateRow, check_gates
from medqa_pipeline.results.leaderboard import leaderboard
from medqa_pipeline.storage import publishing
from medqa_pipeline.storage.database import Connection, Row
from medqa_pipeline.storage.digests import code_version
from medqa_pipeline.storage.events import Published
from medqa_pipeline.storage.history import BenchmarkHistory
from medqa_pipeline.storage.items import read_questions
from medqa_pipeline.storage.publishing import Insert
from medqa_pipeline.storage.run import Run

_OF_REVIEW = ("corrections", "corrected_scores", "agreement", "metrics")


class _Version(NamedTuple):
    """An asset, or a source, at one version."""

    key: str
    digest: str | None


def publish(config: Config, run: Run, results: dict[str, BenchmarkResults], errors: dict[str, str]) -> StepResult:
    """Write the database. `errors` says, by benchmark, why it has no `results`."""
    gates = _gates(config, run, results)
    contents = [*_contents(config, run, results, errors), Insert("gates", [gate.as_row() for gate in gates])]
    version = cache_key([contents, code_version()])
    read_questions.cache_clear()  # DuckDB needs the room.
    lineage = [{"benchmark": name} | edge for name, own in results.items() for edge in _lineage(own, version)]
    counts = publishing.publish(
        run.data, version, contents, [Insert("lineage", lineage), Insert("runs", _runs(run))], _summary
    )
    if run.run_id:
        run.history.add(Published(run_id=run.run_id))
    lost = [f"{name}: {error}" for name, error in errors.items() if not _last_attempt(run.history.benchmark(name))[1]]
    reported = run.history.run(run.run_id).steps
    for name, own in results.items():
        if own.data.keys.scores not in reported:
            lost += [f"{name}: {model}: {error}" for model, error in own.errors.items()]
        if own.data.keys.corrections not in reported:
            lost += [f"{name}: {fault}" for fault in faults_in(own.corrections.corrected.checks)]
    checks = [gate.as_check() for gate in gates]
    return StepResult(counts | {"database": run.data.database}, checks, "\n".join(lost) or None, version)


def gate_checks(config: Config, run: Run, results: dict[str, BenchmarkResults]) -> StepResult:
    """Return the checks of the asset `metrics`, on what is stored."""
    return StepResult(checks=[gate.as_check() for gate in _gates(config, run, results)])


def _gates(config: Config, run: Run, results: dict[str, BenchmarkResults]) -> list[GateRow]:
    sound = {name: own for name, own in results.items() if not _last_attempt(run.history.benchmark(name))[1]}
    return list(check_gates(config, sound))


def _summary(connection: Connection) -> Insert:
    return Insert("summary", leaderboard(connection).summary)


def _last_attempt(history: BenchmarkHistory) -> tuple[list[Check], str | None]:
    """Return the checks of the last attempt to read a benchmark, and its error if it is blocked."""
    taken = history.snapshots[-1]
    checked = history.items_of(taken.digest)
    return [*taken.checks, *(checked.checks if checked else ())], taken.error or (checked.error if checked else None)


def _contents(config: Config, run: Run, results: dict[str, BenchmarkResults], errors: dict[str, str]) -> list[Insert]:
    """Return every table's rows, but for `runs` and `lineage`."""
    inserts: list[Insert] = []
    rows: dict[str, list[Row]] = defaultdict(list)
    recorded = [
        one.replies[0].facts for own in results.values() for one in own.evaluations if not one.settings.is_asked
    ]
    for name in sorted([*results, *errors]):
        checks, error = _last_attempt(run.history.benchmark(name))
        error = error or errors.get(name)
        # Where nothing says otherwise, what a failed check quotes must not be shared.
        about = {"benchmark": name, "status": "blocked" if error else "ok", "error": error, "private": True}
        rows["checks"] += [{"benchmark": name} | asdict(check) for check in checks]
        if own := results.get(name):
            about |= _benchmark(own)
            rows["checks"] += [
                {"benchmark": name, "model": model} | asdict(check) for model, check in _checks(own, recorded)
            ]
            rows["models"] += [{"benchmark": name} | _model(one) for one in own.evaluations]
            rows["drift"] += [row for one in own.evaluations for row in _drift(one)]
            inserts += _inserts(own)
        elif name in config.benchmarks:
            rows["models"] += [{"benchmark": name} | _configured(*one) for one in config.models_of(name).items()]
        rows["benchmarks"].append(about)
    # Every stratum of the study gets an equal share of the chance of a false flag.
    strata = sum(own.comparisons.gap_strata for own in results.values())
    adjusted = f"SELECT * REPLACE (least(1, p_adjusted * {strata}) AS p_adjusted) FROM rows"
    inserts += [
        Insert.of("gaps", [own.comparisons.gaps], {"benchmark": name}, adjusted)
        for name, own in sorted(results.items())
        if own.comparisons.gap_strata
    ]
    return [*(Insert(table, own) for table, own in rows.items()), *inserts]


def _inserts(results: BenchmarkResults) -> list[Insert]:
    data, of_benchmark = results.data, {"benchmark": results.name}
    files, corrected = data.snapshot.files, results.corrections.corrected
    inserts = [
        Insert("files", {"path": list(files), "sha256": list(files.values())}, of_benchmark),
        Insert.of("items", [data.items.table], of_benchmark),
        Insert.of("images", [data.images.table], of_benchmark),
        Insert.of("comparisons", [results.comparisons.table], of_benchmark),
        Insert.of("item_stats", [results.comparisons.item_stats], of_benchmark),
        *(Insert.of(table, [corrected.table(table)], of_benchmark) for table in _OF_REVIEW),
    ]
    for one in results.evaluations:
        of_model, scores = of_benchmark | {"model": one.name}, [part.table for part in one.scores]
        inserts += [
            Insert.of("scores", scores, of_model, "FROM rows WHERE rotation = 0"),
            Insert.of("rotations", scores[: one.circular], of_model, "FROM rows WHERE rotation > 0"),
            Insert.of("metrics", [part.table for part in one.metrics], of_model),
            Insert.of("usage", scores, of_model | {"role": "answer"}, publishing.USAGE),
        ]
        if judged := [part.table for part in one.judgements if part]:
            by = {"judge": str(data.settings.judge), "judge_prompt": str(one.judge_prompt)}
            inserts.append(Insert.of("judgements", judged, of_model | by))
            inserts.append(Insert.of("usage", judged, of_model | {"role": "judge"}, publishing.JUDGE_USAGE))
    return inserts


def _benchmark(results: BenchmarkResults) -> Row:
    data, benchmark = results.data, results.data.benchmark
    return {
        "source": benchmark.source,
        "revision": data.snapshot.revision,
        "snapshot_sha256": data.snapshot_digest,
        "items": data.items.count,
        "private": benchmark.private,
        "named_strata": benchmark.named_strata,
        "display_name": benchmark.display_name,
        "invented": benchmark.source.startswith(SAMPLE_PREFIX),
    }


def _checks(results: BenchmarkResults, recorded: list[Row]) -> Iterator[tuple[str | None, Check]]:
    """Yield each check, after the model that it is about."""
    # A picture that no condition asks for is not missed.
    needs_images = any("with_image" in one.conditions for one in results.evaluations)
    yield from ((None, check) for check in results.data.images.checks if needs_images or check.name != "images_present")
    yield from ((None, check) for check in results.corrections.corrected.checks)
    for one in results.evaluations:
        yield from ((one.name, check) for check in (*one.warnings, *unused_files(one.replies[0].facts, recorded)))
    yield from ((model, Check("replies", "scorable", "error", False, why)) for model, why in results.errors.items())
    for one in results.evaluations:
        # Why its last asking failed shows until one succeeds.
        if (step := one.run.history.last_step(one.key)) and step.error:
            yield one.name, Check("replies", "asked", "error", False, step.error)


def _configured(name: str, settings: ModelSettings) -> Row:
    return {
        "model": name,
        **{key: getattr(settings, key) for key in ("protocol", "shots", "samples", "control", "display_name")},
        "base_model": settings.base_model(name),
        "provider": settings.provider,
        "settings": orjson.dumps(settings.as_written()).decode(),
    }


def _model(one: Evaluation) -> Row:
    return _configured(one.name, one.settings) | {
        "prompt": one.wording and one.wording.name,
        "template": one.wording and one.wording.choice,
        "template_open": one.wording and one.wording.open,
        "judge": one.data.settings.judge if one.is_judged else None,
        "judge_prompt": one.judge_prompt if one.is_judged else None,
        "revision": one.asked.revision if one.asked and one.settings.generates else None,
        "scorer_version": code_version(),
    }


def _drift(evaluation: Evaluation) -> Iterator[Row]:
    """Yield each night's latest verdict, as it was given then."""
    nights = evaluation.history.nights
    for number, night in enumerate(nights.verdicts, 1):
        accepted = nights.acceptance(night)
        about = {"benchmark": night.benchmark, "model": night.model, "draw": night.label, "run_id": night.run_id}
        when = {"night": number, "judged_at": night.at, "accepted_at": accepted and accepted.at}
        yield night.figures | about | when | {"verdict": night.verdict, "evidence": night.evidence}


def _runs(run: Run) -> list[Row]:
    """Return the rows of `runs`. Replies are counted in the archive, so that those of a killed run count too."""
    archives = (run.archive(path.name) for path in sorted(run.data.archive.glob("replies/*/")))
    requests = Counter(entry.run_id for archive in archives for entry in archive.entries())
    rows = []
    for run_id, own in run.history.runs.items():
        if started := own.started:
            is_published = own.published or run_id == run.run_id
            last = max(own.steps.values(), key=lambda step: step.number, default=started)
            status = "failed" if own.problems else "succeeded" if is_published else "unfinished"
            times = {"started_at": started.at, "ended_at": last.at}
            rows.append(
                {
                    "run_id": run_id,
                    "label": started.label,
                    "status": status,
                    "requests": requests[run_id],
                    "errors": own.problems,
                }
                | times
            )
    return rows


def _lineage(results: BenchmarkResults, metrics_version: str) -> Iterator[Row]:
    """Yield one benchmark's edges, from its source to `metrics`."""
    data, keys, history = results.data, results.data.keys, results.data.run.history

    def edges(asset: _Version, run_id: str | None, *upstream: _Version) -> Iterator[Row]:
        own = {"asset": asset.key, "data_version": asset.digest, "run_id": run_id, "code_version": code_version()}
        return (own | {"upstream": one.key, "upstream_version": one.digest} for one in upstream)

    def last_maker(parts: list[CachedResult]) -> str | None:
        return max((part.run_id for part in parts), key=history.run_number, default=None)

    snapshot = _Version(keys.snapshot, data.snapshot_digest)
    items, images = _Version(keys.items, data.items.digest), _Version(keys.images, data.images.digest)
    took = next((step.run_id for step in history.steps.get(keys.snapshot, ()) if step.version == snapshot.digest), None)
    yield from edges(snapshot, took, _Version(data.reader.source, data.snapshot.revision))
    yield from edges(items, data.items.run_id, snapshot)
    yield from edges(images, data.images.run_id, items)
    scored_from = [items, images]
    for one in results.evaluations:
        scored_from.append(replies := _Version(one.key, one.version))
        yield from edges(replies, last_maker([*one.replies]), items, images, *_own_sources(one))
        if data.settings.judge:
            scored_from.append(verdicts := _Version(keys.judgements(one.name), one.verdicts_version))
            yield from edges(verdicts, None, replies)
    published_from = [scores := _Version(keys.scores, results.version)]
    yield from edges(scores, last_maker([part for one in results.evaluations for part in one.scores]), *scored_from)
    if workbooks := results.corrections.workbooks:
        published_from.append(corrections := _Version(keys.corrections, results.corrections.corrected.digest))
        files = [_Version(str(workbook.name), workbook.workbook) for workbook in workbooks]
        yield from edges(corrections, results.corrections.corrected.run_id, scores, *files)
    published_from.append(drift := _Version(keys.drift, results.drift_status().version))
    judged = [night.run_id for one in results.evaluations for night in one.history.nights.verdicts]
    yield from edges(drift, max(judged, key=history.run_number, default=None), scores)
    yield from edges(_Version(asset_keys.METRICS, metrics_version), data.run.run_id, *published_from)


def _own_sources(evaluation: Evaluation) -> Iterator[_Version]:
    """Yield a model's recorded files, corpus and examples, as they were when it was asked."""
    if asked := evaluation.asked:
        yield from (_Version(file.name, file.sha256) for file in asked.files)
        if corpus := evaluation.settings.retrieves_from:
            yield _Version(asset_keys.of_corpus(corpus), asked.corpus)
        if asked.pool:
            yield _Version(evaluation.data.keys.examples, asked.pool)
