import pytest

from medqa_pipeline.analysis.draws import vote_groups
from medqa_pipeline.benchmarks.table.answers import with_synonyms
from medqa_pipeline.core.items import TextKey
from medqa_pipeline.grading.open import is_the_key
from medqa_pipeline.grading.reader import answer_part
from medqa_pipeline_tests.grading.graded import graded, graded_number

ORGAN, PLANE, WHERE = "Which organ is enlarged?", "In what plane is this image taken?", "Where is the lesion?"
FINDING, EITHER = "What is the diagnosis?", "Which is bigger in this image, liver or spleen?"
SIDE, PLAN = "Which side is the effusion on?", "Hold warfarin and give oral vitamin K"


@pytest.mark.parametrize(
    ("key", "reply", "language"),
    [
        ("left", "Left.", "en"),
        ("left lung", "The **left** lung", "en"),
        ("left", "Left. The right side is clear.", "en"),
        ("left", "Left, because the heart border is lost.", "en"),
        ("left", "The heart border is lost.\n\n**Answer:** left", "en"),
        ("left", "Answer: right. No, I misread it. Answer: left", "en"),
        ("left", "<think>Answer: right</think>left", "en"),
        ("left", r"So it is $\boxed{\text{left}}$ here.", "en"),
        ("left", "<answer>Left</answer> I hope that helps", "en"),
        ("left", '{"reasoning": "not right", "answer": "left"}', "en"),
        ("left", "I cannot be sure, but left.", "en"),
        ("x-ray", "X ray", "en"),
        ("E. coli", "The answer is E. coli.", "en"),
        ("2", "Two", "en"),
        ("2025-03-07", "On March 7, 2025.", "en"),
        ("8", "8.0", "en"),
        ("5 cm", "5cm", "en"),
        ("-18", "−18", "en"),
        ("< 1,300,000", "<1300000", "en"),
        ("≥ 5", ">= 5", "en"),
        ("cannot be determined", "Cannot be determined.", "en"),
        ("No acute findings", "no acute findings", "en"),
        ("Yes, on the left", "yes, on the left.", "en"),
        ("Yes", "yes, there is no doubt", "en"),
        ("yes", "Yes it is.", "en"),
        ("yes", '{"answer": true}', "en"),
        ("yes", "From the image, yes.", "en"),
        ("yes", "No. Wait, yes.", "en"),
        ("liver", "It is the liver.", "en"),
        ("no", "No there is not", "en"),
        ("no", "**No.** The lungs are clear.", "en"),
        ("no", "The lungs are clear, so the answer is no.", "en"),
        ("yes", "Sí, hay un nódulo.", "es"),
        ("sí", "Si", "es"),
        ("pulmón izquierdo", "Respuesta: el pulmon izquierdo", "es"),
        ("2,5 cm", "2.5 cm", "es"),
        ("não", "No.", "pt"),
        ("no", "Não, os pulmões estão limpos.", "pt"),
        ("fígado", "A resposta é o fígado.", "pt"),
        ("yes", "כן, יש גוש", "he"),
        ("no", "\u200fלא.", "he"),
        ("כבד", "התשובה היא כבד", "he"),
        ("yes", "はい、結節があります。", "ja"),
        ("いいえ", "No", "ja"),
        ("呼吸困難", "答えは「呼吸困難」です。", "ja"),
        ("CT", "ＣＴです", "ja"),
    ],
)
def test_the_same_answer_in_other_dress_is_correct(key, reply, language):
    assert graded(reply, key, language).outcome == "correct"


