"""Which clause of a reply answers the question, and whether the others take it back."""

from medqa_pipeline.grading.clauses import Clause, kind_of, meanings
from medqa_pipeline.grading.expected import Expected
from medqa_pipeline.grading.languages.clinical import SCENERY
from medqa_pipeline.grading.words import Word

# A first sentence of at most so many terms, without a verb, is the answer whatever follows.
_SHORT = 5


def news(clause: Clause, expected: Expected) -> list[Word]:
    """What a clause adds to the question. The kind of study is no news, unless that is what was asked."""
    needed = {word.term for word in expected.needed}
    scenery = {*SCENERY, "number"} - expected.kinds
    return [
        word
        for word in clause.words
        if word.term in needed
        or (word.role == "term" and word.term not in expected.given and kind_of(word.term) not in scenery)
    ]


def answering(said: list[Clause], expected: Expected, asked: list[Word], case: frozenset[str]) -> Clause | None:
    """A short opening, else the conclusion, else the first clause that takes up the question or adds to it."""
    telling = [clause for clause in said if news(clause, expected)]
    firm = [
        clause for clause in telling if _is_firm(clause, expected) and not says_the_opposite(clause, expected, asked)
    ]
    firm = [clause for clause in firm if clause.opener != "because"] or firm
    firm = [clause for clause in firm if len(firm) == 1 or not _retells(clause, expected, case)] or firm
    if not firm:
        return next(iter(telling), None) or next((clause for clause in said if not _is_echo(clause, expected)), None)
    first = firm[0]
    if (
        first is said[0]
        and not first.has("verb", "weak")
        and len(first.terms) <= _SHORT
        and first.words[-1].role != "colon"
    ):
        return first
    subject = {word.term for word in asked if word.role == "term"} - expected.offered or expected.given

    def takes_up(clause: Clause) -> bool:
        return bool(subject) and 2 * len(subject & {word.term for word in clause.words}) >= len(subject)

    of_its_kind = [
        clause
        for clause in firm
        if any(kind_of(term) in expected.kinds for word in clause.asserted for term in meanings(word))
    ]
    # A key such as "left" or "axial" has few rivals, so a clause that names none of them has not answered yet.
    closed = all(kind_of(word.term) not in (None, "organ", "number") for word in expected.needed)
    for clause in reversed(of_its_kind if expected.kinds else firm):
        if clause.concludes and (expected.kinds or takes_up(clause) or not takes_up(first)):
            return clause
        if closed and clause.opener == "but":
            return clause
    candidates = of_its_kind if closed and of_its_kind else firm
    return next(filter(takes_up, candidates), candidates[0])


def inference(clause: Clause, said: list[Clause], asked: list[Word]) -> Clause | None:
    """What the next sentences make of a description: "The appendix is dilated. This suggests appendicitis.".

    Asked why, it is the reason that the clause goes on to give.
    """
    following = [each for each in said if each.words[0].start > clause.words[0].start][:3]
    if following and following[0].opener == "because" and any(word.text == "why" for word in asked):
        return following[0]
    inferred = next((each for each in following if _infers(each) and each.opener != "because"), None)
    return None if not clause.has("verb") or _infers(clause) else inferred


def _infers(clause: Clause) -> bool:
    return clause.concludes or clause.has("suggests") or [word.text for word in clause.words[:2]] == ["this", "is"]


def _is_firm(clause: Clause, expected: Expected) -> bool:
    denies = any(word.denied for word in expected.needed)
    return any(not word.doubted and (denies or not word.denied) for word in news(clause, expected))


def _retells(clause: Clause, expected: Expected, case: frozenset[str]) -> bool:
    """A reply often sums up the case before it answers."""
    terms = [word.term for word in news(clause, expected)]
    return clause.has("verb") and not clause.concludes and 3 * sum(term in case for term in terms) >= 2 * len(terms)


def _is_echo(clause: Clause, expected: Expected) -> bool:
    """Whether it only repeats the question. One word of it, alone, is an answer all the same."""
    terms = {word.term for word in clause.terms}
    alone = len(terms) == 1 < len(expected.given) and not clause.has("verb")
    return terms <= expected.given and not (alone or clause.has("rejection", "absence", "negation"))


def says_the_opposite(clause: Clause, expected: Expected, asked: list[Word]) -> bool:
    """ "The left lung is clear" does not say which is abnormal, nor "the spleen is smaller" which is larger."""
    known = expected.terms | {word.term for word in asked}
    terms = {word.term for word in clause.asserted}
    if "normal" in terms - known and "health" not in expected.kinds and clause.asserted[-1].term == "normal":
        return True
    return any(kind_of(term) == "size" for term in expected.given - terms) and any(
        kind_of(term) == "size" for term in terms - known
    )


def with_sequel(clause: Clause, said: list[Clause], expected: Expected) -> Clause:
    """The next clause may finish an answer that this one began: "It is in the frontal lobe. It is on the right."."""
    at = next(at for at, each in enumerate(said) if each is clause)
    needed = {word.term for word in expected.needed}
    found = needed & {term for word in clause.terms for term in meanings(word)}
    if at + 1 == len(said) or not found or found == needed or said[at + 1].opener == "because":
        return clause
    return Clause(clause.opener, [*clause.words, Word("colon", "", 0, 0), *said[at + 1].words])


def finds_nothing(clause: Clause, expected: Expected) -> bool:
    added = {word.term for word in clause.asserted} - expected.given
    added = {term for term in added if kind_of(term) not in SCENERY}
    denials = [word for word in clause.words if word.role in ("negation", "rejection", "absence")]
    return (
        added <= {"normal"}
        and not any(word.role == "either" for word in clause.words[:2])
        and (len(denials) == 1 or (added == {"normal"} and not denials))
    )


def second_guess(clause: Clause, every: list[Clause], expected: Expected) -> str | None:
    """ "Left. Or right." and "Liver? Spleen? Kidney." hedge across sentences, and "not CT; CT" contradicts itself."""
    own = expected.terms - {word.term for word in expected.words if word.denied}
    for each in every:
        denied = {word.term for word in each.terms if word.denied}
        if each.words[0].start <= clause.words[0].start and denied and denied <= own:
            return "not_asserted"
    after = [each for each in every if each.words[0].start > clause.words[-1].start]
    if after and any(word.role == "either" for word in after[0].words[:2]) and news(after[0], expected):
        return "alternatives"
    bare = [each for each in every if not each.has("verb", "colon", "preposition") and each.opener != "because"]
    rivals = [each for each in bare if each is not clause and 0 < len(each.asserted) <= 3 and news(each, expected)]
    others = [each for each in rivals if not {word.term for word in news(each, expected)} <= expected.terms]
    same_kind = any(kind_of(word.term) in expected.kinds for each in others for word in each.asserted[-1:])
    return "several_answers" if len(bare) == len(every) and (same_kind or len(others) > 1) else None


def avoids_the_choice(said: list[Clause], expected: Expected) -> bool:
    """Whether it was asked "this or that?" or "which side?", and speaks of neither."""
    needed, terms = {word.term for word in expected.needed}, {word.term for clause in said for word in clause.terms}
    chooses = needed <= expected.offered or ("side" in expected.given and expected.kinds == {"side"})
    return bool(needed) and chooses and not (terms & expected.offered or set(map(kind_of, terms)) & expected.kinds)
