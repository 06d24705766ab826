"""The real UI and daemon, in a real browser."""

import asyncio
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.services import (
    chromium,
    eventually,
    final_status,
    graphql,
    launch_from_ui,
    listening,
    running,
)
from medqa_pipeline_tests.study import Study, questions, served

pytestmark = pytest.mark.services
PATIENCE = 90_000


@contextmanager
def browsing(url):
    """A page that can reach nothing but the UI."""
    with chromium() as browser:
        page = browser.new_page(base_url=url, viewport={"width": 1600, "height": 1000})
        page.route(lambda address: not address.startswith((url, "blob:", "data:")), lambda route: route.abort())
        page.set_default_timeout(PATIENCE)
        yield page


def test_dagster_dev_in_the_checkout_shares_the_history_and_materializes_all(tmp_path):
    study, port = Study(tmp_path), free_port()
    for name in ("medqa.toml", "dagster.yaml", "workspace.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    assert study.medqa("run").status == 0
    [(from_terminal,)] = study.sql("SELECT run_id FROM runs")
    command = [Path(sys.executable).with_name("dagster"), "dev", "-w", "workspace.yaml", "-p", port]
    with running(command, tmp_path / "ui.log", port, cwd=tmp_path), browsing(f"http://127.0.0.1:{port}") as page:
        page.goto("/runs")
        expect(page.get_by_text(from_terminal[:8]).first).to_be_visible(timeout=PATIENCE)
        page.goto("/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        expect(page.get_by_text("Launched run")).to_be_visible(timeout=PATIENCE)
        eventually(lambda: len(study.sql("FROM runs")) == 2, 240)
        [(from_ui,)] = study.sql(f"SELECT run_id FROM runs WHERE run_id <> '{from_terminal}'")
        page.goto(f"/runs/{from_ui}")
        expect(page.get_by_text("Success", exact=True).first).to_be_visible(timeout=PATIENCE)
        page.goto("/assets/demo-head-qa/scores?view=lineage&lineageScope=upstream&lineageDepth=5")
        for upstream in ("snapshot", "items", "images", "longest"):
            expect(page.get_by_text(upstream, exact=True).first).to_be_visible(timeout=PATIENCE)


def test_the_daemon_fires_the_schedule_and_the_night_appears_in_drift(study, server):
    study.write_questions(questions(12))
    study.configure({"m": served(server)}, nightly={"enabled": True, "cron": "* * * * *", "timezone": "Asia/Tokyo"})
    assert study.steps(limit=8) == []
    port = free_port()
    with running(
        [sys.executable, "-m", "medqa_pipeline", "ui", "--port", port], study.folder / "ui.log", port, cwd=study.folder
    ):
        assert eventually(lambda: study.sql("SELECT verdict, n FROM drift"), 240)[0] == ("stable", 8)
    assert not listening(port)
    assert len({asked.number for asked in server.asked}) == 8


def test_a_run_that_is_terminated_in_the_ui_keeps_every_reply(study, server):
    study.write_questions(questions(400))
    study.configure({"m": served(server, concurrency=4)})
    server.answer, port = lambda asked: asyncio.sleep(0.5, "A"), free_port()
    ui = [sys.executable, "-m", "medqa_pipeline", "ui", "--port", port]
    with running(ui, study.folder / "ui.log", port, cwd=study.folder):
        run_id = launch_from_ui(port)
        eventually(lambda: len(server.asked) > 8)
        graphql(port, f'mutation {{ terminateRun(runId: "{run_id}") {{ __typename }} }}')
        assert final_status(port, run_id) == "CANCELED"
    assert len(server.asked) < 400
    server.answer = lambda asked: "A"
    assert (study.steps(), len(server.asked)) == ([], 400)
