"""Reading the samples that lm-evaluation-harness writes with `--log_samples`: a line for each document and filter."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.importers.saved import SavedFile, SavedReply, text_in
from medqa_pipeline.inputs.tables import json_values

_IDS = ("id", "question_id", "qid", "pubid", "index")
# A log gives only a filter's name. These take the first of several replies; any other may be a vote among them.
_TAKES_FIRST = re.compile(r"none|strict-match|flexible-extract|(?!.*(maj|vot)).*first.*", re.IGNORECASE)


def recognises(first: dict[str, Any]) -> bool:
    return {"doc", "arguments", "resps"} <= first.keys() or {"results", "configs"} <= first.keys()


def entries(file: SavedFile) -> Iterator[SavedReply]:
    def samples() -> Iterator[tuple[int, Any]]:
        return ((line, sample) for line, sample, _ in json_values(file.path, file.name, file.encoding))

    chosen = file.choose_scorer(sample.get("filter", "none") for _, sample in samples())
    for line, sample in samples():
        if "configs" in sample:
            raise InputError(
                f"{file.name} holds lm-evaluation-harness's figures, and no replies\n"
                "  Name its samples_*.jsonl in `files`; it writes them when run with --log_samples."
            )
        if sample.get("filter", "none") == chosen:
            yield from _entries(f"{file.name}, line {line}", sample)


def _entries(place: str, sample: dict[str, Any]) -> Iterator[SavedReply]:
    arguments, doc = sample["arguments"], sample["doc"]
    # Early releases list each call's arguments without names.
    is_named = isinstance(arguments, dict)
    calls = list(arguments.values()) if is_named else [{"arg_0": call[0], "arg_1": call[1]} for call in arguments]
    prompt = _prompt(calls[0]["arg_0"])
    fields = [value for value in doc.values() if isinstance(value, str) and value.strip()]
    # A document may also hold explanations and other versions of its question, which were not shown.
    texts = [text for text in fields if text.strip() in prompt] or fields
    stated = next((doc[name] for name in _IDS if name in doc), sample["doc_id"])
    entry = SavedReply(place, "", str(stated), is_log=True, texts=texts, prompt=prompt, correct=_verdict(sample))
    if isinstance(calls[0]["arg_1"], str):
        yield _by_likelihood(entry, [call["arg_1"].strip() for call in calls], sample["resps"], calls)
        return
    replies = sample["resps"][0]
    first, *repeats = [replies] if isinstance(replies, str) else replies
    extracted = sample["filtered_resps"][0]
    if set(repeats) - {first} and not _TAKES_FIRST.fullmatch(sample.get("filter", "none")):
        entry, extracted = replace(entry, correct=None), None
    yield replace(entry, reply=first, choice=extracted if isinstance(extracted, str) and extracted != first else None)
    yield from (replace(entry, reply=reply, draw=n, correct=None) for n, reply in enumerate(repeats, 1))


def _by_likelihood(entry: SavedReply, endings: list[str], responses: list[Any], calls: list[Any]) -> SavedReply:
    # For `acc_mutual_info` each option is scored again, with no question before it.
    count = sum(call["arg_0"] == calls[0]["arg_0"] for call in calls)
    if count < 2:
        raise InputError(
            f"{entry.place} scores no options against each other\n"
            "  Only tasks of the kinds multiple_choice and generate_until can be imported."
        )
    values, labels = [float(response[0][0]) for response in responses[:count]], endings[:count]
    if any(map(math.isnan, values)):
        return replace(entry, reply=None, error="the likelihoods are not numbers")
    letter = LETTERS[values.index(max(values))]
    entry = replace(entry, reply=letter, choice=letter, likelihoods=values)
    bare = [label.strip("().") for label in labels]
    counts_up = bare in (list(LETTERS[:count]), [str(n + 1) for n in range(count)])
    if counts_up and re.search(rf"\b{bare[0]}[.):].*\b{bare[1]}[.):]", entry.prompt, re.DOTALL):
        return replace(entry, details={"letters_scored": True})
    return replace(entry, options=labels)


def _prompt(stated: str | list[str]) -> str:
    """Return the prompt's text. For a chat API the log has a list that holds the messages as JSON."""
    return stated if isinstance(stated, str) else "\n".join(text_in(turn["content"]) for turn in json.loads(stated[0]))


def _verdict(sample: dict[str, Any]) -> bool | None:
    values = (sample.get(name) for name in ("acc", "exact_match", "acc_norm"))
    return next((bool(value) for value in values if value in (0, 1)), None)
