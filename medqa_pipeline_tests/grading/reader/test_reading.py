"""The reply reader on made-up replies, a table for each kind."""

import pytest

from medqa_pipeline.core.items import Question
from medqa_pipeline.grading.reader import read_choice
from medqa_pipeline.prompting.templates import NAMED

OPTIONS = ("Pneumonia", "Bronchiectasis", "Sarcoidosis", "Asthma")
TEN = (*OPTIONS, "Gout", "Lupus", "Psoriasis", "Rickets", "Scurvy", "Tetanus")
WALK = "A. Pneumonia: gives fever.\nB. Bronchiectasis: gives sputum.\nC. Sarcoidosis: gives nodes.\nD. Asthma: wheeze."
ECHO = "A. Pneumonia\nB. Bronchiectasis\nC. Sarcoidosis\nD. Asthma"


def choice(reply: str, options: tuple[str, ...] = OPTIONS, question: str = "") -> str | None:
    return read_choice(reply, options, question).choice


@pytest.mark.parametrize(
    "reply",
    [
        "C",
        "c",
        " C.\n",
        "(C)",
        "c)",
        "[C]",
        "Ｃ",
        "**C**",
        "\u200fC",
        "Option C",
        "Answer C",
        "answer: c",
        "ANSWER : (c)",
        "Answer - C",
        "Answer: **C**",
        "**Answer:** C",
        "**Final Answer**\n\nC",
        "## Answer\nC. Sarcoidosis",
        "Answer: $C$",
        r"\boxed{C}",
        r"The nodes are hilar. $\boxed{\text{C}}$",
        r"\[ \boxed{\textbf{(C) }\text{Sarcoidosis}} \]",
        r"The final answer is $\boxed{C}$. I hope it is correct.",
        "<answer>C</answer>",
        "<answer>\nC\n</answer>",
        "<|begin_of_box|>C<|end_of_box|>",
        "C<|im_end|>",
        '{"answer": "C"}',
        "{'answer': 'C'}",
        '```json\n{"reasoning": "Some say the answer is A.", "finalAnswer": "C", "note": "Answer: B is a trap"}\n```',
        'Here it is: {"correct_option": "C", "confidence": 0.9}',
        '{"choice": "Sarcoidosis"}',
        '{"thinking": "The answer is A? No.", "answer_choice": "C. Sarcoidosis"}',
        "✅ **Correct answer: C) Sarcoidosis**",
    ],
)
def test_markup_does_not_hide_a_choice(reply):
    assert choice(reply) == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is C. Fever would suggest A, and wheeze D.",
        "The answer is C, and A is wrong.",
        "The answer is C and D is wrong.",
        "The answer is C, not A.",
        "The answer is not A but C.",
        "Not A. C.",
        "The answer is C (not B).",
        "This is a chest case.\nQuestion: what explains such findings?\nAnswer: C",
        "So:\nD = 5 mm\nA = 2 D\nThat gives 10 mm.\n\nC",
        "Answer: A (Pneumonia) is wrong, so the cause is C.",
        "Answer: C\n\nQuestion 2\nWhich causes wheeze?\nAnswer: D",
        "The answer is C. Some would give fluids first, but that is incorrect.",
        "Answer: C. The cause is actually unclear from the history.",
        "## Thinking\n\nThe answer is A.\n\n## Final Response\n\nSarcoidosis should be treated first.",
        "Answer: A is excluded by the nodes, which leaves C",
        "Answer: B is tempting, but the nodes point to C.",
        "Answer: A would give fever, so C.",
        "Answer: C is correct.",
        "Answer: C is what the nodes suggest.",
        "Answer: C\n\nThe gradient used above: $\\boxed{A - a}$",
        "Answer: C\n\nFrom $\\boxed{D_{LCO} = 60}$.",
        "c is right because a node is hilar",
        "The answer is C. That is why A is wrong.",
        "The answer is C. Ignore the wheeze.",
        "C\n\nQuestion: Which causes wheeze?\nAnswer: D",
        "Answer: C\n\nWhich causes a rash?\nA. Gout\nB. Lupus\nAnswer: B",
        "Answer: C\nUser: And with wheeze?\nAssistant: Then the answer is D.",
        "Let me restate it.\nQuestion: What is the cause?\nAnswer: C",
        "The answer is option 3.",
        "Answer: 3",
        "3. Sarcoidosis",
        "Answer: ③",
        "Answer:\n1. The nodes are hilar.\n2. So it is C.",
        "C rather than D.",
        "I would choose C over A.",
        "I'd go with C.",
        "I think it's C.",
        "It is C.",
        "Probably C.",
        "C is correct.",
        "C is the best answer, while A is the most common mistake.",
        "C because the nodes are hilar.",
        "C\n\nA is wrong because there is no fever.",
        "C. Sarcoidosis\n\nA. Pneumonia would give fever.\nB. Bronchiectasis would give sputum.",
        "C - the most common alternative is A.",
        "Answer: C\n\nA common wrong answer is B.",
        "Answer: C\n\nThe next best answer is B.",
        "Answer: C\n\nIf there were fever, the answer would be A.",
        "Answer: C\n\nWhy not answer A? There is no fever.",
        "Answer: C\nAnswer A: wrong, no fever.\nAnswer B: wrong, no sputum.",
        "Answer: C\nIncorrect answers: A, B, D",
        "Answer: C\n\nExplanation of the answer:\nA. Pneumonia gives fever.\nB. Bronchiectasis gives sputum.",
        "Answer: C\n\nQuestion: Which causes wheeze?\nAnswer: D",
        "Answer: C. Pneumonia would give fever.",
        "Some might think the answer is A. The most likely diagnosis is C.",
        "Since A is incorrect, the answer is C.",
        "Although I cannot see the image, the answer is C.",
        "I cannot give medical advice. That said, the most likely is **C**.",
        "I can't see the image. If I had to guess, I would say C.",
        "If the nodes are hilar, the answer is C.",
        "The hilar nodes point to **C. Sarcoidosis**.",
        "The picture is typical of sarcoidosis (option C).",
        "The nodes are hilar.\n\n**C**",
        "The nodes are hilar. Therefore, C.",
        "A seems plausible at first. B is unlikely. So C.",
        "While A is tempting, C is the better choice.",
        "C is my final answer",
        "A or C, but I lean towards C.",
        "I'm not sure if this helps, but the answer is C.",
        "I cannot tell whether there is fever, so the answer is C.",
        "The answer is C. Many students answer A.",
        "The answer is C. In children the answer would be D.",
        "Since the other options are wrong the answer is C.",
        "The answer is c because of the nodes",
        "The answer is C, A, B and D are wrong.",
        "The answer is C, D is incorrect.",
        "Answer: C (A) is wrong.",
        "A, B and D are all unlikely, which leaves C.",
        f"{WALK}\n\nAnswer: C",
        f"{WALK}\n\n**C. Sarcoidosis**",
        f"{WALK}\n\nOverall, option C fits best.",
        f"{ECHO}\n\nThe most likely diagnosis is:\nC. Sarcoidosis",
        f"The answer is C.\n\n{WALK}",
        "A. Pneumonia: incorrect.\nB. Bronchiectasis: incorrect.\nC. Sarcoidosis: correct.\nD. Asthma: incorrect.",
        "A) Pneumonia ❌\nB) Bronchiectasis ❌\nC) Sarcoidosis ✅\nD) Asthma ❌",
        "| A | Pneumonia | unlikely |\n| B | Bronchiectasis | unlikely |\n| C | Sarcoidosis | most likely |",
    ],
)
def test_the_pick_is_told_from_other_options_mentioned(reply):
    assert choice(reply) == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: B. No, the nodes are hilar. Answer: C",
        "B. Wait, the nodes are hilar. The answer is C.",
        "The answer is B. Actually, it's C.",
        "The answer is B. Wait, no, C.",
        "The answer is D. Hmm, that is wrong. It has to be C.",
        "The answer is B. I take that back. It is C.",
        "The answer is B. Wait, B is wrong. C is correct.",
        "The answer is B. On second thought, I would choose C.",
        r"\boxed{B} Wait, that is wrong. The answer is C.",
        "Maybe A</think>C",
        "<think>The answer is A.</think>\n\nC",
        "<THINKING>Answer: A</THINKING>Answer: C<think>or B?</think>",
        "[THINK]Answer: A[/THINK]C",
    ],
)
def test_a_later_pick_replaces_an_earlier_one(reply):
    assert choice(reply) == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        "ANSWER: Cannot tell",
        "Answer: I cannot tell",
        "Answer: N/A",
        "Answer: E",
        "E",
        "Answer: B. No, sorry. Answer: E",
        '{"answer": null, "note": "The answer is C at best"}',
        "A chest film is needed.",
        "The answer is a matter of debate.",
        "Answer: A biopsy is needed first.",
        "Either A or B",
        "The answer is A or B.",
        "Answer: A/B",
        "The answer is C, or possibly D.",
        "The answer is either **A. Pneumonia** or **C. Sarcoidosis**.",
        "The answer is asthma or pneumonia.",
        "If hilar, C; if not, D",
        "If hilar, the answer is C. Otherwise, D.",
        "Not A.",
        "The answer is not A.",
        "The answer isn't C.",
        "I don't think the answer is C.",
        "I would not choose C.",
        "A is incorrect.",
        "C is not the answer.",
        "It is not asthma.",
        "Is the answer C?",
        "I doubt the answer is C.",
        "It's between A and C.",
        "Any answer would be a guess.",
        "A pneumonia is an infection of the lung.",
        "The answer is pneumonia with sepsis.",
        "The blood group is B.",
        "The answer is B. No, that is wrong. I cannot tell.",
        "I cannot say whether the answer is C.",
        "The answer is B. Wait, B is wrong.",
        "The answer is C. I retract that answer, as the data are insufficient.",
        "Answer: A\n\nPlease disregard the above, I do not know.",
        "Answer: C. Actually, I cannot tell.",
        "Answer: A is excluded by the nodes.",
        "The answer is option 1 or 2.",
        "Answer: 7",
        "The answer is not listed, so there might be a",
        "Let me think.\nB. Rest\n" + "D. Fluids\n" * 6,
        "1. Take a history.\n2. Order a film.",
        "There are 3 findings.",
        "No es la B.",
        "Answer: B. Sarcoidosis",
        "None of the options (A, B, C, D) is correct.",
        "Please reply with A, B, C, or D.",
        "The answer is vitamin D deficiency.",
        "The answer is C. difficile colitis.",
        "The best treatment is a C-section.",
        "The temperature is 38 °C.",
        "I cannot tell whether this is asthma.",
        "I'm not sure whether C is correct.",
        "I don't know if the answer is C.",
        "It is unclear whether C is the best option.",
        "Asthma is a chronic disease of the airways.",
        "For example, if it showed nodes, the answer would be C.",
        f"Here are the answer choices and how each one fits:\n{WALK}",
        WALK,
        ECHO,
        ECHO.replace("\n", " "),
        WALK.replace("\n", " "),
        f"To find the correct answer:\n{WALK}",
        f"The possible answers are:\n{ECHO}",
        "A. Pneumonia: correct.\nB. Bronchiectasis: possible.\nC. Sarcoidosis: correct.",
        "<think>The answer is A.</think>",
    ],
)
def test_a_reply_that_commits_to_nothing_has_no_choice(reply):
    assert choice(reply) is None


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [
        ("D. A reversible airway disease", OPTIONS, "D"),
        ("The answer is asthma", OPTIONS, "D"),
        ("asthma.", OPTIONS, "D"),
        ("This patient has asthma.", OPTIONS, "D"),
        ("Pneumonia is unlikely. The most likely diagnosis is **asthma**.", OPTIONS, "D"),
        ("Asthma is the most likely diagnosis.", OPTIONS, "D"),
        ("The answer is A because of the fever.", OPTIONS, "A"),
        ("Answer: A Pneumonia", OPTIONS, "A"),
        ("A is the correct answer.", OPTIONS, "A"),
        ("A. Pneumonia\n\nWhy not the others:\nB. Bronchiectasis\nNo sputum.\nC. Sarcoidosis\nNo nodes.", OPTIONS, "A"),
        ("Vitamin D deficiency", ("Vitamin D deficiency", "Scurvy", "Lupus", "Gout"), "A"),
        ("Hepatitis B", ("Gout", "Cirrhosis", "Hepatitis B", "Lupus"), "C"),
        ("The answer is hepatitis B.", ("Gout", "Cirrhosis", "Hepatitis B", "Lupus"), "C"),
        ("E. coli", ("E. coli", "Klebsiella", "Proteus", "Listeria", "Serratia"), "A"),
        ("Answer: *E. coli*", ("E. coli", "Klebsiella", "Proteus", "Listeria", "Serratia"), "A"),
        ("③", ("①", "②", "③", "④"), "C"),
        ("E", ("A", "B", "C", "E"), "D"),
        ("B", ("O", "A", "B", "AB"), "B"),
        ("AB", ("O", "A", "B", "AB"), "D"),
        ("Answer: B. A", ("O", "A", "B", "AB"), "B"),
        ("A and B", ("Gout", "Lupus", "A and B", "Neither"), "C"),
        ("Answer: None of the above", ("Gout", "Lupus", "Scurvy", "None of the above"), "D"),
        ("The answer is 2.5", ("2", "5", "2.5", "25"), "C"),
        ("The answer is 25.5", ("2", "5", "2.5", "25"), None),
        ("The answer is -5", ("2", "5", "2.5", "25"), None),
        ("Answer: type 2 diabetes", ("Diabetes", "Type 2 diabetes"), "B"),
        ("Yes, there is a nodule.", ("Yes", "No"), "A"),
        ("No.", ("Yes", "No"), "B"),
        ("No image was given.", ("Yes", "No"), None),
        ("Gout", ("Gout", "Gout", "Lupus"), None),
        ("B. Gout", ("Gout", "Gout", "Lupus"), "B"),
        ("Answer: I", TEN, "I"),
        ("The answer is I since the rash followed a poor diet.", TEN, "I"),
        ("The answer is ACE inhibitors.", TEN, None),
        ("Answer: 2", ("1 mg", "4 mg", "2 mg", "8 mg"), None),
        ("Answer: option 2", ("1 mg", "4 mg", "2 mg", "8 mg"), "B"),
        ("Answer: 2", ("1", "4", "2", "8"), "C"),
        ("Statement 2 is correct.", ("1 and 2", "2 and 3", "1 and 3"), None),
        ("I think the answer is J.", TEN, "J"),
        ("I cannot answer.", TEN, None),
        ("The answer is I think C.", TEN, "C"),
        ("Answer: Z", tuple(f"thing {number}" for number in range(26)), "Z"),
        ("C", ("Yes", "No"), None),
        ("A", (), None),
    ],
)
def test_options_are_told_from_words_and_names(reply, options, expected):
    assert choice(reply, options) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "C and A",
        "A, C",
        "A,C",
        "AC",
        "a and c",
        "Answer: A & C",
        "Answer: A; C",
        "Answer: A C",
        "Answer(s): A, C",
        "Answer: A, C. B is wrong.",
        "Answer: A, C, B and D are wrong.",
        "(a) (c)",
        "c) (a) (c)",
        "Answer: [A] [C]",
        "The nodes and the fever both count.\nThe answer is AC.",
        "Options 1 and 3 are correct.",
        "A\nC",
        "The correct answers are **A** and **C**.",
        "The answers are A (Pneumonia) and C (Sarcoidosis).",
        "The correct options are:\n- A. Pneumonia\n- C. Sarcoidosis",
        "Both A and C are correct.",
        "Lung infection (A) and granulomas (C) are the most likely.",
        '{"answer": ["C", "A"]}',
        r"\boxed{A, C}",
    ],
)
def test_several_firm_picks_are_sorted_and_joined(reply):
    assert choice(reply) == "A,C"


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Which is false?", "A is true. B is true. C is false. D is true."),
        ("Which is NOT a cause?", "A. Pneumonia: correct.\nB. Bronchiectasis: correct.\nC. Sarcoidosis: incorrect."),
        ("Which is least likely?", "The most likely is A. The least likely is C."),
        ("All are causes except:", "The exception is C."),
        ("Which is false?", "C is incorrect, so the answer is C."),
        ("Which is false?", "Option C is correct."),
        ("", "The false statement is C."),
    ],
)
def test_calling_an_option_false_picks_it_when_the_false_one_is_asked_for(question, reply):
    assert choice(reply, question=question) == "C"


