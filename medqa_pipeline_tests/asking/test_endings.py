"""Replies that did not finish, and replies that are not all of one model."""

import json
import shutil
from contextlib import closing

from medqa_pipeline.storage import journal
from medqa_pipeline_tests.servers import completion
from medqa_pipeline_tests.study import key_of, questions, served


def test_replies_that_the_first_release_took_for_finished_are_read_anew(study, server, capsys):
    server.answer = lambda asked: key_of(asked.number)
    study.write_questions(questions(4))
    study.configure({"m": served(server)})
    study.steps()
    [path] = study.data.glob("archive/replies/*/*")
    bodies = {"A": completion("A", "abort"), "B": completion(None, None), "C": completion("", "model_length")}
    with closing(journal.Journal(path.parent)) as released:
        for _, _, record in journal.read(path):
            del record["reply"]["unfinished"], record["reply"]["cache_write_tokens"], record["asker"], record["batch"]
            if body := bodies.get(record["reply"]["text"]):
                record["body"], record["reply"]["text"] = (
                    json.dumps(body),
                    body["choices"][0]["message"]["content"] or "",
                )
            released.append(record)
    path.unlink()
    shutil.rmtree(study.data / "derived")
    server.take()
    study.walk(lambda node: not node.model)
    assert study.outcomes() == {"failed": 2, "truncated": 1, "correct": 1}
    assert study.steps() == []
    assert sorted(asked.number for asked in server.asked) == [0, 1]
    assert study.outcomes() == {"truncated": 1, "correct": 3}
    assert '2 of its stored replies did not finish ("abort", "none")' in capsys.readouterr().out


def test_an_unknown_finish_reason_stops_the_model_and_once_declared_costs_nothing_again(study, server):
    server.answer = lambda asked: completion(key_of(asked.number), "done")
    study.write_questions(questions(20))
    study.configure({"m": served(server, concurrency=1)})
    assert 'normal_finish_reasons = ["done"]' in study.steps()[0]
    assert study.outcomes() == {"failed": 5, "not_asked": 15}
    study.configure({"m": served(server, normal_finish_reasons=["done"])})
    assert study.steps() == []
    assert study.outcomes() == {"correct": 20}
    assert len(server.asked) == 20
    study.configure({"m": served(server, normal_finish_reasons=["abort"])})
    assert '"abort" is known not to be a normal end' in study.medqa("run").text


def test_replies_under_two_model_names_are_flagged_everywhere(study, server):
    server.answer = lambda asked: completion("A", model="weights-1" if len(server.asked) <= 10 else "weights-2")
    study.write_questions(questions(16))
    study.configure({"m": served(server)})
    study.steps(limit=10)
    flagged = "SELECT rows FROM checks WHERE name = 'one_served_model' AND NOT passed"
    assert study.sql(flagged) == []
    said = study.medqa("run")
    assert study.sql(flagged) == [(["weights-1: 10 of the replies", "weights-2: 6 of the replies"],)]
    assert "2 model names (weights-1, weights-2)" in said.text
    assert "2 model names (weights-1, weights-2)" in (study.data / "report.html").read_text()
