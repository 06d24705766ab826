"""What may leave a study that has a private benchmark: in a bundle, a report, a webhook or an export."""

import io
import json
import zipfile

import openpyxl
import pytest
from aiohttp import web

from medqa_pipeline.core.sharing import shared_error
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline_tests.bundle.conftest import contents
from medqa_pipeline_tests.servers import Loopback, failure
from medqa_pipeline_tests.study import Study, picture, questions, served

PUBLIC = questions(2, image=lambda n: "films/0.png")
PRIVATE = questions(2, question=lambda n: f"Which SECRET is {n}?", image=lambda n: "films/1.png")
WARD = {"format": "table", "private": True}


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"films/{name[1:]}.png", content)
    return out.getvalue()


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """A public sheet of a workbook, asked with examples and a corpus. No private benchmark has been run."""
    study = Study(tmp_path_factory.mktemp("ran"))
    study.write("book.xlsx", workbook(Open=PUBLIC, Ward=PRIVATE))
    study.write("films.zip", zipped(_0=picture(0), _1=picture(1)))
    study.write_questions(questions(1, question=lambda n: "A SECRET example?"), "worked.csv")
    study.write("docs/cases.jsonl", json.dumps({"text": "Case: a SECRET passage."}))
    study.write("saved.csv", "item_id,reply\nq0,A\nSECRET-1,B\n")
    study.write("agent.py", "def answer(prompt): return 'A'")
    agent = {"provider": "python", "model": "agent.py:answer"}
    study.models = {
        "plain": agent,
        "shown": agent | {"shots": 1},
        "reader": agent | {"corpus": "docs"},
        "saved": {"provider": "recorded", "files": {"with_image": "saved.csv"}},
    }
    study.exam = {"format": "table", "source": "book.xlsx", "sheet": "Open", "examples": "worked.csv"}
    study.configure(study.models, {"exam": study.exam})
    said = study.medqa("run")
    assert said.status == 0, said.text
    study.write("copy.xlsx", (study.folder / "book.xlsx").read_bytes())
    study.write("edited.xlsx", workbook(Ward=[row | {"image": ""} for row in PRIVATE]))
    study.write_questions(PRIVATE, "pictured.csv")
    study.write_questions([row | {"image": ""} for row in PRIVATE], "moved.csv")
    study.write_questions(questions(1, question=lambda n: "Another SECRET?"), "own.csv")
    study.write_questions(questions(3, question=lambda n: ["New?", "a secret  example", "Newer?"][n]), "superset.csv")
    (study.folder / "link.xlsx").symlink_to("book.xlsx")
    return study


def bundle_beside(study, ward, folder, *options):
    study.configure(study.models, {"exam": study.exam, "ward": WARD | ward})
    return study.medqa("bundle", "-o", folder / "b.zip", *options)


@pytest.mark.parametrize(
    ("ward", "named"),
    [
        ({"source": "book.xlsx", "sheet": "Ward"}, "book.xlsx"),
        ({"source": "link.xlsx", "sheet": "Misspelt"}, "book.xlsx"),
        ({"source": "copy.xlsx"}, "book.xlsx"),
        ({"source": "edited.xlsx", "sheet": "Ward"}, "book.xlsx"),
        ({"source": "pictured.csv"}, "films.zip"),
        ({"source": "worked.csv"}, "worked.csv"),
        ({"source": "own.csv", "examples": "worked.csv"}, "worked.csv"),
        ({"source": "docs"}, "cases.jsonl"),
        ({"source": "saved.csv"}, "saved.csv"),
        ({"source": "moved.csv"}, "book.xlsx, as exam last read it"),
        ({"source": "superset.csv"}, "shown was shown"),
    ],
)
def test_a_file_of_a_private_benchmark_that_was_never_run_is_refused(ran, tmp_path, ward, named):
    said = bundle_beside(ran, ward, tmp_path)
    assert said.status == 2
    assert named in said.text
    assert list(tmp_path.iterdir()) == []


