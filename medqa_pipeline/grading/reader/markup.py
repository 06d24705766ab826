"""Seeing through markdown, LaTeX, JSON and full-width forms."""

import json
import re
from typing import Any, NamedTuple

from medqa_pipeline.grading.reader.phrases import Lexicon, lexicon

PASSAGE_LENGTH = 200

# NFKC is not used: it would turn ③ into 3 and 10⁹ into 109.
_CHARACTERS = {
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    **{chr(ord(first) + index): chr(ord("A") + index) for first in "Ⓐⓐ⒜" for index in range(26)},
    **dict.fromkeys("\t\r\xa0\u2009\u202f\u3000\u200b\u200c\u200d\u200e\u200f\u061c\ufeff\ufe0f＊＿", " "),
    **dict.fromkeys("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069", " "),
    **dict.fromkeys("“”„«»「」『』｢｣״", '"'),
    **dict.fromkeys("‘’׳", "'"),
    **dict.fromkeys("‐‑–−־", "-"),
    **dict.fromkeys("【〔〖〘〚⟦〈《⟨⟪‹｟", "["),
    **dict.fromkeys("】〕〗〙〛⟧〉》⟩⟫›｠", "]"),
    **{"、": ",", "،": ",", "؛": ";", "؟": "?", "İ": "I"},
    # Arabic's lengthening stroke and the ending of its adverbs, which close a word.
    **dict.fromkeys("\u0640\u064b", " "),
}
_CHARACTER = re.compile(f"[{''.join(_CHARACTERS)}]")
_ANSWER_MARK = r"\\boxed ?\{|<answer>|<final_answer>|<\|begin_of_box\|>"
_COMMAND = re.compile(
    rf"(?P<answer>{_ANSWER_MARK})"
    r"|(?P<line></answer>|</final_answer>|<br ?/?>|<\|\w{1,20}\|>|</s>|<eo[sae]>|<end_of_turn>)"
    r"|\\(?:text|math)[a-z]{0,6}|\\(?:displaystyle|left|right|quad|bf)\b|\\[()\[\],;! ]|\\(?=%)"
    r"|</(?:b|i|u|p)>|</?(?:em|strong)>|<(?P<tag>b|i|u|p)>(?=[^\n]{0,150}?</(?P=tag)>)|<p>(?=\w)",
    re.IGNORECASE,
)
_OPTIONAL_PLURAL = re.compile(r"\(s\)(?<=[a-z]...)")
_OTHER_KEYS = ("choice", "choices", "option", "letter", "selected", "selection", "prediction", "result", "value")


def _blank(command: re.Match[str]) -> str:
    return ("answer:" if command["answer"] else "\n" if command["line"] else "").rjust(len(command[0]))


def plain(text: str) -> str:
    """The text with its markup blanked. Its length is kept, so that a passage can be quoted as it was written.

    A box or an answer tag becomes "answer:", which is what it means.
    """
    if "\\" in text or "<" in text:
        text = _COMMAND.sub(_blank, text)
    text = _CHARACTER.sub(lambda match: _CHARACTERS[match[0]], text)
    text = _OPTIONAL_PLURAL.sub("   ", text)
    for mark in "*_`$#{}":
        text = text.replace(mark, " ")
    return text


class Prose(NamedTuple):
    """A text in three forms of one length: as written, with its markup blanked, and that in lower case."""

    raw: str
    text: str
    lower: str
    words: Lexicon

    @classmethod
    def of(cls, raw: str, words: Lexicon) -> "Prose":
        text = plain(raw)
        return cls(raw, text, text.lower(), words)


def json_fields(text: str) -> dict[str, Any]:
    """The fields of a reply that is one JSON object, perhaps in a code fence; none for any other reply."""
    body = text.removeprefix("```json").removeprefix("```").removesuffix("```").strip()
    if not body.startswith("{"):
        return {}
    try:
        # Numbers stay as written, since 0.50 may be an option's text.
        return dict(json.loads(body, parse_float=str, parse_int=str, strict=False))
    except (ValueError, RecursionError):
        return {}


def json_answer(text: str, language: str = "en") -> str | None:
    """The answer field of a reply that is one JSON object; None for any other reply."""
    if not (fields := json_fields(text)):
        return None
    words = lexicon(language)
    names = {re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower(): name for name in fields}
    keys = [name for name in names if words.answer.ends(name) and not words["wrong aside disown"].within(name)]
    keys = keys or [name for name in names if words.answer.strip_start(name) in _OTHER_KEYS]
    if not keys:
        return None
    value = fields[names[keys[-1]]]
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return ", ".join(value)
    if isinstance(value, str) and isinstance(unit := fields.get("unit"), str):
        return f"{value} {unit}"
    return "" if value is None else value if isinstance(value, str) else None


def passage(text: str, start: int = 0, end: int | None = None) -> str:
    return text[start:end].strip()[:PASSAGE_LENGTH]
