import csv
import io
import json
import shutil
import subprocess

import numpy as np
import pytest

from medqa_pipeline.analysis.statistics import wilson
from medqa_pipeline.results.entries import Figure, mean_figure
from medqa_pipeline_tests.conftest import require
from medqa_pipeline_tests.servers import ModelServer, failure
from medqa_pipeline_tests.study import Study, key_of, questions, served

ODD_NAME = "*it's_50% [b]|x & {é}"
# How many of the 40 questions each gets right.
RIGHT = {"top": 36, "close": 34, "weak": 10, "lone": 40, "patchy": 40}


def answer(asked):
    model = asked.body["model"]
    if model == "patchy" and asked.number >= 10:
        return failure(400)
    return key_of(asked.number + (asked.number >= RIGHT[model]))


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("summary"))
    study.write_questions(questions(40), "long.csv")
    study.write_questions(questions(36), "short.csv")
    with ModelServer(answer) as server:
        models = {name: served(server, model=name, concurrency=1) for name in RIGHT}
        models["lone"]["benchmarks"] = ["short"]
        models[ODD_NAME] = models.pop("weak")
        study.configure(models, {name: {"format": "table", "source": f"{name}.csv"} for name in ("long", "short")})
        study.steps()
    return study


def cells(study, *arguments):
    lines = [line.strip("| ").split(" | ") for line in study.medqa("export", "summary", *arguments).text.splitlines()]
    return {line[0]: line[1:-1] for line in lines if len(line) > 1}


def test_the_best_is_bold_noise_and_low_coverage_are_marked_and_a_gap_leaves_no_average(paper):
    table = cells(paper)
    assert table["Model"] == ["long", "short", "Average"]
    assert table["top"] == ["**90.0**", "**100.0**", "**95.0**"]
    assert table["close"] == ["85.0†", "94.4†", "89.7†"]
    assert table["patchy"] == ["100.0†‡"] * 3
    assert table["lone"] == ["–", "**100.0**", "–"]
    assert list(table.values())[-1] == ["25.0", "27.8", "26.4"]


def test_filters_decide_the_best_anew(paper):
    table = cells(paper, "--benchmark", "short", "--model", "lone", "--model", "close")
    assert table == {"Model": ["short"], "---": ["---:"], "lone": ["**100.0**"], "close": ["94.4†"]}


def test_a_model_with_no_rival_is_not_called_the_best(paper):
    assert cells(paper, "--model", "lone", "--benchmark", "short")["lone"] == ["100.0"]


def test_the_sheet_and_the_published_table_hold_the_same_figures(paper):
    sheet = {
        row["model"]: row
        for row in csv.DictReader(io.StringIO(paper.medqa("export", "summary", "--format", "csv").text))
    }
    [average] = paper.sql("SELECT score, ci_low, ci_high FROM summary WHERE model = 'top' AND benchmark IS NULL")
    assert tuple(float(sheet["top"][f"Average{part}"]) for part in ("", " ci_low", " ci_high")) == average
    assert sheet["lone"]["long"] == ""
    assert sheet["lone"]["Average"] == ""
    assert sheet["close"]["long within_noise"] == "True"
    other = paper.medqa("export", "summary", "--format", "jsonl", "--metric", "accuracy_answered").text
    assert json.loads(other.splitlines()[0])["accuracy_answered"] == 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summary", "--metric", "brier"], "Known: score"),
        (["summary", "--metric", "accuracy_vote"], "no model has a figure of accuracy_vote"),
        (["summary", "--language", "xx"], "there is no language xx"),
        (["summary", "--model", "tpo"], "Did you mean top?"),
        (["scores", "--language", "en"], "--language is for the summary"),
        (["items", "--model", "top"], "has no column model"),
    ],
)
def test_a_bad_filter_is_named_and_writes_nothing(paper, tmp_path, arguments, message):
    said = paper.medqa("export", *arguments, "-o", tmp_path / "out.csv")
    assert said.status == 2
    assert message in said.text
    assert list(tmp_path.iterdir()) == []


@pytest.mark.services
def test_the_latex_compiles_with_no_package(paper, tmp_path):
    require(shutil.which("pdflatex"), "pdflatex is not installed")
    assert paper.medqa("export", "summary", "-o", tmp_path / "table.tex").status == 0
    assert paper.medqa("export", "leaderboard", "-o", tmp_path / "board.tex").status == 0
    document = (
        r"\documentclass{article}\begin{document}\input{board}\begin{table}\input{table}\end{table}\end{document}"
    )
    (tmp_path / "paper.tex").write_text(document)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stdout


def test_the_averages_interval_covers_about_95_percent():
    rng, truths, sizes, covered = np.random.default_rng(0), (0.5, 0.8, 0.95), (40, 300, 100), []
    for shares in rng.binomial(sizes, truths, (2000, 3)) / sizes:
        average = mean_figure([Figure(share, *wilson(share, n), n) for share, n in zip(shares, sizes, strict=True)])
        covered.append(average.ci_low <= np.mean(truths) <= average.ci_high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)
