"""Reading a table's cells as conversations and as rubrics, in the forms that people save or type them in."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import number_of, or_nothing, structured
from medqa_pipeline.core.items import Criterion, Question, Turn
from medqa_pipeline.inputs.tables import column_name, text_of

_SPEAKERS = {
    "system": "system developer sistema système",
    "user": "user human patient customer usuario usuário paciente utilisateur nutzer 用户 患者",
    "assistant": "assistant gpt ai bot chatbot model asistente assistente assistent 助手",
    # They answer a patient, but consult an assistant.
    "clinician": "doctor physician clinician nurse médico médecin arzt 医生 医師",
}
_KINDS = {name: kind for kind, names in _SPEAKERS.items() for name in names.split()}
_LABEL = rf"[ \t]*\**({'|'.join(_KINDS)})\**[ \t]*[:：]\**"
_AT_LINE_START = re.compile(f"(?im)^{_LABEL}")
_AT_SENTENCE_START = re.compile(f"(?i)(?:^|(?<=[.?!。？！]) ?\\|?){_LABEL}")
_FORM = 'write each as {"role": "user", "content": "..."}'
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
_BULLET = re.compile(r"[•●▪◦·]\s*|[*\u2013\u2014-](?:\s+|(?=[^\W\d]))")
_NUMBERING = re.compile(r"\(?(\d{1,2})(?:([.)])|:| [-\u2013])?\s+")
_BEFORE_POINTS = re.compile(rf"\s*(?:[;|；]|,(?=\s*\S+ [A-Z][a-z]))\s*(?=[\[(]?{_SIGN}\d+.*?[^\W\d])")
_AFTER_POINTS = re.compile(rf"([\[(]{_NUMBER}(?:{_WORD})?[\])])\s*[;|,.；]\s*(?=\S)")
_PENALTY = re.compile(r"(?i)\W*(penalty|negative|must not|deduct)\W*:")


class Conversation(NamedTuple):
    system: str = ""
    turns: tuple[Turn, ...] = ()

    def followed_by(self, text: str) -> "Conversation":
        """Return it with `text` as a further turn of the user's, unless that is empty or its last turn already."""
        if not text or (self.turns and self.turns[-1].role == "user" and self.turns[-1].content.strip() == text):
            return self
        return self._replace(turns=(*self.turns, Turn("user", text)))

    def as_question(self) -> Question:
        """Return the user's last turn as the question. It has no text if the conversation ends otherwise."""
        if self.turns and self.turns[-1].role == "user":
            return Question(self.turns[-1].content, (), "en", turns=self.turns[:-1], system=self.system)
        return Question("", (), "en", turns=self.turns, system=self.system)


def conversation_in(cell: Any, column: str) -> Conversation:
    """Read a cell of messages. Plain text without speakers is one turn of the user's."""
    cell = structured(cell, column)
    if isinstance(cell, dict):
        cell = cell.get("messages", [cell])
    said = [_message(one, column) for one in cell] if isinstance(cell, list) else _transcript(text_of(cell))
    roles = _roles_of(speaker for speaker, _ in said)
    system: list[str] = []
    turns: list[Turn] = []
    for speaker, content in said:
        if (role := roles.get(speaker)) is None:
            raise RowError(f"{column} has a turn by {speaker[:30] or 'nobody'}; use system, user or assistant")
        if role != "system":
            turns.append(Turn("user" if role == "user" else "assistant", content))
        elif turns:
            raise RowError(f"{column} has a system message between its turns; move it to the start")
        elif content.strip():
            system.append(content)
    return Conversation("\n\n".join(system), tuple(turns))


def _message(message: Any, column: str) -> tuple[str, str]:
    if not isinstance(message, dict) or not message.keys() & {"content", "value", "text"}:
        raise RowError(f"a message in {column} cannot be read; {_FORM}")
    speaker = text_of(message.get("role") or message.get("from") or message.get("speaker")).lower()
    content = message.get("content") or message.get("value") or message.get("text") or ""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text") if isinstance(part, dict) else part if isinstance(part, str) else text_of(part)
        if not isinstance(text, str):
            raise RowError(f"a message in {column} has a part that is not text; name images in a column `image`")
        texts.append(text)
    return speaker, "\n".join(texts)


def _roles_of(speakers: Iterable[str]) -> dict[str, str]:
    kinds = {speaker: _KINDS[speaker] for speaker in speakers if speaker in _KINDS}
    clinician = "assistant" if "user" in kinds.values() and "assistant" not in kinds.values() else "user"
    return {speaker: clinician if kind == "clinician" else kind for speaker, kind in kinds.items()}


def _transcript(text: str) -> list[tuple[str, str]]:
    """Split a transcript into turns.

    Each role keeps its first name, as a quoted note may have a line `Patient: 54, male`.
    """
    labels = list((_AT_LINE_START if "\n" in text else _AT_SENTENCE_START).finditer(text))
    if not labels or labels[0].start():
        return [("user", text)] if text else []
    roles = _roles_of(label[1].lower() for label in labels)
    names = {role: speaker for speaker, role in reversed(roles.items()) if role != "system"}
    labels = [labels[0], *(label for label in labels[1:] if label[1].lower() in names.values())]
    ends = [*(label.start() for label in labels[1:]), len(text)]
    return [(label[1].lower(), text[label.end() : end].strip()) for label, end in zip(labels, ends, strict=True)]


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


def criteria_in(cell: Any, column: str) -> list[Criterion]:
    """Read a rubric's cell. A statement without points is worth one."""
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
    """Return the first filled field. Text keeps its spacing, so that a judge is asked exactly what the authors ask."""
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
    """Return whether a line is a heading, such as `Must not:`.

    Whether it makes penalties of what follows is not guessed.
    """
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
