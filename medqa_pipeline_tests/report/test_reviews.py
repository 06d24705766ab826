"""A filled-in workbook, as the terminal, the summary and the report show it."""

import json

import openpyxl
import pytest
from playwright.sync_api import expect

from medqa_pipeline_tests.report.conftest import Page
from medqa_pipeline_tests.services import chromium
from medqa_pipeline_tests.study import Study, key_of, questions

VERDICTS = {
    ("Keys", "q0"): {"Verdict": "change", "Correct key": "B", "Note": "<b>zebra</b> note"},
    ("Keys", "q1"): {"Verdict": "exclude"},
    ("Replies", "open"): {"Verdict": "correct"},
}
SAID = "Reviewed: keys corrected: 1; questions excluded: 1; verdicts on replies: 1."


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """Three models agree against two of nine keys, and on a number that the rules do not accept."""
    study = Study(tmp_path_factory.mktemp("reviewed"))
    study.write_questions([*questions(9), {"id": "open", "question": "How many?", "answer": "62"}])
    replies = {f"q{n}": key_of(n + (n < 2)) for n in range(9)} | {"open": "About 60"}
    study.write("m.jsonl", "\n".join(json.dumps({"item_id": item, "reply": text}) for item, text in replies.items()))
    models = {name: {"provider": "recorded", "files": {"without_image": "m.jsonl"}} for name in ("m", "n", "o")}
    study.configure(models)
    assert study.steps() == []
    assert study.medqa("review", "-o", study.folder / "zebra.xlsx").status == 0
    book = openpyxl.load_workbook(study.folder / "zebra.xlsx")
    for (sheet, item), cells in VERDICTS.items():
        head, *lines = book[sheet].iter_rows()
        columns = {cell.value: n for n, cell in enumerate(head)}
        [line] = [line for line in lines if line[columns["Item"]].value == item]
        for name, value in cells.items():
            line[columns[name]].value = value
    book.save(study.folder / "zebra.xlsx")
    study.configure(models, exam={"corrections": "zebra.xlsx"})
    assert study.steps() == []
    return study


def test_the_terminal_and_the_summary_set_the_corrected_figure_beside_accuracy(reviewed):
    text = reviewed.medqa("results").text
    head, _, line = (line.split() for line in text.splitlines()[2:5])
    assert head[:5] == ["Model", "Score", "95%", "interval", "Corrected"]
    assert line[:4] == ["m", "70.0%", "39.7–89.2", "100.0%"]
    assert SAID in text
    assert "The rules agree with the reviewers on 0.0% of the reviewed replies (n = 1," in text
    assert "Right but not credited: 1; credited but not right: 0." in text
    assert "Without the reviewers' corrections: exam." in reviewed.medqa("export", "summary").text
    assert "| m | 100.0 |" in reviewed.medqa("export", "summary", "--metric", "accuracy_corrected").text
    assert "the key: change to B (applied; zebra.xlsx" in reviewed.medqa("trace", "q0").text


def test_the_report_has_them_too_and_a_private_one_quotes_no_reviewer(reviewed, tmp_path):
    report = Page(reviewed.data / "report.html")
    assert "70.0 39.7–89.2 corrected 100.0%" in report.text_of("summary", "all")
    assert SAID in report.text_of("review", "exam")
    assert "zebra.xlsx" not in report.html
    private = Study(reviewed.folder)
    private.config = reviewed.write(
        "private.toml", reviewed.config.read_text().replace('"format"', 'private = true, "format"')
    )
    assert private.medqa("report", "-o", tmp_path / "private.html").status == 0
    report = Page(tmp_path / "private.html")
    assert SAID in report.text_of("review", "exam")
    assert "zebra" not in report.html


@pytest.mark.services
def test_the_browser_shows_each_verdict_with_its_question(reviewed):
    with chromium() as browser, browser.new_page() as tab:
        tab.goto((reviewed.data / "report.html").as_uri())
        tab.get_by_role("link", name="The questions that were reviewed").click()
        expect(tab.locator(".review")).to_contain_text(["<b>zebra</b> note", "excludes this question", "as correct"])
        expect(tab.locator(".reply small").first).to_contain_text("by the corrected key: correct")
        expect(tab.locator(".reply small").last).to_contain_text("the reviewer: correct")
        tab.select_option("#key", "corrected")
        expect(tab.locator(".item")).to_have_count(2)
