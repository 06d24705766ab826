"""Vision models work on an image once, and still give what a plain transformers loop gives."""

import io
import random

import pytest
from PIL import Image

from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.providers.base import RequestError
from medqa_pipeline_tests.providers.test_local_text import DEVICE, LLAMA, SMALL, ask, count_calls, loaded, prompt

pytestmark = pytest.mark.models

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
EYES = SMALL | {"intermediate_size": 64, "image_size": 32, "patch_size": 8}
TEMPLATE = (
    "{% for part in messages[-1].content %}{{ part.text if part.type == 'text' else MARK }}{% endfor %}\nAssistant:"
)
QUESTIONS = ["Is there a fracture?", "Which organ is shown in this image, and from which side?", "Plane?"]
OPTIONS = ("Yes", "No, there is none", "No, it is hidden")


def noise(seed, size=(40, 30)):
    file = io.BytesIO()
    Image.frombytes("L", size, random.Random(seed).randbytes(size[0] * size[1])).save(file, "PNG")
    return file.getvalue()


IMAGES = {ImageRef(f"{seed}" * 64, "original", "image/png"): noise(seed) for seed in range(2)}
FIRST, SECOND = IMAGES
PROMPTS = [prompt(text, OPTIONS, images) for images in [(FIRST,), (SECOND,), (FIRST, SECOND), ()] for text in QUESTIONS]


def idefics3(library, tokenizer):
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    images = library.Idefics3ImageProcessorPil(**sizes)
    processor = library.Idefics3Processor(images, tokenizer, image_seq_len=4)
    return processor, "<image>", {"text_config": LLAMA, "scale_factor": 2}


def llava(library, tokenizer):
    images = library.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    features = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return library.LlavaProcessor(images, tokenizer, patch_size=8, **features), "<image>", {"text_config": LLAMA}


def gemma3(library, tokenizer):
    """Its image tokens attend to one another in both directions, so it must take the plain path."""
    images = library.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    processor = library.Gemma3Processor(images, tokenizer, image_seq_length=4)
    return processor, tokenizer.boi_token, {"text_config": LLAMA, "mm_tokens_per_image": 4}


@pytest.fixture(scope="module", params=[idefics3, llava, gemma3])
def folder(request, tmp_path_factory):
    """A small vision model with random weights."""
    import torch
    import transformers

    marks = {"image_token": "<image>", "boi_token": "<row_1_col_1>", "eoi_token": "<row_1_col_2>"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLVLM, extra_special_tokens=marks)
    processor, mark, sizes = request.param(transformers, tokenizer)
    processor.chat_template = TEMPLATE.replace("MARK", repr(mark))
    sizes["text_config"] = sizes["text_config"] | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    config = transformers.AutoConfig.for_model(request.param.__name__, vision_config=dict(EYES), **sizes)
    config.image_token_id = tokenizer.image_token_id
    torch.manual_seed(0)
    network = transformers.AutoModelForImageTextToText.from_config(config)
    for weight in network.parameters():
        # Some projections start at zero, which would hide the image.
        torch.nn.init.normal_(weight, std=0.3)
    network.generation_config.eos_token_id = tokenizer.eos_token_id
    folder = tmp_path_factory.mktemp(request.param.__name__)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def plan_for(monkeypatch):
    """Batches are planned as for a CPU unless a test says otherwise, so that both plans are run on any device."""
    from medqa_pipeline.providers.local.model import Model

    def plan(accelerator):
        monkeypatch.setattr(Model, "is_accelerated", accelerator)

    plan(accelerator=False)
    return plan


def vision_encoder(folder):
    body = loaded(folder).network.base_model
    return body.vision_model if hasattr(body, "vision_model") else body.vision_tower


class Plain:
    """A copy of the model that the provider has not touched."""

    def __init__(self, name, images, **switches):
        import torch
        import transformers

        self.processor = transformers.AutoProcessor.from_pretrained(name, **switches)
        self.network = transformers.AutoModelForImageTextToText.from_pretrained(
            name, dtype=torch.float32, use_kernels=False
        )
        self.network.requires_grad_(False).to(DEVICE)
        self.images = images

    def inputs(self, asked, ending=""):
        content = [*({"type": "image"} for _ in asked.images), {"type": "text", "text": asked.text}]
        text = self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        images = [Image.open(io.BytesIO(self.images[image])).convert("RGB") for image in asked.images]
        return self.processor(text=[text + ending], images=[images] if images else None, return_tensors="pt").to(DEVICE)

    def reply(self, asked, max_tokens):
        inputs = self.inputs(asked)
        tokens = self.network.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        return self.processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    def likelihood(self, asked, option):
        start, inputs = self.inputs(asked)["input_ids"].shape[1], self.inputs(asked, f" {option}")
        tokens = inputs["input_ids"][0, start:]
        return self.network(**inputs).logits[0, start - 1 : -1].log_softmax(-1)[range(len(tokens)), tokens].sum().item()


def test_replies_match_a_plain_loop(folder):
    plain = Plain(folder, IMAGES)
    replies = ask(folder, PROMPTS, IMAGES.get, max_tokens=5)
    assert [reply.text for reply in replies] == [plain.reply(asked, 5) for asked in PROMPTS]
    assert loaded(folder).shortcuts.get("shared prefix", False) == ("gemma3" not in folder.name)


