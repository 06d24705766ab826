"""Reads the answer in a reply without the key, and then compares the two. It decides only what is certain."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

from medqa_pipeline.core.items import Question
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.reader.markup import PASSAGE_LENGTH, passage, plain
from medqa_pipeline.grading.reader.phrases import lexicon
from medqa_pipeline.grading.statement import Reading, Statement
from medqa_pipeline.grading.words import JOINERS, UNSPACED, Clause, Word, clauses, question_words, stem, words_of

# Sets of terms that exclude each other.
SIDES = frozenset({"left", "right", "bilateral"})
KINDS = (SIDES, frozenset({"axial", "coronal", "sagittal"}), frozenset({"xray", "ct", "mri", "ultrasound", "pet"}))
_IN_NAMES = ("term", "optional", "prefix")
_ABBREVIATION = re.compile(r"\( *((?=[^()a-z]*[a-z]?[^()a-z]*\))[A-Z][\w -]{1,9})\)")
_LIST_ITEM = re.compile(r"^[ *#]{0,9}(?:[-•*+]|[0-9]{1,2}[.)]) ", re.MULTILINE)
_SPACE = re.compile(r"(?<![0-9]) | (?![0-9])")
_NEEDLESS_SPACE = re.compile(f" (?=[{UNSPACED},])|(?<=[{UNSPACED}]) ")
# A key of more words may be a sentence, and a line of no more terms may be another guess.
_SHORT = 4


class Asked(NamedTuple):
    """A question's stems: those that it gives, those that it offers to choose from, and the "lung" of "which lung?"."""

    given: frozenset[str]
    offered: frozenset[str]
    nouns: frozenset[str]
    # Those of `given` that are terms.
    topic: frozenset[str]
    denies: bool
    # It asks "what" or the like; or it plainly asks for a yes or a no. Some questions do neither.
    is_open: bool
    is_polar: bool


class Answer(NamedTuple):
    """`name` is what is left of `clause` without the sentence around it. `others` are the reply's other clauses."""

    name: list[Word]
    clause: Clause
    others: int = 0
    has_rival: bool = False

    @property
    def stems(self) -> list[str]:
        return [word.stem for word in self.name]

    @property
    def text(self) -> str:
        return _as_text(self.name)


@lru_cache(maxsize=256)
def asked_in(question: str, language: str) -> Asked:
    words = question_words(plain(question), language)
    run = [word for word in words if word.role in ("term", "either", "comma")]
    marks = " " + "".join({"term": "t", "either": "/", "comma": ","}[word.role] for word in run)
    # A term beside "or", or between two commas before it.
    offered = {run[match.start() - 1].stem for match in re.finditer(r"t(?=,?/)|(?<=/)t|(?<=,)t(?=,.*/)", marks)}
    asks = next((at for at, word in enumerate(words) if word.role == "asks"), len(words))
    nouns = frozenset(word.stem for word in takewhile(lambda word: word.stem, words[asks + 1 :]))
    given = frozenset(word.stem for word in words) - offered
    topic = given & {word.stem for word in run if word.stem}
    denies = any(word.role == "denial" for word in words)
    first = next((word.role for word in words if word.role != "framing"), "")
    is_open = asks < len(words) and first != "states"
    # "Can you name the organ?" only looks like one.
    inverted = first == "states" and all(word.text != "you" for word in words[:2])
    is_polar = not offered and (inverted or lexicon(language).asks_yes_no.within(question))
    return Asked(given, frozenset(offered), nouns - offered, topic, denies, is_open, is_polar)


def read_bare_name(statement: Statement, question: Question) -> str | None:
    """Return the reading of a few terms that share nothing with the question, which is then not worth parsing."""
    if statement.cut_off or len(statement.text) > 60:
        return None
    words, asked = words_of(statement.text.strip(" .。"), question.language), question.text.lower()
    is_apart = len(words) == 1 or all(word.text[:4] not in asked for word in words)
    return _as_text(words) if words and is_apart and all(word.role == "term" for word in words) else None


def _as_text(words: Sequence[Word]) -> str:
    return _NEEDLESS_SPACE.sub("", " ".join(word.text for word in words))[:PASSAGE_LENGTH]


