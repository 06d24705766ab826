import hashlib
import shutil

import dagster as dg
import pytest

from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.items import Question
from medqa_pipeline.orchestration.instance import open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.review import references
from medqa_pipeline_tests.review import ward
from medqa_pipeline_tests.review.ward import CORRECTED, VERDICTS, figures, fill
from medqa_pipeline_tests.study import Study, served

TABLES = ("metrics", "corrections", "corrected_scores", "agreement", "checks")


def test_verdicts_give_the_corrected_figures_which_rebuild_elsewhere_without_the_workbook(sent, tmp_path):
    path, plain = sent.folder / "review.xlsx", figures(sent, "accuracy")
    fill(path, VERDICTS)
    assert sent.medqa("run").status == 0
    assert figures(sent) == CORRECTED
    assert figures(sent, "accuracy") == plain
    assert sent.sql("FROM agreement") == []  # The rules left the reviewed replies undecided.
    edges = dict(sent.sql("SELECT upstream, upstream_version FROM lineage WHERE asset = 'exam/corrections'"))
    assert edges.keys() == {"exam/scores", "review.xlsx"}
    assert edges["review.xlsx"] == hashlib.sha256(path.read_bytes()).hexdigest()

    elsewhere = Study(tmp_path / "elsewhere")
    for folder in ("archive", "inputs"):
        shutil.copytree(sent.data / folder, elsewhere.data / folder)
    shutil.copy(sent.config, elsewhere.config)
    assert elsewhere.medqa("publish").status == 0
    for table in TABLES:
        assert elsewhere.sql(f"FROM {table} ORDER BY ALL") == sent.sql(f"FROM {table} ORDER BY ALL")

    ward.configure(sent)
    assert sent.steps() == []
    assert figures(sent) == {}
    assert sent.sql("FROM lineage WHERE asset = 'exam/corrections'") == []


def test_a_bundle_has_the_corrected_figures_but_not_the_workbook(sent, tmp_path):
    fill(sent.folder / "review.xlsx", VERDICTS)
    assert sent.medqa("publish").status == sent.medqa("bundle", "-o", tmp_path / "bundle.zip").status == 0
    reviewer = Study(tmp_path / "reviewer")
    reviewer.write("medqa.toml", "")
    assert reviewer.medqa("merge", tmp_path / "bundle.zip").status == 0
    assert figures(reviewer) == CORRECTED
    [(sha256,)] = reviewer.sql("SELECT DISTINCT file_sha256 FROM corrections")
    assert len(list(sent.data.rglob(sha256))) == 1
    assert list(reviewer.data.rglob(sha256)) == []


def test_a_verdict_follows_its_question_serves_a_later_model_and_is_reported_once_that_changes(sent, server):
    fill(sent.folder / "review.xlsx", VERDICTS)
    rows = ward.questions()
    rows[0]["question"] += " Look closely."
    rows[1]["id"] = "renamed"
    sent.write_questions(rows[::-1])
    server.answer = lambda asked: "<think>Left, so...</think>The lien" if asked.number == 12 else "B"
    sent.configure({"later": served(server)}, exam={"corrections": "review.xlsx"})
    assert sent.steps() == []
    decided = sent.sql("SELECT item_id, outcome, reason FROM corrected_scores WHERE model = 'later' ORDER BY 1")
    assert decided == [("o0", "correct", "verdict"), ("renamed", None, "excluded")]
    assert sent.sql("SELECT rows FROM checks WHERE name = 'question_changed' AND NOT passed") == [
        (["Keys, row 2: c0"],)
    ]


def test_a_judges_disputes_come_first_and_its_agreement_is_published(sent, server):
    server.answer = lambda asked: "CORRECT" if "kidney" in asked.text else "INCORRECT"
    models = {"judge": served(server, benchmarks=[])}
    ward.configure(sent, models, judge="judge")
    assert sent.steps() == []
    assert sent.medqa("review").status == 0
    assert ward.rows_of(sent.folder / "review-2.xlsx", "Replies")[0]["Item"] == "o1"
    fill(sent.folder / "review-2.xlsx", VERDICTS | {"kidney": ("incorrect",)})
    ward.configure(sent, models, judge="judge", corrections="review-2.xlsx")
    server.take()
    assert sent.steps() == []
    assert server.asked == []
    found = sent.sql("SELECT grader, n, missed, overcredited FROM agreement ORDER BY 1")
    assert found == [("judge", 3, 1, 1)]
    assert figures(sent) == CORRECTED


def test_an_unknown_verdict_is_named_and_leaves_no_corrected_figure_but_all_else(sent):
    fill(sent.folder / "review.xlsx", VERDICTS | {"c2": ("correct",), "kidney": ("partly",)})
    for command in ("run", "publish"):
        said = sent.medqa(command)
        assert said.status == 1
        assert said.text.count('Keys, row 4: "correct" is no verdict; write keep, change, exclude') == 1
        assert '"partly" is no verdict' in said.text
        assert figures(sent) == {}
        assert len(figures(sent, "accuracy")) == 3


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("absent.xlsx", None, "absent.xlsx, cannot be read"),
        ("review.xlsx", "not a workbook", "review.xlsx"),
        ("by-hand.csv", "Item,Reference,Decision\nc0,,keep\n", "has no column Verdict"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(sent, name, content, words):
    if content:
        sent.write(name, content)
    ward.configure(sent, corrections=name)
    said = sent.medqa("review")
    assert said.status == 1
    assert words in said.text


def test_a_table_made_by_hand_goes_by_the_items_ids(sent):
    rows = ["c0;;B;;", "c1;exclude;;;EXAM", "o0;correct;;The lien;exam", "c3;exclude;;;other"]
    sent.write("own.csv", "\n".join(["item;verdict;correct key;reply;benchmark", *rows]))
    ward.configure(sent, corrections="own.csv")
    assert "no benchmark is called other" in sent.medqa("publish").text
    assert figures(sent) == CORRECTED


def test_the_ui_sees_a_change_to_the_workbook_and_the_assets_check(sent):
    config, source = load_config(sent.config), dg.AssetKey(["exam", "corrections-file"])
    assert sent.medqa("run").status == 0
    sensor = build_definitions(config).resolve_sensor_def("observe_sources")
    with open_instance(config) as instance:

        def changed():
            return [event.asset_key for event in sensor.evaluate_tick(dg.build_sensor_context(instance)).asset_events]

        assert source not in changed()
        fill(sent.folder / "review.xlsx", VERDICTS)
        assert source in changed()
        check = dg.AssetCheckKey(dg.AssetKey(["exam", "corrections"]), "verdicts_apply")
        assert "has no verdict" in instance.get_latest_asset_check_evaluation_record(check).evaluation.description


def test_references_never_change():
    question = Question("Which organ?", ("Spleen", "Liver"), "en", "A film.", ("ab" * 32,))
    assert references.of_question(question, "A") == "q6e640a754ab56a08"
    assert references.of_reply("<think>Hm.</think> The\nspleen") == "r389c0612a7256706"
