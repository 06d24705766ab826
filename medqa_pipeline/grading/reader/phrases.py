"""Finding the phrases of `Words` in lower-case text. Patterns are compiled on first use, so importing is quick."""

import re
from functools import cache, cached_property, lru_cache

from medqa_pipeline.grading.languages import LANGUAGES, detect
from medqa_pipeline.grading.languages.roles import Words

# Chinese, Japanese and Korean are left out: they join words without spaces, so their phrases match anywhere.
LETTER = "a-zß-öø-ÿœא-תء-ي"
_IS_LETTER = re.compile(f"[{LETTER}]").match
# Writers of Arabic often leave out its marks.
_ALEF = re.compile("[اأإآ]")
_OPENING, _SHORT = 500, 80
_WORD = re.compile(r"[^\W\d_]{2,}")
# Roles that the rules ask about together, and the marks that may stand among a run of their words.
_GROUPS = {
    "link": ("verb plural_verb", ""),
    "distant": ("aside disown", ""),
    "new_clause": ("therefore but rethink", ""),
    "verdict": ("answer best right wrong aside disown", ""),
    "doubt": ("decline no_option negation negation_after wrong aside disown maybe either", ""),
    "unsure": ("aside disown decline maybe either condition", ""),
    "introduces": ("answer choose best right therefore but rethink", ""),
    "joiner": ("both either", ","),
    "unfinished": ("both either but condition negation", ""),
    "follows_letter": ("verb plural_verb both either because", ""),
    "lead_in": ("verb plural_verb option filler", ":=\"'([]<-—>→"),
    "before_label": ("option answer", "(["),
    "padding": ("option answer filler", ":,()[]\"'-"),
    "glue": ("verb plural_verb option filler", "\n:=,\"'([]<-—>→•👉✅"),
    "subject": ("verb plural_verb option filler pronoun", "\"'()[],-—→|"),
    "second_thought": ("verb option filler pronoun no", '"([,-—.!:\n'),
    "around_labels": (
        "both either option answer picture_label quantifier verb plural_verb right wrong filler negation",
        ",.;:()[]'\"-→>。",
    ),
}


def _alternatives(phrases: dict[str, str], *, backwards: bool = False) -> str:
    """Return one pattern for whole phrases, the longest first.

    Each comes with the pattern of its language's prefixes.
    """
    groups: dict[tuple[str, str], list[str]] = {}
    for written in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        phrase, prefix = written.removesuffix("$"), phrases[written]
        # A contraction is joined to the word before it.
        opens, closes = _IS_LETTER(phrase[0]) and phrase != "n't", _IS_LETTER(phrase[-1])
        body = re.escape(phrase[::-1] if backwards else phrase).replace("\\ ", " {1,6}").replace(":", '[ "]{0,3}:')
        body = _ALEF.sub(_ALEF.pattern, body)
        if backwards:
            left = f"(?<![{LETTER}])" * bool(closes) + f"(?<![{LETTER}][ -])" * (phrase != written)
            right = f"(?:{'|'.join(each[::-1] for each in prefix.split('|'))})?(?![{LETTER}])" if opens else ""
        else:
            left = f"(?<![{LETTER}])(?:{prefix})?" if opens else ""
            right = f"(?![{LETTER}])" * bool(closes) + f"(?![ -][{LETTER}])" * (phrase != written)
        groups.setdefault((left.replace("(?:)?", ""), right.replace("(?:)?", "")), []).append(body)
    branches = "|".join(f"{left}(?:{_by_initial(bodies)}){right}" for (left, right), bodies in groups.items())
    return branches or "(?!)"


def _by_initial(bodies: list[str]) -> str:
    """Join patterns, grouped by their first letter, since `re` tries alternatives one by one."""
    tails: dict[str, list[str]] = {}
    for body in bodies:
        initial = body[0] if body[0].isalpha() else ""
        tails.setdefault(initial, []).append(body[len(initial) :])
    return "|".join(f"{initial}(?:{'|'.join(rests)})" for initial, rests in tails.items())


