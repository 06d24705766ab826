"""Text, numbers and languages, as the cells of a question table hold them."""

import ast
import datetime
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from babel import Locale
from babel.core import get_global

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.grading.languages import LANGUAGES, detect
from medqa_pipeline.inputs.tables import Cells, text_of

_PLAIN_SIGNS = str.maketrans("−－．，", "--.,")
# What R, pandas and people write in a cell that has nothing.
_NOTHING = ("", "-", "na", "n/a", "nan", "null", "#n/a")
_STRUCTURE = re.compile(r"""\s*(\[\s*[\]{"']|\{\s*["'])""")
_INFORMAL = {"jp": "ja", "castellano": "es", "espanol": "es", "portugues": "pt"}
_OPENING = 200


def or_nothing(text: str) -> str:
    """Return "" for NA, null and the like. Do not use it on a key or an option, where such a word may be meant."""
    return "" if len(text) < 5 and text.lower() in _NOTHING else text


def cell_text(value: Any, column: str) -> str:
    """Return a cell's text. Raises RowError if a spreadsheet has turned it into a date."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, datetime.date | datetime.time):
        raise RowError(f"the spreadsheet has made a date of {column} ({value}); format it as text and type it again")
    return text_of(value)


def text_in(cells: Cells, columns: Sequence[str]) -> str:
    """Return the text of the first of these cells that is filled."""
    for name in columns:
        value = cells.get(name)
        if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(inner, dict) for inner in value)):
            raise RowError(f"{name} holds records where text is needed; name another column in `columns`")
        if text := ",".join(map(text_of, value)) if isinstance(value, list) else cell_text(value, name):
            return text
    return ""


def passage_in(cells: Cells, column: str) -> str:
    """Return a cell of context as text. It may be a list of paragraphs, or a mapping such as laboratory values."""
    value = cells.get(column)
    if isinstance(value, dict):
        # Beside its paragraphs, PubMedQA's has what its annotators answered.
        value = (
            value.get("contexts") or value.get("text") or [f"{k}: {text_of(v)}" for k, v in value.items() if text_of(v)]
        )
    return "\n".join(filter(None, map(text_of, value))) if isinstance(value, list) else or_nothing(text_of(value))


def structured(value: Any, column: str) -> Any:
    """Return the list or the mapping that a text spells, in JSON or as Python prints it. Any other cell stays as it is."""
    if not isinstance(value, str) or not _STRUCTURE.match(value):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False)
    # pandas writes the arrays of a Parquet file with line breaks in place of commas.
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(re.sub(r"""(?<=['"}])\r?\n +(?=['"{])""", ", ", value.strip()))
    raise RowError(f"{column} begins as a list does, but cannot be read as one; write it as valid JSON")


def number_of(text: str) -> float:
    text = text.translate(_PLAIN_SIGNS)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise RowError(f"{text} may have a decimal or a thousands comma; write it without one, or with a point")
    plain = text.replace(",", "") if re.fullmatch(r"[-+]?\d{1,3}(,\d{3}){2,}|.*,\d{3}\.\d+", text) else text
    try:
        if math.isfinite(number := float(plain.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise RowError(f"{text[:50]} is not a number; a tolerance is absolute, and it and any limits are in the key's unit")


def languages_in(texts: Sequence[str]) -> list[str]:
    """Return the languages of a table's questions, the commonest first. Empty if there is too little text to tell."""
    counts = Counter(filter(None, map(detect, texts)))
    several = [code for code, count in counts.most_common() if count >= max(2, len(texts) / 10)]
    if len(several) > 1:
        return several
    whole = " ".join(text[:_OPENING] for text in texts)
    # Latin terms mislead a best guess, so one is accepted only for a language whose replies can be read.
    code = detect(whole) or (guess if (guess := detect(whole, best_effort=True)) in LANGUAGES else None)
    return [code] if code else []


@lru_cache
def language_code(text: str) -> str:
    """Return `es` for `ES`, `es-MX`, `spa` or `Spanish`.

    An unknown name is returned as it came, for validation to refuse.
    """
    text = unicodedata.normalize("NFKC", text).strip(" .").casefold()
    if re.fullmatch(r"[a-z]{2}[-_]\w+", text):
        text = text[:2]
    return text if text in LANGUAGES or not text else _codes().get(text, text)


@cache
def _codes() -> dict[str, str]:
    """Map old codes, three-letter codes and languages' names to two-letter codes."""
    aliases = {old: new for old, new in get_global("language_aliases").items() if len(old) == 3 or old == "iw"}
    names = [Locale(code).languages.items() for code in (*LANGUAGES, "it", "nl", "ru")]
    named = {name.casefold(): code for own in names for code, name in own if len(name) > 2 or not name.isascii()}
    return {name: code for name, code in (aliases | named | _INFORMAL).items() if len(code) == 2}
