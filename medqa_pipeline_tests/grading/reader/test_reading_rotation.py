import pytest

from medqa_pipeline.prompting.controls import can_rotate


@pytest.mark.parametrize(
    "option",
    [
        "All of the above",
        "None of the above.",
        "None",
        "A and B",
        "Both A and C are correct",
        "Neither a nor b",
        "A + C",
        "Answers 1 and 2 are correct",
        "The same as option B, but later",
        "Todas las anteriores",
        "Ninguna de las anteriores es correcta",
        "A y B son correctas",
        "Todas as alternativas estão corretas",
        "Nenhuma das anteriores",
        "A e C",
        "כל התשובות נכונות",
        "תשובות א ו-ב",
        "上記のすべて",
        "いずれでもない",
        "AとB",
        "以上都是",
        "以上病变都不存在",
        "A和B",
        "위의 모든 것",
        "A와 B",
        "Toutes les réponses sont exactes",
        "Aucune de ces propositions",
        "A et C",
        "Keine der genannten",
        "A und B sind richtig",
        "جميع ما سبق",
        "أ و ب",
        "①",
        "①と③",
        "Ａ",
        "Image 2",
        "Figura B",
        "תמונה 3",
        "図2",
    ],
)
def test_an_option_that_refers_to_others_or_to_the_picture_stays_put(option):
    assert not can_rotate(["Gout", "Lupus", "Scurvy", option])


@pytest.mark.parametrize(
    "option",
    [
        "Asthma",
        "Hepatitis A and B",
        "Vitamin D",
        "E. coli",
        "A reversible disease",
        "Above the knee",
        "Both lungs",
        "Ligamento cruzado anterior",
        "2.5 mg",
        "3",
        "T2",
        "אסתמה",
        "B型肝炎",
        "65歳以上",
        "持续1个月以上",
        "维生素D",
        "비타민 D",
        "Toutes les 8 heures",
        "Keine Therapie",
        "فيتامين د",
    ],
)
def test_an_option_that_stands_alone_rotates(option):
    assert can_rotate(["Gout", "Lupus", "Scurvy", option])


def test_small_numbers_are_labels_only_where_the_question_has_a_picture():
    assert not can_rotate(["1", "2", "3", "4"], "Which arrow in the image marks the aorta?")
    assert can_rotate(["1", "2", "3", "4"], "How many doses are needed?")


def test_a_question_that_names_an_option_stays_put():
    assert not can_rotate(["Gout", "Lupus"], "Choose option B if there is a rash.")
    assert can_rotate(["Gout", "Lupus"], "Choose the best option. A man has a rash.")


def test_two_letters_stay_put_in_a_language_that_we_lack():
    assert not can_rotate(["Gotta", "Lupus", "A e B sono vere"], language="it")
    assert can_rotate(["Gotta", "Lupus", "Epatite A e B"], language="it")
