"""The numbers in a text, each with its unit, converted to the key's where they measure the same thing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

from medqa_pipeline.core.items import Question
from medqa_pipeline.grading.numbers import DIGITS, number_words, parse_digits
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.units import Unit, convert, read_unit, valence_in
from medqa_pipeline.grading.vocabulary import pattern, phrases

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_EXPONENT = r"(?: {0,3}\^ {0,3}\(?[-+]?[0-9]{1,2}(?![0-9])\)?|[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2})"
_NUMBER = re.compile(
    # Not the digits of "B12", "CURB-65" or "m^2".
    r"(?=[-+.0-9])(?<![a-z0-9^])(?<![a-z]-)(?<![0-9][.,])(?P<sign>(?<![א-ת%)])[-+])?"
    rf"(?P<digits>{DIGITS})(?![0-9])(?:(?P<power>{_EXPONENT})|e(?P<e>[-+]?[0-9]{{1,2}})(?![0-9])"
    rf"|(?: {{0,3}}[x×·] {{0,3}}| {{1,3}})10(?P<ten>{_EXPONENT})|/(?P<over>[1-9][0-9]{{0,9}})(?![0-9]|[.,][0-9])"
    r"|(?P<myriad>万))?"
)
_SCALE = re.compile(rf"[x×]? ?10({_EXPONENT}) *")
_MINUS = re.compile(r"(?:^|(?<=[:=] )|(?<=\bis )|(?<=\bof ))(?:minus|negative) +\Z", re.MULTILINE)
_MARGIN = re.compile(rf" {{0,3}}(?:±|\+/?-) {{0,3}}{DIGITS}")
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
# Any other star is Markdown.
_TIMES = re.compile(r"(?<=[\w)²] )\*(?= )|(?<=[0-9)])\*(?=[0-9(])")
# Lower case would turn millimolar into millimetres.
_MOLAR = re.compile(r"(?<![A-Za-z])([mµμun])M\b")


@dataclass(slots=True)
class Quantity:
    start: int
    end: int
    value: Fraction
    # As written, or "" if there is none. `fits` says whether it converts to the key's, in which `value` then is.
    unit: str = ""
    fits: bool = False
    # Why it is not one value: "range" or "bound".
    flaw: str = ""


def with_plain_signs(text: str) -> str:
    if "\\" in text or "{" in text:
        for written, replacement in _REWRITES:
            text = written.sub(replacement, text)
    text = _TIMES.sub("×", text)
    return _MOLAR.sub(r"\1mol/L", text) if "M" in text else text


@lru_cache(maxsize=256)
def _key_unit(unit: str) -> tuple[str, Unit | None]:
    """A unit that is not in the table can still be matched as it is spelled."""
    spelling = plain(with_plain_signs(unit)).lower().strip()
    # In "×10⁹/L" the power of ten is a part of the unit.
    scale = _SCALE.match(spelling)
    rest = spelling[scale.end() :] if scale else spelling
    known, length = read_unit(rest)
    if known is None or length < len(rest):
        return spelling, None
    return spelling, Unit(known.measures, known.size * Fraction(10) ** _exponent(scale[1])) if scale else known


def _exponent(written: str) -> int:
    return int(written.translate(_SUPERSCRIPTS).strip(" ^()"))


def _value(match: re.Match[str], language: str, *, is_score: bool) -> Fraction | None:
    value = parse_digits(match["digits"], language)
    if value is None:
        return None
    if written := match["power"] or match["ten"] or match["e"]:
        exponent = _exponent(written)
        if match["power"] and not 0 < value <= 1000:
            return None
        value = value**exponent if match["power"] else value * Fraction(10) ** exponent
    elif match["over"] and not (is_score and value <= int(match["over"])):
        value /= int(match["over"])
    elif match["myriad"]:
        value *= 10_000
    return -value if match["sign"] == "-" else value


def quantities(lower: str, unit: str, question: Question) -> Iterator[Quantity]:
    language, asked = question.language, question.text.lower()
    spelling, target = _key_unit(unit)
    is_score = "/" in lower and bool(pattern(language, "scores counts").search(f"{asked} {lower}"))
    position, last = 0, None
    while match := _NUMBER.search(lower, position):
        start, position = match.span()
        value = _value(match, language, is_score=is_score)
        if value is None:
            continue
        if minus := _MINUS.search(lower, max(0, start - 30), start):
            start, value = minus.start(), -value
        if margin := _MARGIN.match(lower, position):
            position = margin.end()
        following = lower[position : position + 40]
        rest = following.removeprefix("-").lstrip(" ")
        written, length = read_unit(rest.partition(", ")[0].partition(". ")[0])
        converted = convert(value, written, target, valence_in(asked)) if written and target else None
        if spelling and not target and _spells(rest, spelling):
            converted, length = value, len(spelling)
        if length:
            position += len(following) - len(rest) + length
        if margin := _MARGIN.match(lower, position):
            position = margin.end() + length * lower.startswith(rest[:length], margin.end())
        if not length and (total := _out_of(language, is_score).match(lower, position)):
            position = total.end()
        quantity = Quantity(
            start, position, value if converted is None else converted, rest[:length], converted is not None
        )
        mark_flaws(lower, last, quantity, language)
        last = quantity
        yield quantity


@cache
def _out_of(language: str, is_score: bool) -> re.Pattern[str]:
    """The rest of "24 out of 30", "24 points out of 30" and "24 / 30 points"."""
    link = pattern(language, "out_of").pattern + ("|/" if is_score else "")
    return re.compile(rf" {{1,20}}(?:\w+ )??(?:{link}) {{1,20}}[0-9]{{1,3}}(?![0-9]|[.,][0-9])")


def mark_flaws(lower: str, last: Quantity | None, quantity: Quantity, language: str) -> None:
    before = lower[max(0, quantity.start - 30) : quantity.start].rstrip(" ")
    sign = before.endswith(("<", ">", "≤", "≥", "<=", ">=")) and not before.endswith(("->", "=>"))
    after = lower[quantity.end : quantity.end + 24].lstrip(" ")
    if sign or pattern(language, "bound", r"\Z").search(before) or pattern(language, "bound_after").match(after):
        quantity.flaw = "bound"
    if last and quantity.start - last.end < 16:
        gap = lower[last.end : quantity.start].strip(" ,.(")
        joins = (
            gap in ("-", "~", "〜", "—") or gap in phrases(language, "up_to either") or _hedge(language).fullmatch(gap)
        )
        alike = not (last.unit and quantity.unit) or last.unit == quantity.unit or (last.fits and quantity.fits)
        if joins and alike and last.value != quantity.value:
            last.flaw = quantity.flaw = "range"


@cache
def _hedge(language: str) -> re.Pattern[str]:
    return pattern(language, "either", " " + pattern(language, "weak").pattern)


def _spells(rest: str, spelling: str) -> bool:
    return rest.startswith(spelling) and not rest[len(spelling) : len(spelling) + 1].isalpha()


@cache
def _spelled(language: str) -> re.Pattern[str]:
    """Not the "one" of "one of them", "the one", "one-sided" or "one decimal place"."""
    names = "|".join(sorted(number_words(language), key=len, reverse=True))
    letter = "[a-zà-öø-ÿא-תء-ي가-힣-]"
    return re.compile(
        rf"(?<!{letter})(?<!\bno )(?!(?<=the )one|(?<=this )one|one (?:of|can|may|might|would|should|must)\b)"
        rf"(?P<word>{names})(?P<hundred> hundred(?:(?: and)? (?P<rest>{names}))?)?"
        rf"(?: point (?P<tenths>{names}))?(?P<half> and a half)?(?!{letter}| decimal| significant|[十百些般])"
    )


def in_digits(lower: str, language: str) -> str:
    """The text, of the same length, with its numbers in words written in digits."""
    values = number_words(language)

    def digits(match: re.Match[str]) -> str:
        whole = values[match["word"]] * (100 if match["hundred"] else 1) + values.get(match["rest"], 0)
        part = ".5" if match["half"] else f".{values[match['tenths']]}" if match["tenths"] else ""
        written = f"{whole}{part}".rjust(len(match[0]))
        return written if len(written) == len(match[0]) else match[0]

    return _spelled(language).sub(digits, lower)
