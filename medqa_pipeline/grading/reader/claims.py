"""What a reply says about each option that it mentions, judged from the words just before and after."""

from dataclasses import dataclass

from medqa_pipeline.grading.reader.labels import closes_clause
from medqa_pipeline.grading.reader.layout import fills_line, is_line_head, listed_labels
from medqa_pipeline.grading.reader.markup import Prose
from medqa_pipeline.grading.reader.mentions import Mention
from medqa_pipeline.grading.reader.phrases import Lexicon
from medqa_pipeline.grading.reader.stances import (
    AGAINST,
    Stance,
    first_sentence,
    is_conditional,
    last_clause,
    last_sentence,
    stance_after,
    stance_before,
)

# Only this many characters on either side of a mention are read, which keeps time linear in a reply's length.
_REACH = 400


_OPEN = (Stance.NAMED, Stance.NEUTRAL)
_FOR = (Stance.STATED, Stance.PREFERRED, Stance.RIGHT)


@dataclass(slots=True)
class Claim:
    mention: Mention
    stance: Stance
    start: int
    end: int
    # One entry of a list of options.
    listed: bool = False
    # The stance comes from the words before the mention: "the false one is C", not "C is false".
    cued: bool = False
    # "The answer would be D", or just "answer D".
    tentative: bool = False
    conditional: bool = False
    # Opened by "therefore" or the like.
    concluding: bool = False
    # Its clause is negated, or says only what could be.
    doubted: bool = False
    # Follows "wait" or the like, and is put as a pick: "Actually, it's C."
    rethinking: bool = False


def _claim(reply: Prose, mention: Mention, floor: int, ceiling: int, *, heads_line: bool, listed: bool) -> Claim:
    """`floor` and `ceiling` are where the neighbouring mentions end and begin: words beyond are about those."""
    words, lower = reply.words, reply.lower
    reach = max(0, mention.start - _REACH)
    before = lower[max(floor, reach) : mention.start]
    stripped = words.glue.strip_end(before)
    cue, glue = last_sentence(stripped), before[len(stripped) :]
    # A line belongs to the one above only if that was left open, as by a colon or a heading.
    above = glue.rpartition("\n")[0]
    if "\n" in glue and not (":" in above or words.link.within(above)):
        cue, glue = (cue, f":{glue}") if words.answer.ends(cue) else ("", glue[len(above) :])
    # What introduces a list is not about its first entry, unless it reads "...is:" and the entry has no comment.
    commented = mention.by_text and not fills_line(lower, mention)
    if listed and (commented or not words.link.within(above) or words.plural_verb.within(above)):
        cue = glue = ""
    after = lower[mention.end : mention.end + _REACH]
    rest = first_sentence(after)
    closed = closes_clause(reply, mention.end)
    opens = not stripped and not floor and not reach

    stance = stance_before(words, mention, cue, glue, closed=closed) if cue or glue.strip() else Stance.NEUTRAL
    following = stance_after(words, mention, after[: ceiling - mention.end], heads_line=heads_line)
    cued = stance is not Stance.NEUTRAL
    if cue and words.no_option.within(last_clause(words, cue) + glue):
        stance = Stance.REJECTED
    elif stance is Stance.STATED and not words.link.within(glue) and _is_subject(reply, mention):
        # "Answer: A is excluded" begins an argument. What is said of A decides, and a later pick outranks it.
        stance = Stance.RIGHT if following is Stance.NEUTRAL else Stance.STATED if following in _FOR else following
    elif (
        following is Stance.REJECTED
        or (following is Stance.WRONG and stance is Stance.STATED and not glue.strip())
        or (
            stance in _OPEN
            and following is not Stance.NEUTRAL
            and ("," in glue or not words.distant.within(last_clause(words, cue)))
        )
    ):
        stance = following
    if listed or stance in (Stance.STATED, *AGAINST):
        pass
    elif opens and not cued and (closed or heads_line) and not words.link.begins(rest.lstrip()):
        stance = Stance.LEADING
    elif stance is not Stance.PREFERRED and heads_line and mention.by_letter:
        introduced = ":" in above and not words.plural_verb.within(above)
        if (introduced or fills_line(lower, mention)) and (words.link.within(above) or not words.distant.within(cue)):
            stance = Stance.ALONE
    if stance is Stance.NEUTRAL and after[:1] == ")" and words.option.begins(glue.lstrip(" (")) and "(" in glue:
        stance = Stance.NAMED  # "...the option in other words (option 3)."
    if rest.endswith("?") and ":" not in glue and rest.lstrip()[0] not in ".,-":
        stance = Stance.NEUTRAL

    lead = len(cue) + len(glue)
    sentence = last_sentence(lower[reach : max(reach, mention.start - lead)]) + cue + glue
    return Claim(
        mention,
        stance,
        max(0, mention.start - min(lead, 120)),
        mention.end + len(rest),
        listed=listed,
        cued=cued,
        tentative=stance is Stance.STATED and (words.would.within(glue + rest[:12]) or (cued and not glue.strip())),
        conditional=is_conditional(words, sentence) or (rest[:1] == " " and is_conditional(words, rest)),
        concluding=words.therefore.within(sentence),
        doubted=stance in _OPEN and not listed and _doubts(words, mention, cue, glue, rest[: ceiling - mention.end]),
        rethinking=(closed or stance is Stance.PREFERRED)
        and stance not in AGAINST
        and (words.rethink.within(before[-160:]) if stance is Stance.PREFERRED else _takes_back(words, before[-60:])),
    )


def _is_subject(reply: Prose, mention: Mention) -> bool:
    """As in "A is..." and "A (Gout) is...". After "A. Gout", a verb may only go on about the pick."""
    words, after = reply.words, reply.lower[mention.end : mention.end + 40].lstrip(" )")
    if mention.by_text and not reply.lower.startswith(" (", mention.start + 1):
        return False
    return (words.link.begins(after) or words.wrong.begins(after)) and not words.because.begins(after)


def _doubts(words: Lexicon, mention: Mention, cue: str, glue: str, rest: str) -> bool:
    if not mention.by_text and words.names_letter.ends(cue):  # "The blood group is B."
        return True
    # A letter after words that are not known, as in another language, may be one that they reject.
    unlinked = cue[-1:].isalpha() and not glue.strip(' "([')
    if unlinked and not mention.by_text and not words.introduces.ends(cue):
        return True
    return (
        "?" in rest or words.doubt.within(last_clause(words, cue) + glue) or words.doubt.within(rest.partition(",")[0])
    )


def _takes_back(words: Lexicon, before: str) -> bool:
    tail = words.rethink.after_last(before)
    return len(tail) < len(before) and not words.second_thought.strip_start(tail)


def find_claims(reply: Prose, mentions: list[Mention]) -> list[Claim]:
    words, lower = reply.words, reply.lower
    floors = [0, *(mention.end for mention in mentions)]
    ceilings = [*(mention.start for mention in mentions[1:]), len(lower)]
    heads = [index for index, mention in enumerate(mentions) if is_line_head(words, lower, mention, floors[index])]
    listed, heading = listed_labels(lower, mentions, heads), set(heads)
    return [
        _claim(reply, mention, floors[index], ceilings[index], heads_line=index in heading, listed=index in listed)
        for index, mention in enumerate(mentions)
    ]
