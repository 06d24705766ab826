"""The real files, against their papers' figures."""

import base64
import csv
import zipfile

import pytest

from medqa_pipeline_tests.services import chromium
from medqa_pipeline_tests.study import LONGEST, Study, picture, served

BASELINES = {"length": "longest", **{f"blind{n}": f"blind-{n}" for n in range(1, 5)}}
CATEGORIES = ("biology", "medicine", "nursery", "pharmacology", "psychology", "chemistry", "avg")


def read_csv(path, **dialect):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **dialect))


def warnings_of(study):
    return dict(study.sql("SELECT name, count FROM checks WHERE NOT passed"))


@pytest.fixture(scope="module")
def head_qa(shared_data, tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("head-qa"))
    study.configure(
        {name: {"provider": "baseline", "model": model} for name, model in BASELINES.items()},
        {"head-qa": {"source": shared_data / "head-qa", "splits": ["train", "dev", "test"]}},
    )
    assert study.steps() == []
    return study


def test_head_qa_reproduces_every_blind_and_length_cell_of_its_paper(head_qa, shared_data, study):
    study.configure(
        {name: {"provider": "baseline", "model": BASELINES[name]} for name in ("length", "blind3")},
        {"head-qa": {"source": shared_data / "head-qa"}},
    )
    assert study.steps() == []
    query = """SELECT model, metric, replace(slice_value, 'all', 'avg'), value FROM metrics
               WHERE language = 'es' AND slice IN ('category', 'all') AND metric LIKE 'exam%'"""
    ours = {scope: {row[:3]: row[3] for row in own.sql(query)} for scope, own in (("all", head_qa), ("test", study))}
    rows = [row for row in read_csv(shared_data / "head-qa/paper_results.csv") if row["model"] in BASELINES]
    assert len(rows) == 11
    for row in rows:
        for category in CATEGORIES:
            figures, printed = ours[row["scope"]], float(row[category])
            if row["metric"] == "points":
                assert f"{figures[row['model'], 'exam_points', category]:.1f}" == row[category], (row, category)
            else:
                assert 100 * figures[row["model"], "exam_accuracy", category] == pytest.approx(printed, abs=0.1)


def test_head_qa_warns_of_exactly_its_known_defects(head_qa):
    assert warnings_of(head_qa) == {"distinct_options": 2 + 6, "no_repeated_items": 3 + 9, "ordinary_characters": 50}
    assert head_qa.sql("SELECT count(*), count(DISTINCT pair_id) FROM items") == [(13_530, 6_765)]


def test_head_qa_sets_the_2016_marks_beside_the_points(head_qa):
    marks = "FROM metrics WHERE (model, language, slice_value) = ('length', 'es', 'Cuaderno_2016_1_M')"
    figures = dict(head_qa.sql(f"SELECT metric, value {marks} AND metric LIKE '%points'"))
    assert figures["pass_mark_points"] == 207
    assert figures["best_humans_points"] == 592.2
    assert figures["exam_points"] < figures["pass_mark_points"]


def test_head_qa_reads_alike_from_the_hubs_archive_and_from_folders(study, shared_data):
    first_image = "data/MIR/Cuaderno_2016_1_M.images/MIR-2016-img1.png"
    with zipfile.ZipFile(study.folder / "head-qa-es-en-pdfs.zip", "w") as archive:
        for name in ("HEAD", "HEAD_EN"):
            with zipfile.ZipFile(shared_data / f"head-qa/{name}.zip") as original:
                member = f"{name}/test_{name}.json"
                archive.writestr(member, original.read(member))
                study.write(f"unpacked/{member}", original.read(member))
        archive.writestr(first_image, picture())
    study.write(f"unpacked/{first_image}", picture())
    sources = {"zipped": "head-qa-es-en-pdfs.zip", "unpacked": "unpacked"}
    study.configure(benchmarks={name: {"format": "head-qa", "source": source} for name, source in sources.items()})
    zipped, unpacked = ([item | {"source_file": None} for item in study.items(name)] for name in sources)
    assert zipped == unpacked
    assert len(zipped) == 5484
    assert sum(item["image_required"] for item in zipped) == 2 * 67
    assert sum(bool(item["images"]) for item in zipped) == 2


def test_all_three_benchmarks_run_against_a_server(study, server, shared_data, medweave):
    benchmarks = {
        "head-qa": {"source": shared_data / "head-qa", "splits": ["test"]},
        "worldmedqa-v": {"source": shared_data / "worldmedqa-v/snapshot"},
        "medweave": {"source": medweave / "snapshot"},
    }
    study.configure({"m": served(server, concurrency=32)}, benchmarks)
    said = study.medqa("run")
    assert said.status == 0, said.text
    counts = study.sql("SELECT benchmark, condition, outcome = 'image_missing', count(*) FROM scores GROUP BY ALL")
    assert sorted(counts) == [
        ("head-qa", "without_image", False, 5484),
        ("medweave", "with_image", False, 382),
        ("medweave", "with_image", True, 340),
        ("worldmedqa-v", "with_image", True, 1136),
        ("worldmedqa-v", "without_image", False, 1136),
    ]
    assert not {"failed", "not_asked"} & set(study.outcomes())
    assert len(server.asked) == study.sql("SELECT count(DISTINCT request_sha256) FROM scores")[0][0]
    assert all(
        asked.images for asked in server.asked if "ejection fraction" in asked.text and "Options" not in asked.text
    )
    israel = "FROM items WHERE source_id = '84' AND strata['country'] = 'israel'"
    assert study.sql(f"SELECT count(*), count(DISTINCT answer) {israel} GROUP BY pair_id") == [(2, 1), (2, 1)]
    wording = "\nD. Propafenone\nPlease select the correct answer from the options above. \n"
    assert any(asked.text.endswith(wording) for asked in server.asked)


