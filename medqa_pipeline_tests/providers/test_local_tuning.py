"""Local models with an adapter, another tokenizer, examples or sampling."""

import shutil
from collections import Counter

import pytest

from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import Question, Turn
from medqa_pipeline.core.prompts import Message, Prompt
from medqa_pipeline_tests.providers import test_local_text
from medqa_pipeline_tests.providers.test_local_text import (
    CHAT,
    DEVICE,
    GPT2,
    PROMPTS,
    ask,
    loaded,
    plain_likelihoods,
    plain_reply,
    prompt,
    provider_for,
)
from medqa_pipeline_tests.providers.test_local_vision import FIRST, IMAGES, SECOND, SMOLVLM
from medqa_pipeline_tests.study import questions

pytestmark = pytest.mark.models
make = test_local_text.make_model


def trained(base, folder, seed=1, config=None):
    """Save an adapter with random weights, and give the model as peft runs it, unmerged."""
    import peft
    import torch
    import transformers

    from medqa_pipeline.providers.local.model import Model

    torch.manual_seed(seed)
    config = config or peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    network = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), config)
    network.save_pretrained(folder)
    return Model("peft", network.to(DEVICE).eval(), transformers.AutoTokenizer.from_pretrained(base))


def test_adapter_gives_what_peft_gives_and_leaves_its_base_alone(make, tmp_path):
    base = make()
    before = ask(base, PROMPTS, method="likelihood")
    expected, adapter = trained(base, tmp_path), {"adapter": str(tmp_path)}
    for asked, reply, plain in zip(PROMPTS, ask(base, PROMPTS, method="likelihood", **adapter), before, strict=True):
        assert reply.likelihoods == pytest.approx(plain_likelihoods(expected, asked), abs=1e-3)
        assert reply.likelihoods != pytest.approx(plain.likelihoods, abs=0.1)
    assert ask(base, PROMPTS[:1], max_tokens=6, **adapter)[0].text == plain_reply(expected, PROMPTS[0].text, 6)
    assert ask(base, PROMPTS, method="likelihood") == before


def test_retrained_adapter_is_asked_again_and_a_moved_one_is_not(make, study):
    study.write_questions(questions(3))
    model = {"provider": "transformers", "model": make(), "method": "likelihood", "device": DEVICE}

    def asked(folder):
        study.configure({"m": model | {"adapter": folder}})
        return study.walk()["exam/replies/m"].facts["asked_now"]

    trained(model["model"], study.folder / "lora")
    assert asked("lora") == 3
    (study.folder / "lora").rename(study.folder / "moved")
    assert asked("moved") == 0
    trained(model["model"], study.folder / "moved", seed=2)
    assert asked("moved") == 3


