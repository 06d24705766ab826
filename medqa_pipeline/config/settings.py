"""Every setting of `medqa.toml`. The descriptions here are the reference in docs/configuration.md."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.recorded import RecordedSettings
from medqa_pipeline.config.section import Section
from medqa_pipeline.config.values import Name, Place, TimeZone, Variable, folder_of
from medqa_pipeline.providers import PROVIDERS

MODEL_SETTINGS: dict[str, type[ModelSettings]] = {name: kind.Settings for name, kind in PROVIDERS.items()}
MODEL_SETTINGS["recorded"] = RecordedSettings


def model_settings(written: Any, folder: Path = Path()) -> ModelSettings:
    """A model's section, as the settings of its provider."""
    provider = written.get("provider") if isinstance(written, dict) else None
    if not isinstance(provider, str) or provider not in MODEL_SETTINGS:
        is_split = isinstance(written, dict) and any(isinstance(value, dict) for value in written.values())
        hint = '; a name with a dot in it needs quotes, as in [models."gpt-4.1"]' if is_split and not provider else ""
        raise ValueError(f"`provider` must be one of {', '.join(MODEL_SETTINGS)}{hint}")
    kind = MODEL_SETTINGS[provider]
    for name in sorted(written.keys() - kind.model_fields.keys()):
        if any(name in other.model_fields for other in MODEL_SETTINGS.values()):
            raise ValueError(f"`{name}` means nothing to the provider {provider}; remove it")
    return kind.model_validate(written, context={"folder": folder})


Model = Annotated[
    SerializeAsAny[ModelSettings], BeforeValidator(lambda written, info: model_settings(written, folder_of(info)))
]


class NightlySettings(Section):
    enabled: bool = Field(False, description="Run the schedule whenever `medqa ui` is up.")
    cron: str = Field("0 2 * * *", description="When it runs.")
    timezone: TimeZone = Field("UTC", description="The time zone of `cron` and of the night's label.")
    panel: int | Literal["all"] = Field(200, description='Items asked again for each benchmark, or `"all"`.')
    repeats: int = Field(3, ge=2, le=10, description="Draws, made once, that measure a model's own noise.")
    webhook_env: Variable | None = Field(None, description="The variable that holds a Slack-compatible webhook's URL.")

    @model_validator(mode="after")
    def _panel_is_positive(self) -> Self:
        if self.panel != "all" and self.panel < 1:
            raise ValueError('`panel` must be at least 1, or "all"')
        return self


class ClusterSettings(Section):
    broker_env: Variable = Field("MEDQA_BROKER_URL", description="The variable that holds Redis's URL.")
    postgres_env: Variable = Field("MEDQA_POSTGRES_URL", description="The variable that holds PostgreSQL's URL.")
    shards: int = Field(4, ge=1, le=32, description="The parts that each model's requests are split into.")
    worker_timeout: float = Field(120, gt=0, description="Seconds of a worker's silence after which its step is lost.")


class ReportSettings(Section):
    max_items: int = Field(1200, ge=0, description="The most items of each benchmark in the report's browser.")


class Config(Section):
    data_dir: Place = Field("data", validate_default=True, description="Where everything is stored.")
    seed: int = Field(0, description="The seed of `--limit` samples and of nightly panels.")
    executor: Literal["in_process", "celery"] = Field("in_process", description="`in_process`, or `celery`.")
    benchmarks: dict[Name, BenchmarkSettings] = Field({})
    models: dict[Name, Model] = Field({})
    nightly: NightlySettings = NightlySettings()
    cluster: ClusterSettings = ClusterSettings()
    report: ReportSettings = ReportSettings()

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, model in self.models.items():
            if unknown := sorted(set(model.benchmarks or ()) - set(self.benchmarks)):
                raise ValueError(f"models.{name}.benchmarks names {unknown[0]}, which has no [benchmarks] section")
        for name, benchmark in self.benchmarks.items():
            judge = self.models.get(benchmark.judge or "")
            if benchmark.judge is not None and (judge is None or not judge.generates):
                raise ValueError(f"benchmarks.{name}.judge must name a [models] section that can generate text")
        return self

    def models_of(self, benchmark: str) -> dict[str, ModelSettings]:
        return {name: model for name, model in self.models.items() if model.covers(benchmark)}