def test_worldmedqa_v_reads_from_a_merged_file_that_states_no_language(study, shared_data):
    rows = []
    for path in sorted((shared_data / "worldmedqa-v/snapshot").iterdir()):
        for n, row in enumerate(read_csv(path, delimiter="\t")):
            image = picture(n, size=(8, ord(path.name[0])))
            own = {"index": len(rows), "image": base64.b64encode(image).decode(), "answer": row.pop("correct_option")}
            rows.append(row | own)
    with (study.folder / "WorldMedQA-V.tsv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    study.configure(benchmarks={"worldmedqa-v": {"source": "WorldMedQA-V.tsv"}})
    assert study.steps() == []
    found = study.sql("SELECT strata['country'], language, count(*) FROM items GROUP BY ALL ORDER BY ALL")
    local = {"brazil": ("pt", 89), "israel": ("he", 186), "japan": ("ja", 168), "spain": ("es", 125)}
    assert found == sorted((country, code, n) for country, (own, n) in local.items() for code in (own, "en"))
    assert study.sql("SELECT count(DISTINCT pair_id) FROM items") == [(568,)]


@pytest.fixture(scope="module")
def recorded(shared_data, tmp_path_factory):
    study, models = Study(tmp_path_factory.mktemp("recorded")), {}
    for folder in sorted((shared_data / "worldmedqa-v/replies").glob("*/*")):
        model = models.setdefault(folder.name, {"provider": "recorded", "files": {}})
        model["files"][folder.parent.name] = folder / "*.xlsx"
    study.configure(models, {"worldmedqa-v": {"source": shared_data / "worldmedqa-v/snapshot"}})
    assert study.steps() == []
    return study


@pytest.mark.services
def test_the_reports_count_of_models_right_follows_the_condition(recorded):
    with chromium() as browser, browser.new_page() as tab:
        tab.goto((recorded.data / "report.html").as_uri())
        tab.select_option("#right", label="None")
        for condition, count in {"Text only": 151, "With the image": 92}.items():
            tab.select_option("#condition", label=condition)
            assert tab.inner_text("#count") == f"Items 1–10 of {count}"


def test_every_recorded_reply_finds_its_item(recorded):
    assert recorded.sql("SELECT count(DISTINCT model), count(*), count(recorded_at) FROM scores") == [
        (8, 17_040, 17_040)
    ]
    assert recorded.outcomes()["failed"] == 13
    known = {"distinct_options": 4, "no_reused_ids": 4, "ordinary_characters": 1, "images_present": 1136}
    assert warnings_of(recorded) == known


def test_as_recorded_figures_reproduce_the_authors_notebook(recorded, shared_data):
    accuracy = {
        row[:4]: row[4]
        for row in recorded.sql(
            """SELECT model, condition, slice_value, if(language = 'en', 'english', 'local'), value FROM metrics
               WHERE metric = 'accuracy_as_recorded' AND slice = 'country' AND language <> 'all'"""
        )
    }
    kappas = "SELECT model, condition, slice_value, kappa_as_recorded FROM comparisons WHERE kind = 'language'"
    kappa = {row[:3]: row[3] for row in recorded.sql(kappas)}
    published = read_csv(shared_data / "worldmedqa-v/published.csv")
    assert len(published) == 56
    for row in published:
        cell = row["model"], row["condition"], row["country"]
        ours = [accuracy[*cell, "local"], accuracy[*cell, "english"], kappa[cell]]
        theirs = [float(row[name]) for name in ("accuracy_local", "accuracy_english", "kappa")]
        # They drop one of Israel's two questions numbered 84.
        assert ours == pytest.approx(theirs, abs=0.012 if row["country"] == "israel" else 0.00051), cell


def test_our_reading_gives_yi_its_due_and_the_audit_says_why(recorded):
    yi = "model = 'Yi_VL_34B' AND condition = 'without_image'"
    assert recorded.metric(where=yi) == pytest.approx(0.449, abs=0.001)
    assert recorded.metric("accuracy_as_recorded", where=yi) == pytest.approx(0.037, abs=0.001)
    [(regained,)] = recorded.sql(
        f"SELECT count(*) FROM audit WHERE {yi} AND outcome = 'correct' AND NOT recorded_correct"
    )
    assert regained == 510 - 42
    assert recorded.sql("SELECT count(*) > 100 FROM audit WHERE outcome = 'no_answer' AND recorded_correct") == [
        (True,)
    ]


def test_compare_says_in_words_whether_a_difference_is_noise(recorded):
    text = recorded.medqa("compare", "GPT4o", "GeminiPro1-5", "--kind", "model").text
    assert text.count("GPT4o is better, by more than noise") == 2
    assert "not distinguishable from noise" in recorded.medqa("compare", "Yi_VL_34B", "--kind", "image").text


def test_vqa_rad_gives_its_test_set_with_every_image(study, shared_data):
    study.configure({"longest": LONGEST}, {"vqa-rad": {"source": shared_data / "vqa-rad"}})
    assert study.steps() == []
    assert study.sql("SELECT count(*), count(DISTINCT image_sha256) FROM items") == [(451, 203)]
    assert study.sql("SELECT DISTINCT strata['answer_type'] FROM items ORDER BY 1") == [("closed",), ("open",)]
    assert warnings_of(study) == {}