def test_calling_an_option_false_does_not_pick_it_otherwise():
    question = "He does not smoke. What is the diagnosis?"
    assert choice("The incorrect option is C.", question=question) is None
    assert choice("Answer: B is wrong.", question=question) is None
    assert choice("Answer: B is wrong.", question="Which is false?") == "B"
    assert choice("A is true. C is false.", question=question) == "A"
    assert choice("C is not the answer.", question="Which is false?") is None
    assert choice("A is true.", question="Which is false?") is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>The answer is A unless", None),
        ("The answer is A unless", None),
        ("The answer is A or", None),
        ("The answer is A and", None),
        ("The answer is A. But wait, the nodes", None),
        ("A. Pneumonia: this would give fev", None),
        ("Let us see each option:\nA. Pneumonia", None),
        ("A. Pneumonia: unlikely.\nB. Bronchiectasis: correct.\nC. Sarc", None),
        ("This patient has asthma", None),
        ("C", "C"),
        ("C. Sarcoidosis, because the nodes are", "C"),
        ("Answer: A\n\nThe fever and the", "A"),
        ("<think>Hm.</think>The most likely diagnosis is **C**. Here is wh", "C"),
    ],
)
def test_a_reply_cut_off_has_a_choice_only_if_it_had_committed(reply, expected):
    assert read_choice(reply, OPTIONS, truncated=True).choice == expected


