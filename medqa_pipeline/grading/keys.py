"""Keys whose text says what kind they are: a date, or an age in weeks and days."""

from medqa_pipeline.core.items import DateKey, NumberKey
from medqa_pipeline.grading.dates import WEEKS_AND_DAYS, dates, days_of, stated_order, usual_order


def key_of(text: str, language: str = "en", question: str = "") -> NumberKey | DateKey | None:
    """None for any other text. Raises ValueError for a date whose day and month cannot be told apart."""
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
