"""Where a metric or one item's score came from, as titled lists of facts."""

import json
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from medqa_pipeline.analysis.slices import bounds_of
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.scores import sample_draws
from medqa_pipeline.core.text import interval
from medqa_pipeline.prompting.templates import list_options
from medqa_pipeline.results.queries import literal, where
from medqa_pipeline.storage import journal
from medqa_pipeline.storage.database import Connection, Row, rows
from medqa_pipeline.storage.paths import DataFolder

Section = tuple[str, dict[str, Any]]
_OVERLAP = ("exact_match", "token_f1", "token_recall")
_REPLY = itemgetter("model", "condition", "draw")
_OF_SAMPLES = ("_mean", "_sd", "_vote", "_worst")


def trace_metric(connection: Connection, metric: str, **chosen: str | Sequence[str] | None) -> Iterator[Section]:
    figures = rows(
        connection, f"FROM metrics WHERE {where(metric=metric, **chosen)} ORDER BY benchmark, model, condition"
    )
    if not figures:
        raise ConfigError(
            f'no figure of {metric} matches\n  `medqa sql "SELECT DISTINCT metric, slice FROM metrics"` lists them.'
        )
    for benchmark in dict.fromkeys(figure["benchmark"] for figure in figures):
        yield _snapshot(connection, benchmark)
        yield from (_figure(connection, figure) for figure in figures if figure["benchmark"] == benchmark)


def _snapshot(connection: Connection, benchmark: str) -> Section:
    own = where(benchmark=benchmark)
    [about] = rows(connection, f"FROM benchmarks WHERE {own}")
    holding = f"EXISTS (FROM items WHERE items.{own} AND starts_with(source_file, path))"
    files = rows(
        connection, f"FROM files WHERE {own} AND path NOT SIMILAR TO '.*[.](jpe?g|png)' AND {holding} ORDER BY path"
    )
    checks = rows(connection, f"FROM checks WHERE {own}")
    noted = [check for check in checks if not check["passed"] or check["suite"] == "snapshot"]
    return f"{benchmark}: snapshot", {
        "status": about["status"] + (": these are its last good rows" if about["error"] else ""),
        "source": about["source"],
        "revision": about["revision"],
        "snapshot": about["snapshot_sha256"],
        "files": "\n".join(f"{file['sha256']}  {file['path']}" for file in files),
        "checks": f"{sum(check['passed'] for check in checks)} of {len(checks)} passed",
        **{f"  {check['name']}": check["message"] for check in noted},
    }


