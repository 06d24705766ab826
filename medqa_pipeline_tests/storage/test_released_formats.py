"""What a released version stored opens, whole, in this one. The folders beside this file are never rewritten."""

import json
import shutil
import sys
from pathlib import Path

import duckdb
import pytest

from medqa_pipeline.storage import migrate
from medqa_pipeline_tests.study import Study, served


@pytest.fixture
def stored(tmp_path):
    """Eight model-written questions with images, put to a server that always said A, then a night when it said B."""
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)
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
    assert stored.steps() == []
    assert server.asked == []
    assert "m drifted on night-1" in stored.steps(label="night-1")[0]
    assert server.asked == []


def assert_same_rows(study, expected, without=None):
    """The file holds queries, each with the rows that its release gave. `without` names a benchmark to leave out.

    Those releases called an undecided reply incorrect, judged only the main draw, and had fewer figures.
    """
    for query, rows in json.loads(expected.read_text()).items():
        rows = [row for row in rows if row[0] != without]
        then = """FROM (SELECT * REPLACE (replace(outcome, 'undecided', 'incorrect') AS outcome,
                    if(draw = 'main', judged_outcome, NULL) AS judged_outcome,
                    if(draw = 'main', judge_request_sha256, NULL) AS judge_request_sha256) FROM scores)"""
        found = list(map(list, study.sql(f"{query.replace('FROM scores', then)} ORDER BY ALL")))
        may_be_more = " FROM metrics" in query or " FROM comparisons" in query
        assert [row for row in found if row in rows or not may_be_more] == rows, query


def released(release, folder, server):
    """Model-written questions, with nights, a judge, a corpus and recorded replies.

    That of ae05052 also has rotations. That of bb17d38 has a protocol, examples, a function, corrections, an accepted
    drift and one that stands, a private benchmark and two models that are no longer configured, and its bundle.
    """
    shutil.copytree(Path(__file__).with_name(f"study-{release}"), folder, dirs_exist_ok=True)
    study = Study(folder)
    study.write("medqa.toml", study.config.read_text().replace("http://127.0.0.1:1", server.url))
    return study


@pytest.mark.parametrize("release", ["ae05052", "bb17d38"])
def test_a_full_study_gives_the_same_rows_and_runs_with_no_request(tmp_path, server, release):
    study = released(release, tmp_path, server)
    # It stands for the tables of that release.
    duckdb.connect(study.data / "metrics.duckdb").close()
    assert_same_rows(study, tmp_path / "rows.json")
    assert study.steps() == []
    assert server.asked == []
    assert_same_rows(study, tmp_path / "rows.json")


def test_an_accepted_baseline_and_a_standing_alarm_outlast_the_upgrade(tmp_path, server):
    study = released("bb17d38", tmp_path, server)
    server.answer = lambda asked: "C"
    study.walk(lambda asset: asset.benchmark != "open" and asset.model in ("", "m"), label="night-4")
    assert len(server.asked) == 8
    assert study.sql("SELECT verdict, baseline FROM drift WHERE draw = 'night-4'") == [("drifted", "night-2")]


def test_a_functions_replies_count_for_its_file_as_it_is_at_the_upgrade(tmp_path, server):
    study = released("bb17d38", tmp_path, server)
    study.publish()
    study.write("agent.py", 'def answer(prompt):\n    return "C"\n')
    study.steps()
    assert study.sql("SELECT DISTINCT reply FROM scores WHERE model = 'agent'") == [("C",)]


def test_a_bundle_of_format_1_gives_the_same_rows(study):
    folder = Path(__file__).with_name("study-bb17d38")
    study.write("medqa.toml", "")
    said = study.medqa("merge", folder / "bundle.zip")
    assert said.status == 0, said.text
    assert "for the author" not in said.text
    assert_same_rows(study, folder / "rows.json", without="ward")


@pytest.mark.parametrize("moment", ["_nights", "_plan", "write_json"])
def test_a_migration_that_is_cut_short_starts_again(tmp_path, server, monkeypatch, moment):
    study = released("ae05052", tmp_path, server)
    with monkeypatch.context() as patch:
        patch.setattr(migrate if moment == "write_json" else migrate._Migration, moment, lambda *_: sys.exit(9))
        assert study.medqa("publish").status == 9
    assert study.publish() == []
    assert_same_rows(study, tmp_path / "rows.json")


def test_the_demo_gives_the_same_rows(study):
    study.write("medqa.toml", Path(__file__).with_name("demo-ae05052.toml").read_text())
    assert study.steps() == []
    expected = json.loads(Path(__file__).with_name("demo-ae05052.json").read_text())
    for query, rows in expected.items():
        # That release's interval was wider where a question's translations were all right or all wrong together.
        columns = query.partition(" FROM ")[0].replace(", 9)", ")").replace(", 6)", ")").split(", ")[: len(rows[0])]
        kept = [n for n, column in enumerate(columns) if "ci_low" not in column]
        found = study.sql(f"{query} ORDER BY ALL")
        assert [[row[n] for n in kept] for row in found] == [[row[n] for n in kept] for row in rows], query
