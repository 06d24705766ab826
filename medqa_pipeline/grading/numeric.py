"""Reads the number or the date that a reply gives as its answer, without the key, and grades it."""

import math
import re
from datetime import date
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

from medqa_pipeline.core.items import DateKey, NumberKey, Question
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.dates import dates, in_days, stated_order, usual_order, without_dates
from medqa_pipeline.grading.quantities import (
    Quantity,
    format_number,
    in_digits,
    mark_flaws,
    parse_unit,
    quantities,
    with_plain_signs,
)
from medqa_pipeline.grading.reader.markup import passage
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.statement import Reading, Statement, first_reading, statements
from medqa_pipeline.grading.units import convert, needs_substance, read_unit, valence_in
from medqa_pipeline.grading.words import question_words, words_of

# A reply with this many, and no stated answer, is stuck in a loop.
_MOST_NUMBERS = 1000
_ASKED_UNIT = re.compile(r"\b(?:in terms of|in units of|in|how many) ")
# "Her weight in kg is 70" gives a value, and asks for no unit.
_GIVES_VALUE = re.compile(r"\)? ?(?:is|was|of|[=:]) ?[0-9]")
_LAST_SENTENCE = re.compile(r"(?<=[.。\n])[^.。\n0-9]{1,300}[.。]?\s{0,9}\Z")
_CLAUSE_END = re.compile(r"(?: [^\W\d]{1,12})? {0,4}(?:[.,;。(\n]|- [^\W\d]|\Z)")
_NEW_SENTENCE = re.compile(r"[.!?] |[。;]|(?<![:\n ]) *\n(?! *[=≈])")
_OPERATOR_AFTER = re.compile(r"[ )]{0,4}(?:[-+×÷·/x^=]) {0,4}[(√]?[-0-9]| ?×")
_CALCULATION = re.compile(
    r"[0-9].*(?:[-+×÷·/x] ?[0-9(√]|   [0-9(]).*(?:[=≈→]|\bis|gives|yields)[ ~]*(?:approximately|about)? *\Z", re.DOTALL
)
# Only so many at the end of a reply are weighed.
_WEIGHED = 60


def grade_numeric(key: NumberKey, question: Question, reply: str, cut_off: bool) -> Score:
    """Grade a reply against a number. A bare number is taken to be in the key's unit."""
    found = statements(with_plain_signs(reply), question, cut_off)
    quantity, rule, quoted = first_reading(partial(_read_number, question=question), found)[0]
    if quantity is None:
        return Score(Outcome.NO_ANSWER, rule, quoted)
    unit = _asked_unit(question.text, question.language) if quantity.fits else quantity.unit
    score = Score(Outcome.INCORRECT, rule, quoted, answer_read=f"{format_number(quantity.value)} {unit}".strip())
    value: Fraction | None = quantity.value
    if key.unit and (source := parse_unit(unit)):
        target = parse_unit(key.unit)
        value = target and convert(quantity.value, source, target, valence_in(question.text.lower()))
        if value is None:
            is_open = target is None or needs_substance(source, target)
            return score._replace(outcome=Outcome.UNDECIDED if is_open else Outcome.INCORRECT, rule="other_unit")
    return score._replace(outcome=Outcome.of(value is not None and _is_right(value, key)))


def grade_date(key: DateKey, question: Question, reply: str, cut_off: bool) -> Score:
    """Grade a reply against a date.

    Digits that may be either of two dates are read in the order in which the key is written.
    """
    days, rule, quoted = first_reading(partial(_read_date, question=question), statements(reply, question, cut_off))[0]
    if days is None:
        return Score(Outcome.NO_ANSWER, rule, quoted)
    read = " or ".join(day.isoformat() for day in days)
    if len(days) > 1:
        written = re.match(r"([0-9]{1,2})[-/.][0-9]", key.text)
        if key.date in days and not written:
            return Score(Outcome.UNDECIDED, "ambiguous_date", quoted, answer_read=read)
        days = days[1:] if written and int(written[1]) == key.date.day else days
    return Score(Outcome.of(days[0] == key.date), rule, quoted, answer_read=read)


