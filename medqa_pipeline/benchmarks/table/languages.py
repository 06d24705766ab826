"""Languages as tables name them, and as a detector finds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache

from babel import Locale
from babel.core import get_global

from medqa_pipeline.grading.languages import LANGUAGES, detect

_INFORMAL = {"jp": "ja", "castellano": "es", "espanol": "es", "portugues": "pt"}
_OPENING = 200


def languages_in(texts: Sequence[str]) -> list[str]:
    """Return the languages of a table's questions, the commonest first. Empty if there is too little text to tell."""
    counts = Counter(filter(None, map(detect, texts)))
    several = [code for code, count in counts.most_common() if count >= max(2, len(texts) / 10)]
    if len(several) > 1:
        return several
    whole = " ".join(text[:_OPENING] for text in texts)
    # Latin terms mislead a best guess, so one is accepted only for a language whose replies can be read.
    code = detect(whole) or (guess if (guess := detect(whole, best_effort=True)) in LANGUAGES else None)
    return [code] if code else []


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
