"""A conversation in a table's cell: a list of messages, that list as text, or a transcript with a speaker on each turn."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import structured
from medqa_pipeline.core.items import Question, Turn
from medqa_pipeline.inputs.tables import text_of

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
    """Plain text without speakers is one turn of the user's."""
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
    """Each role keeps the name that it first has, since a quoted note may have lines such as `Patient: 54, male`."""
    labels = list((_AT_LINE_START if "\n" in text else _AT_SENTENCE_START).finditer(text))
    if not labels or labels[0].start():
        return [("user", text)] if text else []
    roles = _roles_of(label[1].lower() for label in labels)
    names = {role: speaker for speaker, role in reversed(roles.items()) if role != "system"}
    labels = [labels[0], *(label for label in labels[1:] if label[1].lower() in names.values())]
    ends = [*(label.start() for label in labels[1:]), len(text)]
    return [(label[1].lower(), text[label.end() : end].strip()) for label, end in zip(labels, ends, strict=True)]