def _read_number(statement: Statement, question: Question) -> Reading[Quantity]:
    """Read the number meant, in the unit that the question asks for if it converts to that."""
    raw, language = statement.raw, question.language
    unit, following = _asked_unit(question.text, language), statement.following[:40].lower()
    lower = statement.text.lower() + (following if read_unit(following.lstrip(" "))[0] else "")
    lower = in_days(without_dates(lower, language))
    found = list(islice(quantities(lower, unit, question), _MOST_NUMBERS))
    counts = not unit and lexicon(language).counts.within(question.text.lower())
    # "One 3 cm lesion" is one lesion.
    if (start := 0 if counts and all(each.unit for each in found) else _in_words(lower, found, language)) is not None:
        lower = lower[:start] + in_digits(lower[start:], language)
        found = list(islice(quantities(lower, unit, question), _MOST_NUMBERS))
    if counts:
        found = [each for each in found if not each.unit] or found or _implied_count(lower[:80], language)
    if not found or len(found) == _MOST_NUMBERS:
        return Reading(None, "several_numbers" if found else "no_number", passage(raw))
    quantity, rule = _meant(found, statement, lower, question, has_unit=bool(unit))
    return Reading(quantity, rule, _around(quantity, raw))


def _read_date(statement: Statement, question: Question) -> Reading[list[date]]:
    """Read the date meant. Where neither the question nor its language orders the digits, the month-first one leads."""
    lower, language, order = statement.text.lower(), question.language, stated_order(question.text)
    found: list[Quantity] = []
    days = {}
    for match, each in islice(dates(lower, language, usual_order(language) if order is None else order), _MOST_NUMBERS):
        days[match.start()] = each
        found.append(Quantity(*match.span(), Fraction(each[0].toordinal())))
        mark_flaws(lower, found[-2] if found[1:] else None, found[-1], language)
    if not found:
        return Reading(None, "no_date", passage(statement.raw))
    quantity, rule = _meant(found, statement, lower, question, has_unit=False)
    return Reading(days[quantity.start] if quantity else None, rule, _around(quantity, statement.raw))


def _around(quantity: Quantity | None, raw: str) -> str:
    return passage(raw, max(0, quantity.start - 60), quantity.end + 20) if quantity else passage(raw)


@lru_cache(maxsize=256)
def _asked_unit(question: str, language: str) -> str:
    """Return the unit that a question asks for, from where it begins to ask."""
    lower = question.lower()
    asks = [word.start() for word in lexicon(language).asks.forwards.finditer(lower)]
    sentence = max(lower.rfind(mark, 0, asks[-1]) for mark in (". ", "\n")) if asks else 0
    for cue in _ASKED_UNIT.finditer(lower, max(sentence, 0)):
        rest = lower[cue.end() : cue.end() + 40]
        if (length := read_unit(rest)[1]) and not _GIVES_VALUE.match(rest, length):
            return rest[:length]
    return ""


def _in_words(lower: str, found: list[Quantity], language: str) -> int | None:
    """Return from where numbers in words count: in all of a reply that has no digits, or else in its conclusion."""
    if not found:
        return 0
    last = _LAST_SENTENCE.search(lower, max(0, len(lower) - 320))
    return last.start() if last and lexicon(language)["concludes result"].within(last[0]) else None


def _implied_count(opening: str, language: str) -> list[Quantity]:
    """Return the number that "none", "a single one" or "both" gives in answer to "how many?"."""
    for value, words in enumerate(("nothing", "single", "pair")):
        if word := lexicon(language)[words].forwards.search(opening) or (
            value == 0 and re.search(r"\bno (?=[a-z])", opening)
        ):
            return [Quantity(*word.span(), Fraction(value))]
    return []


def _is_right(found: Fraction, key: NumberKey) -> bool:
    """Return whether the quantity is within the key's tolerance.

    It uses exact decimals: in floats, 0.4 - 0.3 exceeds 0.1.
    """
    if key.lower is None and key.upper is None:
        margin = _exact(abs(key.tolerance or 0))
        return math.isfinite(key.value) and -margin <= found - _exact(key.value) <= margin
    limits = [_exact(key.value if limit is None else limit) for limit in (key.lower, key.upper)]
    return min(limits) <= found <= max(limits)


