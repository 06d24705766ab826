import shutil

import pytest

from medqa_pipeline_tests.servers import Webhook, completion, failure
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
    assert len(server.take()) == 4 * 20
    assert len(panel) == 20
    assert exam.steps(label="n1") == []
    assert server.asked == []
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
    assert exam.steps(label="n2") == []
    assert verdicts(exam)[1][1] == "stable"


def test_drift_fails_the_night_until_it_is_accepted_and_history_stays(exam, server, monkeypatch):
    exam.configure({"m": served(server)}, nightly={"panel": 20, "webhook_env": "HOOK"})
    exam.steps(label="n1")
    server.answer = lambda asked: key_of(asked.number + 1)
    with Webhook() as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/secret")
        said = exam.medqa("nightly", "--label", "n2")
    assert said.status == 1
    assert "n2: m on exam is drifted: 100.0% of answers changed" in said.text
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


@pytest.fixture
def drifted(exam, server):
    """The model changed all its answers on the night n2."""
    exam.steps()
    exam.steps(label="n1")
    server.answer = lambda asked: key_of(asked.number + 1)
    assert "m drifted on n2" in exam.steps(label="n2")[0]
    server.take()
    return exam


@pytest.fixture
def hook(monkeypatch):
    with Webhook() as running:
        monkeypatch.setenv("HOOK", running.url)
        yield running


@pytest.mark.parametrize(("benchmark", "model"), [("exam", "renamed"), ("renamed", "m"), ("other", "renamed")])
def test_a_renamed_section_keeps_its_nights_and_its_alarm(drifted, server, benchmark, model):
    table = {"format": "table", "source": "questions.csv"}
    drifted.configure({model: served(server), "longest": LONGEST}, {benchmark: table}, nightly={"panel": 20})
    assert f"{model} drifted on n3" in drifted.steps(label="n3")[0]
    assert len(server.asked) == 20
    assert drifted.sql("SELECT benchmark, model, count(*) FROM drift GROUP BY ALL") == [(benchmark, model, 3)]
    assert drifted.sql("SELECT DISTINCT benchmark, model FROM scores WHERE model <> 'longest'") == [(benchmark, model)]


def test_a_section_that_changes_as_it_is_renamed_is_another_model(drifted, server):
    drifted.configure({"warm": served(server, temperature=1)}, nightly={"panel": 20})
    assert "nothing to ask" in drifted.medqa("nightly").text
    assert server.asked == []


def test_reworded_questions_never_clear_an_alarm(drifted):
    drifted.write_questions(questions(60, question=lambda n: f"Case {n}: what is it?"))
    for label in ("n3", "n4"):
        assert "m drifted on n2" in drifted.steps(label=label)[0]
    assert [verdict for _, verdict, _ in verdicts(drifted)] == ["stable", "drifted", "inconclusive", "inconclusive"]


def test_a_night_is_never_compared_with_itself(exam):
    exam.steps(label="n1")
    exam.write_questions(questions(60, question=lambda n: f"Case {n}: what is it?"))
    exam.steps(label="n2")
    exam.steps(label="n3")
    assert [verdict for _, verdict, _ in verdicts(exam)] == ["stable", "inconclusive", "stable"]


def test_accepting_says_what_the_next_night_costs_and_clears_the_report(drifted, server):
    assert ">drifted</span></a>" in (drifted.data / "report.html").read_text()
    assert "costs 4 panels of 20 items" in drifted.medqa("accept").text
    assert ">drifted</span></a>" not in (drifted.data / "report.html").read_text()
    assert "nothing to accept" in drifted.medqa("accept").text
    drifted.steps(label="n3")
    assert len(server.asked) == 4 * 20


def test_the_webhook_tells_of_every_drift_and_failure_and_quotes_no_server(exam, server, hook):
    models = {name: served(server, model=name) for name in ("a", "b", "c")}
    exam.configure(models, nightly={"panel": 20, "webhook_env": "HOOK"})
    exam.steps(label="n1")
    changed = {"a": "A", "b": completion("B", model="Ann, 41")}
    server.answer = lambda asked: changed.get(asked.body["model"]) or failure(401, message="Ann, 41")
    assert exam.medqa("nightly", "--label", "n2").status == 1
    [text] = hook.texts
    for line in (
        "a drifted on n2",
        "b drifted on n2",
        "replies/c: the server refused the API key",
        "c was inconclusive",
    ):
        assert line in text
    assert "Ann" not in text


@pytest.mark.parametrize("fault", ["unknown = 1", "[broken", 'data_dir = "questions.csv/data"'])
def test_the_webhook_is_called_when_a_night_cannot_start(exam, server, hook, fault):
    exam.configure({"m": served(server)}, nightly={"webhook_env": "HOOK"})
    exam.write("medqa.toml", exam.config.read_text() + fault)
    assert exam.medqa("nightly").status == 2
    assert ["it could not be run" in text for text in hook.texts] == [True]
