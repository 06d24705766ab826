"""Reads one reply: first the forms that need no words and so hold in any language, then its sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from medqa_pipeline.core.replies import without_reasoning
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.reader.claims import Claim, Stance, find_claims
from medqa_pipeline.grading.reader.decision import decide
from medqa_pipeline.grading.reader.labels import is_run
from medqa_pipeline.grading.reader.markup import Prose, answer_part, json_answer, json_fields, passage, plain
from medqa_pipeline.grading.reader.mentions import find_mentions, option_words
from medqa_pipeline.grading.reader.phrases import Lexicon, language_to_read, lexicon
from medqa_pipeline.grading.reader.resemblance import Resemblance

_BRIEF = 30
_BARE = re.compile(r"((?:(?:Final a|A)nswer:|ANSWER:|The (?:correct )?answer is) )?[(*]{0,3}([A-Za-z])[)*]{0,3}\.?")
_AROUND = " \n\"'()[]<>|.。!✅"
_LETTERS = re.compile(r"[A-Z](?:[ ,;&]{0,4}[A-Z]){0,9}|[a-z]")
_LETTER_AND_TEXT = re.compile(r"([A-Za-z]) {0,4}[.):\]-][ .]*+(.+)")
_BOX = re.compile(r"\\boxed ?\{((?:[^{}]|\{[^{}]{0,300}\}){1,300})\}|<answer>([^<]{1,300})</answer>", re.IGNORECASE)
_LABEL = r"[ >\[\"•-]*+([^\W\d][^:.。!?,\[\]\"]{0,40}+)"
_LABELLED = re.compile(rf"{_LABEL}(?:\"? *+:|\] *+:?)(.*\w.*)")
_HAS_LABEL = re.compile(r"[:：\]】\n]")
_HEADING = re.compile(rf"{_LABEL}(?:\]|\]?:)")
_HEADING_MARK = re.compile(r"^(?:#{1,6} ([^\n:：]{2,40})|\*\*([^\n:：*]{2,40})\*\* *)$(?=\s+\S)", re.MULTILINE)
_NUMBER = re.compile(r"\A[ (\[]*+(10|[1-9])(?![0-9]|[.,][0-9])")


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
    """Return the option that a reply commits to.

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
        field = _only_lettered_field(raw, options, lexicon(language))
    elif reading := _read_commonest(field or " ", options, truncated=False):
        return Reading(reading.choice, "json_field", passage(field))
    prose = Prose.of(raw if field is None else field, lexicon(language))
    if language in LANGUAGES:
        reading = _read_words(prose, options, question, truncated=truncated and field is None, numbered=numbered)
    else:
        reading = _read_without_words(prose, options, truncated=truncated and field is None, numbered=numbered)
    return Reading(reading.choice, "json_field", passage(field)) if field and reading.choice else reading


def _read_commonest(raw: str, options: Sequence[str], *, truncated: bool) -> Reading | None:
    """Read "C", "Answer: C" and "C. Sarcoidosis", without the cost of the other rules."""
    match = _BARE.fullmatch(raw)
    letter = match[2].upper() if match else raw[0]
    if not 0 <= (index := ord(letter) - ord("A")) < min(len(options), 26):
        return None
    if match:
        return Reading(letter, "stated" if match[1] else "bare_letter", raw)
    as_shown = not truncated and raw[1:3] == ". " and raw[3:].strip(" .") == options[index].strip(" .")
    return Reading(letter, "leading", passage(raw)) if as_shown else None


def _read_without_words(reply: Prose, options: Sequence[str], *, truncated: bool, numbered: bool) -> Reading:
    """Read only a bare answer or a labelled last line. In an unsupported language, any sentence could be a denial."""
    label, content = _final_line(reply.raw) or ("", "")
    for rule, text in (
        ("bare_letter", reply.raw),
        ("labelled_line", "" if reply.words.doubt.within(label) else content),
        ("stated", _last_box(reply.raw)),
        ("last_line", "" if truncated else _last_paragraph(reply.raw)),
    ):
        if choice := _choice_in(text, options, numbered=numbered):
            return Reading(choice, rule, passage(text))
    return Reading(None, "cut_off" if truncated else "unsupported_language", passage(reply.raw))