def _figure(connection: Connection, figure: Row) -> Section:
    pair = where(benchmark=figure["benchmark"], model=figure["model"])
    [model] = rows(connection, f"FROM models WHERE {pair}")
    draws = sample_draws(model["samples"]) if figure["metric"].endswith(_OF_SAMPLES) else [figure["draw"]]
    among = f"{pair} AND {where(condition=figure['condition'], draw=draws)}"
    if figure["language"] != "all":
        among += f" AND {where(language=figure['language'])}"
    if figure["slice"] != "all":
        stratum = f"strata[{literal(figure['slice'])}] = {literal(figure['slice_value'])}"
        if band := bounds_of(figure["slice_value"]):
            number = f"try_cast(replace(strata[{literal(figure['slice'])}], ',', '.') AS DOUBLE)"
            stratum = f"({stratum} OR {number} >= {band[0]} AND {number} < {band[1]})"
        items = f"SELECT item_id FROM items WHERE {where(benchmark=figure['benchmark'])} AND {stratum}"
        # A rubric's tags slice its criteria, and not its items.
        tags = ", ".join(map(literal, (f"{figure['slice']}:{figure['slice_value']}", figure["slice_value"])))
        among += f" AND (item_id IN ({items}) OR list_has_any(map_keys(axis_values), [{tags}]))"
    outcomes = rows(connection, f"SELECT outcome, count(*) n FROM scores WHERE {among} GROUP BY 1 ORDER BY 2 DESC")
    asked = rows(
        connection,
        f"""SELECT run_id, count(*) n, min(asked_at) AS began, string_agg(DISTINCT served_model, ', ') served
            FROM scores WHERE {among} AND run_id IS NOT NULL GROUP BY 1 ORDER BY began""",
    )
    judged = f"FROM judgements SEMI JOIN (FROM scores WHERE {among}) USING (benchmark, model, condition, draw, item_id)"
    verdicts = rows(connection, f"SELECT verdict, count(*) n {judged} GROUP BY 1 ORDER BY 2 DESC, 1")
    [published] = rows(connection, "SELECT any_value(run_id) run_id FROM lineage WHERE asset = 'metrics'")
    value = "none" if figure["value"] is None else f"{figure['value']:.4f}"
    bounds = "" if figure["ci_low"] is None else f" (95% interval {interval(figure['ci_low'], figure['ci_high'])}%)"
    return f"{figure['benchmark']}: {figure['model']}, {figure['condition']}, {figure['draw']}", {
        figure["metric"]: f"{value}{bounds} on {figure['n']:,} items, coverage {figure['coverage']:.1%}",
        "outcomes": ", ".join(f"{row['n']:,} {row['outcome']}" for row in outcomes),
        "judge": model["judge"] and f"{model['judge']}, with the prompt {model['judge_prompt']}",
        "verdicts": ", ".join(f"{row['n']:,} {row['verdict'] or 'lacking'}" for row in verdicts),
        "protocol": model.get("protocol") and f"{model['protocol']}, of the model {model['base_model']}",
        "model settings": model["settings"],
        "weights": model["revision"],
        "prompt": model["prompt"] and f"{model['prompt']}\n{model['template']}",
        "asked by run": "\n".join(
            f"{row['run_id']}  {row['began'][:19]}  {row['n']:,} replies  {row['served'] or ''}" for row in asked
        ),
        "scorer version": model["scorer_version"],
        "published by run": published["run_id"],
        "its scores": f"FROM scores WHERE {among}",
        "their verdicts": bool(verdicts) and judged,
        "their corrections": figure["metric"] == "accuracy_corrected"
        and f"FROM corrected_scores WHERE {pair} AND {where(condition=figure['condition'])}",
    }


def trace_item(
    connection: Connection,
    data: DataFolder,
    item_id: str,
    benchmarks: Sequence[str],
    **chosen: str | Sequence[str] | None,
) -> Iterator[Section]:
    items = rows(connection, f"FROM items WHERE {where(benchmark=benchmarks, item_id=item_id)}")
    if not items:
        raise ConfigError(
            f'there is no item {item_id}\n  `medqa sql "SELECT item_id, question FROM items"` lists them.'
        )
    for item in items:
        own = where(benchmark=item["benchmark"])
        files = rows(connection, f"FROM files WHERE {own} AND starts_with({literal(item['source_file'])}, path)")
        images = rows(connection, f"FROM images WHERE {own} AND {where(sha256=item['images'] or [''])}")
        yield (
            f"{item['benchmark']}: {item_id}",
            {
                "source": f"{item['source_file']}, row {item['source_row']}",
                "file hash": "\n".join(file["sha256"] for file in files),
                "context": item.get("context"),
                "system message": item["system"],
                "earlier turns": "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in item["turns"] or ()),
                "question": f"{item['question']}\n{list_options(item['options'])}".strip(),
                "key": item["answer"],
                "images": "\n".join(f"{image['sha256']}  {image['status']}" for image in images),
                "the models": _item_stats(connection, item),
                "reviewed": "\n".join(map(_correction, _of_item(connection, "corrections", item))),
            },
        )
        scores = rows(
            connection, f"FROM scores WHERE {own} AND {where(item_id=item_id, **chosen)} ORDER BY model, condition"
        )
        records = _records(
            data, {(score["request_sha256"], score["asked_at"]) for score in scores if score["asked_at"]}
        )
        judged = rows(connection, f"FROM judgements WHERE {own} AND {where(item_id=item_id, **chosen)}")
        for score in scores:
            title, facts = _score(score, records.get((score["request_sha256"], score["asked_at"])))
            yield title, facts | _verdicts([row for row in judged if _REPLY(row) == _REPLY(score)])


