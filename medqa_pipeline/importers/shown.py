"""How an item's options were shown to the model: in which order, and under which labels."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from medqa_pipeline.core.items import LETTERS

_LOST = re.compile(r"[\s\x00-\x1f]+|_x00[01][0-9A-F]_")
_TYPESET = str.maketrans(dict.fromkeys("‘’", "'") | dict.fromkeys("“”", '"') | dict.fromkeys("‐–—−", "-"))
_AFTER_LABEL = "[.):\\]、]+"
_LETTERS = [*LETTERS, "AA"]
_NUMBERS = [str(number) for number in range(1, 28)]


class Shown(NamedTuple):
    """`order[place]` is the item's option that stood there."""

    order: list[int]
    numbered: bool = False


def plain(text: str) -> str:
    """Without what spreadsheets and templates change: white space, control characters, and forms of letters and marks."""
    return _LOST.sub("", unicodedata.normalize("NFKC", text)).translate(_TYPESET)


def as_listed(options: Sequence[str], listed: Sequence[str]) -> Shown | None:
    """None if they are not the same options. Both are `plain`."""
    if sorted(options) != sorted(listed):
        return None
    order: list[int] = []
    for text in listed:
        order.append(next(n for n, option in enumerate(options) if option == text and n not in order))
    return Shown(order)


def are_retyped(options: Sequence[str], listed: Sequence[str]) -> bool:
    """Whether a letter means the same in both: as many options, none moved, and at least half of them unchanged."""
    if len(options) != len(listed):
        return False
    changed = [text for option, text in zip(options, listed, strict=True) if text != option]
    return len(changed) <= len(options) / 2 and not set(changed) & set(options)


def as_prompted(options: Sequence[str], prompt: str) -> Shown | None:
    """None unless the prompt lists just these options, each after its label."""
    longest_first = sorted(range(len(options)), key=lambda n: -len(options[n]))

    def orders(labels: Sequence[str], at: int, order: list[int]) -> Iterator[list[int]]:
        """Without white space, an option may run into the next label, or start with a full stop: each way is tried."""
        following = _label(labels[len(order)]).match(prompt, at)
        if len(order) == len(options):
            yield from [] if following else [order]
        elif following:
            # Of identical options, the first that is left.
            left = {options[n]: n for n in reversed(longest_first) if n not in order}
            for start, n in product(range(following.start(1) + 1, following.end() + 1), reversed(left.values())):
                if prompt.startswith(options[n], start):
                    yield from orders(labels, start + len(options[n]), [*order, n])

    for labels in (_LETTERS, _NUMBERS):
        for first in re.finditer(labels[0] + _AFTER_LABEL, prompt):
            for order in orders(labels, first.start(), []):
                return Shown(order, labels is _NUMBERS)
    return None


@cache
def _label(label: str) -> re.Pattern[str]:
    return re.compile(rf"\W{{0,3}}(?:Option|Choice)?{label}({_AFTER_LABEL}\**)")


def lists_options(text: str) -> bool:
    return bool(re.search(rf"A{_AFTER_LABEL}.+B{_AFTER_LABEL}|^[(\[]?1{_AFTER_LABEL}.+2{_AFTER_LABEL}", text))
