"""Each language's words, as data. The rules know roles, not languages: a new language is one more file here."""

from medqa_pipeline.grading.reader.words import english, hebrew, japanese, portuguese, spanish

LANGUAGES = {"en": english.WORDS, "es": spanish.WORDS, "pt": portuguese.WORDS, "he": hebrew.WORDS, "ja": japanese.WORDS}

# Hebrew replies often letter the options in their own alphabet.
HEBREW_LETTERS = "אבגדהוזחטי"
# These are also words: an article, a pronoun or a conjunction.
WORD_LETTERS = "AEIOY"
