"""Every setting of `medqa.toml`. The descriptions here are the reference in docs/configuration.md."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from medqa_pipeline.config.benchmarks import BenchmarkSettings, GateSettings
from medqa_pipeline.config.models import ModelSettings, RecordedSettings, protocol_settings, under_protocols
from medqa_pipeline.config.values import AbsolutePath, Name, Section, TimeZone, Variable, config_folder
from medqa_pipeline.providers import PROVIDERS

MODEL_SETTINGS: dict[str, type[ModelSettings]] = {name: kind.Settings for name, kind in PROVIDERS.items()}
MODEL_SETTINGS["recorded"] = RecordedSettings
if TYPE_CHECKING:
    Protocol = Section
else:
    Protocol = protocol_settings(MODEL_SETTINGS.values())


def model_settings(written: Any, folder: Path = Path()) -> ModelSettings:
    """Validate a model's section as the settings of its provider."""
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
    SerializeAsAny[ModelSettings], BeforeValidator(lambda written, info: model_settings(written, config_folder(info)))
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

    def label_at(self, time: datetime) -> str:
        """Return a night's label: the date and, if the schedule fires more than once a day, the time."""
        local = time.astimezone(ZoneInfo(self.timezone))
        if self.cron != "@hourly" and (self.cron.startswith("@") or all(map(str.isdigit, self.cron.split()[:2]))):
            return f"{local:%F}"
        # When the clocks go back, an hour comes twice.
        return f"{local:%FT%H:%M}{'.2' if local.fold else ''}"


class ClusterSettings(Section):
    broker_env: Variable = Field("MEDQA_BROKER_URL", description="The variable that holds Redis's URL.")
    postgres_env: Variable = Field("MEDQA_POSTGRES_URL", description="The variable that holds PostgreSQL's URL.")
    shards: int = Field(4, ge=1, le=32, description="The parts that each model's requests are split into.")
    worker_timeout: float = Field(120, gt=0, description="Seconds of a worker's silence after which its step is lost.")


class ReportSettings(Section):
    max_items: int = Field(1200, ge=0, description="The most items of each benchmark in the report's browser.")


class Config(Section):
    data_dir: AbsolutePath = Field("data", validate_default=True, description="Where everything is stored.")
    seed: int = Field(
        0, description="Seeds `--limit` samples, nightly panels, and models that have no `seed` of their own."
    )
    executor: Literal["in_process", "celery"] = Field("in_process", description="`in_process`, or `celery`.")
    judge: str | None = Field(None, description="The model that [judges](judges.md) every benchmark that names none.")
    benchmarks: dict[Name, BenchmarkSettings] = Field({})
    protocols: dict[Name, Protocol] = Field({})
    models: dict[Name, Model] = Field({})
    gates: dict[Name, GateSettings] = Field({})
    nightly: NightlySettings = NightlySettings()
    cluster: ClusterSettings = ClusterSettings()
    report: ReportSettings = ReportSettings()

    @field_validator("benchmarks")
    @classmethod
    def _with_judge(
        cls, benchmarks: dict[str, BenchmarkSettings], info: ValidationInfo
    ) -> dict[str, BenchmarkSettings]:
        """Copy the study's judge into each benchmark's settings, which are archived alone."""
        if not (judge := info.data.get("judge")):
            return benchmarks
        return {name: own.model_copy(update={"judge": own.judge or judge}) for name, own in benchmarks.items()}

    @field_validator("models", mode="wrap")
    @classmethod
    def _with_protocols(
        cls, written: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> dict[str, ModelSettings]:
        """Return each section, followed by the models that its protocols make of it."""
        own: dict[str, ModelSettings] = validate(written)
        if "protocols" not in info.data:
            return own  # They are faulty, and that is what is reported.
        sections: dict[str, Any] = {}
        for name, model in own.items():
            if model.protocol:
                raise ValueError(f'{name} has `protocol`; write protocols = ["{model.protocol}"]')
            made = under_protocols(name, written[name], info.data["protocols"])
            if taken := sorted(made.keys() & (own.keys() | sections.keys())):
                raise ValueError(f"{taken[0]} names both a section and {name} under a protocol; rename the section")
            sections |= {name: written[name]} | made
        # A model's settings are archived alone, so they must hold the seed that it takes from the study.
        seed = {"seed": info.data["seed"]} if info.data.get("seed") else {}
        seeded = {name: seed | sections[name] for name, model in validate(sections).items() if model.is_seeded}
        return dict(validate(sections | seeded))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, model in self.models.items():
            if unknown := sorted(set(model.benchmarks or ()) - set(self.benchmarks)):
                raise ValueError(f"models.{name}.benchmarks names {unknown[0]}, which has no [benchmarks] section")
        judges = {"judge": self.judge} | {
            f"benchmarks.{name}.judge": own.judge for name, own in self.benchmarks.items()
        }
        for setting, judge in judges.items():
            if judge is not None and not (judge in self.models and self.models[judge].generates):
                raise ValueError(f"{setting} must name a [models] section that can generate text")
        return self

    @model_validator(mode="after")
    def _gates_can_be_judged(self) -> Self:
        for name, gate in self.gates.items():
            if unknown := sorted(set(gate.benchmarks or ()) - set(self.benchmarks)):
                raise ValueError(f"gates.{name}.benchmarks names {unknown[0]}, which has no [benchmarks] section")
            for model in filter(None, [gate.model, gate.not_below]):
                if model not in self.models:
                    raise ValueError(f"gates.{name} names {model}, which has no [models] section")
                lacking = [own for own in gate.benchmarks or self.benchmarks if not self.models[model].covers(own)]
                if lacking and (gate.benchmarks or len(lacking) == len(self.benchmarks)):
                    raise ValueError(f"gates.{name}: {model} is not evaluated on {lacking[0]}; see its `benchmarks`")
            if not self.benchmarks:
                raise ValueError(f"gates.{name} needs a [benchmarks] section")
        return self

    def as_written(self) -> dict[str, Any]:
        written = super().as_written()
        sections = {name: own for name, own in written.get("models", {}).items() if "protocol" not in own}
        return written | ({"models": sections} if sections else {})

    def split(self, name: str) -> tuple[str, str | None]:
        """Split a model's name into its section's and its protocol's, whether or not the section lists the protocol."""
        base, _, protocol = name.rpartition("@")
        is_section = name in self.models and not self.models[name].protocol
        return (base, protocol) if base and protocol in self.protocols and not is_section else (name, None)

    def models_of(self, benchmark: str) -> dict[str, ModelSettings]:
        return {name: model for name, model in self.models.items() if model.covers(benchmark)}
