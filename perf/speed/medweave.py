"""The MedWeave stand-in: an unchanged second run, and ten times the size. Runs this long are made once each."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speed.markdown import Target, table, verdicts
from speed.ours import Project
from speed.processes import Usage, measure
from speed.server import Server, serving
from speed.trial import BenchmarkError, Trial

IN_FLIGHT = 64
_MAKER = Path("..", "shared", "tools", "make_medweave.py")
_ROOT = Path(__file__).resolve().parents[2]
_WATCH = Path(__file__).resolve().parent / "watch"
_HEAVY = {"great_expectations", "torch"}
_HEADER = ["Run", "Questions", "Images", "Requests", "Wall time, s", "CPU s", "Peak memory, GB"]


@dataclass(frozen=True)
class StandIn:
    """`requests` is below `questions`, since a question that is repeated about one image is asked once."""

    project: Project
    questions: int
    requests: int
    images: set[str]

    def first_run(self, server: Server) -> Usage:
        title = f"medqa, {self.questions:,} questions"
        usage = self.project.run(title, self.questions)
        server.expect(title, self.requests)
        return usage

    def row(self, name: str, requests: int, usage: Usage) -> list[str]:
        counts = (f"{count:,}" for count in (self.questions, len(self.images), requests))
        return [name, *counts, f"{usage.wall:.1f}", f"{usage.cpu:.1f}", f"{usage.peak_gb:.2f}"]


def rerun(trial: Trial) -> list[str]:
    image_kb, log = 580, trial.folder / "watched.log"
    with serving() as server:
        stand_in = _make(trial.folder / "stand-in", server, 0.003 if trial.quick else 1, image_kb)
        first = stand_in.first_run(server)
        # Only the second run is watched, so what watching costs counts against the target.
        watch = {"PYTHONPATH": str(_WATCH), "BENCH_WATCH_LOG": str(log)}
        second = stand_in.project.run("medqa, again", stand_in.questions, watch)
        requests = server.tally().requests

    opened, imported = _watched(log)
    images = sum(path.suffix == ".jpg" or path.name in stand_in.images for path in opened)
    heavy, ratio = sorted(_HEAVY & imported), second.wall / first.wall
    return [
        f"The stand-in with images of {image_kb} KB, {IN_FLIGHT} in flight, no delay; one run each.",
        table(_HEADER, [stand_in.row("first", stand_in.requests, first), stand_in.row("second", requests, second)]),
        verdicts(
            Target("Wall time, second run / first", f"{ratio:.3f}", "at most 0.25", ratio <= 0.25),
            Target("Requests in the second run", f"{requests:,}", "none", not requests),
            Target("Image files opened in the second run", f"{images:,}", "none", not images),
            Target("Imports of GX or torch in the second run", ", ".join(heavy) or "none", "none", not heavy),
            _memory("Peak memory of either run", max(first.peak_gb, second.peak_gb), 1.5),
        ),
    ]


def scale(trial: Trial) -> list[str]:
    unit = 0.003 if trial.quick else 1
    usages, rows = [], []
    with serving() as server:
        for factor in (unit, 10 * unit):
            stand_in = _make(trial.folder / "stand-in", server, factor, image_kb=0)
            usages.append(stand_in.first_run(server))
            rows.append(stand_in.row(f"scale {factor:g}", stand_in.requests, usages[-1]))
            shutil.rmtree(stand_in.project.folder)

    small, large = usages
    ratio = large.wall / small.wall
    return [
        f"The stand-in with its images at their natural size, {IN_FLIGHT} in flight, no delay; one run each.",
        table(_HEADER, rows),
        verdicts(
            Target("Wall time, larger / smaller", f"{ratio:.2f}", "at most 10", ratio <= 10),
            _memory("Peak memory of the smaller", small.peak_gb, 1.5),
            _memory("Peak memory of the larger", large.peak_gb, 2),
        ),
    ]


def _memory(what: str, peak_gb: float, limit: float) -> Target:
    return Target(what, f"{peak_gb:.2f} GB", f"under {limit} GB", peak_gb < limit)


def _make(folder: Path, server: Server, factor: float, image_kb: int) -> StandIn:
    if not (_ROOT / _MAKER).is_file():
        raise BenchmarkError(f"{_MAKER} is missing\n  This case needs the shared folder beside the repository.")
    command = [sys.executable, _MAKER, folder, "--scale", str(factor), "--image-kb", str(image_kb)]
    measure("making the stand-in", command, _ROOT)
    benchmark = {"format": "medweave", "source": "snapshot", "search_roots": ["upstream"]}
    # Hashes keep this process small: Linux counts a parent's memory into the peak of the child that it starts.
    questions, requests, images = 0, set(), set()
    for row in _rows(folder / "snapshot"):
        questions += 1
        requests.add(hash((row["image_sha256"], row["question"].strip(), *row["option_texts"])))
        images.add(row["image_sha256"])
    return StandIn(Project.create(folder, benchmark, server.url, IN_FLIGHT), questions, len(requests), images)


def _rows(snapshot: Path) -> Iterator[dict[str, Any]]:
    for shard in snapshot.glob("data/*/*.jsonl"):
        with shard.open("rb") as file:
            yield from map(json.loads, file)


def _watched(log: Path) -> tuple[set[Path], set[str]]:
    """The files that were opened, and the packages that were imported."""
    events = [line.partition(" ") for line in log.read_text(errors="replace").splitlines()] if log.exists() else []
    opened = {Path(name) for event, _, name in events if event == "open"}
    imported = {name.partition(".")[0] for event, _, name in events if event == "import"}
    if "medqa_pipeline" not in imported or not any(path.name == "medqa.toml" for path in opened):
        raise BenchmarkError("the audit hook did not see medqa start, so it would have missed an image too")
    return opened, imported
