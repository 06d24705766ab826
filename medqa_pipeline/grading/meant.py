"""Which of a reply's numbers, or dates, is its answer."""

import re
from functools import lru_cache
from typing import NamedTuple

from medqa_pipeline.core.items import Question
from medqa_pipeline.grading.clauses import question_words
from medqa_pipeline.grading.quantities import Quantity
from medqa_pipeline.grading.statement import Statement
from medqa_pipeline.grading.vocabulary import pattern
from medqa_pipeline.grading.words import words

_CLAUSE_END = re.compile(r"(?: [^\W\d]{1,12})? {0,4}(?:[.,;。(\n]|- [^\W\d]|\Z)")
_NEW_SENTENCE = re.compile(r"[.!?] |[。;]|(?<![:\n ]) *\n(?! *[=≈])")
_OPERATOR_AFTER = re.compile(r"[ )]{0,4}(?:[-+×÷·/x^=]) {0,4}[(√]?[-0-9]| ?×")
_CALCULATION = re.compile(
    r"[0-9].*(?:[-+×÷·/x] ?[0-9(√]|   [0-9(]).*(?:[=≈→]|\bis|gives|yields)[ ~]*(?:approximately|about)? *\Z", re.DOTALL
)
# Only so many at the end of a reply are weighed.
_WEIGHED = 60


class _Mention(NamedTuple):
    """`lead` is what stands before the quantity in its sentence."""

    quantity: Quantity
    lead: str

    @property
    def sentence(self) -> int:
        return self.quantity.start - len(self.lead)

    @property
    def is_bracketed(self) -> bool:
        return self.lead.rfind("(") > self.lead.rfind(")")


def meant(
    found: list[Quantity], statement: Statement, lower: str, question: Question, *, has_unit: bool
) -> tuple[Quantity | None, str]:
    """The quantity that the reply gives as its answer and the rule that says so, or None and why not."""
    quantity, rule = _chosen(found, statement, lower, question, has_unit)
    if statement.cut_off and rule not in ("leading", "named") and not _is_whole(found, statement, lower, question):
        return None, "cut_off"
    if quantity is None or quantity.flaw:
        return None, quantity.flaw if quantity else "several_numbers"
    return quantity, rule if statement.rule == "whole_reply" else statement.rule


def _is_whole(found: list[Quantity], statement: Statement, lower: str, question: Question) -> bool:
    """Whether a reply that was cut off had given its only number as the answer."""
    mention = _mention(found[0], lower)
    if not _one_value(found) or _OPERATOR_AFTER.match(lower + "0", found[0].end):
        return False
    leads = not mention.lead.strip(" ~≈\n") and _CLAUSE_END.match(lower, found[0].end)
    return bool(statement.rule != "whole_reply" or leads or _named(mention, question) == 1)


def _chosen(
    found: list[Quantity], statement: Statement, lower: str, question: Question, has_unit: bool
) -> tuple[Quantity | None, str]:
    if _one_value(found):
        return found[-1], "only_number"
    mentions = [_mention(each, lower) for each in (*found[:1], *found[1:][-_WEIGHED:])]
    usable = [each for each in mentions if each.quantity.fits or not each.quantity.unit or not has_unit]
    given = [each for each in usable if _is_given(each, lower, question.language)]
    if usable[:1] == mentions[:1] and (rule := _opens(mentions, given, lower, question)):
        return found[0], rule
    if results := [each for each in given if _is_result(each, lower, question)]:
        last = [each for each in reversed(results) if each.sentence == results[-1].sentence]
        best = max(last, key=lambda each: (_is_firm(each, question.language), has_unit or not each.quantity.unit))
        finished = _NEW_SENTENCE.search(lower, best.quantity.end)
        return best.quantity, "named" if finished and _named(best, question) == 1 else "result"
    fitting = [each for each in mentions if each.quantity.fits]
    candidates = fitting or [each for each in mentions if not each.quantity.unit] or mentions
    few = mentions if len(found) <= 3 else []
    for rule, chosen in (
        ("by_unit", candidates if has_unit else []),
        ("concluded", [each for each in candidates if _is_concluded(each, question.language)][-1:]),
        ("emphasised", [each for each in candidates if statement.raw.endswith("**", 0, each.quantity.start)]),
        ("introduced", [each for each in few if each in given and _is_firm(each, question.language)]),
        ("outside_brackets", [each for each in candidates if not each.is_bracketed]),
        ("not_a_norm", [each for each in few if not (each.quantity.flaw or _is_comment(each, question.language))]),
    ):
        if chosen and _one_value([each.quantity for each in chosen]):
            return chosen[-1].quantity, rule
    return None, ""


