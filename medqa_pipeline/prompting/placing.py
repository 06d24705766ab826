"""Where a question's images stand in its message."""

import re
from collections import Counter
from collections.abc import Sequence

from medqa_pipeline.core.prompts import ImageRef, Message

PLACEHOLDER = re.compile(r"<image ([1-9]\d{0,2})>")


def placed(text: str, images: Sequence[ImageRef], only_placed: bool = False) -> Message:
    """Each image in the place of its `<image N>`, and those that have none before the text.

    A placeholder that recurs stays as its image's label, so that the later ones can be understood.
    """
    if not images:
        return Message("user", (text,))
    mentions = Counter(int(number) for number in PLACEHOLDER.findall(text))
    waiting = dict(enumerate(images, 1))
    parts: list[str | ImageRef] = [ref for n, ref in waiting.items() if n not in mentions and not only_placed]
    start = 0
    for match in PLACEHOLDER.finditer(text):
        if ref := waiting.pop(number := int(match[1]), None):
            parts += [text[start : match.end() if mentions[number] > 1 else match.start()], ref]
            start = match.end()
    # Anthropic refuses a part that is only the space between two images.
    return Message("user", tuple([part for part in (*parts, text[start:]) if str(part).strip()]))