@pytest.mark.parametrize(
    ("question", "key", "reply"),
    [
        (ORGAN, "spleen", "The enlarged organ is the spleen."),
        (ORGAN, "spleen", "analysisLeft upper quadrant organ. One word.assistantfinalSpleen"),
        (ORGAN, "spleen", "This is an axial CT of the abdomen. The spleen is enlarged."),
        (ORGAN, "spleen", "The spleen, not the liver."),
        (ORGAN, "spleen", "Liver. Wait, it is the spleen."),
        (ORGAN, "spleen", "Spleen\n\nQuestion: Which organ is small?\nAnswer: kidney"),
        (ORGAN, "spleen", "I cannot give a diagnosis. However, the spleen appears enlarged."),
        (ORGAN, "spleen", "The liver has a smooth edge.\nTherefore, the enlarged organ is the spleen."),
        (PLANE, "axial plane", "Axial"),
        (PLANE, "axial", "This is a CT scan of the head, taken in the axial plane."),
        (SIDE, "right side", "The effusion is in the right pleural space."),
        ("Which lung is abnormal?", "right lung", "Right"),
        ("Is the mass in the pancreas cystic or solid?", "cystic", "The mass in the pancreas is cystic."),
        ("Is this a T1 weighted or T2 weighted MRI?", "T2", "This is a T2-weighted MRI, since the fluid is bright."),
        ("Which study is this?", "non-contrast CT", "Noncontrast CT"),
        ("Which study is this?", "CT", "Computed tomography (CT)"),
        (WHERE, "3rd ventricle", "In the third ventricle."),
        (WHERE, "brainstem", "In the brain stem"),
        (FINDING, "Tyrosinemia type 1", "Tyrosinemia Type I"),
        (FINDING, "Factor 8 deficiency", "Factor VIII deficiency"),
        (FINDING, "β-thalassemia", "Beta thalassaemia"),
        (FINDING, "vitamin B12 deficiency", "Vitamin B-12 deficiency"),
        (FINDING, "muscle fibers", "A muscle fibre"),
        (FINDING, "cerebral edema", "Cerebral oedema"),
        (FINDING, "Sjögren syndrome", "Sjogren's syndrome"),
        (FINDING, "liver metastases", "A liver metastasis"),
        (FINDING, "pulmonary embolus", "Pulmonary emboli"),
        (FINDING, "phenylketonuria", "The most likely diagnosis is **phenylketonuria (PKU)**."),
        (FINDING, "pneumonia", "Based on the findings, pneumonia. Therefore, please consult a doctor."),
        (FINDING, "pneumonia", "This is pneumonia, which is common in the elderly. The fever is typical of it."),
        (FINDING, "Pneumonia, Effusion", "Effusion and pneumonia"),
        (FINDING, "None", "No."),
        ("What is the next step?", PLAN, f"The INR is 9.\nAnswer: {PLAN.lower()}."),
        ("How many kidneys are there?", "2", "Two kidneys are visible in this T2 image."),
        ("How many kidneys are there?", "0", "There are no kidneys in this image."),
        ("How large is it?", "5 cm", "It measures about 50 mm."),
    ],
)
def test_the_key_in_another_form_or_in_a_sentence_is_correct(question, key, reply):
    assert graded(reply, key, question=question).outcome == "correct"


@pytest.mark.parametrize(
    ("question", "key", "reply", "rule"),
    [
        (SIDE, "left", "Right", "other_side"),
        (SIDE, "left", "The effusion is in the right pleural space.", "other_side"),
        (WHERE, "right upper lobe", "The left upper lobe.", "other_side"),
        (EITHER, "spleen", "The liver is bigger.", "other_offered"),
        (ORGAN, "spleen", "It is not the spleen.", "denied"),
        (ORGAN, "spleen", "The spleen isn't enlarged.", "denied"),
        (FINDING, "pneumonia", "Pneumonia is ruled out.", "denied"),
        (FINDING, "Hodgkin lymphoma", "Non-Hodgkin lymphoma", "denied"),
        (FINDING, "type 1 diabetes", "Type II diabetes", "other_number"),
        ("How many are there?", "8", "48", "only_number"),
        ("Is there a nodule?", "no", "Yes, one nodule", "yes_no"),
    ],
)
def test_only_a_certain_mistake_is_incorrect(question, key, reply, rule):
    score = graded(reply, key, question=question)
    assert score.outcome == "incorrect"
    assert score.rule == rule


