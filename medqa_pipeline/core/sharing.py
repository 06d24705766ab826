"""The allow-list for messages that leave the study, in a webhook, a report or a bundle.

A server's error may quote any request that the server has seen, and a message about a file any row of it. So no such
message is copied or edited. It is classified, and a fixed phrase stands for it, with a count and an HTTP status. That
also covers messages of any age. The terminal, the UI and the tables keep the full message.
"""

import re
from dataclasses import replace

from medqa_pipeline.core.replies import BATCH_EXPIRED, WAITING
from medqa_pipeline.core.steps import Check

_UNKNOWN_CAUSE = "it failed"
# Each phrase that may leave, with a pattern that finds the messages it stands for.
_CAUSES = {
    WAITING: "wait in a batch",
    BATCH_EXPIRED: "batch expired",
    "the quota or credit is spent": "quota or credit",
    "the server refused the API key": "refused the API key",
    "a variable that it needs is not set": r"the variable \S+ is not set",
    "the server has no such model or address": "no such model or address",
    "the server rejects a parameter": "rejects the parameter|only the Responses API",
    "the request is too large for the model": "request is too large",
    "the server cut the prompt": "cut the prompt",
    "the quota of tokens a minute is too low": "quota of tokens a minute",
    "the API key needs a workspace": "needs a workspace",
    "every request is refused": "every request fails",
    "the model takes no images": "it reads only text",
    "the server cannot read the image": "cannot read the image",
    "the server cannot be reached": "cannot connect to|server went away",
    "the server gave no reply in time": r"no (reply|answer|response) (with)?in|timed out",
    "the server asks for a long wait": "asks for a wait",
    "the reply did not finish": "gave the reply up|unknown finish reason",
    "its first replies were unusable": r"its first \d+ replies",
    "its budget is used up": "max_cost|max_requests",
    "the function raised an error": "the function raised",
    "it cannot be loaded": "cannot be loaded",
    "no reply was recorded": "no recorded reply",
    "the question is not asked under this protocol": "^Such questions ",
    "the run was interrupted": "it was cut short",
    "the disk is full": "Free some space|No space left",
    "a file is missing": "does not exist|no file matches|No such file",
    "a file does not match its digest": "does not match",
    "the benchmark failed its checks": "^blocked: |No model was asked about this benchmark",
    "the server answered with an error": r"HTTP \d{3}",
}
_PATTERNS = {phrase: re.compile(f"{re.escape(phrase)}|{pattern}") for phrase, pattern in _CAUSES.items()}

_NUMBER = r"-?[\d.,]+%?"
_EVIDENCE = re.compile(
    rf"{_NUMBER} of answers changed, where its own noise changes {_NUMBER}"
    rf"|(accuracy|the score( \(a lower bound\))?|replies (without an answer|that the rules credit))"
    rf" went from {_NUMBER} to {_NUMBER}"
    rf"|{_NUMBER} of the replies are undecided, enough to hide a change: they need a judge's verdicts"
    rf"|{_NUMBER} requests are too few to show a change|the model could not be asked"
    rf"|{_NUMBER} of the panel's {_NUMBER} requests are new, and have no earlier reply to compare with"
    rf"|only {_NUMBER} of the panel's {_NUMBER} requests have a (scored )?reply in the baseline, the repeats and the night"
)
_RENAMED = "the server names the model"

# Checks whose messages hold only fixed words, counts and configured names. Their rows may hold anything.
_COUNTING = frozenset(
    {"images_present", "images_readable", "images_match", "changes", "rows_match", "options_match", "files_match"}
    | {"files_read", "room_to_answer", "batches_collected", "own_replies", "logprobs_returned", "prompt_fits_keys"}
)
# Checks on replies and verdicts that quote nothing but the benchmark's own ids and replies.
_ABOUT_OWN_ITEMS = frozenset(
    {"one_served_model", "options_match", "has_verdicts", "no_such_reply"}
    | {"no_options", "no_other_case", "no_image_to_replace", "not_shuffled", "unlike_examples"}
)


def shared_error(message: str) -> str:
    """Return the fixed phrase for an error. Our words come before any that it quotes, so the earliest match decides."""
    found = {phrase: match.start() for phrase, pattern in _PATTERNS.items() if (match := pattern.search(message))}
    cause = min(found, key=found.__getitem__, default=_UNKNOWN_CAUSE)
    count = re.match(r"[\d,]+ items? failed:", message)
    status = re.search(r"\bHTTP [1-5]\d\d\b", message)
    return (f"{count[0]} " if count else "") + cause + (f" ({status[0]})" if status else "")


def shared_evidence(evidence: str) -> str:
    """Return a night's evidence without the names that the server gave."""
    figures, renamed, _ = evidence.partition(_RENAMED)
    clauses = [clause for clause in figures.split("; ") if _EVIDENCE.fullmatch(clause)]
    return "; ".join([*clauses, f"{_RENAMED} differently"] if renamed else clauses)


def shared_check(check: Check, *, is_private: bool, beside_private: bool) -> Check:
    """Return as much of a check as may leave. Its message is empty if none of it may.

    `is_private` is about the check's benchmark. `beside_private` says that the study has a private benchmark, whose
    rows may lie in the same files as this one's.
    """
    if check.suite in ("items", "images"):
        # A snapshot that is blocked may be of the wrong file.
        is_safe = not (beside_private and check.blocks)
    elif check.suite == "replies":
        is_safe = check.name in _ABOUT_OWN_ITEMS or (check.name in _COUNTING and not beside_private)
    else:
        is_safe = check.name in _ABOUT_OWN_ITEMS or not beside_private
    if is_safe and not is_private:
        return check
    if check.name in _COUNTING:
        return replace(check, rows=[])
    is_failure = check.suite == "replies" and check.blocks
    return replace(check, message=shared_error(check.message) if is_failure else "", rows=[])
