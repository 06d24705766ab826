"""Numbers as each language writes them, read into exact fractions."""

import re
from decimal import Decimal
from fractions import Fraction
from functools import cache

from babel import Locale, localedata

from medqa_pipeline.grading.vocabulary import vocabularies

# Lengths are bounded so that no reply can ask for a huge integer.
DIGITS = r"(?:[0-9]{1,3}(?: [0-9]{3}(?![0-9])){1,6}|[0-9]{1,30}+|(?=\.[0-9]))(?:[.,][0-9]{1,30}+){0,8}+"
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*")


def parse_digits(digits: str, language: str) -> Fraction | None:
    """The value of a match of `DIGITS`, or None for a list or a date such as "1,2,3".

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
    """A language that Babel lacks gets its root locale: a decimal point, and the year first."""
    return Locale.parse(language if localedata.exists(language) else "root")


@cache
def number_words(language: str) -> dict[str, int]:
    """English ones too, since models often answer in English. Others would clash: "dos" is a Portuguese word."""
    found: dict[str, int] = {}
    for vocabulary in vocabularies(language):
        units = vocabulary.numbers.split("|")
        found |= {word: value for value, spellings in enumerate(units) for word in spellings.split("/")}
        for ten, word in enumerate(filter(None, vocabulary.tens.split("|")), 2):
            found[word] = 10 * ten
            found |= {f"{word}{gap}{units[unit]}": 10 * ten + unit for unit in range(1, 10) for gap in "- "}
    return found
