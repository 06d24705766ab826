"""Works out what a reply says about each option that it mentions, from the layout and the words around it."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

from medqa_pipeline.grading.reader.labels import closes_clause
from medqa_pipeline.grading.reader.markup import Prose
from medqa_pipeline.grading.reader.mentions import Mention
from medqa_pipeline.grading.reader.phrases import Lexicon

_SENTENCE_END = re.compile(r"[.!?;](?= |\Z|[^\x00-\xff]|\")|[。\n]")
_SENTENCE_START = re.compile(r"(?: |\A)[.!?;](?!sv |\w\.\w |\w )|[。\n]")  # read backwards
_GLOSS = re.compile(r"[ )\]\"]*+(?:\([^()\n]{1,150}\))?[ )\]\"]*+")
_LAST_PART = re.compile(r"[:—]| - |\|(?= *\w)")
_MOST_REPEATS = 4
_LINE_START = re.compile(r"[ •>|(\[\"+-]*+(?:\d{1,2}[.)][ (\[]++)?")
_LINE_END = re.compile(r'[ .。)\]"]{0,8}(?:\n|\Z)')
_LABEL_MARK = re.compile(r" {0,3}(?:[.):\]\n(—|]|- |\Z)")
# Only this many characters on either side of a mention are read, which keeps time linear in a reply's length.
_REACH = 400


class Stance(Enum):
    STATED = "the answer is C"
    LEADING = "C, as the reply's first words"
    PREFERRED = "the most likely cause is C"
    ALONE = "C, on a line of its own"
    NAMED = "it is C"
    RIGHT = "C is true"
    WRONG = "C is false"
    REJECTED = "not C"
    ASIDE = "C is tempting"
    NEUTRAL = "C"


AGAINST = (Stance.WRONG, Stance.REJECTED, Stance.ASIDE)
_OPEN = (Stance.NAMED, Stance.NEUTRAL)
_FOR = (Stance.STATED, Stance.PREFERRED, Stance.RIGHT)


def _last_sentence(text: str) -> str:
    start = _SENTENCE_START.search(text[::-1])
    return text[len(text) - start.start() :] if start else text


def _first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text)
    return text[: end.end()] if end else text


def literal(words: Lexicon, text: str) -> str:
    return words.idiom.forwards.sub(" ", text)


def _last_clause(words: Lexicon, cue: str) -> str:
    return words.new_clause.after_last(literal(words, cue.rpartition(",")[2]))


def is_conditional(words: Lexicon, text: str) -> bool:
    return words.condition.within(text) and words.condition.within(literal(words, text))


def _stance_before(words: Lexicon, mention: Mention, cue: str, glue: str, *, closed: bool) -> Stance:
    """Return the stance that the words before a mention take. `cue` is the sentence so far, less the joining `glue`."""
    if words.negation.ends(cue) and "," not in glue and "\n" not in glue.partition(":")[0] and "-" not in glue:
        return Stance.REJECTED
    if glue.startswith(",") and words.rethink.ends(f"{cue},"):
        return Stance.NEUTRAL
    if mention.by_letter and closed and words.therefore.ends(cue) and not words.link.within(glue):
        return Stance.PREFERRED
    chosen = words.choose.ends(cue) or words.choose.ends(cue + glue.rstrip(" :(")[:8].rstrip())
    direct = words.answer.ends(cue)
    linked = ":" in glue or "=" in glue or "→" in glue or words.link.within(glue)
    if not (linked or chosen or (direct and closed)) or not (mention.by_letter or closed):
        return Stance.NEUTRAL
    sentence = literal(words, cue + glue)
    clause = _last_clause(words, cue) + glue
    if words.disown.within(clause) or (words.disown.begins(cue.lstrip()) and is_conditional(words, cue)):
        return Stance.NEUTRAL
    if direct:
        # In "unlike the other options the best answer is", only "best" describes the answer.
        clause = words.article.after_last(_last_clause(words, cue)) + glue
    if words.distant.within(clause):
        return Stance.NEUTRAL
    if chosen:
        return Stance.REJECTED if words.negation.within(clause) else Stance.PREFERRED
    if words.wrong.within(clause):
        return Stance.WRONG
    if direct or (mention.by_letter and words.answer.within(sentence)):
        return Stance.STATED
    if words.best.within(sentence):
        return Stance.PREFERRED
    if words.right.within(sentence):
        return Stance.RIGHT
    if mention.by_letter and words.therefore.within(sentence):
        return Stance.PREFERRED
    return Stance.NAMED if mention.by_letter and closed and words.link.within(glue) else Stance.NEUTRAL


def _stance_after(words: Lexicon, mention: Mention, after: str, *, heads_line: bool) -> Stance:
    """Return the stance that the words after a mention take: "C is the best", or in a list, "C.

    Sarcoidosis: correct".
    """
    gloss = _GLOSS.match(after)
    after = after[gloss.end() :] if gloss else after
    if words.negation_after.begins(after.lstrip('。" ')):
        return Stance.REJECTED
    labelled = mention.by_letter and not mention.by_text and after[:1] == "."
    if heads_line or labelled:
        after = after.lstrip(' .。":—-\n' if heads_line else ' ."')
    elif not words.link.begins(after) and not words.verdict.begins(after):
        return Stance.NEUTRAL
    clause = literal(words, _first_sentence(after))
    if labelled and not heads_line:
        # What follows "C." is the option's text in other words, or else a new sentence about something else.
        verb = words.link.forwards.search(clause)
        if not verb:
            return Stance.NEUTRAL
        clause = clause[verb.start() :]
    verdict = words.verdict.forwards.search(clause)
    if not verdict or words.subject.strip_start(_LAST_PART.split(clause[: verdict.start()])[-1]):
        return Stance.NEUTRAL
    rest = clause[verdict.start() : verdict.start() + 40]
    if words.wrong.begins(rest):
        # "C is not the answer" rejects C whatever the question asks for.
        return Stance.REJECTED if words.answer.within(rest) else Stance.WRONG
    if words.distant.begins(rest):
        return Stance.ASIDE if words.aside.begins(rest) else Stance.NEUTRAL
    predicated = words.link.within(clause[: verdict.start()]) or words.right.within(rest)
    if predicated and mention.by_letter and words.answer.within(rest) and not words.wrong.within(rest):
        return Stance.STATED
    if words.best.begins(rest):
        return Stance.WRONG if words.wrong.within(rest[:20]) else Stance.PREFERRED
    return Stance.RIGHT if words.right.begins(rest) else Stance.NEUTRAL


def _is_line_head(words: Lexicon, lower: str, mention: Mention, previous_end: int) -> bool:
    """Return whether the mention is a label that opens a line, as each entry of a list of options does."""
    if mention.by_letter and mention.by_text:
        # A list may also run along one line.
        before = lower[max(previous_end, mention.start - 8) : mention.start].rstrip(" (")
        if before[-1:] in (".", ";") or (not before and mention.start - previous_end < 8):
            return True
    floor = max(0, mention.start - 30)
    line_start = lower.rfind("\n", floor, mention.start) + 1
    if not line_start and floor:
        return False
    if not _LINE_START.fullmatch(words.before_label.strip_end(lower[line_start : mention.start])):
        return False
    if mention.by_letter and (mention.by_text or len(mention.letters) > 1):
        return True
    return _LABEL_MARK.match(lower, mention.end) is not None


def _fills_line(lower: str, mention: Mention) -> bool:
    return _LINE_END.match(lower, mention.end) is not None


def _listed_labels(lower: str, mentions: list[Mention], heads: list[int]) -> set[int]:
    """Return which labels are entries of one list: they look alike, and no heading parts them.

    Out of order, only entries that follow each other closely, each with its comment, make a list.
    """
    # A label that heads line after line, among others, is a model's loop.
    counts = Counter(mentions[index].letters for index in heads if mentions[index].by_letter)
    listed = {index for index in heads[1:] if len(counts) > 1 and counts[mentions[index].letters] > _MOST_REPEATS}
    for by_letter in (True, False):
        for first, second in pairwise(index for index in heads if mentions[index].by_letter == by_letter):
            left, right = mentions[first], mentions[second]
            between = lower[left.end : right.start].split("\n")[1:-1]
            last_line = next((line.strip() for line in reversed(between) if line.strip()), "")
            left_bare, right_bare = _fills_line(lower, left), _fills_line(lower, right)
            if left.letters[-1] < right.letters[0]:
                heading = last_line.endswith(":") and not last_line.startswith("-")
                in_list = not heading and not (between and left_bare and not right_bare)
            else:
                in_list = left.letters != right.letters and not (last_line or left_bare or right_bare)
            if in_list:
                listed.update((first, second))
    return listed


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
    """Return what the reply says of one mention. Words before `floor` and after `ceiling` are about its neighbours."""
    words, lower = reply.words, reply.lower
    reach = max(0, mention.start - _REACH)
    before = lower[max(floor, reach) : mention.start]
    stripped = words.glue.strip_end(before)
    cue, glue = _last_sentence(stripped), before[len(stripped) :]
    # A line belongs to the one above only if that was left open, as by a colon or a heading.
    above = glue.rpartition("\n")[0]
    if "\n" in glue and not (":" in above or words.link.within(above)):
        cue, glue = (cue, f":{glue}") if words.answer.ends(cue) else ("", glue[len(above) :])
    # What introduces a list is not about its first entry, unless it reads "...is:" and the entry has no comment.
    commented = mention.by_text and not _fills_line(lower, mention)
    if listed and (commented or not words.link.within(above) or words.plural_verb.within(above)):
        cue = glue = ""
    after = lower[mention.end : mention.end + _REACH]
    rest = _first_sentence(after)
    closed = closes_clause(reply, mention.end)
    opens = not stripped and not floor and not reach

    stance = _stance_before(words, mention, cue, glue, closed=closed) if cue or glue.strip() else Stance.NEUTRAL
    following = _stance_after(words, mention, after[: ceiling - mention.end], heads_line=heads_line)
    cued = stance is not Stance.NEUTRAL
    if cue and words.no_option.within(_last_clause(words, cue) + glue):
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
            and ("," in glue or not words.distant.within(_last_clause(words, cue)))
        )
    ):
        stance = following
    if listed or stance in (Stance.STATED, *AGAINST):
        pass
    elif opens and not cued and (closed or heads_line) and not words.link.begins(rest.lstrip()):
        stance = Stance.LEADING
    elif stance is not Stance.PREFERRED and heads_line and mention.by_letter:
        introduced = ":" in above and not words.plural_verb.within(above)
        if (introduced or _fills_line(lower, mention)) and (words.link.within(above) or not words.distant.within(cue)):
            stance = Stance.ALONE
    if stance is Stance.NEUTRAL and after[:1] == ")" and words.option.begins(glue.lstrip(" (")) and "(" in glue:
        stance = Stance.NAMED  # "...the option in other words (option 3)."
    if rest.endswith("?") and ":" not in glue and rest.lstrip()[0] not in ".,-":
        stance = Stance.NEUTRAL

    lead = len(cue) + len(glue)
    sentence = _last_sentence(lower[reach : max(reach, mention.start - lead)]) + cue + glue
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
    """Return whether the mention is a sentence's subject, as in "A is..." and "A (Gout) is...", but not "A.

    Gout is...".
    """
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
        "?" in rest or words.doubt.within(_last_clause(words, cue) + glue) or words.doubt.within(rest.partition(",")[0])
    )


def _takes_back(words: Lexicon, before: str) -> bool:
    tail = words.rethink.after_last(before)
    return len(tail) < len(before) and not words.second_thought.strip_start(tail)


def find_claims(reply: Prose, mentions: list[Mention]) -> list[Claim]:
    words, lower = reply.words, reply.lower
    floors = [0, *(mention.end for mention in mentions)]
    ceilings = [*(mention.start for mention in mentions[1:]), len(lower)]
    heads = [index for index, mention in enumerate(mentions) if _is_line_head(words, lower, mention, floors[index])]
    listed, heading = _listed_labels(lower, mentions, heads), set(heads)
    return [
        _claim(reply, mention, floors[index], ceilings[index], heads_line=index in heading, listed=index in listed)
        for index, mention in enumerate(mentions)
    ]