def _of_item(connection: Connection, table: str, item: Row) -> list[Row]:
    own = where(benchmark=item["benchmark"], item_id=item["item_id"])
    return rows(connection, f"FROM {table} WHERE {own}")


def _correction(row: Row) -> str:
    subject = "the key" if row["about"] == "key" else repr(row["reply"])
    verdict = " to ".join(filter(None, (row["verdict"], row["answer_corrected"])))
    return f"{subject}: {verdict} ({row['status']}; {row['file']}, {row['place']}) {row['note'] or ''}".strip()


def _item_stats(connection: Connection, item: Row) -> str | None:
    found = _of_item(connection, "item_stats", item)
    if not found or not (stats := found[0])["models_answered"]:
        return None
    rival = f", {stats['models_agreed']} say {stats['agreed_answer']}" if stats["models_agreed"] else ""
    return f"{stats['models_right']} of {stats['models_answered']} are right{rival}; suspicion {stats['suspicion']:.2f}"


def _score(score: Row, stored: tuple[str, journal.Record] | None) -> Section:
    place, record = stored or (score["recorded_at"], {})
    return f"{score['model']}, {score['condition']}, {score['draw']}", {
        "outcome": score["outcome"],
        "value": score["rule"] and ("undecided" if score["value"] is None else f"{score['value']:.4g}"),
        "rank": None if score["rank"] is None else str(score["rank"] or "none"),
        "error": score["error"],
        "request": score["request_sha256"],
        "stored in": place,
        "asked": score["asked_at"] and f"{score['asked_at'][:19]} by run {score['run_id']}",
        "images sent": "\n".join(f"{image['sent_sha256']}  {image['recipe']}" for image in record.get("images", ())),
        "exact request": record and json.dumps(record["request"]["payload"], ensure_ascii=False, indent=2),
        "reasoning": score["reasoning"],
        "reply": score["reply"],
        "raw response": record.get("body"),
        "read as": score["choice"] or score["answer_read"],
        "by the rule": score["rule"],
        "from the passage": score["passage"],
        "word overlap": ", ".join(f"{name} {score[name]:.2f}" for name in _OVERLAP if score.get(name) is not None),
        "confidence": score.get("confidence_source")
        and f"{score['confidence']:.3f}, from {score['confidence_source']}",
        "under rotation": score["circular_outcome"],
        "source's choice": score["recorded_choice"],
    }


def _verdicts(judgements: list[Row]) -> dict[str, str]:
    """Return the judge, and for each case its verdict, what it is about, the reason and the request."""
    facts = {}
    for row in judgements:
        facts["judge"] = f"{row['judge']}, with the prompt {row['judge_prompt']}"
        verdict = row["verdict"] or ("unread" if row["attempts"] else "missing")
        points = "" if row["points"] is None else f"[{row['points']:+g}] "
        lines = (
            f"{verdict}: {points}{row['subject']}" if row["subject"] else verdict,
            row["reason"],
            row["request_sha256"] and f"request {row['request_sha256']}",
        )
        facts[f"  {row['case']}"] = "\n".join(filter(None, lines))
    return facts


def _records(data: DataFolder, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], tuple[str, journal.Record]]:
    hashes, found = {sha256.encode() for sha256, _ in wanted}, {}
    for path in sorted((data.archive / "replies").glob("*/*.jsonl")) if wanted else ():
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if any(sha256 in line[:200] for sha256 in hashes) and (record := journal.parse(line)):
                    found[record["request_sha256"], record["at"]] = f"{path}, line {number}", record
    return found
