"""What a reply says about each option that it mentions, judged from the words just before and after."""

import re
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

from medqa_pipeline.grading.reader.mentions import Mention, closes_clause
from medqa_pipeline.grading.reader.phrases import Phrases

# Only this many characters on either side of a mention are read, which keeps time linear in a reply's length.
_REACH = 400
_SENTENCE_END = re.compile(r"[.!?;](?= |\Z|[^\x00-\xff]|\")|[。\n]")
_SENTENCE_START = re.compile(r"(?: |\A)[.!?;](?!sv |\w\.\w |\w )|[。\n]")  # read backwards
_LINE_START = re.compile(r"[ •>|(\[\"+-]*+(?:\d{1,2}[.)][ (\[]++)?")
_GLOSS = re.compile(r"[ )\]\"]*+(?:\([^()\n]{1,150}\))?[ )\]\"]*+")
_LINE_END = re.compile(r'[ .。)\]"]{0,8}(?:\n|\Z)')
_LAST_PART = re.compile(r"[:—]| - |\|(?= *\w)")
_LABEL_MARK = re.compile(r" {0,3}(?:[.):\]\n(—|]|- |\Z)")

_GLUE = Phrases("verb plural_verb option filler", marks=" \n:=,\"'([<-—>→•👉✅")
_SUBJECT = Phrases("verb plural_verb option filler pronoun", marks=" \"'()[],-—→|")
_SECOND_THOUGHT = Phrases("verb option filler pronoun no", marks='"([,-—.!:\n')
_OPTION = Phrases("option answer", marks=" ([")
_VERB = Phrases("verb plural_verb")
_PLURAL = Phrases("plural_verb")
_ANSWER = Phrases("answer")
_CHOOSE = Phrases("choose")
_BEST = Phrases("best")
_RIGHT = Phrases("right")
_WRONG = Phrases("wrong")
_ASIDE = Phrases("aside disown")
_DISOWN = Phrases("disown")
_ARTICLE = Phrases("article")
_WOULD = Phrases("would")
_THEREFORE = Phrases("therefore")
_NEW_CLAUSE = Phrases("therefore but rethink")
_RETHINK = Phrases("rethink")
_DOUBT = Phrases("decline no_option negation negation_after wrong aside disown maybe either")
_NO_OPTION = Phrases("no_option")
_NAMES_LETTER = Phrases("names_letter")
_NEGATION = Phrases("negation")
_NEGATION_AFTER = Phrases("negation_after")
_CONDITION = Phrases("condition")
_IDIOM = Phrases("idiom")
_VERDICT = Phrases("answer best right wrong aside disown")


class Stance(Enum):
    STATED = "the answer is C"
    LEADING = "C, as the reply's first words"
    PREFERRED = "the most likely cause is C"
    ALONE = "C, on a line of its own"
    NAMED = "it is C"
    RIGHT = "C is true"
    WRONG = "C is false"
    REJECTED = "not C"
    NEUTRAL = "C"


_OPEN = (Stance.NAMED, Stance.NEUTRAL)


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


def _last_sentence(text: str) -> str:
    start = _SENTENCE_START.search(text[::-1])
    return text[len(text) - start.start() :] if start else text


def _first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text)
    return text[: end.end()] if end else text


def _literal(text: str) -> str:
    return _IDIOM.forwards.sub(" ", text)


def _last_clause(cue: str) -> str:
    return _NEW_CLAUSE.after_last(_literal(cue.rpartition(",")[2]))


def _heads_line(lower: str, mention: Mention, previous_end: int) -> bool:
    """Whether the mention is a label that opens a line, as each entry of a list of options does."""
    if mention.by_letter and mention.by_text:
        # A list may also run along one line.
        before = lower[max(previous_end, mention.start - 8) : mention.start].rstrip(" (")
        if before[-1:] in (".", ";") or (not before and mention.start - previous_end < 8):
            return True
    floor = max(0, mention.start - 30)
    line_start = lower.rfind("\n", floor, mention.start) + 1
    if not line_start and floor:
        return False
    if not _LINE_START.fullmatch(_OPTION.strip_end(lower[line_start : mention.start])):
        return False
    if mention.by_letter and (mention.by_text or len(mention.letters) > 1):
        return True
    return _LABEL_MARK.match(lower, mention.end) is not None


