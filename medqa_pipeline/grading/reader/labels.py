"""Where a reply writes an option's label: a letter, a letter of its own alphabet, or a number."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from medqa_pipeline.grading.reader.markup import Prose
from medqa_pipeline.grading.reader.phrases import LETTER

WORD = f"A-ZÀ-ÖØ-Þ0-9{LETTER}"
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩"
_LATIN = (
    # Capitals, but not those of "C-section", "NHL-B", "38 °C", "I'm", "D.C.", "z. B." or "B+".
    rf"(?=[A-Z])(?<![°º])(?<![A-Za-z0-9][-.])(?<!\b[a-z]\. )[A-Z]{{1,10}}+"
    rf"(?![{WORD}]|[-'][{WORD}]|\.[A-Za-z]\.|\+(?! ?[A-Z]\b))"
    # A small letter, but not a unit or an abbreviation.
    rf"|(?<!['/.-])(?<![0-9] )(?<!\b[a-z]\. )[a-z](?=[ \":)\]>,\n]|\.(?![{WORD}]| [A-Za-z]\.)|[^\x00-\u2fff]|\Z)"
)
_NUMBER = rf"(?<![.,/+])(?:10|[1-9١-٩])(?![{WORD}%/°]|[.,-]\d)|[{_CIRCLED}]"
_LONE_NUMBER = re.compile(r"(?<![\w.,])(?:10|[1-9])(?![0-9]|[.,][0-9])")
_ONLY_NUMBERS = re.compile(r"\W*+\d(?:\b\D{1,6}\b\d)*+\W*+")
_CLAUSE_END = re.compile(r"[ \"')>\]]{0,6}(?:[.,;:!。(—](?!\d)|- |\n|\Z)")
_NEXT_WORD = re.compile(rf" {{1,3}}[\"(]?[{WORD}]")
_ENDS_LABEL = re.compile(r"['\"]| {0,3}(?:[)\].,:\n]|\Z)")
_LONGEST_JOIN = 12
_LONGEST_STEP = 1500
_STEP = re.compile(r"\s(\d{1,2})[.)] ")
_SUBSCRIPT = re.compile(r"[_^][{\w](?<!__)")
_ATTACHED = re.compile(r"[a-z]\(a\)")  # Lipoprotein(a)
_EQUATION = re.compile(r" {0,2}[=≈≤≥×]|\(-?\d|[₀-₉⁰-⁹²³]")
_OPERATOR = re.compile(r"\(| *(?:[-=*/<>]|\\times|\\cdot|\+ *[a-z0-9])")


class Label(NamedTuple):
    start: int
    end: int
    letters: str
    # Whether it is a label even without its option's text beside it.
    certain: bool


def closes_clause(reply: Prose, end: int) -> bool:
    lower = reply.lower
    return _CLAUSE_END.match(lower, end) is not None or reply.words.because.begins(lower[end : end + 30].lstrip(' ")'))


@cache
def _candidates(alphabet: str) -> re.Pattern[str]:
    # "And" and "in" are written joined to the letter, and an alef often lacks its mark.
    own = rf"|(?:(?<![{WORD}])(?<![א-ת][\"'])|(?<= [וב])(?=.')|(?<= و))[{alphabet}اإ](?:'|(?!\"[{WORD}]))(?![{WORD}])"
    # Most places fail one of the first two tests, which makes the search several times quicker.
    return re.compile(rf"(?<![{WORD}])(?![a-z][a-z])(?:{_LATIN}|{_NUMBER}){own if alphabet else ''}")


def find_candidates(reply: Prose) -> list[tuple[int, int]]:
    return [match.span() for match in _candidates(reply.words.alphabet).finditer(reply.text)]


def read_labels(
    reply: Prose, spans: list[tuple[int, int]], options: Sequence[str], *, numbered: bool
) -> Iterator[Label]:
    numbers = frozenset() if numbered else _numbers_in(tuple(options))
    last_number = -_LONGEST_JOIN
    for start, end in spans:
        written = reply.text[start:end]
        suffix = reply.words.option_after.forwards.match(reply.lower, end + reply.lower.startswith(" ", end))
        if written.isdigit():
            number = _CIRCLED.index(written) + 1 if written in _CIRCLED else int(written)
            if number > len(options):
                continue
            letters = ascii_uppercase[number - 1]
            # The second of "options 1 and 3" is named by the first.
            joined = start - last_number < _LONGEST_JOIN and not reply.words.joiner.strip_start(
                reply.lower[last_number:start]
            )
            certain = _is_number_label(reply, start, end, numbers, named=bool(suffix) or joined)
            last_number = (suffix.end() if suffix else end) if certain else last_number
            if not certain and not reply.text.startswith((".", ")", ":"), end):
                continue
        elif not written.isascii():
            letters = ascii_uppercase[max(0, reply.words.alphabet.find(written[0]))]
            if not (certain := _is_own_label(reply, start, end)):
                continue
        elif len(written) > 1:
            letters, certain = written, True
            if not (is_run(written, options) and is_cued(reply, start) and _is_complete(reply, end)):
                continue
        else:
            letters, certain = written.upper(), not (_is_word(reply, start, end) or _is_name(reply, start, end))
            if not certain and written.islower():
                continue
        yield Label(start, suffix.end() if suffix else end, letters, certain)


def is_run(letters: str, options: Sequence[str]) -> bool:
    """Return whether capitals such as "ABD" are several labels, and no abbreviation that an option uses."""
    in_order = list(letters) == sorted(set(letters)) and letters[-1] in ascii_uppercase[: len(options)]
    return in_order and not any(letters in re.findall("[A-Z]+", option) for option in options if letters in option)


@lru_cache(maxsize=4096)
def _numbers_in(options: tuple[str, ...]) -> frozenset[str]:
    """Return the small numbers that the options' own texts use, and "" if an option is little more than such numbers."""
    # "2" could be short for "2 mg daily" or "Type 2", but not for a sentence that has a 2 in it.
    openings = (option if len(option.split()) <= 3 else option.split()[0] for option in options)
    found = {number for opening in openings for number in _LONE_NUMBER.findall(opening)}
    found.update(character for option in options for character in _CIRCLED if character in option)
    return frozenset(found | {"" for option in options if _ONLY_NUMBERS.fullmatch(option)})


