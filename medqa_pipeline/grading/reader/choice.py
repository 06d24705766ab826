"""The rules that turn what a reply says about the options into one choice, or none. The first that applies decides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from medqa_pipeline.core.reasoning import without_reasoning
from medqa_pipeline.grading.reader.claims import Claim, Stance, find_claims
from medqa_pipeline.grading.reader.markup import json_answer, passage, plain
from medqa_pipeline.grading.reader.mentions import find_mentions, option_words
from medqa_pipeline.grading.reader.phrases import Lexicon, lexicon

_BARE = re.compile(r"((?:(?:Final a|A)nswer:|ANSWER:|The (?:correct )?answer is) )?([A-Z]{1,10}|[a-z])\.?")
_SENTENCES = re.compile(r"[.!](?= )|[。\n]|(?<=\?)|(?<=どれか)")
# A base model often goes on to invent the next question and answer that too.
_NEXT_QUESTION = re.compile(r"\n *+(?:question|q|pregunta|pergunta|questão|問題|שאלה)(?: ?\d{1,3})? ?:")
_SHORT_REPLY = 200
_FAVOURED = (Stance.PREFERRED, Stance.ALONE)
_AGAINST = (Stance.WRONG, Stance.REJECTED)


@dataclass(frozen=True)
class Reading:
    """`choice` is a letter, or several such as "A,C". `rule` says what decided, or why there is no choice."""

    choice: str | None
    rule: str
    passage: str


def read_choice(
    reply: str, options: Sequence[str], question: str = "", *, truncated: bool = False, language: str = "en"
) -> Reading:
    """The option that a reply commits to. `truncated`: the token limit ended it. `language` is the question's."""
    raw = without_reasoning(reply)
    if not raw:
        return Reading(None, "only_reasoning" if reply.strip() else "empty", "")
    if reading := _read_bare(raw, options):
        return reading
    if not truncated and _is_option_as_shown(raw, options):
        return Reading(raw[0], "leading", passage(raw))
    words = lexicon(language)
    if (field := json_answer(raw, language)) is not None:
        reading = _read_bare(field, options) or _read_prose(words, field, options, question, truncated=False)
        return Reading(reading.choice, "json_field" if reading.choice else reading.rule, passage(field))
    return _read_prose(words, raw, options, question, truncated=truncated)


def _read_bare(raw: str, options: Sequence[str]) -> Reading | None:
    """The commonest replies, "C" and "Answer: C", without the cost of the other rules; also "AC" for two picks."""
    match = _BARE.fullmatch(raw)
    if not match:
        return None
    letters = match[2].upper()
    if ord(letters[-1]) - ord("A") >= len(options):
        return None
    if len(letters) > 1 and (
        list(letters) != sorted(set(letters)) or any(letters.lower() in option_words(text) for text in options)
    ):
        return None
    return Reading(",".join(letters), "stated" if match[1] else "bare_letter", raw)


def _is_option_as_shown(raw: str, options: Sequence[str]) -> bool:
    """The next commonest: "C. Sarcoidosis"."""
    index = ord(raw[0]) - ord("A")
    return 0 <= index < min(len(options), 26) and raw[1:3] == ". " and raw[3:].strip(" .") == options[index].strip(" .")


def _read_prose(words: Lexicon, raw: str, options: Sequence[str], question: str, *, truncated: bool) -> Reading:
    text = plain(raw)
    lower = text.lower()
    claims = find_claims(words, lower, find_mentions(words, raw, text, lower, options))
    claims = [claim for claim in claims if not _is_echo(claim, lower, len(options))]
    first = next((claim for claim in claims if claim.stance in (Stance.STATED, Stance.LEADING)), None)
    if first and (invented := _NEXT_QUESTION.search(lower, first.end - 1)):
        lower, truncated = lower[: invented.start()], False
        claims = [claim for claim in claims if claim.mention.end <= invented.start()]

    rule, claim = _decide(words, claims, lower, question)
    if claim is None:
        rule = "cut_off" if truncated else "declined" if rule == "no_pick" and words.decline.within(lower) else rule
        return Reading(None, rule, passage(raw))
    objection = claim.mention.flaw or _objection(words, rule, claim, claims, lower, question)
    if truncated and not objection and not _committed(words, rule, claim, lower):
        objection = "cut_off"
    choice = None if objection else ",".join(sorted(claim.mention.letters))
    return Reading(choice, objection or rule, passage(raw, claim.start, claim.end))


def _is_echo(claim: Claim, lower: str, option_count: int) -> bool:
    """Naming every option in a row repeats the question, unless they are stated to be the answer."""
    mention = claim.mention
    if mention.flaw or not len(mention.letters) >= option_count > 1:
        return False
    return claim.stance is not Stance.STATED or "\n" in lower[mention.start : mention.end]


def _decide(words: Lexicon, claims: list[Claim], lower: str, question: str) -> tuple[str, Claim | None]:
    firm = [claim for claim in claims if not claim.conditional]
    if pick := _pick(words, firm, lower, question):
        return pick
    # One supposition is a hedged pick. Two that lead to different options are no pick.
    supposed = [claim for claim in claims if claim.conditional]
    if pick := _pick(words, supposed, lower, question):
        return ("hedged", pick[1]) if _agree(supposed) else ("conditional", None)
    # A reply that gives one option its letter, and no other outside a list, has singled it out.
    standing = [claim for claim in claims if claim.stance not in _AGAINST]
    labelled = [claim for claim in standing if claim.mention.by_letter and not claim.listed]
    if labelled and _agree(labelled) and _is_singled_out(labelled[0]):
        return "singled_out", labelled[0]
    if len(lower) <= _SHORT_REPLY and standing and _agree(standing) and _is_plain_mention(words, standing[0], lower):
        return "only_option", standing[0]
    return "no_pick", None


