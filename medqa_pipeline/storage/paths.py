"""The layout of a data folder."""

import sys
from dataclasses import dataclass
from pathlib import Path

from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline.storage.files import read_json, slug, write_json

ARCHIVE_FORMAT = 2


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @classmethod
    def at(cls, root: str) -> "DataFolder":
        return cls(Path(root))

    @property
    def archive(self) -> Path:
        return self.root / "archive"

    @property
    def decisions(self) -> Path:
        return self.archive / "decisions.jsonl"

    @property
    def format_marker(self) -> Path:
        return self.archive / "format.json"

    @property
    def inputs(self) -> Path:
        return self.root / "inputs"

    @property
    def derived(self) -> Path:
        return self.root / "derived"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def database(self) -> Path:
        return self.root / "metrics.duckdb"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    def benchmark(self, name: str) -> Path:
        return self.derived / "benchmarks" / slug(name)

    def model(self, benchmark: str, name: str) -> Path:
        return self.benchmark(benchmark) / "models" / slug(name)

    def corpus(self, place: str) -> Path:
        return self.derived / "corpora" / slug(place)

    def plan(self, sha256: str) -> Path:
        return self.archive / "plans" / f"{sha256}.parquet"

    def lock(self, name: str) -> Path:
        return self.root / "locks" / f"{name}.lock"

    def prepare(self) -> int:
        """Create the folder, or make sure that this release can read it. Returns the archive's format."""
        if sys.platform == "win32":
            raise ConfigError("Windows is not supported: its line ends would break the archive\n  Run medqa under WSL.")
        marker = self.format_marker
        try:
            if not marker.exists():
                # An archive that was restored without its marker is known by its history.
                write_json(marker, {"version": 1 if (self.archive / "history").exists() else ARCHIVE_FORMAT})
            version = (read_json(marker) or {}).get("version")
        except OSError as error:
            raise ConfigError(f"{self.root}: {error.strerror}\n  Point `data_dir` at a folder you can write.") from None
        if version not in range(1, ARCHIVE_FORMAT + 1):
            raise ConfigError(
                f"{marker} names the archive format {version}; this release reads up to {ARCHIVE_FORMAT}\n"
                "  Nothing was changed. Upgrade medqa-pipeline, or restore that file from a backup."
            )
        return int(version or 0)