@pytest.mark.parametrize(
    ("question", "key", "reply"),
    [
        (FINDING, "diabetes", "Diabetes insipidus"),
        (FINDING, "hypertension", "Portal hypertension"),
        (FINDING, "gout", "Pseudo-gout"),
        (FINDING, "aortic stenosis", "Aortic regurgitation with mitral stenosis"),
        (FINDING, "primary adrenal insufficiency", "Secondary adrenal insufficiency"),
        (FINDING, "primary adrenal insufficiency", "Adrenal insufficiency"),
        (FINDING, "myocardial infarction", "Heart attack"),
        (FINDING, "hepatitis", "Hepatitis A"),
        (FINDING, "hemophilia A", "Hemophilia"),
        (FINDING, "pneumonia", "No, pneumonia."),
        (FINDING, "tetany", "Tetanus"),
        (FINDING, "neuroblastoma", "Cancer (e.g., neuroblastoma)"),
        (FINDING, "appendicitis", "1. Appendicitis\nIt is common.\n2. Ovarian torsion is seen in women of her age."),
        (FINDING, "pneumonia", "Pneumonia, which is unlikely."),
        ("What is the next step?", PLAN, f"{PLAN}. Also give 10,000 units of heparin now."),
        ("What is the next step?", PLAN, f"Answer: {PLAN}. She should have 10,000 units of heparin at once."),
        ("What is the next step?", "aspirin", "Aspirin. Also give 10,000 units of heparin now."),
        ("What is the next step?", "CT", "CT-guided biopsy"),
        ("Which test is next?", "bone scan", "Bone"),
        ("What causes her portal vein to widen?", "hypertension", "Portal hypertension"),
        ("Is it aortic stenosis or mitral regurgitation?", "aortic stenosis", "Pulmonary stenosis"),
        ("Is it acute liver failure or chronic liver failure?", "acute liver failure", "Liver failure"),
        ("Which organ is not visible?", "spleen", "The spleen is not visible."),
        (SIDE, "left", "The left lung is clear."),
        (SIDE, "left", "The heart is pushed to the right."),
        (SIDE, "left", "On the right side of the image, which is the patient's left."),
        (SIDE, "left", "Left. Or right."),
        (SIDE, "left", "yes"),
    ],
)
def test_what_the_rules_cannot_be_sure_of_is_undecided(question, key, reply):
    assert graded(reply, key, question=question).outcome == "undecided"


@pytest.mark.parametrize(
    ("question", "key", "reply"),
    [
        (FINDING, "< 1,300,000", "> 1,300,000"),
        (FINDING, "-18", "18"),
        (FINDING, "109", "10⁹"),
        (FINDING, "2.5", "25"),
        (FINDING, "1/2", "1-2"),
        (FINDING, "120/80", "80/120"),
        (FINDING, "03/07/2025", "07/03/2025"),
        (FINDING, "Rh+", "Rh-"),
        (FINDING, "A positive", "O positive"),
        (FINDING, "ガス", "カス"),
        (FINDING, "Yes, on the left", "Yes, on the right"),
        (ORGAN, "spleen", "The spleen is normal."),
        (ORGAN, "spleen", "The spleen is unlikely."),
        (ORGAN, "spleen", "The liver, rather than the spleen."),
        (ORGAN, "spleen", "The liver is enlarged. The spleen lies to its left."),
        (ORGAN, "spleen", "The liver is enlarged, which displaces the spleen."),
        (ORGAN, "spleen", "Either the spleen or the liver."),
        (ORGAN, "spleen", "Spleen/liver"),
        (ORGAN, "spleen", "Spleen, liver, kidney"),
        (ORGAN, "spleen", "Spleen\nLiver\nKidney"),
        (ORGAN, "spleen", "Spleen; liver; kidney"),
        (ORGAN, "spleen", "The spleen and the liver are enlarged."),
        (ORGAN, "spleen", "The spleen. It could also be the liver."),
        (ORGAN, "spleen", "It may be the spleen, but it could also be the liver."),
        (ORGAN, "spleen", "Answer: spleen. Wait, that is wrong. It is the liver."),
        (PLANE, "axial", "The coronal plane, at right angles to the axial."),
        (PLANE, "axial", "Images may be axial, coronal, or sagittal."),
        (WHERE, "right upper lobe", "The left upper lobe."),
        (WHERE, "right upper lobe", "On the right."),
        (WHERE, "right", "On both the right and the left."),
        (WHERE, "right lung", "The left lung, to the right of the aorta."),
        (WHERE, "right upper lobe and left lower lobe", "Left upper lobe and right lower lobe"),
        (WHERE, "medial", "This is a medical image of a knee."),
        (WHERE, "ileum", "The ilium"),
        ("Where is the liver lesion?", "liver", "The liver lesion is in the spleen."),
        (EITHER, "spleen", "The liver is bigger than the spleen."),
        (EITHER, "spleen", "The spleen is smaller than the liver."),
        (EITHER, "spleen", "liver or spleen"),
        ("Which study is this?", "CT with contrast", "A non-contrast CT"),
        ("Which study is this?", "CT", "An MRI, which shows more than a CT."),
        (FINDING, "left-to-right shunt", "A right-to-left shunt"),
        (FINDING, "pneumonia", "No effusion, pneumonia or mass is seen."),
        (FINDING, "pneumonia", "Pneumonia is ruled out."),
        (FINDING, "pneumonia", "Pneumonia, tuberculosis"),
        (FINDING, "pneumonia", "It could be pneumonia, tuberculosis or cancer."),
        (FINDING, "pneumonia", "The differential includes:\n1. Pneumonia: it is common.\n2. Cancer: he smokes."),
        (FINDING, "pneumonia", "Answer:\n- Pneumonia\n- Cancer"),
        (FINDING, "pneumonia", "An opacity, which may have causes such as pneumonia."),
        (FINDING, "tuberculosis", "The most likely diagnosis is pneumonia, although tuberculosis is possible."),
        (FINDING, "sinusitis", "The sinus"),
        (FINDING, "hyperkalemia", "hypokalemia"),
        (FINDING, "symmetric", "asymmetric"),
        (FINDING, "type 1 diabetes", "Type 2 diabetes"),
        (FINDING, "vitamin a deficiency", "Vitamin D deficiency"),
        (FINDING, "None", "Pneumonia, with no effusion."),
        (WHERE, "frontal lobe", "The frontal sinus"),
        (WHERE, "from the heart to the lungs", "From the lungs to the heart"),
        ("What is the modality?", "PA chest x-ray", "An abdominal radiograph."),
        (WHERE, "left", "Left, probably right"),
        ("Which side is abnormal?", "left pneumothorax", "The right lung."),
        ("Is the lesion solid or cystic?", "cystic", "Cystic and solid"),
        ("Which drug is best?", "ceftriaxone", "Avoid ceftriaxone."),
        ("Which drug is best?", "ceftriaxone", "Ceftriaxone is contraindicated; give ampicillin."),
        ("Which drug is contraindicated?", "warfarin", "Warfarin is not contraindicated."),
        ("Which structure is spared?", "thalamus", "The thalamus is not spared."),
        ("Which organ is not visible?", "spleen", "It is not the spleen."),
    ],
)
def test_a_denial_a_hedge_a_list_or_another_answer_is_not_credited(question, key, reply):
    assert graded(reply, key, question=question).outcome in ("incorrect", "undecided")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "...",
        "<think>spleen",
        "I cannot see the image. Please ask a doctor.",
        "Answer: I don't know",
        '{"answer": null}',
        "Which organ is enlarged?",
        "Do you mean the spleen?",
        "Hello! I need a moment.",
        "© 2020 A Publisher. No copying.",
        "Please consult a doctor about your spleen.",
        "The answer is the spleen. I retract that answer.",
    ],
)
def test_a_reply_that_commits_to_nothing_has_no_answer(reply):
    score = graded(reply, "spleen", question=ORGAN)
    assert score.outcome == "no_answer"
    assert score.answer_read is None


