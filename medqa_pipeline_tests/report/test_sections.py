import re
import subprocess
import sys

import pytest

from medqa_pipeline.core.text import percent
from medqa_pipeline.storage.database import open_published
from medqa_pipeline_tests.report.conftest import Page
from medqa_pipeline_tests.servers import completion
from medqa_pipeline_tests.study import key_of, picture, questions, served


def test_leaderboard_shows_the_published_accuracy_interval_and_coverage(shown, report):
    with open_published(shown.data / "metrics.duckdb") as connection:
        figures = connection.sql(
            "SELECT value, ci_low, ci_high, n, coverage FROM metrics WHERE model = 'invented' AND metric = 'accuracy' "
            "AND language = 'all' AND slice = 'all'"
        ).fetchall()
    assert len(figures) == 2
    for value, low, high, n, coverage in figures:
        assert f" {value:.1%} {100 * low:.1f}–{100 * high:.1f} {n} {coverage:.1%}" in report.text_of(
            "leaderboard", "world"
        )


def test_a_perfect_trial_is_flagged_and_listed_after_full_results_and_before_the_baselines(report):
    board = report.text_of("leaderboard", "ward")
    assert re.findall(r"[\d.]+%(?= [\d.]+–)", board)[:3] == ["75.0%", "100.0%", "25.0%"]
    assert "trial 19 not asked 100.0%" in board


def test_a_model_without_a_reply_has_a_row_that_says_why(report):
    assert "silent 1 with a failed request 19 not asked –" in report.text_of("leaderboard", "ward")


def test_replies_that_failed_to_load_are_said_to_have_failed(shown, report):
    assert "lost a file is missing" in report.text_of("leaderboard", "ward")
    assert "lost: A file is missing" in report.text_of("warnings", "ward")
    assert "Replies are missing for lost on ward: a file is missing." in report.text_of("summary", "all")
    assert "For lost, replies are missing: no file matches" in shown.medqa("results").text


def test_an_accepted_drift_stands_in_the_headline_and_the_drifted_model_is_not_the_best(shown, report):
    said = "served drifted on ward, from 75.0% to 30.0% of the panel (night-10, accepted)"
    assert said in report.text_of("summary", "all")
    assert said in shown.medqa("results").text
    assert "No winner: served leads on replies that it gave before it drifted" in report.text_of("leaderboard", "ward")
    assert shown.sql("SELECT model FROM summary WHERE best AND benchmark = 'ward'") == []


def test_it_opens_with_its_date_and_the_summary_of_all_benchmarks(shown, report):
    [(date,)] = shown.sql("SELECT max(started_at)[:10] FROM runs")
    assert report.html.index(f'datetime="{date}"') < report.html.index('id="summary-all"') < report.html.index('id="b-')
    [(score,)] = shown.sql("SELECT score FROM summary WHERE model = 'invented' AND benchmark = 'world' AND averaged")
    assert f"{100 * score:.1f}" in report.text_of("summary", "all")


def test_each_exam_is_passed_or_failed_in_its_own_language_without_english(study):
    files = {"with_image": "sample://replies/worldmedqa-v/with_image.jsonl"}
    world = {"format": "worldmedqa-v", "source": "sample://worldmedqa-v", "languages": ["pt", "ja"]}
    study.configure({"m": {"provider": "recorded", "files": files}}, {"world": world})
    assert study.steps() == []
    text = Page(study.data / "report.html").text_of("exams", "world")
    for exam, language, mark in (("Brazil, in Portuguese", "pt", 65), ("Japan, in Japanese", "ja", 70)):
        [(value,)] = study.sql(
            f"SELECT value FROM metrics WHERE (metric, language, slice) = ('accuracy', '{language}', 'all') AND n > 0"
        )
        assert f"{exam} {mark}% {'Pass' if 100 * value >= mark else 'Fail'}" in text


def test_a_part_whose_images_are_all_missing_is_listed(study):
    rows = questions(8, image=lambda n: f"{n}.png", organ=lambda n: "brain" if n < 3 else "eye")
    study.write_questions(rows)
    for n in range(3, 8):
        study.write(f"{n}.png", picture(n))
    study.configure(exam={"conditions": ["with_image"]})
    assert study.steps() == []
    text = Page(study.data / "report.html").text_of("strata", "exam")
    assert "Parts with no coverage" in text
    assert "Organ: brain (3 items, images missing) By organ" in text


def test_replies_served_under_several_names_are_flagged(study, server):
    server.answer = lambda asked: completion("A", model=f"served-{asked.number % 2}")
    study.write_questions(questions(4))
    study.configure({"m": served(server)})
    assert study.steps() == []
    assert "m served under several names" in Page(study.data / "report.html").text_of("leaderboard", "exam")
    assert "served under several names" in study.medqa("results").text


def test_each_country_is_set_against_english_with_its_pass_mark(report):
    text = report.text_of("languages", "world")
    for title, mark in {"Brazil: Portuguese": 65, "Israel: Hebrew": 60, "Japan: Japanese": 70}.items():
        assert f"{title} pass mark {mark}%" in text


def test_the_effect_of_the_image_comes_with_a_verdict_and_any_refusals_behind_it(report):
    text = report.text_of("image", "world")
    assert "Not distinguishable from noise" in text[text.index("longest 0.0") :]
    assert "No answer in 4.3% against 21.7% of its replies. Where it answered both times" in text


def test_outcomes_account_for_every_item(report):
    assert "Correct Incorrect Failed Not asked" in report.text_of("outcomes", "ward")
    assert "served 15 5 0 0 trial 1 0 0 19 silent 0 0 1 19 longest 5 15 0 0" in report.text_of("outcomes", "ward")


