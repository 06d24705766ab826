"""Reasoning blocks: what a model thought on the way is not its answer."""

import re

_NAMES = r"(?:think|thinking|thought|reasoning|scratchpad|seed:think)"
_MARK = re.compile(
    rf"(?P<open><{_NAMES}>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis|<unused94>)"
    rf"|</{_NAMES}>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<unused95>",
    re.IGNORECASE,
)


def without_reasoning(reply: str) -> str:
    """The reply less its `<think>`-style blocks. A block that is never closed runs to the end."""
    if "<" not in reply and "[" not in reply and "◁" not in reply:
        return reply.strip()
    kept: list[str] = []
    start, inside = 0, False
    for mark in _MARK.finditer(reply):
        if mark["open"]:
            if not inside:
                kept.append(reply[start : mark.start()])
            inside = True
        else:
            # Many chat templates put the opening tag in the prompt, so a lone closing tag ends a block too.
            if not inside:
                kept.clear()
            start, inside = mark.end(), False
    if not inside:
        kept.append(reply[start:])
    return "\n".join(part for part in map(str.strip, kept) if part)
