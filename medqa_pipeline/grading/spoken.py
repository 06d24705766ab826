"""Which language a text is in. English is the default of tables that state none, so it is not taken on trust."""

import re
from functools import cache, lru_cache

from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.languages.clinical import KIND_OF

_WORD = re.compile(r"[^\W\d_]{2,}")
_OPENING = 500
# The share of a text's words that must be among a language's lists, and of its letters that must be in its script.
_OF_WORDS, _OF_LETTERS = 0.25, 0.2


def language_to_read(stated: str, question: str, reply: str) -> str:
    """English is read beside any language, so to add one loses nothing."""
    return stated if stated != "en" else language_of(question) or language_of(reply) or stated


@lru_cache(maxsize=256)
def language_of(text: str) -> str | None:
    """The supported language, other than English, that a text is plainly written in."""
    written, text = text[:_OPENING], text[:_OPENING].lower()
    words = _WORD.findall(text)
    if not text.isascii():
        scripts = {code: language.WORDS.script for code, language in LANGUAGES.items() if language.WORDS.script}
        letters = {code: sum(map(len, re.findall(script, text))) for code, script in scripts.items()}
        if letters[code := max(letters, key=letters.__getitem__)] > _OF_LETTERS * sum(map(len, words)):
            return code
    known = {code: [word for word in words if word in _own_words(code)] for code in LANGUAGES}
    # English comes first, and so wins a tie.
    code = max(known, key=lambda code: (len(known[code]), sum(map(len, known[code]))))
    found = known[code]
    # One word will do where it is the only one, and no abbreviation such as "IL".
    alone = found == words and any(len(word) > 2 or not word.isascii() or word in written for word in found)
    return code if code != "en" and len(found) >= _OF_WORDS * len(words) and (alone or len(set(found)) > 1) else None


@cache
def _own_words(code: str) -> frozenset[str]:
    language = LANGUAGES[code]
    lists = [listed for listed in (*language.WORDS, *language.VOCABULARY) if isinstance(listed, str)]
    terms = [*language.VOCABULARY.synonyms.values(), *(KIND_OF if code == "en" else ())]
    return frozenset(_WORD.findall(" ".join(lists + terms)))