def test_an_earlier_version_of_its_file_is_refused(ran, tmp_path):
    before = (ran.folder / "worked.csv").read_bytes()
    ran.write_questions(questions(1, question=lambda n: "Reworded?"), "worked.csv")
    said = bundle_beside(ran, {"source": "worked.csv"}, tmp_path)
    ran.write("worked.csv", before)
    assert "exam reads worked.csv" in said.text


def test_a_private_benchmark_with_its_own_file_is_no_obstacle(ran, tmp_path):
    assert bundle_beside(ran, {"source": "own.csv"}, tmp_path).status == 0
    assert not any(b"SECRET-1" in content for content in contents(tmp_path / "b.zip").values())


def test_models_that_were_not_shown_the_private_file_can_be_bundled(ran, tmp_path):
    assert bundle_beside(ran, {"source": "worked.csv"}, tmp_path, "--model", "plain").status == 0


class Webhook(Loopback):
    text = ""

    async def handle(self, request):
        self.text += (await request.json())["text"]
        return web.Response()


def test_a_servers_error_stays_in_the_terminal_and_the_tables(study, server, monkeypatch):
    study.write_questions(questions(2))
    study.write_questions(questions(1, question=lambda n: "SECRET?"), "ward.csv")
    server.answer = lambda asked: failure(401, message="cannot take 'SECRET?'")
    benchmarks = {"ward": WARD | {"source": "ward.csv"}, "exam": {"format": "table", "source": "questions.csv"}}
    study.configure({"m": served(server)}, benchmarks, nightly={"webhook_env": "HOOK"})
    assert "SECRET" in study.medqa("run").text
    with Webhook() as hook:
        monkeypatch.setenv("HOOK", hook.url)
        study.medqa("nightly")
    assert study.sql("FROM checks WHERE benchmark = 'exam' AND message LIKE '%SECRET%'")
    assert study.medqa("bundle", "-o", study.folder / "b.zip").status == 0
    bundle = b"".join(contents(study.folder / "b.zip").values()).decode(errors="replace")
    for text in (hook.text, (study.data / "report.html").read_text(), bundle):
        assert "SECRET" not in text
        assert "HTTP 401" in text
    for table in TABLES:
        assert "SECRET" not in study.medqa("export", table).text


@pytest.mark.parametrize(
    ("message", "shared"),
    [
        (
            "3 items failed: HTTP 400: Ann, 41\n  Run again.",
            "3 items failed: the server answered with an error (HTTP 400)",
        ),
        ("HTTP 500: the quota or credit of Ann", "the server answered with an error (HTTP 500)"),
        ("the quota or credit is spent (HTTP 402: Ann)", "the quota or credit is spent (HTTP 402)"),
        ("the function raised ValueError: Ann, 41", "the function raised an error"),
        ("Ann, 41, has 3 items failed:", "it failed"),
    ],
)
def test_an_error_becomes_a_fixed_phrase_that_stays_as_it_is(message, shared):
    assert shared_error(message) == shared
    assert shared_error(shared) == shared


@pytest.mark.parametrize("table", ["items", "scores", "corrections", "audit", "item_stats", "checks", "files"])
def test_an_export_leaves_a_private_benchmark_out_and_says_so(author, tmp_path, table):
    out = tmp_path / "out.jsonl"
    assert "Left out as private: SECRET-ward" in author.medqa("export", table, "-o", out).text
    assert "SECRET" not in out.read_text()
    assert author.medqa("export", table, "--benchmark", "SECRET-ward").status == 2
    assert author.medqa("export", table, "-o", out, "--include-private").status == 0
    assert [(len(out.read_text().splitlines()),)] == author.sql(f"SELECT count(*) FROM {table}")


def test_private_set_after_a_run_holds_for_exports_and_keeps_the_figures(study):
    study.write_questions(questions(4, patient=lambda n: f"SECRET {n % 2}"))
    study.configure()
    assert study.medqa("run").status == 0
    study.configure(exam={"private": True})
    assert "Case" not in study.medqa("export", "items").text
    metrics = study.medqa("export", "metrics").text
    assert "exam,longest" in metrics
    assert "SECRET" not in metrics
