"""The stance that the words before a mention, or those after it, take towards it."""

import re
from enum import Enum

from medqa_pipeline.grading.reader.mentions import Mention
from medqa_pipeline.grading.reader.phrases import Lexicon

_SENTENCE_END = re.compile(r"[.!?;](?= |\Z|[^\x00-\xff]|\")|[。\n]")
_SENTENCE_START = re.compile(r"(?: |\A)[.!?;](?!sv |\w\.\w |\w )|[。\n]")  # read backwards
_GLOSS = re.compile(r"[ )\]\"]*+(?:\([^()\n]{1,150}\))?[ )\]\"]*+")
_LAST_PART = re.compile(r"[:—]| - |\|(?= *\w)")


class Stance(Enum):
    STATED = "the answer is C"
    LEADING = "C, as the reply's first words"
    PREFERRED = "the most likely cause is C"
    ALONE = "C, on a line of its own"
    NAMED = "it is C"
    RIGHT = "C is true"
    WRONG = "C is false"
    REJECTED = "not C"
    ASIDE = "C is tempting"
    NEUTRAL = "C"


AGAINST = (Stance.WRONG, Stance.REJECTED, Stance.ASIDE)


def last_sentence(text: str) -> str:
    start = _SENTENCE_START.search(text[::-1])
    return text[len(text) - start.start() :] if start else text


def first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text)
    return text[: end.end()] if end else text


def literal(words: Lexicon, text: str) -> str:
    return words.idiom.forwards.sub(" ", text)


def last_clause(words: Lexicon, cue: str) -> str:
    return words.new_clause.after_last(literal(words, cue.rpartition(",")[2]))


def is_conditional(words: Lexicon, text: str) -> bool:
    return words.condition.within(text) and words.condition.within(literal(words, text))


def stance_before(words: Lexicon, mention: Mention, cue: str, glue: str, *, closed: bool) -> Stance:
    """`cue` is the sentence so far, less the `glue` of small words and marks that joins it to the mention."""
    if words.negation.ends(cue) and "," not in glue and "\n" not in glue.partition(":")[0] and "-" not in glue:
        return Stance.REJECTED
    if glue.startswith(",") and words.rethink.ends(f"{cue},"):
        return Stance.NEUTRAL
    if mention.by_letter and closed and words.therefore.ends(cue) and not words.link.within(glue):
        return Stance.PREFERRED
    chosen = words.choose.ends(cue) or words.choose.ends(cue + glue.rstrip(" :(")[:8].rstrip())
    direct = words.answer.ends(cue)
    linked = ":" in glue or "=" in glue or "→" in glue or words.link.within(glue)
    if not (linked or chosen or (direct and closed)) or not (mention.by_letter or closed):
        return Stance.NEUTRAL
    sentence = literal(words, cue + glue)
    clause = last_clause(words, cue) + glue
    if words.disown.within(clause) or (words.disown.begins(cue.lstrip()) and is_conditional(words, cue)):
        return Stance.NEUTRAL
    if direct:
        # In "unlike the other options the best answer is", only "best" describes the answer.
        clause = words.article.after_last(last_clause(words, cue)) + glue
    if words.distant.within(clause):
        return Stance.NEUTRAL
    if chosen:
        return Stance.REJECTED if words.negation.within(clause) else Stance.PREFERRED
    if words.wrong.within(clause):
        return Stance.WRONG
    if direct or (mention.by_letter and words.answer.within(sentence)):
        return Stance.STATED
    if words.best.within(sentence):
        return Stance.PREFERRED
    if words.right.within(sentence):
        return Stance.RIGHT
    if mention.by_letter and words.therefore.within(sentence):
        return Stance.PREFERRED
    return Stance.NAMED if mention.by_letter and closed and words.link.within(glue) else Stance.NEUTRAL


def stance_after(words: Lexicon, mention: Mention, after: str, *, heads_line: bool) -> Stance:
    """The first verdict that follows: "C is the best", or in a list, "C. Sarcoidosis: correct"."""
    gloss = _GLOSS.match(after)
    after = after[gloss.end() :] if gloss else after
    if words.negation_after.begins(after.lstrip('。" ')):
        return Stance.REJECTED
    labelled = mention.by_letter and not mention.by_text and after[:1] == "."
    if heads_line or labelled:
        after = after.lstrip(' .。":—-\n' if heads_line else ' ."')
    elif not words.link.begins(after) and not words.verdict.begins(after):
        return Stance.NEUTRAL
    clause = literal(words, first_sentence(after))
    if labelled and not heads_line:
        # What follows "C." is the option's text in other words, or else a new sentence about something else.
        verb = words.link.forwards.search(clause)
        if not verb:
            return Stance.NEUTRAL
        clause = clause[verb.start() :]
    verdict = words.verdict.forwards.search(clause)
    if not verdict or words.subject.strip_start(_LAST_PART.split(clause[: verdict.start()])[-1]):
        return Stance.NEUTRAL
    rest = clause[verdict.start() : verdict.start() + 40]
    if words.wrong.begins(rest):
        # "C is not the answer" rejects C whatever the question asks for.
        return Stance.REJECTED if words.answer.within(rest) else Stance.WRONG
    if words.distant.begins(rest):
        return Stance.ASIDE if words.aside.begins(rest) else Stance.NEUTRAL
    predicated = words.link.within(clause[: verdict.start()]) or words.right.within(rest)
    if predicated and mention.by_letter and words.answer.within(rest) and not words.wrong.within(rest):
        return Stance.STATED
    if words.best.begins(rest):
        return Stance.WRONG if words.wrong.within(rest[:20]) else Stance.PREFERRED
    return Stance.RIGHT if words.right.begins(rest) else Stance.NEUTRAL
