"""Each expectation, with a damaged file that makes it fail."""

import json
import shutil
import zipfile

import pytest

from medqa_pipeline.benchmarks import expectations, head_qa
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.snapshot import SAMPLE
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline_tests.study import questions

ABSENT = object()
TABLE_DAMAGE = {
    "has_rows": ({}, {"languages": ["fr"]}),
    "unique_ids": ({"id": "q0", "question": "Case 0: which is it?"}, {}),
    "question_present": ({"question": ""}, {}),
    "option_count": ({"B": "", "C": "", "D": "", "answer": "A"}, {}),
    "options_present": ({"C": ""}, {}),
    "key_present": ({"answer": ""}, {}),
    "key_among_options": ({"answer": "E"}, {}),
    "tolerance": (dict.fromkeys("ABCD", "") | {"answer": "5", "tolerance": "-1"}, {}),
    "key_within_limits": (dict.fromkeys("ABCD", "") | {"answer": "5", "upper": "4"}, {}),
    "language_supported": ({"language": "fi"}, {}),
    "language_code": ({"language": "Klingon"}, {}),
    "translations_share_key": ({"id": "q0", "language": "es"}, {}),
    "distinct_options": ({"C": "Asthma"}, {}),
    "no_repeated_items": ({"question": "Case 0: which is it?"}, {}),
    "no_reused_ids": ({"id": "q0"}, {}),
    "ordinary_characters": ({"question": "\uf062-blocker?"}, {}),
}


@pytest.mark.parametrize("name", TABLE_DAMAGE)
def test_each_item_expectation_catches_its_damage_and_only_faults_block(study, name):
    severities = {expectation.meta["name"]: expectation.severity for expectation in expectations.of_all_items()}
    assert set(severities) == set(TABLE_DAMAGE)
    rows, (cells, settings) = (
        questions(3, language=lambda n: "en", tolerance=lambda n: "", upper=lambda n: ""),
        TABLE_DAMAGE[name],
    )
    rows[1] |= cells
    study.write_questions(rows)
    study.configure(exam=settings)
    error, failed = study.check()
    assert (error is not None) == (severities[name] == "critical")
    assert name in failed
    assert name == "has_rows" or "(questions.csv, line 3)" in failed[name].rows[-1]


def sample(study, name, **settings):
    shutil.copytree(SAMPLE / name, study.folder / "source")
    study.configure(benchmarks={"exam": {"format": name, "source": "source"} | settings})
    return study.folder / "source"


def changed(record, fields):
    return {name: value for name, value in (record | fields).items() if value is not ABSENT}


@pytest.mark.parametrize("name", ["head-qa", "worldmedqa-v", "medweave"])
def test_the_undamaged_sample_passes(study, name):
    sample(study, name)
    error, failed = study.check()
    assert error is None
    assert set(failed) <= {"images_present"}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *((f"column_{column}", {column: None}) for column in ("qid", "qtext", "ra", "answers")),
        *((f"column_{column}", {column: ABSENT}) for column in ("category", "year")),
        ("rows_readable", {"image": "../../outside.png"}),
        ("key_among_options", {"ra": "7"}),
        ("usual_option_count", {"ra": "1", "answers": [{"aid": n, "atext": str(n)} for n in (1, 2, 3)]}),
        ("translations_pair_up", {"qid": "999"}),
    ],
)
def test_damage_to_head_qa_blocks_it(study, name, fields):
    path = sample(study, "head-qa") / "HEAD/test_HEAD.json"
    release = json.loads(path.read_text(encoding="utf-8"))
    exam_name, exam = next(iter(release["exams"].items()))
    exam["data"][0] = changed(exam["data"][0], fields)
    release["exams"][exam_name] = changed(exam, fields)
    path.write_text(json.dumps(release))
    assert study.check()[1][name].blocks


def test_a_known_release_must_have_its_known_total(study, monkeypatch):
    source = sample(study, "head-qa")
    monkeypatch.setattr(head_qa, "_KNOWN_RELEASES", {file_sha256(path) for path in source.rglob("*.json")})
    assert "has 5,484 items in this selection; found" in study.check()[1]["known_total"].message


def test_a_known_revision_must_have_its_known_total(study, hub):
    files = {path.name: path.read_bytes() for path in (SAMPLE / "worldmedqa-v").glob("*.tsv")}
    hub.commit(files, "7d4b008bdba5c961a249cf44c9a552675d351ca5")
    study.configure(benchmarks={"worldmedqa-v": {}})
    assert "has 1,136 items" in study.check("worldmedqa-v")[0]


@pytest.mark.parametrize(
    ("member", "cause"), [("../evil.json", "leads outside"), ("big.bin", "bytes unpacked; the limit is 1,000")]
)
def test_an_unsafe_archive_is_refused(study, monkeypatch, member, cause):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 1000)
    with zipfile.ZipFile(study.folder / "HEAD.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, "0" * (5000 if member == "big.bin" else 5))
    study.configure(benchmarks={"exam": {"format": "head-qa", "source": "HEAD.zip"}})
    assert cause in study.check()[0]


@pytest.mark.parametrize("column", ["index", *"abcd"])
def test_worldmedqa_v_without_a_column_is_blocked(study, column):
    path = sample(study, "worldmedqa-v") / "japan_local_processed.tsv"
    header, body = path.read_text(encoding="utf-8").split("\n", 1)
    names = ["other" if name.lower() == column else name for name in header.split("\t")]
    path.write_text("\t".join(names) + "\n" + body, encoding="utf-8")
    assert study.check()[1][f"column_{column}"].blocks


def test_worldmedqa_v_without_its_keys_or_a_file_is_blocked(study):
    path = sample(study, "worldmedqa-v") / "japan_local_processed.tsv"
    path.write_bytes(path.read_bytes().replace(b"answer\tcorrect_option", b"one\tother", 1))
    assert "japan_local_processed.tsv, line 2: answer is absent" in study.check()[0]
    path.unlink()
    assert "lacks japan_local_processed.tsv" in study.check()[0]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *((f"column_{column}", {column: 0.5}) for column in ("id", "question", "image", "image_sha256")),
        ("rows_readable", {"option_texts": "one, two"}),
        ("rows_readable", {"option_texts": None, "answer_numeric": "many"}),
        ("image_in_manifest", {"image_sha256": "0" * 64}),
        ("image_path", {"image": "images/eye/another.png"}),
        ("tolerance", {"option_texts": None, "answer_numeric": 5, "numeric_tolerance": -1}),
        (
            "rows_readable",
            {"option_labels": ["A", "B"], "option_texts": ["x", "y"], "answer_letter": "A", "answer": "y"},
        ),
    ],
)
def test_damage_to_medweave_blocks_it(study, name, fields):
    source = sample(study, "medweave")
    (source / "SHA256SUMS").unlink()
    shard = source / "data/eye/test-00000.jsonl"
    first, *rest = shard.read_text(encoding="utf-8").splitlines()
    shard.write_text("\n".join([json.dumps(changed(json.loads(first), fields)), *rest]), encoding="utf-8")
    check = study.check()[1][name]
    assert check.blocks
    assert "data/eye/test-00000.jsonl, line 1" in check.rows[0]


def test_data_docs_name_the_rows_as_text_and_load_nothing(study):
    study.write_questions(questions(2, A=lambda n: "<script>x</script>", B=lambda n: "<script>x</script>"))
    study.configure()
    study.check()
    page = (study.data / "derived/benchmarks/exam/data_docs/items.html").read_text(encoding="utf-8")
    assert "q1 (questions.csv, line 3): &lt;script&gt;" in page
    assert "<script" not in page
    assert "<link" not in page
