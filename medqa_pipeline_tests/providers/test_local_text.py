"""Text models give what the plainest use of transformers gives, one prompt at a time."""

import json
import os
import subprocess
import sys

import pytest

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import LETTERS, Question
from medqa_pipeline.core.prompts import ImageRef, Prompt
from medqa_pipeline.providers.base import RequestError
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.providers.local.settings import TransformersSettings

pytestmark = pytest.mark.models

# `make test-models DEVICE=cuda` runs the same tests on an accelerator.
DEVICE = os.environ.get("MEDQA_TEST_DEVICE") or "cpu"
GPT2, CHAT, T5 = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"


def prompt(text, options=(), images=()):
    return Prompt.single(f"Question: {text}\nAnswer:", Question(text, options, "en"), images)


PROMPTS = [
    prompt("Which organ makes insulin?", ("The pancreas", "The pancreas and the liver", "Skin", "The kidney")),
    prompt("A man of 60 has had pain in the chest for two hours. What comes first?", ("An ECG", "An ECG", "Rest")),
    prompt("¿Qué es la fiebre?", ("Un síntoma común", "Un hueso")),
]

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
LLAMA = SMALL | {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 16}
# With random weights: each treats masks, positions or state in another way.
ARCHITECTURES = {
    "llama": LLAMA,
    "mistral": LLAMA | {"sliding_window": 8},
    "gemma2": LLAMA | {"sliding_window": 48},
    "gpt_neo": SMALL | {"attention_types": [[["global", "local"], 1]], "num_layers": 2, "window_size": 40},
    "opt": SMALL | {"ffn_dim": 64, "word_embed_proj_dim": 32},
    "bloom": SMALL,
    "falcon": SMALL | {"alibi": True},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
}


def provider_for(model, **more):
    settings = TransformersSettings(
        provider="transformers", model=str(model), **{"device": DEVICE, "dtype": "float32"} | more
    )
    return TransformersProvider(settings, TransformersProvider.current_revision(settings))


def ask(model, prompts, image=bytes, **more):
    provider = provider_for(model, **more)
    requests = [provider.request(prompt) for prompt in prompts]
    results = list(provider.answer(iter(requests), image))
    assert len(results) == len(requests)
    return [next(result for answered, result, _ in results if answered is request) for request in requests]


def loaded(model, **more):
    from medqa_pipeline.providers.local.loading import load

    provider = provider_for(model, **more)
    return load(provider.settings, provider.revision)


def count_calls(monkeypatch, module):
    """A list that gains the first argument of each call of the module."""
    calls, forward = [], module.forward
    monkeypatch.setattr(module, "forward", lambda *a, **k: calls.append(a[0] if a else k) or forward(*a, **k))
    return calls


def plain_likelihoods(model, prompt):
    import torch

    context, sums = model.tokenizer.encode(prompt.text), []
    for option in prompt.question.options:
        with torch.no_grad():
            if model.is_encoder_decoder:
                tokens = model.tokenizer.encode(f" {option}", add_special_tokens=False)
                logits = model.network(model.tensor([context]), labels=model.tensor([tokens])).logits[0]
            else:
                whole = model.tokenizer.encode(f"{prompt.text} {option}")
                tokens = whole[len(context) :]
                logits = model.network(model.tensor([whole])).logits[0, len(context) - 1 : -1]
        sums.append(logits.log_softmax(-1)[range(len(tokens)), tokens].sum().item())
    return sums


def plain_reply(model, text, max_tokens):
    inputs = model.tokenizer(text, return_tensors="pt", return_token_type_ids=False).to(DEVICE)
    tokens = model.network.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)[0]
    start = 0 if model.is_encoder_decoder else inputs["input_ids"].shape[1]
    return model.tokenizer.decode(tokens[start:], skip_special_tokens=True).strip()


