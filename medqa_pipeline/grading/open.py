"""Grading an open answer: normalised exact match with yes and no in five languages, and token F1 beside it."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from medqa_pipeline.core.scores import Outcome, Score
from medqa_pipeline.grading.numbers import DIGITS, format_number, number_words, parse_digits
from medqa_pipeline.grading.reader.markup import passage, plain
from medqa_pipeline.grading.reader.phrases import Phrases
from medqa_pipeline.grading.reader.words import LANGUAGES
from medqa_pipeline.grading.statement import SENTENCE_END, find_statement

_JAPANESE = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
# Signs that change a meaning are tokens: "< 5" is not "> 5", nor "Rh-" "Rh+". Japanese is split into characters.
_TOKEN = re.compile(
    rf"(?P<sign>(?<![\w)])-(?=\.?[0-9]))?(?P<number>{DIGITS})|[{_JAPANESE}]|[^\W0-9_{_JAPANESE}]+"
    r"|[<>]=?|[≤≥+%±↑↓^]|(?<=[a-z0-9])-(?![\w ])|(?<=[a-z0-9])-(?= *[,.)])|(?<=[0-9])[/:](?=[0-9])"
)
_JAPANESE_SPACE = re.compile(f" (?=[{_JAPANESE}])|(?<=[{_JAPANESE}]) ")
# Accents and Hebrew vowel points, but not the marks that tell Japanese syllables apart.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7]")
_HALF_WIDTH = re.compile("[\uff66-\uff9f]+")
_POLITE_ENDING = re.compile(r"(?:です|である)[。 \"]*+\Z")
_SYMBOLS = {"≤": "<=", "≥": ">="}
# After these, "A" and "O" are blood groups or waves, not articles.
_LETTER_IS_NAME = re.compile(r"positiv|negativ|rh\Z|waves?\Z|lines?\Z|[+-]")
_FIRST_WORD = re.compile(r"[ \n\"'(¡-]*+(はい|いいえ|[^\W\d]++)( *+)")
_CLAUSE_MARK = re.compile(r"[,.:;。\n]")
_SUBJECT = re.compile(r"(?:there|it|this|that|the|they|he|she)\b")
_ALSO_BEGIN_PHRASES = ("no", "não", "nao", "לא", "si", "true", "false", "verdadero", "verdadeiro", "falso", "נכון")
_SHORT_ANSWER_TOKENS = 5

_YES = Phrases("yes")
_NO = Phrases("no")
_JOINER = Phrases("both either")
_EITHER = Phrases("either")
_REASON = Phrases("reason")
_PRONOUN = Phrases("pronoun")
_VERB = Phrases("verb")
_RETHINK = Phrases("rethink")


def grade_open(reply: str, key: str, language: str) -> Score:
    expected = _key_tokens(key, language)
    raw, text, rule, _ = find_statement(reply)
    if not raw:
        # A key can itself read like a refusal: "cannot be determined".
        if expected and len(reply) < 2 * len(key) + 20 and _tokens(plain(reply), language) == expected:
            return Score(Outcome.CORRECT, "whole_reply", passage(reply), answer_read=_join(expected), token_f1=1.0)
        return Score(Outcome.NO_ANSWER, rule, passage(reply), token_f1=0.0)
    whole = _tokens(text, language)
    found, how = _read(text, whole, language)
    if not found:
        return Score(Outcome.NO_ANSWER, how or "empty", passage(raw), token_f1=0.0)
    # A key may be longer than the part that is read: "Yes, on the left".
    correct = expected in (found, whole)
    f1 = 1.0 if correct else _f1(found, expected)
    return Score(Outcome.of(correct), how or rule, passage(raw), answer_read=_join(found), token_f1=f1)


def _read(text: str, whole: tuple[str, ...], language: str) -> tuple[tuple[str, ...], str]:
    """The answer's tokens without any explanation that follows, and the rule that cut them, if one did."""
    lower = text.lower()
    polar = _yes_or_no(lower)
    # "From the image, yes." and "No. Wait, yes."
    *earlier, last = _CLAUSE_MARK.split(lower[-200:].rstrip(" .!。\n"))
    if earlier and (closing := _polarity(last.strip())) and closing != polar:
        polar = closing if polar is None or _RETHINK.within(lower[-200:]) else ""
    if polar is not None:
        return ((polar,), "yes_no") if polar else ((), "alternatives")
    # "It is the liver."
    if (pronoun := _PRONOUN.forwards.match(lower)) and (verb := _VERB.forwards.match(lower[pronoun.end() :].lstrip())):
        start = lower.index(verb[0], pronoun.end()) + len(verb[0])
        text, lower = text[start:], lower[start:]
        whole = _tokens(text, language)
    stop, reason = SENTENCE_END.search(text.strip()), _REASON.forwards.search(lower.strip())
    if cuts := [match.start() for match in (stop, reason) if match]:
        head, rest = text.strip()[: min(cuts)], lower.strip()[min(cuts) :].lstrip(" .!。\n")
        opening = _tokens(head, language) if rest else ()
        short = 0 < len(opening) <= _SHORT_ANSWER_TOKENS * (2 if language == "ja" else 1)
        # A heading, or the first line of a list, is not yet the answer.
        is_open = head.rstrip().endswith(":") or head.startswith(("-", "•")) or (head == "1" and "\n2" in rest)
        if short and not (is_open or _EITHER.begins(rest) or _RETHINK.begins(rest)):
            return opening, "leading"
    return whole, ""


