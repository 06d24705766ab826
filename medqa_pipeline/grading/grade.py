"""One reply against one key."""

from medqa_pipeline.core.items import LETTERS, ChoiceKey, Item, NumberKey, TextKey
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.numeric import grade_numeric
from medqa_pipeline.grading.open import grade_open
from medqa_pipeline.grading.reader import read_choice


def grade(item: Item, reply: str, finish: str = "stop", rotation: int = 0) -> Score:
    key, language = item.key, item.question.language
    if finish == "blocked":
        return Score(Outcome.BLOCKED, "blocked", token_f1=0.0 if isinstance(key, TextKey) else None)
    unanswered = Outcome.TRUNCATED if finish == "length" else Outcome.NO_ANSWER
    if isinstance(key, ChoiceKey):
        return _grade_choice(item, reply, unanswered, rotation)
    if isinstance(key, NumberKey):
        number = grade_numeric(reply, key.value, key.unit, key.tolerance, language)
        outcome = unanswered if number.answer is None else _outcome(number.correct)
        return Score(outcome, number.rule, number.passage, answer_read=number.answer)
    text = grade_open(reply, key.text, language)
    outcome = unanswered if text.answer is None else _outcome(text.correct)
    return Score(outcome, text.rule, text.passage, answer_read=text.answer, token_f1=text.token_f1)


def _outcome(correct: bool) -> Outcome:
    return Outcome.CORRECT if correct else Outcome.INCORRECT


def _grade_choice(item: Item, reply: str, unanswered: Outcome, rotation: int) -> Score:
    shown = item.question.options[rotation:] + item.question.options[:rotation]
    reading = read_choice(reply, shown, item.question.text, truncated=unanswered == Outcome.TRUNCATED)
    choice = reading.choice
    if choice is None:
        return Score(unanswered, reading.rule, reading.passage)
    if "," in choice and "," not in item.key.text:
        return Score(unanswered, "several_picks", reading.passage)
    if rotation:
        choice = ",".join(sorted(LETTERS[(LETTERS.index(part) + rotation) % len(shown)] for part in choice.split(",")))
    return Score(_outcome(choice == item.key.text), reading.rule, reading.passage, choice)
