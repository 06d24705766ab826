"""One grader for each kind of key. A grader says what to ask a judge about a reply, and gives the reply its score."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from medqa_pipeline.core.items import (
    LETTERS,
    ChoiceKey,
    DateKey,
    Item,
    Key,
    LabelsKey,
    NumberKey,
    Question,
    RubricKey,
    TextKey,
)
from medqa_pipeline.core.replies import Reply, without_reasoning
from medqa_pipeline.core.scores import JudgePrompt, Outcome, Score, Shown, Verdict, Verdicts, value_of
from medqa_pipeline.grading import judge
from medqa_pipeline.grading.dates import WEEKS_AND_DAYS
from medqa_pipeline.grading.numeric import grade_date, grade_numeric
from medqa_pipeline.grading.open import Overlap, grade_open, is_the_key
from medqa_pipeline.grading.ranked import grade_entry, read_entries
from medqa_pipeline.grading.reader import read_choice
from medqa_pipeline.grading.reader.phrases import language_to_read
from medqa_pipeline.grading.rubric import LabelsGrader, RubricGrader
from medqa_pipeline.grading.statement import bare_answer, first_reading, statements
from medqa_pipeline.grading.yes_no import read_yes_no

ANSWER = "answer"
"""The case of a reply that is judged as a whole."""
# An accent may be stored apart from its letter, as macOS does.
_composed = partial(unicodedata.normalize, "NFC")


class Grader(Protocol):
    def judge_prompts(self, item: Item, shown: Shown, reply: Reply) -> dict[str, JudgePrompt]:
        """Return, by case, what a judge is asked: nothing, one question, or one for each entry or criterion."""

    def read_verdict(self, item: Item, shown: Shown, said: Reply) -> Verdict | None:
        """Return the verdict in the judge's answer to one of those prompts, or None if it cannot be read."""

    def score(self, item: Item, shown: Shown, reply: Reply, verdicts: Verdicts) -> Score:
        """Return the reply's score. Its `outcome` is what the rules alone say, and its `value` follows the judge."""


@dataclass(frozen=True)
class Grading:
    """How a benchmark is graded. `allows_several` says that its questions may have several right options."""

    judge_prompt: str | None = None
    ranked: int | None = None
    allows_several: bool = False

    def grader_for(self, key: Key) -> Grader:
        if isinstance(key, TextKey):
            return RankedGrader(self.judge_prompt, self.ranked) if self.ranked else TextGrader(self.judge_prompt)
        if isinstance(key, ChoiceKey):
            return ChoiceGrader(self.judge_prompt, self.allows_several)
        if isinstance(key, RubricKey):
            return RubricGrader(self.judge_prompt)
        if isinstance(key, LabelsKey):
            return LabelsGrader()
        is_date = isinstance(key, DateKey) or WEEKS_AND_DAYS.search(key.text.lower())
        return AnswerGrader(self.judge_prompt) if is_date else NumberGrader(self.judge_prompt)


@dataclass
class AnswerGrader:
    """Grades one answer by the rules. A judge compares those that they cannot read with the reference.

    It grades dates as it is. `wording` is the user's `judge_prompt`.
    """

    wording: str | None
    allows_several: bool = False
    task = judge.OPEN

    def judge_prompts(self, item: Item, shown: Shown, reply: Reply) -> dict[str, JudgePrompt]:
        text = without_reasoning(reply.text)
        if not text or not self._needs_judge(item, shown, reply):
            return {}
        if self.wording:
            return {ANSWER: JudgePrompt(judge.own_prompt(self.wording, item, shown, text))}
        return {ANSWER: JudgePrompt(judge.default_prompt(self.task, item, shown, text))}

    def read_verdict(self, item: Item, shown: Shown, said: Reply) -> Verdict | None:
        return judge.read_conclusion(said)

    def score(self, item: Item, shown: Shown, reply: Reply, verdicts: Verdicts) -> Score:
        score = self._by_rules(item, shown, reply)
        if not verdicts:
            return score._replace(value=value_of(score.outcome))
        judged = Outcome(verdict.word) if (verdict := verdicts[ANSWER]) else None
        return score._replace(value=value_of(judged), judged_outcome=judged)

    def _needs_judge(self, item: Item, shown: Shown, reply: Reply) -> bool:
        return self._by_rules(item, shown, reply).outcome in (Outcome.NO_ANSWER, Outcome.UNDECIDED)

    def _by_rules(self, item: Item, shown: Shown, reply: Reply) -> Score:
        order, numbered = shown.order, shown.numbered
        return grade(item, reply.text, reply.finish, order=order, numbered=numbered, allows_several=self.allows_several)


