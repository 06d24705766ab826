"""Whether a clause asserts a key: all of its terms, in the same sense, and no other answer beside them."""

from dataclasses import replace
from itertools import pairwise

from medqa_pipeline.grading.clauses import Clause, kind_of, meanings
from medqa_pipeline.grading.expected import Expected
from medqa_pipeline.grading.lists import beside_others, items
from medqa_pipeline.grading.reader.likeness import one_letter_apart
from medqa_pipeline.grading.words import Word

# How many other terms may stand among those of one item of a key.
_SLACK = 3
_PLACES = {"side", "level", "lobe"}
_RELATIONS = ("adjacent", "above", "below", "anterior", "posterior", "lateral", "medial")


def fault(clause: Clause, expected: Expected, question: list[Word]) -> str | None:
    """Why the clause does not assert the key, or None if it does."""
    clause = Clause(clause.opener, _respelled(clause.words, expected))
    said = [word for word in clause.words if word.term]
    if {word.term for word in expected.needed} <= expected.given:
        said = _without_echoes(said, question, expected)
    matched = []
    parts = items(clause.words)
    wanted = {word.term for word in expected.needed}
    # Of a term that is said twice, the one counts that stands with most of the others.
    company = {id(word): len(wanted & {each.term for each in part}) for part in parts for word in part}
    for needed in expected.needed:
        alike = [word for word in said if needed.term in meanings(word)]
        if not alike:
            return "other_answer"
        if not (same := [word for word in alike if word.denied == needed.denied and word.doubted <= needed.doubted]):
            return "not_asserted"
        matched.append(max(same, key=lambda word: company[id(word)]))
    if _is_scattered(said, expected) or _is_contradicted(clause, expected) or _is_rearranged(clause, expected):
        return "other_answer"
    return "other_answer" if _is_another_place(clause, matched, expected) else beside_others(parts, matched, expected)


def _is_another_place(clause: Clause, matched: list[Word], expected: Expected) -> bool:
    """ "Behind the liver" is not the liver. And "right" will do for "right lung" if asked which, but not "right arm"."""
    run = [word for word in clause.words if word.role not in ("filler", "narrows", "subject")]
    known = expected.terms | expected.given
    first, last = run.index(min(matched, key=_place)), run.index(max(matched, key=_place))
    before = [word for word in run[max(0, first - 2) : first] if word.role == "term" or word.text == "to"]
    if before and before[0].term not in known and "side" not in expected.kinds:
        relative = before[0].term in ("adjacent", "above", "below") or (before[0].term and before[-1].text == "to")
        if relative and before[0].term in _RELATIONS:
            return True
    own = {word.term for word in expected.words if word.role == "term"}
    if own <= {term for word in clause.terms for term in meanings(word)} or not expected.kinds & _PLACES:
        return False
    named = [word for word in run[last + 1 : last + 2] if word.role == "term" and word.term not in known]
    return any(kind_of(word.term) not in ("level", "lobe") and word.term != "lobe" for word in named)


def _place(word: Word) -> int:
    return word.start


def _respelled(words: list[Word], expected: Expected) -> list[Word]:
    """The words in the key's spelling, where they differ from it by a space, or by one letter more or less."""
    own = [word for word in expected.words if word.term and word.text]
    terms = {word.text: word.term for word in own}
    splits = {first.text + second.text: (first.term, second.term) for first, second in pairwise(own)}
    spelled = []
    for word in words:
        alike: tuple[str, ...] = (word.term,)
        if word.term and word.term not in terms.values() and not kind_of(word.term):
            near = [each.term for each in own if one_letter_apart(word.text, each.text)]
            alike = splits.get(word.text) or (*near, word.term)[:1]
        spelled += [replace(word, term=term) for term in alike]
    for first, second in pairwise(spelled):
        if first.text and second.text and (joined := terms.get(first.text + second.text)):
            first.role, first.term = second.role, second.term = "term", joined
    return spelled


