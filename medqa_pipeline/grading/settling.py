"""Whether a statement says yes or no to a question without using either word."""

import re
from itertools import pairwise

from medqa_pipeline.grading.clauses import Clause, kind_of, meanings
from medqa_pipeline.grading.languages.clinical import IMPLIES, KIND_OF
from medqa_pipeline.grading.words import UNSPACED, Word, tokens

# A clause with many terms that the question lacks may be about something else.
_FEW = 4


def is_echo(clause: Clause, text: str, question: str) -> bool:
    """A piece of the question, word for word, is no statement. In Chinese and Japanese it is the usual one."""
    said, whole = " ".join(tokens(text[clause.words[0].start : clause.words[-1].end])), " ".join(tokens(question))
    stated = clause.has("verb") and clause.words[0].role != "verb"
    return said in whole and not (said != whole and (stated or re.search(f"[{UNSPACED}א-תء-ي가-힣]", said)))


def settles(clause: Clause, asked: list[Word]) -> str | None:
    """ "yes", "no" or "hedged", if the clause is about what was asked."""
    wanted = {word.term: word for word in asked if word.role == "term"}
    if not wanted:
        return None
    shared = {term: word for word in reversed(clause.terms) for term in meanings(word) & wanted.keys()}
    opposed = {term: word for term in wanted if term not in shared for word in clause.terms if _opposes(word, term)}
    covered, focus = shared | opposed, _focus(asked)
    others = [word for word in clause.terms if word.term not in wanted and word not in covered.values()]
    denied = [word for term, word in shared.items() if word.denied != wanted[term].denied]
    share = len(covered) / len(wanted)
    is_about = (focus in covered and (not others or share >= 0.5)) or (denied and share > 0.5)
    if not is_about or (_has_organ(wanted.keys() - covered.keys()) and _has_organ({word.term for word in others})):
        return None
    deciding = covered.get(focus) or denied[0]
    if deciding.doubted or (_is_weak(clause.words) and not _is_weak(asked)):
        return "hedged"
    if opposed:
        if len(others) > _FEW or (not shared and others and opposed.keys() != wanted.keys() & KIND_OF.keys()):
            return None
        # What is not abnormal is normal, but what is not on the left need not be on the right.
        is_contrary = any(not word.denied for word in opposed.values())
        return "no" if is_contrary else "yes" if opposed.keys() <= {"normal", "abnormal"} else None
    if denied:
        # "The fracture is not displaced" denies no fracture.
        later = [word for word in clause.words if word.start > deciding.start]
        if any(first.role == "negation" and second in others for first, second in pairwise(later)):
            return None
        return "no" if deciding in denied else None
    return "yes" if not others or (share >= 0.7 and len(others) <= 2 * _FEW) else None


def _has_organ(terms: set[str]) -> bool:
    return "organ" in map(kind_of, terms)


def _is_weak(words: list[Word]) -> bool:
    """The "or" of "no mass or cyst" offers no choice."""
    return any(word.role == "weak" or (word.role == "either" and not word.denied) for word in words)


def _focus(asked: list[Word]) -> str:
    """What the question turns on: the "air" of "free air in the abdomen", the "normal" of "is the liver normal"."""
    terms = [word.term for word in asked if word.role == "term"]
    if kind_of(terms[-1]) == "health" or IMPLIES.get(terms[-1]) == "abnormal":
        return terms[-1]
    focus = ""
    for word in asked:
        if focus and (word.text in ("in", "on", "at", "within", "en", "im", "dans") or word.term in ("below", "above")):
            break
        focus = word.term if word.role == "term" else focus
    return focus


def _opposes(said: Word, asked: str) -> bool:
    """Whether one is another of the same kind: "coronal" for "axial", "normal" for "enlarged"."""
    ours, theirs = ({term, IMPLIES.get(term, term)} for term in (said.term, asked))
    kinds = set(map(kind_of, ours - theirs)) & set(map(kind_of, theirs - ours))
    return bool(kinds - {None, "organ", "region", "vessel"})