@pytest.fixture(scope="module")
def make_model(tmp_path_factory):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)

    def make(kind="llama", chat_template=None, **sizes):
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        sizes = ARCHITECTURES[kind] | sizes | {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
        config = transformers.AutoConfig.for_model(kind, **sizes)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.chat_template = chat_template
        tokenizer.save_pretrained(folder)
        return folder

    return make


def check_against_plain(name):
    model = loaded(name)
    for asked, reply in zip(PROMPTS, ask(name, PROMPTS, method="likelihood"), strict=True):
        expected = plain_likelihoods(model, asked)
        assert reply.likelihoods == pytest.approx(expected, abs=1e-3)
        assert reply.text == LETTERS[expected.index(max(expected))]
    replies = ask(name, PROMPTS, max_tokens=6)
    assert [reply.text for reply in replies] == [plain_reply(model, asked.text, 6) for asked in PROMPTS]


@pytest.mark.parametrize("name", [T5, GPT2])
def test_a_real_models_batches_match_the_plain_computation(name):
    check_against_plain(name)


def test_a_question_is_read_once_for_all_its_options(monkeypatch):
    ask(GPT2, PROMPTS[:1], method="likelihood")
    model = loaded(GPT2)
    read = count_calls(monkeypatch, model.network.get_input_embeddings())
    ask(GPT2, PROMPTS, method="likelihood")
    assert [model.tokenizer.decode(tokens[0]).count("insulin") for tokens in read] == [1]


def test_a_question_without_options_is_generated():
    scored, generated = ask(GPT2, [PROMPTS[0], prompt("Why?")], method="likelihood", max_tokens=3)
    assert scored.likelihoods
    assert generated.likelihoods is None
    assert generated.finish == "length"
    assert generated.output_tokens == 3
    assert generated.served_model == GPT2


def test_an_image_for_a_text_model_names_the_condition_to_set():
    pictured = prompt("What is this?", images=(ImageRef("0" * 64, "original", "image/png"),))
    refused, answered = ask(GPT2, [pictured, PROMPTS[0]], max_tokens=2)
    assert 'conditions = ["without_image"]' in str(refused)
    assert answered.text


def test_a_cached_model_answers_without_the_hub_and_prints_nothing():
    loaded(GPT2)
    script = f"from {__name__} import *; print(ask(GPT2, PROMPTS, max_tokens=2)[0].finish)"
    env = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert done.stdout == "length\n"
    assert done.stderr == ""


def test_a_chat_model_generates_in_its_template_and_is_scored_without_it():
    asked = [prompt("What is 2 + 2?"), prompt("Name the capital of France.")]
    replies, model = ask(CHAT, asked, system="Answer in one word.", max_tokens=12), loaded(CHAT)
    for question, reply in zip(asked, replies, strict=True):
        messages = [{"role": "system", "content": "Answer in one word."}, {"role": "user", "content": question.text}]
        text = model.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        assert reply.text == plain_reply(model, text, 12)
        assert reply.input_tokens == len(model.tokenizer.encode(text))
    assert "stop" in [reply.finish for reply in replies]
    (scored,) = ask(CHAT, PROMPTS[:1], method="likelihood")
    assert scored.likelihoods == pytest.approx(plain_likelihoods(model, PROMPTS[0]), abs=1e-3)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_every_architectures_batches_match_the_plain_computation(make_model, kind):
    check_against_plain(make_model(kind))


def test_a_model_that_ignores_positions_fails_the_trial_and_is_scored_plainly(make_model, monkeypatch):
    folder = make_model()
    body = loaded(folder).network.base_model
    forward = body.forward
    monkeypatch.setattr(body, "forward", lambda **inputs: forward(**inputs | {"position_ids": None}))
    (reply,) = ask(folder, PROMPTS[:1], method="likelihood")
    assert loaded(folder).shortcuts == {"tree": False}
    assert reply.likelihoods == pytest.approx(plain_likelihoods(loaded(folder), PROMPTS[0]), abs=1e-3)


@pytest.mark.parametrize("method", ["generate", "likelihood"])
def test_a_prompt_that_does_not_fit_fails_alone_and_names_the_sizes(make_model, method):
    prompts = [prompt("word" + " word" * 39, ("yes", "no")), PROMPTS[0]]
    error, reply = ask(make_model(max_position_embeddings=32), prompts, method=method)
    assert isinstance(error, RequestError)
    assert error.kind == "item"
    assert "45 tokens" in str(error)
    assert "32 tokens" in str(error)
    assert not isinstance(reply, RequestError)


def test_each_reply_in_a_batch_runs_to_the_end_of_the_context(make_model):
    folder = make_model(max_position_embeddings=32)
    for asked, reply in zip(PROMPTS, ask(folder, PROMPTS), strict=True):
        assert reply.finish == "length"
        assert reply.input_tokens + reply.output_tokens == 32
        assert reply.text == plain_reply(loaded(folder), asked.text, reply.output_tokens)


def test_a_finished_reply_does_not_wait_for_a_long_one(make_model, monkeypatch):
    folder = make_model()
    before = loaded(folder)
    inputs = [before.tokenizer(asked.text, return_tensors="pt").to(DEVICE) for asked in PROMPTS[1:]]
    one, other = (before.network.generate(**row, max_new_tokens=100)[0, -100:].tolist() for row in inputs)
    stop = next(token for token in one if token not in other)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stop}))
    provider, model = provider_for(folder, max_tokens=100), loaded(folder)
    steps = count_calls(monkeypatch, model.network.get_input_embeddings())
    results = provider.answer([provider.request(asked) for asked in PROMPTS[1:]], bytes)
    _, short, sooner = next(results)
    assert (short.finish, short.output_tokens) == ("stop", one.index(stop) + 1)
    assert len(steps) < 50
    _, long, later = next(results)
    assert 0 < sooner < later
    assert long.finish == "length"
    assert long.text == plain_reply(model, PROMPTS[2].text, 100)


def test_a_checkpoints_wish_to_sample_is_overruled(make_model):
    folder = make_model()
    expected = ask(folder, PROMPTS, max_tokens=6)
    (folder / "generation_config.json").write_text(json.dumps({"do_sample": True, "temperature": 5.0, "num_beams": 2}))
    assert ask(folder, PROMPTS, max_tokens=6) == expected


