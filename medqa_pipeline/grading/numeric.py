"""Grading a number or a date. The key's unit may say which of several is meant; its value may not."""

import math
import re
from datetime import date
from fractions import Fraction
from itertools import islice

from medqa_pipeline.core.items import DateKey, NumberKey, Question
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.dates import dates, in_days, stated_order, usual_order, without_dates
from medqa_pipeline.grading.meant import meant
from medqa_pipeline.grading.numbers import format_number
from medqa_pipeline.grading.quantities import Quantity, in_digits, mark_flaws, quantities
from medqa_pipeline.grading.reader.markup import passage
from medqa_pipeline.grading.statement import Statement
from medqa_pipeline.grading.units import read_unit
from medqa_pipeline.grading.vocabulary import pattern

# A reply with this many, and no stated answer, is stuck in a loop.
_MOST_NUMBERS = 1000
_ASKED_UNIT = re.compile(r"\b(?:in terms of|in units of|in|how many) ")
_LAST_SENTENCE = re.compile(r"(?<=[.。\n])[^.。\n0-9]{1,300}[.。]?\s{0,9}\Z")


def grade_numeric(statement: Statement, key: NumberKey, question: Question) -> Score:
    """A bare number is taken to be in the key's unit, or else in the one that the question asks for."""
    raw, language = statement.raw, question.language
    unit = key.unit or _asked_unit(question.text.lower())
    following = statement.following.lower()
    lower = statement.text.lower() + (following if read_unit(following.lstrip(" "))[0] else "")
    lower = in_days(without_dates(lower, language))
    found = list(islice(quantities(lower, unit, question), _MOST_NUMBERS))
    counts = not unit and pattern(language, "counts").search(question.text.lower())
    # "One 3 cm lesion" is one lesion.
    if (start := 0 if counts and all(each.unit for each in found) else _in_words(lower, found, language)) is not None:
        lower = lower[:start] + in_digits(lower[start:], language)
        found = list(islice(quantities(lower, unit, question), _MOST_NUMBERS))
    if counts:
        found = [each for each in found if not each.unit] or found or _implied_count(lower[:80], language)
    if not found or len(found) == _MOST_NUMBERS:
        return Score(Outcome.NO_ANSWER, "several_numbers" if found else "no_number", passage(raw))
    quantity, rule = meant(found, statement, lower, question, has_unit=bool(unit))
    if quantity is None:
        return Score(Outcome.NO_ANSWER, rule, passage(raw))
    quoted = passage(raw, max(0, quantity.start - 60), quantity.end + 20)
    number = format_number(quantity.value)
    if key.unit and quantity.unit and not quantity.fits:
        return Score(Outcome.INCORRECT, "other_unit", quoted, answer_read=f"{number} {quantity.unit}")
    outcome = Outcome.of(_is_right(quantity.value, key))
    return Score(outcome, rule, quoted, answer_read=f"{number} {key.unit or ''}".strip())


def _asked_unit(question: str) -> str:
    for cue in _ASKED_UNIT.finditer(question):
        rest = question[cue.end() : cue.end() + 40]
        if length := read_unit(rest)[1]:
            return rest[:length]
    return ""


def _in_words(lower: str, found: list[Quantity], language: str) -> int | None:
    """From where numbers in words count: in all of a reply that has no digits, or else in its conclusion."""
    if not found:
        return 0
    last = _LAST_SENTENCE.search(lower, max(0, len(lower) - 320))
    return last.start() if last and pattern(language, "therefore result").search(last[0]) else None


def _implied_count(opening: str, language: str) -> list[Quantity]:
    """To "how many?", "none", "a single one" and "both" give a number."""
    for value, words in enumerate(("nothing", "single", "pair")):
        if word := pattern(language, words).search(opening) or (value == 0 and re.search(r"\bno (?=[a-z])", opening)):
            return [Quantity(*word.span(), Fraction(value))]
    return []


def _is_right(found: Fraction, key: NumberKey) -> bool:
    """A key is taken as the decimal that it was written as: in floats, 0.4 - 0.3 exceeds 0.1."""
    if key.lower is None and key.upper is None:
        margin = _exact(abs(key.tolerance or 0))
        return math.isfinite(key.value) and -margin <= found - _exact(key.value) <= margin
    limits = [_exact(key.value if limit is None else limit) for limit in (key.lower, key.upper)]
    return min(limits) <= found <= max(limits)


def _exact(value: float) -> Fraction | float:
    return Fraction(str(value)) if math.isfinite(value) else value


def grade_date(statement: Statement, key: DateKey, question: Question) -> Score:
    lower, language = statement.text.lower(), question.language
    found: list[Quantity] = []
    for match, readings in islice(dates(lower, language, _day_first(key, question)), _MOST_NUMBERS):
        if len(readings) > 1:
            return Score(Outcome.NO_ANSWER, "ambiguous_date", passage(statement.raw, match.start()))
        found.append(Quantity(*match.span(), Fraction(readings[0].toordinal())))
        mark_flaws(lower, found[-2] if found[1:] else None, found[-1], language)
    if not found:
        return Score(Outcome.NO_ANSWER, "no_date", passage(statement.raw))
    quantity, rule = meant(found, statement, lower, question, has_unit=False)
    if quantity is None:
        return Score(Outcome.NO_ANSWER, rule, passage(statement.raw))
    day = date.fromordinal(int(quantity.value))
    quoted = passage(statement.raw, max(0, quantity.start - 60), quantity.end + 20)
    return Score(Outcome.of(day == key.date), rule, quoted, answer_read=day.isoformat())


def _day_first(key: DateKey, question: Question) -> bool | None:
    """The order that the question asks for, else that in which its key is written, else its language's."""
    order = stated_order(question.text)
    if order is None and (written := re.match(r"([0-9]{1,2})[-/.][0-9]", key.text)):
        order = int(written[1]) == key.date.day if key.date.day != key.date.month else None
    return usual_order(question.language) if order is None else order
