"""Grading an open answer, as yes or no, as a number or as text, whichever its key is."""

import re
from collections.abc import Sequence

from medqa_pipeline.core.items import NumberKey, Question, TextKey
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.clauses import question_words
from medqa_pipeline.grading.keys import key_of
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.numbers import DIGITS, number_words, parse_digits
from medqa_pipeline.grading.numeric import grade_date, grade_numeric
from medqa_pipeline.grading.overlap import overlap
from medqa_pipeline.grading.reader.markup import passage, plain
from medqa_pipeline.grading.statement import Statement, graded_by
from medqa_pipeline.grading.text import grade_text, is_the_key, normal_form
from medqa_pipeline.grading.units import read_unit
from medqa_pipeline.grading.vocabulary import pattern, phrases
from medqa_pipeline.grading.yes_no import bare_answer, read_yes_no

_QUANTITY = re.compile(rf"(-?)({DIGITS}) ?(.*)")


def grade_open(key: TextKey, question: Question, reply: str, cut_off: bool) -> Score:
    keys = (key.text, *key.accepted)
    # A table that names no language may still have the key "sí".
    spoken = next((code for code in (question.language, *LANGUAGES) if bare_answer(key.text, code)), question.language)
    question = question._replace(language=spoken)
    answers = [_yes_no_of(each, question) for each in keys]

    def grader(statement: Statement) -> Score:
        if all(answers):
            return grade_yes_no(statement, list(filter(None, answers)), question)
        scores = [_grade_against(statement, each, question) for each in keys]
        right = next((score for score in scores if score.outcome == Outcome.CORRECT), None)
        return right._replace(answer_read=normal_form(key.text)) if right else scores[0]

    score, written = graded_by(grader, reply, question, cut_off)
    # A key can itself read like a refusal or a question: "cannot be determined", "air?".
    if score.outcome != Outcome.CORRECT and any(is_the_key(written, each) for each in keys):
        score = Score(Outcome.CORRECT, "whole_reply", passage(written), answer_read=normal_form(key.text))
    return score._replace(**overlap(plain(written), keys)._asdict())


def _yes_no_of(key: str, question: Question) -> str | None:
    """What a key says, if it is yes, no or maybe. In Chinese it may say so with the question's own word."""
    language = question.language
    if normal_form(key) in phrases(language, "nothing") and any(
        word.role == "asks" or word.text == "which" for word in question_words(question.text, language)
    ):
        return None
    if pattern(language, "asks_yes_no").search(question.text) and key[1:] in question.text and len(key) > 1:
        return read_yes_no(plain(key), question.text, language, allows_maybe=True).answer
    return bare_answer(plain(key), language)


def grade_yes_no(statement: Statement, expected: Sequence[str], question: Question) -> Score:
    text, language = statement.text, question.language
    offers_maybe = bool(question.context or pattern(language, "maybe").search(question.text.lower()))
    answer, rule, start, end = read_yes_no(
        text, question.text, language, allows_maybe=offers_maybe or "maybe" in expected
    )
    quoted = passage(statement.raw, start, end)
    if answer is None or (statement.cut_off and rule != "yes_no" and not text[end or len(text) :].strip(" ")):
        return Score(Outcome.NO_ANSWER, rule, quoted)
    return Score(Outcome.of(answer in expected), rule, quoted, answer_read=answer)


def _grade_against(statement: Statement, key: str, question: Question) -> Score:
    """A key that is a count, a measure or a date is compared as one, if the reply has one."""
    try:
        measured = key_of(key, question.language, question.text) or _as_number(key, question.language)
    except ValueError:
        # Day and month cannot be told apart, so only the same digits match.
        measured = None
    score = None
    if isinstance(measured, NumberKey):
        score = grade_numeric(statement, measured, question)
    elif measured:
        score = grade_date(statement, measured, question)
    return score if score and score.rule not in ("no_number", "no_date") else grade_text(statement, key, question)


def _as_number(key: str, language: str) -> NumberKey | None:
    text = normal_form(key)
    if text in number_words(language):
        return NumberKey(key, number_words(language)[text])
    if not (match := _QUANTITY.fullmatch(text)) or read_unit(match[3])[1] < len(match[3]):
        return None
    value = parse_digits(match[2], language)
    return None if value is None else NumberKey(key, float(-value if match[1] else value), match[3] or None)