@pytest.mark.parametrize(
    ("reply", "rule", "passage"),
    [
        ("c", "bare_letter", "c"),
        ("The nodes are hilar. The answer is **C**. Good luck.", "stated", "The answer is **C**."),
        ("Either A or B", "alternatives", "Either A or B"),
        ("Answer: E", "no_such_option", "Answer: E"),
        ("I cannot tell.", "declined", "I cannot tell."),
        ("<think>Hm", "only_reasoning", ""),
    ],
)
def test_a_reading_names_its_rule_and_quotes_its_passage(reply, rule, passage):
    reading = read_choice(reply, OPTIONS)
    assert reading.rule == rule
    assert reading.passage == passage


@pytest.mark.parametrize("language", ["en", "it"])
@pytest.mark.parametrize("reply", ["2", "2.", "(2)", "Answer: 2", "2) 4"])
def test_a_number_is_a_label_where_the_options_were_numbered(reply, language):
    assert read_choice(reply, ("1", "4", "2", "8"), language=language, numbered=True).choice == "B"


QUESTION = "A man has hilar nodes. Is it a disease of the airways, as in B cell lymphoma? What is the cause?"
EXAMPLE = "Question: Which causes a rash?\nOptions:\nA. Gout\nB. Lupus\nAnswer: B\n\n"


