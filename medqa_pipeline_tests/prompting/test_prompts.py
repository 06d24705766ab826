"""What a question's request holds, as a server sees it."""

import base64

import pytest

from medqa_pipeline.core.items import ChoiceKey, NumberKey, TextKey
from medqa_pipeline.prompting.fitting import fitted, kinds_of
from medqa_pipeline.prompting.templates import NAMED
from medqa_pipeline_tests.servers import completion
from medqa_pipeline_tests.study import picture, questions, served

LETTER = "Answer with the letter of the correct option."
SHADES = {base64.b64encode(picture(shade)).decode(): shade for shade in range(256)}


def shown(message):
    """A message's text, with each picture as its shade in brackets."""
    if isinstance(message["content"], str):
        return message["content"]
    return "".join(
        part["text"] if part["type"] == "text" else f"[{SHADES.get(part['image_url']['url'].partition(',')[2])}]"
        for part in message["content"]
    )


def prompts(study, server, rows, exam=None, limit=None, **model):
    study.write_questions(rows)
    study.configure({"m": served(server, **model)}, exam=exam)
    assert study.steps(limit=limit) == []
    return sorted(shown(asked.body["messages"][-1]) for asked in server.take())


def row(question="Which?", a="Gout", b="Lupus", **more):
    return {"question": question, "A": a, "B": b, "answer": "A"} | more


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("letter-v1", f"A man of {{60}}.\n\nQuestion: Which?\nOptions:\nA. Gout\nB. Lupus\n{LETTER}"),
        ("Be brief.\nQ: {question}\n{options}", "Be brief.\nA man of {60}.\n\nQ: Which?\nA. Gout\nB. Lupus"),
        ("{question}\nNote: {context}", "Which?\nNote: A man of {60}."),
    ],
)
def test_context_stands_at_its_placeholder_or_before_the_question(study, server, prompt, expected):
    assert prompts(study, server, [row(context="A man of {60}.")], prompt=prompt) == [expected]


def test_images_stand_where_the_question_places_them(study, server):
    for shade in (1, 2, 3):
        study.write(f"{shade}.png", picture(shade))
    none = {"image_1": "", "image_2": "", "image_3": ""}
    every = {f"image_{n}": f"{n}.png" for n in (1, 2, 3)}
    rows = [
        row("1 Compare <image 3> with <image 1>.") | none | {"image_1": "1.png", "image_3": "3.png"},
        row("2 Which is gout?", "<image 3>", "<image 1>") | every,
        row("3 See <image 1> <image 2>. Is <image 1> worse?") | every | {"image_3": ""},
    ]
    assert prompts(study, server, rows, {"circular": True}, prompt="{question}\n{options}") == [
        "1 Compare [3] with [1].\nA. Gout\nB. Lupus",
        "1 Compare [3] with [1].\nA. Lupus\nB. Gout",
        "3 See <image 1>[1][2]. Is <image 1> worse?\nA. Gout\nB. Lupus",
        "3 See <image 1>[1][2]. Is <image 1> worse?\nA. Lupus\nB. Gout",
        "[2]2 Which is gout?\nA. [3]\nB. [1]",
    ]


def test_options_that_refer_to_others_are_not_rotated_in_any_language(study, server):
    referring = {"zh": "以上都是", "fr": "Toutes les réponses sont exactes", "de": "Keine der genannten"}
    referring["it"] = "A e B sono vere"
    rows = [row(b=option, language=language) for language, option in referring.items()]
    assert len(prompts(study, server, rows, {"circular": True})) == len(rows)
    assert study.metric("share_rotated") == 0
    assert study.sql("FROM metrics WHERE metric = 'accuracy_circular'") == []


