"""The first release archived no plans. The first walk to meet one of its models works the plan out, and archives it.

This is the one time that publishing makes a provider. It asks nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.prompting.retrieval import Index
from medqa_pipeline.providers import PROVIDERS
from medqa_pipeline.stages import ask, judge
from medqa_pipeline.storage.events import JudgeAsked, ModelAsked
from medqa_pipeline.storage.run import Run

_ORIGIN = ("provider", "model", "revision", "corpus", "files")


class ModelScope(Protocol):
    run: Run
    values: dict[str, Any]

    def __getitem__(self, name: str) -> Any: ...
    def call(self, function: Callable[..., Any]) -> Any: ...


def plan_if_old(scope: ModelScope) -> None:
    history, settings, about = (
        scope.run.history,
        scope["settings"],
        {"benchmark": scope["name"], "model": scope["model"]},
    )
    old = history.latest(ModelAsked, **about)
    if old is None or old.shaping:
        return
    then, now = model_settings(old.settings).shaping(), settings.shaping()
    if any(then.get(name) != now.get(name) for name in _ORIGIN):
        return
    if isinstance(settings, RecordedSettings):
        history.add(replace(old, shaping=scope["shaping"]))
    else:
        if scope["corpus"] != old.corpus:
            raise InputError(
                "its corpus has changed since the first release asked it\n  Put the old one back, or run it."
            )
        index = scope["indexed"] and Index(scope["indexed"].folder / "index")
        scope.values["provider"] = PROVIDERS[settings.provider](
            settings, old.revision if settings.generates else old.corpus, index
        )
        scope.call(ask.record_plan)
    if old.judge and (judging := scope["judge_settings"]) and not history.latest(JudgeAsked, **about):
        scope.values["judge"] = PROVIDERS[judging.provider](judging, old.judge["revision"])
        scope.call(judge.record_plan)
