"""Reads yes, no or maybe without the key: from the word itself, or from a statement that settles the question."""

import re
from functools import lru_cache
from typing import NamedTuple

from medqa_pipeline.core.items import Question
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.reader.markup import passage, plain
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.statement import Reading, Statement, bare_answer
from medqa_pipeline.grading.text import KINDS
from medqa_pipeline.grading.words import JOINERS, UNSPACED, Clause, Word, clauses, question_words

_OPENING = re.compile(r"[\s\"'(\[¡>-]*+(?:[a-c][.):] +)?")
_BOUNDARY = re.compile(r"[ \"')\]]*+(?:[,.:;!。،\n(—]|- |\Z)|です")
_REACH = 3000
_FEW_WORDS = re.compile(r"[ ,:]*(?:[a-z']+ ){0,3}[a-z']*")
_ELLIPSES = (["opens_statement", "states"], ["opens_statement", "states", "denial"])
_PLACES = ("in", "on", "at", "within", "under", "underneath", "below", "above", "en", "im", "dans")
_HEALTH = frozenset({"normal", "abnormal"})
# Stems that exclude each other.
_OPPOSITES = (*KINDS, _HEALTH, frozenset({"normal", "enlarg"}), frozenset({"normal", "dilat"}))
# A clause with many terms that the question lacks may be about something else.
_FEW = 4


class _Found(NamedTuple):
    answer: str | None
    rule: str
    start: int = 0
    end: int | None = None


@lru_cache(maxsize=4)
def read_yes_no(statement: Statement, question: Question) -> Reading[str]:
    """Read a statement as yes, no or maybe.

    An inconclusive reply means maybe only where the question offers that, or has a context.
    """
    text, language, words = statement.text, question.language, lexicon(question.language)
    if answer := bare_answer(text, language):
        return Reading(answer, "yes_no", passage(statement.raw))
    found = _said(text.lower(), language)
    if not found and (doubt := words.inconclusive.forwards.search(text.lower())):
        offers_maybe = question.context or words.says_maybe.within(" ".join((question.text, *question.options)).lower())
        found = _Found("maybe" if offers_maybe else None, "inconclusive", max(0, doubt.start() - 60))
    answer, rule, start, end = found or _implied(text, plain(question.text), language)
    is_unfinished = statement.cut_off and rule != "yes_no" and not text[end or len(text) :].strip(" ")
    return Reading(None if is_unfinished else answer, rule, passage(statement.raw, start, end))


def _meaning(match: re.Match[str], language: str) -> str:
    """Return what a listed word means. A prefix may be joined to it."""
    spelled = " ".join(match[0].split())
    return next(filter(None, (bare_answer(spelled[start:], language) for start in range(4))), "maybe")


def _said(lower: str, language: str) -> _Found | None:
    """Return the answer, where the reply uses the very word."""
    opening = _OPENING.match(lower)
    assert opening
    words = lexicon(language)
    listed = words["says_yes says_no says_maybe"].forwards
    matches = [*listed.finditer(lower, 0, _REACH), *listed.finditer(lower, max(_REACH, len(lower) - _REACH))]
    found: list[tuple[str, re.Match[str], bool]] = []
    offered = False
    for previous, match, following in zip([None, *matches], matches, [*matches[1:], None], strict=False):
        if _are_offered(previous, match, language) or _are_offered(match, following, language):
            offered = offered or match.start() == opening.end()
            continue
        before = lower[max(0, match.start() - 40) : match.start()].rstrip(" \"'([")
        concluded = words.concludes.within(before) and bool(_FEW_WORDS.fullmatch(words.concludes.after_last(before)))
        leads = match.start() == opening.end()
        concluded = concluded or _is_predicate(match, before, language)
        if (leads or concluded or before.endswith((*",.:;!?。،\n—", " -"))) and _stands_alone(
            match, before, language, leads=leads
        ):
            found.append((_meaning(match, language), match, concluded))
    if not found:
        return _Found(None, "alternatives") if offered else None
    (first, start, _), (last, end, concluded) = found[0], found[-1]
    if start.start() == opening.end():
        contradicted = last != first and (concluded or not lower[end.end() :].strip(" .!。\n"))
        return _Found(None, "alternatives") if contradicted else _Found(first, "yes_no")
    if concluded or len({answer for answer, _, _ in found}) == 1:
        return _Found(last, "yes_no", max(0, end.start() - 60), end.end())
    return None


