import csv
import json
import shutil

import pytest

from medqa_pipeline.storage import digests
from medqa_pipeline_tests.study import served

SHARD = "snapshot/data/heart/test-00000.jsonl"


@pytest.fixture
def weave(study, medweave):
    shutil.copytree(medweave, study.folder, dirs_exist_ok=True)
    study.configure(benchmarks={"medweave": {"source": "snapshot"}})
    return study


def stored(study):
    return list((study.data / "inputs/sha256").glob("*/*"))


def test_images_are_found_by_hash_root_by_root_and_stay_found(weave):
    home = weave.data / "derived/benchmarks/medweave"
    assert (
        "still_missing: 56" in weave.medqa("images", "medweave", "--search-root", weave.folder / "upstream/decoys").text
    )
    missing = [json.loads(line) for line in (home / "missing_images.jsonl").read_text().splitlines()]
    assert len(missing) == 56
    assert missing[0]["source_references"][0][:14] == "source-data://"
    with (home / "image_coverage.csv").open() as file:
        assert sum(int(row["questions"]) for row in csv.DictReader(file)) == 340
    assert "still_missing: 26" in weave.medqa("images", "medweave", "--search-root", weave.folder / "upstream/TOP").text
    roots = [
        part for name in ("CineMR-acdc", "NeuroQA-IXI") for part in ("--search-root", weave.folder / "upstream" / name)
    ]
    assert "still_missing: 0" in weave.medqa("images", "medweave", *roots).text
    assert not (home / "missing_images.jsonl").exists()
    assert sum(path.is_symlink() for path in stored(weave)) == 56
    shutil.rmtree(weave.data / "derived")
    assert weave.steps() == []
    assert "image_missing" not in weave.outcomes()
    assert weave.medqa("verify").status == 0


def test_copies_outlive_their_source_and_links_do_not(weave):
    upstream = weave.folder / "upstream"
    weave.medqa("images", "medweave", "--search-root", upstream)
    weave.medqa("images", "medweave", "--search-root", upstream / "TOP", "--copy")
    shutil.rmtree(upstream)
    assert "still_missing: 26" in weave.medqa("images", "medweave").text


def test_broken_links_and_loops_are_reported_and_passed_over(weave):
    upstream = weave.folder / "upstream"
    for name, target in (("broken", "nowhere"), ("self", "self"), ("TOP/up", "..")):
        (upstream / name).symlink_to(target)
    weave.configure(benchmarks={"medweave": {"source": "snapshot", "search_roots": ["upstream"]}})
    _, failed = weave.check("medweave")
    assert [row.partition(":")[0].rpartition("/")[2] for row in failed["search_roots"].rows] == ["up", "broken", "self"]
    assert "images_present" not in failed


def test_a_file_with_other_bytes_is_never_overwritten(weave):
    sha256 = digests.file_sha256(weave.folder / "upstream/TOP/00000/model_input.jpg")
    target = weave.write(f"data/inputs/sha256/{sha256[:2]}/{sha256}", b"other")
    said = weave.medqa("images", "medweave", "--search-root", weave.folder / "upstream", "--copy")
    assert "still_missing: 1" in said.text
    assert "was not overwritten" in said.text
    assert target.read_bytes() == b"other"


def test_an_unchanged_file_is_not_hashed_again(weave, monkeypatch):
    weave.configure(benchmarks={"medweave": {"source": "snapshot", "search_roots": ["upstream/decoys"]}})
    weave.check("medweave")
    changed, hashed, original = next((weave.folder / "upstream/decoys").iterdir()), [], digests.file_sha256
    changed.write_bytes(b"new")
    monkeypatch.setattr(digests, "file_sha256", lambda path: hashed.append(path) or original(path))
    weave.check("medweave")
    assert hashed == [str(changed)]


def test_one_changed_byte_in_a_shard_blocks_it_and_nothing_is_asked(weave, server):
    weave.configure({"m": served(server)}, {"medweave": {"source": "snapshot"}})
    weave.write(SHARD, (weave.folder / SHARD).read_bytes().replace(b"Which", b"Whick", 1))
    [error] = weave.steps()
    assert error.startswith("data/heart/test-00000.jsonl does not match SHA256SUMS\n  expected ")
    assert server.asked == []


def test_a_missing_shard_is_named(weave):
    (weave.folder / SHARD).unlink()
    assert (
        "data/heart/test-00000.jsonl is listed in SHA256SUMS, but the snapshot lacks it" in weave.check("medweave")[0]
    )
    (weave.folder / "snapshot/SHA256SUMS").unlink()
    weave.write("snapshot/data/eye/test-00002.jsonl", "")
    assert "lacks the shard data/eye/test-00001.jsonl" in weave.check("medweave")[0]


def test_an_image_with_other_bytes_is_flagged_and_the_rest_runs(weave):
    image = next((weave.folder / "snapshot/images/eye").iterdir())
    image.write_bytes(image.read_bytes() + b"!")
    error, failed = weave.check("medweave")
    assert error is None
    assert image.name in failed["images_match"].rows[0]
    assert failed["images_present"].count > 340
