"""The roles that words play in open and numeric answers. Phrases are in lower case and separated by `|`."""

from collections.abc import Mapping
from typing import NamedTuple


class Vocabulary(NamedTuple):
    yes: str = ""
    no: str = ""
    maybe: str = ""
    opens_phrase: str = ""  # of those three, what is no answer if a word follows: "NO effusion"
    inconclusive: str = ""  # means maybe, where that is an answer
    nothing: str = ""  # says that what was asked for is not there
    asks_yes_no: str = ""  # marks a question whose key may repeat its verb or adjective, for yes

    filler: str = ""  # means nothing to a grader
    subject: str = ""  # opens a statement: "no THERE is not"
    verb: str = ""
    preposition: str = ""
    asks: str = ""
    optional: str = ""  # may be left out of an answer: "axial PLANE"
    names_letter: str = ""  # makes the next letter part of a name: "VITAMIN A"

    negation: str = ""  # denies what follows, and after a verb its subject too
    rejection: str = ""  # denies only what follows
    prefix: str = ""  # denies only the next word
    suffix: str = ""  # denies only the word before
    absence: str = ""  # denies what went before
    doubt: str = ""  # mentions what follows without asserting it
    weak: str = ""  # too weak for a yes or a no
    guesses: str = ""  # opens a list of possibilities
    aside: str = ""  # marks a sentence as advice or small print

    both: str = ""
    either: str = ""
    but: str = ""  # opens a clause that stands alone
    because: str = ""  # opens a clause that explains another, or concedes something
    suggests: str = ""  # draws an inference from what was described
    therefore: str = ""  # marks a clause as the conclusion

    numbers: str = ""  # from zero, in order; other spellings of one number follow a slash
    tens: str = ""  # from twenty, in order
    single: str = ""
    pair: str = ""
    bound: str = ""  # before a number, makes it a limit and not a value
    bound_after: str = ""
    up_to: str = ""  # between the ends of a range
    out_of: str = ""
    step: str = ""
    yields: str = ""  # stands just before a value that is being given
    result: str = ""  # marks a clause as giving the result
    comment: str = ""  # opens a clause that interprets a result
    reference: str = ""  # marks a clause as giving a norm or a supposition
    counts: str = ""  # in a question, asks for a count
    scores: str = ""  # makes "4/5" four, and not four fifths

    # Each English term, or run of terms, with the ways to say it. Inflections need no listing.
    synonyms: Mapping[str, str] = {}
    # Snowball's name for the language, or else a pattern for what may be joined to a word.
    stemmer: str = ""
    affixes: str = ""
