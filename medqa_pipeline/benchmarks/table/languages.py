"""Languages as tables name them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global

from medqa_pipeline.grading.languages import LANGUAGES
from medqa_pipeline.grading.spoken import language_of

_INFORMAL = {"jp": "ja", "castellano": "es", "espanol": "es", "portugues": "pt"}
_ENGLISH = re.compile(r"\b(?:the|of|is|are|with|and|what|which|how|does|this|for)\b")
_FOREIGN = re.compile(
    r"\b(?:el|la|las|los|le|les|de|del|da|est|es|que|qual|quel|quelle|une?|der|das|ist|und|welche[rs]?|wie|il|di|het|van)\b"
    r"|[¿à-öø-ž]|[^\W\x00-\u03ff]"
)


def look_foreign(texts: Collection[str]) -> bool:
    """Whether most have more signs of another language than of English."""
    lowers = map(str.lower, texts)
    return 2 * sum(len(_FOREIGN.findall(text)) > len(_ENGLISH.findall(text)) for text in lowers) > len(texts)


def common_language(texts: Collection[str]) -> str | None:
    """The supported language, other than English, that three in four are plainly in."""
    counts = Counter(map(language_of, texts))
    return next((code for code, count in counts.items() if 4 * count >= 3 * len(texts)), None)


@lru_cache
def language_code(text: str) -> str:
    """`es` for `ES`, `es-MX`, `spa` or `Spanish`. What is not known is returned as it came, for validation to refuse."""
    text = unicodedata.normalize("NFKC", text).strip(" .").casefold()
    if re.fullmatch(r"[a-z]{2}[-_]\w+", text):
        text = text[:2]
    return text if text in LANGUAGES or not text else _codes().get(text, text)


@cache
def _codes() -> dict[str, str]:
    """By its older or longer code, and by its name in any of the supported languages, Italian, Dutch and Russian."""
    aliases = {old: new for old, new in get_global("language_aliases").items() if len(old) == 3 or old == "iw"}
    names = [Locale(code).languages.items() for code in (*LANGUAGES, "it", "nl", "ru")]
    named = {name.casefold(): code for own in names for code, name in own if len(name) > 2 or not name.isascii()}
    return {name: code for name, code in (aliases | named | _INFORMAL).items() if len(code) == 2}
