from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline.core.items import NumberKey
from medqa_pipeline_tests.grading.graded import graded, graded_number

QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("reply", "value", "unit", "language"),
    [
        ("−18", -18, None, "en"),
        (".5", 0.5, None, "en"),
        ("1/2", 0.5, None, "en"),
        ("Three.", 3, None, "en"),
        ("10⁹", 1e9, None, "en"),
        ("1.5e3", 1500, None, "en"),
        (r"$1.5 \times 10^{-3}$", 0.0015, None, "en"),
        ("4.5 × 10⁹/L", 4.5, "×10⁹/L", "en"),
        ("4.5 x 10^9/L", 4.5e9, "/L", "en"),
        ("4500/µL", 4.5, "×10⁹/L", "en"),
        ("1,250 mL", 1250, "mL", "en"),
        ("1 250 mL", 1250, "mL", "en"),
        ("1,250.5", 1250.5, None, "en"),
        (r"\boxed{1{,}250\ \text{mL}}", 1.25, "L", "en"),
        ("2,5 cm", 25, "mm", "es"),
        ("2.5 cm", 25, "mm", "es"),
        ("2,5 cm", 25, "mm", "en"),
        ("1,250 litros", 1250, "mL", "es"),
        ("1.250 mL", 1250, "mL", "pt"),
        ("0.250 L", 250, "mL", "pt"),
        ("1.250,5", 1250.5, None, "pt"),
        ("A resposta é 2,5 centímetros.", 25, "mm", "pt"),
        ('כ-2.5 ס"מ', 25, "mm", "he"),
        ("約２５ｍｍです。", 25, "mm", "ja"),
        ("2.5センチ", 25, "mm", "ja"),
        ("25万", 250000, None, "ja"),
        ("25", 25, "mm", "en"),
        ("a 25-mm nodule", 25, "mm", "en"),
        ("25 ± 2 mm", 25, "mm", "en"),
        ("2.5 cm (25 mm)", 25, "mm", "en"),
        ("5 cm³", 5, "mL", "en"),
        ("1 cm2", 100, "mm²", "en"),
        ("1.2 g/dL", 12, "g/L", "en"),
        ("500 mcg/kg/min", 30, "mg/kg/h", "en"),
        ("5 mM", 5, "mmol/L", "en"),
        ("0.44 s", 440, "ms", "en"),
        ("72 beats per minute", 72, "bpm", "en"),
        ("98.6 °F", 37, "°C", "en"),
        ("On slice 12 it measures 40 HU", 40, "HU", "en"),
        ("60 mL/min/1.73 m²", 60, "mL/min/1.73 m²", "en"),
        ("From 120 mL, EF is 56%", 56, "%", "en"),
        ("EF is 56% (normal 50-70%)", 56, "%", "en"),
        ("56%. Normal is above 50%.", 56, "%", "en"),
        ("The CURB-65 score is 3", 3, None, "en"),
        ("B12 is 200 pg/mL", 200, "pg/mL", "en"),
        ("EDV = 125 mL, ESV = 55 mL\nSV = 125 - 55 = 70 mL", 70, "mL", "en"),
        ("1. EDV is 125 mL.\n2. ESV is 55 mL.\nTherefore the stroke volume is 70 mL.", 70, "mL", "en"),
        ("Of 125 mL, **70 mL** is ejected and 55 mL stays.", 70, "mL", "en"),
        ("Answer: 20 mm. No, I misread it. Answer: 25 mm", 25, "mm", "en"),
        ("<think>30 mm?</think>25 mm", 25, "mm", "en"),
        ('{"answer": 2.5, "unit": "cm", "confidence": 0.9}', 25, "mm", "en"),
        (r"So \boxed{2.5} cm", 25, "mm", "en"),
        ("I cannot be sure, but about 25 mm.", 25, "mm", "en"),
    ],
)
def test_the_number_meant_is_read_and_converted_exactly(reply, value, unit, language):
    assert graded_number(reply, value, unit, None, language).outcome == "correct"


