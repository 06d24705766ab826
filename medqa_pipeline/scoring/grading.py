"""One reply against one key."""

from typing import NamedTuple

from medqa_pipeline.records import LETTERS, Outcome
from medqa_pipeline.scoring.numeric_answers import grade_numeric
from medqa_pipeline.scoring.open_answers import grade_open
from medqa_pipeline.scoring.reading import read_choice


class KeyedItem(NamedTuple):
    item_id: str
    language: str
    question: str
    options: list[str]
    answer: str
    answer_numeric: float | None
    answer_unit: str | None
    tolerance: float | None

    @property
    def is_open(self) -> bool:
        return not self.options and self.answer_numeric is None


class Grade(NamedTuple):
    outcome: Outcome
    rule: str
    passage: str = ""
    choice: str | None = None
    answer_read: str | None = None
    token_f1: float | None = None


def grade(item: KeyedItem, reply: str, finish: str = "stop", rotation: int = 0) -> Grade:
    if finish == "blocked":
        return Grade(Outcome.BLOCKED, "blocked", token_f1=0.0 if item.is_open else None)
    unanswered = Outcome.TRUNCATED if finish == "length" else Outcome.NO_ANSWER
    if item.options:
        return _grade_choice(item, reply, unanswered, rotation)
    if item.answer_numeric is not None:
        number = grade_numeric(reply, item.answer_numeric, item.answer_unit, item.tolerance, item.language)
        outcome = unanswered if number.answer is None else _outcome(number.correct)
        return Grade(outcome, number.rule, number.passage, answer_read=number.answer)
    text = grade_open(reply, item.answer, item.language)
    outcome = unanswered if text.answer is None else _outcome(text.correct)
    return Grade(outcome, text.rule, text.passage, answer_read=text.answer, token_f1=text.token_f1)


def _outcome(correct: bool) -> Outcome:
    return Outcome.CORRECT if correct else Outcome.INCORRECT


def _grade_choice(item: KeyedItem, reply: str, unanswered: Outcome, rotation: int) -> Grade:
    shown = item.options[rotation:] + item.options[:rotation]
    reading = read_choice(reply, shown, item.question, truncated=unanswered == Outcome.TRUNCATED)
    choice = reading.choice
    if choice is None:
        return Grade(unanswered, reading.rule, reading.passage)
    if "," in choice and "," not in item.answer:
        return Grade(unanswered, "several_picks", reading.passage)
    if rotation:
        choice = ",".join(sorted(LETTERS[(LETTERS.index(part) + rotation) % len(shown)] for part in choice.split(",")))
    return Grade(_outcome(choice == item.answer), reading.rule, reading.passage, choice)