def _are_offered(first: re.Match[str] | None, second: re.Match[str] | None, language: str) -> bool:
    """Return whether two answers are only listed, as in "yes or no" and "yes, no, maybe", but not in "yes, no doubt"."""
    if not (first and second) or _meaning(first, language) == _meaning(second, language):
        return False
    gap = first.string[first.end() : second.start()].strip(" ,\n\"'") if second.start() - first.end() < 12 else "."
    words = lexicon(language)
    # "Likely no" is one answer.
    qualifies = first[0] in words.opens_phrase.phrases and first[0] in words.framing.phrases
    listed = not (gap or qualifies) and bool(_BOUNDARY.match(second.string, second.end()))
    return listed or gap in words["both either"].phrases


def _is_predicate(match: re.Match[str], before: str, language: str) -> bool:
    """Return whether the word is asserted after a verb: "the answer to that is yes", but not "I don't think it is yes"."""
    follows_verb = lexicon(language)["states framing"].ends(before)
    denied = lexicon(language)["denial hedge"].within(re.split(r"[,.;:]", before)[-1])
    return bool(follows_verb and not denied and _BOUNDARY.match(match.string, match.end()))


def _stands_alone(match: re.Match[str], before: str, language: str, *, leads: bool) -> bool:
    rest, words = match.string[match.end() : match.end() + 20], lexicon(language)
    if words["denial hedge"].ends(re.sub(r" an?\Z", "", before)) or rest.startswith(("?", " or ")):
        return False
    if words.small_print.begins(rest.lstrip(" ,")):
        return False
    if match[0] not in words.opens_phrase.phrases:
        return bool(leads or _BOUNDARY.match(rest) or words.opens_statement.begins(rest.lstrip(" ")))
    # "No effusion", "true lumen" and Spanish "si" for "if" only begin a phrase; "..., likely" only ends one.
    if not (leads or match[0] in ("no", "maybe", "não", "non", "לא", "لا") or before.endswith((":", "所以", "因此"))):
        return False
    goes_on = match[0] == "no" and words["opens_statement explains"].begins(rest.lstrip(" "))
    return bool(_BOUNDARY.match(rest) or (leads and goes_on))


def _implied(text: str, question: str, language: str) -> _Found:
    """Return the answer of the first clause that settles the question, unless a conclusion or a "but" does so later."""
    asked, found = question_words(question, language), clauses(text, language) if language in LANGUAGES else []
    settled = [
        (clause, answer)
        for clause in found
        if not clause.is_idle and (answer := _settles(clause, asked)) and not _is_echo(clause, asked, text)
    ]
    if not settled:
        return _elliptical(found[0], text, question) if found else _Found(None, "no_yes_or_no")
    decisive = (
        each for each in reversed(settled) if each[0].concludes or (each[0].opener == "but" and each[1] != "hedged")
    )
    clause, answer = next(decisive, settled[0])
    span = clause.words[0].start, clause.words[-1].end
    return _Found(None, "hedged", *span) if answer == "hedged" else _Found(answer, "statement", *span)


def _elliptical(clause: Clause, text: str, question: str) -> _Found:
    """Read "It does." and "There isn't.", which take all their terms from the question."""
    roles, end = [word.role for word in clause.words], clause.words[-1].end
    whole = not clause.asks and not text[end:].partition(".")[0].strip(" !") and "?" in question
    if whole and clause.words[0].text in ("it", "there", "they") and roles in _ELLIPSES:
        return _Found("no" if "denial" in roles else "yes", "statement", 0, end)
    return _Found(None, "no_yes_or_no")


