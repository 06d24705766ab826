from collections import Counter

from medqa_pipeline.report import browser
from medqa_pipeline.report import page as page_module


def ids(data):
    return [item["item_id"] for item in data["items"]]


def test_a_small_benchmark_is_shown_whole_with_its_images(report):
    data = report.data_of("world")
    assert len(data["items"]) == 24
    assert len(report.pictures_of("world")) == 12
    assert data["sampled"] is False


def test_a_sample_keeps_translations_together_and_is_the_same_each_time(rewrite):
    first = rewrite(max_items=7).html
    page = rewrite(max_items=7)
    assert page.html == first
    assert page.data_of("world")["sampled"]
    assert list(Counter(item_id[:-3] for item_id in ids(page.data_of("world"))).values()) == [2, 2, 2]


def test_a_sample_holds_the_items_of_a_trial(rewrite):
    assert ids(rewrite(max_items=1).data_of("ward")) == ["w0"]


def test_the_number_of_images_bounds_a_sample(rewrite, monkeypatch):
    monkeypatch.setattr(browser, "MOST_IMAGES_OF_SAMPLE", 2)
    page = rewrite(max_items=20)
    data = page.data_of("world")
    assert len(data["items"]) == 4
    assert len(page.pictures_of("world")) == 2
    assert data["sampled"] is True


def test_the_amount_of_text_bounds_a_sample(rewrite, monkeypatch):
    monkeypatch.setattr(page_module, "TEXT_BYTES", 25_000)
    data = rewrite().data_of("world")
    assert data["sampled"]
    assert 0 < len(data["items"]) < 24


def test_a_long_reply_is_cut_around_the_passage_that_decided(report):
    data = report.data_of("ward")
    trial = data["askings"].index(["trial", "without_image", None])
    [(before, passage, after)] = [reply[-3:] for reply in data["items"][0]["replies"] if reply[1] == trial]
    assert passage == "The answer is A."
    assert all("characters left out" in part and len(part) < 1000 for part in (before, after))


def test_a_missing_image_file_leaves_its_items_in_place(rewrite, tmp_path):
    page = rewrite(image_path=lambda sha256: tmp_path / sha256)
    assert len(page.data_of("world")["items"]) == 24
    assert page.pictures_of("world") == []


def test_no_items_means_no_script(rewrite):
    assert "<script" not in rewrite(max_items=0).html