def _exact(value: float) -> Fraction | float:
    return Fraction(str(value)) if math.isfinite(value) else value


class _Mention(NamedTuple):
    """`lead` is what stands before the quantity in its sentence."""

    quantity: Quantity
    lead: str

    @property
    def sentence(self) -> int:
        return self.quantity.start - len(self.lead)

    @property
    def is_bracketed(self) -> bool:
        return self.lead.rfind("(") > self.lead.rfind(")")


def _meant(
    found: list[Quantity], statement: Statement, lower: str, question: Question, *, has_unit: bool
) -> tuple[Quantity | None, str]:
    """Return the quantity that the reply gives as its answer and the rule that says so, or None and why not."""
    quantity, rule = _chosen(found, statement, lower, question, has_unit)
    if statement.cut_off and rule not in ("leading", "named") and not _is_whole(found, statement, lower, question):
        return None, "cut_off"
    if quantity is None or quantity.flaw:
        return None, quantity.flaw if quantity else "several_numbers"
    return quantity, rule if statement.rule == "whole_reply" else statement.rule


def _is_whole(found: list[Quantity], statement: Statement, lower: str, question: Question) -> bool:
    """Return whether a reply that was cut off had given its only number as the answer."""
    mention = _mention(found[0], lower)
    if not _one_value(found) or _OPERATOR_AFTER.match(lower + "0", found[0].end):
        return False
    leads = not mention.lead.strip(" ~≈\n") and _CLAUSE_END.match(lower, found[0].end)
    return bool(statement.rule != "whole_reply" or leads or _named(mention, question) == 1)


def _chosen(
    found: list[Quantity], statement: Statement, lower: str, question: Question, has_unit: bool
) -> tuple[Quantity | None, str]:
    if _one_value(found):
        return found[-1], "only_number"
    mentions = [_mention(each, lower) for each in (*found[:1], *found[1:][-_WEIGHED:])]
    usable = [each for each in mentions if each.quantity.fits or not each.quantity.unit or not has_unit]
    given = [each for each in usable if _is_given(each, lower, question.language)]
    if usable[:1] == mentions[:1] and (rule := _opens(mentions, given, lower, question)):
        return found[0], rule
    if results := [each for each in given if _is_result(each, lower, question)]:
        last = [each for each in reversed(results) if each.sentence == results[-1].sentence]
        best = max(last, key=lambda each: (_is_firm(each, question.language), has_unit or not each.quantity.unit))
        finished = _NEW_SENTENCE.search(lower, best.quantity.end)
        return best.quantity, "named" if finished and _named(best, question) == 1 else "result"
    fitting = [each for each in mentions if each.quantity.fits]
    candidates = fitting or [each for each in mentions if not each.quantity.unit] or mentions
    few = mentions if len(found) <= 3 else []
    for rule, chosen in (
        ("by_unit", candidates if has_unit else []),
        ("concluded", [each for each in candidates if _is_concluded(each, question.language)][-1:]),
        ("emphasised", [each for each in candidates if statement.raw.endswith("**", 0, each.quantity.start)]),
        ("introduced", [each for each in few if each in given and _is_firm(each, question.language)]),
        ("outside_brackets", [each for each in candidates if not each.is_bracketed]),
        ("not_a_norm", [each for each in few if not (each.quantity.flaw or _is_comment(each, question.language))]),
    ):
        if chosen and _one_value([each.quantity for each in chosen]):
            return chosen[-1].quantity, rule
    return None, ""


def _opens(mentions: list[_Mention], given: list[_Mention], lower: str, question: Question) -> str | None:
    """Return the rule by which a reply gives its answer first, and only explains it afterwards."""
    first = mentions[0].quantity
    listed = not lower[first.end : mentions[1].quantity.start].strip(" ,;\n")
    if first.flaw or listed or any(lexicon(question.language)["concludes result"].within(each.lead) for each in given):
        return None
    if not lower[: first.start].strip(" ~≈\n") and _CLAUSE_END.match(lower, first.end):
        return "leading"
    named = [each for each in given if _named(each, question) == 1]
    return "named" if named == mentions[:1] and mentions[0].sentence == 0 else None


