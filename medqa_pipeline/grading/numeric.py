"""Grading a number with a unit and a tolerance. The key's unit may say which number is meant; its value may not."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import islice

from medqa_pipeline.core.items import NumberKey
from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.numbers import DIGITS, format_number, number_words, parse_digits
from medqa_pipeline.grading.reader.markup import passage, plain
from medqa_pipeline.grading.reader.phrases import Phrases
from medqa_pipeline.grading.statement import find_statement
from medqa_pipeline.grading.units import Unit, convert, read_unit

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_EXPONENT = r"(?: {0,3}\^ {0,3}\(?[-+]?[0-9]{1,2}(?![0-9])\)?|[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2})"
_NUMBER = re.compile(
    # Not the digits of "B12", "CURB-65" or "m^2".
    r"(?=[-+.0-9])(?<![a-z0-9^])(?<![a-z]-)(?<![0-9][.,])(?P<sign>(?<![א-ת%])[-+])?"
    rf"(?P<digits>{DIGITS})(?![0-9])(?:(?P<power>{_EXPONENT})|e(?P<e>[-+]?[0-9]{{1,2}})(?![0-9])"
    rf"|(?: {{0,3}}[x×·] {{0,3}}| {{1,3}})10(?P<ten>{_EXPONENT})|/(?P<over>[1-9][0-9]{{0,9}})(?![0-9]|[.,][0-9])"
    r"|(?P<myriad>万))?"
)
_SCALE = re.compile(rf"[x×]? ?10({_EXPONENT}) *")
_MARGIN = re.compile(rf" {{0,3}}(?:±|\+/?-) {{0,3}}{DIGITS}")
_CLAUSE_END = re.compile(r" {0,4}(?:[.,;。(\n]|\Z)")
_LIST_MARK = re.compile(r"[.)] +\w")
_NEW_SENTENCE = re.compile(r"[.!?] |[。\n]")
_REWRITES = (
    (re.compile(r"\{([.,])\}"), r"\1"),
    (re.compile(r"(?<=[0-9])\\,(?=[0-9]{3})"), ""),
    (re.compile(r"\\[dt]?frac\{([0-9]{1,9})\}\{([0-9]{1,9})\}"), r"\1/\2"),
    (re.compile(r"\^\{?\\circ\}?"), "°"),
    (re.compile(r"\\(?:times|cdot)"), "×"),
    (re.compile(r"\\approx"), "≈"),
    (re.compile(r"\\pm"), "±"),
    (re.compile(r"\\[lg]eq?\b"), "<"),
    (re.compile(r"\\mu ?"), "µ"),
)
# Lower case would turn millimolar into millimetres.
_MOLAR = re.compile(r"(?<![A-Za-z])([mµμun])M\b")

# A reply with this many, and no stated answer, is stuck in a loop.
_MOST_NUMBERS = 1000

_BOUND = Phrases("bound negation")
_BOUND_AFTER = Phrases("bound_after negation_after")
_RANGE = Phrases("up_to either")
_THEREFORE = Phrases("therefore rethink")


@dataclass(slots=True)
class _Quantity:
    start: int
    end: int
    value: Fraction
    # As written, or "" if there is none. `fits` says whether it converts to the key's, in which `value` then is.
    unit: str
    fits: bool
    # Why it is not one value: "range" or "bound".
    flaw: str = ""


def grade_numeric(reply: str, key: NumberKey, language: str) -> Score:
    """A bare number is taken to be in the key's unit."""
    unit = key.unit
    raw, text, rule, following = find_statement(_rewrite(reply))
    if not raw:
        return Score(Outcome.NO_ANSWER, rule, passage(reply))
    lower = text.lower() + (following.lower() if read_unit(following.lower().lstrip(" "))[0] else "")
    quantities = list(islice(_quantities(lower, unit or "", language), _MOST_NUMBERS)) or _spelled_out(lower, language)
    if not quantities:
        return Score(Outcome.NO_ANSWER, "no_number", passage(raw))
    meant, how = _meant(quantities, raw, lower, has_unit=bool(unit))
    if meant is None or len(quantities) == _MOST_NUMBERS:
        return Score(Outcome.NO_ANSWER, "several_numbers", passage(raw))
    quoted = passage(raw, max(0, meant.start - 60), meant.end + 20)
    if meant.flaw:
        return Score(Outcome.NO_ANSWER, meant.flaw, quoted)
    number = format_number(meant.value)
    if unit and meant.unit and not meant.fits:
        return Score(Outcome.INCORRECT, "other_unit", quoted, answer_read=f"{number} {meant.unit}")
    outcome = Outcome.of(_within(meant.value, key.value, key.tolerance or 0))
    return Score(outcome, how if rule == "whole_reply" else rule, quoted, answer_read=f"{number} {unit or ''}".strip())