class Phrases:
    """Finds any of some phrases. Each has the pattern of the prefixes that may be joined to it."""

    def __init__(self, phrases: dict[str, str], marks: str = "") -> None:
        self.phrases = phrases
        self._marks = marks

    @cached_property
    def forwards(self) -> re.Pattern[str]:
        return re.compile(_alternatives(self.phrases))

    @cached_property
    def backwards(self) -> re.Pattern[str]:
        """For reversed text: `re` cannot look back from a position, and searching up to it is far slower."""
        return re.compile(_alternatives(self.phrases, backwards=True))

    @cached_property
    def _run_forwards(self) -> re.Pattern[str]:
        return re.compile(f"(?: ++|{_alternatives(self.phrases)}|[ {re.escape(self._marks)}])*+")

    @cached_property
    def _run_backwards(self) -> re.Pattern[str]:
        return re.compile(f"(?: ++|{_alternatives(self.phrases, backwards=True)}|[ {re.escape(self._marks)}])*+")

    def within(self, text: str) -> bool:
        return self.forwards.search(text) is not None

    def begins(self, text: str) -> bool:
        return self.forwards.match(text) is not None

    def ends(self, text: str) -> bool:
        return self.backwards.match(text[:-40:-1]) is not None

    def after_last(self, text: str) -> str:
        """Return what follows the last of the phrases, or all of the text."""
        match = self.backwards.search(text[::-1])
        return text[len(text) - match.start() :] if match else text

    def strip_start(self, text: str) -> str:
        """Return the text less the run of phrases and marks that it begins with."""
        match = self._run_forwards.match(text)
        return text[match.end() :] if match else text

    def strip_end(self, text: str) -> str:
        match = self._run_backwards.match(text[::-1])
        return text[: len(text) - match.end()] if match else text


class Lexicon:
    """The phrases of some languages by role or group, as `words.answer`, or by several, as `words["wrong aside"]`."""

    def __init__(self, *languages: str) -> None:
        self.languages: list[Words] = [LANGUAGES[code].WORDS for code in languages]
        self.alphabet = "".join(own.alphabet for own in self.languages)
        self.word_letters = "".join(own.word_letters for own in self.languages)
        self._phrases: dict[str, Phrases] = {}

    def __getitem__(self, name: str) -> Phrases:
        if name not in self._phrases:
            roles, marks = _GROUPS.get(name, (name, ""))
            listed = ((getattr(own, role), own.prefixes) for own in self.languages for role in roles.split())
            phrases = {phrase: prefixes for texts, prefixes in listed for phrase in texts.split("|") if phrase}
            self._phrases[name] = Phrases(phrases, marks)
        return self._phrases[name]

    def __getattr__(self, role: str) -> Phrases:
        setattr(self, role, self[role])
        return self[role]


@cache
def lexicon(language: str) -> Lexicon:
    """Return the words of a question's language, and of English, in which models answer questions of any language."""
    return Lexicon("en", language) if language in LANGUAGES and language != "en" else Lexicon("en")


_own_lexicon = cache(Lexicon)
_ANY_LANGUAGE = Lexicon(*LANGUAGES)


def language_to_read(stated: str, question: str, reply: str) -> str:
    """Return the language whose words are read beside English, which is the default of tables that state none."""
    if stated != "en":
        return stated
    return _detected(question[:_OPENING]) or _detected(reply[:_OPENING]) or _by_few_words(reply[: _SHORT + 1]) or stated


@lru_cache(maxsize=1024)
def _detected(text: str) -> str | None:
    """Return a text's language, if that has a lexicon and is not English.

    The detector takes "Hirschsprung's disease" for German, so the lexicon must confirm what it finds in Latin letters.
    """
    lower, guess = text.lower(), detect(text, best_effort=True)
    if guess in ("ja", "zh"):
        return "ja" if re.search("[ぁ-ヺ]", text) else "zh"
    if guess in ("he", "ar", "ko"):
        return guess
    if guess in LANGUAGES and guess != "en" and _own_lexicon(guess)["answer option right states asks"].within(lower):
        return guess
    return None


@lru_cache(maxsize=1024)
def _by_few_words(text: str) -> str | None:
    """Return the language of a reply too short for the detector, by its word for "answer", "yes" or the like."""
    if len(text) > _SHORT:
        return None
    lower = text.lower()
    words = " ".join(word for word in _WORD.findall(text) if not (word.isupper() and word.isascii())).lower()
    code = _telling_words().get(words) or _telling_words().get(re.split(r"[,.!。，、]", lower)[0])
    if not code and _ANY_LANGUAGE.answer.within(lower):
        code = next(code for code in LANGUAGES if _own_lexicon(code).answer.within(lower))
    return None if code == "en" else code


@cache
def _telling_words() -> dict[str, str]:
    """Return the language of each word that tells it when it stands alone. English wins a tie."""
    roles = "says_yes says_no says_maybe both either option negation"
    return {word: code for code in reversed(LANGUAGES) for word in _own_lexicon(code)[roles].phrases}
