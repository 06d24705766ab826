"""Settings and messages as they may leave this machine: without its paths, and with nothing in them to open or run."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from medqa_pipeline.config.values import secrets_in_environment
from medqa_pipeline.core.sharing import shared_check, shared_error
from medqa_pipeline.core.steps import Check
from medqa_pipeline.core.text import strings_in
from medqa_pipeline.grading.judge import PLACEHOLDER
from medqa_pipeline.prompting.templates import NAMED
from medqa_pipeline.storage.events import (
    CorrectionsRead,
    Event,
    ItemsChecked,
    JudgeAsked,
    ModelAsked,
    SnapshotTaken,
    StepEnded,
    Written,
)

# Requests depend on the last part of a path at most, so that is kept.
ELSEWHERE = "/elsewhere"
# A suite is something to run; what it found is in the history.
_LEFT_OUT = ("expectations", "search_roots")
_WORDS = (
    *("prompt", "judge_prompt", "system", "extra", "columns"),
    *("display_name", "identity", "revision", "sheet", "strata"),
)


def portable(settings: Written) -> Written:
    moved = {name: value if name in _WORDS else _moved(value) for name, value in settings.items()}
    # The name of a function's folder tells nothing but, often, its owner's.
    moved |= {"folder": ELSEWHERE} if "folder" in settings else {}
    return {name: value for name, value in moved.items() if name not in _LEFT_OUT}


def is_inert(settings: Written) -> bool:
    """Return whether reading these settings opens no file, and publishing with them runs nothing."""
    prompts = strings_in(settings.get("prompt"))
    return (
        portable(settings) == settings
        and all(prompt in NAMED or "{" in prompt for prompt in prompts)
        and all(map(PLACEHOLDER.search, strings_in(settings.get("judge_prompt"))))
    )


def _moved(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _moved(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_moved(inner) for inner in value]
    return f"{ELSEWHERE}/{PurePath(value).name}" if isinstance(value, str) and value.startswith(("/", "~")) else value


class Scrubber:
    """Applies the allow-list to events, and takes paths and keys out of the messages that it lets through."""

    def __init__(self, settings: Iterable[Written], *places: str, beside_private: bool) -> None:
        self._beside_private = beside_private
        stated = [value for one in settings for name, value in one.items() if name not in _WORDS]
        folders = {str(PurePath(path).parent) for path in (*strings_in(stated), *places) if path.startswith("/")}
        longest_first = sorted(folders - {"/"}, key=len, reverse=True)
        self._known = re.compile(rf"(?<![\w/])(?:{'|'.join(map(re.escape, [*longest_first, ELSEWHERE]))})\b")
        self.secrets = secrets_in_environment()

    def message(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[secret]")
        return self._known.sub(ELSEWHERE, text)

    def event(self, event: Event) -> Event:
        """Return the event without anything that may not leave."""
        if isinstance(event, SnapshotTaken | ItemsChecked):
            error = event.error and (shared_error(event.error) if self._beside_private else self.message(event.error))
            return replace(
                event, settings=portable(event.settings), error=error, checks=list(map(self._check, event.checks))
            )
        if isinstance(event, ModelAsked):
            return replace(event, settings=portable(event.settings), examples=_moved(event.examples))
        if isinstance(event, JudgeAsked):
            return replace(event, settings=portable(event.settings))
        if isinstance(event, StepEnded | CorrectionsRead) and event.error:
            return replace(event, error=shared_error(event.error))
        return event

    def _check(self, check: Check) -> Check:
        check = shared_check(check, is_private=False, beside_private=self._beside_private)
        return replace(check, message=self.message(check.message), rows=list(map(self.message, check.rows)))