def _is_echo(clause: Clause, asked: list[Word], text: str) -> bool:
    """Return whether a clause only repeats a piece of the question.

    In Chinese and Japanese that is the usual answer.
    """
    said, whole = (" ".join(word.text for word in words) for words in (clause.words, asked))
    stated = clause.has("states") and clause.words[0].role != "states"
    return said in whole and not (said != whole and (stated or re.search(f"[{UNSPACED}א-תء-ي가-힣]", text)))


def _settles(clause: Clause, asked: list[Word]) -> str | None:
    """Return "yes", "no" or "hedged", if the clause is about what was asked."""
    wanted, said = _assertions(asked), _assertions(clause.words)
    if not wanted:
        return None
    shared = wanted.keys() & said.keys()
    opposed = {
        term: other
        for term in wanted.keys() - shared
        for other in said
        if other not in wanted and any({term, other} <= kind for kind in _OPPOSITES)
    }
    focus, others = _focus(asked), said.keys() - shared - set(opposed.values())
    share = (len(shared) + len(opposed)) / len(wanted)
    if focus not in (*shared, *opposed) or (others and share < 0.5):
        return None
    if _is_hedged(clause.words, said[opposed.get(focus, focus)]) and not _is_hedged(asked, True):
        return "hedged"
    if opposed:
        if len(others) > _FEW or (others and share < 1):
            return None
        # What is not abnormal is normal, but what is not on the left need not be on the right.
        return "no" if any(said[other] for other in opposed.values()) else "yes" if focus in _HEALTH else None
    if differing := {term for term in shared if said[term] != wanted[term]}:
        return "no" if focus in differing else None
    return "yes" if not others or (share >= 0.7 and len(others) <= 2 * _FEW) else None


def _assertions(words: list[Word]) -> dict[str, bool]:
    """Return each term's stem, and whether its first mention is asserted and not denied."""
    asserted: dict[int, bool] = {}
    denying, pending, stated, start = False, False, False, 0
    last_joiner = max((at for at, word in enumerate(words) if word.role in ("both", "either")), default=0)
    for at, word in enumerate(words):
        before = words[at - 1].role if at else ""
        stated = stated or word.role == "states"
        if word.role == "term":
            asserted[at], pending = denying == (before == "prefix"), False
        elif word.role == "denial":
            # With nothing of its own to deny, it denies what went before: "an effusion is not seen in the chest".
            following = next((each.role for each in words[at:] if each.role in ("term", "preposition", "comma")), "")
            if following in ("", "comma") or (following == "preposition" and before == "states"):
                asserted |= {place: not value for place, value in asserted.items() if place >= start}
            # Two denials cancel, but not in "no this and no that", where each has something to deny.
            denying, pending = not (denying and pending), True
        elif word.role in (*JOINERS, "colon"):
            start = at if stated and word.role != "colon" else start
            # A comma ends a denial, unless it is one in a list: "no mass, cyst or stone".
            denying = denying and at <= last_joiner
    return {words[at].stem: value for at, value in reversed(asserted.items())}


def _is_hedged(words: list[Word], is_asserted: bool) -> bool:
    """Return whether the words hedge. The "or" of "no mass or cyst" offers no choice."""
    return any(word.role == "hedge" or (word.role == "either" and is_asserted) for word in words)


def _focus(asked: list[Word]) -> str:
    """Return what a question turns on: the "air" of "free air in the abdomen", or the "normal" of "is it normal"."""
    terms = [word for word in asked if word.role == "term"]
    place = next((word.start for word in asked if word.text in _PLACES and word.start > terms[0].start), None)
    if place is None or terms[-1].stem in _HEALTH or terms[-1].text.endswith("ed"):
        return terms[-1].stem
    return [word for word in terms if word.start < place][-1].stem
