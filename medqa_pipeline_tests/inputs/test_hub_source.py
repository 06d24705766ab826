"""What is asked of the Hub, and what its answers mean, without a benchmark around them."""

import time

import pytest
from aiohttp import web
from huggingface_hub import constants

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs import limits
from medqa_pipeline.inputs.hub import HubSource, current_commit
from medqa_pipeline.storage.digests import DigestCache
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.store import Store

EXAM = "hf://datasets/owner/exam"
FILES = {"a/test.csv": b"rows", "a/1.png": b"one", "a/big.json": b"[]" * 9} | {f"b/{n}.png": b"?" for n in range(9)}


@pytest.fixture
def fetch(hub, tmp_path):
    hub.commit(FILES)
    data = DataFolder(tmp_path / "data")
    store = Store(data, DigestCache(tmp_path / "digests.json"))

    def contents(path, names=None):
        source = HubSource(f"{EXAM}/{path}", data, store)
        return {name: store.read(sha256) for name, sha256 in source.fetch(names or source.listing(), "").items()}

    return contents


@pytest.mark.parametrize("is_mirror", [False, True])
def test_one_file_and_its_neighbours_come_without_a_listing_where_the_hub_allows(hub, fetch, is_mirror):
    hub.is_mirror = is_mirror
    assert fetch("a/test.csv", ["test.csv", "1.png", "gone.png"]) == {"test.csv": b"rows", "1.png": b"one"}
    assert hub.pages == (4 if is_mirror else 0)
    assert list(fetch("a")) == ["1.png", "big.json", "test.csv"]
    assert hub.pages == (8 if is_mirror else 1)


def test_a_path_that_is_not_there_is_named(fetch):
    with pytest.raises(InputError, match="has no such file or folder"):
        fetch("a/tset.csv")


def test_the_present_commit_takes_no_listing_and_no_download(hub):
    first, second = hub.commit(FILES), hub.commit({})
    assert current_commit(f"{EXAM}/a/test.csv") == second
    assert current_commit(f"{EXAM}@{first}") == first
    assert hub.pages == 0
    assert hub.downloads == []


def test_a_file_past_the_limit_is_not_downloaded(hub, fetch, monkeypatch):
    monkeypatch.setattr(limits, "PARSED_WHOLE_BYTES", 10)
    with pytest.raises(InputError, match="has 18 bytes; the limit is 10"):
        fetch("a/big.json")
    assert hub.downloads == []


def test_the_hubs_own_waiting_time_is_kept_and_shown(hub, fetch, monkeypatch):
    slept, notices = [], []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(progress, "notice", notices.append)
    refusals = iter([(429, "", {"RateLimit": '"api";r=0;t=55'})])
    faults = iter([web.Response(status=429, headers={"RateLimit": '"resolvers";r=0;t=120'})])
    hub.refusal, hub.fault = lambda: next(refusals, None), lambda request, name: next(faults, None)
    assert fetch("a/test.csv") == {"test.csv": b"rows"}
    assert slept == [56, 121]
    assert notices == [f"The Hub's rate limit was reached; waiting {seconds} s." for seconds in (56, 121)]


def test_a_spent_allowance_is_not_taken_for_a_broken_download(hub, fetch):
    hub.fault = lambda request, name: web.Response(status=402, headers={"X-Error-Code": "EgressLimitReached"})
    with pytest.raises(InputError, match="used up its allowance"):
        fetch("a/1.png")


def test_xet_downloads_arrive_and_their_failures_are_explained(hub, fetch, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
    hub.uses_xet, hub.fault = True, lambda request, name: web.Response(status=403)
    with pytest.raises(InputError, match=r"a/1.png broke off \(403 Forbidden\)\n.*HF_HUB_DISABLE_XET=1"):
        fetch("a/1.png")
    hub.fault = lambda request, name: None
    assert fetch("a/1.png") == {"1.png": b"one"}
    assert hub.downloads == ["a/1.png by Xet"]
