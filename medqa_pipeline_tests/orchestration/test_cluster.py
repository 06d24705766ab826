"""Real Celery workers, with a Redis and a PostgreSQL that these tests start for themselves."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path

import pytest

from medqa_pipeline_tests.conftest import require
from medqa_pipeline_tests.dagster_ui import ui_of
from medqa_pipeline_tests.orchestration import week
from medqa_pipeline_tests.servers import free_port
from medqa_pipeline_tests.services import eventually, running
from medqa_pipeline_tests.study import Study, key_of, questions, served

pytestmark = pytest.mark.services
IN_FLIGHT = 4


@pytest.fixture(scope="module", autouse=True)
def _services(tmp_path_factory):
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    require(initdb and shutil.which("redis-server"), "PostgreSQL and Redis are not installed")
    require(find_spec("dagster_celery"), "the extra `cluster` is not installed")
    logs, redis_port, postgres_port = tmp_path_factory.mktemp("services"), free_port(), free_port()
    programs = Path(initdb).resolve().parent
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        # PostgreSQL refuses to run as root.
        owner = {"user": "postgres", "cwd": folder} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, "postgres")
        subprocess.run(
            [initdb, "-A", "trust", "-U", "medqa", "-E", "UTF8", folder], check=True, capture_output=True, **owner
        )
        postgres = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", postgres_port, "-k", folder, "-F"]
        redis = [
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            redis_port,
            "--save",
            "",
            "--requirepass",
            "hush-hush",
        ]
        with running(postgres, logs / "postgres", postgres_port, **owner), running(redis, logs / "redis", redis_port):
            eventually(lambda: "ready to accept" in (logs / "postgres").read_text())
            patch.setenv("MEDQA_BROKER_URL", f"redis://:hush-hush@127.0.0.1:{redis_port}/0")
            patch.setenv("MEDQA_POSTGRES_URL", f"postgresql://medqa:hush-hush@127.0.0.1:{postgres_port}/postgres")
            yield


@contextlib.contextmanager
def workers(study, *queues, count=2):
    command = [sys.executable, "-m", "medqa_pipeline", "worker", *(f"--queue={queue}" for queue in queues)]
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(running(command, study.folder / f"worker-{n}.log", cwd=study.folder))
            for n in range(count)
        ]


def tables(study):
    columns = {"items": "*", "metrics": "*", "scores": "* EXCLUDE (latency, asked_at, run_id)"}
    return {name: study.sql(f"SELECT {chosen} FROM {name}") for name, chosen in columns.items()}


def test_two_workers_give_the_same_tables_even_if_one_is_killed_midway(tmp_path, server):
    here, cluster = Study(tmp_path / "here"), Study(tmp_path / "cluster")
    for study in (here, cluster):
        study.write_questions(questions(200))
    here.configure({"m": served(server)})
    server.answer = lambda asked: key_of(asked.number // 2)
    assert here.steps() == []
    server.take()

    model = served(server, concurrency=IN_FLIGHT, queue="gpu")
    cluster.configure({"m": model}, executor="celery", cluster={"shards": 2, "worker_timeout": 15})
    both_busy, release = threading.Event(), threading.Event()
    held = []

    async def answer(asked):
        """Holds requests from the twentieth on, until more are held than one worker can have in flight."""
        if len(server.asked) > 20 and not release.is_set():
            held.append(asked)
            if len(held) == 2 * IN_FLIGHT:
                both_busy.set()
            while not release.is_set():
                await asyncio.sleep(0.05)
        return key_of(asked.number // 2)

    server.answer = answer
    with workers(cluster, "dagster", "gpu") as (doomed, _), cluster.start("run") as run:
        try:
            eventually(lambda: both_busy.is_set() or run.poll() is not None)
            assert both_busy.is_set(), run.stdout.read()
        finally:
            doomed.kill()
            release.set()
        text = run.communicate(timeout=300)[0]
        assert run.returncode == 0, text
        assert "A worker fell silent" in text, text
        assert "0 new replies" in cluster.medqa("run").text
    assert len(server.asked) == 200 + IN_FLIGHT
    assert tables(cluster) == tables(here)
    assert [path for path in cluster.data.rglob("*") if path.is_file() and b"hush-hush" in path.read_bytes()] == []


def test_workers_run_a_job_from_the_ui_and_follow_an_edited_configuration(study, server):
    week.prepare(study, server, executor="celery", cluster={"shards": 1})
    with workers(study, "dagster", count=1), ui_of(study) as ui:
        assert ui.ended(ui.launch("trial", benchmarks=["two"])) == "SUCCESS"
        assert len(server.take()) == 4
        assert ui.stale() == []
        study.write("medqa.toml", study.config.read_text().replace('"model" = "m"', '"model" = "edited"'))
        assert ui.ended(ui.launch("trial", benchmarks=["two"])) == "SUCCESS"
    assert [asked.body["model"] for asked in server.asked] == ["edited"] * 4


def test_a_run_without_workers_ends_by_its_timeout(study):
    study.write_questions(questions(2))
    study.configure(executor="celery", cluster={"worker_timeout": 2})
    said = study.medqa("run")
    assert said.status == 1, said.text
    assert "no worker of the queue dagster has run this step for 2 s" in said.text, said.text
