"""Each way that services answer, against a server on loopback."""

import asyncio
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from pydantic import TypeAdapter

from medqa_pipeline.asking import sender
from medqa_pipeline.providers.faults import _retry_after
from medqa_pipeline_tests.servers import completion, failure, free_port
from medqa_pipeline_tests.study import key_of, picture, questions, served

KEY = "sk-test-0123456789/abcdefghij"
STATED = {"temperature": 0, "max_tokens_field": "max_tokens"}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(sender, "backoff", lambda attempt, rate_limited: 0.001)


def ask(study, server, count=1, **settings):
    study.write_questions(questions(count))
    study.configure({"m": served(server, **settings)})
    return "\n".join(study.steps())


def message(*blocks, stop="end_turn", **usage):
    return {"type": "message", "model": "c-1", "content": list(blocks), "stop_reason": stop, "usage": usage}


def text(words):
    return {"type": "text", "text": words}


OPENAI_REPLIES = [
    (completion("A"), "correct"),
    (completion("x " * 20_000 + "\nAnswer: A"), "correct"),
    (completion([text("B")]), "incorrect"),
    (completion(None, refusal="I cannot help with that."), "no_answer"),
    (completion(None, "tool_calls"), "no_answer"),
    (completion(None, "length", reasoning="The answer is A"), "truncated"),
    (completion("<think>The answer is A unless", "length"), "truncated"),
    (completion("A", reasoning_content="Maybe B"), "correct"),
    (completion("<think>Maybe B</think>A"), "correct"),
    (completion("A", "content_filter"), "blocked"),
    ({"choices": [{"finish_reason": "content_filter: OTHER"}]}, "blocked"),
    ({"choices": []}, "blocked"),
    (lambda: failure(400, code="content_filter"), "blocked"),
    (lambda: web.Response(text='{"choices": [{"message": {"content": "Answer: A \\ud83d"}}]}'), "correct"),
    ({"error": {"message": "upstream timed out"}}, "failed"),
    (lambda: web.Response(text="<html>Proxy login</html>"), "failed"),
    (lambda: failure(400, type="exceed_context_size_error"), "failed"),
    (lambda: web.json_response({"object": "error", "message": "maximum context length; max_tokens too large"}, status=400), "failed"),
    (lambda: failure(413), "failed"),
]  # fmt: skip
ANTHROPIC_REPLIES = [
    (message({"type": "thinking", "thinking": "Maybe B"}, text("A"), input_tokens=1, cache_read_input_tokens=2, cache_creation_input_tokens=4), "correct"),
    (message(text("Let me see"), stop="max_tokens"), "truncated"),
    (message(stop="model_context_window_exceeded"), "truncated"),
    (message(stop="refusal"), "blocked"),
    (lambda: failure(413, type="request_too_large"), "failed"),
]  # fmt: skip


@pytest.mark.parametrize(("provider", "replies"), [("openai", OPENAI_REPLIES), ("anthropic", ANTHROPIC_REPLIES)])
def test_each_response_gets_its_outcome_and_only_errors_are_asked_again(study, server, provider, replies):
    server.answer = lambda asked: reply() if callable(reply := replies[asked.number][0]) else reply
    study.write_questions(questions(len(replies), answer=lambda n: "A"))
    study.configure({"m": served(server, provider=provider)})
    study.steps()
    assert [outcome for (outcome,) in study.sql("SELECT outcome FROM scores")] == [outcome for _, outcome in replies]
    if provider == "openai":
        assert study.sql("SELECT reply, reasoning FROM scores WHERE item_id IN ('q7', 'q8')") == [("A", "Maybe B")] * 2
        assert study.sql("SELECT max(len(reply)) FROM scores") == [(40_010,)]
    else:
        assert study.sql("SELECT reasoning, input_tokens, served_model FROM scores LIMIT 1") == [("Maybe B", 7, "c-1")]
    server.take()
    study.steps()
    assert sorted(asked.number for asked in server.asked) == [n for n, (_, o) in enumerate(replies) if o == "failed"]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_requests_are_valid_for_the_vendors_own_types(study, server, provider):
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    study.write("a.png", picture())
    study.write_questions(questions(2, image=["a.png", ""].__getitem__))
    study.configure({"m": served(server, provider=provider, system="Be brief.", extra={"service_tier": "auto"})})
    study.steps()
    adapter = TypeAdapter(
        CompletionCreateParamsNonStreaming if provider == "openai" else MessageCreateParamsNonStreaming
    )

    def whole(value):
        """Pydantic checks an iterable only as it is consumed, and drops the fields that it does not know."""
        if isinstance(value, dict):
            return {name: whole(inner) for name, inner in value.items()}
        return value if isinstance(value, str | int | float) else [whole(inner) for inner in value]

    assert [whole(adapter.validate_python(asked.body)) for asked in server.asked] == [a.body for a in server.asked]
    assert {asked.path for asked in server.asked} == {
        "/v1/chat/completions" if provider == "openai" else "/v1/messages"
    }
    assert [("temperature" in asked.body) for asked in server.asked] == [provider == "openai"] * 2


