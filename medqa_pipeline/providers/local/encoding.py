"""Turning a request into tokens and pixels."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import jinja2
from PIL import Image, ImageOps

from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.prompts import ImageRef, Message, Prompt
from medqa_pipeline.providers.base import ImageBytes, Request, RequestError
from medqa_pipeline.providers.local.model import Model, deep_equal
from medqa_pipeline.providers.local.settings import TransformersSettings

_SPLITTING_SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
_BETWEEN = "\n\n"


@dataclass(frozen=True)
class Encoded:
    """A prompt's tokens, its options' tokens if they are scored, and the processor's inputs for its images.

    `ending` matches text that ends a reply, as a stop token does.
    """

    request: Request
    tokens: list[int]
    options: list[list[int]] = field(default_factory=list)
    vision: dict[str, Any] = field(default_factory=dict)
    ending: re.Pattern[str] | None = None


class Encoder:
    def __init__(self, model: Model, settings: TransformersSettings, image: ImageBytes) -> None:
        self._model = model
        self._settings = settings
        self._image = image
        self._opened: dict[ImageRef, Image.Image] = {}
        self._last_vision: dict[str, Any] = {}

    def encode(self, request: Request) -> Encoded:
        """Encode one request. Raises RequestError if this model cannot take it."""
        prompt, model = request.prompt, self._model
        if prompt.images and not model.processor:
            raise RequestError("item", 'it reads only text. Set conditions = ["without_image"] for it.')
        is_scored = request.content["payload"]["method"] == "likelihood"
        # lm-evaluation-harness scores a text model without its chat template.
        is_chat = bool((model.processor or model.tokenizer).chat_template) and (model.processor or not is_scored)
        text = self._chat_text(prompt) if is_chat else self._plain_text(prompt)
        options: list[list[int]] = []
        if is_scored:
            text, options = self._continuations(text, prompt.question.options, bool(is_chat))
        # A chat template writes the special tokens itself, though some vision models leave the first to the tokenizer.
        has_start = bool(model.tokenizer.bos_token) and text.startswith(model.tokenizer.bos_token)
        add_special_tokens = not has_start and not (is_chat and not model.processor)
        if prompt.images:
            tokens, vision = self._with_images(text, prompt.images, add_special_tokens)
        else:
            tokens, vision = model.tokenizer.encode(text, add_special_tokens=add_special_tokens), {}
        self._check_fit(tokens, options)
        return Encoded(request, tokens, options, vision, None if is_chat else _next_example(prompt))

    def _plain_text(self, prompt: Prompt) -> str:
        """Lay the prompt out as lm-evaluation-harness does: each example's answer after a space, then a blank line."""
        mark = getattr(self._model.processor, "image_token", "")
        mark = mark if isinstance(mark, str) else ""
        leading = len(list(takewhile(lambda part: not isinstance(part, str), prompt.messages[0].parts)))
        text = ""
        for role, parts in prompt.messages:
            own = "".join(part if isinstance(part, str) else mark for part in parts)
            if prompt.question.turns:
                text += f"{role.title()}: {own}{_BETWEEN}"
            else:
                text += own if role == "user" else ("" if text[-1:].isspace() else " ") + own + _BETWEEN
        if prompt.question.turns:
            text, leading = f"{text}Assistant:", 0
        # The images that open the prompt stand before the system message too.
        start, system = len(mark) * leading, prompt.system_message(self._settings.system)
        return text[:start] + (system + _BETWEEN if system else "") + text[start:]

    def _chat_text(self, prompt: Prompt) -> str:
        model, system = self._model, prompt.system_message(self._settings.system)

        def content(message: Message) -> str | list[dict[str, str]]:
            parts = [
                {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in message.parts
            ]
            return parts if model.processor else message.text

        messages = [{"role": "system", "content": content(Message("user", (system,)))}] if system else []
        messages += [{"role": message.role, "content": content(message)} for message in prompt.messages]
        writer = model.processor or model.tokenizer
        try:
            return str(writer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        except jinja2.TemplateError as error:
            remedy = "Remove `system`, and put its words in `prompt`." if system else "Correct the template."
            raise ModelError(f"the chat template of {model.name} failed: {error}\n  {remedy}") from None

    def _continuations(self, text: str, options: Sequence[str], is_chat: bool) -> tuple[str, list[list[int]]]:
        """Return the context, and each option's tokens after it."""
        if is_chat:
            gap = "" if text[-1].isspace() else " "
        else:
            # Tokenizers attach white space to the word that follows it.
            text, gap = text.rstrip(), text[len(text.rstrip()) :] + " "
        # An option is cut into tokens as it would be in running text, unless a decoder reads it apart.
        before = "" if self._model.is_encoder_decoder else text
        texts = [before, *(before + gap + option for option in options)]
        context, *wholes = self._model.tokenizer(texts, add_special_tokens=False)["input_ids"]
        return text, [whole[len(context) :] for whole in wholes]

    def _with_images(
        self, text: str, references: Sequence[ImageRef], add_special_tokens: bool
    ) -> tuple[list[int], dict[str, Any]]:
        model = self._model
        self._opened = {reference: self._opened.get(reference) or self._open(reference) for reference in references}
        images = [self._opened[reference] for reference in references]
        switches = self._splitting() | ({} if add_special_tokens else {"add_special_tokens": False})
        try:
            inputs = model.processor(text=[text], images=[images], return_tensors="pt", **switches)
        except ValueError as error:
            raise RequestError("item", f"{model.name} cannot take this question with its images: {error}") from None
        vision = dict(inputs.to(device=model.network.device, dtype=model.network.dtype))
        tokens = vision.pop("input_ids")[0].tolist()
        vision.pop("attention_mask", None)
        if not deep_equal(vision, self._last_vision):
            self._last_vision = vision
        # Questions about one image then hold one copy of its pixels, and can be told by that to share them.
        return tokens, self._last_vision

    def _open(self, reference: ImageRef) -> Image.Image:
        try:
            with Image.open(io.BytesIO(self._image(reference))) as image:
                return ImageOps.exif_transpose(image).convert("RGB")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise RequestError("item", f"the image {reference.sha256[:12]} cannot be decoded: {error}") from None

    def _splitting(self) -> dict[str, bool]:
        wanted = self._settings.image_splitting
        if wanted is None:
            return {}
        for switch in _SPLITTING_SWITCHES:
            if hasattr(self._model.processor.image_processor, switch):
                return {switch: wanted}
        raise ModelError(f"{self._model.name} has no switch for cutting images into tiles\n  Remove `image_splitting`.")

    def _check_fit(self, tokens: list[int], options: list[list[int]]) -> None:
        model = self._model
        if not tokens or not all(options):
            empty = f"option {LETTERS[options.index([])]}" if tokens else "the prompt"
            raise RequestError("item", f"{empty} has no tokens for {model.name} to read")
        longest = max(map(len, options), default=0)
        if model.is_encoder_decoder:
            needed = max(len(tokens), longest)
        else:
            # An option's last token is predicted and never read; a reply needs room for one.
            needed = len(tokens) + (longest - 1 if options else 1)
        if needed > model.context:
            after = f" and its longest option {longest:,}" if options else ""
            raise RequestError(
                "item",
                f"the prompt has {len(tokens):,} tokens{after}, too many for the context of {model.name}, "
                f"{model.context:,} tokens. Use fewer `shots`, `passages` or image tiles, or a model with a longer context.",
            )


def _next_example(prompt: Prompt) -> re.Pattern[str] | None:
    """Return a pattern for the start of a further example, which a model makes up after plain examples."""
    if prompt.question.turns:
        return re.compile("\nUser:")
    if len(prompt.messages) == 1:
        return None
    heading = re.match(r"\w+ ?[:：]", prompt.messages[0].text)
    return re.compile(_BETWEEN + (f"|\n{heading[0]}" if heading else ""))


def share_their_images(model: Model, batch: Sequence[Encoded]) -> bool:
    """Return whether the prompts have no images, or the same ones within their common prefix."""
    first = batch[0]
    if any(encoded.vision is not first.vision for encoded in batch if encoded.vision or first.vision):
        return False
    if not first.vision:
        return True
    # Inputs that describe each token, and positions in several dimensions, do not survive rearranging the tokens.
    describes_tokens = any("token_type" in name or "cross_attention" in name for name in first.vision)
    if describes_tokens or hasattr(model.network.base_model, "get_rope_index"):
        return False
    mark, start = model.image_token, common_length(batch)
    return mark in first.tokens and all(mark not in encoded.tokens[start:] for encoded in batch)


def common_length(batch: Sequence[Encoded]) -> int:
    """Return the length of the prompts' common prefix, leaving each at least one token of its own."""
    columns = list(zip(*(encoded.tokens for encoded in batch), strict=False))
    return next((n for n, column in enumerate(columns) if len(set(column)) > 1), len(columns) - 1)