@lru_cache(maxsize=4)
def read_text(statement: Statement, question: Question) -> Reading[Answer]:
    """Read a short opening, else the conclusion, else the first clause that takes up the question or adds to it."""
    asked = asked_in(question.text, question.language)
    text = _without_abbreviations(statement.text)
    every = clauses(text, question.language)
    said = [clause for clause in every if not clause.is_idle and clause.terms]
    telling = [clause for clause in said if _new_terms(clause.words, asked)]
    telling = [clause for clause in telling if clause.opener != "explains"] or telling or said
    if not telling:
        return Reading(None, "no_statement", passage(statement.raw))
    clause = telling[0]
    if clause.has("states") or len(clause.terms) > _SHORT:
        on_topic = (each for each in telling if asked.topic and asked.topic <= {word.stem for word in each.words})
        clause = next((each for each in reversed(telling) if each.concludes), None) or next(on_topic, clause)
    start, end = clause.words[0].start, clause.words[-1].end
    if statement.cut_off and not text[end:].strip(" ,"):
        return Reading(None, "cut_off", passage(statement.raw, start))
    later = every[every.index(clause) + 1 :] + clauses(statement.following, question.language)
    is_listed = _LIST_ITEM.search(statement.raw, 0, start) and _LIST_ITEM.search(statement.raw, end)
    rival = bool(is_listed and not clause.concludes) or _has_rival(clause, later, asked)
    others = len(later) + sum(each.words[0].start < start for each in telling)
    answer = Answer(_name(clause.words, asked), clause, others, rival)
    return Reading(answer, statement.rule, passage(statement.raw, start, end))


def _without_abbreviations(text: str) -> str:
    """Blank the "(PKU)" of "phenylketonuria (PKU)": capitals in brackets whose letters come from the words before."""

    def blank(match: re.Match[str]) -> str:
        letters = iter(text[max(0, match.start() - 80) : match.start()].lower())
        repeats = all(letter in letters for letter in re.sub(r"\W|s$", "", match[1]).lower())
        return " " * len(match[0]) if repeats else match[0]

    return _ABBREVIATION.sub(blank, text)


def _new_terms(words: Sequence[Word], asked: Asked) -> set[str]:
    """Return the stems of the terms that the question does not give."""
    return {word.stem for word in words if word.role == "term"} - asked.given


def _has_rival(clause: Clause, later: list[Clause], asked: Asked) -> bool:
    """Return whether what follows a clause may take it back, or give another answer."""
    own = {word.stem for word in clause.words}
    later = [each for each in later if not each.has("small_print")]
    after = next((at for at, each in enumerate(later) if each.opener != "explains"), len(later))
    for at, each in enumerate(later):
        new = _new_terms(each.words, asked) - own
        if at <= after and not new and each.has("denial", "hedge"):
            return True
        # "On the right of the image, which is the patient's left."
        if at < after and own & SIDES and new & SIDES:
            return True
        is_joined = each.opener != "stop" or each.words[0].role in ("also", *JOINERS)
        is_short = len(each.terms) <= _SHORT
        if at == after and new and (is_joined or (is_short and each.has("also", "hedge"))):
            return True
        is_bare = not each.has("states", "colon") and each.opener == "stop" and is_short
        if new and (is_bare or (each.concludes and not own & _new_terms(each.words, asked))):
            return True
    return False


def _name(words: Sequence[Word], asked: Asked) -> list[Word]:
    """Return the answer's own words. A phrase that only repeats the question goes, but a phrase is never split."""
    runs = [list(run) for _, run in groupby(words, lambda word: word.role in _IN_NAMES)]
    has_new = bool(_new_terms(words, asked))
    kept: list[Word] = []
    for before, run, after in zip([[], *runs], runs, [*runs[1:], []], strict=False):
        roles = {word.role for word in before[-2:]}
        is_joined = roles.union(word.role for word in after[:1]) & {"both", "either"}
        is_denied = "denial" in roles and "states" not in roles
        if run[0].role not in _IN_NAMES or not has_new or is_joined or is_denied or _new_terms(run, asked):
            kept += run
    named = [word for word in kept if word.role == "term" and word.stem not in asked.nouns]
    named = named or [word for word in kept if word.role == "term"]
    first, last = (named[0].start, named[-1].start) if named else (0, 0)
    name: list[Word] = []
    for word in kept:
        if word.role in ("denial", "prefix"):
            name.append(word._replace(stem="not"))
        elif word.role in ("hedge", "either") or (first < word.start < last and word.role in ("preposition", "also")):
            name.append(word._replace(stem=word.text))
        # A comma also keeps "no, pneumonia" apart from "no pneumonia".
        elif word.role in ("comma", "both") and name and name[-1].stem != "," and word.start < last:
            name.append(word._replace(stem=","))
        elif word in named and not (name and word.stem == name[-1].stem and word.stem.isalpha()):
            name.append(word)
    return name


