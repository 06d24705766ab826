"""Numbers as five languages write them, read into exact fractions."""

import re
from decimal import Decimal
from fractions import Fraction

from medqa_pipeline.grading.reader.words import LANGUAGES

DECIMAL_COMMA_LANGUAGES = ("es", "pt")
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
    decimal_mark = "," if language in DECIMAL_COMMA_LANGUAGES else "."
    grouped = _GROUPED.fullmatch(digits)
    if grouped and (grouped[1] != decimal_mark or digits.count(decimal_mark) > 1):
        return Fraction(int(digits.replace(grouped[1], "")))
    last = max(digits.rfind(","), digits.rfind("."))
    whole, part = digits[:last], digits[last + 1 :]
    if whole and not whole.isdigit():
        grouped = _GROUPED.fullmatch(whole)
        if not grouped or grouped[1] == digits[last]:
            return None
        whole = whole.replace(grouped[1], "")
    return Fraction(int(whole + part), 10 ** len(part))


def format_number(value: Fraction) -> str:
    if value.denominator == 1:
        return str(value.numerator)
    return f"{Decimal(value.numerator) / Decimal(value.denominator):.12g}"


def number_words(language: str) -> dict[str, int]:
    """English ones too, since models often answer in English. Others would clash: "dos" is a Portuguese word."""
    lists = (LANGUAGES[code].numbers for code in ("en", language) if code in LANGUAGES)
    return {word: value for words in lists for value, word in enumerate(words.split("|")) if word}
