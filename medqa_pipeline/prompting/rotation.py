"""Whether a question still means the same when its options change places."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from medqa_pipeline.grading.reader import SUPPORTED
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.reader.phrases import LETTER, Lexicon

# Tables often name the wrong language or none, and "Todas las anteriores" must stay put all the same.
_WORDS = Lexicon(*sorted(SUPPORTED))
_LABEL = re.compile(rf"(?<![{LETTER}])[a-z{_WORDS.alphabet}](?![{LETTER}0-9])|[①-⑳❶-❿]")
_NUMBER = re.compile(r"(?<![\d.,])\d{1,2}(?!\d|[.,]\d)")
_TWO_LETTERS = re.compile(r"[A-E],? \w{1,4} [B-F]\b(?!-)")
_LETTERED_OPTION = re.compile(r"[ (]{0,3}([A-Z])(?![A-Za-z])")


def can_rotate(options: Sequence[str], question: str = "", language: str = "en") -> bool:
    """False when an option refers to other options or is a label in the picture, or the question names an option.

    It errs towards False: a question left alone is merely asked once, while one rotated wrongly has a wrong key.
    In a language that we lack, an option that opens with two letters, as "A e B sono vere" does, is taken to refer.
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
    """As in "the same as option B"."""
    labels = (_LETTERED_OPTION.match(text, word.end()) for word in _WORDS.before_label.forwards.finditer(text.lower()))
    return any(label and label[1] in letters for label in labels)


def _count_up(numbers: list[str]) -> bool:
    return min(map(int, numbers), default=0) >= 1 and max(map(int, numbers)) <= len(numbers) + 1


def _shows_picture(question: str) -> bool:
    return _WORDS.picture_label.within(plain(question).lower())