def test_replies_that_take_several_rounds_match_a_plain_loop(folder, monkeypatch):
    from medqa_pipeline.providers.local import generation

    def after_two_steps(model, rows):
        return lambda tokens, *_, **__: tokens.new_full([len(rows)], tokens.shape[1] > len(rows[-1].tokens) + 1).bool()

    monkeypatch.setattr(generation, "_half_done", after_two_steps)
    plain = Plain(folder, IMAGES)
    replies = ask(folder, PROMPTS[:3], IMAGES.get, max_tokens=5)
    assert [reply.text for reply in replies] == [plain.reply(asked, 5) for asked in PROMPTS[:3]]


def test_likelihoods_match_a_plain_loop_and_depend_on_the_image(folder):
    plain = Plain(folder, IMAGES)
    replies = ask(folder, PROMPTS, IMAGES.get, method="likelihood")
    for asked, reply in zip(PROMPTS, replies, strict=True):
        assert reply.likelihoods == pytest.approx([plain.likelihood(asked, option) for option in OPTIONS], abs=1e-4)
    assert replies[0].likelihoods != pytest.approx(replies[len(QUESTIONS)].likelihoods, abs=1e-3)
    assert loaded(folder).shortcuts.get("tree with images", False) == ("gemma3" not in folder.name)


@pytest.mark.parametrize("method", ["generate", "likelihood"])
def test_an_image_is_read_and_encoded_once_for_all_its_questions(folder, monkeypatch, method):
    # The shortcuts' trials are not to be counted.
    ask(folder, PROMPTS[3:6], IMAGES.get, method=method, max_tokens=2)
    read, encoded = [], count_calls(monkeypatch, vision_encoder(folder))
    ask(
        folder,
        PROMPTS[:6],
        lambda image: read.append(image) or IMAGES[image],
        method=method,
        max_tokens=2,
        batch_size=2,
    )
    assert read == [FIRST, SECOND]
    assert len(encoded) == 2


def test_an_accelerator_batches_questions_about_different_images_to_the_same_replies(folder, plan_for):
    plan_for(accelerator=True)
    sizes = [(40, 30), (90, 20), (40, 30), (20, 20), (90, 20)]
    images = {ImageRef(f"{n}" * 64, "original", "image/png"): noise(n, size) for n, size in enumerate(sizes)}
    prompts = [prompt(text, (), (image,)) for n, image in enumerate(images) for text in QUESTIONS[n % 3 :]]
    prompts += PROMPTS[6:]
    plain = Plain(folder, images)
    replies = ask(folder, prompts, images.get, max_tokens=5, batch_size=6)
    assert [reply.text for reply in replies] == [plain.reply(asked, 5) for asked in prompts]
    assert loaded(folder).shortcuts["stack"]


def test_an_accelerator_holds_one_batch_of_images_and_encodes_it_in_one_pass(folder, plan_for, monkeypatch):
    plan_for(accelerator=True)
    images = {ImageRef(f"{n}" * 64, "original", "image/png"): noise(n) for n in range(8)}
    prompts = [prompt(QUESTIONS[0], (), (image,)) for image in images]
    ask(folder, prompts[:2], images.get, max_tokens=1)
    passes, passes_at_reading = count_calls(monkeypatch, vision_encoder(folder)), []
    ask(folder, prompts, lambda ref: passes_at_reading.append(len(passes)) or images[ref], max_tokens=2, batch_size=4)
    assert passes_at_reading == [0] * 4 + [1] * 4
    assert len(passes) == 2


def test_an_image_that_cannot_be_had_or_decoded_fails_its_questions_alone(folder):
    def image(reference):
        if reference == FIRST:
            raise RequestError("item", "changed on disk")
        return b"not an image"

    changed, broken, text = ask(folder, [PROMPTS[0], PROMPTS[3], PROMPTS[-1]], image, max_tokens=2)
    assert str(changed) == "changed on disk"
    assert broken.kind == "item"
    assert "cannot be decoded" in str(broken)
    assert text.output_tokens == 2


def test_image_splitting_is_obeyed_or_refused(folder):
    def tokens(splitting):
        return ask(folder, PROMPTS[:1], IMAGES.get, max_tokens=1, image_splitting=splitting)[0].input_tokens

    if "llava" in folder.name:
        with pytest.raises(ModelError, match="Remove `image_splitting`"):
            tokens(False)
    elif "idefics3" in folder.name:
        assert tokens(False) < tokens(True) == tokens(None)
    else:
        assert tokens(False) == tokens(None)


def test_smolvlm_answers_about_a_real_image_as_a_plain_loop_does(shared_data):
    images = {FIRST: (shared_data / "vqa-rad" / "VQA_RAD Image Folder" / "synpic54610.jpg").read_bytes()}
    prompts = [
        prompt(text, ("Brain", "Left knee"), (FIRST,)) for text in ("Which organ is this?", "Is it an MRI or not?")
    ]
    plain = Plain(SMOLVLM, images, do_image_splitting=False)
    replies = ask(SMOLVLM, prompts, images.get, max_tokens=6, image_splitting=False)
    assert [reply.text for reply in replies] == [plain.reply(asked, 6) for asked in prompts]
    scored, _ = ask(SMOLVLM, prompts, images.get, method="likelihood", image_splitting=False)
    assert scored.likelihoods[1] == pytest.approx(plain.likelihood(prompts[0], "Left knee"), abs=1e-3)
    assert loaded(SMOLVLM).shortcuts == {"shared prefix": True, "tree with images": True}