def _within(found: Fraction, value: float, tolerance: float) -> bool:
    """The key is taken as the decimal that it was written as: in floats, 0.4 - 0.3 exceeds 0.1."""
    if not (math.isfinite(value) and math.isfinite(tolerance)):
        return math.isfinite(value) and tolerance == math.inf
    return abs(found - Fraction(str(value))) <= abs(Fraction(str(tolerance)))


def _rewrite(text: str) -> str:
    if "\\" in text or "{" in text:
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    return _MOLAR.sub(r"\1mol/L", text) if "M" in text else text


@lru_cache(maxsize=256)
def _key_unit(unit: str) -> tuple[str, Unit | None]:
    """A unit that is not in the table can still be matched as it is spelled."""
    spelling = plain(_rewrite(unit)).lower().strip()
    # In "×10⁹/L" the power of ten is a part of the unit.
    scale = _SCALE.match(spelling)
    rest = spelling[scale.end() :] if scale else spelling
    known, length = read_unit(rest)
    if known is None or length < len(rest):
        return spelling, None
    return spelling, Unit(known.measures, known.size * Fraction(10) ** _exponent(scale[1])) if scale else known


def _exponent(written: str) -> int:
    return int(written.translate(_SUPERSCRIPTS).strip(" ^()"))


def _value(match: re.Match[str], language: str) -> Fraction | None:
    value = parse_digits(match["digits"], language)
    if value is None:
        return None
    if written := match["power"] or match["ten"] or match["e"]:
        exponent = _exponent(written)
        if match["power"] and not 0 < value <= 1000:
            return None
        value = value**exponent if match["power"] else value * Fraction(10) ** exponent
    elif match["over"]:
        value /= int(match["over"])
    elif match["myriad"]:
        value *= 10_000
    return -value if match["sign"] == "-" else value


def _quantities(lower: str, unit: str, language: str) -> Iterator[_Quantity]:
    spelling, target = _key_unit(unit)
    position, last = 0, None
    while match := _NUMBER.search(lower, position):
        start, position = match.span()
        value = _value(match, language)
        opens_line = lower[max(0, start - 6) : start].rstrip(" ")[-1:] in ("", "\n")
        if value is None or (opens_line and _is_list_mark(match, lower)):
            continue
        if margin := _MARGIN.match(lower, position):
            position = margin.end()
        following = lower[position : position + 40]
        rest = following.removeprefix("-").lstrip(" ")
        written, length = read_unit(rest.partition(", ")[0].partition(". ")[0])
        converted = convert(value, written, target) if written and target else None
        if spelling and not target and _spells(rest, spelling):
            converted, length = value, len(spelling)
        if length:
            position += len(following) - len(rest) + length
        if margin := _MARGIN.match(lower, position):
            position = margin.end() + length * lower.startswith(rest[:length], margin.end())
        quantity = _Quantity(
            start, position, value if converted is None else converted, rest[:length], converted is not None
        )
        if _is_bound(lower[max(0, start - 30) : start].rstrip(" "), lower[position : position + 12].lstrip(" ")):
            quantity.flaw = "bound"
        if last and start - last.end < 12 and _joins_range(lower[last.end : start].strip(" "), last, quantity):
            last.flaw = quantity.flaw = "range"
        last = quantity
        yield quantity


def _is_bound(before: str, after: str) -> bool:
    sign = before.endswith(("<", ">", "≤", "≥", "<=", ">=")) and not before.endswith(("->", "=>"))
    return sign or _BOUND.ends(before) or _BOUND_AFTER.begins(after)


def _is_list_mark(match: re.Match[str], lower: str) -> bool:
    """ "1. Measure the..." numbers a step, if another step follows or went before."""
    if not (match[0].isdigit() and len(match[0]) < 3 and _LIST_MARK.match(lower, match.end())):
        return False
    return match.start() > 0 or (match[0] == "1" and "\n" in lower[:2000])


