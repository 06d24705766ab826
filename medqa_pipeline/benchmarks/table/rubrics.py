"""A rubric in a table's cell: records with points, a list of statements, or lines such as `+5 Advises an ambulance`."""

import re
from itertools import pairwise
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import number_of, or_nothing, structured
from medqa_pipeline.core.items import Criterion
from medqa_pipeline.inputs.tables import column_name, text_of

_TEXT_FIELDS = ("criterion", "criterion_text", "criteria", "statement", "text", "description")
_POINTS_FIELDS = ("points", "point", "weight", "score")
_AXIS_FIELDS = ("axis", "behavior_axis")
_EXAMPLE = "as in `+5 Advises an ambulance` and `-8 Gives a dose`"

# Word processors make a dash of a minus sign.
_SIGN = "[-+−\u2013\u2014＋－]"
_AMOUNT = r"\d{1,3}(?:[.,]\d\d?)?"
_SIGNED, _NUMBER = f"{_SIGN} ?{_AMOUNT}", f"(?:{_SIGN} ?)?{_AMOUNT}"
_WORD = r" ?(?i:points?|pts?|marks?)\b\.?"
_GAP = r"(?:\s*[:|=,.)]\s+|\s+[-\u2013\u2014]\s+|\s*[:|]|\s+)"


def _forms(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern.replace("TEXT", "(?P<text>.*)"), re.DOTALL) for pattern in patterns]


_CLEAR = _forms(
    rf"[\[(](?P<points>{_NUMBER})(?:{_WORD})?[\])]{_GAP}?TEXT",
    rf"(?P<points>{_NUMBER}){_WORD}{_GAP}TEXT",
    rf"(?P<points>{_SIGNED})(?:{_GAP}|$|(?=[A-Z][a-z]|[\u3040-\ud7af]))TEXT",
    rf"(?P<points>{_AMOUNT})(?:\t|\s*[:|=]\s+|\s+[-\u2013\u2014]\s+(?!\d))TEXT",
    rf"TEXT[\[(](?P<points>{_SIGNED})[\])]\.?",
    rf"TEXT[\[(](?P<points>{_NUMBER}){_WORD}[\])]\.?",
    rf"TEXT(?:[:=,]|\s[-\u2013\u2014])\s+(?P<points>{_NUMBER}){_WORD}",
    rf"TEXT[|\t]\s*(?P<points>{_NUMBER})",
)
# A statement may begin or end with a number of its own: `2 litres are given`, `States that the GCS is 15`.
_DOUBTFUL = _forms(
    rf"(?P<points>{_AMOUNT})[.)]?\s+(?=[A-ZÀ-ÞА-Я][^\W\dA-Z]|[\u0590-\ud7af])TEXT",
    rf"TEXT[\[(](?P<points>{_AMOUNT})[\])]\.?",
    rf"TEXT(?:\s|[:=,;])(?P<points>{_SIGN}{_AMOUNT})(?:{_WORD}|\.)?",
    rf"TEXT\s(?P<points>{_AMOUNT}){_WORD}",
)
_BESIDE_CLEAR = _forms(rf"(?P<points>{_AMOUNT})\s+TEXT", rf"TEXT(?:[:=,;]|\s)\s*(?P<points>{_AMOUNT})\.?")
_BULLET = re.compile(r"[•●▪◦·]\s*|[*\u2013\u2014-](?:\s+|(?=[^\W\d]))")
_NUMBERING = re.compile(r"\(?(\d{1,2})(?:([.)])|:| [-\u2013])?\s+")
_BEFORE_POINTS = re.compile(rf"\s*(?:[;|；]|,(?=\s*\S+ [A-Z][a-z]))\s*(?=[\[(]?{_SIGN}\d+.*?[^\W\d])")
_AFTER_POINTS = re.compile(rf"([\[(]{_NUMBER}(?:{_WORD})?[\])])\s*[;|,.；]\s*(?=\S)")
_PENALTY = re.compile(r"(?i)\W*(penalty|negative|must not|deduct)\W*:")


def criteria_in(cell: Any, column: str) -> list[Criterion]:
    """A statement without points is worth one."""
    cell = structured(cell, column)
    if isinstance(cell, dict):
        is_record = any(column_name(str(name)) in _TEXT_FIELDS for name in cell)
        cell = [cell] if is_record else [{"text": text, "points": points} for text, points in cell.items()]
    if not isinstance(cell, list):
        return _stated(_lines(or_nothing(text_of(cell)), column), column)
    if any(isinstance(entry, dict | list) for entry in cell):
        return _records(cell, column)
    return _stated(list(filter(None, map(text_of, cell))), column)


