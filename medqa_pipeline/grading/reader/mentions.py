"""Finding where a reply names options, by letter or by text. What it says about them is for `claims.py`."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from medqa_pipeline.grading.reader.labels import WORD, Label, closes_clause, find_candidates, is_cued, read_labels
from medqa_pipeline.grading.reader.markup import Prose, plain

_IN_WORD = re.compile(f"[{WORD}]").match
_LABEL_GAP = re.compile(r"[ .):\]\"(,—=|-]{0,10}")
_BRACKET_GAP = re.compile(r"[ \".]{0,6}[(\[] {0,3}(?:\w{5,11} )?")
_GLOSS = re.compile(r"[ .\"]{0,4}\([^()\n]{1,150}\)")
_CLOSING = re.compile(r" {0,3}[)\]]")
_LINE_GAP = re.compile(r"[ .]{0,6}\n[ •-]{0,6}\(?")
_ONLY_LABELS = re.compile(
    r"(?:[ ;)\]]{1,4}[(\[]?[A-Za-z]\b){0,9}[ .)\]]{0,6}(?:\n|\Z)|[ .]{0,3}; {0,3}[A-Z][.)]| {0,3};"
)
_MORE_LABELS = re.compile(r"[ ,)]*+(?:\(?[a-z](?![a-z])[ ,)]*+)*+")
_UNKNOWN_TEXT = re.compile(r"[.)] [^.。\n:;]{1,120}")
_UNKNOWN_TEXT_BEFORE = re.compile(r"\)? {0,4}(\w{1,3}) [^.。\n:;,()]{1,80}\(")
_JOIN_MARKS = " ,()[]\"'"
_LONGEST_JOIN = 150
_WIDEST_SPACE = 60
_MOST_MENTIONS = 1000


@dataclass(slots=True)
class Mention:
    """One option, or a run of them such as "A and C"."""

    start: int
    end: int
    letters: str
    by_letter: bool
    by_text: bool
    # Why it could not be a choice even if picked: "alternatives", "no_such_option" or "ambiguous".
    flaw: str = ""


@lru_cache(maxsize=8192)
def option_words(option: str) -> tuple[str, ...]:
    return tuple(plain(option).lower().strip(' \n".。').split())


def _occurrences(lower: str, parts: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """Yield where the words stand whole and in order, however they are spaced."""
    start = lower.find(parts[0])
    while start >= 0:
        end = start + len(parts[0])
        for word in parts[1:]:
            found = lower.find(word, end, end + len(word) + _WIDEST_SPACE)
            if found < 0 or lower[end:found].strip():
                break
            end = found + len(word)
        else:
            if not (_continues(lower, start, -1) or _continues(lower, end - 1, 1)):
                yield start, end
        start = lower.find(parts[0], start + len(parts[0]))


def _continues(lower: str, edge: int, step: int) -> bool:
    """Return whether the word or number at `edge` goes on in that direction, as "5" does in "2.5" and "-5"."""
    near, far = (lower[at] if 0 <= at < len(lower) else " " for at in (edge + step, edge + 2 * step))
    if lower[edge].isdigit() and ((near in ".,/" and far.isdigit()) or near in ("-<>" if step < 0 else "")):
        return True
    return bool(_IN_WORD(lower[edge]) and (_IN_WORD(near) or (near == "-" and far.isascii() and far.isalnum())))


def _by_text(reply: Prose, options: Sequence[str], *, numbered: bool) -> list[Mention]:
    letters = ascii_uppercase[: len(options)]
    labels = "123456789"[: len(options)] if numbered else letters
    spans: dict[tuple[int, int], str] = {}
    for letter, option in zip(letters, options, strict=False):
        parts = option_words(option)
        lone = parts[0].upper() if len(parts) == 1 and len(parts[0]) == 1 and parts[0].isascii() else ""
        # Where an option reads "B", a reply of "B" still means the letter that the prompt asked for.
        if parts and not (lone and lone in labels):
            for start, end in _occurrences(reply.lower, parts):
                if not lone or reply.text[start] == lone:
                    spans[start, -end] = spans.get((start, -end), "") + letter
    mentions: list[Mention] = []
    for (start, end), found in sorted(spans.items()):
        if not mentions or start >= mentions[-1].end:
            mentions.append(Mention(start, -end, found, False, True, "ambiguous" if len(found) > 1 else ""))
    return mentions


def _worth_reading(reply: Prose, starts: list[int]) -> set[int]:
    """Return the mentions to read in a reply that is stuck in a loop: at its start, its end and its last "answer"."""
    cue = reply.words.answer.backwards.search(reply.lower[::-1])
    stated = bisect_left(starts, len(reply.lower) - cue.start()) if cue else 0
    half = _MOST_MENTIONS // 2
    return {*starts[:half], *starts[stated : stated + 20], *starts[-half:]}


def _singles(reply: Prose, options: Sequence[str], *, numbered: bool) -> Iterator[Mention]:
    """Yield mentions of one option each, in order. A label and the text beside it are one mention."""
    text = reply.text
    texts, spans = _by_text(reply, options, numbered=numbered)[::-1], find_candidates(reply)
    if len(texts) + len(spans) > _MOST_MENTIONS:
        kept = _worth_reading(reply, sorted([start for start, _ in spans] + [named.start for named in texts]))
        texts, spans = [named for named in texts if named.start in kept], [span for span in spans if span[0] in kept]
    covered = 0
    for label in read_labels(reply, spans, options, numbered=numbered):
        mention = Mention(label.start, label.end, label.letters, True, False)
        while texts and texts[-1].start <= label.start:
            named = texts.pop()
            covered = max(covered, named.end)
            closing = _CLOSING.match(text, label.end)
            if closing and label.letters in named.letters and _BRACKET_GAP.fullmatch(text, named.end, label.start):
                mention.start, mention.end, mention.by_text = named.start, closing.end(), True
            else:
                yield named
        if label.start < covered:
            continue
        index = ascii_uppercase.index(label.letters[-1])
        if mention.by_text:
            pass
        elif texts and _LABEL_GAP.fullmatch(text, label.end, texts[-1].start):
            if label.letters in texts[-1].letters and not _is_article(reply, label, texts[-1]):
                mention.end, mention.by_text = texts.pop().end, True
            elif label.certain and _contradicts(text, label.end, texts[-1]):
                mention.end, mention.flaw = texts.pop().end, "ambiguous"
        elif index < len(options) and _precedes_own_label(reply, label.end, options[index].strip()):
            mention.end, mention.by_text = label.end + 3, True
        covered = mention.end
        if mention.by_text or label.certain:
            mention.flaw = "no_such_option" if index >= len(options) else mention.flaw
            yield mention
    yield from reversed(texts)


def _precedes_own_label(reply: Prose, end: int, option: str) -> bool:
    """Return whether an option's text is its own letter's neighbour, as in "B. A" where option B reads "A"."""
    return len(option) == 1 and reply.text.startswith(f". {option}", end) and closes_clause(reply, end + 3)


def _is_article(reply: Prose, label: Label, named: Mention) -> bool:
    """Return whether "A" is an article, as in "A chalazion is...", even if that is option A."""
    return not label.certain and reply.raw[label.start : named.start] == "A " and reply.raw[named.start].islower()


def _contradicts(text: str, end: int, named: Mention) -> bool:
    """Return whether a letter is given another option's text, as opposed to a new sentence that begins with that text."""
    return "," not in text[end : named.start] and text[named.end : named.end + 8].lstrip(' ")')[:1] in ("", ".", "\n")


