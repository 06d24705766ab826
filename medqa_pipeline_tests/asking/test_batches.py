"""Asking in the vendors' batches."""

import re
import subprocess
import sys
from collections import Counter

import dagster as dg
import pytest

from medqa_pipeline.asking import batches
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.replies import WAITING
from medqa_pipeline.orchestration.graph import PREPARATION, Kind
from medqa_pipeline.orchestration.instance import open_instance
from medqa_pipeline.orchestration.jobs import build_definitions
from medqa_pipeline.providers.batches import BatchService
from medqa_pipeline.storage.batches import open_batches
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline_tests.asking.vendor import Vendor, answer
from medqa_pipeline_tests.servers import failure, valid_for
from medqa_pipeline_tests.study import LONGEST, picture, questions, served

PRICES = {"input_price": 1000, "output_price": 10_000}  # 0.2 a direct reply
APIS = {"chat": {}, "responses": {"api": "responses"}, "anthropic": {"provider": "anthropic"}}
each_vendor = pytest.mark.parametrize("provider", ["openai", "anthropic"])


@pytest.fixture
def vendor(monkeypatch):
    monkeypatch.setattr(batches, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(batches, "backoff", lambda attempt, rate_limited: 0)
    with Vendor() as running:
        yield running


def configure(study, vendor, count=6, **settings):
    study.write_questions(questions(count))
    study.configure({"m": served(vendor, **{"batch": True} | settings)})


def ask(study, **scope):
    """Without scoring or publishing."""
    study.walk(lambda node: node.kind in (*PREPARATION, Kind.REPLIES), **scope)
    return "\n".join(study.problems)


@pytest.mark.parametrize("api", APIS)
def test_a_batch_waits_then_gives_the_replies_of_a_direct_run_at_half_the_price(study, vendor, api):
    vendor.have_ended, data = False, DataFolder(study.data)
    study.write("a.png", picture())
    study.write_questions(questions(6, image=lambda n: "a.png" * (n == 0)))
    study.configure({"m": served(vendor, batch=True, **APIS[api], **PRICES)})
    assert study.steps() == []
    assert ask(study) == ""
    assert study.sql("SELECT DISTINCT outcome, error FROM scores") == [("not_asked", f"{WAITING} (batch_0)")]
    [batch] = open_batches(data)
    assert batch.benchmark == "exam"
    assert batch.model == "m"
    assert not batches.has_ended(data, batch)
    vendor.have_ended = True
    assert batches.has_ended(data, batch)
    assert study.steps(mode="collect") == []
    assert study.outcomes() == {"correct": 4, "incorrect": 2}
    assert study.sql("SELECT round(cost, 6) FROM usage") == [(0.6,)]
    assert open_batches(data) == []
    study.configure({"m": served(vendor, **APIS[api])})
    assert ask(study) == ""
    assert vendor.asked == []
    assert len(vendor.batched) == 6
    assert study.medqa("verify").status == 0


def test_batches_are_valid_for_the_vendors_own_types(study, vendor):
    from anthropic.types.messages import MessageBatch, batch_create_params
    from openai.types import Batch, BatchCreateParams

    study.write_questions(questions(2))
    study.configure({name: served(vendor, batch=True, provider=name) for name in ("openai", "anthropic")})
    ask(study)
    openai, anthropic = vendor.batches.values()
    assert valid_for(BatchCreateParams, openai.created)
    assert valid_for(batch_create_params.BatchCreateParams, anthropic.created)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", custom_id) for custom_id in anthropic.requests)
    assert Batch.model_validate(vendor.described(openai)).status == "completed"
    assert MessageBatch.model_validate(vendor.described(anthropic)).processing_status == "ended"


@each_vendor
def test_an_expired_batch_keeps_its_finished_part_and_a_failure_in_it_shows(study, vendor, provider):
    vendor.answer = lambda asked: failure(413, type="request_too_large") if asked.number == 1 else answer(asked)
    configure(study, vendor, provider=provider)
    ask(study)
    vendor.batches["batch_0"].reaches = 4
    assert "1 item failed: the request is too large" in study.steps()[0]
    assert study.outcomes() == {"correct": 1, "incorrect": 2, "failed": 1, "not_asked": 2}
    assert [asked.number for asked in vendor.batched[6:]] == [4, 5]


def test_a_run_that_only_collects_sends_nothing_and_names_a_refused_batch(study, vendor):
    configure(study, vendor)
    ask(study, limit=3)
    vendor.batches["batch_0"].refusal = "Enqueued token limit reached"
    assert "3 items failed: its batch failed: Enqueued token limit reached" in ask(study, mode="collect")
    assert len(vendor.batched) == 3
    assert vendor.asked == []


@pytest.mark.parametrize(("limit", "value"), [("most_requests", 2), ("most_bytes", 1000)])
def test_a_batch_is_split_at_the_vendors_limits(study, vendor, monkeypatch, limit, value):
    for service in BatchService.__subclasses__():
        monkeypatch.setattr(service, limit, value)
    configure(study, vendor, 5)
    ask(study)
    assert [len(held.requests) for held in vendor.batches.values()] == [2, 2, 1]
    assert max(map(len, vendor.files.values())) <= 1000


def test_a_night_in_a_batch_gets_its_verdict_once_it_is_collected(study, vendor):
    configure(study, vendor, 30)
    assert study.steps(label="monday") == []
    assert study.sql("FROM drift") == []
    assert study.steps(label="tuesday") == []
    assert study.sql("SELECT draw, verdict FROM drift") == [("monday", "stable")]
    assert study.steps(mode="collect") == []
    assert study.sql("SELECT draw, verdict FROM drift") == [("monday", "stable"), ("tuesday", "stable")]
    assert len(vendor.batched) == 30 * (1 + 3 + 2)


def test_a_nights_budget_counts_what_waits_at_the_batchs_price(study, vendor):
    vendor.have_ended = False
    configure(study, vendor, 20, input_price=0, output_price=1000, max_tokens=200, max_cost=1)
    for _ in range(2):
        assert "the budget is used up" in ask(study, label="monday")
    assert len(vendor.batched) == 10


@each_vendor
def test_a_submission_that_meets_an_error_is_made_exactly_once(study, vendor, provider):
    vendor.mishaps, vendor.have_ended = ["before", "after"], False
    configure(study, vendor, provider=provider, max_retries=2)
    assert ask(study) == ""
    assert ask(study) == ""
    assert len(vendor.batched) == 6
    vendor.have_ended = True
    assert study.steps() == []
    assert study.metric(column="coverage") == 1
    assert len(vendor.batched) == 6


def test_a_default_that_a_batch_rejects_is_dropped(study, vendor):
    rejection = {"param": "temperature", "code": "unsupported_value"}
    vendor.answer = lambda asked: failure(400, **rejection) if "temperature" in asked.body else answer(asked)
    configure(study, vendor)
    assert ask(study) == ""
    assert ask(study) == ""
    assert study.steps() == []
    assert study.metric(column="coverage") == 1


@pytest.mark.parametrize("reaches", [None, 4])
def test_a_batch_that_has_ended_without_its_file_is_awaited(study, vendor, reaches):
    configure(study, vendor)
    ask(study)
    vendor.batches["batch_0"].has_files, vendor.batches["batch_0"].reaches = False, reaches
    assert ask(study) == ""
    assert len(vendor.batched) == 6
    vendor.batches["batch_0"].has_files = True
    ask(study)
    assert len(vendor.batched) == (8 if reaches else 6)


@pytest.mark.parametrize("change", ["model", "provider", "name", "removed", "key"])
def test_a_batch_is_collected_whatever_became_of_its_section(study, vendor, monkeypatch, change):
    monkeypatch.setenv("OLD_KEY", "the-old-secret")
    section = served(vendor, batch=True, api_key_env="OLD_KEY")
    study.write_questions(questions(3))
    study.configure({"m": section})
    ask(study)
    if change == "key":
        monkeypatch.delenv("OLD_KEY")
        monkeypatch.setenv("NEW_KEY", "the-new-secret")
    changed = {
        "model": {"m": section | {"model": "other", "batch": False}},
        "provider": {"m": LONGEST},
        "name": {"renamed": section},
        "removed": {},
        "key": {"m": section | {"api_key_env": "NEW_KEY"}},
    }
    study.configure(changed[change])
    assert study.steps() == []
    assert open_batches(DataFolder(study.data)) == []
    study.configure({"m": served(vendor, batch=True)})
    assert ask(study) == ""
    assert len(vendor.batched) == 3


def test_the_sensor_collects_a_batch_whose_model_and_benchmark_are_gone(study, vendor):
    configure(study, vendor)
    assert study.medqa("run").status == 0
    study.configure(benchmarks={"other": {"format": "table", "source": "absent.csv"}})
    definitions = build_definitions(config := load_config(study.config))
    with open_instance(config) as instance:
        asked = definitions.resolve_sensor_def("collect_batches")(dg.build_sensor_context(instance))
        assert definitions.resolve_job_def("collect").execute_in_process(asked.run_config, instance).success
    assert study.outcomes() == {"correct": 4, "incorrect": 2}


def test_a_batch_that_the_vendor_has_lost_is_not_paid_for_again_unasked(study, vendor):
    configure(study, vendor)
    ask(study)
    vendor.batches.clear()
    assert f"remove {study.data}/archive/batches/" in ask(study)
    with pytest.raises(ModelError, match="batch_0 cannot be collected"):
        batches.has_ended(DataFolder(study.data), *open_batches(DataFolder(study.data)))
    assert len(vendor.batched) == 6


@pytest.mark.services
@each_vendor
def test_a_run_killed_at_twenty_moments_scores_as_a_direct_one_and_sends_each_request_once(study, vendor, provider):
    names = [f"m{n}" for n in range(22)]
    models = {name: served(vendor, provider=provider, model=name, batch=True) for name in names}
    study.write_questions(questions(3))
    study.configure(models | {"direct": served(vendor, provider=provider)})
    study.check()
    subprocess.run([sys.executable, "-m", "medqa_pipeline_tests.asking.killing", study.folder, *names], check=True)
    assert open_batches(DataFolder(study.data)) == []
    assert study.steps() == []
    assert study.medqa("verify").status == 0
    given = Counter((asked.body["model"], asked.number) for asked in vendor.batched)
    assert given == {(name, number): 1 for name in names for number in range(3)}
    scores = "SELECT model, list((item_id, outcome, reply) ORDER BY item_id) AS own FROM scores GROUP BY model"
    assert study.sql(f"SELECT count(*) FROM ({scores}) GROUP BY own") == [(23,)]
    assert study.sql("SELECT sum(requests) FROM runs") == [(23 * 3,)]
