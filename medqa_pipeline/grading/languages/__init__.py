"""Each language's words, as data. The rules know roles, not languages: a new language is one more file here."""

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
