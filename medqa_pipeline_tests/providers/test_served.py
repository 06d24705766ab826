"""Each way that services answer, against a server on loopback."""

import asyncio
import hashlib
import io
import json
import math
import time
from base64 import b64decode
from email.utils import formatdate
from functools import partial

import pytest
from aiohttp import web
from PIL import Image

from medqa_pipeline.asking import sender
from medqa_pipeline.providers.responses import _retry_after
from medqa_pipeline_tests.servers import completion, failure, free_port, message, response, valid_for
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
    (completion("Looking at the rash, the answer is A. However the", "abort"), "failed"),
    (completion("", "aborted"), "failed"),
    (completion("A", "insufficient_system_resource"), "failed"),
    (completion("A", "new_kind_of_end"), "failed"),
    (completion(None, None), "failed"),
    (completion("A", None), "correct"),
    ({"choices": [{"finish_reason": "stop", "message": {"content": "A"}, "error": {"message": "upstream"}}]}, "failed"),
    (completion("Let me see", "model_length"), "truncated"),
    (lambda: failure(400, message="Could not finish the message because max_tokens or model output limit was reached."), "truncated"),
    (completion([{"type": "thinking", "thinking": [text("Maybe B")]}, text("A")]), "correct"),
    (lambda: failure(400, code="400", message="litellm.ContentPolicyViolationError: AzureException"), "blocked"),
    (lambda: failure(400, message="Provider returned error", metadata={"raw": '{"error": {"code": "content_filter"}}'}), "blocked"),
    (lambda: failure(400, code="invalid_prompt"), "blocked"),
    (lambda: failure(400, code="bio_policy"), "blocked"),
    (lambda: failure(400, code="cyber_policy"), "blocked"),
    (lambda: failure(403, code=403, message="Your chosen model requires moderation and your input was flagged"), "blocked"),
]  # fmt: skip
ANTHROPIC_REPLIES = [
    (message({"type": "thinking", "thinking": "Maybe B"}, text("A"), input_tokens=1, cache_read_input_tokens=2, cache_creation_input_tokens=4), "correct"),
    (message(text("Let me see"), stop="max_tokens"), "truncated"),
    (message(stop="model_context_window_exceeded"), "truncated"),
    (lambda: failure(400, type="invalid_request_error", message="Output blocked by content filtering policy"), "blocked"),
    (message(stop="refusal"), "blocked"),
    (lambda: failure(413, type="request_too_large"), "failed"),
    (message("A", stop="pause_turn"), "failed"),
]  # fmt: skip
RESPONSES_REPLIES = [
    (response("A", before=[{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Maybe B"}]}]), "correct"),
    (response("A", before=[{"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Answer: B"}]}]), "correct"),
    (response("", output=[{"type": "message", "content": [{"type": "refusal", "refusal": "I cannot help."}]}]), "no_answer"),
    (response("", "incomplete", incomplete_details={"reason": "max_output_tokens"}), "truncated"),
    (response("A", "incomplete", incomplete_details={"reason": "content_filter"}), "blocked"),
    (response("A", "incomplete", incomplete_details={"reason": "steered"}), "failed"),
    (response("", "failed", error={"code": "bio_policy", "message": "no"}), "blocked"),
    (response("", "failed", error={"code": "image_content_policy_violation", "message": "no"}), "blocked"),
    (response("", "failed", error={"code": "server_error", "message": "no"}), "failed"),
    (response("A", "cancelled"), "failed"),
    (response("", "queued"), "failed"),
]  # fmt: skip
APIS = {"openai": {}, "anthropic": {"provider": "anthropic"}, "responses": {"api": "responses"}}


@pytest.mark.parametrize(
    ("provider", "replies"),
    [("openai", OPENAI_REPLIES), ("anthropic", ANTHROPIC_REPLIES), ("responses", RESPONSES_REPLIES)],
)
def test_each_response_gets_its_outcome_and_only_errors_are_asked_again(study, server, provider, replies):
    server.answer = lambda asked: reply() if callable(reply := replies[asked.number][0]) else reply
    study.write_questions(questions(len(replies), answer=lambda n: "A"))
    study.configure({"m": served(server, **APIS[provider])})
    study.steps()
    assert [outcome for (outcome,) in study.sql("SELECT outcome FROM scores")] == [outcome for _, outcome in replies]
    if provider == "openai":
        assert study.sql("SELECT reply FROM scores WHERE reasoning = 'Maybe B'") == [("A",)] * 3
        assert study.sql("SELECT max(len(reply)) FROM scores") == [(40_010,)]
    else:
        first = ("Maybe B", 7, "c-1") if provider == "anthropic" else ("Maybe B", 100, "r-1")
        assert study.sql("SELECT reasoning, input_tokens, served_model FROM scores LIMIT 1") == [first]
    server.take()
    study.steps()
    assert sorted({asked.number for asked in server.asked}) == [n for n, (_, o) in enumerate(replies) if o == "failed"]


@pytest.mark.parametrize("provider", APIS)
def test_requests_are_valid_for_the_vendors_own_types(study, server, provider):
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    study.write("a.png", picture())
    study.write_questions(questions(2, image=["a.png", ""].__getitem__))
    more = APIS[provider] | ({} if provider == "anthropic" else {"logprobs": True})
    study.configure({"m": served(server, system="Be brief.", extra={"service_tier": "auto"}, **more)})
    study.steps()
    kind, path = {
        "openai": (CompletionCreateParamsNonStreaming, "/v1/chat/completions"),
        "anthropic": (MessageCreateParamsNonStreaming, "/v1/messages"),
        "responses": (ResponseCreateParamsNonStreaming, "/v1/responses"),
    }[provider]
    assert [(asked.path, valid_for(kind, asked.body)) for asked in server.asked] == [(path, True)] * 2
    assert [("temperature" in asked.body) for asked in server.asked] == [provider != "anthropic"] * 2
    assert {asked.body.get("store") for asked in server.asked} == {False if provider == "responses" else None}


def test_cache_writes_and_hidden_thoughts_are_costed_and_logprobs_give_confidence(study, server):
    usages = [
        {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 9110},
        {"prompt_tokens": 100, "completion_tokens": 0, "prompt_tokens_details": {"cache_write_tokens": 80}},
        {"prompt_tokens": 100, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 80}},
    ]
    rivals = [{"token": "A", "logprob": math.log(0.75)}, {"token": "B", "logprob": math.log(0.25)}]
    choice = completion("A")["choices"][0] | {"logprobs": {"content": [rivals[0] | {"top_logprobs": rivals}]}}
    server.answer = lambda asked: {"choices": [choice], "usage": usages[asked.number]}
    ask(study, server, 3, input_price=1e6, output_price=2e6, cached_input_price=1e5, logprobs=True)
    assert study.sql("SELECT output_tokens, round(cost, 6), round(confidence, 6) FROM scores") == [
        (9010, 18_120, 0.75),
        (0, 120, 0.75),
        (0, 28, 0.75),
    ]


def test_a_long_reply_is_streamed_from_anthropic_and_a_stream_that_breaks_off_is_no_reply(study, server):
    def stream(asked):
        events = [
            {"type": "message_start", "message": message(stop=None, input_tokens=7, output_tokens=1)},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Maybe B"}},
            {"type": "ping"},
            {"type": "content_block_start", "index": 1, "content_block": text("")},
            *({"type": "content_block_delta", "index": 1, "delta": {"text": part}} for part in ("Answer", ": A")),
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 30}},
        ]
        ending = [events[-1:], [], [{"type": "error", "error": {"type": "overloaded_error"}}]][asked.number]
        lines = (f"event: {event['type']}\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events[:-1] + ending)
        return web.Response(text="".join(lines), content_type="text/event-stream")

    server.answer = stream
    ask(study, server, 3, provider="anthropic", max_tokens=32_000)
    assert [asked.body["stream"] for asked in server.asked] == [True] * 3
    assert study.sql("SELECT outcome, reply, reasoning, input_tokens, output_tokens FROM scores") == [
        ("correct", "Answer: A", "Maybe B", 7, 30),
        *[("failed", None, None, None, None)] * 2,
    ]


def test_a_server_that_cannot_read_webp_is_sent_the_same_pixels_as_png(study, server):
    def answer(asked):
        return failure(500, message="Failed to load image or audio file") if "webp" in asked.images[0] else "A"

    server.answer = answer
    study.write("a.webp", picture(kind="WEBP"))
    study.write_questions(questions(3, image=lambda n: "a.webp"))
    study.configure({"m": served(server, concurrency=1)})
    assert study.steps() == []
    assert len(server.asked) == 4
    sent = b64decode(server.asked[-1].images[0].removeprefix("data:image/png;base64,"))
    assert Image.open(io.BytesIO(sent), formats=["PNG"]).tobytes() == Image.open(study.folder / "a.webp").tobytes()
    assert study.sql("SELECT DISTINCT sent_images FROM scores") == [([hashlib.sha256(sent).hexdigest()],)]


def test_azure_gets_its_header_its_query_and_the_newer_token_field(study, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    ask(study, server, base_url=f"{server.url}/openai/deployments/d?api-version=1", api_key_env="MY_KEY")
    [asked] = server.asked
    assert asked.path == "/openai/deployments/d/chat/completions?api-version=1"
    assert asked.headers["api-key"] == KEY
    assert asked.body["max_completion_tokens"] == 16_000


def test_requests_go_through_the_environments_proxy(study, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "localhost")
    study.write_questions(questions(2))
    # Not one of the usual names for this machine, which are never proxied; nothing listens there.
    address = f"127.0.0.2:{free_port()}"
    study.configure({"m": served(server, base_url=f"http://{address}/v1")})
    assert study.steps() == []
    assert [asked.headers["Host"] for asked in server.asked] == [address] * 2


def test_the_vendors_key_is_not_sent_to_another_server(study, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask(study, server)
    assert KEY not in str(server.asked[0].headers)


def test_a_passing_fault_is_retried_unless_the_server_says_not_to(study, server):
    faults = [
        *(partial(failure, status) for status in (408, 409, 429, 500, 529)),
        partial(completion, "B", "abort"),
        partial(failure, 400, {"x-should-retry": "true"}),
        partial(failure, 500, {"x-should-retry": "false"}),
    ]

    def answer(asked):
        return (
            faults[asked.number]()
            if [one.number for one in server.asked].count(asked.number) < 3
            else key_of(asked.number)
        )

    server.answer = answer
    assert "1 item failed: HTTP 500" in ask(study, server, len(faults), max_retries=2)
    assert study.outcomes() == {"correct": 7, "failed": 1}
    assert len(server.asked) == 7 * 3 + 1


def test_each_cause_of_failure_is_named(study, server):
    server.answer = lambda asked: [failure(500, message="Out of memory"), failure(413), "C"][asked.number]
    said = ask(study, server, 3)
    assert "2 items failed" in said
    assert "Out of memory" in said
    assert "too large" in said


def test_a_slow_server_times_out(study, server):
    server.answer = lambda asked: asyncio.sleep(2, "A")
    assert "no response from" in ask(study, server, timeout=0.1)


def test_items_that_always_fail_lower_coverage_and_only_they_are_asked_again(study, server):
    server.answer = lambda asked: failure(500) if asked.number < 3 else key_of(asked.number)
    assert "3 items failed: HTTP 500" in ask(study, server, 10, max_retries=2)
    assert len(server.take()) == 7 + 3 * 3
    assert study.metric() == 1
    assert study.metric(column="coverage") == 0.7
    server.answer = lambda asked: "A"
    assert study.steps() == []
    assert len(server.asked) == 3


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
        (lambda: failure(404, message="This model is only supported in v1/responses"), 'Set `api = "responses"`'),
        (lambda: failure(400, message="The header anthropic-workspace-id is required"), "needs a workspace"),
        (
            lambda: failure(
                400, message="Provider returned error", metadata={"raw": '{"error": {"message": "API key not valid"}}'}
            ),
            "error: API key not valid",
        ),
        (lambda: failure(404), "Check `model` and `base_url`"),
        (lambda: failure(400, param="temperature", code="unsupported_value"), 'Set `temperature = "default"`'),
        (lambda: failure(400, param="max_tokens", code="unsupported_parameter"), '"max_completion_tokens"`'),
        (lambda: failure(400, message="Unrecognized request argument: top_k"), "remove `extra.top_k`"),
        (lambda: failure(429, {"Retry-After": "86400"}), "a wait of 86400 s"),
    ],
    ids=range(14),
)
def test_a_lasting_fault_stops_the_model_at_once_with_its_cause(study, server, response, cause):
    server.answer = lambda asked: response()
    assert cause in ask(study, server, 50, concurrency=2, max_retries=5, extra={"top_k": 1}, max_tokens=1024, **STATED)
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


def test_geminis_wait_is_read_from_the_body(study, server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.4s"}]
    limited = web.json_response([{"error": {"code": 429, "message": "Quota", "details": details}}], status=429)
    server.answer = lambda asked: limited if len(server.asked) == 1 else "A"
    assert ask(study, server, max_retries=1) == ""
    assert server.asked[1].at - server.asked[0].at >= 0.4


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 22_000}])
def test_rate_limits_space_the_requests(study, server, limit):
    ask(study, server, 6, max_tokens=10, **limit)
    assert server.asked[-1].at - server.asked[0].at >= 0.4


