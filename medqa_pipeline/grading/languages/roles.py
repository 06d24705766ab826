"""The roles that words play. Phrases are in lower case and separated by `|`.

A phrase that ends in `$` counts only where no word follows. Models often answer in English whatever they are asked in,
so English is read beside each language, and a word that means something else in English needs a neighbour.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Words(NamedTuple):
    """One language's lexicon."""

    # Picking among options.
    answer: str = ""  # names the answer itself: "the ANSWER is C"
    choose: str = ""  # is followed at once by the pick: "I CHOOSE C"
    best: str = ""  # prefers one option to the rest: "the MOST likely cause is C"
    right: str = ""  # calls an option true
    wrong: str = ""  # calls an option false, which is a pick when the question asks for the false one
    aside: str = ""  # marks an option as not the pick: "the NEXT BEST answer"
    disown: str = ""  # puts a whole clause at a distance: "SOME MIGHT say the answer is A"
    would: str = ""
    true: str = ""  # calls a statement true, which never means that it is the one to choose
    retract: str = ""  # withdraws the pick just made: "THAT IS WRONG"
    withdraw: str = ""  # withdraws all that came before, however long ago: "DISREGARD THE ABOVE"
    deliberate: str = ""  # shows that a reply which was cut off was still weighing the options
    therefore: str = ""  # opens a conclusion
    but: str = ""  # opens a new clause
    rethink: str = ""  # takes back what came before
    verb: str = ""  # links a singular subject to a pick
    plural_verb: str = ""
    copula: str = ""  # asserts the option before it, in a short reply that names no other: "Cです", "C IS NEEDED"
    pronoun: str = ""  # stands for the option just named: "C. Sarcoidosis: THIS is correct"
    option: str = ""  # stands before a letter
    option_after: str = ""  # stands after a letter, and is part of its label: "C项"
    names_number: str = ""  # makes a lone number an option's: "es LA 2"
    filler: str = ""  # may stand between a cue and its pick
    negation: str = ""  # rejects the option that follows
    negation_after: str = ""  # rejects the option that precedes
    condition: str = ""
    maybe: str = ""
    idiom: str = ""  # holds a word of another list without meaning it: "IF I had to choose"
    both: str = ""
    either: str = ""
    because: str = ""  # may follow a pick without changing it: "C BECAUSE of the nodes"
    decline: str = ""
    no_option: str = ""  # rejects every option
    question: str = ""  # labels a question, or the turn of whoever asks
    instruction: str = ""  # opens a line of a prompt that says how to answer
    asks_false: str = ""  # in a question
    names_letter: str = ""  # makes the next letter part of a name: "VITAMIN D"
    named_by_letter: str = ""  # makes the previous letter part of a name: "B CELLS"
    never_after_word: str = ""  # follows no article or pronoun, so shows that "A" or "I" is a letter
    after_pronoun: str = ""  # is a verb or a reason, but may also follow the pronoun "I"
    other_options: str = ""  # in an option, refers to the others
    opens_other_options: str = ""  # does so only as an option's first word
    quantifier: str = ""  # as a whole option, or beside letters, refers to the others
    picture_label: str = ""  # in an option, stands before a label in the picture
    no: str = ""
    article: str = ""
    # Spelling.
    alphabet: str = ""  # the letters that stand for A, B, C and so on
    word_letters: str = ""  # the capitals that are also words
    prefixes: str = ""  # small words that are written joined to the next

    # Yes, no and maybe.
    says_yes: str = ""
    says_no: str = ""
    says_maybe: str = ""
    opens_phrase: str = ""  # of those three, what is no answer if a word follows: "NO effusion"
    inconclusive: str = ""  # means maybe, where that is an answer
    nothing: str = ""  # says that what was asked for is not there
    asks_yes_no: str = ""  # marks a question whose key may repeat its verb or adjective, for yes

    # The sentence around an open answer. A word that can be part of a diagnosis, such as "primary", is in no list.
    framing: str = ""  # adds nothing to the answer
    opens_statement: str = ""  # "no THERE is not"
    states: str = ""  # a verb that only links or reports
    preposition: str = ""
    asks: str = ""
    optional: str = ""  # may be added to an answer: "axial PLANE"
    pictured: str = ""  # shows that a question is about a picture
    denial: str = ""
    prefix: str = ""  # denies only the next word
    hedge: str = ""  # mentions something without asserting it
    small_print: str = ""  # marks a clause as advice or small talk
    also: str = ""  # adds another answer
    explains: str = ""  # opens a clause that only explains another
    concludes: str = ""

    # Numbers.
    numbers: str = ""  # from zero, in order; other spellings of one number follow a slash
    tens: str = ""  # from twenty, in order
    ordinals: str = ""  # from first, in order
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

    # The ways to write each side, plane and modality, by its English name. Inflections need no listing.
    spellings: Mapping[str, str] = {}
    # A pattern for what inflection adds to a word.
    affixes: str = ""
