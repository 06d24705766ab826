"""Languages as tables name them."""

import re
import unicodedata
from functools import lru_cache

_NAMES = {
    "en": "english eng inglés inglês",
    "es": "spanish spa español espanol castellano",
    "pt": "portuguese por português portugues",
    "he": "hebrew heb iw עברית",
    "ja": "japanese jpn jp 日本語",
    "fr": "french fra français",
    "de": "german deu deutsch",
    "it": "italian ita italiano",
    "nl": "dutch nld",
    "zh": "chinese zho 中文",
    "ko": "korean kor 한국어",
    "ru": "russian rus",
    "ar": "arabic ara",
    "hi": "hindi hin",
}
_CODES = {name: code for code, names in _NAMES.items() for name in names.split()}
_ENGLISH = re.compile(r"\b(?:the|of|is|are|with|and|what|which|how|does|this|for)\b")
_FOREIGN = re.compile(
    r"\b(?:el|la|las|los|le|les|de|del|da|est|es|que|qual|quel|quelle|une?|der|das|ist|und|welche[rs]?|wie|il|di|het|van)\b"
    r"|[¿à-öø-ž]|[^\W\x00-\u03ff]"
)


def looks_foreign(text: str) -> bool:
    """Whether it has more signs of another language than of English."""
    return len(_FOREIGN.findall(text.lower())) > len(_ENGLISH.findall(text.lower()))


@lru_cache
def language_code(text: str) -> str:
    """`es` for `ES`, `es-MX` or `Spanish`. What is not known is returned as it came, for validation to refuse."""
    text = unicodedata.normalize("NFKC", text).strip(" .").casefold()
    return _CODES.get(text) or (text[:2] if re.fullmatch(r"[a-z]{2}[-_]\w+", text) else text)
