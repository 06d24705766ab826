"""The roles that words play. Phrases are in lower case and separated by `|`.

A phrase that ends in `$` counts only where no word follows. Models often answer in English whatever they are asked in,
so English is read beside each language, and a word that means something else in English needs a neighbour.
"""

from typing import NamedTuple


class Words(NamedTuple):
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