def test_adapter_that_does_not_fit_is_refused(make, tmp_path):
    import peft

    base = make()
    for other in (make(num_hidden_layers=3), make(num_hidden_layers=1), make(hidden_size=64)):
        trained(other, tmp_path)
        with pytest.raises(ModelError, match="cannot be applied"):
            ask(base, PROMPTS, adapter=str(tmp_path))
    with pytest.raises(ModelError, match="name it as `adapter`"):
        ask(tmp_path, PROMPTS)
    trained(base, tmp_path, config=peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    with pytest.raises(ModelError, match="only LoRA"):
        ask(base, PROMPTS, adapter=str(tmp_path))


def test_adapter_that_was_trained_with_another_chat_template_needs_its_tokenizer_named(make, tmp_path):
    base, same, other = make(), tmp_path / "same", tmp_path / "other"
    trained(base, same).tokenizer.save_pretrained(same)
    tokenizer = trained(base, other, seed=2).tokenizer
    tokenizer.chat_template = "{{ messages[0].content }}"
    tokenizer.save_pretrained(other)
    assert ask(base, PROMPTS[:1], max_tokens=2, adapter=str(same))[0].output_tokens
    with pytest.raises(ModelError, match="as `tokenizer` too"):
        ask(base, PROMPTS[:1], max_tokens=2, adapter=str(other))
    assert ask(base, PROMPTS[:1], max_tokens=2, adapter=str(other), tokenizer=str(other))[0].output_tokens


def test_checkpoint_without_a_tokenizer_takes_one_from_a_folder_or_the_hub(make, tmp_path):
    whole = make()
    expected = [reply.likelihoods for reply in ask(whole, PROMPTS, method="likelihood")]
    bare = shutil.copytree(whole, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(ModelError, match="`tokenizer`"):
        ask(bare, PROMPTS)
    for tokenizer in (str(whole), GPT2):
        assert [one.likelihoods for one in ask(bare, PROMPTS, method="likelihood", tokenizer=tokenizer)] == expected


def draws(model, prompts, count, **more):
    provider = provider_for(model, **more)
    requests = [provider.request(asked, f"main+{n}") for asked in prompts for n in range(count)]
    results = {id(request): reply for request, reply, _ in provider.answer(requests, bytes)}
    return [results[id(request)].text for request in requests]


def test_sample_depends_on_its_seed_and_draw_and_not_on_its_batch(make):
    folder, warm = make(), {"temperature": 1.0, "max_tokens": 12}
    replies = draws(folder, PROMPTS, 2, **warm)
    assert len(set(replies)) == 6
    assert draws(folder, PROMPTS, 2, batch_size=1, **warm) == replies
    assert not set(draws(folder, PROMPTS, 2, seed=1, **warm)) & set(replies)


def test_samples_follow_the_model_s_distribution_at_that_temperature():
    asked, model = prompt("Is it true?"), loaded(GPT2)
    logits = model.network(model.tensor([model.tokenizer.encode(asked.text)])).logits[0, -1]
    shares, tokens = (logits / 0.5).softmax(-1).topk(3)
    counts = Counter(draws(GPT2, [asked], 200, temperature=0.5, max_tokens=1, batch_size=50))
    for share, token in zip(shares.tolist(), tokens.tolist(), strict=True):
        error = (share * (1 - share) / 200) ** 0.5
        assert counts[model.tokenizer.decode([token]).strip()] / 200 == pytest.approx(share, abs=4 * error)


def test_run_stores_each_sample_as_its_own_draw(make, study):
    study.write_questions(questions(2))
    model = {"provider": "transformers", "model": make(), "device": DEVICE, "max_tokens": 6}
    study.configure({"m": model | {"temperature": 1, "samples": 3}})
    assert study.steps() == []
    assert study.sql("SELECT count(DISTINCT draw), count(DISTINCT reply) FROM scores") == [(3, 6)]


def after_examples(asked, *examples):
    turns = [turn for one, answer in examples for turn in (*one.messages, Message("assistant", (answer,)))]
    return asked._replace(messages=(*turns, *asked.messages))


def test_examples_are_running_text_for_likelihood_and_end_a_base_model_s_reply():
    examples = [(prompt("What is the capital of France?"), "Paris"), (prompt("What is the capital of Italy?"), "Rome")]
    asked = after_examples(prompt("What is the capital of Spain?", ("Madrid", "Oslo")), *examples)
    text = "".join(f"{one.text} {answer}\n\n" for one, answer in examples) + asked.messages[-1].text
    written_out = asked._replace(messages=(Message("user", (text,)),))
    [scored], [reply] = ask(GPT2, [asked], method="likelihood"), ask(GPT2, [asked], max_tokens=30)
    assert scored.likelihoods == pytest.approx(plain_likelihoods(loaded(GPT2), written_out), abs=1e-3)
    unended = plain_reply(loaded(GPT2), text, 30)
    assert "\nQuestion:" in unended
    assert (reply.text, reply.finish) == (unended.splitlines()[0], "stop")
    assert reply.output_tokens < 10


def test_examples_are_turns_for_a_chat_model():
    asked = after_examples(prompt("What is 2 + 2?"), (prompt("What is 1 + 2?"), "3"))
    [reply], model = ask(CHAT, [asked], max_tokens=4), loaded(CHAT)
    messages = [{"role": message.role, "content": message.text} for message in asked.messages]
    text = model.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    assert reply.text == plain_reply(model, text, 4)
    assert reply.input_tokens == len(model.tokenizer.encode(text))


def test_a_conversation_is_turns_for_a_chat_model_and_a_transcript_for_a_base_model():
    turns = [Turn("user", "My chest hurts."), Turn("assistant", "Since when?"), Turn("user", "An hour.")]
    question = Question("An hour.", (), "en", turns=tuple(turns[:2]), system="Be brief.")
    asked = Prompt(tuple(Message(role, (text,)) for role, text in turns), question)
    messages = [{"role": "system", "content": "Be brief."}, *(turn._asdict() for turn in turns)]
    texts = {
        CHAT: loaded(CHAT).tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False),
        GPT2: "Be brief.\n\nUser: My chest hurts.\n\nAssistant: Since when?\n\nUser: An hour.\n\nAssistant:",
    }
    for name, text in texts.items():
        [reply] = ask(name, [asked], max_tokens=2)
        assert reply.input_tokens == len(loaded(name).tokenizer.encode(text))
        assert reply.text == plain_reply(loaded(name), text, 2)


def test_vision_model_sees_each_image_in_its_place():
    from medqa_pipeline.providers.local.encoding import Encoder

    question = prompt("Which?")._replace(messages=(Message("user", ("Compare ", SECOND, " with that.")),))
    provider = provider_for(SMOLVLM, image_splitting=False)
    request = provider.request(after_examples(question, (prompt("Plane?", images=(FIRST,)), "Axial")))
    model = loaded(SMOLVLM)
    encoded = Encoder(model, provider.settings, IMAGES.get).encode(request)
    first, second = model.tokenizer.decode(encoded.tokens).split("Axial")
    assert first.index("<image>") < first.index("Plane?")
    assert second.index("Compare") < second.index("<image>") < second.index("with that")
    assert encoded.vision["pixel_values"].shape[1] == 2
