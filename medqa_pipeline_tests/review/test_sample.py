"""Clinicians mark a random sample, and their marks correct the judge."""

import csv
import json
import shutil
from collections import defaultdict

import numpy as np
import openpyxl
import pytest

from medqa_pipeline.analysis.statistics import corrected_mean, usable_length
from medqa_pipeline_tests.report.conftest import Page
from medqa_pipeline_tests.review.ward import figures, rows_of
from medqa_pipeline_tests.servers import ModelServer
from medqa_pipeline_tests.study import Study, served

# A real judge against physicians: both met, the judge only, the physicians only, neither.
COUNTS = np.array([15933, 5481, 3871, 4225])


def judged(rng, count, graded=False):
    """Return the clinicians' values, and a lenient judge's."""
    if graded:
        truth = rng.normal(0.45, 0.3, count)
        return truth, 0.15 + 0.8 * truth + rng.normal(0, 0.12, count)
    kinds = rng.choice(4, count, p=COUNTS / COUNTS.sum())
    return np.isin(kinds, (0, 2)).astype(float), (kinds < 2).astype(float)


def corrected(truth, judge, marked, size=1):
    return corrected_mean(judge, np.where(marked, truth, np.nan), np.arange(len(truth)) // size)


# From `ppi_mean_pointestimate` and `ppi_mean_ci(alpha=0.05)` of ppi-python 0.2.3.
@pytest.mark.parametrize(
    ("seed", "count", "marked", "graded", "expected"),
    [
        (1, 5000, 300, False, (0.7135915528, 0.6634033300, 0.7637797757)),
        (2, 400, 100, False, (0.6706070015, 0.5810366728, 0.7601773302)),
        (3, 1000, 60, True, (0.4689274083, 0.4280340179, 0.5098207988)),
        (4, 120, 100, True, (0.4365421467, 0.3814102707, 0.4916740227)),
    ],
)
def test_the_estimate_and_its_interval_are_ppi_pythons(seed, count, marked, graded, expected):
    truth, judge = judged(np.random.default_rng(seed), count, graded)
    assert corrected(truth, judge, np.arange(count) < marked) == pytest.approx(expected, abs=1e-9)


def seldom_wrong(rng, count):
    truth = rng.random(count) < 0.6
    return truth.astype(float), (truth | (rng.random(count) < 0.1)).astype(float)


@pytest.mark.parametrize(
    ("draw", "mean", "marked", "size", "most"),
    [
        (judged, (15933 + 3871) / COUNTS.sum(), 300, 1, 0.97),
        (judged, (15933 + 3871) / COUNTS.sum(), 200, 4, 0.97),
        (lambda *own: judged(*own, graded=True), 0.45, 25, 1, 0.97),
        (seldom_wrong, 0.6, 40, 1, 1),
    ],
)
def test_the_interval_covers_the_truth_about_95_times_in_100_with_a_biased_judge(draw, mean, marked, size, most):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        truth, judge = (np.repeat(values, size) for values in draw(rng, 1000 // size))
        _, low, high = corrected(truth, judge, rng.permutation(1000) < marked, size)
        covered.append(low <= mean <= high)
    assert 0.93 <= np.mean(covered) <= most


def test_replies_that_cannot_be_drawn_count_as_they_were_judged():
    truth, judge = judged(np.random.default_rng(0), 400)
    alone = corrected(truth, judge, np.arange(400) < 100)
    marked, is_empty = np.where(np.arange(800) < 100, np.resize(truth, 800), np.nan), np.arange(800) >= 400
    with_empty = corrected_mean(np.append(judge, np.zeros(400)), marked, np.arange(800), is_empty)
    assert with_empty.value == pytest.approx(alone.value / 2)


@pytest.mark.parametrize(
    ("filled", "length"),
    [(range(40), 40), ({*range(40)} - {3}, 40), ([*range(40), 99], 40), (range(9), 0), (range(60, 100), 0)],
)
def test_only_the_top_of_the_draw_counts_as_the_sample(filled, length):
    assert usable_length(np.array([float(n not in filled) for n in range(100)])) == length


def mark(path, verdict, title="Sample", sort_by=None):
    """Fill in `verdict(row)`, after sorting the rows by a column."""
    book = openpyxl.load_workbook(path)
    head, *rows = book[title].values
    rows = [dict(zip(head, row, strict=True)) for row in rows]
    book[title].delete_rows(2, len(rows))
    for row in sorted(rows, key=lambda row: row[sort_by]) if sort_by else rows:
        book[title].append(list((row | {"Verdict": verdict(row) or row["Verdict"]}).values()))
    book.save(path)


def plain(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def k_qa(shared_data, tmp_path_factory):
    """K-QA's 50 labelled answers under a judge that finds too much, and the physicians' majority on each statement."""
    with (shared_data / "k-qa/NLI_medical_annotator.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["category_x"] == "Must_have"]
    labels = {(plain(row["answer"]), plain(row["claim"])): row["majority_label"] == "Entailment" for row in rows}
    rubrics = defaultdict(list)
    for row in rows:
        rubrics[row["Question"], row["answer"]].append(row["claim"])
    study = Study(tmp_path_factory.mktemp("k-qa"))
    examples = [
        {"id": f"k{n}", "question": question, "rubric": rubric}
        for n, ((question, _), rubric) in enumerate(rubrics.items())
    ]
    study.write("k-qa.jsonl", "\n".join(map(json.dumps, examples)))
    study.write_questions([{"id": f"k{n}", "reply": reply} for n, (_, reply) in enumerate(rubrics)], "replies.csv")

    def judge(asked):
        text = plain(asked.text)
        met = next(label for (reply, claim), label in labels.items() if reply in text and f"] {claim} <" in text)
        return json.dumps({"explanation": "Read.", "criteria_met": met or len(text) % 3 == 0})

    with ModelServer(judge) as server:
        models = {
            "answers": {"provider": "recorded", "files": {"without_image": "replies.csv"}},
            "referee": served(server, benchmarks=[]),
        }
        settings = {"source": "k-qa.jsonl", "judge": "referee"}
        study.configure(models, exam=settings)
        assert study.steps() == []
    assert study.medqa("review", "--sample", 50).status == 0
    study.configure(models, exam=settings | {"corrections": "review.xlsx"})
    return study, lambda row: "Met" if labels[plain(row["Reply"]), plain(row["Criterion"])] else "not met"


@pytest.fixture
def drawn(k_qa, tmp_path):
    return Study(shutil.copytree(k_qa[0].folder, tmp_path / "study")), k_qa[1]


def test_k_qas_physicians_labels_come_back_as_their_figure_and_survive_a_bundle(drawn, tmp_path):
    study, physicians = drawn
    rows = rows_of(study.folder / "review.xlsx", "Sample")
    assert list(rows[0]) == [
        "Order",
        "Item",
        "Question",
        "Reply",
        "Criterion",
        "Verdict",
        "Note",
        "Benchmark",
        "Reference",
    ]
    mark(study.folder / "review.xlsx", physicians, sort_by="Criterion")
    assert study.publish() == []
    assert study.metric("score") > 0.6
    assert study.metric("score_corrected") == pytest.approx(0.5147, abs=5e-5)
    [(agreement, overcredited)] = study.sql(
        "SELECT agreement, overcredited FROM agreement WHERE (grader, sample, n, missed) = ('judge', 'random', 217, 0)"
    )
    assert agreement == pytest.approx(1 - overcredited / 217)
    judge = Page(study.data / "report.html").text_of("judge", "exam")
    assert f"agrees with clinicians on {agreement:.1%} of 217 verdicts" in judge
    assert f"answers 217 0 {study.metric('score'):.1%} 51.5%" in judge
    assert overcredited == study.sql("SELECT count(*) - 99 FROM judgements WHERE verdict = 'met'")[0][0]
    assert study.medqa("bundle", "-o", tmp_path / "bundle.zip").status == 0
    reader = Study(tmp_path / "reader")
    reader.write("medqa.toml", "")
    assert reader.medqa("merge", tmp_path / "bundle.zip").status == 0
    assert figures(reader, "score_corrected") == figures(study, "score_corrected")


def test_a_half_filled_workbook_gives_a_sound_interval_and_the_next_asks_only_the_rest(drawn):
    study, physicians = drawn
    path = study.folder / "review.xlsx"
    top = list(dict.fromkeys(row["Item"] for row in rows_of(path, "Sample")))[:25]
    # Reviewers who mark only what is met would show a score of 100%.
    mark(path, lambda row: physicians(row) == "Met" and row["Item"] in top and "met")
    assert study.publish() == []
    assert all(low < 0.5147 for (low,) in study.sql("SELECT ci_low FROM metrics WHERE metric = 'score_corrected'"))
    assert study.sql("SELECT passed FROM checks WHERE name = 'sample_filled'") == [(False,)]
    mark(path, lambda row: row["Item"] in top and physicians(row))
    assert study.publish() == []
    assert study.metric("score_corrected", "n") == 25
    assert study.metric("score_corrected", "ci_low") < 0.5147 < study.metric("score_corrected", "ci_high")
    assert "25 replies to mark" in study.medqa("review", "--sample", 50).text
    rows = rows_of(study.folder / "review-2.xlsx", "Sample")
    assert {row["Item"] for row in rows if row["Verdict"]} == set(top)


def test_marks_lapse_with_their_reply_and_the_queues_verdicts_never_enter(study):
    # The rules credit the even replies and cannot decide the odd ones, which are right if their number is 1 modulo 4.
    rows = [{"id": f"q{n}", "question": f"Case {n}: what is it?", "answer": "myocardial infarction"} for n in range(20)]
    replies = [{"id": f"q{n}", "reply": "Heart attack" if n % 2 else "Myocardial infarction"} for n in range(20)]
    study.write_questions(rows)
    study.write_questions(replies, "replies.csv")
    models = {"m": {"provider": "recorded", "files": {"without_image": "replies.csv"}}}
    study.configure(models)
    assert study.steps() == []
    assert "10 replies to review" in study.medqa("review").text
    mark(study.folder / "review.xlsx", lambda row: "correct", "Replies")
    study.configure(models, exam={"corrections": "review.xlsx"})
    assert study.publish() == []
    assert figures(study, "score_corrected") == {}
    assert study.medqa("review", "--sample", 20).status == 0
    mark(study.folder / "review-2.xlsx", lambda row: "incorrect" if int(row["Item"][1:]) % 4 == 3 else "correct")
    study.configure(models, exam={"corrections": "review-2.xlsx"})
    assert study.publish() == []
    assert figures(study, "score_corrected") == {"m": 0.75}
    assert figures(study, "accuracy_corrected") == {"m": 1}
    assert study.sql("SELECT grader, sample, n, agreement FROM agreement") == [("rules", "random", 10, 1)]
    replies[0]["reply"], rows[2]["answer"] = "Angina", "angina"
    study.write_questions(rows)
    study.write_questions(replies, "replies.csv")
    assert study.steps() == []
    lapsed = study.sql(
        "SELECT item_id, status FROM corrections WHERE status NOT IN ('applied', 'out_of_turn') ORDER BY 1"
    )
    assert lapsed == [("q0", "no_such_reply"), ("q2", "question_changed")]


def test_a_ranked_lists_row_says_to_mark_its_first_entry_and_a_reply_that_models_share_stands_once(study, server):
    study.write_questions([{"question": f"Case {n}: what is it?", "answer": "angina"} for n in range(12)])
    server.answer = lambda asked: "1. Reflux\n2. Angina"
    study.configure({name: served(server, model=name) for name in "ab"}, exam={"ranked": 2})
    assert study.steps() == []
    assert study.medqa("review", "--sample", 10).status == 0
    criteria = [row["Criterion"] for row in rows_of(study.folder / "review.xlsx", "Sample")]
    assert criteria == ["Mark only the first diagnosis of the list."] * 10
