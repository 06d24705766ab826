"""Each language's words, as data. The rules know roles, not languages: a new language is one more file here."""

from medqa_pipeline.grading.reader.words import (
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
    "en": english.WORDS,
    "es": spanish.WORDS,
    "pt": portuguese.WORDS,
    "fr": french.WORDS,
    "de": german.WORDS,
    "he": hebrew.WORDS,
    "ar": arabic.WORDS,
    "zh": chinese.WORDS,
    "ja": japanese.WORDS,
    "ko": korean.WORDS,
}