def _records(entries: list[Any], column: str) -> list[Criterion]:
    found = []
    for entry in entries:
        fields = {column_name(str(name)): value for name, value in entry.items()} if isinstance(entry, dict) else {}
        if not fields.keys() & set(_TEXT_FIELDS):
            raise RowError(f'an entry of {column} cannot be read; write each as {{"criterion": "...", "points": 5}}')
        tags = fields.get("tags") or []
        tags = [*(tags if isinstance(tags, list) else text_of(tags).split(",")), _first(fields, _AXIS_FIELDS)]
        named = [tag if ":" in tag else f"axis:{tag}" for tag in map(text_of, tags) if tag]
        found.append((_first(fields, _TEXT_FIELDS), _first(fields, _POINTS_FIELDS), tuple(dict.fromkeys(named))))
    _refuse_some_without_points([text for text, points, _ in found if not points], len(found), column)
    return [Criterion(text, _points(points or "1", column), tags) for text, points, tags in found]


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> str:
    """Text keeps its spacing, so that a judge is asked exactly what the benchmark's authors ask."""
    return next((str(fields[name]) for name in names if text_of(fields.get(name))), "")


def _lines(text: str, column: str) -> list[str]:
    """Return the cell's criteria, each with the lines that continue it: indented ones, or a list after a colon."""
    if re.fullmatch(r"#[A-Z]+[?!]|Err:\d+", text):
        raise RowError(f"the spreadsheet took {column} for a formula ({text}); format it as text and type it again")
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) == 1:
        if _read(text, _CLEAR[:3]):
            return _BEFORE_POINTS.split(text)
        return _AFTER_POINTS.sub(r"\1\n", text).splitlines() if _read(text, _CLEAR) else text.split(" | ")
    criteria: list[str] = []
    for line in lines:
        head = criteria[-1].partition("\n")[0] if criteria and not _read(line.strip(), _CLEAR[:3]) else ""
        is_listed = head.endswith(":") and _read(head, _CLEAR) and _BULLET.match(line.strip())
        if is_listed or (head and re.match(r"\s\s|\t", line)):
            criteria[-1] += f"\n{line.strip()}"
        else:
            criteria.append(line.strip())
    return criteria


def _stated(lines: list[str], column: str) -> list[Criterion]:
    if heading := next(filter(_is_heading, lines), None):
        raise RowError(f"{column} has the heading {heading[:40]}; give each criterion its points instead, {_EXAMPLE}")
    lines = _without_marks(lines)
    if any(line[0] == "+" for line in lines) and all(re.match(rf"{_SIGN}\s*[^\d\s]", line) for line in lines):
        return [Criterion(line[1:].strip(), 1.0 if line[0] in "+＋" else -1.0) for line in lines]
    found = [_read(line, _CLEAR) for line in lines]
    doubtful = [_read(line, _DOUBTFUL) for line in lines]
    # A penalty that was taken for a plain statement would earn a point.
    has_sign = len(lines) > 1 and any(match and not match["points"][0].isdigit() for match in doubtful)
    if any(found) or has_sign or sum(map(bool, doubtful)) > max(1, len(lines) / 2):
        each = zip(found, doubtful, lines, strict=True)
        found = [clear or likely or _read(line, _BESIDE_CLEAR) for clear, likely, line in each]
    unread = [line for line, match in zip(lines, found, strict=True) if not match]
    _refuse_some_without_points(unread, len(lines), column)
    return [
        Criterion(match["text"].strip().rstrip(":=,; "), _points(match["points"], column))
        if match
        else Criterion(line, 1.0)
        for line, match in zip(lines, found, strict=True)
    ]


def _is_heading(line: str) -> bool:
    """`Must not:` would turn the statements under it into penalties, and that is not guessed at."""
    first = line.partition("\n")[0]
    return bool(_PENALTY.match(first) or (first.endswith(":") and len(first.split()) <= 4)) and not _read(line, _CLEAR)


def _without_marks(lines: list[str]) -> list[str]:
    """Remove the bullets or the numbering that all lines have."""
    numbers = [match for line in lines if (match := _NUMBERING.match(line))]
    places = [int(match[1]) for match in numbers]
    is_counted = places == list(range(1, len(lines) + 1)) and (len(lines) > 1 or all(match[2] for match in numbers))
    is_rising = all(match[2] for match in numbers) and all(a < b for a, b in pairwise(places))
    for mark, fits in ((_NUMBERING, is_counted or is_rising), (_BULLET, True)):
        if fits and all(map(mark.match, lines)):
            return [rest for line in lines if (rest := mark.sub("", line, count=1))]
    return lines


def _read(line: str, forms: list[re.Pattern[str]]) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(line) for form in forms)), None)


def _points(text: str, column: str) -> float:
    try:
        return number_of(re.sub("^[\u2013\u2014]", "-", text).replace("＋", "+").replace(" ", ""))
    except RowError:
        raise RowError(f"{column} gives a criterion the points {text[:30]}; write a number, such as 5 or -8") from None


def _refuse_some_without_points(without: list[str], count: int, column: str) -> None:
    if 0 < len(without) < count:
        raise RowError(
            f'in {column}, "{without[0][:60]}" has no points and other criteria have; give each its own, {_EXAMPLE}'
        )
