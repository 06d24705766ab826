"""Tables of every shape: nothing that a question needs is dropped, and nothing that gives its key away is sent."""

import datetime
import hashlib
import random

import openpyxl
import pytest

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.options import own_labels, without_listing
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.items import DateKey, NumberKey, TextKey
from medqa_pipeline_tests.study import picture

CASE = "A man of 70 weighs 80 kg."
OTHER = "A girl of 6 has a barking cough."
JSONL = "questions.jsonl"


def row(**cells):
    return {"question": "What dose?", "answer": "low"} | cells


@pytest.mark.parametrize("name", ["context", "Vignette", "case", "passage", "abstract", "Patient Note", "stem"])
def test_a_context_under_a_usual_name_is_part_of_the_question(read, name):
    items = read([row(**{name: text}) for text in (CASE, CASE, OTHER)], JSONL)
    assert [(item.question.context, item.strata) for item in items] == [(CASE, {}), (CASE, {}), (OTHER, {})]
    assert items[0].case_id == items[1].case_id != items[2].case_id
    assert set(items.notes) == {"understood"}


def test_several_columns_of_context_or_question_are_all_kept(read):
    rows = [row(Story=CASE, Age="70")]
    assert read(rows, JSONL, columns={"context": ["Story", "Age"]})[0].question.context == f"{CASE}\n\nAge: 70"
    [item] = read(rows, JSONL, columns={"question": ["Story", "question"]})
    assert item.question.context == CASE
    assert item.question.text == "What dose?"


def test_a_question_that_was_whole_stays_as_it_was(read):
    items = read([row(context=CASE, question=f"{CASE} What dose?"), row(stem="Why?", question="")], JSONL)
    assert [(item.question.context, item.question.text) for item in items] == [("", f"{CASE} What dose?"), ("", "Why?")]
    assert read([row(context=CASE)], JSONL, columns={"context": [], "ignore": "context"})[0].question.context == ""


def test_a_column_that_numbers_or_labels_the_cases_is_not_sent(read):
    [numbered], [labelled] = read([row(case="Case 1")], JSONL), read([row(case="croup")], JSONL)
    assert numbered.question.context == ""
    assert numbered.case_id == "Case 1"
    assert labelled.question.context == ""
    assert labelled.case_id is None
    assert labelled.strata == {"case": "croup"}


def test_an_explanation_is_never_sent_nor_a_stratum(read):
    items = read([row(explanation=CASE, rationale="low")], JSONL)
    assert items[0].question.context == ""
    assert items[0].strata == {}
    assert set(items.notes) == {"understood"}
    for name in ("explanation", "rationale"):
        with pytest.raises(InputError, match="would give the key away"):
            read(source=JSONL, columns={"context": name})


@pytest.mark.parametrize(
    ("cell", "check", "setting"),
    [
        (CASE, "unused_prose", "context"),
        ("Na 128, K 5.9, Cl 97", "unused_prose", "context"),
        ("患者男性，七十岁，突发胸痛两小时。", "unused_prose", "context"),
        ([CASE, OTHER], "unused_prose", "context"),
        ("films/1.dcm", "unused_pictures", "image"),
        ("/9j/4AAQSkZJRg", "unused_pictures", "image"),
    ],
)
def test_prose_or_pictures_without_a_role_are_named_and_are_no_stratum(read, cell, check, setting):
    rows = [row(ward="Internal medicine", extra="")] * 300 + [row(ward="ICU", extra=cell)]
    items = read(rows, JSONL)
    assert f'`columns.{setting} = ["extra"]`' in items.notes[check]
    assert items[-1].strata == {"ward": "ICU"}
    assert "not used  extra" in items.notes["understood"]
    assert set(read(source=JSONL, columns={"ignore": "extra"}).notes) == {"understood"}


def test_cases_cluster_with_their_translations(study):
    cases = [("1", "en", CASE), ("1", "es", "Un hombre de 70 años."), ("2", "en", CASE), ("3", "en", "")]
    study.write_questions([row(id=n, language=code, vignette=text, question=f"Dose {n}?") for n, code, text in cases])
    study.configure()
    found = [(item["case_id"], item["cluster_id"]) for item in study.items()]
    assert found == [*[(found[0][0], "1-en")] * 3, (None, "3")]
    assert found[0][0]


