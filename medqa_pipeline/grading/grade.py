"""One answer against one key, by the rules."""

import unicodedata
from collections.abc import Sequence
from functools import partial

from medqa_pipeline.core.items import LETTERS, ChoiceKey, DateKey, Item, NumberKey, Question, TextKey
from medqa_pipeline.core.reasoning import without_reasoning
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.numeric import grade_date, grade_numeric
from medqa_pipeline.grading.open import Overlap, grade_open
from medqa_pipeline.grading.reader import read_choice
from medqa_pipeline.grading.reader.phrases import language_to_read
from medqa_pipeline.grading.statement import bare_answer, first_reading, statements
from medqa_pipeline.grading.yes_no import read_yes_no

# An accent may be stored apart from its letter, as macOS does.
_composed = partial(unicodedata.normalize, "NFC")


def grade(
    item: Item,
    reply: str,
    finish: str = "stop",
    *,
    order: Sequence[int] | None = None,
    numbered: bool = False,
    allows_several: bool = False,
) -> Score:
    """`order` holds, for each place, the option that was shown there.

    `numbered` says that they were labelled 1, 2, 3 and not A, B, C. `allows_several` says that the benchmark
    asks for one or more options, so that too many picks are a wrong answer, and not a hedge.
    """
    key, question, cut_off = item.key, item.question, finish == "length"
    reply = _composed(reply)
    if finish == "blocked":
        return Score(Outcome.BLOCKED, "blocked", **Overlap()._asdict() if isinstance(key, TextKey) else {})
    if isinstance(key, ChoiceKey):
        order = order or range(len(question.options))
        score = _grade_choice(item, reply, order, cut_off, numbered, allows_several or "," in key.text)
    else:
        assert isinstance(key, TextKey | DateKey | NumberKey), "a rubric has a grader of its own"
        score = _grade_without_options(key, _as_spoken(question, reply), reply, cut_off)
    return score._replace(outcome=Outcome.TRUNCATED) if cut_off and score.outcome == Outcome.NO_ANSWER else score


def _as_spoken(question: Question, reply: str) -> Question:
    text = _composed(question.text)
    return question._replace(text=text, language=language_to_read(question.language, text, without_reasoning(reply)))


def _grade_without_options(key: TextKey | DateKey | NumberKey, question: Question, reply: str, cut_off: bool) -> Score:
    if isinstance(key, TextKey):
        return grade_open(key, question, reply, cut_off)
    if isinstance(key, DateKey):
        return grade_date(key, question, reply, cut_off)
    return grade_numeric(key, question, reply, cut_off)


def _grade_choice(item: Item, reply: str, order: Sequence[int], cut_off: bool, numbered: bool, several: bool) -> Score:
    question = item.question
    shown, asked = tuple(_composed(question.options[option]) for option in order), _composed(question.text)
    reading = read_choice(reply, shown, asked, truncated=cut_off, language=question.language, numbered=numbered)
    if reading.choice is None:
        fallback = _grade_yes_no_options(item, reply, cut_off) if reading.rule in ("no_pick", "declined") else None
        return fallback or Score(Outcome.NO_ANSWER, reading.rule, reading.passage)
    if "," in reading.choice and not several:
        return Score(Outcome.NO_ANSWER, "several_picks", reading.passage)
    choice = ",".join(sorted(LETTERS[order[LETTERS.index(part)]] for part in reading.choice.split(",")))
    return Score(Outcome.of(choice == item.key.text), reading.rule, reading.passage, choice)


def _grade_yes_no_options(item: Item, reply: str, cut_off: bool) -> Score | None:
    """Where the options are yes, no and perhaps maybe, a statement picks one."""
    question = _as_spoken(item.question, reply)
    answers = [bare_answer(option, question.language) or "" for option in question.options]
    if not all(answers):
        return None
    (answer, rule, passage), _ = first_reading(
        partial(read_yes_no, question=question), statements(reply, question, cut_off)
    )
    if answer is None or answers.count(answer) != 1:
        return None
    choice = LETTERS[answers.index(answer)]
    return Score(Outcome.of(choice == item.key.text), rule, passage, choice)