def _read_words(reply: Prose, options: Sequence[str], question: str, *, truncated: bool, numbered: bool) -> Reading:
    words = reply.words
    is_brief = len(reply.raw) < _BRIEF and not truncated
    if is_brief and (choice := _letters_in(reply.text, options, numbered=numbered)):
        return Reading(choice, "bare_letter", reply.raw)
    label, content = _final_line(reply.raw) or ("", "")
    labelled = _letters_in(content, options, numbered=numbered)
    if labelled and words.answer.forwards.fullmatch(label):
        return Reading(labelled, "stated", passage(reply.raw.rpartition("\n")[2]))

    claims = find_claims(reply, find_mentions(reply, options, numbered=numbered))
    claims = [claim for claim in claims if not (_is_echo(claim, reply.lower, len(options)) or _is_stray(claim))]
    rule, pick, stands = decide(reply, claims, question, truncated=truncated)
    if not truncated and rule not in ("stated", "leading", "corrected"):
        last = _last_paragraph(reply.raw)
        if len(last.strip(" *.()")) == 1 and (choice := _letters_in(plain(last), options, numbered=numbered)):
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
    """Return whether a letter is beyond the options and not given as the answer, and so names something else."""
    return claim.mention.flaw == "no_such_option" and claim.stance not in (Stance.STATED, Stance.LEADING)


def _is_echo(claim: Claim, lower: str, option_count: int) -> bool:
    """Return whether the claim only repeats the question, by naming every option in a row."""
    mention = claim.mention
    if mention.flaw or not len(mention.letters) >= option_count > 1:
        return False
    return claim.stance is not Stance.STATED or "\n" in lower[mention.start : mention.end]


def _letters_in(text: str, options: Sequence[str], *, numbered: bool = False) -> str | None:
    """Return the choice in a plain text that is nothing but letters, or a letter with its option's text."""
    if not text:
        return None
    if numbered:
        text = _NUMBER.sub(lambda number: ascii_uppercase[int(number[1]) - 1], text)
    body, labels = text.strip(_AROUND), ascii_uppercase[: len(options)]
    if _LETTERS.fullmatch(body):
        letters = re.sub("[^A-Z]", "", body.upper())
        valid = is_run(letters, options) if len(letters) > 1 else letters in labels
        # Where an option reads "A, B", that is its text.
        is_text = len(letters) > 1 and option_words(body) in map(option_words, options)
        return ",".join(letters) if valid and not is_text else None
    if (match := _LETTER_AND_TEXT.fullmatch(text.lstrip(_AROUND).rstrip())) and (letter := match[1].upper()) in labels:
        return letter if option_words(match[2]) == option_words(options[labels.index(letter)]) else None
    return None


def _choice_in(raw: str, options: Sequence[str], *, numbered: bool) -> str | None:
    """Return the choice in a text that is only letters, or else is one option's whole text."""
    text = plain(raw).strip().removeprefix("answer:")
    written = option_words(text)
    named = [
        letter for letter, option in zip(ascii_uppercase, options, strict=False) if option_words(option) == written
    ]
    return _letters_in(text, options, numbered=numbered) or (named[0] if written and len(named) == 1 else None)


def _final_line(raw: str) -> tuple[str, str] | None:
    """Return the label and the content of a last line such as "Answer: C".

    The label may be a heading on the line above.
    """
    if not _HAS_LABEL.search(raw, max(0, len(raw) - 600)):
        return None
    # A heading's mark says what a colon does.
    tail = _HEADING_MARK.sub(r"\1\2:", raw[-600:])
    lines = [line for line in map(str.strip, plain(tail).split("\n")) if line]
    if match := _LABELLED.fullmatch(lines[-1] if lines else ""):
        # "Wrong: A" under "Right: B" is one entry of a list.
        above = _LABELLED.fullmatch(lines[-2]) if len(lines) > 1 else None
        is_entry = above and _LETTERS.fullmatch(above[2].strip(_AROUND)) and above[2].strip() != match[2].strip()
        return None if is_entry else (match[1].strip().lower(), match[2])
    if len(lines) > 1 and (match := _HEADING.fullmatch(lines[-2])):
        return match[1].strip().lower(), lines[-1]
    return None


def _last_paragraph(raw: str) -> str:
    """Return a reply's last paragraph, unless the one before introduces it or is just as short, as in a list."""
    before, _, last = raw[-300:].replace("\r", "").rpartition("\n\n")
    above = plain(before).rstrip().rpartition("\n")[2]
    return last if len(above.strip(_AROUND)) > 2 and not above.endswith(":") else ""


def _last_box(raw: str) -> str:
    boxes = _BOX.findall(raw)
    return "".join(boxes[-1]) if boxes else ""


def _only_lettered_field(raw: str, options: Sequence[str], words: Lexicon) -> str | None:
    """Return the value of the one field of a JSON object that holds a letter, whatever the field is called."""
    if "{" not in raw[:12]:
        return None
    fields = [(name, value) for name, value in json_fields(raw).items() if isinstance(value, str)]
    lettered = [(name, value) for name, value in fields if _letters_in(plain(value), options)]
    return lettered[0][1] if len(lettered) == 1 and not words.doubt.within(plain(lettered[0][0]).lower()) else None
