"""Making `<image N>` mean the Nth of a question's images, whichever columns a row fills."""

import re

from medqa_pipeline.benchmarks.table.columns import NUMBERED_IMAGE
from medqa_pipeline.core.items import Question

_PLACEHOLDER = re.compile(r"<image[ _]?(\d{1,3})>", re.IGNORECASE)
Names = tuple[str, ...]


def with_images(question: Question, pictures: dict[str, tuple[Names, Names]]) -> tuple[Question, Names]:
    """`pictures` has each column's hashes and absent files. Also returns all that is absent, placeholders included."""
    images = tuple(sha256 for found, _ in pictures.values() for sha256 in found)
    absent = tuple(name for _, lacking in pictures.values() for name in lacking)
    if images:
        question = question._replace(images=images)
    numbers = {
        int(number) for number in _PLACEHOLDER.findall(" ".join([question.context, question.text, *question.options]))
    }
    if not numbers or absent:
        return question, absent
    places = _by_column(pictures)
    if not numbers <= set(places):
        # The placeholders may count the pictures that are there, from 0 or from 1.
        places = (
            {place - (0 in numbers): place for place in range(1, len(images) + 1)}
            if not places or len(numbers) == len(images)
            else places
        )
    if unfilled := sorted(numbers - set(places)):
        return question, tuple(f"<image {number}>" for number in unfilled)

    def renumbered(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: f"<image {places[int(match[1])]}>", text)

    text, context, options = renumbered(question.text), renumbered(question.context), map(renumbered, question.options)
    return question._replace(text=text, context=context, options=tuple(options)), ()


def _by_column(pictures: dict[str, tuple[Names, Names]]) -> dict[int, int]:
    """For each filled column such as image_3, its number and the place of its image."""
    places, place = {}, 1
    for name, (found, _) in pictures.items():
        if found and (numbered := NUMBERED_IMAGE.fullmatch(name)):
            places[int(numbered[1])] = place
        place += len(found)
    return places
