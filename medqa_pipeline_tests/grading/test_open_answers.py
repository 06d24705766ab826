import pytest

from medqa_pipeline.core.items import TextKey
from medqa_pipeline.grading.reader import answer_part
from medqa_pipeline_tests.grading.graded import graded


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
    ("key", "reply", "language"),
    [
        ("no", "Yes, one nodule", "en"),
        ("< 1,300,000", "> 1,300,000", "en"),
        ("8", "48", "en"),
        ("-18", "18", "en"),
        ("109", "10⁹", "en"),
        ("2.5", "25", "en"),
        ("1/2", "1-2", "en"),
        ("120/80", "80/120", "en"),
        ("03/07/2025", "07/03/2025", "en"),
        ("left", "not left", "en"),
        ("left", "left or right", "en"),
        ("left", "Left. Or right.", "en"),
        ("liver", "- liver\n- spleen", "en"),
        ("hepatitis", "hepatitis A", "en"),
        ("Rh+", "Rh-", "en"),
        ("A positivo", "O positivo", "pt"),
        ("ガス", "カス", "ja"),
        ("Yes, on the left", "Yes, on the right", "en"),
    ],
)
def test_a_different_answer_is_incorrect(key, reply, language):
    grade = graded(reply, key, language)
    assert grade.outcome == "incorrect"
    assert grade.answer_read is not None


ORGAN, PLANE, WHERE = "Which organ is enlarged?", "In what plane is this image taken?", "Where is the lesion?"
FINDING, EITHER = "What is the diagnosis?", "Which is bigger in this image, liver or spleen?"


