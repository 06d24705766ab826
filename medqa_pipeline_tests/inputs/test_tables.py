import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.tables import TableFile
from medqa_pipeline.inputs.text import COMPRESSIONS

ROWS = [{"question": "Which?", "answer": "A"}, {"question": "And then?", "answer": "B"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def table(tmp_path):
    def saved(content, name="questions.csv", **settings):
        path = tmp_path / "stored"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return TableFile(path, name, lambda names: "question" in names, "", **settings)

    return saved


def cells(file):
    return [row for _, row in file.rows()]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("¿Qué órgano está afectado?", "cp1252"),
        ("Is Crohn’s disease likely at 38 °C?", "cp1252"),
        ("Quelle artère irrigue le cœur ?", "cp1252"),
        ("Welches Mittel erhöht die Diurese?", "cp1252"),
        ("¿Qué órgano está afectado?", "mac-roman"),
        ("Neumonía Hígado Ecografía", "mac-roman"),
        ("מה האבחנה הסבירה", "cp1255"),
        ("Какой диагноз наиболее вероятен?", "cp1251"),
        ("最も考えられる診断はどれか。", "cp932"),
        ("最可能的诊断是什么", "gb18030"),
        ("가장 적절한 진단은?", "cp949"),
    ],
)
def test_anything_but_unicode_is_read_and_announced_with_a_line(table, text, encoding):
    content = f"id,question,image\n1,Plain?,\n2,{text},\n"
    file = table(content.encode(encoding))
    assert cells(file)[1]["question"] == text
    assert f'read as {encoding}, and line 3 has "2,{text},"' in file.encoding_notice()
    for unicode in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
        file = table(content.encode(unicode))
        assert cells(file)[1]["question"] == text
        assert file.encoding_notice() is None


@pytest.mark.parametrize(
    ("country", "encoding"),
    [("spain", "cp1252"), ("spain", "mac-roman"), ("israel", "cp1255"), ("japan", "cp932"), ("japan", "utf-8")],
)
def test_text_far_behind_an_ascii_opening_decides_the_encoding(table, shared_data, country, encoding):
    texts = pd.read_csv(shared_data / f"worldmedqa-v/snapshot/{country}_local_processed.tsv", sep="\t").question[:5]
    texts = ["QUJD" * 100_000, *(text.encode(encoding, "ignore").decode(encoding) for text in texts)]
    content = pd.DataFrame({"question": texts}).to_csv(index=False).encode(encoding)
    assert [row["question"] for row in cells(table(content))] == texts


def test_a_stated_encoding_overrules_and_must_fit(table):
    content = "question\nKtóre złamanie?\n".encode("cp1250")
    file = table(content, encoding="cp1250")
    assert cells(file) == [{"question": "Które złamanie?"}]
    assert file.encoding_notice() is None
    for encoding, cause in [("utf8", "is not all utf-8 text"), ("polish", "is unknown"), ("base64", "is unknown")]:
        with pytest.raises(InputError, match=cause):
            cells(table(content, encoding=encoding))


@pytest.mark.parametrize("name", ["questions.json", "questions.jsonl"])
def test_json_and_json_lines_go_by_either_name(table, name):
    assert list(table(json.dumps(ROWS, indent=1), name).rows()) == [(1, ROWS[0]), (2, ROWS[1])]
    assert list(table("\n" + LINES.replace("\n", "\r\n\r\n"), name).rows()) == [(2, ROWS[0]), (4, ROWS[1])]
    for broken in ('{"question": }', '{"question": "Which?"', '{"question": ' + "9" * 5000 + "}", "[" * 5000):
        with pytest.raises(InputError, match="line 3 is not valid JSON"):
            cells(table(f"{LINES}{broken}\n", name))


@pytest.mark.parametrize("packed", COMPRESSIONS)
def test_compressed_lines_read_like_plain_ones_and_count_by_their_unpacked_size(table, packed, monkeypatch):
    out = io.BytesIO()
    with COMPRESSIONS[packed](out, "wb") as file:
        file.write(LINES.encode() * 100)
    assert cells(table(out.getvalue(), f"test.jsonl{packed}")) == ROWS * 100
    for damaged in (out.getvalue()[:-12], LINES):
        with pytest.raises(InputError, match="cannot be read"):
            cells(table(damaged, f"test.jsonl{packed}"))
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    with pytest.raises(InputError, match="unpacked; the limit is 1,000"):
        cells(table(out.getvalue(), f"test.jsonl{packed}"))


@pytest.mark.parametrize("filling", [b"x", b"\n", b"{}\n"])
@pytest.mark.parametrize("name", ["q.jsonl.gz", "q.json.gz", "q.csv.gz"])
def test_a_small_file_that_unpacks_to_gigabytes_is_refused_long_before_its_end(table, monkeypatch, name, filling):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1000)
    content = gzip.compress(filling * 1_000_000) * 5 + b"damaged, and never reached"
    with pytest.raises(InputError, match=f"unpacked; the limit is {100 * len(content):,}"):
        cells(table(content, name))


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table", "list"])
def test_every_layout_that_pandas_writes_gives_the_same_rows(table, orient, count):
    rows = [
        {"id": f"q{n}", "question": f"Case {n}?", "options": [{"text": "x"}, {"text": "y"}], "hint": None}
        for n in range(count)
    ]
    frame = pd.DataFrame(rows)
    if orient == "list":
        assert cells(table(json.dumps(frame.to_dict("list")), "q.json")) == rows
    elif orient == "records":
        assert cells(table(frame.to_json(orient=orient), "q.json")) == rows
    else:
        assert cells(table(frame.set_index("id").to_json(orient=orient), "q.json")) == rows


