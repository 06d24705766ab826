import re

import pytest
from PIL import Image


@pytest.fixture
def plot(shown, tmp_path):
    """The texts of a figure, in the order in which they are drawn."""

    def texts(*arguments):
        said = shown.medqa("plot", *arguments, "-o", tmp_path / "figure.svg")
        assert said.status == 0, said.text
        assert "warning" not in said.text, said.text
        return re.findall(r">([^<>]+)</text>", (tmp_path / "figure.svg").read_text())

    return texts


def test_the_leaderboard_has_the_published_figures_in_their_order(plot):
    texts = plot("leaderboard", "--benchmark", "ward")
    assert [text for text in texts if text in ("served (drifted)", "longest", "trial")] == [
        "served (drifted)",
        "trial",
        "longest",
    ]
    assert [text for text in texts if re.fullmatch(r"\d+\.\d", text)] == ["75.0", "100.0", "25.0"]
    assert "Under 90% of the items have a score" in texts


def test_filters_narrow_a_figure(plot):
    texts = " ".join(plot("leaderboard", "--model", "invented", "--condition", "with_image"))
    assert "WorldMedQA-V (invented), with images" in texts
    assert not any(word in texts for word in ("longest", "without images", "ward"))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("summary", "83.3"),
        ("outcomes", "No answer"),
        ("strata", "brazil (n = 6)"),
        ("exams", "Pass mark"),
        ("languages", "English"),
        ("image", "Where it answered both times"),
    ],
)
def test_each_kind_is_drawn(plot, kind, text):
    assert text in plot(kind, "--benchmark", "world", "--model", "invented", "--condition", "with_image")


def test_the_summary_ranks_under_the_condition_that_is_asked_for_and_says_so(shown):
    table = shown.medqa("export", "summary", "--benchmark", "world", "--condition", "without_image").text
    assert table.count("without images") == 1
    assert "| invented | **43.5** |" in table


def test_drift_has_its_nights_in_order_and_the_acceptance(plot):
    texts = plot("drift")
    assert [text for text in texts if text.startswith("night-")][:3] == ["night-9", "night-10", "night-11"]
    assert "Accepted as the baseline" in texts


def test_a_figure_has_the_width_and_fonts_that_a_journal_asks_for(shown, tmp_path):
    for name in ("a.pdf", "b.PDF", "a.png"):
        assert (
            shown.medqa("plot", "leaderboard", "--benchmark", "ward", "--width", 89, "-o", tmp_path / name).status == 0
        )
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert pdf == (tmp_path / "b.PDF").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    with Image.open(tmp_path / "a.png") as image:
        assert image.width == round(89 / 25.4 * 600)


@pytest.mark.parametrize(
    ("arguments", "name", "said"),
    [
        (["plot", "leaderbord"], "a.pdf", "Did you mean leaderboard?"),
        (["plot", "leaderboard"], "a.jpg", "End its name in .pdf, .svg or .png"),
        (["plot", "leaderboard", "--model", "servd"], "a.pdf", "Did you mean served?"),
        (["plot", "strata", "--benchmark", "ward", "--by", "topik"], "a.pdf", "Did you mean topic?"),
        (["plot", "languages", "--benchmark", "ward"], "a.pdf", "It needs questions both in English"),
        (["report"], "fig.pdf", "End its name in .html"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_nothing_is_written(shown, tmp_path, arguments, name, said):
    answer = shown.medqa(*arguments, "-o", tmp_path / name)
    assert answer.status != 0
    assert said in answer.text
    assert list(tmp_path.iterdir()) == []
