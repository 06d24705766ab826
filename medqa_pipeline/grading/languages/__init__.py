"""Each language's words, as data, and telling which language a text is in.

The rules know roles, not languages: a new language is one more file here.
"""

import pycld2

from medqa_pipeline.grading.languages import (
    arabic,
    chinese,
    english,
    french,
    german,
    hebrew,
    japanese,
    korean,
    portuguese,
    spanish,
)

LANGUAGES = {
    "en": english,
    "es": spanish,
    "pt": portuguese,
    "fr": french,
    "de": german,
    "he": hebrew,
    "ar": arabic,
    "zh": chinese,
    "ja": japanese,
    "ko": korean,
}
# The detector's codes for an unknown language, and for those that it finds in any list of Latin terms.
_NO_LANGUAGE = ("un", "xx", "la", "ia", "ie")
_RENAMED = {"iw": "he", "jw": "jv"}


def detect(text: str, best_effort: bool = False) -> str | None:
    """Return the ISO 639-1 code of the text's language, or None if that is unclear."""
    text = " ".join(text[:50_000].split())
    printable = text if text.isprintable() else "".join(filter(str.isprintable, text))
    reliable, _, ((_, code, _, _), *_) = pycld2.detect(printable, isPlainText=True, bestEffort=best_effort)
    code = _RENAMED.get(code, code.partition("-")[0])
    return code if reliable and len(code) == 2 and code not in _NO_LANGUAGE else None