def _spells(rest: str, spelling: str) -> bool:
    return rest.startswith(spelling) and not rest[len(spelling) : len(spelling) + 1].isalpha()


def _joins_range(gap: str, low: _Quantity, high: _Quantity) -> bool:
    same_kind = not low.unit or low.unit == high.unit or low.fits == high.fits is True
    return same_kind and (gap in ("-", "~", "—") or gap in _RANGE.phrases)


def _spelled_out(lower: str, language: str) -> list[_Quantity]:
    """Only as the first word, since "one" is a pronoun too."""
    first = re.match(r"\W{0,9}(\w+)(?![\w-])", lower)
    words = number_words(language)
    if not first or first[1] not in words or any(word in words for word in lower[first.end() :].split()):
        return []
    rest = lower[first.end() :].strip(" .\n")
    return (
        [] if " " in rest or read_unit(rest)[0] else [_Quantity(0, first.end(), Fraction(words[first[1]]), "", False)]
    )


def _meant(quantities: list[_Quantity], raw: str, lower: str, *, has_unit: bool) -> tuple[_Quantity | None, str]:
    """The number that the reply gives as its answer, and the rule that says so."""
    if _one_value(quantities):
        return quantities[-1], "only_number"
    first = quantities[0]
    leads = not lower[: first.start].strip(" ~≈\n") and not first.flaw and _CLAUSE_END.match(lower, first.end)
    if leads and (first.fits or not has_unit or not first.unit) and not _is_listed(quantities, lower):
        return _corrected(quantities, lower) or first, "leading"
    bare = [quantity for quantity in quantities if not quantity.unit]
    fitting = [quantity for quantity in quantities if quantity.fits]
    # The result of a calculation often has no unit where its inputs do.
    results = [each for each in quantities if (each.fits or not each.unit or not has_unit) and _is_result(each, lower)]
    candidates = fitting or bare or quantities
    if results and results[-1] is quantities[-1] and _is_calculated(results[-1], lower):
        return results[-1], "result"
    for rule, chosen in (
        ("by_unit", candidates if has_unit else []),
        ("concluded", [each for each in candidates if _is_concluded(each, lower)][-1:]),
        ("emphasised", [each for each in candidates if raw.endswith("**", 0, each.start)]),
        ("result", [each for each in results if _is_calculated(each, lower)][-1:]),
        ("outside_brackets", [each for each in candidates if not _is_bracketed(each, lower)]),
    ):
        if chosen and _one_value(chosen):
            return chosen[-1], rule
    return None, ""


def _one_value(quantities: list[_Quantity]) -> bool:
    return all(each.flaw == "range" for each in quantities) or len({each.value for each in quantities}) == 1


def _is_listed(quantities: list[_Quantity], lower: str) -> bool:
    return not lower[quantities[0].end : quantities[1].start].strip(" ,;\n")


def _corrected(quantities: list[_Quantity], lower: str) -> _Quantity | None:
    last = quantities[-1]
    return last if last.fits == quantities[0].fits and _is_concluded(last, lower) else None


def _is_result(quantity: _Quantity, lower: str) -> bool:
    return lower[max(0, quantity.start - 8) : quantity.start].rstrip(" ").endswith(("=", "≈"))


def _is_calculated(quantity: _Quantity, lower: str) -> bool:
    """ "70 / 125 = 56%" is worked out, where "EDV = 125" is given."""
    line = lower[max(0, quantity.start - 60) : quantity.start].rpartition("\n")[2].rpartition(", ")[2]
    return any(character.isdigit() for character in line) and any(sign in line for sign in "/×÷+-x ")


def _is_concluded(quantity: _Quantity, lower: str) -> bool:
    """Whether it is the last number of a sentence with "therefore" or the like, and the only one but for sums."""
    lead = _NEW_SENTENCE.split(lower[max(0, quantity.start - 150) : quantity.start])[-1]
    tail = _THEREFORE.after_last(lead)
    return (
        tail != lead
        and (_is_result(quantity, lower) or not _NUMBER.search(tail))
        and not _is_bracketed(quantity, lower)
    )


def _is_bracketed(quantity: _Quantity, lower: str) -> bool:
    before = lower[max(0, quantity.start - 80) : quantity.start]
    return before.rfind("(") > before.rfind(")")
