"""Which models a benchmark has: those configured, and those remembered from earlier runs."""

from dataclasses import replace

from medqa_pipeline.config import ModelSettings
from medqa_pipeline.config.choosing import unknown
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.importers.recorded import store_recorded
from medqa_pipeline.providers import provider_class
from medqa_pipeline.steps.corpus import corpus_digest
from medqa_pipeline.steps.run import Evaluation, Model, Run, Validated
from medqa_pipeline.storage.journal import Record

_WHERE_FROM = ("provider", "model", "revision", "corpus", "files")


def resolve(run: Run, validated: Validated, name: str) -> Evaluation:
    """A configured model as it is now. This may ask the Hub for its commit, and reads its corpus and recorded files."""

    def as_now(name: str) -> Model:
        settings = run.config.models[name]
        if settings.provider == "recorded":
            return Model(name, settings, files=store_recorded(run.store(validated.name), settings))
        revision = provider_class(settings.provider).current_revision(settings)
        return Model(name, settings, revision, corpus_digest(run, settings.corpus) if settings.corpus else None)

    judge = validated.benchmark.settings.judge
    return Evaluation(validated, as_now(name), as_now(judge) if judge else None)


def remember(run: Run, evaluation: Evaluation) -> None:
    judge = evaluation.judge
    run.history.update(
        "model", evaluation.about, **_stated(evaluation.model), judge=judge and _stated(judge), forgotten=False
    )


def forget(run: Run, names: list[str]) -> None:
    """Stop publishing these models or benchmarks, until they are run again."""
    events = {"snapshot": ("benchmark",), "model": ("model", "benchmark")}
    known = {event[fields[0]] for kind, fields in events.items() for event in run.history.events(kind)}
    for name in names:
        if name in run.config.models or name in run.config.benchmarks:
            raise ConfigError(f"{name} is in the configuration\n  Remove its section first.")
        if name not in known:
            raise unknown("model or benchmark", name, sorted(known))
    for kind, fields in events.items():
        for event in {tuple(map(event.get, fields)): event for event in run.history.events(kind)}.values():
            if event[fields[0]] in names:
                run.history.record(
                    kind, **{k: v for k, v in event.items() if k not in ("kind", "at")} | {"forgotten": True}
                )


def _stated(model: Model) -> Record:
    found = {"revision": model.revision, "corpus": model.corpus, "files": model.files}
    return {"name": model.name, "settings": model.settings.as_written(), **found}


def evaluations_of(run: Run, validated: Validated) -> list[Evaluation]:
    """Every model that has rows on the benchmark. Nothing outside the data folder is looked at."""
    config = run.config
    events = {event["model"]: event for event in run.history.events("model", benchmark=validated.name)}
    configured = config.models_of(validated.name) if validated.name in config.benchmarks else {}
    kept = [name for name, event in events.items() if not event["forgotten"]]
    if validated.name in config.benchmarks:
        kept = [name for name in kept if name not in config.models]
    judge, evaluations = validated.benchmark.settings.judge, []
    for name in [*configured, *sorted(kept)]:
        event = events.get(name, {})
        model = _model(name, configured.get(name), event)
        if model is not None and (model.corpus or not model.settings.corpus):
            judging = _model(judge, config.models.get(judge), event.get("judge") or {}) if judge else None
            evaluations.append(Evaluation(validated, model, judging))
    return evaluations


def _model(name: str, configured: ModelSettings | None, event: Record) -> Model | None:
    """Today's settings if there are any, with what the last run found, as long as it is of the same model."""
    if "settings" not in event:
        return Model(name, configured) if configured else None
    settings = ModelSettings.model_validate(event["settings"])
    last = Model(name, settings, event["revision"], event["corpus"], event["files"])
    if configured is None:
        return last
    same = all(getattr(configured, field) == getattr(settings, field) for field in _WHERE_FROM)
    return replace(last, settings=configured) if same else Model(name, configured)