def _pick(words: Lexicon, claims: list[Claim], lower: str, question: str) -> tuple[str, Claim] | None:
    by_stance: dict[Stance, list[Claim]] = {stance: [] for stance in Stance}
    for claim in claims:
        by_stance[claim.stance].append(claim)
    stated, leading = by_stance[Stance.STATED], by_stance[Stance.LEADING]
    if leading and leading[0].mention.flaw == "alternatives" and by_stance[Stance.PREFERRED]:
        leading = []  # "A or C, but I lean towards C."
    for rule, found in (
        ("stated", [claim for claim in stated if claim.concluding or not claim.tentative]),
        ("leading", leading),
        ("stated", stated),
    ):
        if found:
            return _corrected(found[-1], claims) or (rule, found[-1])

    # Where the question asks for the false option, calling one false picks it, and calling one true does not.
    verdicts, false = by_stance[Stance.RIGHT], by_stance[Stance.WRONG]
    if (
        false
        and _agree(false)
        and any(claim.cued for claim in false)
        and (not question or _asks_false(words, question))
    ):
        return "verdict", false[-1]
    # "C is correct", with nothing else said, is about the choice and not about the statement.
    if (
        (false or len(claims) > 1 or words.true.within(lower[:_SHORT_REPLY]))
        and (false or verdicts)
        and _asks_false(words, question)
    ):
        verdicts = false
    preferred = by_stance[Stance.PREFERRED] + by_stance[Stance.ALONE] + [each for each in verdicts if not each.listed]
    preferred.sort(key=lambda claim: claim.start)
    for candidates in (
        [claim for claim in preferred if claim.mention.by_letter and claim.concluding][-1:],
        [claim for claim in preferred if claim.mention.by_letter and not claim.listed and claim.stance in _FAVOURED],
        [claim for claim in preferred if claim.concluding][-1:],
        [claim for claim in preferred if claim.stance in _FAVOURED],
    ):
        if candidates and (correction := _corrected(candidates[0], claims)):
            return correction
        if candidates and _agree(candidates):
            return "preferred", candidates[-1]
    if verdicts and _agree(verdicts):
        return "verdict", verdicts[-1]
    return None


def _corrected(pick: Claim, claims: list[Claim]) -> tuple[str, Claim] | None:
    """A later pick after "wait" or "actually" replaces an earlier one, however briefly it is put."""
    later = [claim for claim in claims if claim.mention.start > pick.mention.start and not claim.listed]
    for claim in reversed(later):
        if claim.mention.by_letter and claim.rethinking:
            return "corrected", claim
    return None


def _agree(claims: list[Claim]) -> bool:
    return len({claim.mention.letters for claim in claims}) == 1


def _is_singled_out(claim: Claim) -> bool:
    named = claim.stance is Stance.NAMED or (claim.mention.by_text and claim.stance is Stance.NEUTRAL)
    return named and len(claim.mention.letters) == 1 and not (claim.doubted or claim.conditional)


def _is_plain_mention(words: Lexicon, claim: Claim, lower: str) -> bool:
    """Whether a short reply that names one option, such as "This patient has asthma", casts no doubt on it."""
    if claim.stance is not Stance.NEUTRAL or claim.doubted or claim.conditional or claim.listed:
        return False
    if len(claim.mention.letters) > 1 and not claim.mention.flaw:
        return False
    ends_sentence = lower[claim.mention.end :].lstrip(' ")]')[:1] in ("", ".", "。", "!", ",", "\n", "で")
    return ends_sentence and (claim.mention.by_letter or not words.decline.within(lower))


@lru_cache(maxsize=4096)
def _asks_false(words: Lexicon, question: str) -> bool:
    """Only the asking sentence counts: a case history is full of things that the patient does not have."""
    sentences = [sentence for sentence in _SENTENCES.split(plain(question).lower()) if sentence.strip()]
    asking = [sentence for sentence in sentences if sentence.endswith(("?", "どれか"))] or sentences
    return bool(asking) and words.asks_false.within(asking[-1])


def _objection(words: Lexicon, rule: str, pick: Claim, claims: list[Claim], lower: str, question: str) -> str:
    """Why a pick does not stand after all, if it does not."""
    if rule not in ("stated", "leading") and words.no_option.forwards.search(lower, pick.end):
        return "rejects_all"
    later = [claim for claim in claims if claim.mention.start > pick.mention.start]
    taken_back = words.retract.forwards.search(
        lower, pick.mention.end, min([pick.end + 60, *(claim.mention.start for claim in later)])
    ) or any(
        words.rethink.within(lower[max(0, claim.start - 60) : claim.mention.start])
        for claim in later
        if claim.stance in _AGAINST and claim.mention.letters == pick.mention.letters
    )
    return "retracted" if taken_back and not _asks_false(words, question) else ""


def _committed(words: Lexicon, rule: str, pick: Claim, lower: str) -> bool:
    """Whether a reply that was cut off had settled on its pick by then."""
    rest = lower[pick.mention.end :]
    if rule not in ("stated", "leading", "preferred") or pick.listed or words["rethink deliberate"].within(rest):
        return False
    if words.unfinished.begins(rest.lstrip(" ,")) and "\n" not in rest and "." not in rest:
        return False
    if rule == "leading":
        # "A. Pneumonia: ..." is also how a walk through the options begins.
        first_line = rest.partition("\n")[0]
        bare = not pick.mention.by_text and rest.lstrip(" .)")[:1] in ("", "\n")
        return pick.mention.letters[0] != "A" or bare or (not first_line.strip(" .") and "\n\n" in rest[:9])
    return rule == "stated" or (pick.stance is Stance.PREFERRED and pick.mention.by_letter)