def test_replies_out_of_order_land_on_their_own_items(study, server):
    server.answer = lambda asked: asyncio.sleep(0.01 * (20 - asked.number), key_of(asked.number))
    ask(study, server, 20, concurrency=20)
    assert study.outcomes() == {"correct": 20}


def test_the_key_reaches_no_file_no_log_and_no_message(study, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("GATEWAY", "Bearer gate-0123456789/abc")
    monkeypatch.setenv("CODE", "code-0123456789/abc")

    def echo(asked):
        said = f"A. Your key is {asked.headers['Authorization']}, with {asked.headers['X-Gate']} at {asked.path}"
        return said if asked.number == 0 else failure(500 if asked.number == 1 else 401, message=said)

    server.answer, more = echo, {"headers_env": {"X-Gate": "GATEWAY"}, "query_env": {"code": "CODE"}}
    study.write_questions(questions(3))
    study.configure({"m": served(server, api_key_env="MY_KEY", concurrency=1, **more)})
    said = study.medqa("run")
    assert said.status == 1
    assert server.asked[0].headers["Authorization"] == f"Bearer {KEY}"
    assert server.asked[0].path == "/v1/chat/completions?code=code-0123456789/abc"
    assert "Your key is Bearer [API key], with Bearer [API key] at /v1/chat/completions?code=[API key]" in said.text
    files = [path for path in study.data.rglob("*") if path.is_file()]
    assert any("dagster" in path.parts and b"[API key]" in path.read_bytes() for path in files)
    assert [path for path in files if b"0123456789/abc" in path.read_bytes()] == []
    assert KEY not in said.text + str(study.sql("FROM scores"))


@pytest.mark.parametrize(
    "settings",
    [
        {"extra": {"api_key": "0123456789"}},
        {"extra": {"metadata": {"note": ["sk-proj-0123456789abcdef"]}}},
        {"extra": {"user": "0123456789-from-the-environment"}},
        {"base_url": "http://127.0.0.1:1/v1?code=0123456789"},
        {"base_url": "http://127.0.0.1:1/sk-0123456789abcdef/v1"},
    ],
)
def test_a_secret_among_the_settings_is_refused_and_not_repeated(study, server, monkeypatch, settings):
    monkeypatch.setenv("WARD_TOKEN", "0123456789-from-the-environment")
    study.configure({"m": served(server, **settings)})
    said = study.medqa("run")
    assert said.status == 2
    assert "secret" in said.text
    assert "0123456789" not in said.text
    assert not study.data.exists()
