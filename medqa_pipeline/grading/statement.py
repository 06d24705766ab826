"""Finds the part of a reply that holds its answer, where there are no options to look for."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from medqa_pipeline.core.items import Question
from medqa_pipeline.grading.reader import answer_part
from medqa_pipeline.grading.reader.markup import json_answer, passage, plain
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.words import fold

T = TypeVar("T")

# The full stop of "E. coli" or "approx. 5" ends no sentence.
SENTENCE_END = re.compile(r"(?<!\b[A-Za-z])[.!](?=[ \"]++[^a-z0-9]| *+\Z)|[。\n]")
_BOX = re.compile(r"\\boxed ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}\}){0,999})\}")
_LINK = re.compile(r'[ "]{0,9}[:=\n]')
_REACH = 2000
_OPENING = 300
# A first sentence of fewer characters is an answer, and no preamble.
_SHORT = 12
_STEP = re.compile(r"(?:^|(?<=[.:!] )|(?<=。)) {0,9}([0-9]{1,2})[.)](?= +\S)", re.MULTILINE)
_STEP_NUMBER = re.compile(r" ?[0-9]{1,2}(?![0-9])")
_BULLET = r" {0,9}(?:[-•*]|[0-9]{1,2}[.)]) "
_SHORT_ITEM = re.compile(rf"^{_BULLET}[^\n:=]{{1,50}}(?<![.!])(\n){{1,2}}(?={_BULLET})", re.MULTILINE)
_DASH = re.compile(r"^ {0,9}[-•](?= )", re.MULTILINE)
_BOILERPLATE = re.compile(r"©.*|^ *copyright .*|\A(?:human|assistant|ai|gpt|model) ?:", re.IGNORECASE | re.MULTILINE)
# "The answer is based on the image" does not say what it is.
_ABOUT_THE_ANSWER = re.compile(r"[a-z]{2,20}ed (?:on|by|from|as|using|in|to)\b")
# "CT cannot predict it" is an answer, where "I cannot tell" and "it cannot be told" are none.
_INABILITY = re.compile(
    r"(?<=[a-z] )(?<!\bi )(?<!\bwe )(?<!\band )(?<!\bbut )(?<!ly )can(?:not|'t) (?!be |\w+ly |determine|say|tell|answer|see)"
)
_ARABIC_DIGITS = str.maketrans("٠١٢٣٤٥٦٧٨٩٫", "0123456789.")


class Statement(NamedTuple):
    """`raw` is as written, and `text` its plain form, of the same length."""

    raw: str
    text: str
    rule: str
    # The plain text after it, which may hold its unit or a second answer.
    following: str = ""
    # Whether the token limit ended the reply within this statement.
    cut_off: bool = False


class Reading(NamedTuple, Generic[T]):
    """What a reply was read as, or None, with the rule and the passage that say so."""

    answer: T | None
    rule: str
    passage: str = ""


def first_reading(read: Callable[[Statement], Reading[T]], found: Iterable[Statement]) -> tuple[Reading[T], str]:
    """Return the reading of the first statement that gives an answer, and that statement as written."""
    reading, written = Reading[T](None, "empty"), ""
    for statement in found:
        written = statement.raw
        reading = read(statement) if statement.text.strip() else Reading(None, statement.rule, passage(written))
        if reading.answer is not None:
            break
    return reading, written


def bare_answer(text: str, language: str) -> str | None:
    """Return "yes", "no" or "maybe", if the text is that and nothing else."""
    text = text.strip(' \n.!。"')
    return _answers(language).get(fold(text)) if 0 < len(text) < 30 else None


@cache
def _answers(language: str) -> dict[str, str]:
    words = lexicon(language)
    return {fold(phrase): answer for answer in ("yes", "no", "maybe") for phrase in words[f"says_{answer}"].phrases}


def statements(reply: str, question: Question, cut_off: bool) -> Iterator[Statement]:
    """Yield a second thought, then a JSON answer field, what follows the last "Answer:" or box, or the whole reply."""
    language, words = question.language, lexicon(question.language)
    raw, rule = answer_part(reply, question.text, (), language), "whole_reply"
    if raw.lower().strip(" .?？") == question.text.lower().strip(" .?？") != "":
        yield Statement(raw, "", "echo")
        return
    if (field := json_answer(raw, language)) is not None:
        raw, rule, cut_off = field, "json_field", False
    text = _without_lists(raw, plain(raw).translate(_ARABIC_DIGITS), language)
    lower = text.lower()
    start, end = 0, len(text)
    if span := _last_stated(raw, text, language):
        (start, end), rule = span, "stated"

    def statement(start: int, end: int, rule: str) -> Statement:
        unfinished = cut_off and end == len(text)
        if (kept := _without_refusal(lower[start:end], language)) is None:
            return Statement(raw[start:end], "", "declined")
        start, end = start + kept[0], start + kept[1]
        return Statement(raw[start:end], text[start:end], rule, text[end:][:_OPENING], unfinished)

    tail = max(start, len(text) - _REACH)
    if cut_off and _was_still_thinking(lower, end if span else 0, language):
        yield Statement(raw[tail:], "", "cut_off")
        return
    turns = [
        turn
        for turn in words["rethink retract withdraw"].forwards.finditer(lower, tail)
        if _is_turn(lower, turn, language)
    ]
    if turns:
        yield statement(turns[-1].end(), len(text), "corrected")
    if any(words["retract withdraw"].begins(turn[0]) for turn in turns):
        yield Statement(raw[turns[0].start() :], "", "retracted")
    elif text[start:end].strip():
        yield (first := statement(start, end, rule))
        if span and first.text and not cut_off:
            # "Answer:" may head a paragraph, and "Yes. The answer is plain" has given it already.
            yield statement(start, len(text), rule)
            if (opening := SENTENCE_END.search(text, 0, start)) and opening.start() < _SHORT:
                yield statement(0, opening.start(), "whole_reply")


def _was_still_thinking(lower: str, start: int, language: str) -> bool:
    """Return whether a cut-off reply was still deliberating. "Let me explain" after "Yes." is no sign of it."""
    words, opening = lexicon(language), re.match(rf"[^.。\n]{{1,{_SHORT}}}[.。\n]", lower)
    answered = opening and not words.deliberate.within(opening[0]) and not opening[0].startswith("ok")
    return words["rethink" if answered else "deliberate rethink"].within(lower[start:])


def _is_turn(lower: str, turn: re.Match[str], language: str) -> bool:
    """Return whether a word such as "actually" takes something back, as it does only where it opens a clause."""
    before = lower[max(0, turn.start() - 9) : turn.start()].rstrip(" ")
    return before.endswith((*".,!?。\n-—", "no", "but")) or lexicon(language)["retract withdraw"].begins(turn[0])


def _without_lists(raw: str, text: str, language: str) -> str:
    """Blank steps' numbers, a speaker's name and copyright lines, and join a list of short lines with commas."""
    blanks = [match.span() for match in (*_DASH.finditer(text), *_BOILERPLATE.finditer(text))]
    for word in lexicon(language).step.forwards.finditer(text.lower()):
        if number := _STEP_NUMBER.match(text, word.end()):
            blanks.append((word.start(), number.end()))
    steps: list[tuple[int, int]] = []
    count = 0
    for step in _STEP.finditer(text):
        if int(step[1]) == count + 1 or (step[1] == "1" and count > 1):
            count = int(step[1])
            steps.append(step.span())
    blanks += steps if len(steps) > 1 else []
    commas = [
        at for item in _SHORT_ITEM.finditer(raw) for at in range(item.start() + len(item[0].rstrip("\n")), item.end())
    ]
    if not (blanks or commas):
        return text
    characters = list(text)
    for start, end in blanks:
        characters[start:end] = " " * (end - start)
    for at in commas:
        characters[at] = " " if characters[at - 1] == "," else ","
    return "".join(characters)


def _without_refusal(lower: str, language: str) -> tuple[int, int] | None:
    """Return the part that answers, if the first sentence declines: "I cannot be sure, but 25 mm".

    None if none does.
    """
    words = lexicon(language)
    first = SENTENCE_END.search(lower, len(lower) - len(lower.lstrip()))
    first_end = min(first.start() if first else len(lower), (lower + ". ").index(". ", 1 if lower else 0), _REACH)
    refusal = words.decline.forwards.search(lower, 0, first_end)
    if not refusal or _INABILITY.match(lower, refusal.start()):
        return 0, len(lower)
    for phrase in words["denial inconclusive"].forwards.finditer(
        lower, max(0, refusal.start() - 9), refusal.end() + 20
    ):
        if phrase.start() <= refusal.start() and refusal.end() <= phrase.end() and phrase[0] != refusal[0]:
            return 0, len(lower)
    head = lower[: refusal.start()]
    if turn := words.but.forwards.search(head, max(1, len(head) - 25)):
        return 0, turn.start()
    # "Pneumonia; a tumour cannot be excluded" doubts only something else.
    if (semicolon := head.rfind(";")) > 0 and words.hedge.begins(lower[refusal.start() :]):
        return 0, semicolon
    if (opening := re.match(r"([^,.]*)[,.](?! (?:i |i'm )?\Z)", head)) and bare_answer(opening[1], language):
        return 0, opening.end()
    for turn in words.but.forwards.finditer(lower, refusal.end(), _REACH):
        opens = turn.start() < first_end or lower[: turn.start()].rstrip(" ").endswith((".", "。", "\n"))
        if opens and not words.decline.within(re.split(r"[.。\n]", lower[turn.end() : turn.end() + 300])[0]):
            return turn.end(), len(lower)
    return None


def _last_stated(raw: str, text: str, language: str) -> tuple[int, int] | None:
    lower, words = text.lower(), lexicon(language)
    for cue in reversed(list(words.answer.forwards.finditer(lower))):
        if box := _BOX.match(raw, cue.start()):
            return box.span(1)
        after = lower[cue.end() : cue.end() + 60]
        if not (_LINK.match(after) or words.link.begins(after.lstrip(" "))):
            continue
        before = re.split(r"[.,。\n]", lower[max(0, cue.start() - 30) : cue.start()])[-1]
        # The Chinese for "is" is also the Chinese for "yes".
        verb = words.link.forwards.match(after)
        alone = verb and bare_answer(after[verb.end() :], language)
        rest = after[verb.end() :] if verb and alone else words.link.strip_start(after.lstrip('"'))
        rest = rest.lstrip(":=\n, ")
        start = cue.end() + len(after) - len(rest)
        if words["wrong aside disown"].within(before) or start == len(text):
            continue
        if _ABOUT_THE_ANSWER.match(rest) and not _LINK.match(after):
            continue
        end = SENTENCE_END.search(text, start, start + _REACH)
        return start, end.start() if end else min(len(text), start + _REACH)
    return None
