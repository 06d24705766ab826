"""Grades an open answer as yes or no, as a number or as text, whichever its key is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from medqa_pipeline.core.items import DateKey, NumberKey, Question, TextKey
from medqa_pipeline.core.replies import without_reasoning
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.numeric import grade_date, grade_numeric
from medqa_pipeline.grading.quantities import parse_quantity
from medqa_pipeline.grading.reader.markup import passage, plain
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.statement import Reading, Statement, bare_answer, first_reading, statements
from medqa_pipeline.grading.text import Answer, asked_in, compare, read_bare_name, read_text
from medqa_pipeline.grading.words import TOKEN, UNSPACED, fold
from medqa_pipeline.grading.yes_no import read_yes_no

_TOKEN = re.compile(TOKEN)
_LABEL = re.compile(r"\A\s*(?:the )?(?:final )?answer(?: is| *:)")
# Punctuation goes, except where that would make another number of 2.5 or -18.
_PUNCTUATION = re.compile(r"(?!(?<=[0-9])[.,/](?=[0-9])|(?<!\w)-(?=[0-9]))[^\w\s<>≤≥]|_")
_COUNTED = re.compile(rf"[{UNSPACED}\u30a0-\u30ff]|[^\s{UNSPACED}\u30a0-\u30ff]+")


class Overlap(NamedTuple):
    """Exact match, token F1 and token recall, as papers on question answering compute them."""

    exact_match: float = 0.0
    token_f1: float = 0.0
    token_recall: float = 0.0


def grade_open(key: TextKey, question: Question, reply: str, cut_off: bool) -> Score:
    """Grade a reply by the rules. Its `answer_read` is the same under any key."""
    keys, found = (key.text, *key.accepted), list(statements(reply, question, cut_off))
    expected = [_yes_no_of(each, question) for each in keys]
    first = found[0] if found else Statement("", "", "empty")
    read = bare_answer(first.text, question.language) or read_bare_name(first, question)
    is_exact = not first.following.strip(" .。\n") and is_the_key(first.raw, key)
    written = first.raw
    # A key can itself read like a refusal or a question, "cannot be determined", and then has no reading.
    if is_exact or (read in ("yes", "no") and all(expected)):
        outcome = Outcome.of(is_exact or read in expected)
        score = Score(outcome, "yes_no" if all(expected) else "same_words", passage(written))
    elif all(expected):
        (answer, rule, quoted), written = first_reading(partial(read_yes_no, question=question), found)
        score = Score(Outcome.of(answer in expected) if answer else Outcome.NO_ANSWER, rule, quoted)
    else:
        text, written = first_reading(partial(read_text, question=question), found)
        written = written if text.answer or not read else first.raw
        score = _grade_text(key, question, reply, cut_off, text, read)
    return score._replace(answer_read=read or _read(found, question), **overlap(plain(written), keys)._asdict())


def _read(found: Sequence[Statement], question: Question) -> str | None:
    """Return a reply's reading as yes or no, or as text: the question decides which, and not the key."""
    asked = asked_in(question.text, question.language)
    polar = None if asked.is_open else first_reading(partial(read_yes_no, question=question), found)[0].answer
    if asked.is_polar or (polar and not asked.offered):
        return polar
    answer = first_reading(partial(read_text, question=question), found)[0].answer
    # "It is cystic" answers "cystic or solid?", which is then no question of yes or no.
    picks = answer and len(asked.offered.intersection(answer.stems)) == 1 and "not" not in answer.stems
    return answer.text if answer and (picks or not polar) else polar


def is_the_key(reply: str, key: TextKey) -> bool:
    """Return whether a reply is just an accepted answer, apart from case, markup, punctuation and "Answer:"."""
    keys = (key.text, *key.accepted)
    if reply in keys:
        return bool(reply)
    if len(reply := without_reasoning(reply)) > 2 * max(map(len, keys)) + 60:
        return False
    spelling = _spelling(_LABEL.sub("", plain(reply).lower()))
    return bool(spelling) and any(spelling == _spelling(plain(each).lower()) for each in keys)


def _spelling(lower: str) -> list[str]:
    return [fold(token[0]) for token in _TOKEN.finditer(lower) if token[0] != "the"]


def _yes_no_of(key: str, question: Question) -> str | None:
    """Return what a key says, if it is yes, no or maybe. In Chinese it may say so with the question's own word."""
    language, key = question.language, plain(key)
    if _is_nothing(key, language) and asked_in(question.text, language).is_open:
        return None
    if len(key) > 1 and key[1:] in question.text and lexicon(language).asks_yes_no.within(question.text):
        return read_yes_no(Statement(key, key, ""), question).answer
    return _in_any_language(key, language)


@lru_cache(maxsize=1024)
def _in_any_language(key: str, language: str) -> str | None:
    """Read a key as yes, no or maybe in any language, since a table that names none may still have the key "sí"."""
    return next(filter(None, (bare_answer(key, code) for code in (language, *LANGUAGES))), None)


def _is_nothing(key: str, language: str) -> bool:
    return key.lower().strip(" .。") in lexicon(language).nothing.phrases


def _grade_text(
    key: TextKey, question: Question, reply: str, cut_off: bool, text: Reading[Answer], read: str | None
) -> Score:
    """Grade an answer as right if it is any of the keys, and as wrong only if it is certainly none."""
    scores = []
    for each in (key.text, *key.accepted):
        score = Score(Outcome.UNDECIDED if read else Outcome.NO_ANSWER, text.rule, text.passage)
        if text.answer:
            score = Score(*compare(text.answer, each, question), text.passage)
        elif read == "no" and _is_nothing(each, question.language):
            score = Score(Outcome.CORRECT, "yes_no", text.passage)
        if score.outcome != Outcome.CORRECT and (measured := _grade_measure(each, question, reply, cut_off)):
            score = score if measured.outcome == Outcome.NO_ANSWER else measured
        if score.outcome == Outcome.CORRECT:
            return score
        scores.append(score)
    if text.answer and any(compare(text.answer, each, question)[0] == Outcome.CORRECT for each in key.synonyms):
        return Score(Outcome.CORRECT, "synonym", text.passage)
    return min(scores, key=lambda score: score.outcome == Outcome.INCORRECT)


def _grade_measure(key: str, question: Question, reply: str, cut_off: bool) -> Score | None:
    """Grade against a key that is a count, a measure or a date. None for any other key."""
    try:
        measured = key_of(key, question.language, question.text)
    except ValueError:
        # Day and month cannot be told apart, so only the same digits match.
        return None
    if isinstance(measured, DateKey):
        return grade_date(measured, question, reply, cut_off)
    if not measured and (quantity := parse_quantity(key, question.language)):
        measured = NumberKey(key, float(quantity[0]), quantity[1] or None)
    return grade_numeric(measured, question, reply, cut_off) if measured else None


def overlap(answer: str, keys: Iterable[str]) -> Overlap:
    """Return each figure at its best over the accepted keys."""
    found = _tokens(answer)
    return Overlap(*map(max, zip(*(_overlap(found, _tokens(key)) for key in keys), strict=True)))


def _overlap(found: list[str], expected: list[str]) -> Overlap:
    shared = sum((Counter(found) & Counter(expected)).values())
    if not shared:
        return Overlap()
    return Overlap(float(found == expected), 2 * shared / (len(found) + len(expected)), shared / len(expected))


@lru_cache(maxsize=4)
def _tokens(text: str) -> list[str]:
    tokens = _COUNTED.findall(_PUNCTUATION.sub("", unicodedata.normalize("NFC", text.lower())))
    return [token for token in tokens if token not in ("a", "an", "the")] or tokens