@pytest.mark.parametrize(
    ("question", "key", "reply"),
    [
        (ORGAN, "spleen", "The enlarged organ is the spleen."),
        (ORGAN, "spleen", "analysisLeft upper quadrant organ. One word.assistantfinalSpleen"),
        (ORGAN, "spleen", "This is an axial CT of the abdomen. The spleen is enlarged, and pushes the kidney down."),
        (ORGAN, "spleen", "The liver is normal, but the spleen is enlarged."),
        (ORGAN, "spleen", "It is not the liver but the spleen."),
        (ORGAN, "spleen", "The spleen, not the liver."),
        (ORGAN, "spleen", "There is splenomegaly."),
        (ORGAN, "spleen", "It is the spleen, and you should consult a doctor."),
        (ORGAN, "spleen", "Liver. Wait, it lies on the left, so it is the spleen."),
        (ORGAN, "spleen", "Spleen\n\nQuestion: Which organ is small?\nAnswer: kidney"),
        (ORGAN, "spleen", "I cannot give a diagnosis. However, the spleen appears enlarged."),
        (ORGAN, "spleen", "The spleen, although I cannot be sure."),
        (ORGAN, "spleen", "Spleen. This answer is based on the image alone."),
        (
            ORGAN,
            "spleen",
            "Let me look at each organ.\nThe liver has a smooth edge.\nTherefore, the enlarged organ is the spleen.",
        ),
        (PLANE, "axial", "The image is taken in the axial plane"),
        (PLANE, "axial plane", "Transverse"),
        (
            PLANE,
            "axial",
            "This is a CT scan of the chest. It was acquired in the **axial (transverse)** plane, not the coronal.",
        ),
        (PLANE, "Transverse  Plane", "It is an axial or transverse slice through the abdomen and pelvis."),
        (WHERE, "right upper lobe", "The lesion is in the upper lobe of the right lung."),
        (WHERE, "right upper lobe", "RUL"),
        (WHERE, "R frontal lobe", "The lesion is in the frontal lobe. It is on the right."),
        (WHERE, "left side", "It lies on the right side of the image, which is the patient's left."),
        (WHERE, "right lower lobe", "Pneumonia, right lower lobe"),
        (WHERE, "frontal and occipital lobes", "In the occipital and frontal lobes."),
        (WHERE, "Left Lung, Lower Right", "Left lung, lower right"),
        (WHERE, "both", "The lesions are bilateral."),
        (WHERE, "brainstem", "In the brain stem"),
        (WHERE, "3rd ventricle", "The third ventricle."),
        (WHERE, "supine (see air-fluid level)", "Supine"),
        ("Which lung is abnormal?", "Right lung", "The left lung appears normal. The right lung has a tumour."),
        ("Which lobe of the brain holds it?", "right frontal lobe", "right frontal"),
        (EITHER, "liver", "The liver is bigger than the spleen."),
        ("Is the mass in the pancreas cystic or solid?", "cystic", "The mass in the pancreas is cystic."),
        ("Is this a T1 weighted or T2 weighted MRI?", "T2", "This is a T2-weighted MRI, since the fluid is bright."),
        ("Which study is this?", "chest x-ray", "chest xray"),
        ("Which study is this?", "CXR", "It is a frontal radiograph of the chest."),
        ("Which study is this?", "MR - FLAIR", "A FLAIR sequence"),
        ("Which study is this?", "non-contrast CT", "Computed tomography (CT) without contrast"),
        ("Which study is this?", "non-contrast CT", "Noncontrast CT"),
        (FINDING, "horse shoe kidney", "Horseshoe kidney"),
        ("Which diseases are shown?", "Pneumonia, Effusion", "Effusion and pneumonia"),
        ("Which diseases are shown?", "Pneumonia, Effusion", "Answer:\n- Effusion\n- Pneumonia"),
        (FINDING, "pulmonary nodules", "There is a nodule in the lung."),
        (FINDING, "cerebral edema", "Brain oedema"),
        (FINDING, "horsehoe kidney", "Horseshoe kidney"),
        (FINDING, "horseshoe kidney", "A horse shoe kidney"),
        (FINDING, "cardiomegaly", "The heart is enlarged."),
        (FINDING, "pneumonia", "This is a chest X-ray. It shows pneumonia, which can cause an effusion."),
        (FINDING, "pneumonia", "The most likely diagnosis is pneumonia, although tuberculosis is possible."),
        (FINDING, "pneumonia", "There is a dense opacity with air bronchograms, consistent with pneumonia."),
        (FINDING, "pneumonia", "Based on the findings, pneumonia. Therefore, please consult a doctor."),
        (FINDING, "pneumothorax", "There is no effusion and there is a large pneumothorax."),
        (FINDING, "sinus bradycardia", "Each QRS complex follows a P wave, and the rate is slow: sinus bradycardia."),
        (FINDING, "None", "There are no abnormalities."),
        ("Where are the kidneys?", "not seen here", "The kidneys cannot be seen in this image."),
        ("How many kidneys are there?", "2", "Two kidneys are visible in this T2 image."),
        ("How many kidneys are there?", "0", "There are no kidneys in this image."),
        ("How large is it?", "5 cm", "It measures about 50 mm."),
        (FINDING, "pneumonia", "Pneumonia, likely bacterial."),
        (FINDING, "pneumonia", "Pneumonia; malignancy cannot be excluded."),
        (FINDING, "pneumonia", "Lobar pneumonia (e.g., pneumococcal)."),
        (FINDING, "pneumonia", "The consolidation is most likely due to pneumonia."),
        (WHERE, "right frontal lobe", "Right frontal region."),
        (WHERE, "chest", "In the lungs."),
        (WHERE, "liver spleen", "The spleen and the liver."),
        ("What is the modality?", "PA chest x-ray", "A plain radiograph."),
        ("Which side is abnormal?", "left pneumothorax", "The left lung."),
        ("Is the lesion solid or cystic?", "cystic", "The lesion is cystic and well-defined."),
        ("Why is the heart displaced?", "effusion", "The heart is pushed aside because there is a large effusion."),
        ("Which drug is best?", "ceftriaxone", "Ceftriaxone, a cephalosporin, is best."),
        ("Which drug is contraindicated?", "warfarin", "Warfarin should be avoided."),
        ("Which structure is spared?", "thalamus", "The thalamus is spared."),
        ("Which organ is not visible?", "spleen", "The spleen is not visible."),
    ],
)
def test_a_sentence_that_asserts_the_key_is_correct_and_read_as_the_key(question, key, reply):
    score = graded(reply, key, question=question)
    assert (score.outcome, score.answer_read) == ("correct", " ".join(key.lower().split()))


