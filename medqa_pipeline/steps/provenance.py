"""The rows of `lineage`, `runs` and `drift`, from manifests and history."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from medqa_pipeline.inputs.snapshot import Snapshot
from medqa_pipeline.steps import names
from medqa_pipeline.steps.run import Results, Run, pipeline_version, scorer_version
from medqa_pipeline.storage.manifests import Manifest

Row = dict[str, Any]


def lineage_rows(run: Run, results: Sequence[Results], scores_versions: Mapping[str, str], version: str) -> list[Row]:
    return [
        {"benchmark": result.name} | edge
        for result in results
        for edge in _edges(run, result, scores_versions[result.name], version)
    ]


def _edges(run: Run, result: Results, scores_version: str, version: str) -> Iterator[Row]:
    if (validated := result.validated) is None:
        return
    snapshot, items, images, scores = (
        names.of_benchmark(result.name, step) for step in ("snapshot", "items", "images", "scores")
    )

    def edge(asset: str, made: Manifest | str, upstream: str, upstream_version: str | None) -> Row:
        row = {"asset": asset, "upstream": upstream, "upstream_version": upstream_version}
        if isinstance(made, Manifest):
            return row | {"data_version": made.digest, "code_version": made.code_version, "run_id": made.run_id}
        return row | {"data_version": made, "code_version": pipeline_version(), "run_id": run.run_id}

    revision = Snapshot.load(run.data, run.store(result.name), validated.snapshot).revision
    taken = run.history.events("step", asset=snapshot, digest=validated.snapshot)
    first_run = {"run_id": taken[0]["run_id"] if taken else None}
    yield edge(snapshot, validated.snapshot, validated.benchmark.source, revision) | first_run
    yield edge(items, validated.items, snapshot, validated.snapshot)
    yield edge(images, validated.images, items, validated.items.digest)
    for one in result.scored:
        model = one.evaluation.model
        replies = names.of_replies(result.name, model.name)
        yield edge(replies, one.replies, images, validated.images.digest)
        yield from (edge(replies, one.replies, file, sha256) for _, file, sha256 in model.files)
        if model.settings.corpus:
            yield edge(replies, one.replies, names.of_corpus(model.settings.corpus), model.corpus)
        made_by = {"code_version": scorer_version(), "run_id": one.scores.run_id}
        yield edge(scores, scores_version, replies, one.replies.digest) | made_by
    yield edge(names.METRICS, version, scores, scores_version)


def run_rows(run: Run) -> list[Row]:
    events = defaultdict(list)
    for kind in ("step", "asked", "published"):
        for event in run.history.events(kind):
            events[event["run_id"]].append(event)
    rows = []
    for started in run.history.events("run"):
        own = events[started["run_id"]]
        errors = [f"{event['asset']}: {event['error']}" for event in own if event.get("error")]
        published = any(event["kind"] == "published" for event in own)
        rows.append(
            {
                "run_id": started["run_id"],
                "label": started["label"],
                "started_at": started["at"],
                "ended_at": max((event["at"] for event in own), default=None),
                "status": "failed" if errors else "succeeded" if published else "unfinished",
                "requests": sum(event.get("replies", 0) for event in own),
                "errors": errors,
            }
        )
    return rows


def drift_rows(run: Run, results: Sequence[Results]) -> list[Row]:
    """Each night's latest verdict, as it was given then."""
    shown = {(result.name, one.evaluation.model.name) for result in results for one in result.scored}
    latest = {
        (event["benchmark"], event["model"], event["draw"]): event | {"judged_at": event["at"]}
        for event in run.history.events("verdict")
        if (event["benchmark"], event["model"]) in shown
    }
    return list(latest.values())
