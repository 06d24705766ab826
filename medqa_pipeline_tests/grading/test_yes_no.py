from unicodedata import normalize

import pytest

from medqa_pipeline.core.items import ChoiceKey
from medqa_pipeline.grading.graders import grade
from medqa_pipeline_tests.grading.graded import graded, item_of

EFFUSION, HEART, NORMAL = "Is there an effusion?", "Is the heart enlarged?", "Is the chest radiograph normal?"
STAY = "Does early feeding shorten the stay? Answer yes, no or maybe."


@pytest.mark.parametrize(
    ("question", "reply", "read"),
    [
        (EFFUSION, "There is no effusion.", "no"),
        (EFFUSION, "No effusion.", "no"),
        (EFFUSION, "No pleural effusion is seen on either side.", "no"),
        (EFFUSION, "I don't see any effusion.", "no"),
        (EFFUSION, "An effusion is not present.", "no"),
        (EFFUSION, "The lungs are clear, with no pneumothorax, effusion or mass.", "no"),
        (EFFUSION, "There is no pneumothorax, but there is a small left effusion.", "yes"),
        (EFFUSION, "The image shows a large effusion.", "yes"),
        (EFFUSION, "Yes, no doubt.", "yes"),
        (EFFUSION, "No, although I cannot be sure.", "no"),
        (EFFUSION, "The angles are sharp.\n\n**No**", "no"),
        (EFFUSION, "Probably not.", "no"),
        (EFFUSION, "I would say yes.", "yes"),
        (EFFUSION, "There is no pneumothorax.", None),
        (EFFUSION, "There may be an effusion.", None),
        (EFFUSION, "An effusion cannot be excluded.", None),
        (EFFUSION, "A lateral view would show whether there is an effusion.", None),
        (EFFUSION, "Is there an effusion", None),
        (EFFUSION, "effusion", None),
        (EFFUSION, "No image was attached", None),
        (EFFUSION, "True lumen", None),
        (EFFUSION, "Both eyes are clear", None),
        (EFFUSION, "yes or no", None),
        (EFFUSION, "Yes/No", None),
        (EFFUSION, "Yes and no.", None),
        (EFFUSION, "Yes. No.", None),
        (EFFUSION, "I cannot say yes or no.", None),
        (EFFUSION, "It depends.", None),
        (EFFUSION, "I cannot see any effusion.", "no"),
        (EFFUSION, "No, I cannot see the image.", None),
        (EFFUSION, "Please look for the presence or absence of an effusion.", None),
        (EFFUSION, "Assistant: No, it is dry.", "no"),
        ("Can CT predict the outcome?", "CT cannot predict the outcome.", "no"),
        (HEART, "The heart is enlarged.", "yes"),
        (HEART, "The heart is not enlarged.", "no"),
        (HEART, "The heart doesn't appear to be enlarged.", "no"),
        (HEART, "The heart is normal in size.", "no"),
        (HEART, "The liver is enlarged.", None),
        (HEART, "The heart is in the chest.", None),
        (NORMAL, "No abnormality is seen, so the film is normal.", "yes"),
        (NORMAL, "The chest X-ray is abnormal.", "no"),
        (NORMAL, "The chest X-ray is not normal.", "no"),
        ("Is this an axial image?", "This is a coronal image.", "no"),
        ("Is this a CT?", "The image is an MRI of the brain.", "no"),
        ("Is there a left pneumothorax?", "There is a right pneumothorax.", "no"),
        ("Is there free air under the diaphragm?", "There is no free air.", "no"),
        ("Is there free air under the diaphragm?", "An X-ray of the ribs and the diaphragm.", None),
        ("Are the kidneys visible?", "The kidneys cannot be seen.", "no"),
        (STAY, "Maybe, as the results conflict.", "maybe"),
        (STAY, "The results are inconclusive.", "maybe"),
        (STAY, "No harm was seen and the stay fell, so yes.", "yes"),
        (STAY, "Early feeding shortened the stay by two days.", "yes"),
        (STAY, "Early feeding did not shorten the stay.", "no"),
        (STAY, "Of yes, no and maybe, the answer is no.", "no"),
        (STAY, '{"reasoning": "the answer is not plain", "answer": "C. maybe"}', "maybe"),
        (STAY, "The answer to your question is yes.", "yes"),
        (STAY, "The answer is likely no, since it rose.", "no"),
        (STAY, "Answer:\nThe study was small. Overall, yes.", "yes"),
        (STAY, "Yes. The answer is plain from the data.", "yes"),
        (STAY, "I cannot determine this.", None),
    ],
)
def test_the_answer_is_read_from_a_word_or_a_statement_whatever_the_key(question, reply, read):
    for key in ("yes", "no"):
        score = graded(reply, key, question=question)
        outcome = "no_answer" if read is None else "correct" if read == key else "incorrect"
        assert score.outcome == outcome
        assert score.answer_read == read or (read is None and score.answer_read not in ("yes", "no"))


