"""A budget is never passed."""

import asyncio
import random

import pytest

from medqa_pipeline.asking import sender
from medqa_pipeline_tests.servers import completion, failure
from medqa_pipeline_tests.study import questions, served

PRICES = {"input_price": 1, "output_price": 10}


@pytest.mark.parametrize(("seed", "budget"), [(0, {"max_cost": 2}), (1, {"max_cost": 0.5}), (2, {"max_requests": 200})])
def test_uneven_replies_and_timeouts_never_pass_a_budget(study, server, monkeypatch, seed, budget):
    monkeypatch.setattr(sender, "backoff", lambda attempt, rate_limited: 0.001)
    lots, bill, flying, crowd = random.Random(seed), [], set(), asyncio.Event()

    async def answer(asked):
        fate, tokens = lots.random(), 1 if len(bill) < 10 else lots.choice([1, 20, 1000])
        if fate < 0.05:
            return failure(500)
        bill.append((60 + 10 * tokens) / 1e6)
        flying.add(id(asked))
        if len(flying) == 128:
            crowd.set()
        await asyncio.sleep(30 if fate > 0.9 else 0.3 + fate / 10)
        flying.discard(id(asked))
        return completion("A", "abort" if fate < 0.1 else "stop", usage=(60, tokens))

    server.answer = answer
    study.write_questions(questions(900))
    study.configure(
        {"m": served(server, concurrency=128, timeout=1.5, max_retries=2, max_tokens=1000, **PRICES, **budget)}
    )
    assert "the budget is used up" in study.steps()[0]
    if "max_cost" in budget:
        assert 0.5 * budget["max_cost"] < sum(bill) <= budget["max_cost"]
    else:
        assert 150 < len(bill) <= 200
    assert crowd.is_set() or budget == {"max_cost": 0.5}


def test_a_night_that_is_resumed_counts_the_requests_that_timed_out(study, server):
    server.answer = lambda asked: asyncio.sleep(30, "A")
    study.write_questions(questions(40))
    study.configure({"m": served(server, max_requests=10, timeout=1, max_retries=3)})
    for _ in range(2):
        assert "the budget is used up, after 10 requests" in study.steps(label="monday")[0]
    assert len(server.asked) == 10


def test_a_budget_that_one_request_could_pass_sends_none_and_says_why(study, server):
    study.write_questions(questions(2))
    study.configure({"m": served(server, max_cost=0.01, **PRICES)})
    assert "A lower `max_tokens`" in study.steps()[0]
    assert server.asked == []


def test_a_sections_protocols_share_its_budget(study, server):
    study.write_questions(questions(8))
    study.configure({"m": served(server, max_requests=10, protocols=["warm"])}, protocols={"warm": {"temperature": 1}})
    assert "the budget is used up" in study.medqa("run").text
    assert len(server.asked) == 10
