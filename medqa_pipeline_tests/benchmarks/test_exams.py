"""Points, annulled questions and pass marks, and images that a table names by a number."""

import base64
import io
import re
import tomllib

import pytest
from PIL import Image

from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import key_of, picture, questions, served

# Right of 203 as the exam's analysts published, and the points of the first 200.
MIR = {
    "gpt52": (200, 588), "o3": (199, 584), "OE": (199, 584), "gpt5mini": (198, 580), "deepseekr1": (192, 556),
    "claude45sonnet": (189, 544), "gemini3pro": (188, 540), "claude45opus": (186, 532), "deepseek": (146, 376),
}  # fmt: skip
POOLED = "(draw, language, slice) = ('main', 'all', 'all')"


@pytest.fixture
def manual(study, shared_data):
    """The manual's example, with its files."""
    for name in ("MIR26.xlsx", "images"):
        source = shared_data / "mir-2026" / name
        for file in source.iterdir() if source.is_dir() else [source]:
            study.write(file.relative_to(source.parent), file.read_bytes())
    return tomllib.loads(
        re.search(r"## Exams.*?```toml\n(.*?)```", (ROOT / "docs/questions.md").read_text(), re.DOTALL)[1]
    )


def shape(content):
    width, height = Image.open(io.BytesIO(content)).size
    return pytest.approx(width / height, rel=0.01)


def test_the_manuals_example_gives_the_published_figures_and_sends_the_images(study, manual, server):
    example = manual["models"]["gpt52"]
    models = {name: example | {"columns": {"id": "qnum", "reply": f"answer_{name}"}} for name in MIR}
    study.configure(models | {"live": served(server)}, manual["benchmarks"])
    assert study.steps() == []
    for model, (right, points) in MIR.items():
        assert study.metric("accuracy", where=f"model = '{model}'") == pytest.approx(right / 203)
        assert study.metric("exam_points", where=f"model = '{model}'") == points
    assert study.sql(f"SELECT model FROM metrics WHERE metric = 'exam_passed' AND value = 0 AND {POOLED}") == [
        ("live",)
    ]
    assert study.sql("SELECT name FROM checks WHERE NOT passed") == []
    assert study.medqa("plot", "exams", "-o", study.folder / "mir.pdf").status == 0
    assert (study.folder / "mir.pdf").read_bytes().startswith(b"%PDF")
    assert len(server.asked) == 203
    numbers = dict(study.sql("SELECT question, item_id::INT FROM items"))
    sent = {n: one.images for one in server.asked for text, n in numbers.items() if one.images and text in one.text}
    assert sorted(sent) == [n for n in range(1, 26) if n != 13]
    for number, [image] in sent.items():
        width, height = Image.open(io.BytesIO(base64.b64decode(image.partition(",")[2]))).size
        assert width / height == shape((study.folder / f"images/image_{number}.jpeg").read_bytes())


def test_the_mir_exam_is_refused_with_the_settings_that_it_lacks(study, manual):
    settings = {"source": "MIR26.xlsx", "columns": {"id": "qnum", "question": "Description", "answer": "Solucion"}}
    study.configure(exam=settings)
    assert '`columns.image = "image_refs"` and `image_pattern = "images/image_{}.jpeg"`' in study.check()[0]
    settings["columns"]["image"] = "image_refs"
    study.configure(exam=settings | {"image_pattern": "images/image_{}.jpeg"})
    assert "`annulled = [13, 50, 64, 139, 142, 161, 208]`" in study.check()[0]


@pytest.mark.parametrize(
    ("column", "asked", "is_refused"),
    [
        ("Figure No.", "Which?", True),
        ("img_id", "Which?", True),
        ("image", "Which?", True),
        ("plate", "See figure {}. Which?", True),
        ("num_images", "Which?", False),
        ("image_width", "Which?", False),
        ("plate", "Which?", False),
    ],
)
def test_a_column_that_names_images_by_number_is_refused_until_it_has_a_pattern(study, read, column, asked, is_refused):
    for n in (7, 8):
        study.write(f"figs/f{n:03}.png", picture(n))
    rows = [{"question": asked.format(cell), "answer": "spleen", column: cell} for cell in ("7", "8", "no")]
    found = read(rows, "questions.jsonl")
    assert found.blocked == ["unused_pictures"] * is_refused
    assert ('image_pattern = "figs/f{:03}.png"' in found.notes.get("unused_pictures", "")) == is_refused


def test_a_pattern_reads_several_images_from_a_cell_and_none_from_no(study, read):
    for n in (7, 8):
        study.write(f"figs/f{n:03}.png", picture(n))
    rows = [{"question": "Which?", "answer": "spleen", "figure": cell} for cell in ("7, 8", 8, "No", "9")]
    found = read(rows, "questions.jsonl", image_pattern="figs/f{:03}.png")
    assert [len(item.question.images) for item in found] == [2, 1, 0, 0]
    assert [item.absent_images for item in found] == [(), (), (), ("figs/f009.png",)]


def test_an_annulled_id_must_name_one_question(study):
    rows = questions(4)
    rows[1]["id"] = "q0"
    study.write_questions(rows)
    study.configure(exam={"annulled": ["q0", "q3", 99]})
    faults = study.check()[1]["annulled_exist"].rows
    assert [fault.split(";")[0] for fault in faults] == [
        "99: no question has this id",
        "q0: several questions have this id",
    ]


def test_each_exam_has_its_own_reserves_and_a_missing_reply_decides_no_pass(study):
    rows = questions(12, year=lambda n: 2024 + n // 6)
    rows[0]["answer"] = "annulled"
    study.write_questions(rows)
    # Of 2024, q1 to q4 count: two right, one wrong and one blank. Of 2025, q6 to q9: two right, and two are missing.
    replies = {1: key_of(1), 2: key_of(2), 3: key_of(0), 4: "I cannot say.", 6: key_of(6), 7: key_of(7), 11: key_of(11)}
    study.write_questions([{"id": f"q{n}", "reply": reply} for n, reply in replies.items()], "replies.csv")
    models = {"m": {"provider": "recorded", "files": {"without_image": "replies.csv"}}}

    def figures(marks):
        exam = {"right": 3, "wrong": -1, "questions": 4, "by": "Year", "pass_mark": marks}
        study.configure(models, exam={"annulled": ["q0"], "exam": exam})
        assert study.steps() == []
        own = "slice = 'year' AND language = 'all' AND metric IN ('exam_points', 'exam_passed')"
        return dict(study.sql(f"SELECT slice_value || ' ' || metric, value FROM metrics WHERE {own}"))

    points = {"2024 exam_points": 5, "2025 exam_points": None}
    assert figures({"2024": 5, "2025": 5}) == points | {"2024 exam_passed": 1, "2025 exam_passed": None}
    assert figures({"2024": 0.5, "2025": 4}) == points | {"2024 exam_passed": 0, "2025 exam_passed": 1}
