"""What a model is shown, and the names of the ways in which an item is put to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from medqa_pipeline.core.items import Question

MAIN_DRAW = "main"
Condition = Literal["with_image", "without_image"]
Control = Literal["swapped_image", "blank_image", "options_only", "shuffled_options"]


class Trial(NamedTuple):
    """One putting of an item to a model. `rotation` is how many places its options moved up."""

    item_id: str
    condition: str
    rotation: int = 0
    draw: str = MAIN_DRAW


@dataclass(frozen=True, slots=True)
class ImageRef:
    """An image as a request names it: its original's hash, and the recipe that prepares it for sending."""

    sha256: str
    recipe: str
    media_type: str

    def __str__(self) -> str:
        return f"sha256:{self.sha256};recipe={self.recipe}"


class Message(NamedTuple):
    """Text and images, in the order in which they are shown."""

    role: Literal["user", "assistant"]
    parts: tuple[str | ImageRef, ...]

    @property
    def text(self) -> str:
        return "".join([part for part in self.parts if isinstance(part, str)])

    @property
    def images(self) -> tuple[ImageRef, ...]:
        return tuple([part for part in self.parts if not isinstance(part, str)])


class Prompt(NamedTuple):
    """What a model is shown. The last message puts `question`, whose options stand as they are shown.

    `shared_prefix` is the first part of the first message, if other requests begin with it too and a server may cache it.
    """

    messages: tuple[Message, ...]
    question: Question
    shared_prefix: str = ""

    @classmethod
    def single(cls, text: str, question: Question, images: Sequence[ImageRef] = ()) -> "Prompt":
        """Return one message: the images, then the text."""
        return cls((Message("user", (*images, text)),), question)

    @property
    def text(self) -> str:
        return "\n\n".join([message.text for message in self.messages])

    @property
    def images(self) -> tuple[ImageRef, ...]:
        return tuple([part for message in self.messages for part in message.parts if not isinstance(part, str)])

    def system_message(self, configured: str | None) -> str:
        """Return the model's configured system message, followed by the question's own."""
        return "\n\n".join(filter(None, (configured, self.question.system)))

    def transcript(self, configured: str | None = None) -> str:
        """Return the whole prompt, for a person to read. `configured` is the model's system message."""
        system = self.system_message(configured)
        turns = [("system", (system,))] if system else []
        return "\n".join(
            f"[{role}]\n" + "".join(part if isinstance(part, str) else _named(part) for part in parts)
            for role, parts in (*turns, *self.messages)
        )


def _named(image: ImageRef) -> str:
    return f"[image {image.sha256[:12]}, {image.recipe}]"


class ModelInput(str):
    """The prompt's text, after any system message. It never holds the answer key.

    `images` has each image's file as bytes, in order. `messages` has the whole conversation, images included, in the
    form of OpenAI's chat completions.
    """

    images: list[bytes]
    messages: list[dict[str, Any]]
