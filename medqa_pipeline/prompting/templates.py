"""Named, versioned prompts, and users' own templates. A released prompt's words never change."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.core.items import LETTERS, Question

# Model-written translations of letter-v1: the two headings, then the request for a letter and for a short answer.
TRANSLATIONS = {
    "ar": (
        "السؤال: ",
        "الخيارات:",
        "أجب بحرف الخيار الصحيح.",
        "أجب بكلمة واحدة أو عبارة قصيرة أو رقم مع وحدته.",
    ),
    "de": (
        "Frage: ",
        "Antwortmöglichkeiten:",
        "Antworte mit dem Buchstaben der richtigen Antwort.",
        "Antworte mit einem einzigen Wort, einer kurzen Wendung oder einer Zahl mit ihrer Einheit.",
    ),
    "es": (
        "Pregunta: ",
        "Opciones:",
        "Responde con la letra de la opción correcta.",
        "Responde con una sola palabra, una frase breve o un número con su unidad.",
    ),
    "fr": (
        "Question : ",
        "Propositions :",
        "Réponds par la lettre de la proposition correcte.",
        "Réponds par un seul mot, une courte expression ou un nombre avec son unité.",
    ),
    "he": (
        "שאלה: ",
        "אפשרויות:",
        "ענה באות של האפשרות הנכונה.",
        "ענה במילה אחת, בביטוי קצר או במספר עם יחידת המידה שלו.",
    ),
    "ja": (
        "問題：",
        "選択肢：",
        "正しい選択肢のアルファベットで答えてください。",
        "一語、短い語句、または単位付きの数値で答えてください。",
    ),
    "ko": (
        "질문: ",
        "선택지:",
        "정답인 선택지의 알파벳으로 답하십시오.",
        "한 단어, 짧은 구 또는 단위를 포함한 숫자로 답하십시오.",
    ),
    "pt": (
        "Pergunta: ",
        "Opções:",
        "Responda com a letra da opção correta.",
        "Responda com uma única palavra, uma frase curta ou um número com a sua unidade.",
    ),
    "zh": (
        "问题：",
        "选项：",
        "请用正确选项的字母作答。",
        "请用一个词、一个短语或带单位的数字作答。",
    ),
}


PLACEHOLDERS = ("question", "context", "options", "passages", "language")
OTHER_LANGUAGES = "default"
_PLACEHOLDER_OR_BRACE = re.compile(r"(\{(?:" + "|".join(PLACEHOLDERS) + r")\})|[{}]")
_WITH_OPTIONS = "Question: {question}\nOptions:\n{options}\n"
_SHORT_ANSWER = "Question: {question}\nAnswer with a single word, a short phrase, or a number with its unit."


@dataclass(frozen=True)
class Template:
    """The wording for a question with options, and for one without. `answer` is how an example's answer is written.

    One with `languages` leaves the wording to those, and its own `choice` and `open` only list theirs. One that `judges`
    is a judge's prompt, and puts a question's text as the criterion for its last turn.
    """

    name: str
    choice: str
    open: str
    answer: str = "{}"
    languages: Mapping[str, "Template"] = field(default_factory=dict)
    judges: bool = False

    @classmethod
    def by_language(cls, name: str, languages: Mapping[str, "Template"]) -> "Template":
        each = sorted(languages.items())
        choice = "\n\n".join(f"[{code}]\n{own.choice}" for code, own in each)
        return cls(name, choice, "\n\n".join(f"[{code}]\n{own.open}" for code, own in each), languages=languages)

    def in_language(self, language: str) -> "Template":
        if not self.languages:
            return self
        if own := self.languages.get(language) or self.languages.get(OTHER_LANGUAGES):
            return own.in_language(language)
        others = self.name if self.name != "custom" else "..."
        raise ConfigError(
            f"some questions are in the language {language}, and the prompt has only {', '.join(self.languages)}\n"
            f'  Give it a wording, as in prompt = {{ {language} = "...", {OTHER_LANGUAGES} = "{others}" }}.'
        )

    def render(self, question: Question, passages: Sequence[str] = ()) -> str:
        own = self.in_language(question.language)
        wording = own.choice if question.options else own.open
        return _as_format(wording, bool(question.context), bool(passages)).format(
            question=question.text,
            context=question.context,
            options=list_options(question.options),
            passages="\n\n".join([f"[{n}] {passage}" for n, passage in enumerate(passages, 1)]),
            language=question.language,
        )


@cache
def _as_format(wording: str, has_context: bool, has_passages: bool) -> str:
    """Return the wording as a format string, with a place for any context and passages.

    Other braces stay as written.
    """
    if has_context and "{context}" not in wording:
        line = wording.rfind("\n", 0, wording.index("{question}")) + 1
        wording = wording[:line] + "{context}\n\n" + wording[line:]
    if has_passages and "{passages}" not in wording:
        wording = "These passages may help.\n\n{passages}\n\n" + wording
    return _PLACEHOLDER_OR_BRACE.sub(lambda match: match[1] or match[0] * 2, wording)


def list_options(options: Sequence[str]) -> str:
    return "\n".join([f"{letter}. {text}" for letter, text in zip(LETTERS, options, strict=False)])


_LETTER = Template("letter-v1", _WITH_OPTIONS + "Answer with the letter of the correct option.", _SHORT_ANSWER)


def _translated(question: str, options: str, letter: str, short: str) -> Template:
    put = question + "{question}\n"
    return Template("native-v1", f"{put}{options}\n{{options}}\n{letter}", put + short)


NAMED = {
    template.name: template
    for template in (
        _LETTER,
        Template(
            "letters-v1",
            _WITH_OPTIONS + "One or more options may be correct. "
            "Answer with the letter of each correct option, separated by commas.",
            _SHORT_ANSWER,
        ),
        Template(
            "sentence-v1",
            _LETTER.choice,
            "Question: {question}\nAnswer briefly but completely, in one or more sentences if the question needs them.",
        ),
        Template(
            "number-v1", _LETTER.choice, "Question: {question}\nAnswer with a number, and its unit if it has one."
        ),
        Template.by_language(
            "native-v1", {"en": _LETTER} | {code: _translated(*words) for code, words in TRANSLATIONS.items()}
        ),
        Template(
            "reasoning-v1",
            _WITH_OPTIONS
            + 'Think it through, then end with a line of the form "Answer: X", where X is the letter of your choice.',
            'Question: {question}\nThink it through, then end with a line that begins "Answer:" and holds '
            "a single word, a short phrase, or a number with its unit.",
            answer="Answer: {}",
        ),
        # The WorldMedQA-V authors' wording, to the trailing space, in English for every language.
        Template(
            "worldmedqa-v1",
            _WITH_OPTIONS + "Please select the correct answer from the options above. \n",
            _SHORT_ANSWER,
        ),
        # lm-evaluation-harness's context, after which each option is scored as a continuation.
        Template("continuation-v1", "Question: {question}\nAnswer:", "Question: {question}\nAnswer:"),
    )
}


def ranked(default: Template, length: int) -> Template:
    """Return the prompt that asks for a list of diagnoses, and words questions with options as `default` does."""
    return Template(
        "ranked-v1",
        default.choice if not default.languages else _LETTER.choice,
        f"Question: {{question}}\nList the {length} likeliest diagnoses, the likeliest first. "
        f"Number them from 1 to {length}, and write one name on each line, with no explanation.",
        answer=default.answer,
    )


def template_for(prompt: str | dict[str, str]) -> Template:
    """Return the named prompt, or else the user's own wording, or a table of those by language."""
    if isinstance(prompt, dict):
        return Template.by_language("custom", {code: template_for(own) for code, own in prompt.items()})
    return NAMED.get(prompt) or Template("custom", prompt, prompt)
