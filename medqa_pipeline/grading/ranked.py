"""Reading a ranked list of answers, and grading one of its entries by the rules."""

import json
import re
from contextlib import suppress

from medqa_pipeline.core.items import Question, TextKey
from medqa_pipeline.core.reasoning import without_reasoning
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.grading.open import grade_open
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.reader.phrases import lexicon

# "1.", "2)", "+3", "(4)" or "5:", but not the digits of "22q11.2" or "3-methylglutaconic".
_NUMBER = r"(?:\+ ?[0-9]{1,2}(?:[.):](?![0-9])|(?= ))|[(\[]?[0-9]{1,2}(?:[.):\]](?![0-9])| +-(?= )))"
_NUMBERED = re.compile(rf"(?P<indent> *)(?:[-•] +)?(?P<number>{_NUMBER})(?: *{_NUMBER})? *(?P<entry>.*)")
_BULLETED = re.compile(r"(?P<indent> *)[-•+] +(?P<entry>.+)")
_IN_LINE = re.compile(r"(?<![^ ])\(?([0-9]{1,2})[.)] ")
_NAME_END = re.compile(r":(?![0-9])| - | ?—|(?<![ .][a-zA-Z])(?<!^[A-Z])(?<!\b(?:St|vs|sp))\.(?= |\Z)|。")
_JSON_START = re.compile(r'\[\s*["{]')
_NAME_FIELDS = ("diagnosis", "disease", "condition", "name", "answer")


def read_entries(reply: str, language: str = "en", cut_off: bool = False) -> list[str]:
    """Return the names in a ranked list, in order, without their explanations. The key plays no part.

    A refusal has none. With `cut_off`, a name that the token limit may have ended is left out.
    """
    text = without_reasoning(reply).replace("\\n", "\n").strip()
    if entries := _json_entries(text):
        return entries
    raw = [re.sub(r"^( *)\* ", r"\1- ", line) for line in text.splitlines()]
    lines = [" " * (len(line) - len(line.lstrip())) + " ".join(plain(line).split()) for line in raw if line.strip()]
    lines = [part for line in lines for part in _split_in_line(line)]
    entries = _listed(lines, _NUMBERED) or _listed(lines, _BULLETED) or _unmarked(lines, language)
    names = [_NAME_END.split(entry, maxsplit=1)[0].strip(' ,;"') for entry in entries]
    if cut_off and names and lines[-1].endswith(names[-1]):
        names.pop()
    return [name for name in names if any(map(str.isalpha, name))]


def grade_entry(key: TextKey, question: Question, entry: str) -> Outcome:
    """Return `correct`, `incorrect` or `undecided` for one entry of a list."""
    return grade_open(key, question, entry, cut_off=False).outcome


def _json_entries(text: str) -> list[str]:
    """Return the entries of the first JSON array: its strings, or the name field of each of its objects."""
    if start := _JSON_START.search(text):
        with suppress(ValueError, RecursionError):
            rows = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
            return [name.strip() for row in rows if isinstance(name := _name_field(row), str)]
    return []


def _name_field(row: object) -> object:
    if not isinstance(row, dict):
        return row
    named = [value for field in _NAME_FIELDS for name, value in row.items() if field in name.lower()]
    return next((value for value in (*named, *row.values()) if isinstance(value, str)), None)


def _split_in_line(line: str) -> list[str]:
    """Split "1. A 2. B" into a line for each entry."""
    starts = []
    for match in _IN_LINE.finditer(line):
        if int(match[1]) == len(starts) + 1:
            starts.append(match.start())
    if len(starts) < 2:
        return [line]
    return [line[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]


def _listed(lines: list[str], marker: re.Pattern[str]) -> list[str]:
    """Return the outermost entries of the first list."""
    found = [match for line in lines if (match := marker.fullmatch(line))]
    return [match["entry"] for match in found if len(match["indent"]) <= len(found[0]["indent"]) + 1]


def _unmarked(lines: list[str], language: str) -> list[str]:
    """Return the entries of a list with neither numbers nor bullets."""
    if not lines or lexicon(language).decline.within(lines[0].lower()):
        return []
    return lines
