"""The index of a corpus that models retrieve from."""

from pathlib import Path

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.prompting.retrieval import Index, build_index, corpus_files
from medqa_pipeline.steps.result import StepResult
from medqa_pipeline.steps.run import Run
from medqa_pipeline.storage.digests import DigestCache, digest_of
from medqa_pipeline.storage.manifests import Made, Manifest, code_version, derive


def index_corpus(run: Run, corpus: str) -> StepResult:
    manifest = _index(run, corpus)
    return StepResult(manifest.inputs["corpus"], manifest.facts | {"source": corpus})


def open_index(run: Run, corpus: str) -> Index:
    return Index(_index(run, corpus).folder / "index")


def corpus_digest(run: Run, corpus: str) -> str:
    digests = DigestCache(_home(run, corpus) / "digests.json")
    try:
        digest = digest_of([digests.sha256(str(path)) for path in corpus_files(Path(corpus))])
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}\n  Check `corpus`.") from None
    digests.save()
    return digest


def _home(run: Run, corpus: str) -> Path:
    return run.data.derived / "corpora" / digest_of(corpus)[:12]


def _index(run: Run, corpus: str) -> Manifest:
    def make(folder: Path) -> Made:
        files = corpus_files(Path(corpus))
        (folder / "index").mkdir()
        with progress.task(f"Indexing {Path(corpus).name}", len(files)) as advance:
            passages = build_index(files, folder / "index", advance)
        if not passages:
            raise InputError(f"{corpus} holds no text\n  Point `corpus` at text or JSON Lines files.")
        return Made({"files": len(files), "passages": passages})

    inputs = {"corpus": corpus_digest(run, corpus)}
    return derive(_home(run, corpus) / "index", inputs, code_version("prompting/retrieval.py"), run.run_id, make)
