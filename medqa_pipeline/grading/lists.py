"""Whether a key stands alone in a clause, or is one of several answers."""

from itertools import pairwise, takewhile

from medqa_pipeline.grading.clauses import JOINERS, kind_of
from medqa_pipeline.grading.expected import Expected
from medqa_pipeline.grading.languages.clinical import IMPLIES, SCENERY
from medqa_pipeline.grading.words import Word

_PHRASE_BREAKS = ("verb", "suggests", "preposition", "colon")
# A run of more new terms than this, with no other word among them, is no phrase.
_LONGEST_PHRASE = 4


def items(words: list[Word]) -> list[list[Word]]:
    """The parts of a list. Each but the first begins with its joiner."""
    found: list[list[Word]] = [[]]
    for word in words:
        if word.role in JOINERS and any(each.role not in JOINERS for each in found[-1]):
            found.append([])
        found[-1].append(word)
    return found


def beside_others(parts: list[list[Word]], matched: list[Word], expected: Expected) -> str | None:
    """Whether the key is one of several answers, joined by "or" or listed."""
    if any(_is_a_heap(part, expected) for part in parts):
        return "several_answers"
    holds_key = [any(word is match for word in part for match in matched) for part in parts]
    for at in range(1, len(parts)):
        if holds_key[at - 1] == holds_key[at]:
            continue
        left, right = parts[at - 1], parts[at]
        joiners = {word.role for word in right[:2]}
        near_left, near_right = _last_phrase(left), _first_phrase(right)
        ours, other = (near_left, near_right) if holds_key[at - 1] else (near_right, near_left)
        rivals = [word for word in _news(other, expected) if not word.doubted]
        if any(word.term in expected.terms for word in other if word.role == "term") and not rivals:
            continue
        if "either" in joiners:
            theirs, towards = (right, left[::-1]) if holds_key[at - 1] else (left, right)
            between = list(takewhile(lambda word: word not in matched, towards))
            whole = _news(theirs, expected)
            differs = whole or any(word.denied for word in other)
            if (differs and not _news(between, expected)) or {kind_of(word.term) for word in whole} & expected.kinds:
                return "alternatives"
        elif rivals and any(word in matched for word in ours) and _is_list(parts, at, rivals, expected):
            return "several_answers"
    return None


def _is_a_heap(part: list[Word], expected: Expected) -> bool:
    """Guesses without so much as a comma: "axial coronal sagittal"."""
    for first, second in pairwise(part):
        if (
            kind_of(first.term) == kind_of(second.term) in expected.kinds - {"number"}
            and len({first.term, second.term} & expected.terms) == 1
            and first.term != second.term
        ):
            return True
    return (
        all(word.term for word in part)
        and sum(not kind_of(word.term) for word in _news(part, expected)) > _LONGEST_PHRASE
    )


def _last_phrase(part: list[Word]) -> list[Word]:
    breaks = [at for at, word in enumerate(part) if word.role in _PHRASE_BREAKS]
    return part[breaks[-1] + 1 :] if breaks else part


def _first_phrase(part: list[Word]) -> list[Word]:
    """After "and", a repeated preposition goes on with the list: "in the liver and in the spleen"."""
    start = next((at for at, word in enumerate(part) if word.term or word.role == "verb"), len(part))
    placed = any(word.term in ("adjacent", "above", "below") for word in part[start : start + 1])
    if part[0].role == "comma" and (placed or any(w.role == "preposition" or w.text == "which" for w in part[:start])):
        return []
    breaks = (at for at, word in enumerate(part) if at >= start and word.role in _PHRASE_BREAKS)
    return part[start : next(breaks, len(part))]


def _news(words: list[Word], expected: Expected) -> list[Word]:
    """The terms that are neither the key's nor the question's."""
    known = expected.terms | expected.given | {IMPLIES.get(term, "") for term in expected.terms}
    return [
        word
        for word in words
        if word.role == "term"
        and not word.denied
        and word.term not in known
        and IMPLIES.get(word.term) not in expected.terms - {"abnormal"}
    ]


def _is_list(parts: list[list[Word]], at: int, rivals: list[Word], expected: Expected) -> bool:
    left, right = parts[at - 1], parts[at]
    if all(any(word.role == "verb" for word in part) for part in (left, right)):
        return False
    kinds = {kind_of(word.term) for word in rivals}
    # "Amoxicillin, a penicillin" names one thing twice.
    is_last = at + 1 == len(parts) or any(word.role == "verb" for word in parts[at + 1][:2])
    is_aside = at == 1 and is_last and right[0].role == "comma"
    if is_aside and right[1].text in ("a", "an") and left[0].text not in ("a", "an"):
        return False
    if kinds & expected.kinds or any(word.term in expected.offered for word in rivals):
        return True
    if (expected.is_closed and len(parts) == 2) or (is_aside and right[1].role == "narrows"):
        return False
    if any(word.role == "both" for word in right[:2]):
        return True
    # A comma alone also sets off an introduction, an adjective or a place: "pneumonia, right lower lobe".
    introduces = left[0].role in ("preposition", "doubt") or left[0].text.endswith("ing")
    qualifies = bool(expected.kinds) != bool(kinds - {None}) or kinds & set(SCENERY)
    if introduces or (right[1:2] and right[1].text.endswith("ing")):
        return False
    has_verb = any(word.role == "verb" for part in parts for word in part)
    return len(parts) > 2 and not kinds & set(SCENERY) if qualifies or has_verb else True
