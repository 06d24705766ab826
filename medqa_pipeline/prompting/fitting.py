"""Fitting the default prompt to a benchmark's keys. All its questions get one wording, so none hints at its own key."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from medqa_pipeline.core.items import ChoiceKey, Key, NumberKey, RubricKey, TextKey
from medqa_pipeline.core.steps import Check
from medqa_pipeline.grading.quantities import split_quantity
from medqa_pipeline.grading.units import read_unit
from medqa_pipeline.prompting.templates import NAMED, Template

# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u3040-\u30ff\u3400-\u9fff]+")
_LONGEST_PHRASE = 7
_SHORTEST_SENTENCE = 5
# Benchmarks of short answers, such as VQA-RAD, have a few long keys too.
_SHARE_OF_SENTENCES = 0.1
_CONVERSATION = Template("conversation-v1", "{question}", "{question}")


class KeyKinds(NamedTuple):
    """Whether any key has several letters, and whether the open keys include sentences, are all numbers or are rubrics."""

    several_letters: bool
    sentences: bool
    only_numbers: bool
    rubrics: bool = False


def kinds_of(keys: Iterable[Key]) -> KeyKinds:
    several_letters, open_keys, sentences, numbers = False, 0, 0, 0
    for key in keys:
        if isinstance(key, RubricKey):  # No benchmark has other keys beside them.
            return KeyKinds(False, False, False, rubrics=True)
        if isinstance(key, ChoiceKey):
            several_letters |= "," in key.text
            continue
        answers = (key.text, *key.accepted) if isinstance(key, TextKey) else ()
        open_keys += 1
        sentences += bool(answers) and all(map(_is_sentence, answers))
        numbers += isinstance(key, NumberKey) or any(map(_is_quantity, answers))
    return KeyKinds(several_letters, sentences >= open_keys * _SHARE_OF_SENTENCES > 0, numbers == open_keys > 0)


def _is_sentence(text: str) -> bool:
    words = len(_WORD.findall(text))
    return words > _LONGEST_PHRASE or (words >= _SHORTEST_SENTENCE and text.endswith((".", "。")))


def _is_quantity(text: str) -> bool:
    number, unit = split_quantity(text.lower()) or ("", "")
    return bool(number) and read_unit(unit)[1] == len(unit)


def fitted(default: Template, kinds: KeyKinds) -> Template:
    """Replace the wording that does not suit these keys. The name lists the prompts that the result is made of."""
    if kinds.rubrics:
        return without_answer_format(default)
    names = []
    if kinds.several_letters:
        names.append("letters-v1")
        default = replace(default, choice=NAMED["letters-v1"].choice)
    if kinds.sentences or kinds.only_numbers:
        names.append("sentence-v1" if kinds.sentences else "number-v1")
        default = replace(default, open=NAMED[names[-1]].open)
    return replace(default, name="+".join(names) or default.name)


def without_answer_format(template: Template) -> Template:
    """Return the prompt for a rubric, which grades a free reply. Named prompts are answer formats, so none applies."""
    return _CONVERSATION if template.name != "custom" or "{options}" in template.open else template


def fittings(default: Template) -> list[Template]:
    """Return every wording that the default prompt can be fitted to."""
    return [fitted(default, KeyKinds(*kinds)) for kinds in product((False, True), repeat=len(KeyKinds._fields))]


def misfit_warning(prompt: str, kinds: KeyKinds) -> Check | None:
    """Return a warning if a named prompt rules out these keys. A user's own wording is not checked."""
    names = prompt.split("+")
    if kinds.several_letters and not {"custom", "letters-v1"} & set(names):
        fault = "allows one option, and some keys have several"
    elif kinds.sentences and not {"custom", "sentence-v1", "ranked-v1", "continuation-v1"} & set(names):
        fault = "asks for a short phrase, and some keys are sentences"
    else:
        return None
    remedy = "Run the model without `prompt` and `method`, or write a template that allows them."
    return Check("replies", "prompt_fits_keys", "warning", False, f"Its prompt {prompt} {fault}. {remedy}")
