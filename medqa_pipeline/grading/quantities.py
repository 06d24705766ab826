"""Parses numbers, as each language writes them, into exact fractions with their units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache

from babel import Locale, localedata

from medqa_pipeline.core.items import Question
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.units import Unit, convert, read_unit, valence_in

# Lengths are bounded so that no reply can ask for a huge integer.
DIGITS = r"(?:[0-9]{1,3}(?: [0-9]{3}(?![0-9])){1,6}|[0-9]{1,30}+|(?=\.[0-9]))(?:[.,][0-9]{1,30}+){0,8}+"
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_EXPONENT = r"(?: {0,3}\^ {0,3}\(?[-+]?[0-9]{1,2}(?![0-9])\)?|[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,2})"
_NUMBER = re.compile(
    # Not the digits of "B12", "CURB-65" or "m^2".
    r"(?=[-+.0-9])(?<![a-z0-9^])(?<![a-z]-)(?<![0-9][.,])(?P<sign>(?<![א-ת%)])[-+])?"
    rf"(?P<digits>{DIGITS})(?![0-9])(?:(?P<power>{_EXPONENT})|e(?P<e>[-+]?[0-9]{{1,2}})(?![0-9])"
    rf"|(?: {{0,3}}[x×·] {{0,3}}| {{1,3}})10(?P<ten>{_EXPONENT})|/(?P<over>[1-9][0-9]{{0,9}})(?![0-9]|[.,][0-9])"
    r"|(?P<myriad>万))?"
)
_QUANTITY = re.compile(r"([-+−]?(?:\d(?:[\d.,]*\d)?|[.,]\d+)(?:[eE][-+]?\d+)?)\.?\s*([^\d\s].*)?")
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
    # As written, or "" if there is none. `fits` says whether it converts to the unit asked for, in which `value` then is.
    unit: str = ""
    fits: bool = False
    # Why it is not one value: "range" or "bound".
    flaw: str = ""


def parse_digits(digits: str, language: str) -> Fraction | None:
    """Return the value of a match of `DIGITS`, or None for a list or a date such as "1,2,3".

    The language matters only where both readings are well formed: "1,250" and "1.250".
    """
    digits = digits.replace(" ", "")
    if digits.isdigit():
        return Fraction(int(digits))
    grouped = _GROUPED.fullmatch(digits)
    if grouped and (
        digits.count(grouped[1]) > 1 or grouped[1] != locale_of(language).number_symbols["latn"]["decimal"]
    ):
        return Fraction(int(digits.replace(grouped[1], "")))
    last = max(digits.rfind(","), digits.rfind("."))
    whole, part = digits[:last], digits[last + 1 :]
    if whole and not whole.isdigit():
        grouped = _GROUPED.fullmatch(whole)
        if not grouped or grouped[1] == digits[last]:
            return None
        whole = whole.replace(grouped[1], "")
    return Fraction(int(whole + part), 10 ** len(part))


def format_number(value: Fraction | int) -> str:
    if value.denominator == 1:
        return str(value.numerator)
    return f"{Decimal(value.numerator) / Decimal(value.denominator):.12g}"


@cache
def locale_of(language: str) -> Locale:
    """Return a language's locale.

    A language that Babel lacks gets its root locale: a decimal point, and the year first.
    """
    return Locale.parse(language if localedata.exists(language) else "root")


@cache
def number_words(language: str) -> dict[str, int]:
    """Return a language's number words, and the English ones. Others would clash: "dos" is a Portuguese word."""
    found: dict[str, int] = {}
    for own in lexicon(language).languages:
        units = own.numbers.split("|")
        found |= {word: value for value, spellings in enumerate(units) for word in spellings.split("/")}
        for ten, word in enumerate(filter(None, own.tens.split("|")), 2):
            found[word] = 10 * ten
            found |= {f"{word}{gap}{units[unit]}": 10 * ten + unit for unit in range(1, 10) for gap in "- "}
    return found


def split_quantity(text: str) -> tuple[str, str] | None:
    """Split a key such as "2.5 cm" into its number and whatever follows, both as written. None if it has no number."""
    match = _QUANTITY.fullmatch(text)
    return (match[1], match[2] or "") if match else None


