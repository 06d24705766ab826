"""Removes what is no part of an answer: markup, reasoning, an echo of the prompt, and invented questions."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from medqa_pipeline.core.replies import without_reasoning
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
# "Question 2:" and "**User:**", but also any other label: the words are looked up afterwards.
_LABEL = re.compile(
    r"^[ #*\[【]{0,8}+([^\W\d][^\W\d ]{0,12}+(?: [^\W\d]{1,12}+)?)(?: ?\d{0,3}[ *]{0,3}[:：】]| ?\d{1,3}[ *]{0,3}[.\n])",
    re.MULTILINE,
)
_UNLABELLED_QUESTION = re.compile(r"[?？][ *]*+\n\s*+(?:\w{1,12}:\s*+)?\(?A[.)] [^\n]*+\n\s*+\(?B[.)] ")
_NEW_TURN = re.compile(r"<\|im_start\|>user|<start_of_turn>user|<\|user\|>|<\|start_header_id\|>user|\[INST\]")
_BETWEEN_OPTIONS = re.compile(r"[ .*\r]{0,6}\n[\s*•(-]{0,12}\w{1,2} ?[.):．、][ *]{0,4}")
_OPTIONS_HEAD = re.compile(r"^(?:\w[\w ]{0,20}[:：]\s{0,4})?[ *•(-]{0,6}\w[.):．、][ *]{0,4}\Z", re.MULTILINE)
_OPENS_WITH_LETTER = re.compile(r"[ (*]{0,4}[A-Z](?:[.):*]|\s*\n)")
_ANY_LABEL = re.compile(r"(?<![A-Za-z0-9])(?:[A-Z](?![A-Za-z])|[a-z0-9](?![ \w]))|[א-תء-ي]")
_WORD = re.compile(r"\w{4,}")
# An entry of a bibliography, whose authors' initials are no labels.
_REFERENCE = re.compile(
    r"^ {0,3}\[?\d{1,3}[.\]] (?=.{0,600}?(?:\bdoi:|\b(?:19|20)\d\d; ?\d|, et al\. [A-Z])).*", re.MULTILINE
)
_SHORTEST_QUESTION = 6


def _blank(command: re.Match[str]) -> str:
    return ("answer:" if command["answer"] else "\n" if command["line"] else "").rjust(len(command[0]))


def plain(text: str) -> str:
    """Return the text with its markup blanked. Its length is kept, so that a passage can be quoted as it was written.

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
    """Return the fields of a reply that is one JSON object, perhaps in a code fence; none for any other reply."""
    body = text.removeprefix("```json").removeprefix("```").removesuffix("```").strip()
    if not body.startswith("{"):
        return {}
    try:
        # Numbers stay as written, since 0.50 may be an option's text.
        return dict(json.loads(body, parse_float=str, parse_int=str, strict=False))
    except (ValueError, RecursionError):
        return {}


def json_answer(text: str, language: str = "en") -> str | None:
    """Return the answer field of a reply that is one JSON object; None for any other reply."""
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


def answer_part(reply: str, question: str = "", options: Sequence[str] = (), language: str = "en") -> str:
    text, question = without_reasoning(reply), question.strip()
    if "\n" not in text and not (question and question in text):
        return text
    words, text = lexicon(language), _REFERENCE.sub("", text)
    labels = [label for label in _LABEL.finditer(text) if _is_question_label(words, label[1])]
    echo = text.find(question) if len(question) >= _SHORTEST_QUESTION else -1
    # A reply may also repeat an unfinished question in order to finish it.
    completes = question[-1:].isalnum() and text[echo + len(question) :][:3].partition("\n")[0].strip()
    if (
        echo >= 0
        and not completes
        and _is_prompt(words, text[:echo], [label for label in labels if label.start() <= echo])
    ):
        text = _without_instruction(words, _without_options(text[echo + len(question) :], options))
        labels = [label for label in _LABEL.finditer(text) if _is_question_label(words, label[1])]
    starts = [label.start() for label in labels if re.findall(r"\d+", label[0]) != ["1"]]
    starts += [text.rfind("\n", 0, mark.start()) for mark in [_UNLABELLED_QUESTION.search(text)] if mark]
    starts += [mark.start() for mark in [_NEW_TURN.search(text)] if mark]
    # A model may restate its question before it answers, so the first few are tried.
    for start in sorted(start for start in starts if start > 0)[:3]:
        before = Prose.of(text[:start].strip(), words)
        if _may_name_option(before, options) and _has_answered(before, text[start : start + 300], question):
            text = text[:start]
            break
    return _without_options(text, options).strip()


def _is_question_label(words: Lexicon, label: str) -> bool:
    return words.question.forwards.fullmatch(label.lower()) is not None


def _is_prompt(words: Lexicon, before: str, labels: list[re.Match[str]]) -> bool:
    """Return whether what precedes the question belongs to the prompt, as instructions and worked examples do."""
    if labels and not before[labels[-1].end() :].strip(" *\n"):
        before, labels = before[: labels[-1].start()], labels[:-1]
    elif before.rpartition("\n")[2].strip(" *"):
        return False  # The question is quoted within a sentence.
    if not before.strip(" *\n"):
        return True
    # Each worked example is asked before it is answered.
    return bool(labels) and not _has_answered(Prose.of(before[: labels[0].start()].strip(), words), "", "")


def _may_name_option(before: Prose, options: Sequence[str]) -> bool:
    named = any(option.strip(" .").lower() in before.lower for option in options)
    return named or not options or _ANY_LABEL.search(before.text) is not None


def _has_answered(before: Prose, following: str, question: str) -> bool:
    words, lower = before.words, before.lower
    for cue in words.answer.forwards.finditer(lower):
        after = lower[cue.end() : cue.end() + 40].lstrip(' "')
        stated = after.startswith((":", "]", "\n")) or words.link.begins(after)
        # A prompt's own "the answer is (X)" answers nothing.
        if stated and not re.match(r"x\b|\Z", words.glue.strip_start(after)):
            return True
    if _OPENS_WITH_LETTER.match(before.raw + "\n"):
        return True
    if not lower or "\n" in lower or before.raw.startswith("#") or lower.rstrip().endswith(":"):
        return False
    # One line is a short answer, unless it leads into the question that was asked.
    asked = _WORD.findall(following.partition(":")[2].strip().partition("\n")[0].lower())
    restates = sum(word in question.lower() for word in asked) >= 0.8 * len(asked)
    return len(lower.split()) <= 2 or not (restates or words.deliberate.within(lower))


def _without_options(text: str, options: Sequence[str]) -> str:
    """Return the text less the first place where it lists all the options, one a line, with nothing said about them."""
    first, *others = [option.strip() for option in options] or [""]
    start = -1
    for _ in range(20 if first and others else 0):
        if (start := text.find(first, start + 1)) < 0:
            break
        end = start + len(first)
        for option in others:
            gap = _BETWEEN_OPTIONS.match(text, end)
            if not gap or not text.startswith(option, gap.end()):
                break
            end = gap.end() + len(option)
        else:
            head = _OPTIONS_HEAD.search(text, max(0, start - 40), start)
            if head and not text[end : end + 3].partition("\n")[0].strip(" .*\r"):
                return text[: head.start()] + text[end:].lstrip(" .*")
    return text


def _without_instruction(words: Lexicon, text: str) -> str:
    text = text.lstrip(" *").lstrip()
    line, _, rest = text.partition("\n")
    if not words.instruction.begins(plain(line[:40]).lower()):
        return text
    # The answer may follow on the instruction's own line.
    return f"{line.partition('. ')[2]}\n{rest}".lstrip()
