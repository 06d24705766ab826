"""A conversation in a table's cell: a list of messages, that list as text, or a transcript with a speaker on each turn."""

import re
from typing import Any, NamedTuple

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import structured
from medqa_pipeline.core.items import Question, Turn
from medqa_pipeline.inputs.tables import text_of

_ROLES = (
    dict.fromkeys(["system", "developer"], "system")
    | dict.fromkeys(["user", "human", "patient", "customer"], "user")
    | dict.fromkeys(["assistant", "gpt", "ai", "bot", "chatbot", "model"], "assistant")
)
# They answer a patient, but consult an assistant.
_CLINICIANS = ("doctor", "physician", "clinician", "nurse")
_SPEAKER = re.compile(rf"(?im)^[ \t]*\**({'|'.join([*_ROLES, *_CLINICIANS])})\**[ \t]*[:：]\**")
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
    has_assistant = any(_ROLES.get(speaker) == "assistant" for speaker, _ in said)
    has_user = any(_ROLES.get(speaker) == "user" for speaker, _ in said)
    roles = _ROLES | dict.fromkeys(_CLINICIANS, "assistant" if has_user and not has_assistant else "user")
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


def _transcript(text: str) -> list[tuple[str, str]]:
    if not _SPEAKER.match(text):
        return [("user", text)] if text else []
    parts = _SPEAKER.split(text)[1:]
    return [(speaker.lower(), said.strip()) for speaker, said in zip(parts[::2], parts[1::2], strict=True)]
