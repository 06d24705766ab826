"""The one leaderboard, as each of its four surfaces shows it."""

import json
import re
from itertools import permutations

import numpy as np
import pytest

from medqa_pipeline import api
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.orchestration.display import metadata
from medqa_pipeline.orchestration.graph import Kind, assets_of
from medqa_pipeline_tests.asking.vendor import Vendor
from medqa_pipeline_tests.report.conftest import Page
from medqa_pipeline_tests.servers import completion
from medqa_pipeline_tests.study import Study, key_of, picture, questions, served

RANDOM = {"provider": "baseline", "model": "random"}


def recorded(study, right, **more):
    """Publish benchmarks from `right`: by benchmark and model, 1, 0 or None for a failure on each question."""
    models, benchmarks = {}, {}
    for benchmark, own in right.items():
        size = len(next(iter(own.values())))
        rows = questions(
            size, id=lambda n, name=benchmark: f"{name}-{n}", sex=lambda n: "FM"[n % 2], ward=lambda n: n % 3
        )
        study.write_questions(rows, f"{benchmark}.csv")
        benchmarks[benchmark] = {"format": "table", "source": f"{benchmark}.csv", "display_name": benchmark.upper()}
        for model, marks in own.items():
            replies = [
                {"item_id": f"{benchmark}-{n}", "reply": None if mark is None else key_of(n + 1 - mark)}
                for n, mark in enumerate(marks)
            ]
            study.write(f"{model}/{benchmark}.jsonl", "\n".join(map(json.dumps, replies)))
            settings = {"provider": "recorded", "files": {"without_image": f"{model}/*.jsonl"}, "benchmarks": []}
            models.setdefault(model, settings)["benchmarks"].append(benchmark)
    study.configure(models | more, benchmarks)
    assert study.steps() == []
    return study


def in_the_ui(study):
    config = load_config(study.config)
    asset = next(asset for asset in assets_of(config) if asset.kind is Kind.METRICS)
    with api.opened(config) as opened:
        return metadata(opened, asset, StepResult())["leaderboard"].md_str


def rows_by_surface(study):
    """By surface and benchmark, each row's first word and whether it is marked as the best."""
    names = [name for (name,) in study.sql("SELECT benchmark FROM benchmarks ORDER BY 1")]
    terminal = study.medqa("results").text.replace("\n─", "─")
    latex = study.medqa("export", "leaderboard", "--format", "latex").text
    report, markdown = Page(study.data / "report.html"), in_the_ui(study)

    def part(text, start, end):
        return re.search(f"{start}.*?{end}", text, re.DOTALL)[0]

    def found(text, row, mark):
        return [(match[1], bool(re.search(mark, match[0]))) for match in re.finditer(row, text, re.MULTILINE)]

    return {
        "terminal": {
            name: found(part(terminal, f"\n{name}: ", "\n\n"), r"^(\w+) +≥?[\d.]+% .*", r"  (best|leads)\b")
            for name in names
        },
        "ui": {
            name: found(part(markdown, f"### {name.upper()}: ", r"\|\n\n"), r"^\| (\w+) \| \W*[\d.]+%.*", r"\*\*")
            for name in names
        },
        "latex": {
            name: found(part(latex, f"{name.upper()}: ", "end{tabular}"), r"^(\w+) & [^&]*\d\\%.*", "textbf")
            for name in names
        },
        "report": {
            name: found(
                part(report.markup_of("leaderboard", name), "", "</table>").replace("\n", ""),
                '"row">(\\w+).*?</tr>',
                "<b>",
            )
            for name in names
        },
    }


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    right = {
        "dropped": {"steady": [1] * 757 + [0] * 243, "dropper": [1] * 735 + [0] * 175 + [None] * 90},
        "flaking": {"full": [1] * 138 + [0] * 62 + [1] * 69 + [0] * 31, "flaky": [1] * 170 + [0] * 30 + [None] * 100},
        "halves": {"full": [1] * 22 + [None] * 18, "flaky": [None] * 19 + [1, 0] * 10 + [1]},
        "close": {"full": [1] * 60 + [0] * 40, "steady": [0] * 10 + [1] * 54 + [0] * 36, "flaky": [0] * 100},
    }
    return recorded(Study(tmp_path_factory.mktemp("cases")), right, random=RANDOM)