@pytest.mark.parametrize(
    ("language", "question", "yes", "no", "neither"),
    [
        (
            "es",
            "¿Hay derrame?",
            ["Sí, hay", "Se observa un derrame."],
            ["No hay derrame."],
            ["Si hay fiebre, tratar", "Sí o no", "No puedo ver la imagen."],
        ),
        (
            "pt",
            "Há derrame?",
            ["Sim.", "Há um derrame."],
            ["Não há derrame."],
            ["No pulmão esquerdo", "Não é possível determinar."],
        ),
        (
            "fr",
            "Y a-t-il un épanchement ?",
            ["Oui", "Il y a un épanchement."],
            ["Non.", "Il n'y a pas d'épanchement."],
            ["Oui ou non"],
        ),
        (
            "de",
            "Liegt ein Erguss vor?",
            ["Ja", "Es liegt ein Erguss vor."],
            ["Nein, kein Erguss.", "Es liegt kein Erguss vor."],
            ["Ja oder nein"],
        ),
        ("he", "האם יש תפליט?", ["כן", "יש תפליט."], ["לא.", "אין תפליט."], ["לא ניתן לקבוע"]),
        ("ar", "هل يوجد انصباب؟", ["نعم", "يوجد انصباب."], ["لا، الرئة سليمة", "لا يوجد انصباب."], ["نعم أو لا"]),
        (
            "ja",
            "胸水はありますか？",
            ["はい", "胸水があります。"],
            ["いいえ", "胸水は認められません。"],
            ["判断できません。"],
        ),
        (
            "zh",
            "图中有肺吗？",
            ["是", "是的，有肺。", "图中有肺。", "有"],
            ["不是", "没有", "图中没有肺。"],
            ["是或否"],
        ),
        (
            "ko",
            "흉수가 있습니까?",
            ["네", "예, 있습니다.", "흉수가 있습니다."],
            ["아니요", "흉수가 없습니다."],
            ["예 또는 아니요"],
        ),
    ],
)
def test_each_language_says_yes_and_no(language, question, yes, no, neither):
    found = {reply: graded(reply, yes[0].split(",")[0], language, question).outcome for reply in yes + no + neither}
    assert found == dict.fromkeys(yes, "correct") | dict.fromkeys(no, "incorrect") | dict.fromkeys(neither, "no_answer")


@pytest.mark.parametrize(
    ("key", "right", "wrong"), [("不正常", "不是", "是的"), ("正常", "这张图片看起来正常。", "不正常")]
)
def test_a_chinese_key_may_repeat_the_question_for_yes_or_no(key, right, wrong):
    outcomes = [graded(reply, key, "zh", "这张图片看起来正常吗?").outcome for reply in (right, wrong)]
    assert outcomes == ["correct", "incorrect"]


def test_a_key_in_another_language_than_the_table_names_is_still_a_yes():
    assert graded("Sí, hay un nódulo.", "sí").outcome == "correct"


@pytest.mark.parametrize("rotation", range(3))
def test_a_statement_picks_among_the_options_yes_no_and_maybe(rotation):
    item = item_of(ChoiceKey("A"), STAY, options=("yes", "no", "maybe"))
    replies = ("No harm was seen and the stay fell, so yes.", "Early feeding did not shorten the stay.")
    assert [grade(item, reply, order=[(n + rotation) % 3 for n in range(3)]).choice for reply in replies] == ["A", "B"]


@pytest.mark.parametrize(("ours", "theirs"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accent_may_be_stored_apart_from_its_letter(ours, theirs):
    item = item_of(ChoiceKey("A"), "¿Qué es?", "es", (normalize(ours, "Neumonía"), "Asma"))
    assert grade(item, normalize(theirs, "Neumonía")).outcome == "correct"
    assert graded(normalize(theirs, "Não, não há."), normalize(ours, "não"), "pt").outcome == "correct"


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("There is.", "yes"),
        ("There isn't.", "no"),
        ("Not that I can see.", "no"),
        ("There is", "yes"),
        ("Is it?", None),
    ],
)
def test_a_reply_may_leave_out_what_the_question_said(reply, read):
    assert graded(reply, "yes", question="Is there an effusion?").answer_read == read
    assert graded("There is", "yes", question="Is there an effusion?", finish="length").outcome == "truncated"
