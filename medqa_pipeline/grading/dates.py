"""Dates in any of a language's usual forms, and ages in weeks and days."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache

from medqa_pipeline.core.items import DateKey, NumberKey
from medqa_pipeline.grading.quantities import locale_of

_WEEK = r"(?:weeks?|wks?|w|semanas?|semaines?|sa|wochen?|ssw|週間?|周|주|שבועות|أسبوعا?|أسابيع)"
_DAY = r"(?:days?|d|d[ií]as?|jours?|j|tagen?|tag|日|天|일|ימים|أيام|يوم)"
_LINK = r"(?:[ ,'\"+]|and|with|plus|a remainder of|y|e|et|und|零|ו-?|و){0,9}"
# "31 weeks and 2 days", "31w2d", "31+2 weeks" and "31 2/7 weeks".
WEEKS_AND_DAYS = re.compile(
    rf"(?<![0-9.,+])([0-9]{{1,2}})(?: {{0,5}}{_WEEK}{_LINK}([0-6]) {{0,5}}{_DAY}"
    rf"|(?: ?\+ ?([0-6])(?:/7)?| ([0-6])/7) ?{_WEEK})(?![a-z])"
)
_ORDER = re.compile(
    r"\b(?:(?P<day>dd?|day|tt|jj)[/.-](?:mm?|month)|(?:mm?|month)[/.-](?:dd?|day))[/.-][yja]", re.IGNORECASE
)
_DAY_NUMBER = r"(?:st|nd|rd|th|er|º|\.)?"


def days_of(match: re.Match[str]) -> int:
    return 7 * int(match[1]) + int(match[2] or match[3] or match[4])


def in_days(lower: str) -> str:
    """Return the text, of the same length, with weeks and days written as days."""
    return WEEKS_AND_DAYS.sub(lambda match: f"{days_of(match)}d".ljust(len(match[0])), lower)


@cache
def _months(language: str) -> dict[str, int]:
    names = {"sept": 9}
    for code in ("en", language):
        for width in ("abbreviated", "wide"):
            months = locale_of(code).months["format"][width]
            names |= {name.lower().rstrip(".׳"): number for number, name in months.items() if name[0].isalpha()}
    return names


@cache
def _dates(language: str) -> re.Pattern[str]:
    month = "|".join(sorted(map(re.escape, _months(language)), key=len, reverse=True))
    return re.compile(
        r"(?<![0-9a-z])(?<![0-9][.,/])(?:"
        r"(?P<y1>[0-9]{4}) ?[-/.年년] ?(?P<m1>[0-9]{1,2}) ?[-/.月월] ?(?P<d1>[0-9]{1,2})[日일号]?"
        r"|(?P<first>[0-9]{1,2})(?P<mark>[-/.])(?P<second>[0-9]{1,2})(?P=mark)(?P<y2>[0-9]{4}|[0-9]{2})"
        rf"|(?P<d3>[0-9]{{1,2}}){_DAY_NUMBER}[ -]?(?:of |de |ב)?(?P<m3>{month})\.?,?[ -]?(?:de )?(?P<y3>[0-9]{{4}})"
        rf"|(?P<m4>{month})\.? {{1,3}}(?P<d4>[0-9]{{1,2}}){_DAY_NUMBER},? {{1,3}}(?P<y4>[0-9]{{4}})"
        r")(?![0-9])"
    )


def without_dates(lower: str, language: str) -> str:
    return _dates(language).sub(lambda match: " " * len(match[0]), lower)


def stated_order(question: str) -> bool | None:
    """Return whether the question says that the day comes first, as "D/M/Y" does. None if it does not say."""
    order = _ORDER.search(question)
    return bool(order["day"]) if order else None


def usual_order(language: str) -> bool | None:
    """Return whether a language puts the day first.

    None for English, whose speakers differ, and where the year leads.
    """
    return True if language != "en" and locale_of(language).date_formats["short"].pattern[0] == "d" else None


def dates(lower: str, language: str, day_first: bool | None) -> Iterator[tuple[re.Match[str], list[date]]]:
    """Yield each date with its readings: two where digits could be either day or month and `day_first` is None."""
    for match in _dates(language).finditer(lower):
        parts = {name[0]: text for name, text in match.groupdict().items() if text and name[1:].isdigit()}
        year = int(parts["y"]) + (0 if len(parts["y"]) == 4 else 2000 if int(parts["y"]) < 69 else 1900)
        if match["first"]:
            pairs = [(int(match["first"]), int(match["second"])), (int(match["second"]), int(match["first"]))]
            pairs = pairs[::-1] if day_first else pairs
        else:
            pairs = [(int(parts["m"]) if parts["m"].isdigit() else _months(language)[parts["m"]], int(parts["d"]))]
        if readings := [found for month, day in dict.fromkeys(pairs) if (found := _date(year, month, day))]:
            yield match, readings if day_first is None else readings[:1]


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def key_of(text: str, language: str = "en", question: str = "") -> NumberKey | DateKey | None:
    """Return the key that a date, or an age in weeks and days, stands for. None for any other text.

    Raises ValueError for a date whose day and month cannot be told apart.
    """
    lower = text.lower().strip(" \n()[]'\".").removesuffix(" 00:00:00")
    if not any(map(str.isdigit, lower)):
        return None
    if age := WEEKS_AND_DAYS.fullmatch(lower):
        return NumberKey(text, days_of(age), "days")
    order = stated_order(question)
    for match, readings in dates(lower, language, usual_order(language) if order is None else order):
        # "5/10/20" and "1-2-10" may be doses or ratios.
        if match[0] != lower or (len(match["y2"] or "") == 2 and order is None):
            break
        if len(readings) > 1:
            first, second = (f"{each.day} {each:%B}" for each in readings)
            raise ValueError(
                f"the key {text} may be {first} or {second}: write it as {readings[0]} or {readings[1]},"
                " or say M/D/Y or D/M/Y in the question"
            )
        return DateKey(text, readings[0])
    return None