def test_requests_are_read_only_a_bounded_way_ahead_and_an_abandoned_run_leaves_the_model_usable(make_model):
    folder = make_model()
    provider, before = provider_for(folder, max_tokens=2, batch_size=2), loaded(folder)
    requests = (provider.request(prompt(str(n))) for n in range(10_000))
    results = provider.answer(requests, bytes)
    next(results)
    results.close()
    assert int(next(requests).prompt.question.text) < 50
    assert ask(folder, PROMPTS, max_tokens=2)
    assert loaded(folder) is before


def test_no_kernel_comes_from_the_hub_even_if_transformers_was_imported_first(make_model):
    script = f"import transformers.modeling_utils; from {__name__} import *; "
    script += f"print(loaded({str(make_model())!r}).network.use_kernels)"
    env = os.environ | {"USE_HUB_KERNELS": "YES", "HF_HUB_OFFLINE": "1"}
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env).stdout == "False\n"


def test_cudnn_attention_is_off_while_answering_and_left_as_it_was(make_model):
    import torch

    folder, seen, is_on = make_model(), set(), torch.backends.cuda.cudnn_sdp_enabled
    loaded(folder).network.get_input_embeddings().register_forward_hook(lambda *_: seen.add(is_on()))
    ask(folder, PROMPTS, max_tokens=2)
    ask(folder, PROMPTS, method="likelihood")
    assert seen == {False}
    assert is_on()


def test_only_the_last_model_is_kept(make_model):
    import weakref

    first = weakref.ref(loaded(make_model()).network)
    assert first() is not None
    loaded(make_model("opt"))
    assert first() is None


@pytest.mark.parametrize("rows", [1, 0])
def test_running_out_of_memory_shrinks_the_batch_before_it_stops_the_model(make_model, monkeypatch, rows):
    import torch

    folder, notices = make_model(), []
    expected = ask(folder, PROMPTS, max_tokens=3)
    monkeypatch.setattr(progress, "notice", notices.append)

    def allocate(_, inputs):
        if len(inputs[0]) > rows:
            raise torch.OutOfMemoryError("CUDA out of memory")

    loaded(folder).network.get_input_embeddings().register_forward_pre_hook(allocate)
    if rows:
        assert ask(folder, PROMPTS, max_tokens=3) == expected
    else:
        with pytest.raises(ModelError, match=f"out of memory on {DEVICE}.* with a single question"):
            ask(folder, PROMPTS, max_tokens=3)
    assert "batch_size is now 1" in notices[0]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "bert"}, "does not generate text"),
        ({"model_type": "novel", "auto_map": {"AutoConfig": "code.Config"}}, "code from its own repository"),
        ({"num_hidden_layers": 3}, "lacks 9 of its weights"),
    ],
)
def test_a_model_that_cannot_be_trusted_to_answer_is_refused(make_model, config, message):
    folder = make_model()
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | config))
    with pytest.raises(ModelError, match=message):
        ask(folder, PROMPTS)


def test_damaged_or_missing_files_are_reported(make_model):
    folder = make_model()
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="cannot be loaded"):
        ask(folder, PROMPTS)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="tokenizer"):
        ask(folder, PROMPTS)


def test_a_template_that_refuses_a_system_message_names_the_setting(make_model):
    folder = make_model(chat_template="{{ raise_exception('System role not supported') }}")
    with pytest.raises(ModelError, match="Remove `system`"):
        ask(folder, PROMPTS, system="Be brief.")


def test_an_absent_device_is_named_with_those_present(make_model):
    with pytest.raises(ModelError, match=r'"cuda:99" is not available.*cpu'):
        ask(make_model(), PROMPTS, device="cuda:99")


@pytest.mark.parametrize(
    ("device", "generation", "saved", "expected"),
    [
        ("cpu", 0, "bfloat16", "float32"),
        ("cpu", 0, "float16", "float32"),
        ("cuda", 8, "bfloat16", "bfloat16"),
        ("cuda", 7, "bfloat16", "float32"),
        ("cuda", 8, "float32", "float32"),
        ("mps", 0, "float16", "float16"),
    ],
)
def test_auto_dtype_never_narrows_the_checkpoints_range(monkeypatch, device, generation, saved, expected):
    import torch

    from medqa_pipeline.providers.local.model import choose_dtype

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    assert choose_dtype("auto", torch.device(device), getattr(torch, saved)) == getattr(torch, expected)


def test_half_precision_stays_close_to_full(make_model):
    folder = make_model(initializer_range=0.1)
    full, half = (ask(folder, PROMPTS, method="likelihood", dtype=dtype) for dtype in ("float32", "bfloat16"))
    assert loaded(folder, dtype="bfloat16").shortcuts == {"tree": True}
    for one, other in zip(full, half, strict=True):
        assert one.likelihoods == pytest.approx(other.likelihoods, abs=0.2)
