"""Which part of a reply holds its answer, where there are no options to look for."""

import re
from typing import NamedTuple

from medqa_pipeline.core.reasoning import without_reasoning
from medqa_pipeline.grading.reader.markup import json_answer, plain
from medqa_pipeline.grading.reader.phrases import Phrases

# The full stop of "E. coli" or "approx. 5" ends no sentence.
SENTENCE_END = re.compile(r"(?<!\b[A-Za-z])[.!](?=[ \"]++[^a-z0-9]| *+\Z)|[。\n]")
_BOX = re.compile(r"\\boxed ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}\}){0,999})\}")
_LINK = re.compile(r'[ "]{0,9}[:=\n]')
_REACH = 2000

_ANSWER = Phrases("answer")
_VERB = Phrases("verb plural_verb")
_LEAD_IN = Phrases("verb plural_verb", marks=":=\n,")
_NOT_MEANT = Phrases("wrong aside disown")
_DECLINE = Phrases("decline")
_BUT = Phrases("but")


class Statement(NamedTuple):
    """`raw` is as written and `text` its plain form. Both are empty if the reply is empty or declines."""

    raw: str
    text: str
    rule: str
    # The next few plain characters: a unit often stands outside the box that holds its number.
    following: str = ""


def find_statement(reply: str) -> Statement:
    """A JSON answer field, else what follows the last "Answer:" or box, else the whole reply."""
    raw, rule = without_reasoning(reply), "whole_reply"
    if (field := json_answer(raw)) is not None:
        raw, rule = field, "json_field"
    text = plain(raw)
    start, end = 0, len(text)
    if span := _last_stated(raw, text):
        (start, end), rule = span, "stated"
    first = SENTENCE_END.search(text, start, end)
    opening = text[start : first.start() if first else end].lower()
    if _DECLINE.within(opening):
        # "I cannot be sure, but 25 mm" still answers.
        hedged = _BUT.after_last(opening)
        if hedged == opening or _DECLINE.within(hedged):
            return Statement("", "", "declined")
        start, end = start + len(opening) - len(hedged), start + len(opening)
    if not text[start:end].strip():
        return Statement("", "", "empty")
    return Statement(raw[start:end], text[start:end], rule, text[end : end + 40])


def _last_stated(raw: str, text: str) -> tuple[int, int] | None:
    lower = text.lower()
    for cue in reversed(list(_ANSWER.forwards.finditer(lower))):
        if box := _BOX.match(raw, cue.start()):
            return box.span(1)
        after = lower[cue.end() : cue.end() + 60]
        if not (_LINK.match(after) or _VERB.begins(after.lstrip(" "))):
            continue
        before = re.split(r"[.,。\n]", lower[max(0, cue.start() - 30) : cue.start()])[-1]
        start = cue.end() + len(after) - len(_LEAD_IN.strip_start(after.lstrip('"')))
        if _NOT_MEANT.within(before) or start == len(text):
            continue
        end = SENTENCE_END.search(text, start, start + _REACH)
        return start, end.start() if end else min(len(text), start + _REACH)
    return None