@pytest.fixture(scope="module")
def surfaces(cases):
    return rows_by_surface(cases)


@pytest.mark.parametrize("surface", ["terminal", "ui", "latex", "report"])
@pytest.mark.parametrize(
    ("benchmark", "rows"),
    [
        ("dropped", [("steady", True), ("dropper", False), ("random", False)]),
        ("flaking", [("flaky", True), ("full", False), ("random", False)]),
        ("halves", [("full", False), ("flaky", False), ("random", False)]),
    ],
)
def test_the_best_is_the_one_that_wins_on_the_shared_questions(surfaces, surface, benchmark, rows):
    assert surfaces[surface][benchmark] == rows


def test_where_coverage_differs_the_shared_figures_are_given(cases):
    report = Page(cases.data / "report.html")
    assert "steady against dropper beyond noise 910 83.2% 80.8%" in report.text_of("leaderboard", "dropped")
    assert "steady has 83.2% and dropper 80.8% of the 910 that they share" in report.text_of("summary", "all")


def test_models_that_share_few_questions_have_no_winner(cases):
    assert "No winner: full and flaky share too few questions to tell (3)." in cases.medqa("results").text


def test_a_baseline_is_never_the_best_and_has_no_place(cases):
    assert cases.sql("SELECT DISTINCT best, place FROM summary WHERE model = 'random'") == [(False, None)]


def test_columns_that_say_nothing_are_left_out(cases):
    head = cases.medqa("export", "leaderboard", "--benchmark", "close").text.splitlines()[2]
    assert head == "| Model | Score | 95% interval | Macro F1 | Note |"


def test_results_are_split_by_each_stratum_that_is_named(cases):
    text = cases.medqa("results", "--benchmark", "close", "--by", "sex", "--by", "ward").text
    assert re.findall("close, by (.*)", text) == ["sex", "ward"]


def test_latex_has_display_names_and_no_codes(cases):
    latex = cases.medqa("export", "leaderboard", "--format", "latex").text
    assert "DROPPED: 1,000 items" in latex
    assert "image" not in latex


def test_compare_adjusts_only_for_the_comparisons_that_were_asked_for(cases):
    [(alone, among_all)] = cases.sql(
        "SELECT p_value, p_adjusted FROM comparisons WHERE (benchmark, a, b) = ('dropped', 'dropper', 'random')"
    )
    assert among_all > 1.5 * alone
    text = cases.medqa("compare", "dropper", "random", "--benchmark", "dropped").text
    assert re.findall(r"p = .*", text) == [f"p = {alone:.2g}, {alone:.2g} after Holm's adjustment"]


def test_compare_says_what_the_data_exclude_and_what_would_settle_it(cases):
    text = cases.medqa("compare", "full", "steady", "--benchmark", "close").text
    assert "+6.0 points (-1.5 to +13.2) on 100 pairs" in text
    assert "exclude a lead of over 13.2 points for full, or of over 1.5 points for steady" in text
    # 14 of 100 pairs differ, so 80% power at a difference of 0.06 takes about 2.8² × 0.14 / 0.06² pairs.
    assert "About 310 questions in all" in text


