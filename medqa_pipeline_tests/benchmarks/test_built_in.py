"""The built-in benchmarks: the authors' files as they are, and the same rows laid out as on the Hub."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest

from medqa_pipeline.core.errors import InputError
from medqa_pipeline_tests.benchmarks.test_layouts import parquet, zipped
from medqa_pipeline_tests.study import picture


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


@pytest.mark.parametrize(
    ("format", "source", "settings", "languages"),
    [
        ("medqa-usmle", "medqa", {}, {"en": 1273}),
        ("medqa-usmle", "medqa", {"languages": ["en", "zh"]}, {"en": 1273, "zh": 3426}),
        ("medqa-usmle", "medqa/mainland_test.jsonl", {}, {"zh": 3426}),
        ("medmcqa", "medmcqa", {}, {"en": 4183}),
        ("pubmedqa", "pubmedqa", {}, {"en": 500}),
        ("medxpertqa", "medxpertqa", {}, {"en": 2244}),
        ("medxpertqa", "medxpertqa", {"subsets": ["text"]}, {"en": 244}),
        ("slake", "slake", {}, {"en": 1061, "zh": 1033}),
        ("medcalc", "medcalc", {}, {"en": 1047}),
        ("mmlu-pro-health", "mmlu-pro", {}, {"en": 818}),
    ],
)
def test_each_real_file_has_its_known_count(read, shared_data, format, source, settings, languages):
    items = read(source=shared_data / source, format=format, **settings)
    assert Counter(item.question.language for item in items) == languages
    assert not items.notes


def test_medmcqa_has_the_same_keys_from_its_authors_and_from_the_hub(read, shared_data):
    rows = records(shared_data / "medmcqa/dev.json")[:50]
    keys = ["ABCD"[row["cop"] - 1] for row in rows]
    from_zero = [row | {"cop": row["cop"] - 1} for row in rows]
    layouts = {
        "dev.json": rows,
        "export.jsonl": from_zero,
        "validation.parquet": parquet(from_zero, cop={"_type": "ClassLabel", "names": list("abcd")}),
    }
    for name, content in layouts.items():
        assert [item.key.text for item in read(content, name, format="medmcqa")] == keys


def test_pubmedqa_finds_its_test_set_among_the_hubs_thousand(read, study, shared_data):
    original = json.loads((shared_data / "pubmedqa/ori_pqal.json").read_text(encoding="utf-8"))
    rows = [
        {"pubid": int(pubid), "question": row["QUESTION"], "final_decision": row["final_decision"]}
        | {"context": {"contexts": row["CONTEXTS"], "reasoning_free_pred": list(row["final_decision"])}}
        for pubid, row in original.items()
    ]
    study.write("hub/pqa_artificial/train-00000-of-00001.parquet", "?")
    study.write("hub/pqa_labeled/train-00000-of-00001.parquet", parquet(rows))
    test = read(source="hub", format="pubmedqa")
    assert test == read(source=shared_data / "pubmedqa", format="pubmedqa")
    pool = read(source="hub", format="pubmedqa", pool=True)
    assert len({item.item_id for item in test + pool}) == 1000
    with pytest.raises(InputError, match="cannot be drawn again"):
        read(parquet(rows[::-1]), "turned.parquet", format="pubmedqa")


def test_medxpertqa_reads_alike_from_the_hub_with_its_zip(read, study, shared_data):
    rows = records(shared_data / "medxpertqa/medxpertqa_mm_input.jsonl")[:3]
    on_hub = [
        row
        | {"options": {option["letter"]: option["content"] for option in row["options"]}, "label": row["label"][0]}
        | {"images": [image["image_path"] for image in row["images"]]}
        for row in rows
    ]
    names = [name for row in on_hub for name in row["images"]]
    study.write("hub/images.zip", zipped({f"images/{name}": picture(n) for n, name in enumerate(names)}))
    study.write("hub/MM/test.jsonl", "\n".join(map(json.dumps, on_hub)))
    study.write("hub/MM/dev.jsonl", "?")
    items = read(source="hub", format="medxpertqa", subsets=["mm"])
    assert items == read(rows, "hub/medxpertqa_mm_input.jsonl", format="medxpertqa")
    assert [len(item.question.images) for item in items] == [len(row["images"]) for row in rows]


def test_slake_finds_its_images_in_the_hubs_zip(read, study, shared_data):
    rows = json.loads((shared_data / "slake/test.json").read_text(encoding="utf-8"))
    study.write(
        "hub/imgs.zip", zipped({f"imgs/{row['img_name']}": picture(size=(row["img_id"] + 1, 2)) for row in rows})
    )
    shutil.copy(shared_data / "slake/test.json", study.folder / "hub")
    study.write("hub/train.json", json.dumps([rows[0], rows[1] | {"answer": ""}]))
    assert len({item.question.images for item in read(source="hub", format="slake")}) == 180
    assert len(read(source="hub", format="slake", pool=True)) == 1


def test_medcalc_has_its_kinds_of_key_and_an_example_for_each_calculator(read, study, shared_data):
    items = read(source=shared_data / "medcalc", format="medcalc")
    kinds = Counter("days" if getattr(item.key, "unit", None) else type(item.key).__name__ for item in items)
    assert kinds == {"NumberKey": 987, "DateKey": 40, "days": 20}
    examples = read(source=shared_data / "medcalc", format="medcalc", pool=True)
    assert Counter(item.strata["calculator_name"] for item in examples) == dict.fromkeys(
        {item.strata["calculator_name"] for item in items}, 1
    )
    table = pd.read_parquet(shared_data / "medcalc/test-00000-of-00001.parquet")
    study.write("hub/test_data.csv", table.to_csv(index=False))
    study.write("hub/one_shot_data.csv", table[:2].to_csv(index=False))
    assert read(source="hub", format="medcalc") == items
    assert read(source="hub", format="medcalc", pool=True) == items[:2]


def test_mmlu_pro_and_path_vqa_come_from_the_hub(study, hub):
    row = {"question_id": 1, "question": "Which?", "options": ["x", "y", "N/A"], "answer": "B", "category": "health"}
    hub.commit({"data/test-00000-of-00001.parquet": parquet([row, row | {"category": "law"}])})
    study.configure(benchmarks={"mmlu-pro-health": {}})
    assert [(item["options"], item["answer"]) for item in study.items("mmlu-pro-health")] == [(["x", "y"], "B")]
    row = {"image": {"bytes": picture(), "path": None}, "question": "Is it?", "answer": "no"}
    hub.commit({f"data/test-0000{n}-of-00002-{n}f.parquet": parquet([row]) for n in range(2)}, "b" * 40)
    study.configure(benchmarks={"path-vqa": {}})
    error, failed = study.check("path-vqa")
    assert error is None
    assert "6,719 items in this selection; found 2" in failed["known_total"].message


def test_a_word_in_an_answer_is_not_a_worldmedqa_v_country(read):
    row = "1\t\tWhich is the cause?\tJapanese encephalitis\tb\tc\td\tJapanese encephalitis\tJapanese encephalitis\t{}\n"
    table = (
        "index\timage\tquestion\tA\tB\tC\tD\tanswer\ttopic\tcategory\n" + row.format("") + row.format("spain_english")
    )
    items = read(table, "merged.tsv", format="worldmedqa-v")
    assert [item.strata["country"] for item in items] == ["unknown", "spain"]
