"""A text as words: each has a role in the sentence, or else is a term that stands for what it means."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from medqa_pipeline.grading.languages.clinical import IMPLIES, KIND_OF
from medqa_pipeline.grading.numbers import DIGITS, format_number, number_words, parse_digits
from medqa_pipeline.grading.vocabulary import phrases, vocabularies

# Written without spaces, so each character is a token.
UNSPACED = "\u3040-\u309f\u3400-\u9fff"
_KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
# Accents and vowel points, but not the marks that tell Japanese syllables apart.
_ACCENTS = "\u0300-\u036f\u0591-\u05c7\u064b-\u0655"
_TOKEN = re.compile(
    r"(?P<stop>(?<!\b[a-z])(?<!\bvs)(?<!\bapprox)\.(?![\w,])|\.(?= ++(?-i:[A-Z]))|[!?؟。\n])"
    r"|[0-9]{1,2}(?:st|nd|rd|th)\b|\b[a-z][0-9]{1,2}(?:wi?)?\b"
    rf"|(?P<minus>(?<![\w)])-(?=\.?[0-9]))?(?P<number>{DIGITS})"
    rf"|[{UNSPACED}]|[{_KATAKANA}]+|-(?:like|free)\b|\bnon(?=[a-df-z][a-z]{{4}})|n't\b|'(?:s|m|re)\b|\b(?:[cdlns]|qu)'(?=\w)"
    rf"|(?:(?!n't\b)[^\W0-9_{UNSPACED}{_KATAKANA}]|[{_ACCENTS}])+"
    # Signs that change a meaning: "< 5" is not "> 5", nor "Rh-" "Rh+".
    r"|[<>]=?|[≤≥+%±↑↓^©&/,،;:・—]|(?<=\w)-(?![\w ])|(?<= )-(?= )",
    re.IGNORECASE,
)
_SAME = {"≤": "<=", "≥": ">=", "،": ","}
_MARKS = {",": "comma", ":": "colon", "—": "colon"}
# After these, "A" and "O" are blood groups or waves, not articles.
_NAMED_BY_LETTER = re.compile(r"positi|negati|rh\Z|waves?\Z|lines?\Z|[+-]")
_BRITISH = re.compile(r"[ao](?=e[a-z]{2})|(?<=[a-z]{3}o)u(?=rs?\Z)")
_ROLES = (
    *("filler", "narrows", "subject", "verb", "preposition", "asks", "negation", "rejection", "prefix", "suffix"),
    *("absence", "doubt", "weak", "guesses", "aside", "both", "either", "but", "because", "suggests", "therefore"),
)


@dataclass(slots=True)
class Word:
    """`role` is a field of `Vocabulary`, a mark, or "term". Words that mean the same have the same `term`."""

    role: str
    text: str
    start: int
    end: int
    term: str = ""
    denied: bool = False
    doubted: bool = False


@lru_cache(maxsize=65536)
def fold(token: str) -> str:
    token = token.casefold()
    if not token.isascii():
        half_width = "\uff66" <= token[0] <= "\uff9f"
        parts = unicodedata.normalize("NFKD" if half_width else "NFD", token)
        token = unicodedata.normalize("NFC", re.sub(f"[{_ACCENTS}]", "", parts))
    return _SAME.get(token, token)


@lru_cache(maxsize=65536)
def _stem(token: str, language: str) -> str:
    import snowballstemmer

    token, own = _BRITISH.sub("", fold(token)), vocabularies(language)[-1]
    if own.affixes and not token.isascii():
        return re.sub(own.affixes, "", token)
    # A stemmer takes sinusitis for sinus, and hepatitis for hepatic.
    if len(token) < 4 or token.endswith(("itis", "ite")):
        return token
    return str(snowballstemmer.stemmer(own.stemmer or "english").stemWord(token))


def tokens(text: str) -> list[str]:
    return [match[0].lower() for match in _TOKEN.finditer(text) if not match["stop"]]


class _Lexicon:
    """Roles go by spelling, since "a" and "à" differ. Terms go by stems."""

    def __init__(self, language: str) -> None:
        self.roles: dict[tuple[str, ...], str] = {}
        known = {term: term for term in (*KIND_OF, *IMPLIES)}
        spellings = {term.replace("_", " "): (term, term) for term in known}
        for vocabulary in vocabularies(language):
            for role in _ROLES:
                self.roles |= {tuple(tokens(phrase)): role for phrase in getattr(vocabulary, role).split("|") if phrase}
            for terms, listed in vocabulary.synonyms.items():
                shown = terms if vocabulary.stemmer == "english" else listed.partition("|")[0]
                spellings = {term: (term, term) for term in terms.split() if "_" not in term} | spellings
                spellings |= dict.fromkeys(listed.split("|"), (terms, shown))
        self.terms = {
            tuple(_stem(token, language) for token in tokens(spelling)): meant for spelling, meant in spellings.items()
        }
        self.optional = {
            tuple(_stem(token, language) for token in tokens(phrase)) for phrase in phrases(language, "optional")
        }
        self.openings = {
            phrase[:n] for phrase in (*self.roles, *self.terms, *self.optional) for n in range(len(phrase))
        }


_lexicon = cache(_Lexicon)


def words(text: str, language: str) -> Iterator[Word]:
    """The longest phrase that the vocabulary knows is one word."""
    matches = list(_TOKEN.finditer(text))
    spelled = tuple(match[0].lower() for match in matches)
    stems = tuple(_stem(token, language) for token in spelled)
    lexicon, at = _lexicon(language), 0
    while at < len(matches):
        longest = at + 1
        while longest < len(matches) and (
            spelled[at:longest] in lexicon.openings or stems[at:longest] in lexicon.openings
        ):
            longest += 1
        for end in range(longest, at, -1):
            role, meant = lexicon.roles.get(spelled[at:end]), lexicon.terms.get(stems[at:end])
            if role or meant or stems[at:end] in lexicon.optional:
                break
        span = matches[at].start(), matches[end - 1].end()
        written = text[span[0] : span[1]].lower()
        if _is_named_letter(spelled, at, language) and end == at + 1:
            yield Word("term", written, *span, written)
        elif role:
            yield Word(role, written, *span)
        elif stems[at:end] in lexicon.optional:
            yield Word("optional", written, *span, meant[0] if meant else stems[at])
        elif meant:
            for n, term in enumerate(meant[0].split()):
                yield Word("term", "" if n else meant[1].replace("_", " "), *span, term)
        else:
            yield _unlisted(matches[at], stems[at], language)
        at = end


def _is_named_letter(spelled: tuple[str, ...], at: int, language: str) -> bool:
    if not (len(spelled[at]) == 1 and "a" <= spelled[at] <= "z"):
        return False
    named = at > 0 and spelled[at - 1] in phrases(language, "names_letter")
    return named or len(spelled) == 1 or (at + 1 < len(spelled) and bool(_NAMED_BY_LETTER.match(spelled[at + 1])))


def _unlisted(match: re.Match[str], stem: str, language: str) -> Word:
    text = fold(match[0])
    if match["stop"]:
        return Word("stop", text, *match.span())
    if mark := "colon" if text == "-" and match.string[match.start() - 1] == " " else _MARKS.get(text):
        return Word(mark, text, *match.span())
    value = parse_digits(match["number"], language) if match["number"] else number_words(language).get(match[0].lower())
    if value is not None:
        text = stem = format_number(-value if match["minus"] else value)
    return Word("term", text, *match.span(), stem)
