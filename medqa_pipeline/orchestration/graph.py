"""The assets of one configuration. Each names what it is made from, and the one method that makes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.config.settings import Config
from medqa_pipeline.config.values import HUB_PREFIX
from medqa_pipeline.core import asset_keys
from medqa_pipeline.core.asset_keys import BenchmarkKeys
from medqa_pipeline.core.steps import StepResult
from medqa_pipeline.pipeline import corrections
from medqa_pipeline.pipeline.study import Study


class Kind(Enum):
    """The kinds of asset, in the order in which a question passes through them, each with its description."""

    SNAPSHOT = "The benchmark's files at one revision. One row is a file and its SHA-256."
    ITEMS = "The validated questions. One row is a question in one language."
    IMAGES = "The images, stored by hash and decoded once. One row is an image that items need."
    EXAMPLES = "The worked examples for `shots`, less those that would give an item away. One row is an example."
    CORPUS = "A search index of the corpus. One row is a passage."
    REPLIES = "What the model said, from the archive or from recorded files. One row is a request and its reply."
    JUDGEMENTS = "What the judge said of the model's replies. One row is a request to the judge."
    SCORES = "Every reply, read and graded. One row is an item put to a model, with its one outcome."
    CORRECTIONS = "What reviewers decided, and the figures that follow. One row is a verdict on a key or a reply."
    DRIFT = "Whether a model still answers as it did. One row is a night's verdict."
    METRICS = "The DuckDB file with all that is stored. One row of `metrics` is a figure, with its interval."
    REPORT = "One HTML file with the leaderboard, the comparisons and an item browser."


PREPARATION = (Kind.SNAPSHOT, Kind.ITEMS, Kind.IMAGES)
RESULTS = (Kind.SCORES, Kind.CORRECTIONS, Kind.DRIFT)
PUBLICATION = (Kind.METRICS, Kind.REPORT)


@dataclass(frozen=True)
class Source:
    """Files outside the pipeline. `version` changes whenever their content does."""

    key: str
    version: Callable[[Study], str]
    is_on_hub: bool = False


@dataclass(frozen=True, eq=False)
class Asset:
    """`check` evaluates its checks on what is stored. `version_if_current` gives None if `make` has work to do.

    `settings` count as its code, so that it shows as out of date when they change. Each of `gates` is a check.
    """

    key: str
    kind: Kind
    make: Callable[[Study], StepResult]
    upstream: list[str] = field(default_factory=list)
    source: Source | None = None
    check: Callable[[Study], StepResult] | None = None
    version_if_current: Callable[[Study], str | None] = lambda study: None
    settings: object = None
    benchmark: str = ""
    model: str = ""
    gates: list[str] = field(default_factory=list)


def assets_of(config: Config) -> list[Asset]:
    """Return all assets, each after those that it is made from."""
    corpora = {asset.key: asset for asset in reversed(list(_corpora(config)))}
    own = [asset for name in config.benchmarks for asset in _of_benchmark(config, name)]
    metrics = Asset(
        asset_keys.METRICS,
        Kind.METRICS,
        Study.publish,
        [one.key for one in own if one.kind in RESULTS],
        check=Study.check_gates,
        settings=config.gates,
        gates=list(config.gates),
    )
    report = Asset(asset_keys.REPORT, Kind.REPORT, Study.write_report, [metrics.key], settings=config.report)
    return [*corpora.values(), *own, metrics, report]


def _corpora(config: Config) -> Iterator[Asset]:
    for benchmark in config.benchmarks:
        for settings in config.models_of(benchmark).values():
            if settings.retrieves_from:
                yield _corpus(settings.retrieves_from, settings.encoding)


def _corpus(place: str, encoding: str | None) -> Asset:
    key = asset_keys.of_corpus(place)
    return Asset(
        key,
        Kind.CORPUS,
        lambda study: study.corpus(place, encoding).build_index(),
        source=Source(f"{key}-files", lambda study: study.corpus(place, encoding).digest),
        check=lambda study: study.corpus(place, encoding).build_index(),
        version_if_current=lambda study: study.corpus(place, encoding).digest,
    )


def _of_benchmark(config: Config, name: str) -> Iterator[Asset]:
    settings, keys, models = config.benchmarks[name], BenchmarkKeys(name), config.models_of(name)
    benchmark, reading = benchmark_for(name, settings), settings.for_reading()
    is_on_hub = benchmark.source.startswith(HUB_PREFIX)
    yield Asset(
        keys.snapshot,
        Kind.SNAPSHOT,
        lambda study: study.data(name).take_snapshot(),
        source=Source(keys.source, lambda study: study.data(name).source_version(), is_on_hub),
        check=lambda study: study.data(name).check_snapshot(),
        version_if_current=lambda study: study.data(name).snapshot_if_current(),
        settings=reading,
        benchmark=name,
    )
    yield Asset(
        keys.items,
        Kind.ITEMS,
        lambda study: study.data(name).validate_items(),
        [keys.snapshot],
        check=lambda study: study.data(name).check_items(),
        version_if_current=lambda study: study.data(name).items_if_current(),
        settings=reading,
        benchmark=name,
    )
    found = Source(keys.image_files, lambda study: f"{study.data(name).history.images_found} found")
    yield Asset(
        keys.images,
        Kind.IMAGES,
        lambda study: study.data(name).prepare_images(),
        [keys.items],
        source=found if benchmark.names_images_by_hash else None,
        check=lambda study: StepResult(checks=study.data(name).images.checks),
        version_if_current=lambda study: study.data(name).images_if_current(),
        settings=[reading, settings.search_roots],
        benchmark=name,
    )
    if any(model.shots for model in models.values()):
        pool_is_on_hub = is_on_hub or (settings.examples or "").startswith(HUB_PREFIX)
        yield Asset(
            keys.examples,
            Kind.EXAMPLES,
            lambda study: study.examples(name).prepare(),
            [keys.items],
            source=Source(
                keys.examples_source, lambda study: study.examples(name).data.source_version(), pool_is_on_hub
            ),
            version_if_current=lambda study: study.examples(name).version_if_current(),
            settings=[reading, settings.examples],
            benchmark=name,
        )
    of_models = [_replies(config, name, model) for model in models]
    of_models += [_judgements(config, name, model) for model in models if settings.judge]
    yield from of_models
    yield Asset(
        keys.scores,
        Kind.SCORES,
        lambda study: study.results(name).score(),
        [keys.items, keys.images, *(asset.key for asset in of_models)],
        version_if_current=lambda study: study.results(name).scores_if_current(),
        settings=settings,
        benchmark=name,
    )
    if settings.corrections:
        yield Asset(
            keys.corrections,
            Kind.CORRECTIONS,
            lambda study: study.results(name).corrections.apply(),
            [keys.scores],
            source=Source(keys.corrections_file, lambda study: corrections.source_version(study.data(name))),
            check=lambda study: study.results(name).corrections.apply(),
            version_if_current=lambda study: study.results(name).corrections.corrected.digest,
            settings=settings,
            benchmark=name,
        )
    yield Asset(
        keys.drift,
        Kind.DRIFT,
        lambda study: study.results(name).judge_drift(),
        [keys.scores],
        check=lambda study: study.results(name).drift_status(),
        version_if_current=lambda study: study.results(name).drift_if_current(),
        benchmark=name,
    )


def _replies(config: Config, benchmark: str, model: str) -> Asset:
    keys, own = BenchmarkKeys(benchmark), config.models[model]
    asking = config.benchmarks[benchmark].model_dump(
        exclude={"corrections", "exam", "judge", "judge_prompt", "judge_from_command", "private", "display_name"}
    )
    upstream = [keys.items, keys.images]
    if not own.is_asked:
        return Asset(
            keys.replies(model),
            Kind.REPLIES,
            lambda study: study.recorded(benchmark, model).read(),
            upstream,
            source=Source(keys.files(model), lambda study: study.recorded(benchmark, model).source_version()),
            check=lambda study: study.evaluation(benchmark, model).status(),
            version_if_current=lambda study: study.recorded(benchmark, model).version_if_current(),
            settings=[asking, _model_settings(config, model)],
            benchmark=benchmark,
            model=model,
        )
    upstream += [keys.examples] if own.shots else []
    upstream += [asset_keys.of_corpus(own.retrieves_from)] if own.retrieves_from else []
    return Asset(
        keys.replies(model),
        Kind.REPLIES,
        lambda study: study.requests(benchmark, model).materialize(),
        upstream,
        check=lambda study: study.evaluation(benchmark, model).status(),
        version_if_current=lambda study: study.requests(benchmark, model).version_if_current(),
        settings=[asking, _model_settings(config, model)],
        benchmark=benchmark,
        model=model,
    )


def _judgements(config: Config, benchmark: str, model: str) -> Asset:
    keys, settings = BenchmarkKeys(benchmark), config.benchmarks[benchmark]
    judge = _model_settings(config, str(settings.judge))
    return Asset(
        keys.judgements(model),
        Kind.JUDGEMENTS,
        lambda study: study.judging(benchmark, model).ask(),
        [keys.replies(model)],
        version_if_current=lambda study: study.judging(benchmark, model).version_if_current(),
        settings=[settings.for_reading(), settings.judge_prompt, settings.ranked, judge],
        benchmark=benchmark,
        model=model,
    )


def _model_settings(config: Config, model: str) -> object:
    """Return a model's settings, without the folder of a function: by default that is where the configuration lies."""
    return config.models[model].model_dump(mode="json", exclude={"folder"})


def needed_for(assets: list[Asset], pairs: list[tuple[str, str]], benchmarks: list[str]) -> list[Asset]:
    """Return the assets of these pairs, all that they are made from, and their results.

    `benchmarks` need have no pair.
    """
    chosen, names = set(pairs), {*benchmarks, *(benchmark for benchmark, _ in pairs)}
    of_pairs = [asset for asset in assets if (asset.benchmark, asset.model) in chosen]
    keys = {key for asset in of_pairs for key in (asset.key, *asset.upstream)}
    shared = (*PREPARATION, *RESULTS)
    return [a for a in assets if a.key in keys or a.kind in PUBLICATION or (a.kind in shared and a.benchmark in names)]
