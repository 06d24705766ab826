"""After any sequence of changes, a run publishes what a rebuild from nothing does, and asks only what is new.

MEDQA_TEST_SEEDS=20 tries twenty sequences.
"""

import hashlib
import json
import os
import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest

import medqa_pipeline
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.providers.base import LocalResult
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.storage import journal
from medqa_pipeline_tests.study import OPTIONS, Study, picture, questions, served

TABLES = {
    "scores": "* EXCLUDE (latency, asked_at, run_id)",
    **dict.fromkeys(("items", "images", "metrics", "comparisons", "item_stats", "corrections"), "*"),
}
CHANGES = ("question", "key", "image", "corpus", "prompt", "setting", "weights", "correction", "name", "merge", "clock")


def letter_for(content):
    """A reply that changes with anything that is sent."""
    return "ABCD"[hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()[0] % 4]


class Lab:
    """A study with a served model, one with a corpus and one with weights. Each change may undo an earlier one."""

    def __init__(self, folder, server, seed):
        self.study, self.server, self.rng = Study(folder / "study"), server, random.Random(seed)
        self.rows = questions(5, image=lambda n: "" if n else "scan.png")
        self.names, self.exam, self.system = {"exam": "exam", "m": "m"}, {}, {}
        self.hours_ahead, self.merged = 0, {}
        for change in (self.image, self.corpus, self.weights, self.correction):
            change()

    def pick(self, count=3):
        return self.rng.randrange(count)

    def question(self):
        number = self.pick(len(self.rows) + 1)
        self.rows += questions(number + 1, image=lambda n: "")[len(self.rows) :]
        self.rows[number]["question"] = f"Case {number}: {self.rng.choice(['which', 'what', 'why'])} is it?"

    def key(self):
        self.rng.choice(self.rows)["answer"] = "ABCD"[self.pick(4)]

    def image(self):
        self.study.write("scan.png", picture(self.pick()))

    def corpus(self):
        self.study.write("notes/a.txt", f"{OPTIONS[self.pick()]} is the case {self.pick()}.")

    def prompt(self):
        self.exam = self.rng.choice([{}, {"prompt": "reasoning-v1"}, {"prompt": "{question}\n{options}"}])

    def setting(self):
        self.system = self.rng.choice([{}, {"system": "Be brief."}, {"temperature": 0.5}])

    def weights(self):
        self.study.write("weights/config.json", "{}")
        self.study.write("weights/model.safetensors", str(self.pick()))

    def correction(self):
        self.excluded = f"q{self.pick()}"
        self.study.write("verdicts.csv", f"benchmark,item,verdict\n{self.names['exam']},{self.excluded},exclude\n")

    def name(self):
        kind = self.rng.choice(list(self.names))
        self.names[kind] = f"{kind}-{self.pick(100)}"

    def clock(self):
        self.hours_ahead = self.rng.choice([-30, 2, 30])

    def merge(self):
        """A co-author's study of other questions."""
        name = f"theirs-{len(self.merged)}"
        other = Study(self.study.folder.with_name(name))
        other.write_questions(questions(2, question=lambda n: f"Case {n} of {name}?"))
        other.configure(
            {"coauthor": served(self.server, model="c")}, {name: {"format": "table", "source": "questions.csv"}}
        )
        other.steps()
        assert other.medqa("bundle", "-o", other.folder / "b.zip").status == 0
        self.write()
        self.merged[name] = self.study.medqa("merge", other.folder / "b.zip").status
        self.server.take()

    def write(self):
        models = {
            self.names["m"]: served(self.server, **self.system),
            "reader": served(self.server, model="reader", corpus="notes", passages=1),
            "local": {"provider": "transformers", "model": "weights", "conditions": ["without_image"]},
        }
        exam = {"format": "table", "source": "questions.csv", "corrections": "verdicts.csv"} | self.exam
        self.study.write_questions(self.rows)
        self.study.configure(models, {self.names["exam"]: exam})


def tables(study, where="true"):
    with medqa_pipeline.connect(study.config) as connection:
        return {
            name: connection.execute(f"SELECT {columns} FROM {name} WHERE {where} ORDER BY ALL").fetchall()
            for name, columns in TABLES.items()
        }


@pytest.mark.parametrize("seed", range(int(os.environ.get("MEDQA_TEST_SEEDS", 1))))
def test_every_run_publishes_what_a_rebuild_does_and_asks_only_what_is_new(tmp_path, server, monkeypatch, seed):
    lab, answered_here = Lab(tmp_path, server, seed), []

    def answer(self, requests, image):
        for request in requests:
            answered_here.append(request.sha256)
            yield LocalResult(request, Reply(letter_for(request.content)))

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(UTC) + timedelta(hours=lab.hours_ahead)

    monkeypatch.setattr(TransformersProvider, "answer", answer)
    monkeypatch.setattr(journal, "datetime", Clock)
    server.answer = lambda asked: letter_for(asked.body)
    study, paid = lab.study, set()

    def requests_made():
        made = [*(json.dumps(asked.body, sort_keys=True) for asked in server.take()), *answered_here]
        answered_here.clear()
        return made

    for number, change in enumerate(["clock", *lab.rng.sample(CHANGES, len(CHANGES))]):
        getattr(lab, change)()
        lab.write()
        assert study.medqa("run").status == 0, change
        made, published = requests_made(), tables(study)

        rebuilt = Study(tmp_path / f"rebuilt-{number}", draws_report=False)
        shutil.copytree(study.folder, rebuilt.folder, ignore=shutil.ignore_patterns("derived", "dagster", "*.duckdb"))
        assert rebuilt.publish() == []
        assert tables(rebuilt) == published, change

        # A study that has never seen anything else shows what is right today, and which requests that takes.
        shutil.rmtree(rebuilt.data)
        rebuilt.write("verdicts.csv", f"item,verdict\n{lab.excluded},exclude\n")
        assert rebuilt.steps() == []
        needed, own = requests_made(), f"benchmark = '{lab.names['exam']}'"
        fresh, kept = tables(rebuilt, own), tables(study, own)
        assert fresh["scores"] == kept["scores"], change
        assert fresh["metrics"] == kept["metrics"], change
        assert sorted(made) == sorted(set(needed) - paid), change
        paid.update(made)
    assert list(lab.merged.values()) == [0]
