"""Finds the option that a reply without a label restates in nearly its words, in bold or as its verdict."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from string import ascii_uppercase
from typing import NamedTuple

from medqa_pipeline.grading.reader.claims import is_conditional, literal
from medqa_pipeline.grading.reader.decision import asks_false
from medqa_pipeline.grading.reader.markup import Prose, plain

_BOLD = re.compile(r"\*\*([^*\n]{2,600})\*\*")
_OPENING = re.compile(r"(?:[^\n]{0,60}:[ *]*+\n\s*+)?[^\n]{0,1500}")
_SENTENCE = re.compile(r"(?:[^.!?。\n]|\.(?=\w| [a-z])|(?<=\*\*\w)\.){1,700}+[.!?。]?\**")
_LEAD_IN = re.compile(r"\A(?:[^:]{0,40} )?\d{1,2}: |\A\W*(?:\d{1,2}|[A-Z])[.):] ")
_ENTRY = re.compile(r":| [-–—] |\A[ *]*[-•]")
_LINE_MARKS = " #-•.)0123456789"
_MOST_BOLD, _MOST_SENTENCES = 50, 100
# So many characters after a word, if the question has them too, show that it is quoted.
_QUOTED = 10
_TOKEN = re.compile(r"\d+(?:[.,]\d+)?|[^\W\d]+")
_GLOSS = re.compile(r"\([^()]*\)")
# The share of an option that the passage must have, and of what the passage adds to the question that the option must.
_RECALL, _PRECISION = 0.6, 0.4
# How much more the passage must have of what only this option says, than of what only a rival says.
_MARGIN = 0.3
_SHORTEST_MISSPELT = 7


class Restated(NamedTuple):
    letter: str
    rule: str
    start: int
    end: int


class Resemblance(NamedTuple):
    reply: Prose
    options: Sequence[str]
    question: str

    def pick(self) -> Restated | None:
        """Return the option in the last conclusion or, without one, the only option that the reply sets forth."""
        verdicts = list(self._verdicts())
        concludes = self.reply.words["answer therefore"].within
        conclusions = [each for each in verdicts if concludes(self.reply.lower[each.start : each.end][:50])]
        found = conclusions[-1:] or [*self._emphasised(), *verdicts]
        if len({each.letter for each in found}) != 1:
            return None
        taken_back = self.reply.words["retract withdraw no_option"].forwards.search(self.reply.lower, found[0].end)
        return None if taken_back else found[0]

    def _emphasised(self) -> list[Restated]:
        """Return what the first paragraph puts in bold."""
        raw, opening = self.reply.raw, _OPENING.match(self.reply.raw)
        bold = list(islice(_BOLD.finditer(raw), _MOST_BOLD))
        if not opening or not bold or bold[0].start() >= opening.end():
            return []
        named = [Restated(letter, "emphasised", *span.span()) for span in bold if (letter := self._in(*span.span(1)))]
        # A walk through the options puts each at the head of a line.
        heads = {each.letter for each in named if self._heads_line(each.start)}
        first = [each for each in named if each.start < opening.end()]
        if first and self._heads_line(first[0].start) and len(heads) > 1:
            return []
        several = len({each.letter for each in first}) > 1
        return first if several or all(self._is_asserted(each.start, each.end) for each in first) else []

    def _verdicts(self) -> Iterator[Restated]:
        """Yield the X of sentences such as "the best step is X" and "X is the best step"."""
        raw, _, lower, words = self.reply
        for sentence in islice(_SENTENCE.finditer(raw), _MOST_SENTENCES):
            start, end = sentence.span()
            text, has_bold = lower[start:end], "**" in sentence[0]
            if "?" in text or not self._is_verdict(text, has_bold) or is_conditional(words, text):
                continue
            if not (verb := words.link.forwards.search(lower, start, end)):
                continue
            subject, predicate = lower[start : verb.start()], lower[verb.end() : end]
            if self._is_verdict(subject, has_bold):
                claim = verb.end(), self._end_of_claim(verb.end(), end)
            # An entry of a list, "X: this is the best step for...", only weighs its option.
            elif self._is_verdict(" ".join(predicate.split()[:3])) and not _ENTRY.search(raw, start, verb.start()):
                claim, subject = (start, verb.start()), " ".join(predicate.split()[:3])
            else:
                continue
            bold = _BOLD.search(raw, *claim)
            turns = words.but.within(lower[start : claim[1]]) or words.wrong.within(lower[claim[1] : end])
            if turns or self._doubts(subject) or (bold and not self._is_asserted(*bold.span())):
                continue
            letter = self._option(*(bold.span(1) if bold else claim))
            # A word or two of a sentence are too little to go by: "pneumonia with sepsis" is not "pneumonia".
            if letter and (bold or len(self.options[ord(letter) - ord("A")].split()) > 2):
                yield Restated(letter, "restated", start, end)

    def _is_verdict(self, text: str, has_bold: bool = False) -> bool:
        """Return whether a sentence concludes. "Therefore" opens any step, so it counts only with a passage in bold."""
        words = self.reply.words
        return words["answer best therefore" if has_bold else "answer best"].within(literal(words, text))

    def _in(self, start: int, end: int) -> str | None:
        """Return the option in a passage; or if that is a sentence, in what stands on either side of its verb."""
        _, _, lower, words = self.reply
        verb = words.link.forwards.search(lower, start, end)
        if (letter := self._option(start, end)) or not verb:
            return letter
        if self._doubts(lower[start : verb.end()]):
            return None
        return self._option(verb.end(), self._end_of_claim(verb.end(), end))

    def _option(self, start: int, end: int) -> str | None:
        letter = _restated_option(_LEAD_IN.sub("", self.reply.raw[start:end]), self.options, self.question)
        if letter is None or asks_false(self.reply.words, self.question):
            # Where the false option is asked for, a reply may well deny the one that it picks.
            return letter
        texts = self.reply.lower[start:end], self.options[ord(letter) - ord("A")].lower()
        ours, theirs = ([self.reply.words[roles].within(text) for roles in ("negation no", "either")] for text in texts)
        return letter if ours[0] == theirs[0] and ours[1] <= theirs[1] else None

    def _end_of_claim(self, start: int, end: int) -> int:
        reason = self.reply.words["because but"].forwards.search(self.reply.lower, start, end)
        return reason.start() if reason else end

    def _doubts(self, text: str) -> bool:
        """Return whether the text casts doubt. Repeating the question's own "not" does not."""
        words, asked = self.reply.words, self.question.lower()
        doubts = words["unsure" if asks_false(words, self.question) else "doubt"].forwards.finditer(text)
        phrases = (text[doubt.start() : doubt.end() + _QUOTED] for doubt in doubts)
        return any(len(phrase.strip()) <= _QUOTED or phrase not in asked for phrase in phrases)

    def _is_asserted(self, start: int, end: int) -> bool:
        lower = self.reply.lower
        before = re.split(r"[.,;。—)\n]", lower[max(0, start - 50) : start])[-1]
        after = re.split(r"[.,;。(\n]", lower[end : end + 40])[0]
        return "?" not in after and not self._doubts(f"{before} {after}")

    def _heads_line(self, start: int) -> bool:
        return not self.reply.raw[max(0, start - 12) : start].rpartition("\n")[2].strip(_LINE_MARKS)


