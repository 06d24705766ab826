"""How the report spells names and numbers."""

import re
from datetime import datetime

from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.core.text import percent

ABSENT = "–"
CONDITIONS = {"with_image": "With the image", "without_image": "Text only"}
OUTCOMES = {outcome.value: outcome.value.replace("_", " ").capitalize() for outcome in Outcome}
OUTCOME_MEANINGS = {
    "undecided": "neither the rules nor a judge has decided it",
    "graded": "it has a score that is not just right or wrong",
    "no_answer": "the reply is empty, declines, or commits to no single answer",
    "truncated": "the token limit cut it off",
    "blocked": "the provider's filter stopped it",
}
# How a reply was read, by the rule that decided. A rule that is not here reads well enough with spaces.
RULES = {
    "bare_letter": "only a letter",
    "json_field": "the answer field of its JSON",
    "stated": "it states its answer",
    "leading": "it opens with its answer",
    "preferred": "it favours one option",
    "verdict": "its verdicts on the options",
    "hedged": "a pick under a condition",
    "singled_out": "it singles out one option",
    "only_option": "it names only one option",
    "corrected": "it corrects itself",
    "whole_reply": "the whole reply",
    "empty": "it holds nothing to read",
    "only_reasoning": "it holds only reasoning",
    "declined": "it declines",
    "no_pick": "it picks no option",
    "alternatives": "it offers alternatives",
    "conditional": "its pick depends on a condition",
    "no_such_option": "it names an option that does not exist",
    "ambiguous": "its pick is ambiguous",
    "retracted": "it withdraws its pick",
    "rejects_all": "it rejects every option",
    "cut_off": "it was cut off",
    "last_line": "its last line",
    "labelled_line": "its last line",
    "emphasised": "it sets its answer in bold",
    "only_prompt": "it only repeats the prompt",
    "several_picks": "it picks several options",
    "unsupported_language": "the rules do not know its language",
    "blocked": "the provider blocked it",
    "same_words": "it has the key's words",
    "synonym": "the benchmark accepts it for the key",
    "other_words": "its words are not the key's",
    "denied": "it denies the key",
    "other_side": "it names the other side",
    "other_number": "it gives another number",
    "offered": "it picks the right one of those offered",
    "other_offered": "it picks the other of those offered",
    "several_answers": "it lists several guesses",
    "echo": "it only repeats the question",
    "yes_no": "it says yes or no",
    "statement": "its statement, set against the question",
    "no_yes_or_no": "it says neither yes nor no",
    "inconclusive": "it calls the matter open",
    "no_number": "it gives no number",
    "only_number": "its only number",
    "several_numbers": "it gives several numbers",
    "named": "the number that it gives under the question's name",
    "result": "the result of its calculation",
    "by_unit": "the number that has a unit",
    "concluded": "the number that it concludes with",
    "introduced": "the number that it introduces",
    "outside_brackets": "its one number outside brackets",
    "not_a_norm": "its one number that is no normal range",
    "other_unit": "its unit does not fit the key's",
    "no_date": "it gives no date",
    "ambiguous_date": "its date can be read in two ways",
}
_CONTROLS = {
    "swapped_image": "shown another case's image",
    "blank_image": "shown a blank image",
    "options_only": "shown the options without the question",
    "shuffled_options": "shown the options in another order",
}
CONFIDENCE_SOURCES = {
    "logprobs": "its answer's token probability",
    "likelihoods": "the options' likelihoods",
    "votes": "the share of its draws that agree",
}


def language(code: str) -> str:
    from babel import Locale

    return str(Locale("en").languages.get(code, code))


def control(name: str) -> str:
    return _CONTROLS.get(name, spaced(name))


def spaced(code: str) -> str:
    """Turn a code such as `multiple_choice` into words. Other text stays as it was written."""
    return code.replace("_", " ") if re.fullmatch(r"[a-z]+(_[a-z]+)+", code) else code


def label(code: str) -> str:
    words = spaced(code)
    return words[:1].upper() + words[1:]


def day(moment: str) -> str:
    when = datetime.fromisoformat(moment)
    return f"{when.day} {when:%B %Y}"


def number(value: float | None, digits: int = 0) -> str:
    return ABSENT if value is None else f"{value:,.{digits}f}".replace("-", "−")


def score(value: float | None, undecided: float | None = None) -> str:
    """Return a score in percent. It is a lower bound if a share of the replies is `undecided`."""
    if value is None:
        return ABSENT
    return ("≥\u00a0" if undecided else "") + (percent(value) if 0 <= value <= 1 else f"{number(100 * value, 1)}%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def points(difference: float | None) -> str:
    """Format a difference of shares in percentage points."""
    if difference is None:
        return ABSENT
    return "0.0" if abs(difference) < 0.0005 else f"{100 * difference:+.1f}".replace("-", "−")


def p_value(p: float | None) -> str:
    if p is None:
        return ABSENT
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def position(share: float | None) -> str:
    """Return where a share lies along a chart, as an SVG length."""
    return f"{100 * min(max(share or 0, 0), 1):.2f}%"
