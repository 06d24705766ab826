"""Servers that cut prompts, count in their own way, or refuse a benchmark."""

import math

import pytest

from medqa_pipeline.analysis.confidence import from_logprobs
from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import Prompt
from medqa_pipeline.core.replies import Prices
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.storage.reply_validity import cut_prompts, prompt_count
from medqa_pipeline_tests.servers import completion, failure
from medqa_pipeline_tests.study import key_of, questions, served

ENGLISH, CHINESE = "The joint was examined again and the dressing was changed. ", "患者再次接受关节检查并更换了敷料。"
SIZES = [300, 2200, 3900, 4300, 5500, 13_000]


def text_of(tokens):
    return (ENGLISH * 1000)[: 4 * tokens]


def found_cut(prompts, counts, cached=None):
    """Each prompt is a list of its messages' contents."""
    records = [
        {
            "reply": {"input_tokens": counted, "cached_tokens": cached},
            "request": {"payload": {"messages": [{"content": content} for content in prompt]}},
            "body": "{}",
        }
        for prompt, counted in zip(prompts, counts, strict=True)
    ]
    counts = list(map(prompt_count, records))
    return [n for n, count in enumerate(counts) if count in cut_prompts(counts)]


@pytest.mark.parametrize(
    ("count", "cut"),
    [
        (lambda tokens: tokens if tokens <= 4096 else 2050, [3, 4, 5]),
        (lambda tokens: min(tokens, 4096), [3, 4, 5]),
        (lambda tokens: tokens if tokens <= 1024 else 514, [1, 2, 3, 4, 5]),
        (lambda tokens: min(tokens, 6000), [5]),
        (lambda tokens: tokens, []),
        (lambda tokens: int(tokens * 0.68), []),
        (lambda tokens: None, []),
        (lambda tokens: 1, []),
        (lambda tokens: 100, []),
        (lambda tokens: 2048, []),
    ],
)
def test_a_cut_prompt_is_told_from_another_way_of_counting(count, cut):
    assert found_cut([[text_of(size)] for size in SIZES], map(count, SIZES)) == cut


def test_examples_that_were_dropped_are_a_cut():
    assert found_cut([[text_of(1000)] * 9 + [text_of(100)]], [3100]) == [0]


def test_a_cached_prefix_is_no_cut():
    assert found_cut([[text_of(6000), text_of(1500)]], [1500]) == []
    assert found_cut([[text_of(7500)]], [1500], cached=6000) == []
    assert found_cut([[text_of(7500)], [text_of(7700)]], [7500, 1700]) == []


def test_images_and_chinese_are_no_cut():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "a " * 9000}}
    assert found_cut([[[image, {"type": "text", "text": text_of(1200)}]]], [1200]) == []
    assert found_cut([[CHINESE * 400]], [len(CHINESE) * 100]) == []
    assert found_cut([[CHINESE * 1000]], [2050]) == [0]


def test_a_reply_to_a_cut_prompt_is_failed_until_the_server_has_room(study, server):
    def answer(asked):
        tokens = len(asked.text) // 4
        return completion(key_of(asked.number), usage=(tokens if tokens <= window else window // 2 + 2, 1))

    server.answer, window = answer, 4096
    study.write_questions(questions(len(SIZES), context=lambda n: text_of(SIZES[n])))
    study.configure({"m": served(server)})
    said = study.medqa("run")
    assert study.outcomes() == {"correct": 3, "failed": 3}
    assert "OLLAMA_CONTEXT_LENGTH" in said.text
    assert "Run again" not in said.text
    window = 16_384
    assert study.medqa("run").status == 0
    assert len(server.asked) == 6 + 3


def test_only_a_fault_of_access_stops_a_model_on_other_benchmarks_and_without_the_servers_text(study, server):
    def answer(asked):
        if "Secret" not in asked.text:
            return "A"
        return failure(int(asked.body["model"]), message=f"System role not supported in {asked.text}")

    server.answer = answer
    study.write_questions(questions(60, question=lambda n: f"Secret case {n}?"), "a.csv")
    study.write_questions(questions(2), "b.csv")
    models = {f"m{status}": served(server, model=str(status), system="Be brief.") for status in (400, 401, 404, 500)}
    study.configure(models, {name: {"format": "table", "source": f"{name}.csv"} for name in "ab"})
    said = study.medqa("run")
    assert study.sql("SELECT DISTINCT model FROM scores WHERE benchmark = 'b' AND reply IS NULL") == [("m401",)]
    assert "Secret" not in str(study.sql("FROM checks WHERE benchmark = 'b'"))
    assert sum(asked.body["model"] == "400" for asked in server.asked) <= 16 + 1 + 2
    assert "Remove `system`" in said.text


def test_counts_of_zero_keep_the_budget_and_cache_hits_lower_the_cost_and_missing_logprobs_fail_a_check(study, server):
    cached = completion("A") | {
        "usage": {"prompt_tokens": 2000, "completion_tokens": 0, "prompt_cache_hit_tokens": 1600}
    }
    server.answer = lambda asked: cached if asked.body["model"] == "m" else completion("Well. " * 500, usage=(0, 0))
    study.write_questions(questions(10))
    prices = {"input_price": 10, "cached_input_price": 1, "output_price": 100}
    zero = served(server, model="zero", max_tokens=1000, max_cost=0.3, **prices)
    study.configure({"cached": served(server, logprobs=True, **prices), "zero": zero})
    study.medqa("run")
    assert study.sql("SELECT model, count(reply), round(max(cost), 4) FROM scores GROUP BY 1 ORDER BY 1") == [
        ("cached", 10, 0.0056),
        ("zero", 3, None),
    ]
    assert study.sql("SELECT count FROM checks WHERE name = 'logprobs_returned' AND NOT passed") == [(10,)]


def test_cache_hits_that_an_earlier_release_stored_lower_the_cost():
    reply, body = {"input_tokens": 2000, "output_tokens": 0}, '{"usage": {"prompt_cache_hit_tokens": 1600}}'
    assert Prices(10, 20, 1).of({"reply": reply, "body": body}) == pytest.approx(0.0056)


@pytest.mark.parametrize("space", [" ", "Ġ", "▁"])
@pytest.mark.parametrize("is_own_raw", [False, True])
def test_raw_tokens_give_the_same_confidence(space, is_own_raw):
    rivals = [{"token": f"{space}C", "logprob": math.log(0.45)}]
    chosen = {"token": f"{space if is_own_raw else ' '}B", "logprob": math.log(0.55), "top_logprobs": rivals}
    assert from_logprobs([{"token": "Answer:", "logprob": 0}, chosen], "Answer: B", "B", 4) == pytest.approx(0.55)


@pytest.mark.parametrize(("settings", "store"), [({}, False), ({"base_url": "http://127.0.0.1:1/v1"}, None)])
def test_only_openai_is_told_not_to_keep_a_question(settings, store):
    provider = PROVIDERS["openai"](model_settings({"provider": "openai", "model": "m"} | settings))
    request = provider.as_sent(provider.request(Prompt.single("Why?", Question("Why?", (), "en"))))
    assert request.overrides.get("store") is store
    assert "store" not in request.content["payload"]
