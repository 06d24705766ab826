"""Folders laid out as the Hub's data sets are."""

import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medqa_pipeline.core.errors import InputError
from medqa_pipeline_tests.study import picture

SHARDS = "data/test-00000-of-00003.jsonl data/test-00001-of-00003.jsonl data/test-00002-of-00003.jsonl"


def parquet(rows, **features):
    table, sink = pa.Table.from_pylist(rows), pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), sink)
    return sink.getvalue().to_pybytes()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def lay_out(study, names):
    for name in names.split():
        study.write(f"hub/{name}", json.dumps({"id": name, "question": "Which?", "answer": "left"}))


@pytest.mark.parametrize(
    ("names", "settings", "chosen"),
    [
        (f"{SHARDS} data/train-00000-of-00001.jsonl dataset_infos.json", {}, SHARDS),
        ("test.jsonl test_hard.jsonl", {}, "test.jsonl"),
        ("test.jsonl test_hard.jsonl", {"splits": ["test_hard"]}, "test_hard.jsonl"),
        ("data/test-00000-of-00001-e5bc.jsonl data/hard-00000-of-00001.jsonl", {"splits": ["hard"]}, "data/hard-00000-of-00001.jsonl"),
        ("train.jsonl val.jsonl", {"splits": ["val"]}, "val.jsonl"),
        ("train.jsonl val.jsonl", {"splits": ["validation"]}, "val.jsonl"),
        ("dev.jsonl validation.jsonl", {"splits": ["dev"]}, "dev.jsonl"),
        ("exam_test.jsonl exam_train.jsonl", {}, "exam_test.jsonl"),
        ("test_1.jsonl test_2.jsonl train.jsonl", {}, "test_1.jsonl test_2.jsonl"),
        ("Eye/test.jsonl Ear/test.jsonl", {"subsets": ["Eye"]}, "Eye/test.jsonl"),
        ("eye/test/0000.jsonl eye/test/0001.jsonl eye/train/0000.jsonl", {}, "eye/test/0000.jsonl eye/test/0001.jsonl"),
        ("eye.jsonl ear.jsonl", {"subsets": ["eye", "ear"]}, "ear.jsonl eye.jsonl"),
        ("train.jsonl", {}, "train.jsonl"),
    ],
)  # fmt: skip
def test_the_files_asked_for_are_read_and_no_others(study, read, names, settings, chosen):
    lay_out(study, names)
    assert [item.item_id for item in read(source="hub", **settings)] == chosen.split()


@pytest.mark.parametrize(
    ("names", "settings", "cause"),
    [
        ("data/test-00000-of-00003.jsonl data/test-00002-of-00003.jsonl", {}, "shard data/test-00001-of-00003.jsonl"),
        ("data/test-00000-of-00002.jsonl", {}, "shard data/test-00001-of-00002.jsonl"),
        ("eye/test.jsonl ear/test.jsonl", {}, r'It has ear, eye.*`subsets = \["ear"\]`'),
        ("eye/test.jsonl ear/test.jsonl", {"subsets": ["nose"]}, "no subset nose"),
        ("test_easy.jsonl test_hard.jsonl", {}, "It has test_easy, test_hard"),
        ("train-00000-of-00002.jsonl train-00001-of-00002.jsonl", {}, r'`splits = \["train"\]`'),
        ("train.jsonl", {"splits": ["test"]}, "no split test"),
        ("test.jsonl test.json", {}, "holds test.json, test.jsonl"),
        ("one.jsonl two.jsonl", {}, "holds one.jsonl, two.jsonl"),
    ],
)
def test_what_is_missing_or_must_be_chosen_is_named(study, read, names, settings, cause):
    lay_out(study, names)
    with pytest.raises(InputError, match=cause):
        read(source="hub", **settings)


@pytest.mark.parametrize(
    ("names", "options", "key"),
    [
        (["no", "yes"], None, "yes"),
        (["A", "B"], ["B", "A"], "B"),
        (["Gout", "Lupus"], ["Lupus", "Gout"], "A"),
        (["1", "2"], ["2", "4"], "B"),
    ],
)
def test_class_labels_are_read_by_their_names(read, names, options, key):
    rows = [{"question": "Which?", "label": 1, "level": 0, "options": options}]
    classes = {"label": names, "level": ["easy"]}
    content = parquet(rows, **{name: {"_type": "ClassLabel", "names": own} for name, own in classes.items()})
    [item] = read(content, "test.parquet")
    assert item.key.text == key
    assert item.strata == {"level": "easy"}


def test_an_image_feature_of_any_name_is_sent_unless_there_are_two(read):
    row = {"question": "Which?", "answer": "left", "xray": {"bytes": picture(), "path": None}}
    assert read(parquet([row], xray={"_type": "Image"}), "test.parquet")[0].question.images
    items = read(
        parquet([row | {"mask": row["xray"]}], xray={"_type": "Image"}, mask={"_type": "Image"}), "test.parquet"
    )
    assert not items[0].question.images
    assert '`columns.image = ["xray"]`' in items.notes["unused_pictures"]


METADATA = "file_name,question,answer\n1.png,Which?,left\n"
NAMING = "img_name,question,answer\nscans/1.png,Which?,left\n"


@pytest.mark.parametrize(
    "files",
    [
        {"test/metadata.csv": METADATA, "test/1.png": picture(), "train/metadata.csv": METADATA},
        {"test.zip": zipped({"test/metadata.csv": METADATA, "test/1.png": picture()}), "train.zip": "?"},
        {"data/test.csv": NAMING, "scans/1.png": picture()},
        {"test.csv": NAMING, "scans.zip": zipped({"1.png": picture()})},
        {"data/test.csv": NAMING, "scans.zip": zipped({"scans/1.png": picture()})},
        {"test.csv": NAMING, "images.zip": zipped({"images/scans/1.png": picture()})},
    ],
    ids=range(6),
)
def test_images_are_found_in_folders_and_zips(study, read, files):
    for name, content in files.items():
        study.write(f"hub/{name}", content)
    [item] = read(source="hub")
    assert len(item.question.images) == 1
    assert item.absent_images == ()
    assert item.strata == {}
