"""Writing the user's own files: when the process is killed, the disk is full, or the study is read-only."""

import os
import resource
import shutil
import subprocess
import sys

import pytest

from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import Study, questions

# Runs a command, and kills it at the last moment before its file would be in place.
KILLED = """
import os, pathlib, signal, sys
from medqa_pipeline.cli import main
replace = pathlib.Path.replace
pathlib.Path.replace = lambda self, to: (
    os.kill(os.getpid(), signal.SIGKILL) if to.stem == "out" else replace(self, to)
)
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("ran"))
    study.write_questions(questions(20))
    study.configure()
    assert study.medqa("run").status == 0
    return study


@pytest.mark.parametrize("command", ["bundle -o out.zip", "review --suspicion 0 -o out.xlsx"])
def test_a_killed_command_leaves_nothing_behind(ran, command):
    before = set(ran.folder.iterdir())
    done = subprocess.run([sys.executable, "-c", KILLED, *command.split()], cwd=ran.folder, capture_output=True)
    assert done.returncode == -9, done
    assert set(ran.folder.iterdir()) == before
    assert not (ran.data / "derived/bundle").exists()


@pytest.mark.parametrize("name", ["scores.csv", "scores.jsonl", "scores.parquet", "leaderboard.parquet", "summary.tex"])
def test_an_export_without_room_names_its_file_and_keeps_the_old_one(ran, tmp_path, name):
    out, limits = tmp_path / name, resource.getrlimit(resource.RLIMIT_FSIZE)
    out.write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        said = ran.medqa("export", out.stem, "-o", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert said.status == 1
    assert f"{out} was not written" in said.text
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {out: "old"}


@pytest.mark.parametrize("command", ["report -o out.html", "bundle -o out.zip"])
def test_a_read_only_study_is_reported_and_bundled(ran, tmp_path, command):
    study, temporary = shutil.copytree(ran.folder, tmp_path / "study"), tmp_path / "tmp"
    temporary.mkdir()
    subprocess.run(["chmod", "-R", "a-w", study], check=True)
    # Root may write anywhere, unless it gives that right up.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    arguments = [*as_user, sys.executable, "-m", "medqa_pipeline", *command.split(), "--config", study / "medqa.toml"]
    environment = os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(ROOT)}
    done = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", study], check=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / command.split()[-1]).stat().st_size > 1000
    assert list(temporary.iterdir()) == []