class NumberGrader(AnswerGrader):
    """The judge only says what the reply commits to, and the rules grade that."""

    task = judge.NUMBER

    def read_verdict(self, item: Item, shown: Shown, said: Reply) -> Verdict | None:
        if self.wording:
            return judge.read_conclusion(said)
        text = without_reasoning(said.text)
        if judge.says_no_answer(said):
            return Verdict("no_answer", text)
        outcome = self._by_rules(item, shown, said).outcome
        if outcome not in (Outcome.CORRECT, Outcome.INCORRECT):
            return None
        return Verdict("correct" if outcome == Outcome.CORRECT else "incorrect", text)


class ChoiceGrader(NumberGrader):
    task = judge.CHOICE


class TextGrader(AnswerGrader):
    """The judge decides on every reply that is not exactly the key, since what stands beside the key may undo it."""

    def _needs_judge(self, item: Item, shown: Shown, reply: Reply) -> bool:
        # What was cut off before it answered has no answer for a judge to read either.
        if reply.finish != "stop" and self._by_rules(item, shown, reply).outcome in (
            Outcome.TRUNCATED,
            Outcome.BLOCKED,
        ):
            return False
        return not _is_exact(item, without_reasoning(reply.text))


@dataclass
class RankedGrader:
    """Grades the first `length` entries of a list. Its outcome and its value are those of the first.

    The judge sees one entry and never its place, so a verdict serves every model that wrote that entry.
    """

    wording: str | None
    length: int

    def judge_prompts(self, item: Item, shown: Shown, reply: Reply) -> dict[str, JudgePrompt]:
        prompts, shown = {}, shown._replace(system=None)
        for case, entry in self._entries(item, reply).items():
            if _is_exact(item, entry):
                break  # No later entry can change the rank.
            if self.wording:
                prompts[case] = JudgePrompt(judge.own_prompt(self.wording, item, shown, entry), entry)
            else:
                prompts[case] = JudgePrompt(judge.default_prompt(judge.ENTRY, item, shown, entry), entry)
        return prompts

    def read_verdict(self, item: Item, shown: Shown, said: Reply) -> Verdict | None:
        return judge.read_conclusion(said)

    def score(self, item: Item, shown: Shown, reply: Reply, verdicts: Verdicts) -> Score:
        assert isinstance(item.key, TextKey)
        if not (entries := self._entries(item, reply)):
            return grade(item, "", reply.finish)._replace(value=0.0, rank=0)
        by_rules = {case: grade_entry(item.key, item.question, entry) for case, entry in entries.items()}
        judged = {case: Outcome(verdict.word) if verdict else None for case, verdict in verdicts.items()}
        outcomes, first = list((by_rules | judged).values()), next(iter(entries))
        return grade(item, entries[first])._replace(
            outcome=by_rules[first],
            value=value_of(outcomes[0]),
            rank=outcomes.index(Outcome.CORRECT) + 1 if Outcome.CORRECT in outcomes else 0,
            judged_outcome=judged.get(first),
        )

    def _entries(self, item: Item, reply: Reply) -> dict[str, str]:
        if reply.finish == "blocked":
            return {}
        entries = read_entries(reply.text, item.question.language, cut_off=reply.finish == "length")
        return {f"entry {place}": entry for place, entry in enumerate(entries[: self.length], 1)}


def _is_exact(item: Item, text: str) -> bool:
    assert isinstance(item.key, TextKey)
    return is_the_key(text, item.key)


def grade(
    item: Item,
    reply: str,
    finish: str = "stop",
    *,
    order: Sequence[int] | None = None,
    numbered: bool = False,
    allows_several: bool = False,
) -> Score:
    """Grade one reply by the rules.

    `order` holds the option that was shown in each place. `numbered` is true if they were labelled 1, 2, 3. With
    `allows_several`, too many picks are a wrong answer, and not a hedge.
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
    """Where the options are yes, no and perhaps maybe, grade a statement as picking one."""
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
