"""What a Python function that stands for a model is given."""

from typing import Any


class ModelInput(str):
    """The prompt's text, after any system message. It never holds the answer key.

    `images` has each image's file as bytes, in order. `messages` has the whole conversation, images included, in the
    form of OpenAI's chat completions.
    """

    images: list[bytes]
    messages: list[dict[str, Any]]
