"""Finding the words of open and numeric answers. A reply is read in its question's language and in English."""

import re
from functools import cache

from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.languages.roles import Vocabulary

# The letters of scripts in which a phrase ends where its word does.
_LETTER = "[a-zà-öø-ÿא-תء-ي]"


def vocabularies(language: str) -> list[Vocabulary]:
    """The language's own comes last, so that it overrules English."""
    return [LANGUAGES[code].VOCABULARY for code in dict.fromkeys(("en", language)) if code in LANGUAGES]


@cache
def phrases(language: str, roles: str) -> frozenset[str]:
    """`roles` are fields of `Vocabulary`, separated by spaces."""
    lists = (getattr(vocabulary, role) for vocabulary in vocabularies(language) for role in roles.split())
    return frozenset(phrase for listed in lists for phrase in listed.split("|") if phrase)


@cache
def pattern(language: str, roles: str, then: str = "") -> re.Pattern[str]:
    """Matches one of the phrases in lower-case text, if the pattern `then` follows."""
    # A contraction is joined to the word before it, so it is found from its apostrophe.
    listed = [phrase.removeprefix("n") if phrase.startswith("n't") else phrase for phrase in phrases(language, roles)]
    listed.sort(key=lambda phrase: (-len(phrase), phrase))
    edge = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return re.compile(f"{edge}(?:{'|'.join(map(re.escape, listed)) or '(?!)'}){edge}{then}")
