"""What is published is never stale, needs no source, and costs what has changed."""

import os
import shutil

import duckdb
import pytest

from medqa_pipeline.pipeline.cache import cache_key
from medqa_pipeline.storage import journal, publishing
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import LONGEST, Study, picture, questions, served

SCORES = "SELECT benchmark, model, item_id, outcome, request_sha256 FROM scores ORDER BY ALL"


def test_replies_to_other_settings_are_never_published_under_the_new_ones(study, server):
    study.write("a.png", picture())
    study.write_questions(questions(2, image=lambda n: "a.png"))
    study.configure({"m": served(server)})
    study.steps()
    study.configure({"m": served(server, max_image_side=16)})
    assert study.publish() == []
    assert study.outcomes() == {"not_asked": 2}
    study.configure({"renamed": served(server, timeout=5)})
    assert study.publish() == []
    assert study.outcomes("model = 'renamed'") == {"correct": 1, "incorrect": 1}


def test_flipping_a_setting_that_only_images_feel_asks_again(study, server, monkeypatch):
    from medqa_pipeline.core.replies import Reply
    from medqa_pipeline.providers.base import LocalResult
    from medqa_pipeline.providers.local import TransformersProvider

    def answer(self, requests, *_):
        return (LocalResult(request, Reply("AB"[self.settings.image_splitting])) for request in requests)

    monkeypatch.setattr(TransformersProvider, "answer", answer)
    study.write("weights/config.json", "{}")
    study.write("weights/model.safetensors", "")
    study.write("a.png", picture())
    study.write_questions(questions(1, image=lambda n: "a.png"))
    for splits, letter in ((False, "A"), (True, "B")):
        study.configure({"m": {"provider": "transformers", "model": "weights", "image_splitting": splits}})
        assert study.steps() == []
        assert study.sql("SELECT reply FROM scores") == [(letter,)]


def test_the_report_follows_the_strata_even_after_a_publish_that_failed(study, monkeypatch):
    study.write_questions(questions(8, ward=lambda n: f"ward-{n % 2}", floor=lambda n: f"floor-{n % 2}"))
    study.configure(exam={"strata": ["ward"]})
    study.steps()
    study.configure(exam={"strata": ["floor"]})
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "_insert", lambda *_: 1 / 0)
        assert study.steps()
    assert "ward-1" in (study.data / "report.html").read_text()
    assert study.steps() == []
    assert ["ward-1" in (page := (study.data / "report.html").read_text()), "floor-1" in page] == [False, True]


def test_a_release_with_a_new_column_and_a_new_reader_publishes_in_an_old_folder(study, server, tmp_path_factory):
    study.write_questions(questions(4))
    study.configure({"m": served(server)})
    assert study.steps() == []
    assert len(server.take()) == 4
    release = tmp_path_factory.mktemp("release")
    package = shutil.copytree(ROOT / "medqa_pipeline", release / "medqa_pipeline")
    for file, old, new in (
        ("core/tables/scores.py", '    ("reply", ', '    ("novel", "VARCHAR", "New."),\n    ("reply", '),
        (
            "pipeline/scores.py",
            '    if not row["outcome"]:\n',
            '    if not row["outcome"]:\n                row["reply"] = "?"\n',
        ),
    ):
        assert old in (package / file).read_text()
        (package / file).write_text((package / file).read_text().replace(old, new, 1))
    with study.start("run", env=os.environ | {"PYTHONPATH": str(release)}) as process:
        assert process.wait() == 0, process.stdout.read()
    assert server.asked == []
    with duckdb.connect(study.data / "metrics.duckdb", read_only=True) as tables:
        assert tables.sql("SELECT DISTINCT outcome, novel FROM scores").fetchall() == [("no_answer", None)]
    # Tables of another layout are published anew as soon as they are read.
    assert study.outcomes() == {"correct": 1, "incorrect": 3}


@pytest.fixture
def sourced(tmp_path, server):
    """A study with a recorded model, a model with a corpus, and a judge."""
    study = Study(tmp_path / "study")
    study.write_questions(
        [*questions(3), dict.fromkeys("ABCD", "") | {"id": "o", "question": "Organ?", "answer": "liver"}]
    )
    study.write("notes.txt", "Asthma narrows the airways.")
    study.write("saved.csv", "item_id,reply\nq0,A\nq1,A\no,hepar\n")
    server.answer = lambda asked: "CORRECT" if asked.body["model"] == "judge" else "A"
    models = {"reader": served(server, corpus="notes.txt"), "judge": served(server, model="judge", benchmarks=[])}
    models |= {"saved": {"provider": "recorded", "files": {"without_image": "saved.csv"}}}
    study.configure(
        models | {"search": LONGEST | {"model": "retrieval", "corpus": "notes.txt"}}, exam={"judge": "judge"}
    )
    assert study.steps() == []
    server.take()
    return study