def _is_result(mention: _Mention, lower: str, question: Question) -> bool:
    """Return whether it is concluded, worked out, or given under the name that was asked for."""
    ends_reply = mention.quantity.end >= len(lower.rstrip(" .\n"))
    return bool(
        lexicon(question.language)["concludes result"].within(mention.lead)
        or _CALCULATION.search(mention.lead[-160:])
        or (ends_reply and re.search(r"[0-9][^,]*= *\Z", mention.lead))
        or _named(mention, question) >= 0.5
    )


def _mention(quantity: Quantity, lower: str) -> _Mention:
    return _Mention(quantity, _NEW_SENTENCE.split(lower[max(0, quantity.start - 300) : quantity.start])[-1])


def _one_value(found: list[Quantity]) -> bool:
    return all(each.flaw == "range" for each in found) or len({each.value for each in found}) == 1


def _is_given(mention: _Mention, lower: str, language: str) -> bool:
    """Return whether it follows "is", "=" or the like, and is neither worked on further nor said in passing."""
    lead = mention.lead.rstrip(" \n")[-30:]
    introduced = lead.endswith(tuple("=≈→:~")) or lexicon(language).yields.ends(lead)
    passing = (
        mention.is_bracketed or _OPERATOR_AFTER.match(lower, mention.quantity.end) or _is_comment(mention, language)
    )
    return bool(introduced and not passing and mention.quantity.flaw != "bound")


def _is_comment(mention: _Mention, language: str) -> bool:
    """Return whether a number is said in passing: "..., which carries a risk of 15%", or "the normal value is 12"."""
    clause = re.sub(r"\([^()]*\)", "", mention.lead).rpartition(", ")[2].lstrip()
    if lexicon(language).result.within(clause) or _CALCULATION.search(clause[-160:]):
        return False
    opens = clause != mention.lead.lstrip() and lexicon(language).comment.begins(clause)
    return bool(opens or lexicon(language).reference.within(clause))


def _is_firm(mention: _Mention, language: str) -> bool:
    """Return whether a verb introduces the number: in "the score is 3, with a risk of 15", 3 is firm and 15 is not."""
    lead = mention.lead.rstrip(" ")[-30:]
    return bool(lexicon(language).result.within(lead) or not lexicon(language).preposition.ends(lead))


def _is_concluded(mention: _Mention, language: str) -> bool:
    cues = list(lexicon(language).concludes.forwards.finditer(mention.lead))
    return bool(cues) and not re.search(r"(?<![\w-])[0-9]", mention.lead[cues[-1].end() :]) and not mention.is_bracketed


def _named(mention: _Mention, question: Question) -> float:
    """Return the share of what the question asks for that is named just before the quantity."""
    subject = _subject(question.text, question.language)
    lead = re.sub(r"\([^()]*\)", "", mention.lead).rpartition(", ")[2][-120:]
    said = words_of(lead, question.language)
    share = len(set(subject) & {word.stem for word in said}) / len(subject) if subject else 0
    # "The score is" names a Glasgow Coma Score well enough.
    shortened = len(said) > 1 and said[-1].role == "states" and said[-2].stem in subject[-1:]
    return max(share, 0.5 * shortened)


@lru_cache(maxsize=256)
def _subject(question: str, language: str) -> tuple[str, ...]:
    """Return the "anion gap" of "What is the patient's anion gap in mEq/L?"."""
    asked = question_words(re.sub(r"\([^()]*\)", "", question), language)
    start = next((at for at, word in enumerate(asked) if word.role == "asks"), 0)
    terms: list[str] = []
    for word in asked[start:]:
        if terms and word.role not in ("term", "optional", "framing") and word.text != "of":
            break
        terms += [word.stem] * (word.role == "term")
    return tuple(dict.fromkeys(terms))
