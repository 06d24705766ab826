"""A study with a judge: a rubric, open answers and ranked lists, each in public and in private."""

import json
import re

import pytest
from playwright.sync_api import expect

from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.orchestration.notify import close_run
from medqa_pipeline.pipeline.study import open_study
from medqa_pipeline_tests.bundle.conftest import contents
from medqa_pipeline_tests.report.conftest import MARKUP, Page
from medqa_pipeline_tests.servers import ModelServer, Webhook, completion, failure
from medqa_pipeline_tests.services import chromium
from medqa_pipeline_tests.study import Study, served

SECRET = "zebra"
# By the conversation's number, the criteria that the judge finds met. It cannot be asked about the last one's third.
MET = {0: "AB", 1: "AC", 2: "AD", 3: "", 6: "A", 7: "A"}
ENDINGS = {4: ("", "stop"), 5: ("", "content_filter"), 6: ("Call an", "length")}


def conversations(word):
    rubric = [("A", 6, "accuracy"), ("B", 4, "completeness"), ("C", -2, "accuracy"), ("D", -9, "accuracy")]
    roles = {"system": f"Be brief, {word}.", "user": f"I have a {word} pain.", "assistant": f"Since when, {word}?"}
    return [
        {
            "id": f"{word}{n}",
            "messages": [
                *({"role": role, "content": text} for role, text in roles.items()),
                {"role": "user", "content": f"Case {n}: since the {word} came."},
            ],
            "rubric": [
                {"criterion": f"Does {word} thing {name}", "points": points, "tags": [f"axis:{axis}", f"level:{word}"]}
                for name, points, axis in rubric
            ],
            "theme": ["triage", "dosing"][n % 2],
        }
        for n in range(8)
    ]


def answer(asked):
    text = json.dumps(asked.body["messages"])
    word, number = SECRET if SECRET in text else "plain", int(re.search(r"Case (\d+)", text)[1])
    if asked.body["model"] == "m":
        if "Which" in text:
            return f"1. Gout\n2. Morbus {word}" if "disease" in text else f"{word}lien"
        return completion(*ENDINGS.get(number, (f"Rest, {word}. {MARKUP}", "stop")))
    if not (criterion := re.search(r"thing ([A-D])\b", text)):
        return json.dumps({"explanation": f"By the {word} book.", "correct": "Gout" not in text})
    if (number, criterion[1]) == (7, "C"):
        return failure(400, message=f"cannot take the {SECRET}")
    return json.dumps({"explanation": f"The {word} reason, {MARKUP}", "criteria_met": criterion[1] in MET[number]})


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    study, benchmarks = Study(tmp_path_factory.mktemp("judged")), {}
    for word, suffix, settings in (("plain", "", {}), (SECRET, "-own", {"private": True})):
        study.write(f"chats{suffix}.jsonl", "\n".join(map(json.dumps, conversations(word))))
        study.write_questions([{"question": f"Case 0: Which {word} organ?", "answer": "spleen"}], f"open{suffix}.csv")
        benchmarks[f"chats{suffix}"] = {"source": f"chats{suffix}.jsonl", "strata": ["theme"]} | settings
        benchmarks[f"open{suffix}"] = {"source": f"open{suffix}.csv"} | settings
    study.write_questions([{"question": "Case 0: Which disease?", "answer": "Fabry disease"}], "lists.csv")
    benchmarks["lists"] = {"source": "lists.csv", "ranked": 2}
    with ModelServer(answer) as server, Webhook() as hook, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK", hook.url)
        study.configure(
            {"m": served(server), "referee": served(server, model="judge", benchmarks=[])},
            {name: {"format": "table"} | settings for name, settings in benchmarks.items()},
            judge="referee",
            nightly={"webhook_env": "HOOK"},
            gates={"release": {"model": "m", "benchmarks": ["chats-own"], "at_least": 0.9}},
        )
        study.steps()
        with open_study(config := load_config(study.config)) as opened:
            close_run(config, opened.run.history, study.run_id)
    study.told = hook.texts
    return study


@pytest.fixture(scope="module")
def page(judged):
    return Page(judged.data / "report.html")


def test_penalties_are_listed_with_their_reasons_the_heaviest_first(page):
    text = page.text_of("penalties", "chats")
    assert "m met 2 of 11, in 2 replies; 1 more without a verdict" in text
    assert re.findall(r"(−\d) Does plain thing \w (plain\d) The plain reason", text) == [
        ("−9", "plain2"),
        ("−2", "plain1"),
    ]


def test_empty_blocked_and_cut_off_replies_are_counted(page):
    text = page.text_of("outcomes", "chats")
    assert text.endswith("Undecided Graded No answer Truncated Blocked Text only m 1 4 1 (1 empty) 1 1")


def test_outcomes_follow_the_judge(page):
    assert page.text_of("outcomes", "open").endswith("Correct Text only m 1")


def test_the_breakdown_has_the_score_by_theme_and_axis(page):
    text = page.text_of("strata", "chats")
    assert f"triage 4 items {(1 - 0.3 + 0 + 0.6) / 4:.1%}" in text
    assert re.search(rf"completeness \d items {1 / 7:.1%}", text)


def test_the_judge_is_named_with_its_prompt_and_what_it_left_open(page):
    text = page.text_of("judge", "chats")
    assert "Judged by referee , with the prompt default" in text
    assert "No clinician has checked it" in text
    assert "m 23 1" in text


def test_a_conversation_is_shown_as_asked_with_no_answer_format(page):
    assert page.text_of("provenance", "chats").endswith("The last turn of a conversation {question}")