def test_a_stratum_that_holds_markup_stays_text(report):
    assert "&lt;i&gt;0&lt;/i&gt; 10 items" in report.text_of("strata", "ward")


def test_nights_stand_in_their_own_order_and_a_past_drift_stays_visible(report):
    text = report.text_of("drift", "ward")
    assert "served stable night-11:" in text
    assert "Drifted on night-10: 95.0% of answers changed" in text
    assert "night-10 was accepted as the new baseline" in text
    assert re.findall(r"night-\d+(?= stable| drifted)", text.partition("3 nights")[2]) == [
        "night-11",
        "night-10",
        "night-9",
    ]


def test_cost_keeps_nights_apart_and_leaves_out_baselines(report):
    text = report.text_of("cost", "ward")
    assert "served answers 0.20 20 180 20" in text
    assert "served nightly runs" in text
    assert "longest" not in text


def test_provenance_names_the_snapshot_and_prompt_but_not_the_server(shown, report):
    with open_published(shown.data / "metrics.duckdb") as connection:
        [(snapshot,)] = connection.sql("SELECT snapshot_sha256 FROM benchmarks WHERE benchmark = 'ward'").fetchall()
    assert snapshot in report.text_of("provenance", "ward")
    assert "letter-v1" in report.text_of("provenance", "ward")
    assert "127.0.0.1" not in report.html


def test_provenance_shows_the_system_message_and_the_wording_that_open_questions_got(study, server):
    study.write_questions([{"question": "Which organ?", "answer": "liver"}])
    study.configure({"m": served(server, system="You are a radiologist.")})
    assert study.steps() == []
    text = Page(study.data / "report.html").text_of("provenance", "exam")
    assert "System message You are a radiologist. An open question Question: {question} Answer with a single" in text
    assert "Options" not in text


@pytest.mark.parametrize(("part", "benchmark"), [("drift", "world"), ("cost", "world"), ("languages", "ward")])
def test_a_section_without_data_is_left_out(report, part, benchmark):
    assert f"{part}-{benchmark}" not in report.html


def test_a_blocked_benchmark_shows_its_last_good_rows_and_the_reason(rewrite):
    text = rewrite(include_private=True).text_of("b", "hidden")
    assert "last good rows" in text
    assert "each key names one of the options" in text
    assert "longest baseline benchmark blocked 100.0%" in text


def test_only_the_sample_is_marked_as_invented(report):
    assert "Invented." in report.text_of("b", "world")
    assert "Invented." not in report.text_of("b", "ward")
    assert "Invented for the demo: MedWeave and WorldMedQA-V." in report.text_of("summary", "all")


def test_nothing_quotes_a_private_benchmark(report):
    assert "secret" not in report.html.lower()
    assert "cup-to-disc" not in report.html
    assert report.data_of("medweave") is None
    assert "medqa report --include-private" in report.text_of("b", "hidden")
    assert "longest baseline benchmark blocked 100.0%" in report.text_of("leaderboard", "hidden")
    assert "2 items lack their image" in report.text_of("warnings", "medweave")


def test_a_private_benchmark_is_quoted_on_request_and_marked(rewrite):
    page = rewrite(include_private=True)
    assert all(f"SECRET {what}" in page.html for what in ("question", "reply", "note", "key"))
    assert len(page.pictures_of("medweave")) == 4
    assert "Private, and included" in page.text_of("b", "hidden")


def test_rounding_never_makes_a_share_all_or_none():
    assert [percent(share) for share in (0, 0.0001, 0.9999, 1)] == ["0.0%", "<0.1%", "99.9%", "100.0%"]


def test_importing_the_report_loads_no_drawing_library():
    code = "import sys, medqa_pipeline.report; print(sorted({'matplotlib', 'PIL', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_a_gap_beyond_noise_is_flagged_and_says_that_the_questions_differ_too(study, server):
    server.answer = lambda asked: key_of(asked.number + (asked.number % 2 and asked.number < 60))
    study.write_questions(questions(80, sex=lambda n: ["men", "women"][n % 2], site=lambda n: f"site {n // 2 % 2}"))
    study.configure({"m": served(server)}, exam={"strata": ["sex", "site"]})
    assert study.steps() == []
    flagged, others = Page(study.data / "report.html").text_of("gaps", "exam").split("1 gap within noise")
    assert "1 gap beyond noise. The groups' questions differ too" in flagged
    assert "Sex men 100.0% of 40 women 25.0% of 40 +75.0" in flagged
    assert "Site" in others

    study.configure({"m": served(server)}, exam={"strata": ["site"], "private": True})
    assert study.medqa("report").status == 0
    assert "women" not in (study.data / "report.html").read_text()
    assert "women" not in study.medqa("export", "gaps").text


def test_undecided_replies_make_a_breakdown_a_lower_bound(study, server):
    server.answer = lambda asked: "lien" if asked.number == 0 else "spleen"
    study.write_questions(
        [{"question": f"Case {n}: which organ?", "answer": "spleen", "ward": "ab"[n // 2]} for n in range(4)]
    )
    study.configure({"m": served(server)})
    assert study.steps() == []
    text = Page(study.data / "report.html").text_of("strata", "exam")
    assert "a 2 items ≥ 50.0% at most 100.0%" in text
    assert "b 2 items 100.0%" in text


def test_an_exam_of_ones_own_shows_its_points_against_its_mark(study, server):
    server.answer = lambda asked: key_of(asked.number + (asked.number < 2))
    study.write_questions(questions(10))
    study.configure({"m": served(server)}, exam={"exam": {"right": 3, "wrong": -1, "pass_mark": 23}})
    assert study.steps() == []
    text = Page(study.data / "report.html").text_of("exams", "exam")
    assert re.search("Most points Pass mark m The exam, in English 30 23 Fail †? ?22 points", text)
