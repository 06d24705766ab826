"""What the controls put in the place of a question's own images, and of its options' order."""

from collections.abc import Mapping
from itertools import count

from medqa_pipeline.core.items import Question
from medqa_pipeline.prompting.lots import Ring, lot


def shuffled(question: Question, seed: int) -> list[int]:
    """For each place, the option that is shown there: any order but their own. It needs two options."""
    own = list(range(len(question.options)))
    orders = (sorted(own, key=lambda n: lot(seed, question.as_stated(), attempt, n)) for attempt in count())
    return next(order for order in orders if order != own)


def swaps(cases: Mapping[str, str], seed: int) -> dict[str, str]:
    """For each image, one of another case, given each image's case. Empty if all are of one case."""
    images = list(Ring((lot(seed, sha256), sha256) for sha256 in cases).after(b""))
    found: dict[str, str] = {}
    # Backwards and twice round, so that an image can take what the next of its own case was given.
    for image, following in 2 * list(zip(images, images[1:] + images[:1], strict=True))[::-1]:
        if other := (following if cases[following] != cases[image] else found.get(following)):
            found[image] = other
    return found
