"""Forms of an answer that need no words, and so are read in any language."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from medqa_pipeline.grading.reader.labels import is_run
from medqa_pipeline.grading.reader.markup import json_fields, plain
from medqa_pipeline.grading.reader.mentions import option_words
from medqa_pipeline.grading.reader.phrases import Lexicon

_AROUND = " \n\"'()[]<>|.。!✅"
_LETTERS = re.compile(r"[A-Z](?:[ ,;&]{0,4}[A-Z]){0,9}|[a-z]")
_LETTER_AND_TEXT = re.compile(r"([A-Za-z]) {0,4}[.):\]-][ .]*+(.+)")
_BOX = re.compile(r"\\boxed ?\{((?:[^{}]|\{[^{}]{0,300}\}){1,300})\}|<answer>([^<]{1,300})</answer>", re.IGNORECASE)
_LABEL = r"[ >\[\"•-]*+([^\W\d][^:.。!?,\[\]\"]{0,40}+)"
_LABELLED = re.compile(rf"{_LABEL}(?:\"? *+:|\] *+:?)(.*\w.*)")
_HAS_LABEL = re.compile(r"[:：\]】\n]")
_HEADING = re.compile(rf"{_LABEL}(?:\]|\]?:)")
_HEADING_MARK = re.compile(r"^(?:#{1,6} ([^\n:：]{2,40})|\*\*([^\n:：*]{2,40})\*\* *)$(?=\s+\S)", re.MULTILINE)
_NUMBER = re.compile(r"\A[ (\[]*+(10|[1-9])(?![0-9]|[.,][0-9])")


def letters_in(text: str, options: Sequence[str], *, numbered: bool = False) -> str | None:
    """The choice in a plain text that is nothing but letters, or a letter with its option's text."""
    if not text:
        return None
    if numbered:
        text = _NUMBER.sub(lambda number: ascii_uppercase[int(number[1]) - 1], text)
    body, labels = text.strip(_AROUND), ascii_uppercase[: len(options)]
    if _LETTERS.fullmatch(body):
        letters = re.sub("[^A-Z]", "", body.upper())
        valid = is_run(letters, options) if len(letters) > 1 else letters in labels
        # Where an option reads "A, B", that is its text.
        is_text = len(letters) > 1 and option_words(body) in map(option_words, options)
        return ",".join(letters) if valid and not is_text else None
    if (match := _LETTER_AND_TEXT.fullmatch(text.lstrip(_AROUND).rstrip())) and (letter := match[1].upper()) in labels:
        return letter if option_words(match[2]) == option_words(options[labels.index(letter)]) else None
    return None


def choice_in(raw: str, options: Sequence[str], *, numbered: bool) -> str | None:
    """As `letters_in`, but also the one option whose whole text this is."""
    text = plain(raw).strip().removeprefix("answer:")
    written = option_words(text)
    named = [
        letter for letter, option in zip(ascii_uppercase, options, strict=False) if option_words(option) == written
    ]
    return letters_in(text, options, numbered=numbered) or (named[0] if written and len(named) == 1 else None)


def final_line(raw: str) -> tuple[str, str] | None:
    """The label and the content of a last line such as "Answer: C". The label may be a heading on the line above."""
    if not _HAS_LABEL.search(raw, max(0, len(raw) - 600)):
        return None
    # A heading's mark says what a colon does.
    tail = _HEADING_MARK.sub(r"\1\2:", raw[-600:])
    lines = [line for line in map(str.strip, plain(tail).split("\n")) if line]
    if match := _LABELLED.fullmatch(lines[-1] if lines else ""):
        # "Wrong: A" under "Right: B" is one entry of a list.
        above = _LABELLED.fullmatch(lines[-2]) if len(lines) > 1 else None
        is_entry = above and _LETTERS.fullmatch(above[2].strip(_AROUND)) and above[2].strip() != match[2].strip()
        return None if is_entry else (match[1].strip().lower(), match[2])
    if len(lines) > 1 and (match := _HEADING.fullmatch(lines[-2])):
        return match[1].strip().lower(), lines[-1]
    return None


def last_paragraph(raw: str) -> str:
    """A reply's last paragraph, unless the one before introduces it or is just as short, as in a list."""
    before, _, last = raw[-300:].replace("\r", "").rpartition("\n\n")
    above = plain(before).rstrip().rpartition("\n")[2]
    return last if len(above.strip(_AROUND)) > 2 and not above.endswith(":") else ""


def last_box(raw: str) -> str:
    boxes = _BOX.findall(raw)
    return "".join(boxes[-1]) if boxes else ""


def only_lettered_field(raw: str, options: Sequence[str], words: Lexicon) -> str | None:
    """The value of the one field of a JSON object that holds a letter, whatever the field is called."""
    if "{" not in raw[:12]:
        return None
    fields = [(name, value) for name, value in json_fields(raw).items() if isinstance(value, str)]
    lettered = [(name, value) for name, value in fields if letters_in(plain(value), options)]
    return lettered[0][1] if len(lettered) == 1 and not words.doubt.within(plain(lettered[0][0]).lower()) else None
