"""The default `max_tokens`: room to reason, within what the server allows."""

import pytest

from medqa_pipeline.asking import sender
from medqa_pipeline.storage import journal
from medqa_pipeline_tests.asking.vendor import Vendor
from medqa_pipeline_tests.servers import completion, failure, message
from medqa_pipeline_tests.study import key_of, questions, served


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(sender, "backoff", lambda attempt, rate_limited: 0.001)


def thinker(asked):
    """Needs 3,000 tokens for every third question."""
    needed, limit = 3000 if asked.number % 3 == 0 else 10, asked.body["max_tokens"]
    if limit < needed:
        return completion(None, "length", usage=(len(asked.text) // 4, limit))
    return completion(key_of(asked.number), usage=(len(asked.text) // 4, needed))


WINDOWS = [
    "This model's maximum context length is {window} tokens. However, you requested {total} tokens ({prompt} in the "
    "messages, {limit} in the completion).",
    "'max_tokens' is too large: {limit}. This model's maximum context length is {window} tokens and your request has "
    "{prompt} input tokens ({limit} > {window} - {prompt}).",
    "This model's maximum context length is {window} tokens. However, you requested {limit} output tokens and your "
    "prompt contains at least {least} input tokens.",
    "max_tokens={limit} cannot be greater than max_model_len=max_total_tokens={window}.",
    "input length and `max_tokens` exceed context limit: {prompt} + {limit} > {window}",
    "`inputs` tokens + `max_new_tokens` must be <= {window}. Given: {prompt} `inputs` tokens and {limit} `max_new_tokens`",
]


def test_every_question_that_fits_the_window_is_answered_however_the_server_words_its_refusal(study, server):
    def answer(asked):
        prompt, limit, window = len(asked.text) // 4, asked.body["max_tokens"], 16_384
        if prompt + limit <= window:
            return thinker(asked)
        numbers = {"window": window, "prompt": prompt, "limit": limit, "total": prompt + limit}
        return failure(400, message=WINDOWS[int(asked.body["model"])].format(**numbers, least=window - limit + 1))

    server.answer, words = answer, [0, 100, 400, 3000, 12_500, 17_000]
    study.write_questions(questions(6, context=lambda n: "the " * words[n] or "None."))
    study.configure({f"m{n}": served(server, model=str(n), concurrency=1) for n in range(len(WINDOWS))})
    said = study.medqa("run")
    assert study.outcomes("item_id < 'q5'") == {"correct": 5 * len(WINDOWS)}
    assert study.outcomes("item_id = 'q5'") == {"failed": len(WINDOWS)}
    assert "Run again" not in said.text


REFUSALS = {
    "cap": lambda total: failure(400, message="max_tokens is too large. At most 8,192.", param="max_tokens"),
    "range": lambda total: failure(400, message="Invalid max_tokens value, the valid range is [1, 8192]"),
    "bare": lambda total: failure(400, message="max_tokens exceeds the maximum allowed"),
    "azure": lambda total: failure(429, {"Retry-After": "86400"}, message="Exceeded token rate limit of your tier."),
    "bedrock": lambda total: failure(429, message="Too many tokens, please wait before trying again."),
    "openai": lambda total: failure(429, message=f"Too large on tokens per min (TPM): Limit 8192, Requested {total}."),
}


def test_the_default_fits_an_output_cap_and_a_quota(study, server):
    def answer(asked):
        total = asked.body["max_tokens"] + 50 * (asked.body["model"] in ("azure", "bedrock", "openai"))
        return REFUSALS[asked.body["model"]](total) if total > 8192 else thinker(asked)

    server.answer = answer
    study.write_questions(questions(6))
    study.configure({name: served(server, model=name, max_retries=2) for name in REFUSALS})
    assert study.medqa("run").status == 0
    assert study.outcomes() == {"correct": 6 * len(REFUSALS)}


def test_a_reply_that_a_quota_cut_off_is_failed_and_a_small_budget_still_buys_replies(study, server):
    def answer(asked):
        is_over = asked.body["model"] == "quota" and asked.body["max_tokens"] > 1950
        return REFUSALS["azure"](0) if is_over else thinker(asked)

    server.answer, budget = answer, {"input_price": 1, "output_price": 10, "max_cost": 0.15}
    study.write_questions(questions(3))
    study.configure({"quota": served(server, model="quota"), "budget": served(server, **budget)})
    assert "Raise the quota" in study.medqa("run").text
    assert study.outcomes("model = 'quota'") == {"correct": 2, "failed": 1}
    assert study.outcomes("model = 'budget'") == {"correct": 3}


def test_a_rationed_limit_stays_above_the_thinking_budget(study, server):
    server.answer, thinking = lambda asked: message("A"), {"type": "enabled", "budget_tokens": 4000}
    study.write_questions(questions(1))
    study.configure({"m": served(server, provider="anthropic", tokens_per_minute=9000, extra={"thinking": thinking})})
    study.medqa("run")
    assert 4000 < server.asked[0].body["max_tokens"] < 9000


def as_the_old_release_stored_it(study):
    """Its replies and batches lack `sent`."""
    for path in [*study.data.glob("archive/replies/*/*.jsonl"), *study.data.glob("archive/batches/*/*/*.jsonl")]:
        records = [record for _, _, record in journal.read(path)]
        path.unlink()
        writer = journal.Journal(path.parent)
        for record in records:
            writer.append({name: value for name, value in record.items() if name != "sent"})
        writer.close()


def test_only_the_replies_that_the_old_default_cut_off_are_asked_again(study, server):
    server.answer = thinker
    study.write_questions(questions(6))
    study.configure({"m": served(server, max_tokens=1024)})
    study.medqa("run")
    as_the_old_release_stored_it(study)
    server.take()
    study.configure({"m": served(server), "short": served(server, max_tokens=1024)})
    assert study.medqa("run").status == 0
    assert sorted(asked.number for asked in server.take()) == [0, 3]
    assert study.outcomes("model = 'm'") == {"correct": 6}
    assert study.outcomes("model = 'short'") == {"correct": 4, "truncated": 2}


def test_a_batch_that_waits_under_the_old_default_is_not_bought_again(study):
    study.write_questions(questions(2))
    with Vendor() as vendor:
        vendor.have_ended = False
        study.configure({"m": served(vendor, batch=True, max_tokens=1024)})
        study.medqa("run")
        as_the_old_release_stored_it(study)
        study.configure({"m": served(vendor, batch=True)})
        assert study.medqa("run").status == 0
    assert len(vendor.batched) == 2


def test_each_draw_gets_its_own_seed_and_the_old_copies_are_asked_again(study, server):
    study.write_questions(questions(1))
    study.configure({"m": served(server, samples=3, temperature=0.7, extra={"seed": 42})})
    study.medqa("run")
    assert sorted(asked.body["seed"] for asked in server.take()) == [42, 43, 44]
    as_the_old_release_stored_it(study)
    study.medqa("run")
    assert sorted(asked.body["seed"] for asked in server.take()) == [43, 44]
