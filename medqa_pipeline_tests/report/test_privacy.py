"""Every cell, heading, file and folder holds the marker, and the shared file must hold none."""

import json

import pytest

from medqa_pipeline.report.privacy import PathRedactor
from medqa_pipeline.storage.database import open_published
from medqa_pipeline_tests.report.conftest import Page
from medqa_pipeline_tests.servers import completion, failure
from medqa_pipeline_tests.study import LONGEST, Study, picture, questions, served

MARKER = "zebra"


@pytest.fixture
def marked(tmp_path):
    return Study(tmp_path / f"my {MARKER} study")


def write_ward(study, count=24):
    rows = [
        {"id": f"zebra{n}", "context": f"zebra note {n}", "question": f"Case {n}: zebra?"}
        | {"A": "zebra a", "B": "zebra a" if n == 3 else "zebra bb", "answer": "AB"[n // 2 % 2]}
        | {"image": f"zebra films/zebra{n}.png", "language": ["en", "es"][n % 2], "pair_id": f"zebra{n // 2}"}
        | {"zebra patient": f"Ann Zebra {n // 12}", "country": f"zebra {n % 2}", "ward": f"Ward {n % 3}"}
        for n in range(count)
    ]
    for n in range(1, count):
        study.write(f"zebra data/zebra films/zebra{n}.png", picture(n))
    study.write_questions(rows, "zebra data/zebra list.csv")
    return {"format": "table", "source": "zebra data/zebra list.csv", "prompt": "zebra {question} {options}"}


def leaks(path):
    text = path.read_text("utf-8").lower()
    return [text[max(at - 60, 0) : at + 40] for at in range(len(text)) if text.startswith(MARKER, at)][:5]


def test_a_private_table_shows_no_cell_heading_or_path(marked, server):
    server.answer = lambda asked: (
        failure(400, message="zebra? is refused")
        if asked.number == 5
        else completion("A. zebra", model="/zebra/weights")
    )
    replies = [{"item_id": "zebra1", "reply": "zebra"}, {"item_id": "zebra-unknown", "reply": "A"}]
    marked.write("zebra.jsonl", "\n".join(map(json.dumps, replies)))
    models = {
        "served": served(server, system="zebra", model="/zebra/weights"),
        "recorded": {"provider": "recorded", "files": {"with_image": "zebra.jsonl"}},
        "lost": {"provider": "recorded", "files": {"with_image": "zebra lost.jsonl"}},
    }
    marked.configure(models, {"exam": write_ward(marked) | {"private": True, "search_roots": ["zebra data"]}})
    marked.steps()
    report = Page(marked.data / "report.html")
    assert "Spanish" in report.text_of("languages", "exam")
    assert leaks(report.path) == []
    assert "Ward 1" not in report.html


def test_private_set_after_a_run_holds_at_once_and_shows_only_the_named_strata(marked):
    exam = write_ward(marked)
    marked.configure({"longest": LONGEST}, {"exam": exam})
    assert marked.steps() == []
    report, figure = marked.data / "report.html", marked.folder / "figure.svg"
    assert "Ann Zebra 1" in report.read_text()

    marked.configure({"longest": LONGEST}, {"exam": exam | {"private": True, "strata": ["ward"]}})
    assert marked.medqa("report").status == 0
    assert leaks(report) == []
    assert "data:image" not in report.read_text()
    assert "Ward 1 8 items" in Page(report).text_of("strata", "exam")
    for kind in ("strata", "languages"):
        assert marked.medqa("plot", kind, "-o", figure).status == 0
        assert leaks(figure) == []
    assert marked.medqa("plot", "strata", "--by", "country", "-o", figure).status == 1
    assert marked.medqa("plot", "strata", "--by", "country", "-o", figure, "--include-private").status == 0
    assert leaks(figure)


def test_private_holds_for_a_benchmark_that_the_next_run_leaves_out(marked):
    marked.write_questions(questions(2))
    exam, other = write_ward(marked), {"format": "table", "source": "questions.csv"}
    marked.configure({"longest": LONGEST}, {"exam": exam, "other": other})
    assert marked.steps() == []
    marked.configure({"longest": LONGEST}, {"exam": exam | {"private": True}, "other": other})
    marked.walk(lambda node: node.benchmark != "exam")
    assert leaks(marked.data / "report.html") == []
    marked.configure({"longest": LONGEST}, {"other": other})
    marked.walk()
    assert leaks(marked.data / "report.html") == []


def test_a_run_shows_the_strata_that_a_private_table_names(marked):
    marked.configure({"longest": LONGEST}, {"exam": write_ward(marked) | {"private": True, "strata": ["ward"]}})
    assert marked.steps() == []
    assert "Ward 1 8 items" in Page(marked.data / "report.html").text_of("strata", "exam")
    assert leaks(marked.data / "report.html") == []


def test_tables_that_were_published_as_private_stay_so_until_they_are_published_again(marked):
    exam = write_ward(marked)
    marked.configure({"longest": LONGEST}, {"exam": exam | {"private": True}})
    assert marked.steps() == []
    marked.configure({"longest": LONGEST}, {"exam": exam})
    assert marked.medqa("report").status == 0
    assert leaks(marked.data / "report.html") == []


def test_a_bundle_is_refused_if_a_spare_column_quotes_a_private_turn_or_criterion(study):
    told = "My neighbour Ann Zebra, who is 41, has had a cough since she came back from the coast."
    study.write_questions(questions(1, note=lambda n: told))
    exam = {"format": "table", "source": "questions.csv", "columns": {"ignore": ["note"]}}
    study.configure(exam=exam)
    assert study.steps() == []
    ward = {"format": "table", "source": "ward.jsonl", "private": True}
    study.configure(
        {"longest": LONGEST | {"benchmarks": ["exam"]}},
        {"exam": exam, "ward": ward},
    )
    for turn, criterion, status in ((told, "Asks", 2), ("Hello", told, 2), ("Hello", "Asks", 0)):
        texts = (("user", turn), ("assistant", "Go on."), ("user", "Yes."))
        messages = [{"role": role, "content": text} for role, text in texts]
        study.write("ward.jsonl", json.dumps({"messages": messages, "rubric": [criterion]}))
        said = study.medqa("bundle", "-o", study.folder / "b.zip")
        assert said.status == status
        assert ("a question of the private ward" in said.text) == bool(status)


def test_a_public_table_shows_no_path_or_address(marked, server):
    server.answer = lambda asked: (
        failure(400, message="cannot read /srv/zebra models/config.json") if asked.number else completion("A")
    )
    source = marked.write_questions(questions(3), "zebra data/zebra list.csv")
    marked.write(
        "zebra replies.jsonl", json.dumps({"item_id": "unknown", "reply": "A"}) + '\n{"item_id": "q0", "reply": "A"}'
    )
    models = {
        "served": served(server, model="/srv/zebra models/7b"),
        "recorded": {"provider": "recorded", "files": {"without_image": "zebra replies.jsonl"}},
        "lost": {"provider": "recorded", "files": {"without_image": "zebra lost/*.jsonl"}},
        "local": {"provider": "transformers", "model": "./zebra weights"},
        "baseline:/srv/zebra/kept": LONGEST,
    }
    marked.configure(models, {"exam": {"format": "table", "source": source}})
    marked.steps()
    report = Page(marked.data / "report.html")
    assert "baseline:kept" in report.text_of("leaderboard", "exam")
    assert "Replies are missing for served on exam: 2 items failed" in report.text_of("summary", "all")
    assert "(HTTP 400)" in report.html
    assert leaks(report.path) == []
    source.write_text("question,answer\n")
    marked.steps()
    assert "last good rows" in report.text_of("b", "exam")
    assert leaks(report.path) == []
    assert "127.0.0.1" not in report.html


@pytest.mark.parametrize(
    ("message", "shared"),
    [
        ("/home/ann/My Data/the list.csv: no such file", "[a local path]: no such file"),
        ("no file matches ~/replies/*.xlsx\n  Correct `files`.", "no file matches [a local path]\n  Correct `files`."),
        (r"cannot open 'C:\Users\Ann Lee\list.xlsx'.", "cannot open '[a local path]'."),
        (r"\\ward\share\list.xlsx is locked", "[a local path] is locked"),
        ("the server names the model /models/a, not /models/b", "the server names the model [a local path]"),
        ("no reply from http://10.0.0.7:8000/v1.", "no reply from [an address]."),
        *((same, same) for same in ["5 mg/kg/day and/or 1 / 2", "hf://datasets/owner/name", "meta/llama", "<b>x</b>"]),
    ],
)
def test_a_message_loses_its_paths_and_nothing_else(shown, message, shared):
    with open_published(shown.data / "metrics.duckdb") as connection:
        assert PathRedactor(connection, []).without(message) == shared
