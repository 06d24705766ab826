"""Named, versioned prompts, and users' own templates. A released prompt's words never change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from medqa_pipeline.core.items import LETTERS, Question

PLACEHOLDERS = ("question", "options", "passages", "language")
_PLACEHOLDER_OR_BRACE = re.compile(r"(\{(?:" + "|".join(PLACEHOLDERS) + r")\})|[{}]")


@dataclass(frozen=True)
class Template:
    """The wording for a question with options, and for one without."""

    name: str
    choice: str
    open: str

    def render(self, question: Question, passages: Sequence[str] = ()) -> str:
        wording = self.choice if question.options else self.open
        if passages and "{passages}" not in wording:
            wording = "These passages may help.\n\n{passages}\n\n" + wording
        return _as_format(wording).format(
            question=question.text,
            options=list_options(question.options),
            passages="\n\n".join([f"[{n}] {passage}" for n, passage in enumerate(passages, 1)]),
            language=question.language,
        )


@cache
def _as_format(wording: str) -> str:
    """Braces that are no placeholder's, as in a JSON example, stay as written."""
    return _PLACEHOLDER_OR_BRACE.sub(lambda match: match[1] or match[0] * 2, wording)


def list_options(options: Sequence[str]) -> str:
    return "\n".join([f"{letter}. {text}" for letter, text in zip(LETTERS, options, strict=False)])


_SHORT_ANSWER = "Question: {question}\nAnswer with a single word, a short phrase, or a number with its unit."

NAMED = {
    template.name: template
    for template in (
        Template(
            "letter-v1",
            "Question: {question}\nOptions:\n{options}\nAnswer with the letter of the correct option.",
            _SHORT_ANSWER,
        ),
        Template(
            "reasoning-v1",
            "Question: {question}\nOptions:\n{options}\n"
            'Think it through, then end with a line of the form "Answer: X", where X is the letter of your choice.',
            'Question: {question}\nThink it through, then end with a line that begins "Answer:" and holds '
            "a single word, a short phrase, or a number with its unit.",
        ),
        # The WorldMedQA-V authors' wording, to the trailing space, in English for every language.
        Template(
            "worldmedqa-v1",
            "Question: {question}\nOptions:\n{options}\nPlease select the correct answer from the options above. \n",
            _SHORT_ANSWER,
        ),
        # lm-evaluation-harness's context, after which each option is scored as a continuation.
        Template("continuation-v1", "Question: {question}\nAnswer:", "Question: {question}\nAnswer:"),
    )
}


def template_for(prompt: str) -> Template:
    """The prompt of that name, or else the user's own wording."""
    return NAMED.get(prompt) or Template("custom", prompt, prompt)
