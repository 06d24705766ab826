"""This product as a user runs it: a `medqa.toml` in a folder of its own, and the `medqa` command."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from speed.processes import Usage, measure
from speed.questions import Questions
from speed.trial import BenchmarkError

MEDQA = Path(sys.executable).with_name("medqa")


def served(url: str, model: str = "model", in_flight: int = 64) -> dict[str, object]:
    return {"provider": "openai", "model": model, "base_url": url, "concurrency": in_flight}


@dataclass(frozen=True)
class Project:
    folder: Path

    @classmethod
    def create(
        cls, folder: Path, benchmark: Mapping[str, object], url: str, in_flight: int, models: int = 1
    ) -> "Project":
        own = {f"models.model-{n}": served(url, f"model-{n}", in_flight) for n in range(models)}
        return cls(folder).add({"benchmarks.bench": benchmark} | own)

    def add(self, sections: Mapping[str, Mapping[str, object]]) -> "Project":
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "medqa.toml").open("a") as file:
            for title, settings in sections.items():
                print(
                    f"[{title}]",
                    *(f"{key} = {json.dumps(value)}" for key, value in settings.items()),
                    sep="\n",
                    file=file,
                )
        return self

    @classmethod
    def asking(cls, folder: Path, questions: Questions, url: str, in_flight: int, models: int = 1) -> "Project":
        return cls.create(folder, {"format": "table", "source": str(questions.table)}, url, in_flight, models)

    def run(self, title: str, scores: int, env: Mapping[str, str] | None = None) -> Usage:
        """The whole `medqa run`, which must end with this many replies scored and published."""
        usage = measure(title, [MEDQA, "run"], self.folder, env)
        query = "SELECT count(reply) AS scores FROM scores"
        counted = measure("counting its scores", [MEDQA, "sql", "--format", "jsonl", query], self.folder)
        if (found := json.loads(counted.output)["scores"]) != scores:
            raise BenchmarkError(
                f"{title} published the wrong number of scores\n  expected {scores:,}, found {found:,}"
            )
        return usage