SENTENCE = "Stop the warfarin and give vitamin K by mouth, then check the INR again."


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ([ChoiceKey("A")] * 99 + [ChoiceKey("A,C")], "letters-v1"),
        ([ChoiceKey("A"), TextKey("left upper lobe"), NumberKey("3", 3)], "letter-v1"),
        ([TextKey("yes")] * 4 + [TextKey(SENTENCE)], "sentence-v1"),
        ([TextKey("yes")] * 50 + [TextKey(SENTENCE)], "letter-v1"),
        ([TextKey(SENTENCE, ("vitamin K",))], "letter-v1"),
        ([TextKey("It is safe in pregnancy.")], "sentence-v1"),
        ([TextKey("停用华法林并口服维生素，然后再次复查凝血功能")], "sentence-v1"),
        ([TextKey("右肺上叶")], "letter-v1"),
        ([ChoiceKey("B"), NumberKey("3", 3), TextKey("2.5 mg/kg")], "number-v1"),
        ([NumberKey("3", 3), TextKey("5-fluorouracil")], "letter-v1"),
        ([ChoiceKey("A,B"), TextKey(SENTENCE)], "letters-v1+sentence-v1"),
    ],
)
def test_default_prompt_fits_the_keys(keys, name):
    assert fitted(NAMED["letter-v1"], kinds_of(keys)).name == name


def test_every_question_gets_the_wording_that_some_keys_need(study, server):
    rows = [row("One?"), row("Two?", answer="A,B")]
    rows += [row("Why?", "", "", answer=SENTENCE), row("Yes?", "", "", answer="no")]
    server.answer = lambda asked: completion("A, B")
    one, two, why, yes = prompts(study, server, rows)
    assert study.outcomes("choice = 'A,B'") == {"correct": 1, "incorrect": 1}
    assert one.replace("One?", "Two?") == two
    assert "One or more options" in one
    assert why.replace("Why?", "Yes?") == yes
    assert "sentences" in why


def test_replies_to_an_unfit_prompt_are_shown_with_its_name_until_they_are_asked_again(study, server):
    rows = [row("One?"), row("Two?", answer="A,B")]
    prompts(study, server, rows, {"prompt": "letter-v1"})
    study.configure({"m": served(server)})
    study.publish()
    assert study.sql("SELECT prompt FROM models") == [("letter-v1",)]
    assert study.metric(column="coverage") == 1
    assert len(prompts(study, server, rows)) == 2
    assert study.sql("SELECT prompt FROM models") == [("letters-v1",)]


def test_numbers_that_were_asked_for_as_short_answers_keep_that_prompt_for_every_model(study, server):
    rows = [{"question": f"How many in case {n}?", "answer": n + 20} for n in range(2)]
    before = prompts(study, server, rows, {"prompt": "letter-v1"})
    assert prompts(study, server, rows) == []
    assert prompts(study, server, rows, model="another") == before


@pytest.mark.parametrize("name", ["vqa-rad", "slake", "medcalc"])
def test_built_in_benchmarks_of_short_answers_keep_their_prompt(study, server, shared_data, name):
    study.configure({"m": served(server, conditions=["without_image"])}, {name: {"source": shared_data / name}})
    assert "a short phrase" in study.medqa("run", "--show-prompt").text


def test_sample_keeps_a_case_s_questions_together(study, server):
    rows = questions(30, context=lambda n: f"Patient {n // 3} has had a dry cough for three weeks, and no fever.")
    patients = [text.split()[1] for text in prompts(study, server, rows, limit=7)]
    assert len(patients) == 9
    assert len(set(patients)) == 3


def test_prompt_follows_the_question_s_language(study, server):
    rows = [row(f"{code}?", language=code, pair_id="p") for code in ("en", "es", "it")]
    table = {"es": "Pregunta: {question}", "default": "Q: {question}"}
    assert prompts(study, server, rows, {"prompt": table}) == ["Pregunta: es?", "Q: en?", "Q: it?"]
    assert study.sql("SELECT a FROM comparisons WHERE kind = 'language' ORDER BY a") == [("es",), ("it",), ("local",)]
    native = prompts(study, server, rows[:2], {"prompt": "native-v1"})
    assert native[0].startswith("Pregunta: es?\nOpciones:\nA. Gout")
    assert native[1].endswith(LETTER)


def test_language_without_a_prompt_is_named_and_nothing_is_asked(study, server):
    study.write_questions([row(language="en"), row("Quale?", language="it")])
    study.configure({"m": served(server, prompt="native-v1")})
    [error] = study.steps()
    assert "the language it" in error
    assert 'default = "native-v1"' in error
    assert server.asked == []
