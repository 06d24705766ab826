"""A co-author's bundle, added to a study that has results of its own."""

import hashlib
import json
import shutil
import zipfile

import pytest

from medqa_pipeline_tests.bundle.conftest import contents, stored
from medqa_pipeline_tests.servers import ModelServer
from medqa_pipeline_tests.study import Study, questions, served

REPLIES = "SELECT model, list(reply ORDER BY item_id) FROM scores GROUP BY 1 ORDER BY 1"
SAVED = {"provider": "recorded", "files": {"without_image": "saved.csv"}}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("coauthor"))
    study.write_questions(questions(3), "theirs.csv")
    study.write("saved.csv", "item_id,reply\nq0,D\n")
    with ModelServer(lambda asked: "B") as server:
        models = {"both": served(server, identity="lab"), "theirs": served(server, model="t"), "saved": SAVED}
        study.configure(models, exam={"source": "theirs.csv"})
        assert study.steps() == []
    assert study.medqa("bundle", "-o", study.folder / "b.zip").status == 0
    return study.folder / "b.zip"


def test_a_merge_fills_in_what_is_missing_and_our_replies_stand(study, server, bundle):
    study.write_questions(questions(3))
    study.configure({"both": served(server, identity="lab")})
    assert study.steps(limit=1) == []
    assert len(server.take()) == 1
    [(_, before)] = study.sql(REPLIES)
    said = study.medqa("merge", bundle)
    assert "Added models: saved, theirs" in said.text
    assert "1 replies differ, and yours stand" in said.text
    merged = [("both", [reply or "B" for reply in before]), ("saved", ["D", None, None]), ("theirs", ["B"] * 3)]
    assert study.steps() == []
    assert server.asked == []
    assert study.sql(REPLIES) == merged

    assert study.medqa("forget", "theirs").status == 0
    assert "theirs was forgotten on exam, and stays out" in study.medqa("merge", bundle).text
    assert study.sql(REPLIES) == merged[:2]
    assert study.medqa("forget", "--undo", "theirs").status == 0
    assert study.sql(REPLIES) == merged


def test_a_later_bundle_adds_what_is_new_and_one_that_comes_back_adds_nothing(study, bundle):
    coauthor = Study(bundle.parent)
    study.write("medqa.toml", "")
    assert coauthor.medqa("bundle", "--model", "saved", "-o", study.folder / "first.zip").status == 0
    assert "Added models: saved\n" in study.medqa("merge", study.folder / "first.zip").text
    assert "Added models: both, theirs\nAdded replies: 6" in study.medqa("merge", bundle).text
    assert study.medqa("bundle", "-o", study.folder / "back.zip").status == 0
    for own, file in ((study, bundle), (coauthor, study.folder / "back.zip")):
        before = stored(own)
        assert "The study had all of it already." in own.medqa("merge", file).text
        assert {path.parent.name for path in stored(own).keys() - before.keys()} == set()
    assert study.sql("FROM metrics ORDER BY ALL") == coauthor.sql("FROM metrics ORDER BY ALL")


def test_a_reviewer_with_the_configuration_and_no_source_gets_the_tables(study, bundle):
    shutil.copy(bundle.with_name("medqa.toml"), study.folder)
    assert "theirs.csv does not exist" in study.steps()[0]
    assert study.medqa("merge", bundle).status == 0
    assert study.sql(REPLIES) == Study(bundle.parent).sql(REPLIES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"rows": questions(3, answer=lambda n: "A")},
            "exam: its questions or keys differ in 2 of its items, such as q1",
        ),
        ({"rows": questions(4), "runs": False}, "exam: questions.csv is not the bundle's file"),
        ({"exam": {"prompt": "reasoning-v1"}}, "theirs: it was asked with another `prompt`"),
        ({"both": {"temperature": 1}}, "both: it differs in `temperature`"),
        ({"saved": "item_id,reply\nq0,A\n"}, "saved: its recorded files for exam differ"),
    ],
)
def test_a_name_for_two_different_things_is_refused(study, server, bundle, change, message):
    study.write_questions(change.get("rows", questions(3)))
    study.write("saved.csv", change.get("saved", "item_id,reply\nq0,D\n"))
    models = {"both": served(server, identity="lab", **change.get("both", {})), "saved": SAVED}
    study.configure(models, exam=change.get("exam"))
    study.walk(lambda node: change.get("runs", True) and node.benchmark)
    before, said = stored(study), study.medqa("merge", bundle)
    assert said.status == 1, said.text
    assert message in said.text, said.text
    assert stored(study) == before, said.text


