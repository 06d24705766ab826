"""Asking a judge about open answers and unread replies. Its replies are archived like any others."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medqa_pipeline.asking.fulfil import Asker, fulfil, missing
from medqa_pipeline.asking.outgoing import Pending
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import MAIN_DRAW, Prompt
from medqa_pipeline.grading.judge import judge_prompt
from medqa_pipeline.providers.base import Provider, Request
from medqa_pipeline.steps.collect import prices, with_replies
from medqa_pipeline.steps.plan import archive_of, bucket_of, estimated_tokens, provider_of
from medqa_pipeline.steps.run import Evaluation, Run, pipeline_version
from medqa_pipeline.steps.score import keyed_items, score
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.parquet import read_rows, write_rows
from medqa_pipeline.storage.schemas import REPLY_ROWS


def _cases(run: Run, evaluation: Evaluation, replies: Manifest, judge: Provider) -> Iterator[tuple[int, str, Request]]:
    items, scores = keyed_items(evaluation.validated.items), score(run, evaluation, replies)
    for row in read_rows(scores.file("scores"), ["item", "condition", "reply", "awaits_judge"]):
        if row["awaits_judge"]:
            text = judge_prompt(items[row["item"]], row["reply"])
            yield row["item"], row["condition"], judge.request(Prompt.single(text, Question(text, (), "en")))


def ask_judge(run: Run, evaluation: Evaluation, replies: Manifest) -> None:
    assert evaluation.judge
    judge = provider_of(evaluation.judge)
    archive = archive_of(run, judge)
    wanted = [
        Pending(request.sha256, MAIN_DRAW, bucket_of(request), estimated_tokens(request.prompt.text), (request,))
        for _, _, request in _cases(run, evaluation, replies, judge)
    ]
    fulfil(run, Asker(evaluation.judge, evaluation.validated.name, archive, lambda: judge, lambda built: built), wanted)
    if failed := missing(archive, wanted):
        error = archive.errors().get(failed[0][:2])
        raise ModelError(f"{len(failed):,} requests failed: {error}\n  Run again to ask only those.")


def verdicts(run: Run, evaluation: Evaluation, replies: Manifest) -> Manifest:
    """What the archive holds of the judge's replies."""
    assert evaluation.judge
    judge = provider_of(evaluation.judge)
    archive = archive_of(run, judge)

    def make(folder: Path) -> Made:
        rows: Iterator[dict[str, Any]] = (
            {"item": item, "condition": condition, "draw": MAIN_DRAW, "request_sha256": request.sha256}
            for item, condition, request in _cases(run, evaluation, replies, judge)
        )
        write_rows(folder / "verdicts.parquet", REPLY_ROWS, with_replies(rows, archive, judge.settings))
        return Made()

    inputs = {
        "items": evaluation.validated.items.digest,
        "replies": replies.digest,
        "judge": judge.fingerprint(),
        "archive": archive.state(),
        "prices": prices(judge.settings),
    }
    home = run.data.model(evaluation.validated.name, evaluation.model.name) / "verdicts"
    return derive(home, inputs, pipeline_version(), run.run_id, make)
