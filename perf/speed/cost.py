"""CPU per question, beside the peers.

It is the slope between two sizes, so start-up cancels out; start-up is where that line meets zero questions.
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from speed.markdown import Target, table, verdicts
from speed.ours import Project
from speed.peers import BARE_LOOP, INSPECT, LM_EVAL, LM_EVAL_STRIPPED, Peer
from speed.questions import IMAGE_BYTES, QUESTIONS_AN_IMAGE, Questions, write_images, write_questions
from speed.server import Server, serving
from speed.trial import BenchmarkError, Trial

IN_FLIGHT = 64
_QUICK_SIZES = (20, 200)
Sizes = tuple[int, int]


class Cost(NamedTuple):
    """CPU seconds of each run, at the smaller size and at the larger."""

    sizes: Sizes
    small: list[float]
    large: list[float]

    def slope(self, small: float, large: float) -> float:
        return (large - small) / (self.sizes[1] - self.sizes[0])

    @property
    def per_question(self) -> float:
        return self.slope(median(self.small), median(self.large))

    @property
    def start_up(self) -> float:
        return median(self.small) - self.sizes[0] * self.per_question

    def cells(self) -> list[str]:
        return [
            f"{self.sizes[0]:,} and {self.sizes[1]:,}",
            f"{median(self.small):.1f} and {median(self.large):.1f}",
            f"{1000 * self.per_question:.2f}",
            ", ".join(f"{1000 * slope:.2f}" for slope in map(self.slope, self.small, self.large)),
            f"{self.start_up:.1f}",
        ]


def text(trial: Trial) -> list[str]:
    sizes = (2_000, 20_000)
    peers = {LM_EVAL: sizes, LM_EVAL_STRIPPED: sizes, INSPECT: (200, 1_200), BARE_LOOP: sizes}
    rivals = [LM_EVAL, LM_EVAL_STRIPPED]
    return ["Text questions.", *_compare(trial, sizes, peers, rivals, share=2, with_images=False)]


def image(trial: Trial) -> list[str]:
    peers = {INSPECT: (200, 1_200), BARE_LOOP: (500, 4_000)}
    about = f"JPEGs of {IMAGE_BYTES // 1000} KB, {QUESTIONS_AN_IMAGE} questions an image."
    return [about, *_compare(trial, (500, 8_000), peers, [INSPECT], share=6, with_images=True)]


def _compare(
    trial: Trial, ours: Sizes, peers: Mapping[Peer, Sizes], rivals: Sequence[Peer], share: int, with_images: bool
) -> list[str]:
    tools: dict[Peer | None, Sizes] = {None: ours, **peers}
    costs = {tool: Cost(_QUICK_SIZES if trial.quick else sizes, [], []) for tool, sizes in tools.items()}
    counts = {count for cost in costs.values() for count in cost.sizes}
    images = write_images(trial.folder / "images", max(counts) // QUESTIONS_AN_IMAGE) if with_images else []
    questions = {count: write_questions(trial.folder, count, images) for count in counts}
    with serving() as server:
        # The tools take turns, so that a slow spell of the machine falls on all of them.
        for _ in range(trial.runs):
            for tool, cost in costs.items():
                for count, seconds in zip(cost.sizes, (cost.small, cost.large), strict=True):
                    seconds.append(_cpu(tool, trial, server, questions[count], images))

    ratios = {rival.name: costs[None].per_question / costs[rival].per_question for rival in rivals}
    header = ["Tool", "Questions", "CPU s", "CPU ms a question", "In each run", "Start-up, CPU s"]
    # Noise can make a slope negative, which must not pass for speed.
    targets = [
        Target(f"CPU a question, medqa / {name}", f"{ratio:.3f}", f"at most 1/{share}", 0 < ratio <= 1 / share)
        for name, ratio in ratios.items()
    ]
    return [
        f"{IN_FLIGHT} in flight, no delay, medians of {trial.runs}. medqa is a whole `medqa run` on an empty folder.",
        table(header, ([_name(tool), *cost.cells()] for tool, cost in costs.items())),
        verdicts(*targets),
        "\n".join(peer.describe() for peer in peers),
    ]


def _name(tool: Peer | None) -> str:
    return tool.name if tool else "medqa"


def _cpu(tool: Peer | None, trial: Trial, server: Server, questions: Questions, images: Sequence[Path]) -> float:
    title = f"{_name(tool)}, {questions.count:,} questions"
    with tempfile.TemporaryDirectory(dir=trial.folder) as folder:
        if tool:
            usage = tool.run(title, Path(folder), questions, server.url, IN_FLIGHT)
        else:
            usage = Project.asking(Path(folder), questions, server.url, IN_FLIGHT).run(title, questions.count)
    weight = server.expect(title, questions.count).bytes // questions.count
    if images and weight < IMAGE_BYTES:
        raise BenchmarkError(f"{title} did not send whole images\n  its requests held {weight:,} bytes on average")
    return usage.cpu
