import subprocess

import pytest
from playwright.sync_api import expect

from medqa_pipeline.core.scores import SUSPECT
from medqa_pipeline_tests.report.conftest import MARKUP
from medqa_pipeline_tests.services import chromium
from medqa_pipeline_tests.study import LONGEST, questions

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def tab(browser, report):
    """The open report. Every test also holds that it logs nothing and requests nothing."""
    tab, messages, requests = browser.new_page(), [], []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", lambda error: messages.append(str(error)))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(report.path.as_uri())
    yield tab
    tab.close()
    assert messages == []
    assert {url.partition("#")[0] for url in requests if not url.startswith("data:")} == {report.path.as_uri()}


def choose(tab, **filters):
    for name, value in filters.items():
        tab.select_option(f"#{name}", value)


def test_filters_narrow_the_items_to_one_reply_with_its_picture_key_and_passage(tab):
    choose(tab, benchmark="world")
    tab.get_by_role("button", name="Next").first.click()
    expect(tab.locator("#count")).to_have_text("Items 11–20 of 24")
    choose(tab, model="invented", condition="with_image", outcome="incorrect", language="pt")
    expect(tab.locator(".item")).to_have_count(1)
    expect(tab.locator(".is-key")).to_contain_text("Derrame pleural à esquerda")
    expect(tab.locator(".reply mark")).to_have_text("A alternativa correta é a C.")
    expect(tab.locator(".item img")).to_have_js_property("naturalWidth", 340)
    tab.get_by_text("Other replies (3)").click()
    expect(tab.locator(".reply")).to_have_count(4)
    tab.fill("#search", "no such words")
    expect(tab.locator("#count")).to_have_text("No item fits these filters.")


def test_hebrew_reads_right_to_left_and_japanese_is_marked_as_such(tab):
    choose(tab, benchmark="world", model="invented", language="he")
    expect(tab.locator(".question").first).to_have_css("direction", "rtl")
    expect(tab.locator(".said").first).to_have_css("direction", "rtl")
    choose(tab, language="ja")
    expect(tab.locator(".question[lang=ja]").first).to_have_css("direction", "ltr")


def test_a_reply_that_holds_a_script_stays_text(tab):
    choose(tab, benchmark="ward", model="served")
    expect(tab.locator(".said").first).to_contain_text(MARKUP)
    expect(tab.locator("#list script, #list img")).to_have_count(0)
    expect(tab).to_have_title("Medical question benchmarks: results")


def test_nothing_is_wider_than_a_phone(tab):
    tab.set_viewport_size({"width": 360, "height": 740})
    choose(tab, benchmark="world")
    tab.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def ids(tab):
    return tab.locator(".item > header code").all_inner_texts()


def test_a_view_and_an_item_have_addresses_that_survive_reload_and_back(tab):
    choose(tab, benchmark="world", model="invented", order="hardest")
    tab.get_by_role("button", name="Next").first.click()
    second_page = ids(tab)
    tab.reload()
    expect(tab.locator("#model")).to_have_value("invented")
    assert ids(tab) == second_page
    tab.locator(".item > header a").first.click()
    expect(tab.locator(".item")).to_have_count(1)
    tab.reload()
    assert ids(tab) == second_page[:1]
    expect(tab.locator(".item")).to_be_in_viewport()
    question = tab.locator(".question").inner_text()
    tab.locator(".item").get_by_role("link", name="In ").click()
    expect(tab.locator(".question")).not_to_have_text(question)
    assert ids(tab)[0][:-3] == second_page[0][:-3]
    tab.go_back()
    tab.go_back()
    expect(tab.locator("#count")).to_have_text("Items 11–20 of 24")
    assert ids(tab) == second_page


def test_an_address_of_what_the_file_lacks_says_so(tab, report):
    tab.goto(f"{report.path.as_uri()}#items?benchmark=hidden")
    expect(tab.locator("#count")).to_have_text("This file holds no questions of that benchmark.")
    tab.goto(f"{report.path.as_uri()}#items?benchmark=ward&item=w99&order=toString&page=-1")
    expect(tab.locator("#count")).to_have_text("This file does not hold that item.")


def test_each_filter_finds_what_the_tables_hold(tab, shown, report):
    stats = "SELECT item_id FROM item_stats WHERE benchmark = 'world' AND"
    scores = "SELECT DISTINCT item_id FROM scores WHERE benchmark = 'world' AND model = 'invented' AND"
    for view, query in {
        "right=none": f"{stats} models_right = 0",
        "right=2": f"{stats} models_right = 2",
        "right=none&condition=without_image": (
            """SELECT item_id FROM scores WHERE benchmark = 'world' AND condition = 'without_image' GROUP BY item_id
               HAVING NOT bool_or(outcome = 'correct') AND bool_or(outcome = 'incorrect')"""
        ),
        "model=invented&condition=without_image&outcome=not_correct": (
            f"{scores} condition = 'without_image' AND outcome <> 'correct'"
        ),
        "model=invented&versus=longest&condition=with_image": (
            f"""{scores} condition = 'with_image' AND reply IS NOT NULL AND coalesce(choice, '') <> (
                SELECT any_value(choice) FROM scores AS other WHERE (model, item_id) = ('longest', scores.item_id))"""
        ),
    }.items():
        tab.goto(f"{report.path.as_uri()}#items?benchmark=world&{view}")
        expected = {item_id for (item_id,) in shown.sql(query)}
        expect(tab.locator("#count")).to_contain_text(f" of {len(expected)}")
        assert set(ids(tab)) <= expected