def _restated_option(passage: str, options: Sequence[str], question: str) -> str | None:
    ours, theirs = _terms(passage), [_terms(option) for option in options[:26]]
    every = frozenset().union(*theirs)
    # A word that is one option's to the letter is no misspelling of another's.
    loose = ours - every
    said = {term for term in every if term in ours or any(_alike(term, word) for word in loose)}
    news = _terms(_GLOSS.sub("", passage)) - _terms(question)
    for letter, own in zip(ascii_uppercase, theirs, strict=False):
        if _share(own, said) < _RECALL:
            continue
        rivals = [other for other in theirs if other is not own] + [own] * (theirs.count(own) > 1)
        extra = {word for word in news if not any(_alike(term, word) for term in own)}
        precise = _weight(own & said) >= _PRECISION * (_weight(own & said) + _weight(extra))
        if precise and all(_is_nearer(own, rival, said) for rival in rivals) and not _conflict(own - said, extra):
            return letter
    return None


def _is_nearer(own: frozenset[str], rival: frozenset[str], said: set[str]) -> bool:
    if own < rival:
        return not said & (rival - own)
    return _share(own - rival, said) - _share(rival - own, said) >= _MARGIN


def _conflict(unsaid: frozenset[str], extra: set[str]) -> bool:
    """Return whether the terms have another number, or another prefix: "hypokalaemia" for "hyperkalaemia"."""
    return any(
        (term[0].isdigit() and word[0].isdigit()) or (term[-6:] == word[-6:] and term[:4] != word[:4])
        for term in unsaid
        for word in extra
    )


def _share(terms: frozenset[str], said: set[str]) -> float:
    return _weight(terms & said) / (_weight(terms) or 1)


def _weight(terms: frozenset[str] | set[str]) -> int:
    """Return the terms' weight. Longer words are rarer, and so count for more."""
    return sum(1 if len(term) < 4 and term.islower() else min(max(len(term), 5), 10) for term in terms)


@lru_cache(maxsize=1024)
def _terms(text: str) -> frozenset[str]:
    """Return a text's numbers, abbreviations, and words without their accents."""
    letters = "".join(mark for mark in unicodedata.normalize("NFD", plain(text)) if not unicodedata.combining(mark))
    found = _TOKEN.findall(letters)
    return frozenset(term if len(term) < 4 and term.isupper() else term.lower().replace("y", "i") for term in found)


def _alike(term: str, other: str) -> bool:
    """Return whether two terms are equal but for an ending or a letter. "Nephritis" is not like "nephrosis"."""
    stem = max(5, len(term) - 2, len(other) - 2)
    return term == other or (not term[0].isdigit() and (term[:stem] == other[:stem] or _one_letter_apart(term, other)))


def _one_letter_apart(first: str, second: str) -> bool:
    """Return whether one word lacks an inner letter of the other. A changed or first letter may make another word."""
    short, long = sorted((first, second), key=len)
    if not _SHORTEST_MISSPELT <= len(short) == len(long) - 1:
        return False
    return any(long[:at] + long[at + 1 :] == short for at in range(2, len(long) - 1))