@pytest.mark.parametrize(
    ("reply", "value", "unit", "answer"),
    [
        ("48", 8, None, "48"),
        ("18", -18, None, "18"),
        ("10⁹", 109, None, "1000000000"),
        ("25 cm", 25, "mm", "25 cm"),
        ("25 kg", 25, "mm", "25 kg"),
        ("5 mg/kg", 5, "mg", "5 mg/kg"),
        ("0.56", 56, "%", "0.56"),
        ("Not 25 mm. The answer is 30 mm.", 25, "mm", "30 mm"),
    ],
)
def test_another_number_or_kind_of_unit_is_incorrect(reply, value, unit, answer):
    grade = graded_number(reply, value, unit, 0.5)
    assert grade.answer_read == answer
    assert grade.outcome == "incorrect"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "It is large.",
        "20-25 mm",
        "20–25 mm",
        "20 mm to 25 mm",
        "between 25 and 30 mm",
        "20 or 25 mm",
        "20〜25 mm",
        "25 mm, 30 mm, 35 mm",
        "One is 25 mm and the other is 30 mm.",
        "> 25 mm",
        "less than 25 mm",
        "It is not 25 mm.",
        "I cannot measure it. A normal aorta is 25 mm.",
        "<think>25 mm",
        "9" * 5000,
    ],
)
def test_a_reply_without_one_value_has_no_answer(reply):
    grade = graded_number(reply, 25, "mm", 100)
    assert grade.answer_read is None
    assert grade.outcome == "no_answer"


GAP, QTC = "What is the patient's anion gap?", "What is the corrected QT interval in msec?"


@pytest.mark.parametrize(
    ("question", "reply", "unit", "language", "read"),
    [
        ("What is the MMSE score?", "24/30", None, "en", "24"),
        ("What is the CURB-65 score?", "5/5", None, "en", "5"),
        ("What is the GCS?", "He scores 14 out of 15.", None, "en", "14"),
        ("What is the ratio?", "3/4", None, "en", "0.75"),
        ("Wie hoch ist die Dosis?", "1,375 mg", "mg", "de", "1.375 mg"),
        ("Wie groß ist das Volumen?", "2.500 mL", "mL", "de", "2500 ml"),
        ("Quel est le volume ?", "Le volume est de 1,250 L.", "mL", "fr", "1.25 l"),
        ("ما الجرعة؟", "٢٫٥ ملغ", "mg", "ar", "2.5 ملغ"),
        ("图中有几个肾脏?", "图中有两个肾脏。", None, "zh", "2"),
        ("¿Cuánto mide?", "entre 20 y 25 mm", "mm", "es", None),
        ("大きさは？", "25 mm以上", "mm", "ja", None),
        (GAP, "14\n\nQuestion: What is the normal sodium?\nAnswer: 140", None, "en", "14"),
        ("What is the gestational age?", "31 weeks, 2 days", "days", "en", "219 d"),
        ("What is the eGFR?", "His eGFR comes to 62 mL/min/1.73 m².", None, "en", "62 ml/min/1.73 m²"),
        (QTC, "1. Take the formula. 2. Insert the rate. That gives 507 msec.", None, "en", "507 msec"),
        (QTC, "Step 1: the QT is 330 ms. Step 2: 330 / 0.75 = 440. Step 3: report it.", None, "en", "440"),
        (QTC, "0.44 s", None, "en", "440 msec"),
        (
            QTC,
            "The QT interval is 330 ms and RR is 0.56 s, so the corrected QT interval is 441 ms. Above 500 ms is a risk.",
            None,
            "en",
            "441 msec",
        ),
        ("How many lungs are visible?", "Two lungs are visible.", None, "en", "2"),
        ("How old is she?", "She is twenty-four years old.", "years", "en", "24 years"),
        (
            "How many criteria are met?",
            "Pulse 95 counts, and 37 °C does not. Thus only one criterion is met.",
            None,
            "en",
            "1",
        ),
        ("How many are there?", "One of them is hidden.", None, "en", None),
        ("How many are there?", "Two or three.", None, "en", None),
        (GAP, "The anion gap is 14 mEq/L. Sodium is 140, and 140 - 12 = 128 would be normal.", None, "en", "14 meq/l"),
        (GAP, "140 - (102 + 24) = 14 mEq/L. The normal value is 12 mEq/L.", None, "en", "14 meq/l"),
        (GAP, "The answer is 12. Wait, 140 - 126 = 14.", None, "en", "14"),
        (GAP, "The answer is 14. Wait, let me check. Yes, that holds.", None, "en", "14"),
        (GAP, "Gap = Na - (Cl + HCO3)\n= 140 - 126\n= 14\n\nA gap above 12 suggests acidosis.", None, "en", "14"),
        (GAP, "Answer: the gap, with sodium 140, is 14 mEq/L.", None, "en", "14 meq/l"),
        (GAP, "The gap is minus four.", None, "en", "-4"),
        (GAP, "Sodium is 140 but the chloride was not given, so the gap cannot be found.", None, "en", None),
        ("What is the CURB-65 score?", "The score is 3 / 5. Scores of 3-5 carry a risk of 22%.", None, "en", "3"),
        ("How many lesions are there?", "There is one 3 cm lesion.", None, "en", "1"),
        ("How many kidneys are there?", "Both kidneys are seen.", None, "en", "2"),
        (GAP, "It is 12, or perhaps 14.", None, "en", None),
        (
            "What is the Wells score?",
            "Age: 1. Cancer: 2. The total is 3 points, which carries a risk of 16%.",
            None,
            "en",
            "3",
        ),
        ("What is the Wells score?", "The Wells score is 3 with a risk of 16%.", None, "en", "3"),
    ],
)
def test_the_question_helps_to_tell_which_number_is_meant(question, reply, unit, language, read):
    assert graded_number(reply, 1, unit, None, language, question=question).answer_read == read


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("The patient is 65 years old and her weight is", "truncated"),
        ("Her height is 170 cm. 170 - 105 = 65. Next we", "truncated"),
        ("Her weight is 65 kg. Wait, let me", "truncated"),
        ("Answer: 65 +", "truncated"),
        ("Her weight is 65 kg. This follows from", "correct"),
        ("Answer: 65 kg\n\nThis follows from 170 and", "correct"),
        ("65", "correct"),
    ],
)
def test_a_number_in_a_reply_that_was_cut_off_counts_only_as_its_answer(reply, outcome):
    assert graded_number(reply, 65, question="What is her weight?", finish="length").outcome == outcome


