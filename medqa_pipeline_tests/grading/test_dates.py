from datetime import date

import pytest

from medqa_pipeline.core.items import DateKey, NumberKey
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline_tests.grading.graded import graded

DUE = "What is the estimated due date (M/D/Y)?"
MARCH_7 = date(2025, 3, 7)


@pytest.mark.parametrize(
    ("text", "language", "question"),
    [
        ("03/07/2025", "en", DUE),
        ("7/3/25", "en", "When (dd/mm/yy)?"),
        ("2025-03-07", "en", ""),
        ("March 7th, 2025", "en", ""),
        ("7 Mar 2025", "en", ""),
        ("07.03.2025", "de", ""),
        ("7. März 2025", "de", ""),
        ("7 de marzo de 2025", "es", ""),
        ("7 mars 2025", "fr", ""),
        ("2025年3月7日", "zh", ""),
        ("2025년 3월 7일", "ko", ""),
    ],
)
def test_a_date_is_a_key_and_a_reply_in_any_usual_form(text, language, question):
    assert key_of(text, language, question) == DateKey(text, MARCH_7)
    score = graded(f"{text}.", DateKey("2025-03-07", MARCH_7), language, question)
    assert score.outcome == "correct"
    assert score.answer_read == "2025-03-07"


def test_a_key_that_may_be_two_dates_is_refused_with_both():
    with pytest.raises(ValueError, match="7 March or 3 July"):
        key_of("03/07/2025")
    assert key_of("13/07/2025").date == date(2025, 7, 13)


@pytest.mark.parametrize("text", ["spleen", "5 cm", "31 weeks", "120/80", "5/10/20", "02/30/2025", "due 2025-03-07"])
def test_other_text_is_no_such_key(text):
    assert key_of(text) is None


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("March 7, 2025", "2025-03-07"),
        ("07/03/2025", "2025-07-03"),
        ("05/31/2024 + 280 days = 3/7/2025.", "2025-03-07"),
        ("The estimated due date is 03/07/2025, based on a last period of 05/31/2024.", "2025-03-07"),
        ("Her last period began on May 31, 2024. So she is due on March 7, 2025.", "2025-03-07"),
        ("03/07/2025 or 03/08/2025", None),
        ("Not 03/07/2025.", None),
        ("In spring.", None),
    ],
)
def test_the_date_meant_is_read(reply, read):
    assert graded(reply, key_of("03/07/2025", "en", DUE), question=DUE).answer_read == read


def test_digits_that_nothing_puts_in_order_are_undecided():
    assert graded("03/07/2025", DateKey("2025-03-07", MARCH_7)).outcome == "undecided"
    assert graded("03/08/2025", DateKey("2025-03-07", MARCH_7)).outcome == "incorrect"
    assert graded("7/3/2025", DateKey("07/03/2025", MARCH_7)).outcome == "correct"


@pytest.mark.parametrize(
    "text", ["('31 weeks', '2 days')", "31 weeks and 2 days", "31w2d", "31+2 weeks", "31 2/7 weeks", "31周2天"]
)
def test_weeks_and_days_are_a_number_of_days(text):
    assert key_of(text) == NumberKey(text, 219, "days")
    assert [graded(text, key_of(key)).outcome for key in ("31 weeks 2 days", "31w3d")] == ["correct", "incorrect"]
