"""CPU per question, beside the peers.

It is the slope between two sizes, so start-up cancels out; start-up is where that line meets zero questions.
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from speed.markdown import Target, table, verdicts
from speed.ours import Project, served
from speed.peers import BARE_LOOP, INSPECT, LM_EVAL, LM_EVAL_STRIPPED, Peer
from speed.questions import IMAGE_BYTES, QUESTIONS_AN_IMAGE, Questions, write_images, write_questions, write_rubrics
from speed.server import REPLY_CHARACTERS, Server, serving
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
    return ["Text questions.", *_compare(trial, sizes, peers, LM_EVAL, share=4, with_images=False)]


def image(trial: Trial) -> list[str]:
    peers = {INSPECT: (200, 1_200), BARE_LOOP: (500, 4_000)}
    about = f"JPEGs of {IMAGE_BYTES // 1000} KB, {QUESTIONS_AN_IMAGE} questions an image."
    return [about, *_compare(trial, (500, 8_000), peers, INSPECT, share=6, with_images=True)]


def rubric(trial: Trial) -> list[str]:
    examples, sizes = ((10, 100), _QUICK_SIZES) if trial.quick else ((500, 5_000), (2_000, 20_000))
    files, counts = zip(*(write_rubrics(trial.folder, count) for count in examples), strict=True)
    judged, plain, peaks = Cost((counts[0], counts[1]), [], []), Cost(sizes, [], []), []
    questions = [write_questions(trial.folder, count) for count in sizes]
    with serving() as server, serving(judges=True) as judge:
        for _ in range(trial.runs):
            for own, seconds in zip(questions, (plain.small, plain.large), strict=True):
                seconds.append(_cpu(None, trial, server, own, []))
            for file, count, cases, seconds in zip(files, examples, counts, (judged.small, judged.large), strict=True):
                title = f"medqa, {count:,} conversations and {cases:,} verdicts"
                with tempfile.TemporaryDirectory(dir=trial.folder) as folder:
                    benchmark = {"format": "table", "source": str(file), "judge": "judge"}
                    project = Project.create(Path(folder), benchmark, judge.url, IN_FLIGHT)
                    project.add({"models.judge": served(judge.url, "judge", IN_FLIGHT) | {"benchmarks": []}})
                    usage = project.run(title, count)
                tally = judge.expect(title, count + cases)
                seconds.append(usage.cpu)
                peaks.append(usage.peak_gb)
    ratio, shared = judged.per_question / plain.per_question, tally.shared_bytes / tally.judge_bytes
    is_measured = min(judged.per_question, plain.per_question) > 0
    return [
        f"Conversations with replies of {REPLY_CHARACTERS:,} characters. {IN_FLIGHT} in flight, no delay, medians of "
        f"{trial.runs}. A verdict's CPU includes its share of reading the examples, asking the model and publishing.",
        table(
            ["Work", "Sizes", "CPU s", "CPU ms each", "In each run", "Start-up, CPU s"],
            [["Verdicts", *judged.cells()], ["Text questions", *plain.cells()]],
        ),
        verdicts(
            Target("CPU, a verdict / a text question", f"{ratio:.2f}", "at most 2", is_measured and ratio <= 2),
            Target("Peak memory, GB", f"{max(peaks):.2f}", "under 1.2", max(peaks) < 1.2),
            Target("The judge's input that is a shared prefix", f"{shared:.0%}", "at least 80%", shared >= 0.8),
        ),
    ]


def _compare(
    trial: Trial, ours: Sizes, peers: Mapping[Peer, Sizes], rival: Peer, share: int, with_images: bool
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

    ratio = costs[None].per_question / costs[rival].per_question
    header = ["Tool", "Questions", "CPU s", "CPU ms a question", "In each run", "Start-up, CPU s"]
    # Noise can make a slope negative, which must not pass for speed.
    met = 0 < ratio <= 1 / share
    target = Target(f"CPU a question, medqa / {rival.name}", f"{ratio:.3f}", f"at most 1/{share}", met)
    return [
        f"{IN_FLIGHT} in flight, no delay, medians of {trial.runs}. medqa is a whole `medqa run` on an empty folder.",
        table(header, ([_name(tool), *cost.cells()] for tool, cost in costs.items())),
        verdicts(target),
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
