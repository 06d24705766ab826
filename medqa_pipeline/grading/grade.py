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
    if isinstance(key, ChoiceKey):
        score = _grade_choice(item, reply, finish, rotation)
    elif isinstance(key, NumberKey):
        score = grade_numeric(reply, key, language)
    else:
        score = grade_open(reply, key.text, language)
    cut_off = finish == "length" and score.outcome == Outcome.NO_ANSWER
    return score._replace(outcome=Outcome.TRUNCATED) if cut_off else score


def _grade_choice(item: Item, reply: str, finish: str, rotation: int) -> Score:
    shown = item.question.options[rotation:] + item.question.options[:rotation]
    reading = read_choice(reply, shown, item.question.text, truncated=finish == "length")
    choice = reading.choice
    if choice is None:
        return Score(Outcome.NO_ANSWER, reading.rule, reading.passage)
    if "," in choice and "," not in item.key.text:
        return Score(Outcome.NO_ANSWER, "several_picks", reading.passage)
    if rotation:
        choice = ",".join(sorted(LETTERS[(LETTERS.index(part) + rotation) % len(shown)] for part in choice.split(",")))
    return Score(Outcome.of(choice == item.key.text), reading.rule, reading.passage, choice)