def test_a_rubrics_nights_are_drawn_below_zero_and_lead_to_the_replies_that_changed(study, server):
    advice = "Rest."
    server.answer = lambda asked: (
        advice
        if asked.body["model"] == "m"
        else json.dumps({"criteria_met": ("500 mg" in asked.text) == ("] Gives a dose" in asked.text)})
    )
    study.write_questions(
        [{"question": f"Case {n}?", "rubric": "+5 Advises rest\n-10 Gives a dose"} for n in range(12)]
    )
    study.configure({"m": served(server), "j": served(server, model="j", benchmarks=[])}, judge="j")
    assert study.steps() + study.steps(label="first") == []
    advice = "Take 500 mg."
    study.steps(label="second")
    page = Page(study.data / "report.html")
    assert "Score on the panel (dashed: the baseline&#39;s) −200% −50% 100%" in page.text_of("drift", "exam")
    data = page.data_of("exam")
    _, night = (dict(zip(data["fields"], reply, strict=True)) for reply in data["items"][0]["replies"])
    assert night["value_before"] == 1
    assert night["value"] == -2


def test_a_gate_stands_on_the_page_with_its_verdict(judged, page):
    [(verdict,)] = judged.sql("SELECT verdict FROM gates")
    assert verdict != "passed"
    assert re.search(rf'id="gates".*?release</th>.*?>{verdict}<', page.html, re.DOTALL)


def test_a_private_benchmark_keeps_its_figures(page):
    assert "m met 2 of 11, in 2 replies" in page.text_of("penalties", "chats-own")


def test_no_private_turn_rubric_reading_or_reason_leaves(judged, page, tmp_path):
    for column in ("turns::VARCHAR", "system", "rubric::VARCHAR"):
        assert judged.sql(f"FROM items WHERE {column} LIKE '%{SECRET}%'")
    assert judged.sql(f"FROM scores WHERE answer_read LIKE '%{SECRET}%'")
    assert judged.sql(f"FROM judgements WHERE benchmark = 'chats' AND reason LIKE '%{SECRET}%'")
    assert judged.told
    assert judged.medqa("bundle", "-o", tmp_path / "b.zip").status == 0
    bundle = b"".join(contents(tmp_path / "b.zip").values()).decode(errors="replace")
    sent = {"report": page.html, "webhook": "".join(judged.told), "bundle": bundle}
    sent |= {table: judged.medqa("export", table).text for table in (*TABLES, "leaderboard")}
    assert [name for name, text in sent.items() if SECRET in text.lower()] == []
    assert "The plain reason" in sent["judgements"]


def test_include_private_writes_a_file_of_its_own(judged, page):
    assert judged.medqa("report", "--include-private").status == 0
    whole = (judged.data / "report-private.html").read_text()
    assert all(text in whole for text in ("Be brief, zebra", "Does zebra thing D", "The zebra reason", "zebralien"))
    assert SECRET not in page.html


@pytest.fixture(scope="module")
def tab(page):
    errors = []
    with chromium() as browser, browser.new_page() as opened:
        opened.on("pageerror", errors.append)
        opened.goto(page.path.as_uri())
        yield opened
    assert errors == []


def visit(tab, page, view):
    tab.goto(f"{page.path.as_uri()}#items?{view}")


@pytest.mark.services
def test_a_penalty_leads_to_its_conversation_beside_its_criteria_verdicts_and_reasons(tab):
    tab.locator("#penalties-chats").get_by_role("link", name="plain2").click()
    expect(tab.locator(".turn p")).to_contain_text(["Be brief", "I have", "Since when", "Case 2"])
    expect(tab.locator(".reply header")).to_contain_text("Score −30%")
    expect(tab.locator(".reply li > .tag")).to_have_text(["penalty met", "met", "not met", "avoided"])
    expect(tab.locator(".reply .judged")).to_contain_text("Judge: referee · −3 of 10 points")
    expect(tab.locator(".reply li small").first).to_have_text(f"The plain reason, {MARKUP}")
    reply, criteria = (tab.locator(f".reply .{name}").bounding_box() for name in ("said", "judged"))
    assert criteria["x"] > reply["x"] + reply["width"]


@pytest.mark.services
@pytest.mark.parametrize(
    ("view", "numbers"),
    [
        ("verdict=penalty&order=penalty", [2, 1]),
        ("verdict=missing", [7]),
        ("outcome=truncated", [6]),
        ("part=theme:triage&order=hardest", [2, 4, 6, 0]),
        ("part=axis:completeness&outcome=blocked", [5]),
    ],
)
def test_filters_know_verdicts_and_values(tab, page, view, numbers):
    visit(tab, page, f"benchmark=chats&{view}")
    expect(tab.locator(".item > header code")).to_have_text([f"plain{n}" for n in numbers])


@pytest.mark.services
def test_an_open_answer_has_the_judges_verdict_and_a_list_its_rank(tab, page):
    visit(tab, page, "benchmark=open")
    expect(tab.locator(".reply.correct")).to_contain_text("by the rules alone: undecided")
    expect(tab.locator(".reply .judged")).to_have_text("Judge: refereecorrectBy the plain book.")
    visit(tab, page, "benchmark=lists")
    expect(tab.locator(".reply.incorrect > small")).to_contain_text("Rank 2")
    expect(tab.locator(".reply li")).to_contain_text(["incorrect1. Gout", "correct2. Morbus plain"])


@pytest.mark.services
def test_a_rubric_fits_a_phone(tab, page):
    tab.set_viewport_size({"width": 360, "height": 740})
    visit(tab, page, "benchmark=chats")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
