"""Exam files as they are published: keys go by label, and what a question needs is sent or the run refuses."""

import json
import random

import numpy as np
import pytest

from medqa_pipeline.analysis.slices import bounds_of, in_bands
from medqa_pipeline.analysis.statistics import paired_difference, wilson
from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import ChoiceKey, Question
from medqa_pipeline_tests.study import questions, served

JSONL = "questions.jsonl"
DRUGS = ("Protamine", "Naloxone", "Atropine")
ASKED = "Which drug reverses opioids?"
NOTES = [
    "A man of 70 came in with chest pain and went home on day three.",
    "A girl of 6 has had a barking cough since last night.",
]


@pytest.fixture
def mir(shared_data):
    columns = {"id": "qnum", "question": "Description", "answer": "Solucion"}
    return {"source": str(shared_data / "mir-2026/MIR26.xlsx"), "columns": columns}


def flagged(field, **more):
    return [{"text": text, field: text == "Naloxone"} | more for text in DRUGS]


@pytest.mark.parametrize(
    "cells",
    [
        {"options": ["C: Atropine", "A: Protamine", "B: Naloxone"], "answer": "B"},
        {"options": ["(b) Naloxone", "(c) Atropine", "(a) Protamine"], "answer": "b"},
        {"options": ["3. Atropine", "1. Protamine", "2. Naloxone"], "answer": 2},
        {"options": ["A. Protamine", "C. Naloxone", "D. Atropine"], "answer": "C"},
        {"options": ["А) Protamine", "Б) Naloxone", "В) Atropine"], "answer": "Б"},
        {"options": "B: Naloxone\nC: Atropine\n\nA: Protamine", "answer": "B: Naloxone"},
        {"options": "A) Protamine B) Naloxone C) Atropine", "answer": "B"},
        {"options": [{"id": "c", "text": "Atropine"}, {"id": "a", "text": "Protamine"}, {"id": "b", "text": "Naloxone"}], "answer": "b"},
        {"A": "C: Atropine", "B": "A: Protamine", "C": "B: Naloxone", "answer": "B"},
        {"question": f"{ASKED}\na) Protamine\nb) Naloxone\nc) Atropine", "answer": "b) Naloxone"},
        {"question": f"{ASKED}\na) Protamine\nb) Naloxone\nc) Atropine", "answer": "b) Naloxone hydrochloride"},
        {"question": f"{ASKED}\r\nC. Atropine\r\nA. Protamine\r\nB. Naloxone", "answer": "B"},
        {"question": f"{ASKED}\nOptions: (A) Protamine, (B) Naloxone, (C) Atropine", "answer": "Naloxone"},
        {"question": f"{ASKED} 1. Protamine 2. Naloxone 3. Atropine", "answer": 2},
        {"question": f"{ASKED}\n1.- Protamine\n2.- Naloxone\n3.- Atropine", "answer": "2"},
        {"question": f"{ASKED}\nA.Protamine  B.Naloxone\nC.Atropine", "answer": ["B"]},
        {"question": f"{ASKED} ① Protamine ② Naloxone ③ Atropine", "answer": "②"},
        {"answers": dict(zip("abc", DRUGS, strict=True)), "correct_answers": ["b"]},
        {"question": f"{ASKED}\n1 Protamine\n2 Naloxone\n3 Atropine", "answer": "2"},
        {"question": f"{ASKED}\nA. Protamine\nB. Naloxone\nC. Atropine", "answer": "The answer is B."},
        {"answers": dict(zip("abc", DRUGS, strict=True)), "answer": "Naloxone"},
        {"answers": DRUGS, "correct_answer": "Naloxone"},
        {"answers": json.dumps(DRUGS), "answer": "B"},
        {"svar": dict(zip("ABC", DRUGS, strict=True)), "answer": "B"},
        {"answers": flagged("correct")},
        {"choices": json.dumps(flagged("isCorrect", feedback="Because."))},
        {"options": {text: text == "Naloxone" for text in DRUGS}},
        {"options": DRUGS, "answer_idx": "B", "answer": "Naloxone hydrochloride"},
        {"options": DRUGS, "answer_idx": 1, "answer": "Naloxone"},
    ],
)  # fmt: skip
def test_the_key_names_the_same_option_however_the_options_are_written(read, cells):
    [item] = read([{"question": ASKED} | cells], JSONL)
    assert item.question.text == ASKED
    assert item.question.options == DRUGS
    assert item.key == ChoiceKey("B")


@pytest.mark.parametrize("key", ["AC", "a, c", ["c", "a"], ["Protamine", "Atropine"], "a) Protamine, c) Atropine"])
def test_a_key_may_name_several_options(read, key):
    assert read([{"question": ASKED, "options": DRUGS, "answer": key}], JSONL)[0].key == ChoiceKey("A,C")


def test_an_index_and_a_text_must_name_the_same_option(read):
    row = {"question": ASKED, "options": DRUGS, "answer_idx": 1, "answer": "Naloxone"}
    assert read([row], JSONL, index_base=0)[0].key == ChoiceKey("B")
    with pytest.raises(RowError, match="two keys, A and B"):
        read(source=JSONL, index_base=1)