@pytest.mark.parametrize(
    ("language", "question", "key", "right", "wrong"),
    [
        ("es", "¿Qué órgano está agrandado?", "bazo", "El órgano agrandado es el bazo.", "No es el bazo."),
        (
            "pt",
            "Onde está a lesão?",
            "pulmão esquerdo",
            "A lesão está no pulmão esquerdo.",
            "Não está no pulmão esquerdo.",
        ),
        ("fr", "Quel organe est atteint ?", "foie", "L'organe atteint est le foie.", "Ce n'est pas le foie."),
        ("de", "Wo liegt der Erguss?", "links", "Der Erguss liegt auf der linken Seite.", "Links oder rechts."),
        ("he", "איזה איבר מוגדל?", "טחול", "האיבר המוגדל הוא הטחול.", "זה לא הטחול."),
        ("ar", "ما العضو المتضخم؟", "الطحال", "العضو المتضخم هو الطحال.", "ليس الطحال."),
        ("ja", "腫大している臓器は？", "脾臓", "腫大している臓器は脾臓です。", "脾臓ではありません。"),
        ("zh", "哪一侧有积液？", "左侧", "答案：左侧", "积液位于右侧，而不是左侧。"),
        ("zh", "图中有哪些疾病?", "肺炎,肺不张", "图中可见肺不张和肺炎。", "可能是肺炎或肺癌。"),
        ("ko", "어느 장기가 커져 있습니까?", "비장", "비장입니다.", "비장이 아닙니다."),
        ("it", "Quale organo è ingrossato?", "milza", "Milza.", "Nessuna milza."),
    ],
)
def test_each_language_asserts_and_denies(language, question, key, right, wrong):
    assert graded(right, key, language, question).outcome == "correct"
    assert graded(wrong, key, language, question).outcome in ("incorrect", "undecided")