@pytest.mark.parametrize("kept", ["*", "archive inputs"])
def test_a_study_is_published_whole_at_another_path_and_without_its_sources(sourced, server, tmp_path, kept):
    judged = "SELECT model, judged_outcome FROM scores WHERE judge IS NOT NULL ORDER BY ALL"
    before = sourced.sql(SCORES), sourced.sql(judged)
    moved = Study(sourced.folder.rename(tmp_path / "moved"))
    if kept != "*":
        for path in [*moved.folder.glob("*.csv"), *moved.data.iterdir()]:
            if path.name not in kept.split():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        moved.write("notes.txt", "Quite another corpus.")
    assert moved.publish() == []
    assert server.asked == []
    assert moved.sql(SCORES) == before[0]
    assert moved.sql(judged) == before[1]
    assert ("saved", "correct") in before[1]


def test_results_that_cannot_be_rebuilt_fail_the_publish(sourced):
    shutil.rmtree(sourced.data / "archive/plans")
    said = sourced.medqa("publish")
    assert said.status == 1
    assert "exam: reader: " in said.text
    assert "`medqa run` writes it again" in said.text
    assert sourced.steps() == []


def test_what_a_killed_publish_left_is_swept_and_damage_is_rebuilt(study):
    study.write_questions(questions(4))
    study.configure()
    study.steps()
    before = study.sql(SCORES)
    study.write("data/.0123.tmp", "half")
    study.write("data/.0123.tmp.spill/block", "half")
    for file in (study.data / "metrics.duckdb", *study.data.rglob("scores.parquet")):
        status = file.stat()
        file.write_bytes(bytes(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert study.publish() == []
    assert study.sql(SCORES) == before
    assert list(study.data.glob(".*")) == []


def test_an_edited_question_scores_only_its_benchmark_and_reads_no_other_reply(study, server, monkeypatch):
    names = ("one", "two")
    for name in names:
        study.write_questions(questions(4, question=lambda n, name=name: f"Case {n} of {name}?"), f"{name}.csv")
    study.configure({"m": served(server)}, {name: {"format": "table", "source": f"{name}.csv"} for name in names})
    study.steps()
    first = study.run_id
    study.write("one.csv", (study.folder / "one.csv").read_text().replace("Case 2", "Case 22"))
    parsed, parse = [], journal.parse
    monkeypatch.setattr(journal, "parse", lambda line: parsed.append(line) or parse(line))
    study.steps()
    assert study.sql("SELECT DISTINCT asset, run_id FROM lineage WHERE asset LIKE '%/scores' ORDER BY 1") == [
        ("one/scores", study.run_id),
        ("two/scores", first),
    ]
    assert [sum(f"of {name}?".encode() in line for line in parsed) for name in names] == [4, 0]


@pytest.mark.parametrize("kind", ["weights", "corpus"])
def test_a_model_that_was_never_asked_does_not_get_the_replies_of_one_whose_path_ends_alike(
    study, server, monkeypatch, kind
):
    from medqa_pipeline.core.replies import Reply
    from medqa_pipeline.providers.base import LocalResult
    from medqa_pipeline.providers.local import TransformersProvider

    monkeypatch.setattr(
        TransformersProvider, "answer", lambda _, requests, __: (LocalResult(r, Reply("A")) for r in requests)
    )
    study.write_questions(questions(2))
    models = {}
    for name in ("base", "tuned"):
        for file in ("config.json", "model.safetensors", "notes.txt"):
            study.write(f"{name}/final/{file}", "{}" if "json" in file else name)
        local = {"provider": "transformers", "model": f"{name}/final"}
        models[name] = local if kind == "weights" else served(server, corpus=f"{name}/final/notes.txt")
    study.configure(models)
    study.walk(lambda asset: asset.model != "tuned" or not asset.benchmark)
    assert study.outcomes("model = 'tuned'") == {"not_asked": 2}
    study.configure({"base": models["tuned"]})
    assert study.publish() == []
    assert study.outcomes() == {"not_asked": 2}


def test_forgetting_a_model_takes_its_protocols_too(study, server):
    study.write_questions(questions(2))
    study.configure(
        {"m": served(server, protocols=["vote"]), "longest": LONGEST}, protocols={"vote": {"temperature": 1}}
    )
    study.steps()
    study.configure()
    assert study.medqa("forget", "m").status == 0
    assert study.sql("SELECT model FROM models") == [("longest",)]


def test_an_argument_that_states_no_cache_key_is_an_error():
    with pytest.raises(TypeError):
        cache_key([object()])


def test_a_torn_line_of_the_history_is_dropped_and_a_damaged_one_is_named(study):
    study.write_questions(questions(2))
    study.configure()
    study.steps()
    decisions = study.data / "archive/decisions.jsonl"
    decisions.write_bytes(decisions.read_bytes() + b'{"sha256":"12')
    assert study.steps() == []
    assert study.medqa("verify").status == 0
    decisions.write_bytes(decisions.read_bytes().replace(b"exam", b"exan", 1))
    assert "decisions.jsonl, line 2 is damaged" in study.medqa("publish").text
