"""How sure a model was of the answer that it gave, from 0 to 1."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.storage.database import Row

# As OpenAI gives it: `token`, `logprob` and `top_logprobs`, which lists the likeliest tokens in the same way.
Token = Mapping[str, Any]
_AROUND = re.compile(r"^[\W_]+|[\W_]+$")
# Some servers give a tokenizer's raw pieces, in which these stand for white space.
_RAW_SPACES = str.maketrans("Ġ▁Ċĉ", "  \n\t")


def confidence_of(row: Row, options: int) -> Row:
    """Return the columns `confidence` and `confidence_source` for a graded reply that is no rotation, if it can tell."""
    choice, value, source = row.get("choice"), None, "logprobs"
    if choice and "," not in choice and row.get("likelihoods"):
        value, source = from_likelihoods(row["likelihoods"], choice), "likelihoods"
    elif choice and row.get("logprobs"):
        order = row.get("order") or range(options)
        shown = ",".join(sorted(LETTERS[order.index(LETTERS.index(part))] for part in choice.split(",")))
        value = from_logprobs(row["logprobs"], row["passage"], shown, options)
    elif row.get("answer_read") and row.get("logprobs"):
        value = from_logprobs(row["logprobs"], row["passage"], row["answer_read"])
    return {} if value is None else {"confidence": value, "confidence_source": source}


def from_likelihoods(likelihoods: Sequence[float | None], letter: str) -> float | None:
    """Return the share of the options' probability that this one has."""
    values = [-math.inf if value is None else value for value in likelihoods]
    if (highest := max(values)) == -math.inf:
        return None
    odds = [math.exp(value - highest) for value in values]
    return odds[LETTERS.index(letter)] / sum(odds)


def from_logprobs(tokens: Sequence[Token], passage: str, answer: str, options: int = 0) -> float | None:
    """Return the probability of the tokens that spell `answer` in the deciding passage.

    None if it is not spelled there.
    """
    text = "".join(token["token"] for token in tokens).translate(_RAW_SPACES)
    if not passage or (start := text.rfind(passage.translate(_RAW_SPACES))) < 0:
        return None
    spelling = rf"(?<![A-Za-z0-9]){re.escape(answer)}(?![A-Za-z0-9])"
    found = re.search(spelling, passage) or re.search(spelling, passage, re.IGNORECASE)
    if found is None:
        return None
    first, last = start + found.start(), start + found.end()
    ends = accumulate(len(token["token"]) for token in tokens)
    own = [token for token, end in zip(tokens, ends, strict=True) if end > first and end - len(token["token"]) < last]
    if options and len(answer) == 1:
        return _among_letters(own[0], answer, LETTERS[:options])
    return min(1.0, math.exp(sum(token["logprob"] for token in own)))


def _among_letters(token: Token, letter: str, letters: str) -> float | None:
    """Return a letter's share of the probability of all options' letters. A rival such as "The" is no other answer."""
    listed = {rival["token"]: math.exp(rival["logprob"]) for rival in [*(token.get("top_logprobs") or ()), token]}
    spelled = {text: _AROUND.sub("", text.translate(_RAW_SPACES)).upper() for text in listed} | {token["token"]: letter}
    own = sum(share for text, share in listed.items() if spelled[text] == letter)
    wordings = sum(share for text, share in listed.items() if spelled[text] not in list(letters))
    return own / max(1 - wordings, own) if own else None