def test_suspect_keys_come_first_and_can_be_singled_out(tab, shown):
    choose(tab, benchmark="ward", order="suspect")
    suspicion = dict(shown.sql("SELECT item_id, suspicion FROM item_stats WHERE benchmark = 'ward'"))
    assert [suspicion[item_id] for item_id in ids(tab)] == sorted(suspicion.values(), reverse=True)[:10]
    choose(tab, key="suspect")
    assert set(ids(tab)) == {item_id for item_id, value in suspicion.items() if value >= SUSPECT}


def test_a_drift_leads_to_the_answers_that_changed(tab):
    tab.get_by_role("link", name="The answers that changed").click()
    expect(tab.locator("#count")).to_have_text("Items 1–10 of 19")
    assert "w0" not in ids(tab)
    expect(tab.locator(".reply small").first).to_have_text(
        "Read as “\u2068B\u2069” (only a letter) · in the baseline: “\u2068A\u2069”"
    )


def test_search_finds_several_words_in_questions_and_replies(tab):
    choose(tab, benchmark="ward")
    tab.locator("#search").press_sequentially("THOUGHT ward")
    assert ids(tab) == ["w0"]
    expect(tab.locator("#search")).to_have_value("THOUGHT ward")
    tab.go_back()
    expect(tab.locator("#search")).to_have_value("")


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("CT", ["a CT.", "胸部CT検査"]),
        ("“chest pain”", ["Chest\npain"]),
        ("‘chest pain’", ["Chest\npain"]),
        ("pain chest", ["Chest\npain", "pain in the chest"]),
        ("crohn's", ["Crohn’s (C++)"]),
        ("(c++", ["Crohn’s (C++)"]),
        ("corr*", ["correct"]),
        ("検査", ["胸部CT検査"]),
    ],
)
def test_search_matches_whole_words_in_any_quotes(tab, search, found):
    texts = ["a CT.", "correct", "胸部CT検査", "Chest\npain", "pain in the chest", "Crohn’s (C++)"]
    fitting = (
        "([search, texts]) => texts.filter((text) => searchTerms(search).every((term) => term.test(folded(text))))"
    )
    assert tab.evaluate(fitting, [search, texts]) == found


def test_back_from_a_question_returns_to_the_same_place(tab):
    choose(tab, benchmark="world", model="invented")
    tab.get_by_text("Other replies").first.click()
    link = tab.locator(".item > header a:has(code)").nth(7)
    link.scroll_into_view_if_needed()
    top = link.bounding_box()["y"]
    link.click()
    expect(tab.locator(".item")).to_have_count(1)
    tab.go_back()
    expect(tab.locator(".item")).to_have_count(10)
    assert link.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_row_of_a_breakdown_leads_to_its_questions_and_back(tab):
    link = tab.locator("#strata-ward").get_by_role("link", name="<i>1</i>")
    link.click()
    expect(tab.locator("#count")).to_have_text("Items 1–10 of 10")
    assert ids(tab) == [f"w{n}" for n in range(1, 20, 2)]
    expect(tab.locator("#part option:checked")).to_have_text("Topic: <i>1</i>")
    tab.go_back()
    expect(link).to_be_in_viewport()


def test_a_picture_takes_its_full_size_by_keyboard_and_stays_beside_the_replies(tab):
    tab.set_viewport_size({"width": 1100, "height": 800})
    choose(tab, benchmark="world")
    picture = tab.locator(".item img").first
    width = picture.evaluate("(image) => image.naturalWidth")
    assert picture.bounding_box()["width"] < width
    tab.locator(".pictures button").first.press("Enter")
    box = picture.bounding_box()
    assert box["width"] == width
    assert tab.locator(".reply").first.bounding_box()["x"] > box["x"] + box["width"]


def test_it_follows_dark_mode(tab):
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(17, 22, 28)")


def test_paper_has_what_is_folded_and_the_items_only_if_they_are_filtered(tab):
    def printed():
        pdf = tab.pdf(prefer_css_page_size=True)
        return subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()

    text = printed()
    assert all(folded in text for folded in ("Portuguese", "letter-v1", "the first run"))
    assert "Questions and replies" not in text
    choose(tab, benchmark="ward", model="longest", outcome="not_correct")
    text = printed()
    assert "Outcome: Anything not correct" in text
    assert text.count("Ward question") == 15
    expect(tab.locator(".item")).to_have_count(10)


def test_paper_cuts_off_no_model(browser, study):
    study.write_questions(questions(8, organ=lambda n: f"organ {n % 2}"))
    study.configure({f"a-model-with-a-very-long-name-{n}": LONGEST for n in range(17)})
    assert study.steps() == []
    with browser.new_page(viewport={"width": 703, "height": 1000}) as tab:
        tab.emulate_media(media="print")
        tab.goto((study.data / "report.html").as_uri())
        expect(tab.locator("#strata-exam thead th:visible")).to_have_count(17)
        assert tab.evaluate("document.documentElement.scrollWidth") == 703