def test_initials_are_no_labels_in_a_table_without_labels(read):
    germs = ("C. Difficile", "A. Israelii", "B. Cereus", "E. Coli")
    items = read([{"question": ASKED, "options": own, "answer": "A"} for own in (germs, DRUGS)], JSONL)
    assert items[0].question.options == germs


def test_columns_named_out_of_order_keep_their_letters(read):
    [item] = read("question,A,B,answer\nWhich?,Gout,Lupus,A\n", columns={"options": ["B", "A"]})
    assert item.question.options == ("Gout", "Lupus")


def test_any_wrapped_and_shuffled_options_keep_their_key(read):
    rng, rows, expected = random.Random(0), [], []
    for _ in range(200):
        texts = [
            f"Treat {n}" + rng.choice(["", "\nnext week", "\nE. coli", "\n2. line\nfor days"])
            for n in range(rng.randint(2, 5))
        ]
        form, key = rng.choice(["{}: {}", "({}) {}", "{}) {}"]), rng.randrange(len(texts))
        lines = [form.format(*pair) for pair in zip("ABCDE", texts, strict=False)]
        rows.append({"question": ASKED, "options": "\n".join(rng.sample(lines, len(lines))), "answer": "ABCDE"[key]})
        expected.append((tuple(text.replace("\n", " ") for text in texts), "ABCDE"[key]))
    assert [(item.question.options, item.key.text) for item in read(rows, JSONL)] == expected


@pytest.mark.parametrize(
    ("stem", "listing", "options"),
    [
        ("Which type?", " 1. Diabetes type 1. 2. Diabetes type 2. 3. MODY.", ("Diabetes type 1.", "Diabetes type 2.", "MODY.")),
        ("It is grade 1. Score?", "\n1. 65 2. 75 3. 85", ("65", "75", "85")),
        ("Which hold?\n1. It hurts\n2. It swells", "\na) 1 only\nb) 1 and 2", ("1 only", "1 and 2")),
        ("Findings:\n1. Fever\n2. Rash\n3. Cough\nCause?", "\n1. Measles\n2. Mumps", ("Measles", "Mumps")),
        ("Which germ?", "\nA. E. coli\nB. B. cereus\nC. C. difficile", ("E. coli", "B. cereus", "C. difficile")),
        ("1. Which ratio?", " 1. 9:3:4. 2. 12:3:1. 3. 3.", ("9:3:4.", "12:3:1.", "3.")),
        ("Which order?", "\nA. a) Cool b) Mix\nB. a) Mix b) Cool", ("a) Cool b) Mix", "a) Mix b) Cool")),
        ("最可能的诊断是", "A．肺炎B．肺癌C．哮喘", ("肺炎", "肺癌", "哮喘")),
    ],
)  # fmt: skip
def test_only_labels_divide_the_options_in_a_question(read, stem, listing, options):
    [item] = read([{"question": stem + listing, "answer": "B"}], JSONL)
    assert item.question.text == stem
    assert item.question.options == options


def test_an_open_question_may_list_things(read):
    rows = [
        {"question": "Name a) the nerve and b) the artery.", "answer": "a) radial b) brachial"},
        {"question": "She has:\n1. Confusion\n2. Uraemia\nWhat is her score?", "answer": "2"},
        {"question": "Which germ?", "answer": "C. difficile", "answers": ["C. difficile", "C. diff"]},
        {"question": "Which vitamin?", "answer": "D"},
    ]
    assert [item.question.text for item in read(rows, JSONL)] == [row["question"] for row in rows]


@pytest.mark.parametrize(
    "keys",
    [
        ["A", "B,C"],
        [["a"], ["b", "c"]],
        ["AC", "BD"],
        ["(b)", "(c)"],
        ["b) Gout", "a) Lupus"],
        ["A"] * 5 + ["void"],
        [1, 2, 3, 4] * 3,
    ],
)
def test_keys_that_look_like_labels_are_never_open_text(read, keys):
    with pytest.raises(RowError, match="no options were found"):
        read([{"question": f"Case {n}?", "answer": key} for n, key in enumerate(keys)], JSONL)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"options": DRUGS, "answer_idx": "B", "answer": "Atropine"}, "two keys, B and C"),
        ({"options": flagged("correct"), "answer": "A"}, "two keys, A and B"),
        ({"options": ["B: Gout", "A: Lupus", "A: Acne"], "answer": "A"}, "labels are repeated"),
    ],
)
def test_a_key_that_may_mean_two_options_is_refused(read, cells, cause):
    with pytest.raises(RowError, match=cause):
        read([{"question": ASKED} | cells], JSONL)


def test_the_mir_exam_has_four_clean_options_to_a_question(read, mir):
    items = read(**mir)
    assert [len(item.question.options) for item in items] == [4] * 210
    texts = [text for item in items for text in (item.question.text, *item.question.options)]
    assert [text for text in texts if "_x000" in text or "\r" in text or text != text.strip()] == []
    assert [item.item_id for item in items if " 1. " in item.question.text[-100:]] == []
    assert {item.key.text for item in items} == {*"ABCD", ""}