def test_with_uneven_coverage_no_surface_calls_a_beaten_model_best_and_all_agree(study):
    rng, right = np.random.default_rng(23), {}
    for benchmark in (f"b{n}" for n in range(6)):
        ease = np.sort(rng.normal(0, 2, 60))
        right[benchmark] = {}
        for model in ("m1", "m2", "m3", "m4"):
            marks = (ease + rng.normal(0.5, 0.6) + rng.logistic(0, 0.5, 60) > 0).astype(int).tolist()
            hardest, easiest = rng.choice([0, 0, 10, 25]), rng.choice([0, 0, 0, 15])
            right[benchmark][model] = [mark if hardest <= n < 60 - easiest else None for n, mark in enumerate(marks)]
    terminal, *others = rows_by_surface(recorded(study, right, random=RANDOM)).values()
    assert others == [terminal] * 3
    best = {(benchmark, model) for benchmark, rows in terminal.items() for model, is_best in rows if is_best}
    assert best == set(study.sql("SELECT benchmark, model FROM summary WHERE best AND benchmark IS NOT NULL"))
    beaten = {
        (benchmark, a)
        for benchmark, own in right.items()
        for a, b in permutations(own, 2)
        if sum(y - x for x, y in zip(own[a], own[b], strict=True) if None not in (x, y)) > 0
    }
    highest = study.sql("SELECT benchmark, arg_max(model, score) FROM summary GROUP BY 1")
    assert beaten.intersection(highest), "in no benchmark would the highest score mislead"
    assert len(best) >= 2
    assert not best & beaten


def test_a_text_model_and_a_vision_model_stand_in_one_ranking(study, server):
    study.write_questions(questions(20, image=lambda n: "" if n else "0.png"))
    study.write("0.png", picture())
    server.answer = lambda asked: key_of(asked.number) if asked.body["model"] == "text" else "A"
    models = {"text": served(server, model="text", conditions=["without_image"]), "vision": served(server)}
    study.configure(models, exam={"conditions": ["with_image"]})
    assert study.steps() == []
    table = study.medqa("export", "leaderboard").text
    assert "| text | **100.0%** | 83.9–100.0 |" in table
    assert "best; saw no images |\n| vision | 25.0% |" in table
    assert "text is better, by more than noise" in study.medqa("compare", "text", "vision").text


def test_a_blocked_benchmark_a_waiting_batch_and_a_spent_budget_each_have_a_marked_row(study, server):
    study.write_questions(questions(4))
    study.write_questions(questions(4, answer=lambda n: "Z"), "broken.csv")
    with Vendor() as vendor:
        models = {"batched": served(vendor, batch=True), "thrifty": served(server, model="t", max_requests=0)}
        study.configure(
            models, {name: {"format": "table", "source": f"{name}.csv"} for name in ("questions", "broken")}
        )
        study.steps()
    report = Page(study.data / "report.html")
    texts = [
        study.medqa("results").text,
        in_the_ui(study),
        study.medqa("export", "leaderboard", "--format", "csv").text,
    ]
    texts.append("\n".join(report.markup_of("leaderboard", name) for name in ("questions", "broken")))
    for text in texts:
        assert re.search("batched[^\n;]*4 waiting in a batch", text), text
        assert re.search("thrifty[^\n;]*its budget is used up", text), text
        assert re.search("thrifty[^\n;]*benchmark blocked", text), text


def test_undecided_replies_make_a_lower_bound_and_no_winner_until_a_judge_decides(study, server):
    def answer(asked):
        if asked.body["model"] == "referee":
            return "CORRECT"
        if asked.body["model"] == "wordy":
            return "spleen" if asked.number < 10 else "the organ of Malpighi"
        return "spleen" if asked.number < 15 else "I cannot say."

    server.answer = answer
    study.write_questions([{"id": n, "question": f"Case {n}: which organ?", "answer": "spleen"} for n in range(30)])
    models = {name: served(server, model=name) for name in ("wordy", "plain")}
    study.configure(models)
    assert study.steps() == []
    for text in (study.medqa("results").text, in_the_ui(study), Page(study.data / "report.html").html):
        assert "≥33.3%" in text
        assert "No winner: undecided replies leave the order of plain and wordy open." in text
        assert "judge = " in text
    assert study.sql("SELECT count(*) FROM summary WHERE best") == [(0,)]

    server.answer = lambda asked: answer(asked) if "I cannot say" not in asked.text else "NO_ANSWER"
    study.configure(models | {"referee": served(server, model="referee", benchmarks=[])}, exam={"judge": "referee"})
    assert study.steps() == []
    for text in (study.medqa("results").text, study.medqa("export", "summary").text):
        assert "wordy is best" in text
        assert "Judged by referee, with the default prompt" in text
        assert "≥" not in text


