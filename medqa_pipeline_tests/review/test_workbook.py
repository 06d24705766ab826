import zipfile

import openpyxl

from medqa_pipeline_tests.review import ward
from medqa_pipeline_tests.review.ward import FORMULA, VERDICTS, fill, rows_of


def test_it_has_the_suspect_keys_and_each_doubtful_reply_once_with_pictures_and_without_names(written):
    path = written.folder / "review.xlsx"
    keys, replies = rows_of(path, "Keys"), rows_of(path, "Replies")
    assert [(row["Item"], row["Key"], row["Other answer"][0]) for row in keys] == [
        ("c0", "A", "B"),
        ("c1", "A", "C"),
        ("c2", "A", "D"),
    ]
    assert "B. Bronchiectasis" in keys[0]["Question"]
    assert sorted(row["Item"] for row in replies) == ["o0", "o1", "o1", "o3"]
    assert [len(sheet._images) for sheet in openpyxl.load_workbook(path)] == [0, 3, 4]
    with zipfile.ZipFile(path) as parts:
        everything = b"".join(map(parts.read, parts.namelist()))
    assert not any(name.encode() in everything for name in (*ward.MODELS, str(written.folder)))


def test_a_formula_in_a_reply_stays_text(written):
    cells = [cell for row in openpyxl.load_workbook(written.folder / "review.xlsx")["Replies"] for cell in row]
    assert [cell.data_type for cell in cells if cell.value == FORMULA] == ["s"]


def test_a_second_workbook_overwrites_nothing_and_carries_the_verdicts_over(sent):
    first = sent.folder / "review.xlsx"
    fill(first, VERDICTS)
    before = first.read_bytes()
    assert sent.medqa("review", "-o", first).status == 2
    assert "0 keys and 2 replies to review. The 5 rows" in sent.medqa("review").text
    assert first.read_bytes() == before
    ward.configure(sent, corrections="review-2.xlsx")
    assert sent.medqa("publish").status == 0
    assert ward.figures(sent) == ward.CORRECTED


def test_a_private_benchmarks_workbook_is_written_only_when_asked_for(sent):
    ward.configure(sent, private=True)
    said = sent.medqa("review")
    assert said.status == 2
    assert "--include-private" in said.text
    assert [path.name for path in sent.folder.glob("*.xlsx")] == ["review.xlsx"]
    assert sent.medqa("review", "--include-private").status == 0
    assert len(rows_of(sent.folder / "review-private.xlsx", "Keys")) == 3


def test_the_limit_says_what_waits_and_credited_replies_can_be_mixed_in(sent):
    assert "2 keys and 2 replies to review. 3 more wait" in sent.medqa("review", "--limit", 2).text
    assert "3 keys and 6 replies" in sent.medqa("review", "--credited", 2).text
