"""Reading Inspect's logs: one JSON document, or an .eval zip with a document for each sample."""

import json
import re
from collections.abc import Iterator
from typing import Any

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.importers.saved import SavedFile, SavedReply, text_in
from medqa_pipeline.inputs.snapshot import open_archive, read_member

# Partial credit is no verdict.
_VERDICTS = {"C": True, "I": False, "N": False, "1": True, "0": False, "True": True, "False": False}


def recognises(first: dict[str, Any]) -> bool:
    return {"version", "eval", "plan"} <= first.keys()


def entries_of_archive(file: SavedFile) -> Iterator[SavedReply]:
    with open_archive(file.path, file.name) as archive:
        # A sample that was run again is written again, and the later member counts.
        members = [name for name in dict.fromkeys(archive.namelist()) if re.fullmatch(r"samples/.+\.json", name)]
        samples = [_slim(json.loads(read_member(archive, member, file.name))) for member in members]
    return entries(file, {"samples": samples})


def entries(file: SavedFile, log: dict[str, Any]) -> Iterator[SavedReply]:
    if not (samples := log.get("samples")):
        raise InputError(f"{file.name} is a log of Inspect without samples\n  Run it again without --no-log-samples.")
    scorer = file.choose_scorer(name for sample in samples for name in sample.get("scores") or ())
    yield from (_entry(file.name, _slim(sample), scorer) for sample in samples)


def _slim(sample: dict[str, Any]) -> dict[str, Any]:
    """Keep only the fields that are read, with attachments resolved. Events and images are most of a log."""
    attached = sample.get("attachments") or {}

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: resolved(inner) for name, inner in value.items() if name not in ("image", "logprobs")}
        if isinstance(value, list):
            return list(map(resolved, value))
        is_attached = isinstance(value, str) and value.startswith("attachment://")
        return attached.get(value.removeprefix("attachment://"), value) if is_attached else value

    names = ("id", "epoch", "input", "choices", "messages", "output", "scores", "error")
    return {name: resolved(sample.get(name)) for name in names}


def _last_question(messages: list[dict[str, Any]]) -> str:
    """Return the last user turn that came from the data set. Examples come before it, and an agent's turns after."""
    asked = [message for message in messages if message["role"] == "user"]
    given = [message for message in asked if message.get("source") == "input"] or asked
    return text_in(given[-1]["content"]) if given else ""


def _entry(name: str, sample: dict[str, Any], scorer: str | None) -> SavedReply:
    output, score = sample["output"] or {}, (sample["scores"] or {}).get(scorer) or {}
    [answer, *_], usage = output.get("choices") or [{}], output.get("usage") or {}
    content = answer.get("message", {}).get("content")
    reply = output.get("completion") or text_in(content)
    error = (sample["error"] or {}).get("message") or output.get("error") or ""
    thoughts = [part for part in content if part.get("type") == "reasoning"] if isinstance(content, list) else []
    cached = sum(usage.get(f"input_tokens_cache_{use}") or 0 for use in ("read", "write"))
    return SavedReply(
        f"{name}, sample {sample['id']}" + (f", epoch {sample['epoch']}" if sample["epoch"] > 1 else ""),
        reply if answer or reply else None,
        str(sample["id"]),
        is_log=True,
        texts=[sample["input"] if isinstance(sample["input"], str) else _last_question(sample["input"])],
        options=sample["choices"] or (),
        prompt=_last_question(sample["messages"] or []),
        draw=sample["epoch"] - 1,
        ending=answer.get("stop_reason", "unknown"),
        error=error,
        choice=score.get("answer") if score.get("answer") != reply else None,
        correct=_VERDICTS.get(str(score.get("value")).removesuffix(".0")),
        details={
            "reasoning": "\n".join(part["reasoning"] for part in thoughts if not part.get("redacted")) or None,
            "served_model": output.get("model"),
            "input_tokens": usage["input_tokens"] + cached if usage else None,
            "output_tokens": usage.get("output_tokens"),
        },
    )