def _form(name: Sequence[Word]) -> frozenset[str]:
    """Return a name's parts without their order, spaces or inflections. Names of the same form are the same answer."""
    parts = [list(part) for is_joiner, part in groupby(name, lambda word: word.stem == ",") if not is_joiner]
    return frozenset(_SPACE.sub("", " ".join(word.stem for word in part)) for part in parts)


def is_same(first: Sequence[Word], second: Sequence[Word], language: str) -> bool:
    """Return whether two names are the same answer. They are also compared without spaces, as in "horse shoe"."""
    joined = [stem("".join(word.text for word in name), language) for name in (first, second)]
    return _form(first) == _form(second) or (joined[0] == joined[1] and joined[0].isalpha())


def compare(answer: Answer, key: str, question: Question) -> tuple[Outcome, str]:
    """Return the outcome of an answer against one key, and the rule that gives it."""
    language, asked = question.language, asked_in(question.text, question.language)
    parts = clauses(_without_abbreviations(plain(key)), language)
    is_sentence = len(parts) != 1 or parts[0].has("states") or (len(key.split()) > _SHORT and answer.others)
    # In a language without a lexicon, any word may be a "not".
    if is_sentence or (language not in LANGUAGES and answer.others):
        return Outcome.UNDECIDED, "other_words"
    if answer.has_rival:
        return Outcome.UNDECIDED, "several_answers"
    expected = Answer(_name(parts[0].words, asked), parts[0])
    ours, theirs = answer.stems, expected.stems
    unsaid = {word.stem for word in parts[0].words} - {word.stem for word in answer.clause.words} - {""}
    if theirs and is_same(answer.name, expected.name, language):
        left_out = unsaid - asked.nouns - set(theirs)
        if not left_out or (len(theirs) == 1 and any(theirs[0] in kind for kind in KINDS)):
            return Outcome.CORRECT, "same_words"
    if theirs and not asked.denies and ours in (["not", *theirs], [*theirs, "not"]) and "not" not in theirs:
        return Outcome.INCORRECT, "denied"
    differing = [{one, other} for one, other in zip(ours, theirs, strict=False) if one != other]
    if len(ours) == len(theirs) and len(differing) == 1:
        if differing[0] == {"left", "right"}:
            return Outcome.INCORRECT, "other_side"
        if all(term.lstrip("-")[:1].isdigit() for term in differing[0]):
            return Outcome.INCORRECT, "other_number"
    return _compare_picks(answer, expected, question) or (Outcome.UNDECIDED, "other_words")


def _compare_picks(answer: Answer, expected: Answer, question: Question) -> tuple[Outcome, str] | None:
    """Decide where the key is one of a known few, and the answer names exactly one of those."""
    asked, clause = asked_in(question.text, question.language), answer.clause
    ours, theirs = ({word.stem for word in each.clause.terms} for each in (answer, expected))
    if any(each.clause.has("denial", "prefix", "hedge", "either") for each in (answer, expected)):
        return None
    if ours | theirs <= asked.given | asked.offered and len(ours & asked.offered) == len(theirs & asked.offered) == 1:
        if not ours & theirs & asked.offered:
            return Outcome.INCORRECT, "other_offered"
        # "Left" says "left lung" well enough, but "liver failure" does not say "acute liver failure".
        if theirs <= ours or expected.clause.terms[0].stem in asked.offered:
            return Outcome.CORRECT, "offered"
    kind = next((kind for kind in KINDS if len(expected.name) == 1 and expected.stems[0] in kind), frozenset())
    # "The left lung is clear" and "the heart is pushed to the left" are about something else.
    subject = list(takewhile(lambda word: word.role != "states", clause.words)) if clause.has("states") else []
    is_pictured = question.images or lexicon(question.language).pictured.within(question.text.lower())
    if len(ours & kind) != 1 or not theirs - kind <= ours or _new_terms(subject, asked) or not is_pictured:
        return None
    if ours & theirs & kind:
        return Outcome.CORRECT, "only_of_its_kind"
    return (Outcome.INCORRECT, "other_side") if (ours | theirs) & kind == {"left", "right"} else None
