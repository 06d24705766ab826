"""Reading one reply: first the forms that need no words, then its sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from medqa_pipeline.core.reasoning import without_reasoning
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.reader import wordless
from medqa_pipeline.grading.reader.claims import Claim, find_claims
from medqa_pipeline.grading.reader.decision import decide
from medqa_pipeline.grading.reader.markup import Prose, json_answer, passage, plain
from medqa_pipeline.grading.reader.mentions import find_mentions
from medqa_pipeline.grading.reader.phrases import language_to_read, lexicon
from medqa_pipeline.grading.reader.resemblance import Resemblance
from medqa_pipeline.grading.reader.stances import Stance
from medqa_pipeline.grading.reader.trimming import answer_part

_BRIEF = 30
_BARE = re.compile(r"((?:(?:Final a|A)nswer:|ANSWER:|The (?:correct )?answer is) )?[(*]{0,3}([A-Za-z])[)*]{0,3}\.?")


@dataclass(frozen=True)
class Reading:
    """`choice` is a letter, or several such as "A,C". `rule` says what decided, or why there is no choice."""

    choice: str | None
    rule: str
    passage: str


def read_choice(
    reply: str,
    options: Sequence[str],
    question: str = "",
    *,
    truncated: bool = False,
    language: str = "en",
    numbered: bool = False,
) -> Reading:
    """The option that a reply commits to.

    `truncated` says that the token limit ended the reply, and `numbered` that the options were shown as 1, 2, 3.
    `language` is the question's.
    """
    whole = without_reasoning(reply)
    if not whole:
        return Reading(None, "only_reasoning" if reply.strip() else "empty", "")
    if reading := _read_commonest(whole, options, truncated=truncated):
        return reading
    language = language_to_read(language, question, whole)
    raw = answer_part(whole, question, options, language)
    if not raw:
        return Reading(None, "cut_off" if truncated else "only_prompt", passage(whole))
    # What the token limit cut off may be only an invented question.
    truncated = truncated and whole.endswith(raw[-100:])
    field = json_answer(raw, language)
    if field is None:
        field = wordless.only_lettered_field(raw, options, lexicon(language))
    elif reading := _read_commonest(field or " ", options, truncated=False):
        return Reading(reading.choice, "json_field", passage(field))
    prose = Prose.of(raw if field is None else field, lexicon(language))
    if language in LANGUAGES:
        reading = _read_words(prose, options, question, truncated=truncated and field is None, numbered=numbered)
    else:
        reading = _read_without_words(prose, options, truncated=truncated and field is None, numbered=numbered)
    return Reading(reading.choice, "json_field", passage(field)) if field and reading.choice else reading


def _read_commonest(raw: str, options: Sequence[str], *, truncated: bool) -> Reading | None:
    """ "C", "Answer: C" and "C. Sarcoidosis", without the cost of the other rules."""
    match = _BARE.fullmatch(raw)
    letter = match[2].upper() if match else raw[0]
    if not 0 <= (index := ord(letter) - ord("A")) < min(len(options), 26):
        return None
    if match:
        return Reading(letter, "stated" if match[1] else "bare_letter", raw)
    as_shown = not truncated and raw[1:3] == ". " and raw[3:].strip(" .") == options[index].strip(" .")
    return Reading(letter, "leading", passage(raw)) if as_shown else None


def _read_without_words(reply: Prose, options: Sequence[str], *, truncated: bool, numbered: bool) -> Reading:
    """In a language that we lack, any sentence could be a denial."""
    label, content = wordless.final_line(reply.raw) or ("", "")
    for rule, text in (
        ("bare_letter", reply.raw),
        ("labelled_line", "" if reply.words.doubt.within(label) else content),
        ("stated", wordless.last_box(reply.raw)),
        ("last_line", "" if truncated else wordless.last_paragraph(reply.raw)),
    ):
        if choice := wordless.choice_in(text, options, numbered=numbered):
            return Reading(choice, rule, passage(text))
    return Reading(None, "cut_off" if truncated else "unsupported_language", passage(reply.raw))


def _read_words(reply: Prose, options: Sequence[str], question: str, *, truncated: bool, numbered: bool) -> Reading:
    words = reply.words
    is_brief = len(reply.raw) < _BRIEF and not truncated
    if is_brief and (choice := wordless.letters_in(reply.text, options, numbered=numbered)):
        return Reading(choice, "bare_letter", reply.raw)
    label, content = wordless.final_line(reply.raw) or ("", "")
    labelled = wordless.letters_in(content, options, numbered=numbered)
    if labelled and words.answer.forwards.fullmatch(label):
        return Reading(labelled, "stated", passage(reply.raw.rpartition("\n")[2]))

    claims = find_claims(reply, find_mentions(reply, options, numbered=numbered))
    claims = [claim for claim in claims if not (_is_echo(claim, reply.lower, len(options)) or _is_stray(claim))]
    rule, pick, stands = decide(reply, claims, question, truncated=truncated)
    if not truncated and rule not in ("stated", "leading", "corrected"):
        last = wordless.last_paragraph(reply.raw)
        if len(last.strip(" *.()")) == 1 and (choice := wordless.letters_in(plain(last), options, numbered=numbered)):
            return Reading(choice, "last_line", last.strip())
    if pick:
        choice = ",".join(sorted(pick.mention.letters)) if stands else None
        return Reading(choice, rule, passage(reply.raw, pick.start, pick.end))
    if truncated:
        return Reading(None, "cut_off", passage(reply.raw))
    if rule != "conditional":
        if labelled and not (words.doubt.within(label) or words["condition names_letter"].within(label)):
            return Reading(labelled, "labelled_line", passage(reply.raw.rpartition("\n")[2]))
        if any(options) and (like := Resemblance(reply, options, question).pick()):
            return Reading(like.letter, like.rule, passage(reply.raw, like.start, like.end))
    return Reading(None, rule, passage(reply.raw))


def _is_stray(claim: Claim) -> bool:
    """A letter beyond the options is some other thing's name, unless it is given as the answer."""
    return claim.mention.flaw == "no_such_option" and claim.stance not in (Stance.STATED, Stance.LEADING)


def _is_echo(claim: Claim, lower: str, option_count: int) -> bool:
    """Naming every option in a row repeats the question, unless they are stated to be the answer."""
    mention = claim.mention
    if mention.flaw or not len(mention.letters) >= option_count > 1:
        return False
    return claim.stance is not Stance.STATED or "\n" in lower[mention.start : mention.end]
