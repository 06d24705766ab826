"""The index of a corpus that a model retrieves from. All models with that corpus share it."""

from pathlib import Path

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import StepResult, Version
from medqa_pipeline.prompting.retrieval import build_index, corpus_files
from medqa_pipeline.storage.digests import DigestCache, digest_of
from medqa_pipeline.storage.manifests import Made, Manifest, derive
from medqa_pipeline.storage.run import Run


def corpus(run: Run, settings: ModelSettings) -> str | None:
    """The digest of its files, as they are now, and of any encoding that is stated."""
    if (place := settings.retrieves_from) is None:
        return None
    digests = DigestCache(run.data.corpus(place) / "digests.json")
    try:
        stated = [digests.sha256(str(path)) for path in corpus_files(Path(place))]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}\n  Check `corpus`.") from None
    digests.save()
    return digest_of([*stated, settings.encoding] if settings.encoding else stated)


def indexed(run: Run, settings: ModelSettings, corpus: str | None) -> Manifest | None:
    if (place := settings.retrieves_from) is None:
        return None
    home = run.data.corpus(place) / "index"
    return derive(home, run.run_id, _index, place=Path(place), corpus=corpus, encoding=settings.encoding)


def _index(out: Path, place: Path, corpus: str, encoding: str | None) -> Made:
    files = corpus_files(place)
    (out / "index").mkdir()
    with progress.task(f"Indexing {place.name}", len(files)) as advance:
        passages = build_index(files, out / "index", advance, encoding)
    if not passages:
        raise InputError(f"{place} holds no text\n  Point `corpus` at text or JSON Lines files.")
    return Made({"files": len(files), "passages": passages, "source": str(place), "digest": corpus})


def show(indexed: Manifest) -> StepResult:
    return StepResult(indexed.facts)


def version(corpus: str) -> Version:
    return Version(corpus)
