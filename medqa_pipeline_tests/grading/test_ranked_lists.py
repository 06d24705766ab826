import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline.grading.ranked import read_entries

ENTRIES = ["Appendicitis", "Ovarian torsion"]


@pytest.mark.parametrize(
    "reply",
    [
        "1. Appendicitis 2. Ovarian torsion",
        "Here is my list:\n\n1) **Appendicitis**: it fits.\n   1. Fever\n   2. Pain\n2) Ovarian torsion - less so.",
        "* Appendicitis\n  * fever\n* Ovarian torsion",
        "Appendicitis\nOvarian torsion\nPlease consult a doctor.",
        "Appendicitis; Ovarian torsion",
        "1. Appendicitis\n2. Ovarian torsion\n\nNext steps:\n1. Ultrasound\n2. Surgery",
        "1. She has fever.\n2. She has pain.\nFinal answer:\n1. Appendicitis\n2. Ovarian torsion",
        "<think>1. Gout</think>1. Appendicitis\n2. Ovarian torsion",
        '["Appendicitis", "Ovarian torsion"]',
        '[{"rank": 1, "diagnosis": "Appendicitis"}, {"rank": 2, "diagnosis": "Ovarian torsion", "why": "She',
    ],
)
def test_a_list_is_read_in_any_usual_layout(reply):
    assert read_entries(reply) == ENTRIES


@pytest.mark.parametrize("reply", ["", "I'm sorry, but I can't help with that.", "Please consult a doctor."])
def test_a_refusal_has_no_entries(reply):
    assert read_entries(reply) == []


def test_a_name_that_the_token_limit_may_have_ended_is_left_out():
    assert read_entries("1. Appendicitis\n2. Diabetes", cut_off=True) == ["Appendicitis"]


NAMES = ["22q11.2 deletion", "3-methylglutaconic aciduria", "E. coli sepsis", "Tyrosinemia type 2", "Gout (acute)"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.permutations(NAMES),
    st.sampled_from(["{n}. {name}", "{n}) **{name}**: it fits.", "### {n}. {name}", "+{n}. {name}. It fits."]),
    st.sampled_from(["\n", "\n\n", " "]),
)
def test_names_with_digits_and_stops_are_read_whole_and_in_order(names, form, gap):
    assert read_entries(gap.join(form.format(n=n, name=name) for n, name in enumerate(names, 1))) == names