@pytest.mark.parametrize(
    ("name", "asked", "cells"),
    [
        ("note", ["Summarise the note."] * 2, NOTES),
        ("discharge_summary", ["What does the summary advise?", "Is the summary complete?"], NOTES),
        ("historia", ["What is wrong with him?", "What does she need?"], NOTES),
        ("drug", ["What reverses the drug?"] * 2, ["heparin", "morphine"]),
        ("film", ["Which side?"] * 2, ["1.png", "2.png"]),
    ],
)
def test_a_column_that_the_question_needs_blocks_until_it_has_a_role(read, name, asked, cells):
    rows = [
        {"question": text, name: cell, "answer": key}
        for text, cell, key in zip(asked, cells, ["left", "right"], strict=True)
    ]
    assert read(rows, JSONL).blocked
    assert not read(source=JSONL, columns={"context": name, "image": []}).blocked


@pytest.mark.parametrize("name", ["rubric", "reason", "ideal_answer", "Explicación", "comment", "teaching_point"])
def test_a_column_that_could_give_the_key_away_is_not_offered(read, name):
    told = "The signs that are described here all point to {} and to nothing else."
    rows = [
        {"question": f"Case {n}?", name: told.format(key), "answer": key} for n, key in enumerate(["gout", "lupus"])
    ]
    assert set(read(rows, JSONL).notes) - {"unused_rubric"} == {"understood"}


@pytest.mark.parametrize("name", ["prompt", "messages", "context"])
@pytest.mark.parametrize("form", [list, json.dumps, str])
def test_a_column_of_messages_is_never_sent_as_its_repr(read, name, form):
    [item] = read([{name: form([{"content": ASKED, "role": "user"}]), "answer": "naloxone"}], JSONL)
    assert item.question == Question(ASKED, (), "en")


def test_a_column_of_messages_with_an_unusual_name_needs_a_role(read):
    with pytest.raises(InputError, match="the column chosen holds a chat's messages"):
        read([{"question": ASKED, "chosen": [{"content": ASKED, "role": "user"}], "answer": "naloxone"}], JSONL)


SPOKEN = {
    "es": "¿Qué fármaco revierte el efecto de la heparina?",
    "en": "What is the dose of β-blocker in Ménière's disease?",
    "sv": "Vilket läkemedel häver effekten av heparin?",
    "he": "איזו תרופה מבטלת את השפעת ההפרין?",
    "zh": "哪种药物可以逆转肝素的作用？",
}


@pytest.mark.parametrize("codes", [*([code] for code in SPOKEN), ["en"] * 300 + ["es"] * 300])
def test_questions_that_state_no_language_are_filed_under_their_own(read, codes):
    rows = [{"question": SPOKEN[code], "options": DRUGS, "answer": "A"} for code in codes]
    assert [item.question.language for item in read(rows, JSONL)] == codes
    assert {item.question.language for item in read(source=JSONL, language="fr")} == {"fr"}


def test_a_detected_language_asks_nothing_again(study, server):
    study.write_questions(questions(6, question=lambda n: f"Case {n}: {SPOKEN['es']}"))
    models, protocols = {"m": served(server, protocols=["mixed"])}, {"mixed": {"control": "shuffled_options"}}
    study.configure(models, exam={"language": "en"}, protocols=protocols)
    assert study.medqa("run").status == 0
    study.configure(models, protocols=protocols)
    assert study.medqa("run").status == 0
    assert study.sql("SELECT language, count(reply) FROM scores GROUP BY 1") == [("es", 12)]
    assert len(server.take()) == 12


@pytest.mark.parametrize("numbers", [range(18, 90), range(41, 49), [n / 10 for n in range(-5, 40)]])
def test_each_number_lies_in_its_band(numbers):
    bands = in_bands([str(number) for number in numbers], len(numbers))
    assert 2 <= len(set(bands.values())) <= 10
    for number in numbers:
        low, high = bounds_of(bands[str(number)])
        assert low <= number < high


def test_copies_count_once_in_a_comparison():
    a, b = np.arange(10) < 8, np.arange(10) < 3
    assert paired_difference(a.repeat(2), b.repeat(2), np.arange(10).repeat(2)) == paired_difference(
        a, b, np.arange(10)
    )


def test_a_run_counts_copies_once_bands_ages_and_names_a_differing_key_text(study):
    rows = questions(10, age=lambda n: 21 + 7 * n, grade=lambda n: n % 2, answer_idx=lambda n: "")
    rows[0] |= {"answer_idx": rows[0]["answer"], "answer": "a synonym"}
    study.write_questions(rows + [row | {"id": row["id"] + "b", "question": row["question"].upper()} for row in rows])
    study.configure()
    said = study.medqa("run")
    assert "questions.csv, line 2: a synonym" in said.text
    assert study.metric(column="ci_high") == pytest.approx(wilson(study.metric(), 10)[1])
    slices = study.sql("SELECT DISTINCT slice_value FROM metrics WHERE slice IN ('age', 'grade') ORDER BY 1")
    assert [value for (value,) in slices] == ["0", "1", *(f"{n} to under {n + 10}" for n in range(20, 90, 10))]