def _polarity(word: str) -> str:
    return "yes" if word in _YES.phrases else "no" if word in _NO.phrases else ""


def _yes_or_no(lower: str) -> str | None:
    """ "yes" or "no" if the text opens with one, "" if it offers both, and None if it is no such answer."""
    first = _FIRST_WORD.match(lower)
    if not first or not (polarity := _polarity(first[1])):
        return None
    rest = lower[first.end() : first.end() + 200]
    joined = _JOINER.forwards.match(rest.lstrip(" ,"))
    second = _FIRST_WORD.match(rest.lstrip(" ,")[joined.end() :] if joined else rest.lstrip(" ,.\n"))
    if (
        second
        and _polarity(second[1]) not in ("", polarity)
        and (joined or not second.string[second.end() :][:1].isalpha())
    ):
        return ""
    # "No effusion", "true lumen" and Spanish "si" for "if" only begin a phrase.
    goes_on = rest[:1].isalnum() or (rest[:1] == "-" and not first[2])
    if goes_on and first[1] in _ALSO_BEGIN_PHRASES and not (first[1] == "no" and _SUBJECT.match(rest)):
        return None
    return polarity


@lru_cache(maxsize=65536)
def _key_tokens(key: str, language: str) -> tuple[str, ...]:
    return _tokens(plain(key), language)


@lru_cache(maxsize=16)
def _vocabulary(language: str) -> tuple[frozenset[str], dict[str, str]]:
    """The articles of a language and of English, and what stands for each number word and symbol."""
    lists = (LANGUAGES[code].article for code in ("en", language) if code in LANGUAGES)
    numbers = {_fold(word): str(value) for word, value in number_words(language).items()}
    return frozenset(word for words in lists for word in words.split("|")), numbers | _SYMBOLS


def _fold(lower: str) -> str:
    if lower.isascii():
        return lower
    lower = _HALF_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _POLITE_ENDING.sub("", lower))
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", lower)))


def _tokens(text: str, language: str) -> tuple[str, ...]:
    lower = text.casefold()
    if polarity := _polarity(lower.strip(' \n.!。"')):
        return (polarity,)
    articles, standard = _vocabulary(language)
    tokens = []
    for match in _TOKEN.finditer(_fold(lower)):
        if match["number"] and (value := parse_digits(match["number"], language)) is not None:
            tokens.append(format_number(-value if match["sign"] else value))
        else:
            tokens.append(standard.get(match[0], match[0]))
    # Only a leading article goes: elsewhere it may be the "A" of "hepatitis A".
    if len(tokens) > 1 and tokens[0] in articles and not (len(tokens[0]) == 1 and _LETTER_IS_NAME.match(tokens[1])):
        del tokens[0]
    return tuple(token for token in tokens if token != "the")


def _join(tokens: tuple[str, ...]) -> str:
    text = " ".join(tokens)
    return text if text.isascii() else _JAPANESE_SPACE.sub("", text)


def _f1(found: tuple[str, ...], expected: tuple[str, ...]) -> float:
    shared = sum((Counter(found) & Counter(expected)).values())
    return 2 * shared / (len(found) + len(expected))
