import base64
import codecs
import datetime
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.tables import TableFile
from medqa_pipeline_tests.study import Study, picture, questions

CLEAN = 'id,question,A,B,C,answer\n1,"¿Qué es, señor?",Neumonía,None,0.50,A\n2,Which one?,007,N/A,null,C\n'
EXPECTED = [
    ("1", "¿Qué es, señor?", ["Neumonía", "None", "0.50"], "A"),
    ("2", "Which one?", ["007", "N/A", "null"], "C"),
]
SEMICOLONS = "id;question;A;B;C;answer\n1;¿Qué es, señor?;Neumonía;None;0.50;A\n2;Which one?;007;N/A;null;C\n"


def read(study, content, name="questions.csv", **settings):
    if content is not None:
        study.write(name, content)
    study.configure(exam={"source": name} | settings)
    return [(item["item_id"], item["question"], item["options"], item["answer"]) for item in study.items()]


def refusal(study, content, name="questions.csv", **settings):
    if content is not None:
        study.write(name, content)
    study.configure(exam={"source": name} | settings)
    return study.check()[0]


def records(options, answer=lambda key, texts: key):
    return [
        {"id": n, "question": text, **options(texts), "answer": answer(key, texts)} for n, text, texts, key in EXPECTED
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r"),
        "Ward exam, spring;;;\n\n" + SEMICOLONS.replace("\n2", "\n;;;;;\n\n2"),
        CLEAN.replace("id,question,A,B,C,answer", "ID , Question,Option a,OPTION B,option_c,Correct Answer,"),
        CLEAN.replace(",A\n", ", a \n").replace(",C\n", ",(c)\n").replace(',"¿', ', "¿').replace('?",', '?" ,'),
        CLEAN.replace(",A\n", ",neumonía\n").replace(",C\n", ",null\n"),
        CLEAN.replace("\n2", "\nid,question,A,B,C,answer\n2"),
        CLEAN.replace("A,B,C,", "Ａ,Ｂ,Ｃ,").replace(",C\n", ",（Ｃ）\n"),
    ],
    ids=range(13),
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(study, content):
    assert read(study, content) == EXPECTED


def test_a_table_in_a_windows_code_page_reads_like_a_clean_one(study):
    more = "3;¿Cuál es el diagnóstico más probable en un niño de tres años con fiebre?;Sarampión;Rubéola;Otitis;A\n"
    assert read(study, (SEMICOLONS + more).encode("cp1252"))[:2] == EXPECTED


@pytest.mark.parametrize(
    ("rows", "stated"),
    [
        (records(lambda texts: {"options": texts}), {}),
        (records(lambda texts: {"choices": json.dumps(texts)}), {}),
        (records(lambda texts: {"choices": str(texts)}), {}),
        (records(lambda texts: {"options": dict(reversed(list(zip("ABC", texts, strict=True))))}), {}),
        (records(lambda texts: {"options": texts}, lambda key, _: "ABC".index(key)), {"index_base": 0}),
        (records(lambda texts: {"options": texts}, lambda key, _: "ABC".index(key) + 1.0), {"index_base": 1}),
        (records(lambda texts: dict(zip("xyz", texts, strict=True))), {"columns": {"options": ["X", "y", "z"]}}),
    ],
    ids=range(7),
)
def test_options_and_keys_come_in_many_forms(study, rows, stated):
    assert read(study, "\n".join(map(json.dumps, rows)), "questions.jsonl", **stated) == EXPECTED


