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


@dataclass(frozen=True)
class Project:
    folder: Path

    @classmethod
    def create(
        cls, folder: Path, benchmark: Mapping[str, object], url: str, in_flight: int, models: int = 1
    ) -> "Project":
        sections = {"benchmarks.bench": benchmark}
        for name in (f"model-{n}" for n in range(models)):
            sections[f"models.{name}"] = {
                "provider": "openai",
                "model": name,
                "base_url": url,
                "concurrency": in_flight,
            }
        lines = []
        for title, settings in sections.items():
            lines += [f"[{title}]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
        folder.mkdir(exist_ok=True)
        (folder / "medqa.toml").write_text("\n".join(lines))
        return cls(folder)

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
