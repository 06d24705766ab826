"""What a model is shown, and the names of the ways in which an item is put to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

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
    """What a model is shown. The last message puts `question`, whose options stand as they are shown."""

    messages: tuple[Message, ...]
    question: Question

    @classmethod
    def single(cls, text: str, question: Question, images: Sequence[ImageRef] = ()) -> "Prompt":
        """One message: the images, then the text."""
        return cls((Message("user", (*images, text)),), question)

    @property
    def text(self) -> str:
        return "\n\n".join([message.text for message in self.messages])

    @property
    def images(self) -> tuple[ImageRef, ...]:
        return tuple([part for message in self.messages for part in message.parts if not isinstance(part, str)])

    def transcript(self, system: str | None = None) -> str:
        """All of it, for a person to read."""
        turns = [("system", (system,))] if system else []
        return "\n".join(
            f"[{role}]\n" + "".join(part if isinstance(part, str) else _named(part) for part in parts)
            for role, parts in (*turns, *self.messages)
        )


def _named(image: ImageRef) -> str:
    return f"[image {image.sha256[:12]}, {image.recipe}]"
