"""Splits a text into words and clauses. Each word has a role from the lexicon, or else is a term."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from medqa_pipeline.grading.quantities import DIGITS, format_number, number_words, parse_digits
from medqa_pipeline.grading.reader.phrases import Phrases, lexicon

# Written without spaces, so each character is a token.
UNSPACED = "\u3040-\u309f\u3400-\u9fff"
_KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
# Accents and vowel points, but not the marks that tell Japanese syllables apart.
_ACCENTS = "\u0300-\u036f\u0591-\u05c7\u064b-\u0655"
TOKEN = (
    r"(?P<ordinal>[0-9]{1,2})(?:st|nd|rd|th)\b|\b[a-z][0-9]{1,2}\b"
    rf"|(?P<minus>(?<![\w)])-(?=\.?[0-9]))?(?P<number>{DIGITS})"
    rf"|[{UNSPACED}]|[{_KATAKANA}]+|(?:(?!n't\b)[^\W0-9_{UNSPACED}{_KATAKANA}]|[{_ACCENTS}])+|n't"
    # Signs that change a meaning: "< 5" is not "> 5", nor "Rh-" "Rh+".
    r"|[<>]=?|[≤≥+%±↑↓^/]|(?<=\w)-(?![\w ])"
)
# Of two roles that have the same phrase, the later wins.
_ROLES = (
    *("framing", "optional", "opens_statement", "states", "preposition", "asks", "also", "denial", "prefix", "hedge"),
    *("small_print", "both", "either", "but", "explains", "concludes"),
)
JOINERS = ("comma", "both", "either")
_MARKS = {",": "comma", ";": "but", ":": "colon", "—": "colon", "(": "colon"}
_HYPHEN = re.compile(r"(?<=[a-z])-(?=[a-z])")
_ABBREVIATION_STOP = re.compile(r"(?:(?<=\b[A-Za-z])|(?<=\b(?:vs|St))|(?<=\bapprox))\.(?! +[A-Z]|\Z)")
_SIGNS = str.maketrans({"≤": "<=", "≥": ">="})
_BRITISH = re.compile(r"[ao](?=e[a-z]{2})|(?<=[a-z]{3}o)u(?=rs?\Z)")
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta"}
_ROMAN = {name: str(n) for n, name in enumerate(re.findall(r"\w+", "i ii iii iv v vi vii viii ix x xi xii"), 1)}
# Before these, "A" and "O" are blood groups or waves, not articles.
_NAMED_BY_LETTER = re.compile(r" (?:positi|negati|rh\b|waves?\b|lines?\b)|[+-]|\W*\Z")
# Of a longer text, only this many characters at each end are read.
_REACH = 3000


class Word(NamedTuple):
    """`role` is a field of `Words`, a mark or "term". Terms that differ only in their form have the same `stem`."""

    role: str
    text: str
    start: int
    end: int
    stem: str = ""


@dataclass(slots=True)
class Clause:
    """`opener` is "stop" for a sentence's first clause, and else the role of the word that opened it."""

    opener: str
    words: list[Word]
    concludes: bool = False
    asks: bool = False

    @property
    def is_idle(self) -> bool:
        """Whether it is a question, small talk or advice."""
        return self.asks or self.has("small_print")

    @property
    def terms(self) -> list[Word]:
        return [word for word in self.words if word.role == "term"]

    def has(self, *roles: str) -> bool:
        return any(word.role in roles for word in self.words)


@lru_cache(maxsize=65536)
def fold(token: str) -> str:
    """Return the token without case and accents."""
    if token.isascii():
        return token.lower()
    half_width = "\uff66" <= token[0] <= "\uff9f"
    parts = unicodedata.normalize("NFKD" if half_width else "NFD", token.casefold())
    return unicodedata.normalize("NFC", re.sub(f"[{_ACCENTS}]", "", parts)).translate(_SIGNS)


@lru_cache(maxsize=65536)
def stem(token: str, language: str) -> str:
    """Return the token in American spelling and without its inflection."""
    token = _BRITISH.sub("", _GREEK.get(fold(token), fold(token)))
    token = re.sub(r"(?<=..[bt])res?\Z", "er", re.sub(r"(?<=...)ies\Z", "y", token))
    for own in reversed(lexicon(language).languages):
        token = re.sub(own.affixes, "", token, count=1)
    return token


@cache
def _vocabulary(language: str) -> tuple[re.Pattern[str], dict[str, tuple[str, str]], dict[str, str]]:
    """Return the pattern of a word, the role and name of each listed phrase, and the name of each spelling's stem."""
    words = lexicon(language)
    listed = {word: ("term", str(n)) for word, n in number_words(language).items()}
    for own in words.languages:
        listed |= {
            phrase: (role, "") for role in _ROLES for phrase in getattr(own, role).split("|") if phrase not in "+"
        }
        listed |= {phrase: ("term", name) for name, ways in own.spellings.items() for phrase in ways.split("|")}
        listed |= {word: ("term", str(n)) for n, word in enumerate(own.ordinals.split("|"), 1) if word}
    listed = {_HYPHEN.sub(" ", phrase): meant for phrase, meant in listed.items()}
    phrases = Phrases(dict.fromkeys(listed, words.languages[-1].prefixes))
    whole = rf"(?!(?<=[a-z])[0-9]|(?<=[가-힣{_KATAKANA}])[가-힣{_KATAKANA}])"
    pattern = (
        rf"(?=\S|\n)(?:(?P<stop>\.(?![\w,])|[!?。\n])|(?P<phrase>{phrases.forwards.pattern}){whole}|{TOKEN}|[,;:—(])"
    )
    stems = {stem(phrase, language): name for phrase, (_, name) in listed.items() if name.isalpha()}
    return re.compile(pattern), {fold(phrase): meant for phrase, meant in listed.items()} | listed, stems