def test_cost_and_latency_stand_beside_the_score_and_are_plotted_against_it(study, server, tmp_path):
    study.write_questions(questions(4))
    server.answer = lambda asked: completion("A", usage=(100, 10))
    prices = {"cheap": 1, "dear": 30}
    study.configure({name: served(server, model=name, input_price=p, output_price=p) for name, p in prices.items()})
    assert study.steps() == []
    table = study.medqa("export", "leaderboard").text
    assert "| Cost per 1,000 | Seconds |" in table
    assert re.findall(r"^\| (\w+) .* \| ([\d.]+) \| [\d.]+ \|$", table, re.MULTILINE) == [
        ("cheap", "0.11"),
        ("dear", "3.30"),
    ]
    assert study.medqa("plot", "cost", "-o", tmp_path / "cost.svg").status == 0
    assert "Cost of 1,000 replies" in (tmp_path / "cost.svg").read_text()
    assert Page(study.data / "report.html").markup_of("cost", "exam").count("<circle") == 2


def test_a_gap_a_gate_and_an_exam_s_result_are_shown_beside_the_ranking_and_plotted(study, server, tmp_path):
    study.write_questions(questions(80, sex=lambda n: ["women", "men"][n % 2]))
    server.answer = lambda asked: key_of(asked.number + (asked.number % 2 == 0 and asked.number < 60))
    exam = {"strata": ["sex"], "exam": {"right": 3, "wrong": -1, "pass_mark": 100}}
    study.configure({"m": served(server)}, exam=exam, gates={"release": {"model": "m", "at_least": 0.8}})
    study.steps()
    for text in (
        study.medqa("results").text,
        in_the_ui(study),
        Page(study.data / "report.html").text_of("summary", "all"),
    ):
        assert "by sex: 100.0% for men and 25.0% for women" in text
        assert "questions differ too" in text
        assert "m did not pass the gate release" in text
        assert "exam has a pass mark of 100 points. Passed: m." in text
    for kind, label in {"gaps": ">m: men − women<", "exams": ">120<"}.items():
        assert study.medqa("plot", kind, "-o", tmp_path / "plot.svg").status == 0
        assert label in (tmp_path / "plot.svg").read_text()


def test_a_ranked_list_shows_how_often_the_key_is_among_its_first(study, server):
    study.write_questions([{"id": n, "question": f"Case {n}: what is it?", "answer": "gout"} for n in range(4)])
    server.answer = lambda asked: "1. Lupus\n2. Gout\n3. Sepsis" if asked.number else "1. Gout\n2. Lupus\n3. Sepsis"
    study.configure({"m": served(server)}, exam={"ranked": 3})
    assert study.steps() == []
    head, _, row = (line.split(" | ") for line in study.medqa("export", "leaderboard").text.splitlines()[2:5])
    assert dict(zip(head, row, strict=True))["Top 3"] == "100.0%"


def test_the_dry_run_says_what_difference_its_sample_could_detect(study):
    study.write_questions(questions(400))
    study.configure()
    whole, sample = (study.medqa("run", "--dry-run", *more).text for more in ([], ["--limit", 25]))
    # 2.8 × √(0.2 / n), where two models disagree on a fifth of the questions.
    assert "400 independent questions can tell two models apart if they differ by about 6.3 points" in whole
    assert "25 independent questions can tell two models apart if they differ by about 25.1 points" in sample
