import datetime

import pytest

from medqa_pipeline.core.items import ChoiceKey, DateKey, Item, NumberKey, Question, TextKey
from medqa_pipeline.review.entries import FilledRow
from medqa_pipeline.review.verdicts import verdicts_of

KEYS = {
    "choice": ChoiceKey("A"),
    "open": TextKey("spleen"),
    "number": NumberKey("60", 60, "mL", 2),
    "limits": NumberKey("60", 60, lower=57, upper=63),
    "date": DateKey("2025-03-07", datetime.date(2025, 3, 7)),
}
OPTIONS = ("Gout", "Lupus", "Sepsis or shock")
ITEMS = [Item(name, Question(f"{name}?", OPTIONS * (name == "choice"), "en"), key) for name, key in KEYS.items()]


def read(*rows):
    return verdicts_of([FilledRow(f"row {n}", row) for n, row in enumerate(rows, 2)], ITEMS)


@pytest.mark.parametrize(
    ("item", "typed", "keys"),
    [
        ("choice", "(b)", [ChoiceKey("B")]),
        ("choice", "B. Lupus", [ChoiceKey("B")]),
        ("choice", "sepsis or shock", [ChoiceKey("C")]),
        ("choice", "a OR c", [ChoiceKey("A"), ChoiceKey("C")]),
        ("choice", "C and A", [ChoiceKey("A,C")]),
        ("choice", "a", []),
        ("open", "liver | hepar", [TextKey("liver", ("hepar",))]),
        ("number", "62,5", [NumberKey("62,5", 62.5, "mL", 2)]),
        ("limits", "70 +/- 3 mL", [NumberKey("70 +/- 3 mL", 70, "mL", 3)]),
        ("date", "2025-03-09 00:00:00", [DateKey("2025-03-09 00:00:00", datetime.date(2025, 3, 9))]),
    ],
)
def test_a_new_key_is_read_as_people_type_it(item, typed, keys):
    [verdict], faults = read({"item": item, "correct_key": typed})
    assert list(verdict.keys) == keys
    assert verdict.word == ("change" if keys else "keep")
    assert faults == []


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"item": "choice", "correct_key": "E"}, "a letter from A to C"),
        ({"item": "choice", "correct_key": "A, C"}, '"A or C" if each is right'),
        ({"item": "choice", "verdict": "change"}, "Correct key has no other key"),
        ({"item": "choice", "verdict": "keep", "correct_key": "B"}, "has another key"),
        ({"item": "open", "correct_key": "2025-03-04 00:00:00"}, "made a date"),
        ({"item": "open", "verdict": "correct?", "reply": "lien"}, "is no verdict"),
        ({"item": "open", "verdict": "?", "reply": "lien"}, "is no verdict"),
        ({"item": "open", "verdict": "keep", "reference": "q12"}, "has been altered"),
        ({"item": "number", "correct_key": "60-70"}, "not one number"),
        ({"item": "number", "correct_key": "0.07 L"}, "how far off"),
        ({"item": "limits", "correct_key": "70"}, "how far off"),
        ({"item": "date", "correct_key": "soon"}, "no date"),
        ({"item": "nine", "verdict": "keep"}, 'no item "nine"'),
    ],
)
def test_what_cannot_be_read_is_named_with_its_row(row, words):
    [fault] = read(row)[1]
    assert fault.startswith("row 2: ")
    assert words in fault


def test_rows_may_repeat_a_verdict_but_not_contradict_it():
    said = {"item": "open", "reply": "lien", "verdict": "correct"}
    faults = read(said, said, said | {"verdict": "incorrect"})[1]
    assert faults == ["row 4: it contradicts row 2; keep one of the two"]