def _opens(mentions: list[_Mention], given: list[_Mention], lower: str, question: Question) -> str | None:
    """The rule by which a reply gives its answer first, and only explains it afterwards."""
    first = mentions[0].quantity
    listed = not lower[first.end : mentions[1].quantity.start].strip(" ,;\n")
    if first.flaw or listed or any(pattern(question.language, "therefore result").search(each.lead) for each in given):
        return None
    if not lower[: first.start].strip(" ~≈\n") and _CLAUSE_END.match(lower, first.end):
        return "leading"
    named = [each for each in given if _named(each, question) == 1]
    return "named" if named == mentions[:1] and mentions[0].sentence == 0 else None


def _is_result(mention: _Mention, lower: str, question: Question) -> bool:
    """Whether it is concluded, worked out, or given under the name that was asked for."""
    ends_reply = mention.quantity.end >= len(lower.rstrip(" .\n"))
    return bool(
        pattern(question.language, "therefore result").search(mention.lead)
        or _CALCULATION.search(mention.lead[-160:])
        or (ends_reply and re.search(r"[0-9][^,]*= *\Z", mention.lead))
        or _named(mention, question) >= 0.5
    )


def _mention(quantity: Quantity, lower: str) -> _Mention:
    return _Mention(quantity, _NEW_SENTENCE.split(lower[max(0, quantity.start - 300) : quantity.start])[-1])


def _one_value(found: list[Quantity]) -> bool:
    return all(each.flaw == "range" for each in found) or len({each.value for each in found}) == 1


def _is_given(mention: _Mention, lower: str, language: str) -> bool:
    """Whether it follows "is", "=" or the like, and is neither worked on further nor said in passing."""
    lead = mention.lead.rstrip(" \n")[-30:]
    introduced = lead.endswith(tuple("=≈→:~")) or pattern(language, "yields", r"\Z").search(lead)
    passing = (
        mention.is_bracketed or _OPERATOR_AFTER.match(lower, mention.quantity.end) or _is_comment(mention, language)
    )
    return bool(introduced and not passing and mention.quantity.flaw != "bound")


def _is_comment(mention: _Mention, language: str) -> bool:
    """ "..., which carries a risk of 15%" and "the normal value is 12"."""
    clause = re.sub(r"\([^()]*\)", "", mention.lead).rpartition(", ")[2].lstrip()
    if pattern(language, "result").search(clause) or _CALCULATION.search(clause[-160:]):
        return False
    opens = clause != mention.lead.lstrip() and pattern(language, "comment").match(clause)
    return bool(opens or pattern(language, "reference").search(clause))


def _is_firm(mention: _Mention, language: str) -> bool:
    """In "the score is 3, with a risk of 15", "is" says more than "of"."""
    lead = mention.lead.rstrip(" ")[-30:]
    return bool(pattern(language, "result").search(lead) or not pattern(language, "preposition", r"\Z").search(lead))


def _is_concluded(mention: _Mention, language: str) -> bool:
    cues = list(pattern(language, "therefore").finditer(mention.lead))
    return bool(cues) and not re.search(r"(?<![\w-])[0-9]", mention.lead[cues[-1].end() :]) and not mention.is_bracketed


def _named(mention: _Mention, question: Question) -> float:
    """The share of what the question asks for that is named just before the quantity."""
    subject = _subject(question.text, question.language)
    lead = re.sub(r"\([^()]*\)", "", mention.lead).rpartition(", ")[2][-120:]
    said = list(words(lead, question.language))
    share = len(set(subject) & {word.term for word in said}) / len(subject) if subject else 0
    # "The score is" names a Glasgow Coma Score well enough.
    shortened = len(said) > 1 and said[-1].role == "verb" and said[-2].term in subject[-1:]
    return max(share, 0.5 * shortened)


@lru_cache(maxsize=256)
def _subject(question: str, language: str) -> tuple[str, ...]:
    """The "anion gap" of "What is the patient's anion gap in mEq/L?"."""
    asked = question_words(re.sub(r"\([^()]*\)", "", question), language)
    start = next((at for at, word in enumerate(asked) if word.role == "asks"), 0)
    terms: list[str] = []
    for word in asked[start:]:
        if terms and word.role not in ("term", "optional", "filler", "narrows") and word.text != "of":
            break
        terms += [word.term] * (word.role == "term")
    return tuple(dict.fromkeys(terms))