def test_azure_gets_its_header_its_query_and_the_newer_token_field(study, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    ask(study, server, base_url=f"{server.url}/openai/deployments/d?api-version=1", api_key_env="MY_KEY")
    [asked] = server.asked
    assert (asked.path, asked.headers["api-key"]) == ("/openai/deployments/d/chat/completions?api-version=1", KEY)
    assert asked.body["max_completion_tokens"] == 1024


def test_requests_go_through_the_environments_proxy(study, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "localhost")
    study.write_questions(questions(2))
    # Not one of the usual names for this machine, which are never proxied; nothing listens there.
    address = f"127.0.0.2:{free_port()}"
    study.configure({"m": served(server, base_url=f"http://{address}/v1")})
    assert (study.steps(), [asked.headers["Host"] for asked in server.asked]) == ([], [address] * 2)


def test_the_vendors_key_is_not_sent_to_another_server(study, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(study, server)
    assert KEY not in str(server.asked[0].headers)


@pytest.mark.parametrize("status", [408, 409, 429, 500, 529])
def test_a_passing_fault_is_retried(study, server, status):
    server.answer = lambda asked: failure(status) if len(server.asked) < 3 else "A"
    assert ask(study, server, max_retries=2) == ""
    assert study.outcomes() == {"correct": 1}


def test_a_slow_server_times_out(study, server):
    server.answer = lambda asked: asyncio.sleep(2, "A")
    assert "no response from" in ask(study, server, timeout=0.1)


def test_items_that_always_fail_lower_coverage_and_only_they_are_asked_again(study, server):
    server.answer = lambda asked: failure(500) if asked.number < 3 else key_of(asked.number)
    assert "3 items failed: HTTP 500" in ask(study, server, 10, max_retries=2)
    assert (len(server.take()), study.metric(), study.metric(column="coverage")) == (7 + 3 * 3, 1, 0.7)
    server.answer = lambda asked: "A"
    assert (study.steps(), len(server.asked)) == ([], 3)


def test_a_long_row_of_bad_items_is_not_taken_for_an_outage(study, server):
    server.answer = lambda asked: failure(500) if asked.number < 40 else "A"
    ask(study, server, 60, concurrency=1)
    assert study.metric(column="n") == 20


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (lambda: failure(401), "refused the API key"),
        (lambda: web.json_response([{"error": {"message": "API key not valid."}}], status=400), "refused the API key"),
        (lambda: failure(429, type="insufficient_quota"), "quota or credit is spent"),
        (lambda: failure(429, code="project_spend_limit_exceeded"), "quota or credit is spent"),
        (lambda: failure(429, details={"error_code": "enforced_spend_limit_reached"}), "quota or credit is spent"),
        (lambda: failure(200, code=402), "quota or credit is spent"),
        (lambda: failure(404), "Check `model` and `base_url`"),
        (lambda: failure(400, param="temperature", code="unsupported_value"), 'Set `temperature = "default"`'),
        (lambda: failure(400, param="max_tokens", code="unsupported_parameter"), '"max_completion_tokens"`'),
        (lambda: failure(400, message="Unrecognized request argument: top_k"), "remove `extra.top_k`"),
        (lambda: failure(429, {"Retry-After": "86400"}), "a wait of 86400 s"),
    ],
    ids=range(11),
)
def test_a_lasting_fault_stops_the_model_at_once_with_its_cause(study, server, response, cause):
    server.answer = lambda asked: response()
    assert cause in ask(study, server, 50, concurrency=2, max_retries=5, extra={"top_k": 1}, **STATED)
    assert len(server.asked) <= 2
    assert set(study.outcomes()) == {"failed", "not_asked"}


def test_an_outage_stops_the_model_long_before_every_item_is_tried(study, server):
    server.answer = lambda asked: failure(503)
    assert "every request fails: HTTP 503" in ask(study, server, 500, concurrency=4, max_retries=2)
    assert len(server.asked) < 100
    assert "cannot connect to" in ask(study, server, 500, base_url=f"http://127.0.0.1:{free_port()}")
    assert study.outcomes()["not_asked"] > 450


def test_retry_after_holds_back_all_of_the_models_requests(study, server):
    def answer(asked):
        return failure(429, {"retry-after-ms": "400"}) if len(server.asked) == 1 else asyncio.sleep(0.2, "A")

    server.answer = answer
    assert ask(study, server, 6, concurrency=2, max_retries=1) == ""
    assert min(asked.at for asked in server.asked[2:]) - server.asked[0].at >= 0.4


def test_retry_after_is_read_as_milliseconds_seconds_or_a_date():
    assert _retry_after({"retry-after-ms": "1500", "retry-after": "9"}) == 1.5
    assert _retry_after({"retry-after": "9"}) == 9
    assert _retry_after({"retry-after": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(100, abs=5)
    assert _retry_after({"retry-after": "soon"}) is None


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 22_000}])
def test_rate_limits_space_the_requests(study, server, limit):
    ask(study, server, 6, **limit)
    assert server.asked[-1].at - server.asked[0].at >= 0.4


def test_replies_out_of_order_land_on_their_own_items(study, server):
    server.answer = lambda asked: asyncio.sleep(0.01 * (20 - asked.number), key_of(asked.number))
    ask(study, server, 20, concurrency=20)
    assert study.outcomes() == {"correct": 20}


def test_the_key_reaches_no_file_no_log_and_no_message(study, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)

    def echo(asked):
        said = f"A. Your key is {asked.headers['Authorization']}"
        return said if asked.number == 0 else failure(500 if asked.number == 1 else 401, message=said)

    server.answer = echo
    study.write_questions(questions(3))
    study.configure({"m": served(server, api_key_env="MY_KEY", concurrency=1)})
    said = study.medqa("run")
    assert (said.status, server.asked[0].headers["Authorization"]) == (1, f"Bearer {KEY}")
    assert "Your key is Bearer [API key]" in said.text
    files = [path for path in study.data.rglob("*") if path.is_file()]
    assert any("dagster" in path.parts and b"[API key]" in path.read_bytes() for path in files)
    assert [path for path in files if b"0123456789/abc" in path.read_bytes()] == []
    assert KEY not in said.text + str(study.sql("FROM scores"))
