"""How mentions are laid out: at the head of a line, alone on it, or as entries of a list."""

import re
from collections import Counter
from itertools import pairwise

from medqa_pipeline.grading.reader.mentions import Mention
from medqa_pipeline.grading.reader.phrases import Lexicon

_MOST_REPEATS = 4
_LINE_START = re.compile(r"[ •>|(\[\"+-]*+(?:\d{1,2}[.)][ (\[]++)?")
_LINE_END = re.compile(r'[ .。)\]"]{0,8}(?:\n|\Z)')
_LABEL_MARK = re.compile(r" {0,3}(?:[.):\]\n(—|]|- |\Z)")


def is_line_head(words: Lexicon, lower: str, mention: Mention, previous_end: int) -> bool:
    """Whether the mention is a label that opens a line, as each entry of a list of options does."""
    if mention.by_letter and mention.by_text:
        # A list may also run along one line.
        before = lower[max(previous_end, mention.start - 8) : mention.start].rstrip(" (")
        if before[-1:] in (".", ";") or (not before and mention.start - previous_end < 8):
            return True
    floor = max(0, mention.start - 30)
    line_start = lower.rfind("\n", floor, mention.start) + 1
    if not line_start and floor:
        return False
    if not _LINE_START.fullmatch(words.before_label.strip_end(lower[line_start : mention.start])):
        return False
    if mention.by_letter and (mention.by_text or len(mention.letters) > 1):
        return True
    return _LABEL_MARK.match(lower, mention.end) is not None


def fills_line(lower: str, mention: Mention) -> bool:
    return _LINE_END.match(lower, mention.end) is not None


def listed_labels(lower: str, mentions: list[Mention], heads: list[int]) -> set[int]:
    """Which labels are entries of one list: they look alike, and no heading parts them.

    Out of order, only entries that follow each other closely, each with its comment, make a list.
    """
    # A label that heads line after line, among others, is a model's loop.
    counts = Counter(mentions[index].letters for index in heads if mentions[index].by_letter)
    listed = {index for index in heads[1:] if len(counts) > 1 and counts[mentions[index].letters] > _MOST_REPEATS}
    for by_letter in (True, False):
        for first, second in pairwise(index for index in heads if mentions[index].by_letter == by_letter):
            left, right = mentions[first], mentions[second]
            between = lower[left.end : right.start].split("\n")[1:-1]
            last_line = next((line.strip() for line in reversed(between) if line.strip()), "")
            left_bare, right_bare = fills_line(lower, left), fills_line(lower, right)
            if left.letters[-1] < right.letters[0]:
                heading = last_line.endswith(":") and not last_line.startswith("-")
                in_list = not heading and not (between and left_bare and not right_bare)
            else:
                in_list = left.letters != right.letters and not (last_line or left_bare or right_bare)
            if in_list:
                listed.update((first, second))
    return listed
