"""The assets' keys, which the Dagster UI and the `lineage` table share."""

import hashlib
import re
from pathlib import Path


def part(name: str) -> str:
    """A name as a part of a key. One that has to be changed gets a suffix, so that two names never share a key."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        return name
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", name) + "-" + hashlib.sha256(name.encode()).hexdigest()[:6]


def key_of(*names: str) -> str:
    return "/".join(map(part, names))


def of_corpus(corpus: str) -> str:
    return f"corpus/{part(Path(corpus).name)}-{hashlib.sha256(corpus.encode()).hexdigest()[:6]}"