def _joint(reply: Prose, left: Mention, right: Mention) -> str:
    """Return how two neighbours are joined: "both", "either", or "" if they are not."""
    _, text, lower, words = reply
    if right.start - left.end > _LONGEST_JOIN:
        return ""
    gloss = _GLOSS.match(text, left.end, right.start)
    gap = lower[gloss.end() if gloss else left.end : right.start]
    labels = left.by_letter and right.by_letter
    if "\n" in gap:
        listed = labels and left.letters[-1] < right.letters and _LINE_GAP.fullmatch(gap)
        ends_line = text[right.end : right.end + 8].lstrip(" .)")[:1] in ("", "\n")
        return "both" if listed and ends_line and _begins_line(text, left.start) else ""
    # "B; C", "B C" and "(b) (c)", where nothing is said about the second.
    mark, in_order = gap.strip(" ()[]"), left.letters[-1] < right.letters
    if labels and mark in ("", ";") and (in_order or "(" in gap) and left.by_text == right.by_text:
        return "both" if _ONLY_LABELS.match(text, right.end) and (mark or not left.by_text) else ""
    # An option's text may be translated or shortened: "A. Adenoma and D. Meningioma", "adenoma (A) and cyst (D)".
    if labels and (bracketed := _UNKNOWN_TEXT_BEFORE.fullmatch(gap)):
        gap = bracketed[1]
    elif (
        labels and not left.by_text and _UNKNOWN_TEXT.fullmatch(gap) and text[right.start + 1 : right.start + 2] in ".)"
    ):
        gap = (gap.rstrip(_JOIN_MARKS).rpartition(" ")[2]) or "?"
    word = gap.strip(_JOIN_MARKS)
    if either := words.either.forwards.match(word):
        return "" if words.padding.strip_start(word[either.end() :]) else "either"
    both = words.both.forwards.match(word)
    if left.by_letter != right.by_letter or not (both or "," in gap):
        return ""
    if words.padding.strip_start(word[both.end() :]) if both else word:
        return ""
    if labels and not both and _others_are_rejected(reply, left, right):
        return ""
    # In "C, and A is wrong" the second letter begins a clause of its own.
    after = lower[right.end : right.end + 30].lstrip(" ")
    goes_on = len(left.letters) == 1 and after[:1].isascii() and after[:1].isalpha()
    own_clause = goes_on and (words.verb.begins(after) or ("," in gap and not words.follows_letter.begins(after)))
    return "" if own_clause else "both"