@pytest.mark.parametrize(
    ("question", "reply", "value", "unit", "outcome"),
    [
        ("Her weight in kg is 70. What is the dose in mg?", "500 mg", 500, None, "correct"),
        ("Her weight in kg is 70. What is the dose in mg?", "0.5 g", 500, None, "correct"),
        ("Her weight in kg was taken today. What is the dose?", "500 mg", 500, None, "correct"),
        ("What is the dose for a weight in kg of 70?", "500 mg", 500, None, "correct"),
        ("What is the dose? Answer in mg.", "0.5 g", 500, None, "correct"),
        (GAP, "14 mmol/L", 14, "mEq/L", "correct"),
        ("What is the serum calcium?", "2.5 mmol/L", 5, "mEq/L", "correct"),
        ("What is the eGFR?", "62 mL/min", 62, "mL/min/1.73 m²", "correct"),
        ("What is the ratio?", "30 mg/mmol", 30, "mg/mmol creatinine", "correct"),
        ("What is the serum phosphate?", "1 mmol/L", 1.8, "mEq/L", "undecided"),
        ("What is the glucose?", "90 mg/dL", 5, "mmol/L", "undecided"),
    ],
)
def test_a_number_is_converted_to_the_unit_of_the_key_or_else_the_one_asked_for(question, reply, value, unit, outcome):
    assert graded_number(reply, value, unit, question=question).outcome == outcome


def test_limits_are_inclusive_and_need_not_be_even():
    key = NumberKey("93.333", 93.333, lower=88.667, upper=98)
    outcomes = [graded(f"{value} mmHg", key).outcome for value in (88.666, 88.667, 93.3, 98, 98.1)]
    assert outcomes == ["incorrect", "correct", "correct", "correct", "incorrect"]


def test_the_tolerance_includes_its_boundary_and_no_more():
    assert graded_number("0.4", 0.3, None, 0.1).outcome == "correct"
    assert graded_number("0.4000000000000001", 0.3, None, 0.1).outcome == "incorrect"
    assert graded_number("From 120 mL, EF is 56%", 55, "%", 2).outcome == "correct"
    assert graded_number("0.31", 0.3, None, None).outcome == "incorrect"


def test_a_key_that_is_not_a_number_matches_nothing():
    assert graded_number("5", float("nan"), None, 1).outcome == "incorrect"


@QUICK
@given(st.decimals(-1000, 1000, places=2), st.decimals(0, 10, places=2), st.sampled_from([-1, 1]))
def test_both_boundaries_are_exact(value, tolerance, side):
    edge = value + side * tolerance
    assert graded_number(f"{edge:f}", float(value), None, float(tolerance)).outcome == "correct"
    assert (
        graded_number(f"{edge + side * Decimal('0.0001'):f}", float(value), None, float(tolerance)).outcome
        == "incorrect"
    )


@pytest.mark.parametrize("filler", [" ", "1", "1,", "\\boxed{", "1 mm "])
def test_a_long_degenerate_reply_is_read_to_its_end(filler):
    assert graded_number(filler * (200_000 // len(filler)) + "\nAnswer: 25 mm", 25, "mm", None).outcome == "correct"


def test_the_decimal_mark_is_that_of_the_question_where_the_table_named_no_language():
    assert graded_number("1,375 mg", 1.375, "mg", question="Wie hoch ist die Dosis?").outcome == "correct"
    assert graded_number("1,375 mg", 1375, "mg", question="What is the dose?").outcome == "correct"
