"""Runs that are killed, interrupted or made side by side."""

import asyncio
import multiprocessing
import random
import signal
import threading

import pytest

from medqa_pipeline_tests.study import Study, key_of, questions, served

SCORES = "SELECT item_id, reply, outcome, request_sha256 FROM scores ORDER BY item_id"
IN_FLIGHT = 4


def steps_in(folder):
    Study(folder).steps()


@pytest.fixture(scope="module")
def processes():
    """Real processes that start in a moment, since their imports are done once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "medqa_pipeline.asking.sender"])
    return context


def test_twenty_kills_change_no_score_and_repeat_only_what_was_in_flight(tmp_path, server, processes):
    calm, killed = Study(tmp_path / "calm"), Study(tmp_path / "killed")
    rng, reached, kill_at = random.Random(0), threading.Event(), 0

    def answer(asked):
        if len(server.asked) >= kill_at:
            reached.set()
        return asyncio.sleep(asked.number % 5 / 100, key_of(asked.number // 2))

    server.answer = answer
    for study in (calm, killed):
        study.write_questions(questions(400))
        study.configure({"m": served(server, concurrency=IN_FLIGHT)})
    calm.steps()
    server.take()
    killed.check()
    for kill in range(20):
        kill_at = len(server.asked) + rng.randint(1, 15)
        reached.clear()
        process = processes.Process(target=steps_in, args=(killed.folder,))
        process.start()
        # Most kills fall among the requests; every fourth falls on what comes before them.
        assert kill % 4 == 0 or reached.wait(60)
        process.join(rng.uniform(0, 0.02 if kill % 4 else 0.3))
        process.kill()
        process.join()
    assert killed.steps() == []
    assert killed.sql(SCORES) == calm.sql(SCORES)
    assert 400 < len(server.asked) <= 400 + 20 * IN_FLIGHT
    assert killed.medqa("verify").status == 0


def test_two_runs_on_one_folder_pay_once_and_both_are_published(study, server, processes):
    server.answer = lambda asked: asyncio.sleep(0.05, "A")
    study.write_questions(questions(60))
    folders = [study.folder / name for name in ("one", "two")]
    for folder in folders:
        models = {"shared": served(server, concurrency=2), folder.name: served(server, model=folder.name)}
        Study(folder).configure(models, exam={"source": "../questions.csv"}, data_dir="../data")
    Study(folders[0]).check()
    both = [processes.Process(target=steps_in, args=(folder,)) for folder in folders]
    for process in both:
        process.start()
    for process in both:
        process.join()
    assert [process.exitcode for process in both] == [0, 0]
    assert len(server.asked) == 3 * 60
    counts = "SELECT model, count(reply) FROM scores GROUP BY 1 ORDER BY 1"
    assert Study(folders[0]).sql(counts) == [("one", 60), ("shared", 60), ("two", 60)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_every_reply_that_was_on_its_way(study, server, number):
    reached = threading.Event()

    def answer(asked):
        if len(server.asked) == 10:
            reached.set()
        return asyncio.sleep(0.2, "A")

    server.answer = answer
    study.write_questions(questions(200))
    study.configure({"m": served(server, concurrency=IN_FLIGHT)})
    study.check()
    with study.start("run") as process:
        assert reached.wait(120)
        process.send_signal(number)
        text = process.communicate()[0]
    assert process.returncode == 130, text
    assert "Interrupted" in text, text
    assert "Traceback" not in text, text
    assert len(server.asked) < 100
    server.answer = lambda asked: "A"
    assert study.steps() == []
    assert len(server.asked) == 200


def test_an_unchanged_run_loads_neither_great_expectations_nor_torch(study, monkeypatch):
    study.write_questions(questions(4))
    study.configure()
    study.steps()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {
        command: {line.rpartition("|")[2].strip() for line in study.start(command).communicate()[0].splitlines()}
        for command in ("run", "results")
    }
    assert imported["run"] & {"dagster", "great_expectations", "torch"} == {"dagster"}
    assert imported["results"] & {"duckdb", "dagster", "pandas", "scipy"} == {"duckdb"}