def _stance_before(mention: Mention, cue: str, glue: str, *, closed: bool) -> Stance:
    """`cue` is the sentence so far, less the `glue` of small words and marks that joins it to the mention."""
    if _NEGATION.ends(cue) and "," not in glue and "\n" not in glue.partition(":")[0] and "-" not in glue:
        return Stance.REJECTED
    if mention.by_letter and closed and _THEREFORE.ends(cue) and not _VERB.within(glue):
        return Stance.PREFERRED
    chosen = _CHOOSE.ends(cue) or _CHOOSE.ends(cue + glue.rstrip(" :(")[:8].rstrip())
    direct = _ANSWER.ends(cue)
    linked = ":" in glue or "=" in glue or "→" in glue or _VERB.within(glue)
    if not (linked or chosen or (direct and closed)) or not (mention.by_letter or closed):
        return Stance.NEUTRAL
    sentence = _literal(cue + glue)
    clause = _last_clause(cue) + glue
    if _DISOWN.within(clause) or (_DISOWN.begins(cue.lstrip()) and _is_conditional(cue)):
        return Stance.NEUTRAL
    if direct:
        # In "unlike the other options the best answer is", only "best" describes the answer.
        clause = _ARTICLE.after_last(_last_clause(cue)) + glue
    if _ASIDE.within(clause):
        return Stance.NEUTRAL
    if chosen:
        return Stance.REJECTED if _NEGATION.within(clause) else Stance.PREFERRED
    if _WRONG.within(clause):
        return Stance.WRONG
    if direct or (mention.by_letter and _ANSWER.within(sentence)):
        return Stance.STATED
    if _BEST.within(sentence):
        return Stance.PREFERRED
    if _RIGHT.within(sentence):
        return Stance.RIGHT
    if mention.by_letter and _THEREFORE.within(sentence):
        return Stance.PREFERRED
    return Stance.NAMED if mention.by_letter and closed and _VERB.within(glue) else Stance.NEUTRAL


def _stance_after(mention: Mention, after: str, *, heads_line: bool) -> Stance:
    """The first verdict that follows: "C is the best", or in a list, "C. Sarcoidosis: correct"."""
    gloss = _GLOSS.match(after)
    after = after[gloss.end() :] if gloss else after
    if _NEGATION_AFTER.begins(after.lstrip('。" ')):
        return Stance.REJECTED
    labelled = mention.by_letter and not mention.by_text and after[:1] == "."
    if heads_line or labelled:
        after = after.lstrip(' .。":—-\n' if heads_line else ' ."')
    elif not _VERB.begins(after) and not _VERDICT.begins(after):
        return Stance.NEUTRAL
    clause = _literal(_first_sentence(after))
    if labelled and not heads_line:
        # What follows "C." is the option's text in other words, or else a new sentence about something else.
        verb = _VERB.forwards.search(clause)
        if not verb:
            return Stance.NEUTRAL
        clause = clause[verb.start() :]
    verdict = _VERDICT.forwards.search(clause)
    if not verdict or _SUBJECT.strip_start(_LAST_PART.split(clause[: verdict.start()])[-1]):
        return Stance.NEUTRAL
    rest = clause[verdict.start() : verdict.start() + 40]
    if _WRONG.begins(rest):
        # "C is not the answer" rejects C whatever the question asks for.
        return Stance.REJECTED if _ANSWER.within(rest) else Stance.WRONG
    if _ASIDE.begins(rest):
        return Stance.NEUTRAL
    predicated = _VERB.within(clause[: verdict.start()]) or _RIGHT.within(rest)
    if predicated and mention.by_letter and _ANSWER.within(rest) and not _WRONG.within(rest):
        return Stance.STATED
    if _BEST.begins(rest):
        return Stance.WRONG if _WRONG.within(rest[:20]) else Stance.PREFERRED
    return Stance.RIGHT if _RIGHT.begins(rest) else Stance.NEUTRAL


def _fills_line(lower: str, mention: Mention) -> bool:
    return _LINE_END.match(lower, mention.end) is not None


def _listed(lower: str, mentions: list[Mention], heads: list[int]) -> set[int]:
    """Which labels are entries of one list: they look alike, and no heading parts them.

    Out of order, only entries that follow each other closely, each with its comment, make a list.
    """
    listed: set[int] = set()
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


