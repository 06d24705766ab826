"""Reads the entries of a ranked list of answers, and grades one entry by the rules."""

import json
import re
from contextlib import suppress

from medqa_pipeline.core.items import Question, TextKey
from medqa_pipeline.core.replies import without_reasoning
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.grading.open import grade_open
from medqa_pipeline.grading.reader.markup import plain
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.words import clauses

# "1.", "2)", "+3", "(4)" or "5:", but not the digits of "22q11.2" or "3-methylglutaconic".
_NUMBER = r"(?:'?\+ ?[0-9]{1,3}(?:[.):'](?![0-9])|(?= ))|[(\[]?[0-9]{1,2}(?:[.):\]](?![0-9])| +-(?= )))"
_NUMBERED = re.compile(rf"(?P<indent> *)(?:[-•] +)?(?P<number>{_NUMBER})(?: *{_NUMBER})?[ +]*(?P<entry>.*)")
_BULLETED = re.compile(r"(?P<indent> *)[-•+] +(?P<entry>.+)")
_IN_LINE = re.compile(r"(?<![^ ])(?<![Tt]ype )[(+]?([0-9]{1,2})[.)] ")
_NAME_END = re.compile(r":(?![0-9])| - | ?—|(?<![ .][a-zA-Z])(?<!^[A-Z])(?<!\b(?:St|vs|sp))\.(?= |\Z)|。")
_JSON_START = re.compile(r'\[\s*["{]')
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
_NAME_FIELDS = ("diagnosis", "disease", "condition", "name", "answer")
_LABEL = re.compile(r"(?i)\A *(?:answer|diagnosis|(?:most )?likely diagnosis) *: *(?=\S)")


def read_entries(reply: str, language: str = "en", cut_off: bool = False) -> list[str]:
    """Return the names in a ranked list, in order and without their explanations. The key plays no part.

    A refusal has none. With `cut_off`, a name that the token limit may have ended is left out.
    """
    text = without_reasoning(reply)
    if entries := _json_entries(text):
        return entries
    raw = [re.sub(r"^( *)\* ", r"\1- ", line) for line in text.replace("\\n", "\n").splitlines()]
    lines = [" " * (len(line) - len(line.lstrip())) + " ".join(plain(line).split()) for line in raw]
    lines = [part for line in _final_answer(lines, language) for part in _split_in_line(line) if part.strip()]
    entries = _numbered(lines) or _bulleted(lines) or _unmarked(lines, language)
    names = [_NAME_END.split(_LABEL.sub("", entry), maxsplit=1)[0].strip(' ,;"') for entry in entries]
    if cut_off and names and lines[-1].endswith(names[-1]):
        names.pop()
    return [name for name in names if any(map(str.isalpha, name))]


def grade_entry(key: TextKey, question: Question, entry: str) -> Outcome:
    """Return the rules' outcome for one entry of a list."""
    return grade_open(key, question, entry, cut_off=False).outcome


def _json_entries(text: str) -> list[str]:
    """Return the strings of the first JSON array, or the name in each of its objects, even if it was cut off."""
    if not (start := _JSON_START.search(text)) or _NUMBERED.match(text):
        return []
    with suppress(ValueError, RecursionError):
        rows = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
        return [name.strip() for row in rows if isinstance(name := _name_field(row), str)]
    fields = re.findall(rf'"(\w[\w ]{{0,40}})"\s*:\s*({_JSON_STRING})', text[start.start() :])
    named = next((name for field in _NAME_FIELDS for name, _ in fields if field in name.lower()), None)
    return [value[1:-1].strip() for name, value in fields if name == named]


def _name_field(row: object) -> object:
    if not isinstance(row, dict):
        return row
    named = [value for field in _NAME_FIELDS for name, value in row.items() if field in name.lower()]
    return next((value for value in (*named, *row.values()) if isinstance(value, str)), None)


def _final_answer(lines: list[str], language: str) -> list[str]:
    """Return the list that follows the last "Answer:", if one does: the steps before it may be numbered too."""
    for at, line in reversed(list(enumerate(lines))):
        label, colon, rest = line.partition(":")
        if colon and lexicon(language).answer.ends(label.lower().rstrip()) and not _NUMBERED.match(line):
            after = [each for each in (rest.strip(), *lines[at + 1 :]) if each.strip()]
            if after and (_NUMBERED.match(after[0]) or _BULLETED.match(after[0])):
                return after
    return lines


def _split_in_line(line: str) -> list[str]:
    """Split "1. A 2. B" into a line for each entry."""
    starts: list[int] = []
    for match in _IN_LINE.finditer(line):
        if int(match[1]) == len(starts) + 1:
            starts.append(match.start())
    if len(starts) < 2:
        return [line]
    return [line[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]


def _outermost(lines: list[str], marker: re.Pattern[str]) -> list[re.Match[str]]:
    found = [match for line in lines if (match := marker.fullmatch(line))]
    return [match for match in found if len(match["indent"]) <= len(found[0]["indent"]) + 1]


def _numbered(lines: list[str]) -> list[str]:
    """Return the first list's entries. It ends where its numbers begin again, or where an entry is repeated."""
    entries: list[str] = []
    highest = 0
    for match in _outermost(lines, _NUMBERED):
        number = int(re.sub(r"\D", "", match["number"]))
        is_repeated = number == highest and entries and entries[-1].startswith(match["entry"].rstrip("."))
        if number == 1 < highest or is_repeated:
            break
        entries.append(match["entry"])
        highest = max(highest, number)
    return entries


def _bulleted(lines: list[str]) -> list[str]:
    return [match["entry"] for match in _outermost(lines, _BULLETED)]


def _unmarked(lines: list[str], language: str) -> list[str]:
    """Return the entries of a list with neither numbers nor bullets: one a line, or one line with semicolons."""
    if not lines or lexicon(language).decline.within(lines[0].lower()):
        return []
    if len(lines) == 1:
        lines = lines[0].split(";")
    return [line for line in lines if not line.endswith(":") and not _is_small_talk(line, language)]


def _is_small_talk(line: str, language: str) -> bool:
    return any(clause.is_idle for clause in clauses(line, language))
