"""Keeping the author's paths and servers out of a file that is made to be passed on."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from medqa_pipeline.results.queries import display_names
from medqa_pipeline.storage.database import Connection, rows

_ROOT = r"(?:~?/|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\)"
# Names may hold spaces, so a path runs to the last separator before a message's punctuation, and on to a suffix.
_PATH = rf"(?<![\w/.<%)\]]){_ROOT}(?![\s/])(?:[^:;\n'\"`]{{0,400}}[/\\])?"
_LAST_PART = r"(?:[^\s'\"`]*[^\s'\"`.,:;)])?"
_FILE_NAME = r"(?:(?:[^\s.,:;'\"`]+ ){1,6}(?=[^\s'\"`]+\.[a-z]{2,8}\b))?"
_ADDRESS = r"(?:https?|file|redis|postgres(?:ql)?)://"


class Places:
    """Those that the study is known to use, and whatever else looks like one."""

    def __init__(self, connection: Connection, settings: Iterable[Any]) -> None:
        sources = [row["source"] for row in rows(connection, "SELECT source FROM benchmarks")]
        models = [json.loads(row["settings"]) for row in rows(connection, "SELECT DISTINCT settings FROM models")]
        paths = {PurePath(text) for text in _texts([sources, models, list(settings)]) if re.match(_ROOT + r"\S", text)}
        # Messages name a data file without its folder.
        known = {*map(str, paths), *(path.name for path in paths if path.suffix)}
        longest_first = [rf"(?<!\w){re.escape(text)}(?!\w)" for text in sorted(known, key=len, reverse=True)]
        self._known = re.compile("|".join(longest_first) or "(?!)")

    def without(self, message: str) -> str:
        message = re.sub(_ADDRESS + _LAST_PART, "[an address]", message)
        return re.sub(_PATH + _FILE_NAME + _LAST_PART, "[a local path]", self._known.sub("/path", message))


def is_path(text: str) -> bool:
    return re.match(_ROOT, text) is not None


def model_names(connection: Connection) -> dict[str, str]:
    """What each model is called. One that the command line named by its folder keeps only the folder's last part."""
    names: dict[str, str] = {}
    for model, shown in sorted(display_names(connection, "model").items()):
        name = re.sub(rf"(^|:){_ROOT}(?:.*[/\\](?=.))?", r"\1", shown)
        names[model] = f"{name} ({len(names) + 1})" if name in names.values() else name
    return names


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
