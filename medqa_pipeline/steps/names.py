"""The assets' keys, which the Dagster UI and the `lineage` table share."""

import hashlib
import re
from pathlib import Path

METRICS, REPORT = "metrics", "report"


def part(name: str) -> str:
    """A name as a part of a key. One that has to be changed gets a suffix, so that two names never share a key."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        return name
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name) + "-" + hashlib.sha256(name.encode()).hexdigest()[:6]


def of_benchmark(benchmark: str, step: str) -> str:
    return f"{part(benchmark)}/{step}"


def of_replies(benchmark: str, model: str) -> str:
    return f"{part(benchmark)}/replies/{part(model)}"


def of_corpus(corpus: str) -> str:
    return f"corpus/{part(Path(corpus).name)}-{hashlib.sha256(corpus.encode()).hexdigest()[:6]}"