def rewritten(bundle, path, change):
    """A copy whose list of hashes agrees with its changed members."""
    members = contents(bundle)
    change(members)
    stated = json.loads(members.pop("bundle.json"))
    stated["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in members.items() if name != "README.txt"}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"bundle.json": json.dumps(stated)}).items():
            archive.writestr(name, data)
    return path


def records(folder, edit, signed=True):
    def change(members):
        for name in [name for name in members if name.startswith(f"archive/{folder}")]:
            lines, members[name] = map(json.loads, members[name].splitlines()), b""
            for line in lines:
                body = json.dumps(line["record"] | edit(line["record"])).encode()
                digest = hashlib.sha256(body).hexdigest() if signed else line["sha256"]
                members[name] += b'{"sha256":"%s","record":%s}\n' % (digest.encode(), body)

    return change


def event(kind, settings=None, **fields):
    def edit(record):
        return fields | {"settings": record["settings"] | (settings or {})} if record["kind"] == kind else {}

    return records("decisions", edit)


def without(start):
    return lambda members: [members.pop(name) for name in list(members) if name.startswith(start)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.update({"../outside": b""}), "it holds ../outside, which is no part of a bundle"),
        (lambda members: members.update({"medqa.toml": b""}), "it holds medqa.toml, which is no part of a bundle"),
        (lambda members: members.update({"bundle.json": '{"format": 3}'}), "it is in bundle format 3"),
        (without("inputs/sha256"), "theirs.csv, of the snapshot"),
        (without("archive/plans"), "its tables cannot be rebuilt"),
        (records("replies", lambda record: {"draw": "x"}, signed=False), "line 1 does not match its checksum"),
        (records("replies", lambda record: {"reply": {}}), "its tables cannot be rebuilt"),
        (
            event("model", identity={"archive_folder": "../..", "settings_hash": "", "prompt_hash": ""}),
            "names something to open or to run",
        ),
        (event("model", plan=7), "is not laid out as ours are"),
        (event("items", {"expectations": {"expectations": []}}), "names something to open or to run"),
        (event("items", {"prompt": "prompt.txt"}), "names something to open or to run"),
        (records("decisions", lambda record: {"kind": "default"}), "an event of the kind default"),
    ],
)
def test_a_bundle_that_is_not_sound_leaves_no_trace(study, bundle, change, message):
    study.write("medqa.toml", "")
    said = study.medqa("merge", rewritten(bundle, study.folder / "b.zip", change))
    assert said.status == 1, said.text
    assert message in said.text, said.text
    assert sorted(path.name for path in study.folder.iterdir()) == ["b.zip", "medqa.toml"]


def test_a_file_that_was_cut_short_is_refused(study, bundle):
    study.write("medqa.toml", "")
    said = study.medqa("merge", study.write("b.zip", bundle.read_bytes()[:-200]))
    assert said.status == 1
    assert "it is not a whole zip archive" in said.text


def test_figures_that_do_not_follow_from_the_replies_are_pointed_out(study, bundle):
    study.write("medqa.toml", "")
    change = records("replies", lambda record: {"reply": record["reply"] | {"text": "D"}})
    said = study.medqa("merge", rewritten(bundle, study.folder / "b.zip", change))
    assert (
        "theirs, without_image: its replies score 0.0% of 3 items here, and 33.3% of 3 items for the author"
        in said.text
    )


def test_a_merge_that_cannot_finish_takes_back_what_it_added(study, bundle):
    study.write_questions(questions(3))
    study.configure()
    study.steps()
    [archive_folder] = {name.split("/")[2] for name in contents(bundle) if name.startswith("archive/replies/t-")}
    study.write(f"data/archive/replies/{archive_folder}", "a file, where a folder must go")
    before = stored(study)
    assert study.medqa("merge", bundle).status == 1
    assert stored(study) == before