@pytest.mark.parametrize("form", [" {}:{} ", "{}. {}", "({}) {}", "{}) {}", "{}、{}", "{} - {}"])
@pytest.mark.parametrize("key", ["B", "Lupus", "B:Lupus"])
def test_options_lose_labels_of_their_own(read, form, key):
    options = [form.format(*pair) for pair in zip("ABC", ["Gout", "Lupus", "Psoriasis"], strict=True)]
    [item] = read([row(options=options, answer=key)], JSONL)
    assert item.question.options == ("Gout", "Lupus", "Psoriasis")
    assert item.key.text == "B"


def test_what_only_looks_like_a_label_stays(read):
    unlabelled = [
        ["A. baumannii", "B. cereus", "C. difficile"],
        ["1.5 mg", "2.5 mg"],
        ["A: 1, B: 2", "A: 2, B: 1"],
        ["B. cereus", "A. israelii", "Klebsiella"],
        ["A、B", "B、C"],
        ["1: 100", "2: 100"],
        ["A-wave", "B-wave"],
        ["A) and B)", "neither"],
    ]
    items = read([row(options=options, answer="A") for options in unlabelled], JSONL)
    assert [list(item.question.options) for item in items] == unlabelled


@pytest.mark.parametrize(
    ("question", "left"),
    [
        ("Which?\nAnswer Choices: (A) Gout (B) Lupus", "Which?"),
        ("Which?\nA. Gout\nB. Lupus\nChoose one.", "Which?\nChoose one."),
        ("Which? a) Gout; b) Lupus.", "Which?"),
        ("Which of these options\n1) Gout\n2) Lupus", "Which of these options"),
        ("Is (A) Gout, (B) Lupus or neither likelier?", None),
        ("Which?\nA. Lupus\nB. Gout", None),
    ],
)
def test_options_that_the_question_lists_are_shown_once(read, question, left):
    [item] = read([row(question=question, options=["Gout", "Lupus"], answer="A")], JSONL)
    assert item.question.text == (left or question)


def test_any_options_survive_being_labelled_and_listed():
    lots = random.Random(0)
    for _ in range(300):
        words = ["A", "b.", "(C)", "1.5", "vitamin", "肺", "mg;", "2)"]
        options = [" ".join(lots.choices(words, k=lots.randint(1, 4))) for _ in range(lots.randint(2, 10))]
        form = lots.choice(["{}. {}", "({}) {}", "{}:{}"])
        labelled = [form.format(*pair) for pair in zip("ABCDEFGHIJ", options, strict=False)]
        assert own_labels(labelled)[1] == options
        assert without_listing("Which?\n" + lots.choice(" \n").join(labelled), options) == "Which?"


def test_placeholders_count_the_images_that_are_sent(read, study):
    hashes = {n: hashlib.sha256(study.write(f"{n}.png", picture(n)).read_bytes()).hexdigest() for n in (1, 3)}
    films = {"image_1": "1.png", "image_2": "", "image_3": "3.png", "answer": "A"}
    compared, lacking = read(
        [
            row(question="Compare <image 1> with <image_3>.", options=["<image 3>", "<image 1>"], **films),
            row(question="What is in <image 2>?", options=["x", "y"], **films),
        ],
        JSONL,
    )
    assert compared.question.images == (hashes[1], hashes[3])
    assert compared.question.text == "Compare <image 1> with <image 2>."
    assert compared.question.options == ("<image 2>", "<image 1>")
    assert lacking.absent_images == ("<image 2>",)


