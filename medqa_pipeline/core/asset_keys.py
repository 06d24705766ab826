"""The assets' keys, which the Dagster UI, the history and the `lineage` table share."""

import hashlib
import re
from pathlib import Path

METRICS, REPORT = "metrics", "report"


def part(name: str) -> str:
    """Return a name as a part of an asset key.

    If characters are replaced, a hash is added, so that keys stay distinct.
    """
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        return name
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name) + "-" + hashlib.sha256(name.encode()).hexdigest()[:6]


class BenchmarkKeys:
    """The keys of one benchmark's assets, and of the sources that they are made from."""

    def __init__(self, benchmark: str) -> None:
        own = self._prefix = part(benchmark)
        self.source, self.snapshot, self.items = f"{own}/source", f"{own}/snapshot", f"{own}/items"
        self.image_files, self.images = f"{own}/image-files", f"{own}/images"
        self.examples_source, self.examples = f"{own}/examples-source", f"{own}/examples"
        self.corrections_file, self.corrections = f"{own}/corrections-file", f"{own}/corrections"
        self.scores, self.drift = f"{own}/scores", f"{own}/drift"

    def files(self, model: str) -> str:
        return f"{self._prefix}/files/{part(model)}"

    def replies(self, model: str) -> str:
        return f"{self._prefix}/replies/{part(model)}"

    def judgements(self, model: str) -> str:
        return f"{self._prefix}/judgements/{part(model)}"


def of_corpus(corpus: str) -> str:
    return f"corpus/{part(Path(corpus).name)}-{hashlib.sha256(corpus.encode()).hexdigest()[:6]}"
