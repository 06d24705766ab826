"""Telling a reply's reasoning from its answer: what a model thought on the way is never graded."""

import re

_NAMES = r"(?:\w{1,10}[:_])?(?:think|thinking|thoughts?|reasoning|scratchpad)"
_MARK = re.compile(
    rf"(?P<open><{_NAMES}>|\[think\]|◁think▷|<unused94>|<\|(?:begin_of_thought|start_thinking|inner_prefix)\|>"
    r"|<\|channel\|?>(?:analysis|commentary|thought)(?:<\|message\|>)?|<\|im_start\|>think)"
    rf"|</{_NAMES}>|\[/think\]|◁/think▷|<unused95>|<\|(?:end_of_thought|end_thinking|inner_suffix)\|>|<channel\|>"
    r"|<\|channel\|>final.{0,30}?<\|message\|>|<\|im_start\|>answer|\[begin final response\]|assistantfinal",
    re.IGNORECASE,
)
# Marks in plain words count only where they open the reply. gpt-oss's are what is left of its special tokens.
_IN_WORDS = re.compile(
    r"\s*+(?:analysis(?=[^a-z\s:,.])|#{1,3} Thinking *+\r?\n|Thinking\.\.\.\n|Here is my thought process:\n)"
    r"(?P<reasoning>.*?)(?:\n#{1,3} Final Response:?|\.\.\.done thinking\.|Here is my response:"
    r"|\n(?=#{1,3} (?:Final )?(?:Answer|Response|Conclusion)\b)|\Z)",
    re.DOTALL,
)


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The answer and the reasoning. A text without reasoning is left as it is. An unclosed block runs to the end."""
    if "assistantfinal" not in text and (block := _IN_WORDS.match(text)):
        return text[block.end() :].strip(), block["reasoning"].strip()
    if not ("<" in text or "[" in text or "◁" in text or "assistantfinal" in text):
        return text, None
    answer: list[str] = []
    reasoning: list[str] = []
    start, inside = 0, False
    for mark in _MARK.finditer(text):
        (reasoning if inside else answer).append(text[start : mark.start()])
        # Many chat templates put the opening tag in the prompt, so a lone closing tag ends a block too.
        if not inside and not mark["open"]:
            reasoning += answer
            answer.clear()
        start, inside = mark.end(), bool(mark["open"])
    (reasoning if inside else answer).append(text[start:])
    return (_joined(answer), _joined(reasoning) or None) if start else (text, None)


def without_reasoning(text: str) -> str:
    return split_reasoning(text)[0].strip()


def _joined(parts: list[str]) -> str:
    return "\n".join(part for part in map(str.strip, parts) if part)