@pytest.mark.parametrize(
    ("cells", "key"),
    [
        ({"answer": ["peptic ulcer", "duodenal ulcer"]}, TextKey("peptic ulcer", ("duodenal ulcer",))),
        ({"answer": "['peptic ulcer', 'duodenal ulcer']"}, TextKey("peptic ulcer", ("duodenal ulcer",))),
        ({"answer": "peptic ulcer | duodenal ulcer"}, TextKey("peptic ulcer", ("duodenal ulcer",))),
        ({"answer": "MI", "synonyms": "infarct; heart attack"}, TextKey("MI", ("infarct", "heart attack"))),
        ({"answer": "effusion; pneumonia"}, TextKey("effusion; pneumonia")),
        ({"answer": "93.3", "Lower Limit": "88.7", "Upper Limit": "98"}, NumberKey("93.3", 93.3, None, None, 88.7, 98)),
        ({"answer": "high", "Lower Limit": "3.5", "Upper Limit": "5"}, TextKey("high")),
        ({"answer": "2025-03-07"}, DateKey("2025-03-07", datetime.date(2025, 3, 7))),
        ({"answer": "03/07/2025", "question": "Due (M/D/Y)?"}, DateKey("03/07/2025", datetime.date(2025, 3, 7))),
        ({"answer": "31 weeks 2 days", "tolerance": "3 days"}, NumberKey("31 weeks 2 days", 219, "days", 3)),
        ({"answer": "low", "unit": "NA", "tolerance": "NA"}, TextKey("low")),
        ({"answer": "5", "unit": "mg", "tolerance": "０．５"}, NumberKey("5", 5, "mg", 0.5)),
        ({"answer": "45743", "question": "What is the count?"}, NumberKey("45743", 45743)),
        ({"answer": "", "label": "hard"}, TextKey("")),
    ],
)
def test_keys_come_in_many_kinds(read, cells, key):
    [item] = read([row(**cells)], JSONL)
    assert item.key == key
    assert item.strata == {}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"answer": "45743", "question": "What is the due date?"}, "number for a date"),
        ({"answer": "9" * 5000}, "not a"),
    ],
)
def test_a_number_that_cannot_be_the_key_is_refused(read, cells, cause):
    with pytest.raises(RowError, match=cause):
        read([row(**cells)], JSONL)


def test_a_context_of_na_is_none(read):
    assert [item.question.context for item in read([row(context=CASE), row(context="NA")], JSONL)] == [CASE, ""]


def test_strata_that_differ_only_in_spelling_are_named(read):
    assert '"Renal" and "renal."' in read([row(ward="Renal"), row(ward="renal.")], JSONL).notes["strata_alike"]
    assert "strata_alike" not in read([row(ward="Renal"), row(ward="Eye")], JSONL).notes


@pytest.mark.parametrize("cell", ['"x": %s', '"image": "%s"'])
def test_a_cell_nested_too_deeply_is_a_fault_and_no_bug(study, cell):
    depth = 5000 if "image" in cell else 700
    study.write(JSONL, '{"question": "a?", "answer": "b", ' + cell % ("[" * depth + "]" * depth) + "}")
    study.configure(exam={"source": JSONL})
    assert "nested hundreds deep" in study.check()[0]


def test_a_date_in_a_workbook_is_a_key_only_where_a_date_is_asked_for(read, study):
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    book.active.append(["When is she due?", datetime.date(2025, 3, 7)])
    book.save(study.folder / "questions.xlsx")
    assert read(source="questions.xlsx")[0].key.date == datetime.date(2025, 3, 7)
    book.active["A2"] = "What share?"
    book.save(study.folder / "questions.xlsx")
    with pytest.raises(RowError, match="has made a date"):
        read(source="questions.xlsx")


def test_a_split_column_gives_the_test_rows_and_says_so(read):
    items = read([row(id=n, split=split) for n, split in enumerate(["train", "Test", "train", "val"])], JSONL)
    assert [item.item_id for item in items] == ["1"]
    assert "left out: 2 of train, 1 of val" in items.notes["split_column"]
    chosen = read(source=JSONL, splits=["validation"])
    assert [item.item_id for item in chosen] == ["3"]
    assert set(chosen.notes) == {"understood"}
    assert [item.item_id for item in read(source=JSONL, examples="train", pool=True)] == ["0", "2"]
    with pytest.raises(InputError, match="holds train, val, and not test"):
        read([row(split="train"), row(split="val")], JSONL)


def test_a_table_of_examples_need_not_have_the_questions_columns(read, study):
    study.write("worked.csv", "question,answer\nWhich side?,left\n")
    settings = {"columns": {"question": "Frage", "context": "Fall"}, "strata": ["ward"], "examples": "worked.csv"}
    assert [item.question.text for item in read(pool=True, **settings)] == ["Which side?"]


@pytest.mark.parametrize(
    ("name", "code"),
    [("ES", "es"), ("es-MX", "es"), ("spa", "es"), ("Español", "es"), ("inglés", "en"), ("iw", "he"), ("Polish", "pl")],
)
def test_a_language_goes_by_its_codes_and_names(read, name, code):
    assert [item.question.language for item in read([row(language=name)], JSONL)] == [code]
