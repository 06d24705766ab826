"""What a released version stored opens, whole, in this one. The folders beside this file are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from medqa_pipeline.storage.paths import ARCHIVE_FORMAT
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import Study, served


@pytest.fixture(params=range(1, ARCHIVE_FORMAT + 1))
def stored(request, tmp_path):
    """Eight model-written questions with images, put to a server that always said A, then a night when it said B."""
    shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), tmp_path, dirs_exist_ok=True)
    return Study(tmp_path)


def test_it_is_published_from_the_data_folder_alone(stored):
    stored.write("medqa.toml", "")
    assert stored.medqa("verify").status == 0
    assert stored.medqa("publish").status == 0
    assert stored.outcomes() == {"correct": 2, "incorrect": 6}
    assert stored.sql("SELECT draw, verdict, n FROM drift") == [("night-1", "drifted", 8)]
    assert stored.sql("SELECT requests FROM runs LIMIT 2") == [(8,), (32,)]


def test_none_of_its_replies_is_paid_for_again(stored, server):
    stored.configure({"m": served(server, identity="lab")})
    assert (stored.steps(), server.asked) == ([], [])
    assert "m drifted on night-1" in stored.steps(label="night-1")[0]
    assert server.asked == []


def assert_same_rows(study, expected):
    """The file holds queries, each with the rows that commit ae05052 gave."""
    for query, rows in json.loads(expected.read_text()).items():
        assert list(map(list, study.sql(f"{query} ORDER BY ALL"))) == rows, query


@pytest.fixture
def full_study(tmp_path, server):
    """Model-written questions, with two nights, a judge, rotations, a corpus and recorded replies."""
    shutil.copytree(Path(__file__).with_name("study-ae05052"), tmp_path, dirs_exist_ok=True)
    study = Study(tmp_path)
    study.write("medqa.toml", study.config.read_text().replace("http://127.0.0.1:1", server.url))
    return study


def test_a_full_study_runs_with_no_request_and_gives_the_same_rows(full_study, server):
    assert (full_study.steps(), full_study.steps(label="night-2"), server.asked) == ([], [], [])
    assert_same_rows(full_study, full_study.folder / "rows.json")


def test_the_demo_gives_the_same_rows(study):
    study.write("medqa.toml", (ROOT / "medqa.toml").read_text())
    assert study.steps() == []
    expected = json.loads(Path(__file__).with_name("demo-ae05052.json").read_text())
    for query, rows in expected.items():
        # That release's interval was wider where a question's translations were all right or all wrong together.
        columns = query.partition(" FROM ")[0].replace(", 9)", ")").split(", ")
        kept = [n for n, column in enumerate(columns) if "ci_low" not in column]
        found = study.sql(f"{query} ORDER BY ALL")
        assert [[row[n] for n in kept] for row in found] == [[row[n] for n in kept] for row in rows], query
