"""Controls and rotations: changing a question's images or its options' order, with warnings where that fails."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import count
from string import ascii_uppercase

from medqa_pipeline.core.items import Question
from medqa_pipeline.core.steps import Check, warning
from medqa_pipeline.grading.reader import SUPPORTED
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.reader.phrases import LETTER, Lexicon
from medqa_pipeline.prompting.examples import HashRing, seeded_hash

# Tables often name the wrong language or none, and "Todas las anteriores" must stay put all the same.
_WORDS = Lexicon(*sorted(SUPPORTED))
_LABEL = re.compile(rf"(?<![{LETTER}])[a-z{_WORDS.alphabet}](?![{LETTER}0-9])|[①-⑳❶-❿]")
_NUMBER = re.compile(r"(?<![\d.,])\d{1,2}(?!\d|[.,]\d)")
_TWO_LETTERS = re.compile(r"[A-E],? \w{1,4} [B-F]\b(?!-)")
_LETTERED_OPTION = re.compile(r"[ (]{0,3}([A-Z])(?![A-Za-z])")


def shuffled_order(question: Question, seed: int) -> list[int]:
    """Return the option to show in each place: any order but their own. It needs two options."""
    own = list(range(len(question.options)))
    orders = (sorted(own, key=lambda n: seeded_hash(seed, question.as_stated(), attempt, n)) for attempt in count())
    return next(order for order in orders if order != own)


def swapped_images(cases: Mapping[str, str], seed: int) -> dict[str, str]:
    """Map each image to one of another case, given each image's case. Empty if all are of one case."""
    images = list(HashRing((seeded_hash(seed, sha256), sha256) for sha256 in cases).after(b""))
    found: dict[str, str] = {}
    # Backwards and twice round, so that an image can take what the next of its own case was given.
    for image, following in 2 * list(zip(images, images[1:] + images[:1], strict=True))[::-1]:
        if other := (following if cases[following] != cases[image] else found.get(following)):
            found[image] = other
    return found


class Shortfall(StrEnum):
    """Why a protocol could not be applied to a question. Plans store the value, and it names the check."""

    NO_OPTIONS = "no_options"
    NO_OTHER_CASE = "no_other_case"
    NO_IMAGE = "no_image_to_replace"
    NOT_SHUFFLED = "not_shuffled"
    UNLIKE_EXAMPLES = "unlike_examples"


_MEANINGS = {
    Shortfall.NO_OPTIONS: "have no options, so `options_only` does not ask them",
    Shortfall.NO_OTHER_CASE: "are not asked, since no other case has an image to swap in",
    Shortfall.NO_IMAGE: "are asked without an image, so the control leaves them as they are",
    Shortfall.NOT_SHUFFLED: "have no options, or options that refer to each other, and are asked unshuffled",
    Shortfall.UNLIKE_EXAMPLES: "are shown examples of another kind, language or subject, since their own has too few",
}


def why_not_asked(note: str) -> str:
    return f"Such questions {_MEANINGS[Shortfall(note)]}."


def shortfall_warnings(noted: Iterable[tuple[str, str]]) -> list[Check]:
    """Return a warning for each shortfall among these pairs of an item's id and a shortfall."""
    items: dict[str, dict[str, None]] = defaultdict(dict)
    for item_id, note in noted:
        items[note][item_id] = None
    return [
        warning("replies", note, f"questions {_MEANINGS[Shortfall(note)]}", list(ids)) for note, ids in items.items()
    ]


def shared_replies_warning(other: str) -> Check:
    message = (
        f"It makes the same requests as {other}, so the two share one set of replies and cannot differ. "
        "For repeated draws, keep one section and set `samples`; `medqa forget` drops a name that is gone."
    )
    return Check("replies", "own_replies", "warning", False, message)


def can_rotate(options: Sequence[str], question: str = "", language: str = "en") -> bool:
    """Return whether a question means the same when its options change places.

    It does not if an option refers to other options or is a label in the image, or if the question names an option.
    This errs towards False: a question left alone is merely asked once, while one rotated wrongly has a wrong key. In
    an unsupported language, an option that opens with two letters, as "A e B sono vere" does, is taken to refer.
    """
    letters = ascii_uppercase[: len(options)]
    if _names_option(plain(question), letters):
        return False
    texts = [plain(option).strip() for option in options]
    lowers = [text.lower() for text in texts]
    if any(_refers(text, lower, letters) for text, lower in zip(texts, lowers, strict=True)):
        return False
    if language not in SUPPORTED and any(map(_TWO_LETTERS.match, texts)):
        return False
    # Bare numbers are labels only where the question speaks of numbered things in a picture.
    return not (all(_NUMBER.fullmatch(lower) for lower in lowers) and _count_up(lowers) and _shows_picture(question))


def _refers(text: str, lower: str, letters: str) -> bool:
    if (
        _WORDS.other_options.within(lower)
        or _WORDS.opens_other_options.begins(lower)
        or lower.strip(" .。") in _WORDS.quantifier.phrases
        or _names_option(text, letters)
    ):
        return True
    rest, labels = _LABEL.subn(" ", lower)
    if _WORDS.picture_label.within(lower) or _WORDS.before_label.within(lower):
        rest, numbers = _NUMBER.subn(" ", rest)
        labels += numbers
    return labels > 0 and not _WORDS.around_labels.strip_start(rest)


def _names_option(text: str, letters: str) -> bool:
    """Return whether the text names an option, as "the same as option B" does."""
    labels = (_LETTERED_OPTION.match(text, word.end()) for word in _WORDS.before_label.forwards.finditer(text.lower()))
    return any(label and label[1] in letters for label in labels)


def _count_up(numbers: list[str]) -> bool:
    return min(map(int, numbers), default=0) >= 1 and max(map(int, numbers)) <= len(numbers) + 1


def _shows_picture(question: str) -> bool:
    return _WORDS.picture_label.within(plain(question).lower())
