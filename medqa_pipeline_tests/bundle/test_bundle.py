"""What a bundle holds, and what a reviewer gets from it."""

import shutil

import pytest

from medqa_pipeline_tests.bundle.conftest import KEY, contents
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import Study, picture, questions, served

# These say where and when a table was made.
OF_THE_PLACE = {"benchmarks": "source", "models": "settings", "scores": "error", "checks": "message, rows"}


def tables(study):
    names = {name for (name,) in study.sql("SHOW TABLES")} - {"runs", "lineage"}
    return {
        name: study.sql(
            f"SELECT * {f'EXCLUDE ({OF_THE_PLACE[name]})' if name in OF_THE_PLACE else ''} FROM {name} ORDER BY ALL"
        )
        for name in names
    }


def test_an_empty_folder_rebuilds_every_table_and_runs_nothing(author, study):
    study.write("medqa.toml", "")
    author.server.take()
    said = study.medqa("merge", author.folder / "whole.zip")
    assert said.status == 0, said.text
    assert "its replies score" not in said.text, said.text
    theirs, ours = tables(author), tables(study)
    assert all(theirs[name] for name in ("scores", "metrics", "comparisons", "drift", "usage", "audit", "corrections"))
    assert [name for name in theirs if ours[name] != theirs[name]] == []
    assert set(author.sql("SELECT run_id, status FROM runs")) <= set(study.sql("SELECT run_id, status FROM runs"))
    assert "A worked example?" in study.medqa("trace", "q0", "--model", "shown").text
    assert study.medqa("verify").status == 0

    # Nor does a later run of the reviewer's own call a model that came in the bundle.
    study.write_questions(questions(1))
    study.configure(benchmarks={"own": {"format": "table", "source": "questions.csv"}})
    assert study.steps() == []
    assert study.steps(label="night-2") == []
    assert author.server.asked == []
    assert not (author.folder / "ran").exists()


def test_it_holds_no_secret_no_path_and_nothing_private(author, study):
    public, whole = (contents(author.folder / name) for name in ("public.zip", "whole.zip"))

    def holding(members, text):
        return [name for name, content in members.items() if text in name.encode() + content]

    for text in (KEY, "Lovelace", str(author.folder.parent), 'expect_column_values_to_not_be_null",'):
        assert holding(whole, text.encode()) == []
    for private in (b"SECRET", picture(1)):
        assert holding(public, private) == []
        assert bool(holding(whole, private))
    assert holding(public, picture(2))

    study.write("medqa.toml", "")
    assert study.medqa("merge", author.folder / "public.zip").status == 0
    for table in ("metrics", "comparisons", "usage", "audit", "drift"):
        assert study.sql(f"FROM {table} ORDER BY ALL") == author.sql(
            f"FROM {table} WHERE benchmark = 'exam' ORDER BY ALL"
        )


def test_it_can_be_narrowed_to_a_model_with_its_protocols(author, tmp_path):
    said = author.medqa("bundle", "--model", "m", "-o", tmp_path / "m.zip")
    assert "exam: m, m@vote\n" in said.text
    assert "SECRET-ward is left out: it is private" in said.text
    assert not any(b"A worked example?" in content for content in contents(tmp_path / "m.zip").values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--benchmark", "SECRET-ward"], "Add --include-private"),
        (["--benchmark", "exan"], "Did you mean exam?"),
        (["--model", "agnet"], "Did you mean agent?"),
        (["-o", "medqa.toml"], "medqa.toml exists and is no bundle"),
    ],
)
def test_what_cannot_be_bundled_is_named(author, monkeypatch, options, message):
    monkeypatch.chdir(author.folder)
    said = author.medqa("bundle", *options)
    assert said.status == 2
    assert message in said.text
    assert not (author.folder / "bundle.zip").exists()


def test_a_file_that_a_private_benchmark_also_reads_does_not_travel(tmp_path):
    study, table = Study(tmp_path), {"format": "table", "source": "questions.csv"}
    study.write_questions(questions(4, language=lambda n: ("en", "es")[n % 2]))
    study.configure(
        benchmarks={"en": table | {"languages": ["en"]}, "es": table | {"languages": ["es"], "private": True}}
    )
    assert study.steps() == []
    said = study.medqa("bundle", "-o", tmp_path / "b.zip")
    assert said.status == 2
    assert "en reads questions.csv, which holds the questions of the private es" in said.text


def test_a_key_that_stands_in_a_reply_stops_the_bundle(study, server, monkeypatch):
    server.answer = lambda asked: f"A, says {KEY}"
    study.write_questions(questions(1))
    study.configure({"m": served(server)})
    assert study.steps() == []
    monkeypatch.setenv("OTHER_API_KEY", KEY)
    said = study.medqa("bundle", "-o", study.folder / "b.zip")
    assert said.status == 1
    assert "holds the value of a secret" in said.text
    assert KEY not in said.text


def test_a_blocked_benchmark_arrives_blocked_with_its_last_good_rows(tmp_path):
    study, reviewer = Study(tmp_path / "study"), Study(tmp_path / "reviewer")
    study.configure()
    for rows in (questions(2), questions(2, answer=lambda n: "Z")):
        study.write_questions(rows)
        study.steps()
    reviewer.write("medqa.toml", "")
    assert study.medqa("bundle", "-o", tmp_path / "b.zip").status == 0
    reviewer.medqa("merge", tmp_path / "b.zip")
    assert reviewer.sql("SELECT status, items FROM benchmarks") == [("blocked", 2)]
    assert reviewer.outcomes() == study.outcomes()


def test_a_study_of_the_first_release_is_bundled_whole(tmp_path):
    study = Study(shutil.copytree(ROOT / "medqa_pipeline_tests/storage/study-ae05052", tmp_path / "study"))
    reviewer = Study(tmp_path / "reviewer")
    reviewer.write("medqa.toml", "")
    assert study.medqa("bundle", "-o", tmp_path / "b.zip").status == 0
    assert reviewer.medqa("merge", tmp_path / "b.zip").status == 0
    study.publish()
    assert tables(reviewer) == tables(study)
