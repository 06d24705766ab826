"""Grading an answer in words against a key in words."""

import re

from medqa_pipeline.core.items import Question
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.answering import (
    answering,
    avoids_the_choice,
    finds_nothing,
    inference,
    news,
    says_the_opposite,
    second_guess,
    with_sequel,
)
from medqa_pipeline.grading.clauses import Clause, case_terms, clauses, question_words
from medqa_pipeline.grading.expected import Expected, expectations, initials_in
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.matching import fault
from medqa_pipeline.grading.reader.markup import PASSAGE_LENGTH, passage, plain
from medqa_pipeline.grading.statement import Statement
from medqa_pipeline.grading.vocabulary import phrases
from medqa_pipeline.grading.words import UNSPACED, Word, fold, tokens
from medqa_pipeline.grading.yes_no import bare_answer

_NEEDLESS_SPACE = re.compile(f" (?=[{UNSPACED}])|(?<=[{UNSPACED}]) ")


def normal_form(key: str) -> str:
    return " ".join(plain(key).lower().split()).strip(" .。")


def is_the_key(text: str, key: str) -> bool:
    return len(text) < 2 * len(key) + 20 and _spelling(text) == _spelling(key) != []


def _spelling(text: str) -> list[str]:
    return [fold(token) for token in tokens(plain(text)) if token not in (",", ":", ";", "the")]


def grade_text(statement: Statement, key: str, question: Question) -> Score:
    """A right answer is read as the key, however it is put; a wrong one as the terms that it adds to the question."""
    language = question.language
    if is_the_key(statement.text, key):
        return Score(Outcome.CORRECT, statement.rule, passage(statement.raw), answer_read=normal_form(key))
    if answer := bare_answer(statement.text, language):
        correct = answer == "no" and normal_form(key) in phrases(language, "nothing")
        return Score(
            Outcome.of(correct), "yes_no", passage(statement.raw), answer_read=normal_form(key) if correct else answer
        )
    ways, asked = expectations(key, question.text, language), question_words(question.text, language)
    every = clauses(statement.text, language, asked)
    said = [clause for clause in every if not clause.is_idle]
    if initials := initials_in(statement.text, key, language):
        ways = ways + expectations(initials, question.text, language)
    case = case_terms(question.context, question.text, language) if len(said) > 1 else frozenset()
    clause = answering(said, ways[0], asked, case)
    if clause is None:
        return Score(Outcome.NO_ANSWER, "echo" if said else "aside", passage(statement.raw))
    start, end = clause.words[0].start, clause.words[-1].end
    if is_the_key(statement.text[start:end], key):
        why = None
    elif language not in LANGUAGES:
        # Any word that we do not know may be a "not".
        why = "other_answer"
    elif normal_form(key) in phrases(language, "nothing"):
        why = None if finds_nothing(said[0], ways[0]) else "other_answer"
    else:
        why = _fault(with_sequel(clause, said, ways[0]), ways, asked)
        if why == "other_answer" and not ways[0].kinds and (inferred := inference(clause, said, asked)):
            why, end = _fault(inferred, ways, asked), inferred.words[-1].end
    why = why or second_guess(clause, every, ways[0])
    quoted = passage(statement.raw, start, end)
    if why is None:
        rule = "asserted" if statement.rule == "whole_reply" else statement.rule
        return Score(Outcome.CORRECT, rule, quoted, answer_read=normal_form(key))
    if statement.cut_off and clause.words[-1] is every[-1].words[-1] and not statement.text[end:].strip(" ,"):
        return Score(Outcome.NO_ANSWER, "cut_off", quoted)
    if clause.has("verb") and avoids_the_choice(said, ways[0]):
        return Score(Outcome.NO_ANSWER, "evasive", quoted)
    return Score(Outcome.INCORRECT, why, quoted, answer_read=_read(clause, ways[0]))


def _fault(clause: Clause, ways: list[Expected], asked: list[Word]) -> str | None:
    """None if the clause gives the key in any of its ways."""
    if not ways[0].needed or says_the_opposite(clause, ways[0], asked):
        return "other_answer"
    faults = [fault(clause, way, asked) for way in ways if way.needed]
    return None if None in faults else faults[0]


def _read(clause: Clause, expected: Expected) -> str:
    words = news(clause, expected) or clause.terms or clause.words
    shown = dict.fromkeys(f"not {word.text}" if word.denied else word.text for word in words if word.text)
    return _NEEDLESS_SPACE.sub("", " ".join(shown))[:PASSAGE_LENGTH]
