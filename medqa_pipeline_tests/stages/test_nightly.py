import shutil

import pytest
from aiohttp import web

from medqa_pipeline_tests.servers import Loopback, failure
from medqa_pipeline_tests.study import LONGEST, key_of, questions, served


@pytest.fixture
def exam(study, server):
    server.answer = lambda asked: key_of(asked.number)
    study.write_questions(questions(60))
    study.configure({"m": served(server), "longest": LONGEST}, nightly={"panel": 20})
    return study


def verdicts(study):
    return study.sql("SELECT draw, verdict, baseline FROM drift ORDER BY draw")


def test_the_first_night_draws_the_repeats_and_later_nights_only_the_same_panel(exam, server):
    exam.steps()
    server.take()
    assert exam.steps(label="n1") == []
    panel = {asked.number for asked in server.asked}
    assert (len(server.take()), len(panel)) == (4 * 20, 20)
    assert (exam.steps(label="n1"), server.asked) == ([], [])
    exam.write_questions(questions(90))
    exam.steps(label="n2")
    assert sorted(asked.number for asked in server.asked) == sorted([*panel, *range(60, 90)])
    assert verdicts(exam) == [("n1", "stable", "main"), ("n2", "stable", "main")]
    assert exam.sql("SELECT DISTINCT model FROM scores WHERE draw <> 'main'") == [("m",)]


def test_a_trial_never_grows_overnight_but_its_panel_grows_with_the_selection(exam, server):
    exam.steps(limit=8)
    trial = {asked.number for asked in server.take()}
    exam.steps(label="n1")
    assert {asked.number for asked in server.take()} == trial
    exam.steps()
    exam.steps(label="n2")
    assert exam.sql("SELECT n FROM drift ORDER BY draw") == [(8,), (20,)]


def test_an_outage_is_inconclusive_and_its_label_resumes(exam, server):
    exam.steps(label="n1")
    answer, server.answer = server.answer, lambda asked: failure(503)
    assert exam.steps(label="n2")
    assert verdicts(exam)[1][:2] == ("n2", "inconclusive")
    server.answer = answer
    assert exam.steps(label="n2") == []
    assert verdicts(exam)[1:] == [("n2", "stable", "main")]


def test_a_nights_budget_holds_however_often_it_is_run(exam, server):
    exam.steps()
    server.take()
    exam.configure({"m": served(server, max_requests=30)}, nightly={"panel": 20})
    for label, total in (("n1", 30), ("n1", 30), ("n2", 60)):
        exam.steps(label=label)
        assert len(server.asked) == total


def test_a_corrected_key_is_not_drift(exam):
    exam.steps(label="n1")
    exam.write_questions(questions(60, answer=lambda n: "A"))
    assert (exam.steps(label="n2"), verdicts(exam)[1][1]) == ([], "stable")


class Webhook(Loopback):
    def __init__(self):
        self.texts = []

    async def handle(self, request):
        self.texts.append((await request.json())["text"])
        return web.Response()


def test_drift_fails_the_night_until_it_is_accepted_and_history_stays(exam, server, monkeypatch):
    exam.configure({"m": served(server)}, nightly={"panel": 20, "webhook_env": "HOOK"})
    exam.steps(label="n1")
    server.answer = lambda asked: key_of(asked.number + 1)
    with Webhook() as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/secret")
        said = exam.medqa("nightly", "--label", "n2")
    assert (said.status, "n2: m on exam is drifted: 100.0% of answers changed" in said.text) == (1, True)
    assert ["m drifted on n2" in text for text in hook.texts] == [True]
    assert exam.steps() == []
    assert "n2 is now the baseline of m on exam" in exam.medqa("accept").text
    assert exam.medqa("accept").status == 2
    shutil.rmtree(exam.data / "derived")
    assert exam.steps(label="n3") == []
    assert verdicts(exam) == [("n1", "stable", "main"), ("n2", "drifted", "main"), ("n3", "stable", "n2")]


def test_a_night_leaves_alone_what_the_user_never_ran(exam, server):
    exam.steps(limit=8)
    table = {"format": "table", "source": "questions.csv"}
    exam.configure({"m": served(server), "new": served(server, model="dear")}, {"exam": table, "big": table})
    assert exam.medqa("nightly").status == 0
    assert {asked.body["model"] for asked in server.asked} == {"m"}
    assert exam.sql("SELECT benchmark FROM benchmarks") == [("exam",)]
    assert exam.sql("SELECT try_cast(draw AS DATE) IS NOT NULL FROM drift") == [(True,)]