def words_of(text: str, language: str) -> list[Word]:
    """Return the words of a plain text. The longest phrase that the lexicon has is one word."""
    pattern, listed, stems = _vocabulary(language)
    lower, found = _HYPHEN.sub(" ", text.lower()), list[Word]()
    for match in pattern.finditer(lower):
        token, (start, end), kind = match[0], match.span(), match.lastgroup
        role, name = _MARKS.get(token, "term"), ""
        follows_name = (
            bool(found) and (found[-1].role == "term" or found[-1].text == "type") and start - found[-1].end < 2
        )
        if kind == "stop":
            if _ABBREVIATION_STOP.match(text, start):
                continue
            role = "stop"
        elif token in _ROMAN and follows_name:
            name = _ROMAN[token]
        elif len(token) == 1 and "a" <= token <= "z" and _is_letter(text[start], follows_name, lower, end):
            name = token
        elif token in listed:
            role, name = listed[token]
            token = name or token
        elif kind == "phrase":
            # It has a prefix joined to it, or wider spaces.
            spelled = fold(" ".join(token.split()))
            role, name = next((listed[spelled[n:]] for n in range(4) if spelled[n:] in listed), (role, name))
            token = name or token
        elif kind == "ordinal":
            token = name = match["ordinal"]
        elif kind == "number" and (value := parse_digits(match["number"], language)) is not None:
            token = name = format_number(-value if match["minus"] else value)
        elif inflected := stems.get(stem(token, language)):
            token = name = inflected
        found.append(
            Word(role, token, start, end, name or (stem(token, language) if role in ("term", "optional") else ""))
        )
    return found


def _is_letter(written: str, follows_name: bool, lower: str, end: int) -> bool:
    """Return whether a single letter is part of a name, as in "vitamin A", and no article or conjunction."""
    return (follows_name and (written.isupper() or written == "a")) or bool(
        _NAMED_BY_LETTER.match(lower, end, end + 12)
    )


def clauses(text: str, language: str) -> list[Clause]:
    """Split a plain text at the ends of sentences, and at words such as "but" and "because"."""
    if not text:
        return []
    if len(text) > 2 * _REACH:
        # Blanks keep the places of the words that follow.
        text = text[:_REACH] + "\n".ljust(len(text) - 2 * _REACH) + text[-_REACH:]
    run = words_of(text + "\n", language)
    found, sentence = [], [Clause("stop", [])]
    for at, word in enumerate(run):
        clause = sentence[-1]
        if word.role == "stop":
            said = [each for each in sentence if each.words]
            for each in said:
                each.asks = word.text == "?"
            found += said
            # A heading such as "Impression" holds for what follows it.
            sentence = [Clause("stop", [], concludes=sentence[0].concludes and not said)]
        elif word.role == "concludes" and not (clause.words and clause.words[-1].role in JOINERS):
            clause.concludes = True
            clause.words += [word._replace(role="states")] * word.text.endswith(" is")
        elif word.role in ("but", "explains", "concludes"):
            sentence.append(Clause(word.role, [], concludes=word.role == "concludes"))
        elif word.role == "comma" and _is_introduction(sentence, run[at + 1]):
            clause.opener = "explains"
            sentence.append(Clause("stop", [], concludes=sentence[0].concludes))
        elif word.role in ("comma", "both") and _joins_statements(clause, run[at + 1 : at + 9]):
            sentence.append(Clause("both", []))
        elif clause.words or word.role not in ("comma", "colon"):
            clause.words.append(word)
    return found


def _is_introduction(sentence: list[Clause], following: Word) -> bool:
    """Return whether a sentence has so far only said "Based on the image" or "In this scan"."""
    last = sentence[-1]
    if len(sentence) > 2 or not last.words or (len(sentence) == 2 and sentence[0].words):
        return False
    return last.opener == "explains" or (last.words[0].role == "preposition" and following.role == "opens_statement")


def _joins_statements(clause: Clause, ahead: list[Word]) -> bool:
    """Return whether a whole statement stands on each side of a joiner: "there is no mass and the spleen is large"."""
    first = next((word.role for word in ahead if word.role in ("states", "stop", *JOINERS)), None)
    return first == "states" and ahead[0].role == "opens_statement" and clause.has("states")


@lru_cache(maxsize=256)
def question_words(question: str, language: str) -> list[Word]:
    """Return the words of the sentences that ask, without the case before them or the instructions after."""
    asking = " ".join(re.findall(r"(?:^|(?<=[.?!] )|(?<=[。\n]))(?:[^.?!。\n]|\.(?! ))*+\?", question[-_REACH:]))
    return [word for clause in clauses(asking or question, language) for word in clause.words]
