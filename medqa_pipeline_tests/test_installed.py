"""The package as pip installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.dagster_ui import Ui
from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.services import running

pytestmark = pytest.mark.services


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_built_from_a_git_url_runs_the_demo_and_the_ui(tmp_path):
    repository, site, elsewhere, port = tmp_path / "repository", tmp_path / "site", tmp_path / "elsewhere", free_port()
    shutil.copytree(ROOT / "medqa_pipeline", repository / "medqa_pipeline")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "All"]):
        output("git", *step, cwd=repository)
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, f"git+{repository.as_uri()}")

    elsewhere.mkdir()
    installed = {"cwd": elsewhere, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = output(sys.executable, "-c", "import medqa_pipeline; print(medqa_pipeline.__file__)", **installed)
    assert Path(where.strip()).is_relative_to(site)
    assert "demo-medweave: 12 items" in output(site / "bin/medqa", "demo", **installed)
    assert "<svg" in (elsewhere / "data/demo/report.html").read_text("utf-8")
    with running([site / "bin/medqa", "ui", "--port", port], tmp_path / "ui.log", port, **installed):
        assets = Ui(port).ask("{ assetNodes { assetKey { path } } }")
    assert {"assetKey": {"path": ["demo-head-qa", "scores"]}} in assets
