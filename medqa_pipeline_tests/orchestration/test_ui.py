"""The real UI and daemon, in a real browser."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from playwright.sync_api import expect

from medqa_pipeline_tests.asking.vendor import Vendor
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.dagster_ui import Ui, ui_of
from medqa_pipeline_tests.orchestration import week
from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.services import (
    chromium,
    eventually,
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
    subprocess.run([sys.executable, "-m", "medqa_pipeline", "demo"], cwd=tmp_path, check=True)
    [(from_terminal,)] = study.sql("SELECT run_id FROM runs")
    command = [Path(sys.executable).with_name("dagster"), "dev", "-w", "workspace.yaml", "-p", port]
    with running(command, tmp_path / "ui.log", port, cwd=tmp_path), browsing(f"http://127.0.0.1:{port}") as page:
        assert Ui(port).stale() == []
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


def test_each_tick_of_a_day_asks_again_and_a_killed_run_ends_as_failed(study, server):
    study.write_questions(questions(12))
    study.configure({"m": served(server)}, nightly={"enabled": True, "cron": "* * * * *", "timezone": "Asia/Tokyo"})
    assert study.steps(limit=8) == []
    assert len(server.take()) == 8
    server.answer = lambda asked: asyncio.sleep(600)
    with study.start("run", "--model", "openai:other", "--base-url", server.url) as killed:
        eventually(lambda: server.asked)
        killed.kill()
    server.answer = lambda asked: "A" if sum(one.body["model"] == "m" for one in server.asked) <= 4 * 8 else "B"
    with ui_of(study) as ui:
        nights = "SELECT verdict, n FROM drift ORDER BY draw"
        eventually(lambda: len(study.sql(nights)) >= 2, 400)
        assert study.sql(nights)[:2] == [("stable", 8), ("drifted", 8)]
        [(run_id, [error])] = study.sql("SELECT run_id, errors FROM runs WHERE label IS NULL AND status = 'failed'")
        assert ui.ended(run_id) == "FAILURE"
        assert "its process died" in error
    assert not listening(ui.port)
    assert len({asked.number for asked in server.asked if asked.body["model"] == "m"}) == 8


def status_of(port, path, headers):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def test_both_servers_refuse_a_foreign_host_or_origin(study):
    study.write_questions(questions(1))
    study.configure()
    study.write("data/report.html", "a report")
    socket = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    socket |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Protocol": "graphql-ws"}
    hosts = ["example.test", "example.test:3000", "localhost.example.test", "127.0.0.1:1@example.test", ""]
    foreign = [*({"Host": host} for host in hosts), {"Origin": "http://example.test"}, {"Origin": "null"}]
    with ui_of(study) as ui:
        files = int((study.data / "dagster/files-port.json").read_text())
        for port, path, more, answered, refused in [
            (ui.port, "/graphql?query={version}", {}, 200, 403),
            (ui.port, "/graphql", socket, 101, 403),
            (ui.port, "/server_info", {}, 200, 403),
            (ui.port, "/runs", {}, 200, 403),
            (files, "/report.html", {}, 200, 404),
        ]:
            for local in ({}, {"Host": "localhost:8080", "Origin": "http://localhost:8080"}):
                assert status_of(port, path, more | local) == answered, (path, local)
            for headers in foreign:
                assert status_of(port, path, more | headers) == refused, (path, headers)
        assert ui.ended(ui.launch("evaluate")) == "SUCCESS"
    assert not listening(ui.port)


def test_a_sensor_collects_and_publishes_a_batch(study):
    with Vendor() as vendor:
        vendor.have_ended = False
        study.write_questions(questions(6))
        study.configure({"m": served(vendor, batch=True)})
        assert study.medqa("run", "--limit", "4").status == 0
        assert study.outcomes() == {"not_asked": 6}
        vendor.have_ended = True
        with ui_of(study):
            eventually(lambda: study.outcomes()["not_asked"] == 2, 240)
        assert len(vendor.batched) == 4
        assert vendor.asked == []


def test_a_first_week(study, server):
    week.prepare(study, server)
    with ui_of(study) as ui:
        week.try_it_out(ui, study, server)
        week.fail_and_recover(ui, study, server)
        week.terminate_and_watch(ui, study, server)
