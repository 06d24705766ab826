"""Formatting values, and escaping users' and models' text for terminals, spreadsheets and Markdown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_])")


def for_terminal(text: str) -> str:
    """Escape control characters, so that none can move the cursor or reverse the line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def for_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(for_terminal(text).split()))


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string in nested dicts and lists."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)


def key_as_text(item: Mapping[str, Any], separator: str = " or ") -> str:
    """Return the key in a row of `items`, with its other accepted answers, its unit, and its limits or tolerance."""
    key = separator.join([item["answer"], *(item["answer_accepted"] or ())])
    unit, low, high = item["answer_unit"], item["answer_lower"], item["answer_upper"]
    if unit and unit not in key:
        key += f" {unit}"
    if low is not None and high is not None and low != high:
        return f"{key} (from {low:g} to {high:g})"
    return f"{key} ± {item['tolerance']:g}" if item["tolerance"] else key


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    # One missing reply in ten thousand must not read as all, nor one present as none.
    if 0.999 < share < 1 - 1e-9:
        return "99.9%"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def money(amount: float | None) -> str:
    return "–" if amount is None else f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.2g}"


def interval(low: float | None, high: float | None) -> str:
    return "–" if low is None or high is None else f"{100 * low:.1f}–{100 * high:.1f}"