def is_cued(reply: Prose, start: int) -> bool:
    """Return whether the place opens the reply, or follows "the answer is" or "I choose"."""
    before = reply.lower[max(0, start - 60) : start].rstrip(" \n")
    cue = reply.words.lead_in.strip_end(before)
    return (not cue and start < 60) or reply.words["answer choose"].ends(cue)


def _is_named(reply: Prose, start: int) -> bool:
    """Return whether the place follows "option" or "the answer is"."""
    before = reply.lower[max(0, start - 60) : start].rstrip(" (")
    return reply.words.option.ends(before) or reply.words.answer.ends(reply.words.lead_in.strip_end(before))


def _is_complete(reply: Prose, end: int) -> bool:
    return closes_clause(reply, end) or reply.words.right.begins(reply.lower[end : end + 30].lstrip(" "))


def _is_name(reply: Prose, start: int, end: int) -> bool:
    """Return whether a letter is part of a name, as in "vitamin D" and "B cells", or a variable, as in "D = 5"."""
    words, lower = reply.words, reply.lower
    return (
        words.names_letter.ends(lower[max(0, start - 30) : start].rstrip(" "))
        or words.named_by_letter.begins(lower[end : end + 30].removeprefix(".").lstrip(" "))
        or (_EQUATION.match(reply.raw, end) is not None and not _is_named(reply, start))
        or (_ATTACHED.match(lower, max(0, start - 2)) is not None and not _is_named(reply, start))
        or _SUBSCRIPT.match(reply.raw, end) is not None
        or ("boxed{" in reply.raw[max(0, start - 16) : start] and _OPERATOR.match(reply.raw, end) is not None)
    )


def _is_word(reply: Prose, start: int, end: int) -> bool:
    """Return whether a letter is an article, a pronoun or a conjunction, as in "A biopsy" and "I think"."""
    words, letter = reply.words, reply.text[start]
    if letter.upper() not in words.word_letters:
        return False
    before, after = reply.lower[max(0, start - 30) : start].rstrip(" "), reply.lower[end : end + 30]
    if letter.islower() and after.startswith(":"):
        return before[-1:] not in ("", "\n")
    if letter.islower() and not after:  # The reply may have been cut off.
        return not (is_cued(reply, start) or words.joiner.ends(before) or words.option.ends(before))
    if not _NEXT_WORD.match(after) or reply.raw[end] != " " or after[1] == "(" or words.option.ends(before):
        return False
    after = after.lstrip(" ")
    is_pronoun = letter == "I" and words.after_pronoun.begins(after)
    stands_alone = words.never_after_word.begins(after) or (words.follows_letter.begins(after) and not is_pronoun)
    if letter.islower():
        return not (stands_alone and (is_cued(reply, start) or after.startswith(("is ", "and ", "or "))))
    # The article has a capital only where a sentence begins; the pronoun always has one.
    return not (stands_alone or (letter != "I" and before[-1:].isalpha()))


def _is_own_label(reply: Prose, start: int, end: int) -> bool:
    """Return whether a Hebrew or Arabic letter is a label, and not a small word."""
    before, after = reply.lower[max(0, start - 30) : start].rstrip(" "), reply.lower[end : end + 30]
    marked = reply.text[end - 1] == "'" or _ENDS_LABEL.match(after)
    follows = reply.words.follows_letter.begins(after.lstrip(" ")) or after.startswith(" و")
    is_and = reply.words.both.forwards.fullmatch(reply.text, start, end)
    stands_alone = marked or (not is_and and (follows or reply.words.before_label.ends(before)))
    return bool(stands_alone) and not _is_name(reply, start, end)


def _is_number_label(reply: Prose, start: int, end: int, numbers: frozenset[str], *, named: bool) -> bool:
    """Return whether a number is a label: only as "option 2", or as the answer where no option has a 2."""
    written, before = reply.text[start:end], reply.lower[max(0, start - 30) : start]
    if "" in numbers or (written in _CIRCLED and written in numbers):
        return False
    if named or reply.words.option.ends(before.rstrip(" (")):
        return True
    if written in numbers:
        return False
    after = reply.lower[end : end + _LONGEST_STEP]
    closed = after.startswith(")") or closes_clause(reply, end)
    if reply.words.names_number.ends(before.rstrip(" ")):
        return closed or reply.words.verb.begins(after.lstrip(" "))
    if written in _CIRCLED:
        return is_cued(reply, start)
    if not (closed and is_cued(reply, start)):
        return False
    # "1. First, ..." begins a list of steps.
    goes_on = after[:8].partition("\n")[0].strip(" .)]")
    next_step = _STEP.search(after)
    return not goes_on or bool(before.strip(" (") and not (next_step and int(next_step[1]) == int(written) + 1))