def _without_echoes(said: list[Word], question: list[Word], expected: Expected) -> list[Word]:
    """Where the question holds the key, it earns nothing in a run of the question's other words."""
    pairs = set(pairwise(word.term for word in question if word.term))
    own = expected.terms
    echoes = {
        at + step
        for at, (first, second) in enumerate(pairwise(said))
        if (first.term, second.term) in pairs and not {first.term, second.term} <= own and first.role == second.role
        for step in (0, 1)
    }
    return [word for at, word in enumerate(said) if at not in echoes]


def _is_scattered(said: list[Word], expected: Expected) -> bool:
    """ "A cyst beside the dilated upper pole of the kidney" is no kidney cyst."""
    run = [
        word
        for word in said
        if word.role == "term" and (word.term in expected.terms or word.term not in expected.given)
    ]
    for item in items(expected.words):
        wanted = {word.term for word in item if word in expected.needed and word.role == "term"}
        width = len(expected.terms) + _SLACK
        windows = (set().union(*map(meanings, run[at : at + width])) for at in range(len(run)))
        if len(wanted) > 1 and not any(wanted <= window for window in windows):
            return True
    return False


def _is_contradicted(clause: Clause, expected: Expected) -> bool:
    """Whether the first side, organ or plane that it names is not the key's, or it names a longer name."""
    own = {word.term for word in expected.words if word.role == "term" and not word.denied}
    asserted = clause.asserted
    # Radiology's sides are the patient's, whichever side of the picture they are on.
    patients = [second for first, second in pairwise(w for w in clause.words if w.term) if first.term == "patient"]
    for kind in {kind_of(term) for term in own} - {None}:
        named = [word.term for word in (*patients * (kind == "side"), *asserted) if kind_of(word.term) == kind]
        named = [term for term in named if term in own or term not in expected.given or kind == "side"]
        if named and named[0] not in own:
            return True
    for first, second in pairwise(clause.words):
        is_suffix = second.term in ("+", "-") or kind_of(second.term) == "letter"
        if first.term in own and is_suffix and second.term not in own and second is clause.terms[-1]:
            return True
    bounds = {word.term for word in asserted} & {"<", ">", "<=", ">="}
    return bool(bounds - own) and "number" in expected.kinds


def _ratios(words: list[Word]) -> set[tuple[str, str]]:
    """ "120/80" is neither "80/120" nor "120 to 80"."""
    triples = zip(words, words[1:], words[2:], strict=False)
    return {(a.term, b.term) for a, mark, b in triples if mark.text == "/" and kind_of(a.term) == "number"}


def _is_rearranged(clause: Clause, expected: Expected) -> bool:
    """Where a key has two terms of a kind, what goes with which matters: "left to right", "left arm and right leg"."""
    parts = [[word.term for word in item if word.role == "term"] for item in items(expected.words)]
    said = [[word.term for word in item if word.role == "term"] for item in items(clause.words)]
    ratio = _ratios(expected.words)
    if ratio and not ratio <= _ratios(clause.words):
        return True
    # "Heart lungs" is a list without its comma, but "heart to lungs" has a direction.
    is_directed = any(word.role == "preposition" for word in expected.words)
    for kind in expected.kinds if is_directed else expected.kinds - {"organ"}:
        groups = [list(dict.fromkeys(term for term in part if kind_of(term) == kind)) for part in parts]
        rivals = [word.term for word in clause.asserted if kind_of(word.term) == kind == "side"]
        if len({term for group in (*groups, rivals) for term in group}) < 2:
            continue
        for part, group in zip(parts, groups, strict=True):
            if len(group) > 1:
                if list(dict.fromkeys(term for item in said for term in item if term in group)) != group:
                    return True
            elif (
                kind == "side"
                and group
                and not any(set(part) - expected.given | set(group) <= set(item) for item in said)
            ):
                return True
    return False