def parse_quantity(text: str, language: str = "en") -> tuple[Fraction, str] | None:
    """Return the value and the unit of a text that is one number, alone or with a known unit."""
    text = plain(text).lower().strip(" .。")
    if text in number_words(language):
        return Fraction(number_words(language)[text]), ""
    number, unit = split_quantity(text) or ("", "")
    match = _NUMBER.fullmatch(number)
    value = _value(match, language, is_score=False) if match else None
    return None if value is None or read_unit(unit)[1] < len(unit) else (value, unit)


def with_plain_signs(text: str) -> str:
    if "\\" in text or "{" in text:
        for written, replacement in _REWRITES:
            text = written.sub(replacement, text)
    text = _TIMES.sub("×", text)
    return _MOLAR.sub(r"\1mol/L", text) if "M" in text else text


@lru_cache(maxsize=256)
def parse_unit(unit: str) -> Unit | None:
    """Return the unit that a text begins with, as a key or a question writes it."""
    spelling = plain(with_plain_signs(unit)).lower().strip()
    # In "×10⁹/L" the power of ten is a part of the unit.
    scale = _SCALE.match(spelling)
    rest = spelling[scale.end() :] if scale else spelling
    known = read_unit(rest)[0]
    return Unit(known.measures, known.size * Fraction(10) ** _exponent(scale[1])) if known and scale else known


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
    """Find the numbers in lower-case text, and convert them to `unit` where they measure the same thing."""
    language, asked = question.language, question.text.lower()
    target = parse_unit(unit)
    is_score = "/" in lower and lexicon(language)["scores counts"].within(f"{asked} {lower}")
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
    """Return a pattern for the rest of "24 out of 30", "24 points out of 30" and "24 / 30 points"."""
    link = lexicon(language).out_of.forwards.pattern + ("|/" if is_score else "")
    return re.compile(rf" {{1,20}}(?:\w+ )??(?:{link}) {{1,20}}[0-9]{{1,3}}(?![0-9]|[.,][0-9])")


def mark_flaws(lower: str, last: Quantity | None, quantity: Quantity, language: str) -> None:
    before = lower[max(0, quantity.start - 30) : quantity.start].rstrip(" ")
    sign = before.endswith(("<", ">", "≤", "≥", "<=", ">=")) and not before.endswith(("->", "=>"))
    after = lower[quantity.end : quantity.end + 24].lstrip(" ")
    words = lexicon(language)
    if sign or words.bound.ends(before) or words.bound_after.begins(after):
        quantity.flaw = "bound"
    if last and quantity.start - last.end < 16:
        gap = lower[last.end : quantity.start].strip(" ,.(")
        hedged = words.either.begins(gap) and not words["either hedge"].strip_start(gap)
        joins = hedged or gap in ("-", "~", "〜", "—") or gap in words.up_to.phrases
        alike = not (last.unit and quantity.unit) or last.unit == quantity.unit or (last.fits and quantity.fits)
        if joins and alike and last.value != quantity.value:
            last.flaw = quantity.flaw = "range"


@cache
def _spelled(language: str) -> re.Pattern[str]:
    """Return a pattern for numbers in words, but not the "one" of "one of them", "the one" or "one-sided"."""
    names = "|".join(sorted(number_words(language), key=len, reverse=True))
    letter = "[a-zà-öø-ÿא-תء-ي가-힣-]"
    return re.compile(
        rf"(?<!{letter})(?<!\bno )(?!(?<=the )one|(?<=this )one|one (?:of|can|may|might|would|should|must)\b)"
        rf"(?P<word>{names})(?P<hundred> hundred(?:(?: and)? (?P<rest>{names}))?)?"
        rf"(?: point (?P<tenths>{names}))?(?P<half> and a half)?(?!{letter}| decimal| significant|[十百些般])"
    )


def in_digits(lower: str, language: str) -> str:
    """Return the text, of the same length, with its numbers in words written in digits."""
    values = number_words(language)

    def digits(match: re.Match[str]) -> str:
        whole = values[match["word"]] * (100 if match["hundred"] else 1) + values.get(match["rest"], 0)
        part = ".5" if match["half"] else f".{values[match['tenths']]}" if match["tenths"] else ""
        written = f"{whole}{part}".rjust(len(match[0]))
        return written if len(written) == len(match[0]) else match[0]

    return _spelled(language).sub(digits, lower)