def test_json_parquet_and_workbooks_read_alike(study):
    rows = records(lambda texts: {"options": texts})
    assert read(study, json.dumps({"questions": rows}), "questions.json") == EXPECTED
    assert read(study, json.dumps(rows, indent=1), "questions.jsonl") == EXPECTED
    pq.write_table(pa.Table.from_pylist(rows), study.folder / "questions.parquet")
    assert read(study, None, "questions.parquet") == EXPECTED
    book = openpyxl.Workbook()
    book.active.append(["Notes on the exam"])
    sheet = book.create_sheet()
    for row in (["Title"], [], ["id", "question", "A", "B", "C", "answer"]):
        sheet.append(row)
    sheet.append([1, EXPECTED[0][1], "Neumonía", "None", 0.5, "A"])
    sheet.append([2, "Which one?", 7, "N/A", "null", "C"])
    sheet["E4"].number_format, sheet["C5"].number_format = "0.00", "000"
    book.save(study.folder / "questions.xlsx")
    assert read(study, None, "questions.xlsx") == EXPECTED
    sheet["C4"] = datetime.date(2026, 1, 2)
    book.save(study.folder / "questions.xlsx")
    assert "row 4: the spreadsheet has made a date of a" in refusal(study, None, "questions.xlsx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace(",A\n", ",1\n"), "line 2: the key 1 looks like an index; set `index_base"),
        (CLEAN.replace('"', ""), "line 2 has 7 cells under a header of 6"),
        (CLEAN.replace('?",', "?,"), "line 2: the row cannot be split"),
        (CLEAN.replace("question", "frage"), "no header row"),
        (CLEAN.replace(",B,", ",A,"), "two columns are named a"),
        (CLEAN.replace("A,B,C", "eins,zwei,drei"), "no options were found"),
        ("id,question,A,B,answer\n1,Blood group?,B,A,A\n", "both a letter and an option's text"),
        ('question,answer,unit\nVolume?,"1,250",mL\n', "decimal or a thousands comma"),
        ("question,answer,image\nWhat?,yes,../secret.png\n", "lies outside the benchmark"),
        ("question,answer,image\nWhat?,yes,/etc/hostname\n", "lies outside the benchmark"),
        ("question,answer\n", "at least one question"),
        ("", "no header row"),
    ],
    ids=range(12),
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(study, content, cause):
    assert cause in refusal(study, content)


def test_the_whole_column_settles_whether_a_key_is_a_letter_or_a_text(study):
    table = "id,question,A,B,C,answer\n1,Group?,B,A,O,A\n2,Other?,B,A,O,{}\n"
    assert [item[3] for item in read(study, table.format("C"))] == ["A", "C"]
    assert [item[3] for item in read(study, table.format("O"))] == ["B", "C"]


def test_open_numeric_and_several_letter_keys_are_told_apart(study):
    study.write(
        "questions.csv",
        'id;question;A;B;C;answer;tolerance\n1;Side?;;;;left;\n2;Size?;;;;2,5 cm;0,1\n3;Count?;;;;8;\n4;Which?;x;y;z;"c, a";\n',
    )
    study.configure()
    found = [(item["answer"], item["answer_numeric"], item["answer_unit"], item["tolerance"]) for item in study.items()]
    assert found == [("left", None, None, None), ("2,5 cm", 2.5, "cm", 0.1), ("8", 8, None, None), ("A,C", *[None] * 3)]


def test_images_come_as_paths_base64_or_another_rows_index(study):
    large = base64.b64encode(picture(1, "BMP", (1000, 800))).decode()
    assert len(large) > 3_000_000
    study.write("scans/a b.png", picture(2))
    cells = [
        large,
        "q0",
        "scans\\a b.png",
        f'["scans/a b.png", "{base64.b64encode(picture(3)).decode()}"]',
        "",
        "gone.png",
    ]
    study.write_questions(questions(6, image=cells.__getitem__, question=lambda n: f"Two\nlines {n}"))
    study.configure()
    items = study.items()
    assert [len(item["images"]) for item in items] == [1, 1, 1, 2, 0, 0]
    assert items[0]["images"] == items[1]["images"]
    assert items[2]["images"] == items[3]["images"][:1]
    assert [item["image_required"] for item in items] == [True, True, True, True, False, True]
    assert [item["cluster_id"] for item in items] == ["q0", "q0", "q2", "q2", "q4", "q5"]
    assert items[0]["question"] == "Two\nlines 0"
    study.write_questions(questions(2, image=[large, "q7"].__getitem__))
    assert "names the index q7" in study.check()[0]


def test_a_link_may_not_lead_out_of_the_benchmark(tmp_path):
    study = Study(tmp_path / "study")
    study.write_questions(questions(1, image=lambda n: "a.png"))
    (study.folder / "a.png").symlink_to(Study(tmp_path / "elsewhere").write("a.png", picture()))
    assert "a.png is a link that leads outside" in refusal(study, None)
    study.configure(exam={"image_root": "../elsewhere"})
    assert study.items()[0]["images"]


def test_one_id_in_two_languages_is_a_pair_of_translations(study):
    study.write("questions.csv", "id,language,question,A,B,answer\n1,Spanish,¿Sí?,sí,no,A\n1,en-GB,Yes?,yes,no,A\n")
    study.configure()
    assert [(item["item_id"], item["pair_id"]) for item in study.items()] == [("1-es", "1"), ("1-en", "1")]


def test_ids_made_from_content_survive_a_new_row(study):
    before = read(study, "question,answer\nOne?,yes\n")
    assert read(study, "question,answer\nNew?,no\nOne?,yes\n")[1:] == before


def test_a_cell_past_the_limit_is_refused(study, monkeypatch):
    monkeypatch.setattr(limits, "CELL_CHARACTERS", 1000)
    assert "line 2 is longer than the limit of 1,000" in refusal(study, f"question,answer\n{'x' * 2000},yes\n")


@pytest.mark.parametrize(
    ("name", "file", "row"),
    [
        ("medqa-usmle", "phrases_no_exclude_test.jsonl", {"options": {"A": "w", "B": "x", "C": "y", "D": "z"}, "answer": "y", "answer_idx": "C"}),
        ("medmcqa", "data/validation-00000-of-00001.parquet", {"opa": "w", "opb": "x", "opc": "y", "opd": "z", "cop": 2}),
        ("mmlu-medical", "anatomy/test-00000-of-00001.parquet", {"choices": list("wxyz"), "answer": 2}),
        ("vqa-rad", "data/test-00000-of-00001-e5bc.parquet", {"image": {"bytes": picture(), "path": None}, "answer": "C."}),
    ],
)  # fmt: skip
def test_built_in_tables_fetch_only_their_split(study, hub, name, file, row):
    rows, sink = [{"question": "Which?", **row}], pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    content = json.dumps(rows[0]).encode() if file.endswith("l") else sink.getvalue().to_pybytes()
    hub.commit({file: content, file.replace("test", "train").replace("validation", "train"): b"?", "README.md": b"?"})
    study.configure(benchmarks={name: {"subsets": ["anatomy"]} if name == "mmlu-medical" else {}})
    [item] = study.items(name)
    expected = ([], "C.", 1) if name == "vqa-rad" else (list("wxyz"), "C", 0)
    assert (item["options"], item["answer"], len(item["images"])) == expected
    assert hub.downloads == [file]


CELL = st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters='\n",; '), min_size=1).filter(
    str.strip
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_cells_survive_being_saved(tmp_path_factory, rows, delimiter, encoding):
    import csv

    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([("question", "answer"), *rows])
    found = TableFile(path, "any.csv", lambda names: "question" in names, "").rows()
    assert [tuple(map(str.strip, cells.values())) for _, cells in found] == [tuple(map(str.strip, row)) for row in rows]