def _claim(lower: str, mention: Mention, floor: int, ceiling: int, *, heads_line: bool, listed: bool) -> Claim:
    """`floor` and `ceiling` are where the neighbouring mentions end and begin: words beyond are about those."""
    reach = max(0, mention.start - _REACH)
    before = lower[max(floor, reach) : mention.start]
    stripped = _GLUE.strip_end(before)
    cue, glue = _last_sentence(stripped), before[len(stripped) :]
    # A line belongs to the one above only if that was left open, as by a colon or a heading.
    above = glue.rpartition("\n")[0]
    if "\n" in glue and not (":" in above or _VERB.within(above)):
        cue, glue = (cue, f":{glue}") if _ANSWER.ends(cue) else ("", glue[len(above) :])
    # What introduces a list is not about its first entry, unless it reads "...is:" and the entry has no comment.
    commented = mention.by_text and not _fills_line(lower, mention)
    if listed and (commented or not _VERB.within(above) or _PLURAL.within(above)):
        cue = glue = ""
    after = lower[mention.end : mention.end + _REACH]
    rest = _first_sentence(after)
    closed = closes_clause(lower, mention.end)
    opens = not stripped and not floor and not reach

    stance = _stance_before(mention, cue, glue, closed=closed) if cue or glue.strip() else Stance.NEUTRAL
    following = _stance_after(mention, after[: ceiling - mention.end], heads_line=heads_line)
    cued = stance is not Stance.NEUTRAL
    if cue and _NO_OPTION.within(_last_clause(cue) + glue):
        stance = Stance.REJECTED
    elif (
        following is Stance.REJECTED
        or (following is Stance.WRONG and stance is Stance.STATED and not glue.strip())
        or (
            stance in _OPEN
            and following is not Stance.NEUTRAL
            and ("," in glue or not _ASIDE.within(_last_clause(cue)))
        )
    ):
        stance = following
    if listed or stance in (Stance.STATED, Stance.WRONG, Stance.REJECTED):
        pass
    elif opens and not cued and (closed or heads_line) and not _VERB.begins(rest.lstrip()):
        stance = Stance.LEADING
    elif stance is not Stance.PREFERRED and heads_line and mention.by_letter:
        introduced = ":" in above and not _PLURAL.within(above)
        if (introduced or _fills_line(lower, mention)) and (_VERB.within(above) or not _ASIDE.within(cue)):
            stance = Stance.ALONE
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
        tentative=stance is Stance.STATED and (_WOULD.within(glue + rest[:12]) or (cued and not glue.strip())),
        conditional=_is_conditional(sentence) or (rest[:1] == " " and _is_conditional(rest)),
        concluding=_THEREFORE.within(sentence),
        doubted=stance in _OPEN and not listed and _doubts(mention, cue, glue, rest[: ceiling - mention.end]),
        rethinking=(closed or stance is Stance.PREFERRED)
        and stance not in (Stance.WRONG, Stance.REJECTED)
        and (_RETHINK.within(before[-160:]) if stance is Stance.PREFERRED else _takes_back(before[-60:])),
    )


def _doubts(mention: Mention, cue: str, glue: str, rest: str) -> bool:
    if not mention.by_text and _NAMES_LETTER.ends(cue):  # "The blood group is B."
        return True
    return "?" in rest or _DOUBT.within(_last_clause(cue) + glue) or _DOUBT.within(rest.partition(",")[0])


def _takes_back(before: str) -> bool:
    tail = _RETHINK.after_last(before)
    return len(tail) < len(before) and not _SECOND_THOUGHT.strip_start(tail)


def _is_conditional(text: str) -> bool:
    return _CONDITION.within(text) and _CONDITION.within(_literal(text))


def find_claims(lower: str, mentions: list[Mention]) -> list[Claim]:
    floors = [0, *(mention.end for mention in mentions)]
    ceilings = [*(mention.start for mention in mentions[1:]), len(lower)]
    heads = [index for index, mention in enumerate(mentions) if _heads_line(lower, mention, floors[index])]
    listed, heading = _listed(lower, mentions, heads), set(heads)
    return [
        _claim(lower, mention, floors[index], ceilings[index], heads_line=index in heading, listed=index in listed)
        for index, mention in enumerate(mentions)
    ]
