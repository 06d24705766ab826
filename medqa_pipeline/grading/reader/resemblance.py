"""A reply that gives no label, and opens by putting one option in bold, perhaps in slightly other words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from medqa_pipeline.grading.reader.markup import Prose, plain
from medqa_pipeline.grading.reader.phrases import Lexicon

_BOLD = re.compile(r"\*\*([^*\n]{2,400})\*\*")
_OPENING = re.compile(r"(?:[^\n]{0,60}:[ *]*+\n\s*+)?[^\n]{0,1500}")
_LEAD_IN = re.compile(r"\A(?:[^:]{0,40} )?\d{1,2}: |\A\W*(?:\d{1,2}|[A-Z])[.):] ")
_TOKEN = re.compile(r"\d+(?:[.,]\d+)?|[^\W\d]+")
_LINE_MARKS = " #-•.)0123456789"
_MOST_BOLD = 50
# The share of an option's words that the passage must have, of its own words that the option must have,
# and by how much it must be nearer to that option than to any other.
_RECALL, _PRECISION, _MARGIN = 0.6, 0.5, 0.15


def emphasised_option(reply: Prose, options: Sequence[str], *, asks_false: bool) -> tuple[str, int, int] | None:
    """The option, and where it stands."""
    words, opening = reply.words, _OPENING.match(reply.raw)
    bold = list(_BOLD.finditer(reply.raw))[:_MOST_BOLD]
    if not opening or not bold or bold[0].start() >= opening.end():
        return None
    named = []
    for span in bold:
        resembled = (_resembled(words, part, options, asks_false=asks_false) for part in _parts(words, span[1]))
        if found := next(filter(None, resembled), None):
            named.append((found, span))
    first = [(letter, span) for letter, span in named if span.start() < opening.end()]
    if len({letter for letter, _ in first}) != 1:
        return None
    letter, span = first[0]
    # A walk through the options puts each at the head of a line.
    if _heads_line(reply, span) and any(other != letter and _heads_line(reply, each) for other, each in named):
        return None
    before = re.split(r"[.,;。—)\n]", reply.lower[max(0, span.start() - 50) : span.start()])[-1]
    after = re.split(r"[.,;。(\n]", reply.lower[span.end() : span.end() + 40])[0]
    if words["unsure" if asks_false else "doubt"].within(f"{before} {after}"):
        return None
    return None if "?" in after else (letter, *span.span())


def _parts(words: Lexicon, passage: str) -> Iterator[str]:
    """The passage; and if it is a sentence, as "the best step is X, because Y" is, what it asserts."""
    yield _LEAD_IN.sub("", passage)
    lower = plain(passage).lower()
    if (verb := words.link.forwards.search(lower)) and not words.doubt.within(lower[: verb.end()]):
        reason = words["because but"].forwards.search(lower, verb.end())
        yield passage[verb.end() : reason.start() if reason else None]


def _heads_line(reply: Prose, span: re.Match[str]) -> bool:
    return not reply.raw[max(0, span.start() - 12) : span.start()].rpartition("\n")[2].strip(_LINE_MARKS)


def _resembled(words: Lexicon, passage: str, options: Sequence[str], *, asks_false: bool) -> str | None:
    ours, denies = _terms(passage), words["negation no"].within
    scores = [(0.0, 0.0, "", "")] * 2
    for letter, option in zip(ascii_uppercase, options, strict=False):
        # Where the false option is asked for, a reply may well deny the one that it picks.
        if (theirs := _terms(option)) and ours and (asks_false or denies(passage.lower()) == denies(option.lower())):
            shared = sum(any(_alike(term, other) for other in ours) for term in theirs)
            scores.append((shared / len(theirs), shared / len(ours), letter, option))
    (recall, precision, letter, option), runner_up = sorted(scores, key=lambda score: -score[0] - score[1])[:2]
    clear = recall + precision - runner_up[0] - runner_up[1] >= _MARGIN
    same_numbers = {term for term in ours if term[0].isdigit()} <= _terms(option)
    return letter if recall >= _RECALL and precision >= _PRECISION and clear and same_numbers else None


def _terms(text: str) -> set[str]:
    """Numbers, abbreviations, and words of some length without their accents."""
    letters = "".join(mark for mark in unicodedata.normalize("NFD", plain(text)) if not unicodedata.combining(mark))
    return {term.lower() for term in _TOKEN.findall(letters) if len(term) > 3 or term == term.upper()}


def _alike(term: str, other: str) -> bool:
    """Equal but for an ending. "Hypokalaemia" is not like "hyperkalaemia", nor "nephritis" like "nephrosis"."""
    stem = max(5, len(term) - 2, len(other) - 2)
    return term == other or (not term[0].isdigit() and term[:stem] == other[:stem])
