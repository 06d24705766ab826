import pytest
from playwright.sync_api import expect

from medqa_pipeline_tests.report.conftest import MARKUP
from medqa_pipeline_tests.services import chromium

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
    assert [url for url in requests if not url.startswith("data:")] == [report.path.as_uri()]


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