@pytest.mark.parametrize(
    ("question", "key", "reply"),
    [
        (ORGAN, "spleen", "It is not the spleen."),
        (ORGAN, "spleen", "The spleen is not enlarged."),
        (ORGAN, "spleen", "The spleen isn't enlarged."),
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
def test_a_denial_a_hedge_a_list_or_another_answer_is_incorrect(question, key, reply):
    assert graded(reply, key, question=question).outcome == "incorrect"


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
        "The image shows an organ that is enlarged.",
        "Do you mean the spleen?",
        "Hello! I need a moment.",
        "© 2020 A Publisher. No copying.",
        "Please consult a doctor about your spleen.",
        "The answer is the spleen. I retract that answer.",
    ],
)
def test_a_reply_that_commits_to_nothing_has_no_answer(reply):
    score = graded(reply, "spleen", question=ORGAN)
    assert (score.outcome, score.answer_read) == ("no_answer", None)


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
        ("ko", "어느 장기가 커져 있습니까?", "비장", "커진 장기는 비장입니다.", "비장이 아닙니다."),
        ("it", "Quale organo è ingrossato?", "milza", "Milza.", "Nessuna milza."),
    ],
)
def test_each_language_asserts_and_denies(language, question, key, right, wrong):
    assert [graded(reply, key, language, question).outcome for reply in (right, wrong)] == ["correct", "incorrect"]


def test_any_accepted_answer_is_right_and_all_are_read_alike():
    key = TextKey("duodenal ulcer", ("peptic ulcer",))
    scores = [graded(reply, key) for reply in ("Peptic ulcer", "It is a duodenal ulcer.", "Gastritis")]
    assert [(score.outcome, score.answer_read, score.exact_match) for score in scores] == [
        ("correct", "duodenal ulcer", 1),
        ("correct", "duodenal ulcer", 0),
        ("incorrect", "gastritis", 0),
    ]


def test_a_wrong_answer_is_read_alike_however_it_is_put():
    replies = ("Liver", "It is the liver.", "The enlarged organ is the liver.", "**Answer:** hepatic")
    assert {graded(reply, "spleen", question=ORGAN).answer_read for reply in replies} == {"liver"}


def test_a_reply_is_truncated_only_if_it_was_cut_off_before_it_answered():
    replies = (
        "The enlarged organ, which lies under",
        "Let me see. The spleen is large. Hmm, but",
        "Spleen. Let me explain: it",
        "Liver. It is",
    )
    outcomes = [graded(reply, "spleen", question=ORGAN, finish="length").outcome for reply in replies]
    assert outcomes == ["truncated", "truncated", "correct", "incorrect"]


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


CASE = "A woman has acute dyspnea and pleuritic chest pain after hip surgery. What is the most likely diagnosis?"


@pytest.mark.parametrize(
    ("key", "reply", "outcome"),
    [
        ("pulmonary embolism", "She has dyspnea and chest pain. She had surgery. She has a PE.", "correct"),
        ("pulmonary embolism", "She has chest pain after surgery. She has pneumonia.", "incorrect"),
        ("pulmonary embolism", "Dyspnea could be from pneumonia, but there is no fever. So this is a PE.", "correct"),
        ("pulmonary embolism", "Deep vein thrombosis, with a risk of pulmonary embolism.", "incorrect"),
        ("pulmonary embolism", "Among pneumonia, PE and asthma, PE fits best.", "correct"),
        ("pulmonary embolism", "It is difficult to determine the diagnosis.", "no_answer"),
        ("meningioma", "The mass has a dural tail. This is a meningioma.", "correct"),
        ("meningioma", "This is a glioma. This is a meningioma.", "incorrect"),
        ("right frontal lobe", "It is in the right frontal lobe, near the cortex, with edema.", "correct"),
        ("epinephrine", "Adrenaline, followed by fluids.", "correct"),
        ("epinephrine", "Give antihistamines before epinephrine.", "incorrect"),
        ("Staphylococcus aureus", "S. aureus", "correct"),
        ("Streptococcus pneumoniae", "Pneumonia", "incorrect"),
        ("acute respiratory distress syndrome", "She has ARDS.", "correct"),
        ("acute respiratory distress syndrome", "Not ARDS", "incorrect"),
        ("multiple renal infarcts", "The MRI", "incorrect"),
    ],
)
def test_the_answer_is_told_from_the_case_the_description_and_the_sequel(key, reply, outcome):
    assert graded(reply, key, question=CASE).outcome == outcome
