"""Reading yes, no or maybe: from the word itself, or from a statement that settles the question. Blind to the key."""

import re
from functools import cache
from typing import NamedTuple

from medqa_pipeline.grading.clauses import Clause, clauses, question_words
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.settling import is_echo, settles
from medqa_pipeline.grading.vocabulary import pattern, phrases
from medqa_pipeline.grading.words import fold

_ANSWERS = ("yes", "no", "maybe")
_OPENING = re.compile(r"[\s\"'(\[¡>-]*+(?:[a-c][.):] +)?")
_BOUNDARY = re.compile(r"[ \"')\]]*+(?:[,.:;!。،\n(—]|- |\Z)|です")
_REACH = 3000
_ELLIPSES = (["subject", "verb"], ["subject", "verb", "negation"])


class Reading(NamedTuple):
    answer: str | None
    rule: str
    start: int = 0
    end: int | None = None


@cache
def _answers(language: str) -> dict[str, str]:
    return {fold(phrase): answer for answer in _ANSWERS for phrase in phrases(language, answer)}


def bare_answer(text: str, language: str) -> str | None:
    """ "yes", "no" or "maybe", if the text is that and nothing else."""
    text = text.strip(' \n.!。"')
    return _answers(language).get(fold(text)) if 0 < len(text) < 30 else None


def read_yes_no(text: str, question: str, language: str, *, allows_maybe: bool) -> Reading:
    if answer := bare_answer(text, language):
        return Reading(answer, "yes_no")
    lower = text.lower()
    if said := _said(lower, language):
        return said
    if doubt := pattern(language, "inconclusive").search(lower):
        return Reading("maybe" if allows_maybe else None, "inconclusive", max(0, doubt.start() - 60))
    return _implied(text, question, language) if language in LANGUAGES else Reading(None, "no_yes_or_no")


def _said(lower: str, language: str) -> Reading | None:
    """The answer, where the reply uses the very word."""
    opening = _OPENING.match(lower)
    assert opening
    listed = pattern(language, "yes no maybe")
    matches = [*listed.finditer(lower, 0, _REACH), *listed.finditer(lower, max(_REACH, len(lower) - _REACH))]
    found: list[tuple[str, re.Match[str], bool]] = []
    offered = False
    for previous, match, following in zip([None, *matches], matches, [*matches[1:], None], strict=False):
        if _are_offered(previous, match, language) or _are_offered(match, following, language):
            offered = offered or match.start() == opening.end()
            continue
        before = lower[max(0, match.start() - 40) : match.start()].rstrip(" \"'([")
        concluded = bool(pattern(language, "therefore", r"[ ,:]*(?:[a-z']+ ){0,3}[a-z']*\Z").search(before))
        leads = match.start() == opening.end()
        concluded = concluded or _is_predicate(match, before, language)
        if (leads or concluded or before.endswith((*",.:;!?。،\n—", " -"))) and _stands_alone(
            match, before, language, leads=leads
        ):
            found.append((_answers(language)[fold(match[0])], match, concluded))
    if not found:
        return Reading(None, "alternatives") if offered else None
    (first, start, _), (last, end, concluded) = found[0], found[-1]
    if start.start() == opening.end():
        contradicted = last != first and (concluded or not lower[end.end() :].strip(" .!。\n"))
        return Reading(None, "alternatives") if contradicted else Reading(first, "yes_no")
    if concluded or len({answer for answer, _, _ in found}) == 1:
        return Reading(last, "yes_no", max(0, end.start() - 60), end.end())
    return None


def _are_offered(first: re.Match[str] | None, second: re.Match[str] | None, language: str) -> bool:
    """ "Yes or no", "yes/no" and "yes, no, maybe" give no answer, but "yes, no doubt" does."""
    if not (first and second) or _answers(language)[fold(first[0])] == _answers(language)[fold(second[0])]:
        return False
    gap = first.string[first.end() : second.start()].strip(" ,\n\"'") if second.start() - first.end() < 12 else "."
    listed = (
        not gap and first[0] not in phrases(language, "filler") and bool(_BOUNDARY.match(second.string, second.end()))
    )
    return listed or gap in phrases(language, "both either")


def _is_predicate(match: re.Match[str], before: str, language: str) -> bool:
    """ "The answer to that is yes", but not "I don't think it is yes"."""
    follows_verb = pattern(language, "verb filler", r"\Z").search(before)
    denied = pattern(language, "negation doubt", r"[^,.;:]*\Z").search(before)
    return bool(follows_verb and not denied and _BOUNDARY.match(match.string, match.end()))


def _stands_alone(match: re.Match[str], before: str, language: str, *, leads: bool) -> bool:
    rest = match.string[match.end() : match.end() + 20]
    if pattern(language, "negation doubt", r"(?: an?)?\Z").search(before) or rest.startswith(("?", " or ")):
        return False
    if pattern(language, "aside").match(rest.lstrip(" ,")):
        return False
    if match[0] not in phrases(language, "opens_phrase"):
        return bool(leads or _BOUNDARY.match(rest) or pattern(language, "subject").match(rest.lstrip(" ")))
    # "No effusion", "true lumen" and Spanish "si" for "if" only begin a phrase; "..., likely" only ends one.
    if not (leads or match[0] in ("no", "maybe", "não", "non", "לא", "لا") or before.endswith((":", "所以", "因此"))):
        return False
    goes_on = match[0] == "no" and pattern(language, "subject because").match(rest.lstrip(" "))
    return bool(_BOUNDARY.match(rest) or (leads and goes_on))


def _implied(text: str, question: str, language: str) -> Reading:
    """The answer of the first clause that settles the question, unless a conclusion or a "but" settles it later."""
    asked, found = question_words(question, language), clauses(text, language)
    settled = [
        (clause, answer)
        for clause in found
        if not clause.is_idle and (answer := settles(clause, asked)) and not is_echo(clause, text, question)
    ]
    if not settled:
        return _elliptical(found[0], text, question) if found else Reading(None, "no_yes_or_no")
    decisive = (
        each for each in reversed(settled) if each[0].concludes or (each[0].opener == "but" and each[1] != "hedged")
    )
    clause, answer = next(decisive, settled[0])
    span = clause.words[0].start, clause.words[-1].end
    return Reading(None, "hedged", *span) if answer == "hedged" else Reading(answer, "statement", *span)


def _elliptical(clause: Clause, text: str, question: str) -> Reading:
    """ "It does." and "There isn't." take all their terms from the question."""
    roles, end = [word.role for word in clause.words], clause.words[-1].end
    whole = not clause.asks and not text[end:].partition(".")[0].strip(" !") and "?" in question
    if whole and clause.words[0].text in ("it", "there", "they") and roles in _ELLIPSES:
        return Reading("no" if "negation" in roles else "yes", "statement", 0, end)
    return Reading(None, "no_yes_or_no")