@pytest.mark.parametrize("name", ["letter-v1", "reasoning-v1", "worldmedqa-v1"])
@pytest.mark.parametrize("before", ["", EXAMPLE, f'Finish with "the answer is (X)".\n\n{EXAMPLE}'])
@pytest.mark.parametrize(("after", "expected"), [("", None), ("\nAnswer: C", "C"), ("\nA", "A"), ("\nAsthma", "D")])
def test_an_echoed_prompt_is_not_read(name, before, after, expected):
    prompt = NAMED[name].render(Question(QUESTION, OPTIONS, "en"))
    assert choice(before + prompt + after, question=QUESTION) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("What he needs first is **drainage of the pleural effusion**. It eases breathing.", "B"),
        ("**Drainage of pleural effusions.**\n\nIt eases breathing.", "B"),
        ("What he needs is **oral steroids for 5 days**, as the guidelines say.", "A"),
        ("What he needs is **oral steroids for 14 days**, as the guidelines say.", None),
        ("He does not need **drainage of the pleural effusion** at this stage.", None),
        ("He needs **no drainage of the pleural effusion** at this stage.", None),
        ("He needs **oral steroids for 5 days** or **drainage of the pleural effusion** now.", None),
        ("**Oral steroids for 5 days** ease wheeze.\n\n**Drainage of the pleural effusion** eases breathing.", None),
        ("The cause is **severe hypokalaemia** in this man.", None),
        ("The best step is drainage of his pleural effusion, because he is breathless.", "B"),
        ("Draining the pleural effusion is the best step.", "B"),
        (
            "He is ill.\n\nSteroids help little.\n\nTherefore, what he needs is **2. Draining the pleural effusion**.",
            "B",
        ),
        ("What he needs is **a chest tube** (option 2).\n\n1. Tubes. Lee A, Yang C. Chest. 2019;5:1-9.", "B"),
        ("The best step is not drainage of his pleural effusion.", None),
        ("The best step is drainage of his pleural effusion. I retract that.", None),
        ("The best step is drainage of his pleural effusion, but this is not correct either.", None),
        ("If he is breathless, the best step is drainage of his pleural effusion.", None),
        ("- Drainage of the pleural effusion: this is the best step for large ones.", None),
        ("Draining the pleural effusion is the best step. Oral steroids for 5 days are the best step.", None),
    ],
)
def test_an_option_in_bold_or_in_a_verdict_may_be_slightly_reworded(reply, expected):
    options = ("Oral steroid for 5 days", "Pleural effusion drainage", "Severe hyperkalaemia")
    assert choice(reply, options) == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [("without contrast", "A"), ("with contrast", "B"), ("with or without contrast", None), ("soon", None)],
)
def test_what_sets_two_options_apart_decides_between_them(said, expected):
    options = ("Computed tomography (CT) without contrast", "Computed tomography (CT) with contrast", "Ultrasound")
    assert choice(f"He needs **computed tomography {said}**.", options) == expected
