"""A text as clauses, whose words know whether they are asserted, denied or only mentioned."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from medqa_pipeline.grading.languages.clinical import IMPLIES, KIND_OF
from medqa_pipeline.grading.vocabulary import phrases
from medqa_pipeline.grading.words import Word, words

JOINERS = ("comma", "both", "either")
# Of a longer text, only this many characters at each end are read.
_REACH = 3000


@dataclass(slots=True)
class Clause:
    """`opener` is "stop" for a sentence's first clause, and else the role of the word that opened it."""

    opener: str
    words: list[Word] = field(default_factory=list)
    concludes: bool = False
    asks: bool = False

    @property
    def is_idle(self) -> bool:
        """Whether it is a question, small talk, advice or small print."""
        return self.asks or self.has("aside")

    @property
    def terms(self) -> list[Word]:
        return [word for word in self.words if word.role == "term"]

    @property
    def asserted(self) -> list[Word]:
        return [word for word in self.terms if not (word.denied or word.doubted)]

    def has(self, *roles: str) -> bool:
        return any(word.role in roles for word in self.words)


def meanings(word: Word) -> set[str]:
    """To assert a fracture is to assert an abnormality, but to deny one is not to deny all."""
    return {word.term} if word.denied else {word.term, IMPLIES.get(word.term, word.term)}


def kind_of(term: str) -> str | None:
    if len(term) == 1 and "a" <= term <= "z":
        return "letter"
    return "number" if term[-1:].isdigit() and not term[0].isalpha() else KIND_OF.get(term)


def clauses(text: str, language: str, asked: Sequence[Word] = ()) -> list[Clause]:
    """`asked` are the words of the question that the text answers."""
    if len(text) > 2 * _REACH:
        # Blanks keep the places of the words that follow.
        text = text[:_REACH] + "\n".ljust(len(text) - 2 * _REACH) + text[-_REACH:]
    run = list(words(text + "\n", language))
    _take_up_denials(run, asked, language)
    found, sentence = [], [Clause("stop")]
    for at, word in enumerate(run):
        clause = sentence[-1]
        if word.role == "stop":
            said = _finished(sentence, asks=word.text in ("?", "؟"))
            found += said
            # A heading such as "Impression" holds for what follows it.
            sentence = [Clause("stop", concludes=sentence[0].concludes and not said)]
        elif word.role in ("but", "because") or (word.role == "therefore" and _follows_mark(clause)):
            sentence.append(Clause(word.role, concludes=word.role == "therefore"))
        elif word.role == "therefore":
            clause.concludes = True
        elif word.role == "aside" and (cut := _end_of_statement(clause)):
            sentence.append(Clause("both", [*clause.words[cut:], word]))
            del clause.words[cut:]
        elif word.role == "comma" and clause.opener == "because" and len(sentence) == 2 and not sentence[0].words:
            sentence.append(Clause("stop"))
        elif word.role in ("comma", "both") and _opens_statement(clause, word, run[at + 1 : at + 9]):
            sentence.append(Clause("both"))
        elif clause.words or word.role != "comma":
            clause.words.append(word)
    guessing = False
    for clause in found:
        guessing = _mark(clause.words, doubted=guessing and not clause.concludes)
    for clause, following in pairwise(found):
        # "Pneumonia was considered, but is unlikely."
        if following.opener == "but" and following.has("absence") and not following.terms:
            for word in clause.words:
                word.doubted = True
    return found


def _take_up_denials(run: list[Word], asked: Sequence[Word], language: str) -> None:
    """Asked what is spared, or is not visible, "the spleen is spared" and "it is not visible" deny no answer."""
    if any(word.role == "either" for word in asked):
        return
    own, shuns = {word.text for word in asked if word.role in ("absence", "rejection")}, phrases(language, "shuns")
    negated = {second.text for first, second in pairwise(asked) if first.role == "negation"}
    for word, following in pairwise(run):
        if (word.text in shuns and not own.isdisjoint(shuns)) or (word.role == "absence" and word.text in own):
            word.role = "filler"
        elif word.role == "negation" and following.text in negated - {"a", "an", "the", "be"}:
            word.role = "rejection"


def _opens_statement(clause: Clause, joiner: Word, ahead: list[Word]) -> bool:
    """Whether a whole statement stands on each side of a joiner: "there is no mass and the spleen is large"."""
    if not ahead or not (ahead[0].role == "subject" or (joiner.role == "both" and _follows_mark(clause))):
        return False
    first = next((word.role for word in ahead if word.role in ("verb", "stop", *JOINERS)), None)
    return first == "verb" and any(word.role == "verb" for word in clause.words[-20:])


def _follows_mark(clause: Clause) -> bool:
    return bool(clause.words) and clause.words[-1].role in ("comma", "colon", "both")


def _end_of_statement(clause: Clause) -> int:
    """Where "it is pneumonia, so please see a doctor" stops being an answer. 0 if it never was one."""
    cut = next((at for at, word in enumerate(clause.words) if word.role == "comma"), 0)
    said = Clause("", clause.words[:cut])
    return cut if not clause.is_idle and (said.has("verb") or cut <= 2) else 0


def _finished(sentence: list[Clause], *, asks: bool) -> list[Clause]:
    kept = [clause for clause in sentence if clause.words]
    for clause in kept:
        clause.asks = asks
    if kept and sentence[0].concludes:
        kept[0].concludes = True
    return kept


def _mark(run: list[Word], *, doubted: bool) -> bool:
    """Marks the words that are denied or doubted. True if a list of guesses is open at the end."""
    guessing, denied, pending, start = doubted, False, False, 0
    last_joiner = max((at for at, word in enumerate(run) if word.role in ("both", "either")), default=0)
    for at, word in enumerate(run):
        word.denied, word.doubted = denied != (at > 0 and run[at - 1].role == "prefix"), doubted
        follows_verb = at > 0 and run[at - 1].role in ("verb", "weak")
        # "Pneumonia: no"
        is_verdict = word.role == "rejection" and at + 1 == len(run) > 1 and run[at - 1].role == "colon"
        if word.role == "suffix" and at:
            run[at - 1].denied = True
        if word.role == "absence" or is_verdict or (word.role == "negation" and follows_verb) or word.text == "cannot":
            for earlier in run[0 if is_verdict else start : at]:
                earlier.denied = not earlier.denied
        if word.role in ("negation", "rejection"):
            # Two denials cancel, but not in "no this and no that", where each has something to deny.
            denied, pending = not (denied and pending), True
        elif word.term:
            pending = False
        elif word.role in ("doubt", "guesses"):
            doubted, guessing = True, guessing or word.role == "guesses"
        elif word.role in ("comma", "colon", "absence") and at > last_joiner and run[at - 1].role != "doubt":
            # A comma ends a denial, unless it is one in a list: "no mass, cyst or stone", or follows "for example".
            denied, doubted, start = False, guessing, at
    return guessing


@lru_cache(maxsize=256)
def question_words(question: str, language: str) -> list[Word]:
    """The words of the sentences that ask, without the case before them or the instructions after."""
    found = clauses(question, language)
    return [word for clause in [each for each in found if each.asks] or found for word in clause.words]


@lru_cache(maxsize=256)
def case_terms(context: str, question: str, language: str) -> frozenset[str]:
    """The terms of what is told before the question is asked."""
    told = [clause for clause in clauses(question, language) if not clause.asks] if "?" in question else []
    return frozenset(word.term for clause in clauses(context, language) + told for word in clause.terms)