def _others_are_rejected(reply: Prose, left: Mention, right: Mention) -> bool:
    """Return whether a comma ends the answer, as in "the answer is C, A and B are wrong"."""
    words, rest = reply.words, reply.lower[right.end : right.end + 60]
    comma, before = reply.raw[left.end : right.start], reply.lower[max(0, left.start - 30) : left.start].rstrip()
    is_single = len(left.letters) == 1 and "、" not in comma and words.verb.ends(before)
    turns = is_single or "，" in comma or right.letters < left.letters[-1]
    if not turns or not is_cued(reply, left.start) or _begins_line(reply.text, left.start):
        return False
    while rest != (
        shorter := words["both option_after verb plural_verb filler"].strip_start(_MORE_LABELS.sub("", rest, 1))
    ):
        rest = shorter
    return words["wrong negation_after"].begins(rest)


def _begins_line(text: str, start: int) -> bool:
    return text[max(0, start - 8) : start].rstrip(" •(-")[-1:] in ("", "\n")


def find_mentions(reply: Prose, options: Sequence[str], *, numbered: bool) -> list[Mention]:
    mentions: list[Mention] = []
    for mention in _singles(reply, options, numbered=numbered):
        last = mentions[-1] if mentions else None
        if last and (joint := _joint(reply, last, mention)):
            if mention.letters not in last.letters:
                last.letters += mention.letters
                last.flaw = "alternatives" if joint == "either" else last.flaw or mention.flaw
            last.end, last.by_text = mention.end, mention.by_text
        else:
            mentions.append(mention)
    return mentions
