"""A server that goes away, and a run that is told to stop."""

import asyncio
import resource
import signal
import threading
import time

import pytest

from medqa_pipeline.asking import sender
from medqa_pipeline_tests.servers import ModelServer, failure
from medqa_pipeline_tests.study import key_of, questions, served


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(sender, "backoff", lambda attempt, rate_limited: 0.02)


def test_a_server_that_is_stopped_and_started_again_is_waited_for(study, capsys):
    half = threading.Event()

    def answer(asked):
        if asked.number == 20:
            half.set()
        return asyncio.sleep(0.05, key_of(asked.number))

    def restart():
        half.wait(120)
        server.__exit__()
        time.sleep(1)
        server.__enter__()

    study.write_questions(questions(80))
    with ModelServer(answer) as server:
        study.configure({"m": served(server, concurrency=4, max_retries=1)})
        (thread := threading.Thread(target=restart)).start()
        errors = study.steps()
        thread.join()
    assert errors == []
    assert study.outcomes() == {"correct": 80}
    printed = capsys.readouterr().out
    assert "Waiting up to" in printed
    assert "the server is back" in printed


@pytest.mark.parametrize(("status", "items"), [(503, 14), (503, 60), (500, 60)])
def test_a_server_that_fails_everything_for_a_while_loses_no_item(study, server, status, items):
    server.answer = lambda asked: failure(status) if 10 < len(server.asked) < 45 else key_of(asked.number)
    study.write_questions(questions(items))
    study.configure({"m": served(server, concurrency=1)})
    assert study.steps() == []
    assert study.outcomes() == {"correct": items}


def test_patience_ends(study, server):
    server.answer = lambda asked: failure(503) if len(server.asked) > 10 else key_of(asked.number)
    study.write_questions(questions(60))
    study.configure({"m": served(server, concurrency=1, patience=0.5)})
    assert "raise `patience`" in study.steps()[0]
    assert study.metric() == 1
    assert study.metric(column="n") == 10


@pytest.mark.services
def test_a_terminated_run_stores_the_replies_in_flight_and_says_how_far_it_got(study, server):
    def answer(asked):
        if len(server.asked) == 4:
            process.send_signal(signal.SIGTERM)
        return asyncio.sleep(6, key_of(asked.number))

    server.answer = answer
    study.write_questions(questions(20))
    study.configure({"m": served(server, concurrency=4)})
    process = study.start("run")
    assert "with 4 of 20 replies stored" in process.communicate(timeout=300)[0]
    assert process.returncode == 130
    assert study.outcomes() == {"correct": 4, "not_asked": 16}


@pytest.mark.services
def test_eight_models_run_with_few_open_files_allowed(study, server):
    server.answer = lambda asked: asyncio.sleep(1, "A")
    study.write_questions(questions(16))
    study.configure({f"m{n}": served(server, model=f"m{n}") for n in range(8)})
    limit = 256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    process = study.start("run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0, printed
    assert len(server.asked) == 8 * 16, printed
