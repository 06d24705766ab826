"""The rules that turn what a reply says about the options into one pick, or none. The first that applies decides."""

import re
from functools import lru_cache

from medqa_pipeline.grading.reader.claims import AGAINST, Claim, Stance
from medqa_pipeline.grading.reader.markup import Prose, plain
from medqa_pipeline.grading.reader.phrases import Lexicon

_SENTENCES = re.compile(r"[.!](?= )|[。\n]|(?<=\?)|(?<=どれか)")
_SHORT_REPLY = 200
_FAVOURED = (Stance.PREFERRED, Stance.ALONE)


def decide(reply: Prose, claims: list[Claim], question: str, *, truncated: bool) -> tuple[str, Claim | None, bool]:
    """Return the rule, the claim that it picked, and whether that stands. If it does not, the rule says why."""
    words, lower = reply.words, reply.lower
    rule, pick = _first_rule(words, claims, lower, question)
    if pick and (withdrawal := _withdrawal(reply, pick, claims, question)):
        # All that came before is void, and a plain "it has to be B" may follow.
        later = [claim for claim in claims if claim.mention.start >= withdrawal]
        named = [claim for claim in later if claim.stance is Stance.NAMED and not (claim.doubted or claim.conditional)]
        _, second = _first_rule(words, later, lower, question)
        second = second or (named[-1] if _agree(named) else None)
        if not second or _withdrawal(reply, second, later, question):
            return "retracted", pick, False
        rule, pick = "corrected", second
    if pick is None:
        return "declined" if rule == "no_pick" and words.decline.within(lower) else rule, None, False
    if pick.mention.flaw:
        return pick.mention.flaw, pick, False
    if rule not in ("stated", "leading") and words.no_option.forwards.search(lower, pick.end):
        return "rejects_all", pick, False
    if truncated and not _committed(words, rule, pick, lower):
        return "cut_off", pick, False
    return rule, pick, True


def _first_rule(words: Lexicon, claims: list[Claim], lower: str, question: str) -> tuple[str, Claim | None]:
    firm = [claim for claim in claims if not claim.conditional]
    if pick := _pick(words, firm, lower, question):
        return pick
    # One supposition is a hedged pick. Two that lead to different options are no pick.
    supposed = [claim for claim in claims if claim.conditional]
    if pick := _pick(words, supposed, lower, question):
        return ("hedged", pick[1]) if _agree(supposed) else ("conditional", None)
    # A reply that gives one option its letter, and no other outside a list, has singled it out.
    standing = [claim for claim in claims if claim.stance not in AGAINST]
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
    may_ask_false = asks_false(words, question) if question else not by_stance[Stance.PREFERRED]
    if may_ask_false and _agree(false) and any(claim.cued for claim in false):
        return "verdict", false[-1]
    # "C is correct", with nothing else said, is about the choice and not about the statement.
    if (
        (false or len(claims) > 1 or words.true.within(lower[:_SHORT_REPLY]))
        and (false or verdicts)
        and asks_false(words, question)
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
    """Return a later pick after "wait" or "actually", which replaces an earlier one however briefly it is put."""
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
    """Return whether a short reply that names one option, such as "This patient has asthma", casts no doubt on it."""
    if claim.stance is not Stance.NEUTRAL or claim.doubted or claim.conditional or claim.listed:
        return False
    if len(claim.mention.letters) > 1 and not claim.mention.flaw:
        return False
    rest = lower[claim.mention.end :].lstrip(' ")]')
    ends_sentence = rest[:1] in ("", ".", "。", "!", ",", "\n") or words.copula.begins(rest)
    return ends_sentence and (claim.mention.by_letter or not words.decline.within(lower))


@lru_cache(maxsize=4096)
def asks_false(words: Lexicon, question: str) -> bool:
    """Return whether the question asks which option is false.

    Only its last sentence counts, as a case is full of denials.
    """
    sentences = [sentence for sentence in _SENTENCES.split(plain(question).lower()) if sentence.strip()]
    asking = [sentence for sentence in sentences if sentence.endswith(("?", "どれか"))] or sentences
    return bool(asking) and words.asks_false.within(asking[-1])


def _withdrawal(reply: Prose, pick: Claim, claims: list[Claim], question: str) -> int:
    """Return where the reply takes its pick back, or 0."""
    words, lower, end = reply.words, reply.lower, pick.mention.end
    if withdrawn := words.withdraw.forwards.search(lower, end):
        return withdrawn.end()
    later = [claim for claim in claims if claim.mention.start > pick.mention.start]
    # "That is wrong" and "Actually, I cannot tell" are about the pick only if they follow it closely.
    close = lower[end : min([pick.end + 80, *(claim.mention.start for claim in later)])]
    thought = _SENTENCES.split(close, maxsplit=1)[-1].lstrip()
    rethinks = words.rethink.begins(thought)
    if rethinks and words.decline.within(thought[:45]) and not words.but.within(thought):
        return end + len(close)
    if asks_false(words, question):
        return 0
    retracted = words.retract.forwards.search(close)
    if retracted and (rethinks or end + retracted.start() < pick.end + 20):
        return end + retracted.end()
    for claim in later:
        against = claim.stance in AGAINST and claim.mention.letters == pick.mention.letters
        if against and words.rethink.within(lower[max(0, claim.start - 60) : claim.mention.start]):
            return claim.mention.end
    return 0


def _committed(words: Lexicon, rule: str, pick: Claim, lower: str) -> bool:
    """Return whether a reply that was cut off had settled on its pick by then."""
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