def test_a_benchmarks_synonym_is_credited_but_is_no_exact_match():
    key = with_synonyms("Kidney cyst", ("kidney|renal", "r|right"))
    score = graded("Renal cysts", key)
    assert score.outcome == "correct"
    assert score.exact_match == 0
    assert graded("Renal cysts", "Kidney cyst").outcome == "undecided"


def test_a_reply_is_right_by_any_accepted_answer_and_wrong_only_by_all():
    key = TextKey("type 1 diabetes", ("insulin-dependent diabetes",))
    assert graded("It is insulin dependent diabetes.", key).outcome == "correct"
    assert graded("Type 2 diabetes", key).outcome == "undecided"


@pytest.mark.parametrize(
    ("reply", "is_exact"),
    [
        ("**Left lung.**", True),
        ("<think>Right?</think>Answer: the left lung", True),
        ("It is the left lung.", False),
        ("Left lung. Give heparin.", False),
        ("", False),
    ],
)
def test_a_reply_is_exactly_the_key_only_with_nothing_beside_it(reply, is_exact):
    assert is_the_key(reply, TextKey("left lung")) == is_exact


@pytest.mark.parametrize(
    ("question", "replies"),
    [
        (FINDING, ("Tuberculosis", "It is tuberculosis.", "The most likely diagnosis is tuberculosis (TB).")),
        (FINDING, ("Cerebral haemorrhages", "A cerebral hemorrhage", "**Answer:** cerebral hemorrhage")),
        (FINDING, ("Tyrosinemia type I", "tyrosinaemia type 1", "Tyrosinemia type one")),
        (SIDE, ("Left side", "left", "on the left")),
        ("Which modality was used?", ("computed tomography", "CT", "CT scan")),
    ],
)
def test_an_answer_votes_with_itself_in_other_words(question, replies):
    readings = [graded(reply, "gout", question=question).answer_read for reply in ("Pneumonia", *replies)]
    assert vote_groups(readings) == ["pneumonia", *[readings[1]] * 3]


@pytest.mark.parametrize(
    ("replies", "groups"),
    [
        (("90", "90", "71.4", "71.43", "71.429"), 2),
        (("0.7", "1/2", "0.50", "0.5"), 2),
        (("30 mm", "2.5 cm", "25 mm", "25"), 2),
        (("1", "1.4", "1234", "1231"), 4),
        (("25 mm", "25 kg"), 2),
    ],
)
def test_numbers_vote_together_apart_from_rounding_and_units(replies, groups):
    assert len(set(vote_groups([graded_number(reply, 5).answer_read for reply in replies]))) == groups


def test_a_reply_is_truncated_only_if_it_was_cut_off_before_it_answered():
    replies = (
        "The enlarged organ, which lies under",
        "Let me see. The spleen is large. Hmm, but",
        "Spleen. Let me explain: it",
        "Liver. It is",
    )
    outcomes = [graded(reply, "spleen", question=ORGAN, finish="length").outcome for reply in replies]
    assert outcomes == ["truncated", "truncated", "correct", "undecided"]


@pytest.mark.parametrize(
    ("key", "reply", "figures"),
    [
        ("left lower lobe", "The left lower lobe.", (1, 1, 1)),
        ("left lower lobe", "left lobe", (0, 0.8, 2 / 3)),
        ("axial", "It is an axial image.", (0, 0.4, 1)),
        ("axial", "not axial", (0, 2 / 3, 1)),
        ("axial", "<think>coronal</think>It shows both kidneys.\nAnswer: axial", (1, 1, 1)),
        ("2.5", "25", (0, 0, 0)),
        ("右肺", "左肺", (0, 0.5, 0.5)),
    ],
)
def test_the_papers_figures_count_words_and_not_meaning(key, reply, figures):
    score = graded(reply, key)
    assert (score.exact_match, score.token_f1, score.token_recall) == pytest.approx(figures)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("14\n\nQuestion: What is the normal sodium?\nAnswer: 140", "14"),
        ("14\n\nQuestion: What is the anion gap?\nAnswer: 140", "14"),
        ("The gap is 14 here.\n**Question 2:** What is the normal sodium?\nAnswer: 140", "The gap is 14 here."),
        ("Question: What is the anion gap?\nAnswer with a number.\n14", "14"),
        ("What is the anion gap? 14", "14"),
        ("Question: What is the anion gap?\nAnswer: 14\nQuestion: And sodium?\nAnswer: 140", "Answer: 14"),
    ],
)
def test_the_answer_part_of_an_open_reply(reply, expected):
    assert answer_part(reply, "What is the anion gap?") == expected