@pytest.mark.parametrize("name", ["q.json", "q.jsonl"])
def test_the_row_numbers_of_a_table_by_column_are_no_ids(table, name):
    assert cells(table(pd.DataFrame(ROWS).to_json(), name)) == ROWS
    filtered = [row | {"qid": n} for n, row in enumerate(ROWS)]
    assert cells(table(pd.DataFrame(filtered, index=[7, 3]).to_json(), name)) == filtered


def test_one_nested_record_is_not_taken_for_columns(table):
    record = {"question": {"stem": "Which?"}, "options": {"1": "x", "2": "y"}}
    assert cells(table(json.dumps(record), "q.json")) == [record]


def test_the_size_is_checked_before_the_content(table, monkeypatch):
    monkeypatch.setattr(limits, "PARSED_WHOLE_BYTES", 10)
    for name in ("questions.json", "questions.jsonl"):
        with pytest.raises(InputError, match="has 12 bytes; the limit is 10"):
            cells(table("[not at all ", name))


def test_a_cell_merged_downwards_belongs_to_each_of_its_rows(table):
    book, out = openpyxl.Workbook(), io.BytesIO()
    rows = [["Title"], [], ["question", "vignette"], [], ["q1", "one"], ["q2"], ["q3"], ["q4"], ["q5", "two"], []]
    for row in rows:
        book.active.append(row)
    for merged in ("A1:B2", "A3:A4", "B3:B4", "B5:C7", "A9:A10", "B9:B10"):
        book.active.merge_cells(merged)
    book.save(out)
    found = [(number, *row.values()) for number, row in table(out.getvalue(), "questions.xlsx").rows()]
    assert found == [(5, "q1", "one"), (6, "q2", "one"), (7, "q3", "one"), (8, "q4", None), (9, "q5", "two")]


def test_a_parquet_file_offers_the_hubs_features(table):
    label = {"names": ["no", "yes"], "_type": "ClassLabel"}
    stated = {"huggingface": json.dumps({"info": {"features": {"Right Label": label}}})}
    for metadata, features in [(stated, {"right_label": label}), (None, {})]:
        out = io.BytesIO()
        pq.write_table(pa.table({"Right Label": [1]}, metadata=metadata), out)
        file = table(out.getvalue(), "test.parquet")
        assert file.features() == features
        assert cells(file) == [{"right_label": 1}]


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("one_x000d_\ntwo_x000D_\nthree", "one\r\ntwo\r\nthree"),
        ("a_x0009_b_x000a_c_x00e9_", "a\tb\ncé"),
        ("_xD83D__xDE00_ and half of one: _xD83D_", "😀 and half of one: \ufffd"),
        ("tile_x005F_x0512_y0256.png", "tile_x0512_y0256.png"),
        ("saved again_x005F_x000D_\nby pandas", "saved again\r\nby pandas"),
        ("chest_xray_1", "chest_xray_1"),
    ],
)
@pytest.mark.parametrize("inline", [False, True])
def test_a_cells_escapes_are_read_as_their_characters(table, stored, shown, inline):
    written, out = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(written, {"constant_memory": inline}) as book:
        book.add_worksheet().write_column(0, 0, ["question", "PLACE"])
    with zipfile.ZipFile(written) as before, zipfile.ZipFile(out, "w") as after:
        for member in before.namelist():
            after.writestr(member, before.read(member).replace(b"PLACE", stored.encode()))
    assert cells(table(out.getvalue(), "questions.xlsx")) == [{"question": shown}]


def test_numbers_are_read_as_the_sheet_shows_them(table):
    numbers = [
        (2.5, "0", "3"),
        (-2.5, "0", "-3"),
        (-0.4, "0", "0"),
        (0.125, "0.00", "0.13"),
        (1.005, "0.00", "1.01"),
        (0.145, "0%", "15%"),
        (1234.5, "#,##0", "1,235"),
        (1234.5, "#,##0_);[Red](#,##0)", "1,235"),
        (2.5, "#", "3"),
        (7, "000", "007"),
        (2.345, "0.0#", "2.35"),
        (2, "0.0#", "2.0"),
        (2.25, '0.0" mg"', "2.3 mg"),
        (12.5, '0"%"', "13%"),
        (0.1 + 0.2, "General", "0.3"),
        (1500, "0.0E+00", "1500"),
    ]
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "question")
        for row, (number, form, _) in enumerate(numbers, 1):
            sheet.write(row, 0, number, book.add_format({"num_format": form}))
    assert [row["question"] for row in cells(table(out.getvalue(), "q.xlsx"))] == [shown for _, _, shown in numbers]
