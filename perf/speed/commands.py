"""How soon the commands that only read have answered, and what the smallest run costs."""

import sys
from pathlib import Path
from statistics import median

from speed.markdown import Target, table, verdicts
from speed.ours import MEDQA, Project
from speed.processes import measure
from speed.questions import write_questions
from speed.server import serving
from speed.trial import Trial

_YARDSTICK = "import dagster"
_COMMANDS: dict[str, list[str | Path]] = {
    _YARDSTICK: [sys.executable, "-c", _YARDSTICK],
    "medqa --help": [MEDQA, "--help"],
    "medqa results": [MEDQA, "results"],
    "medqa sql": [MEDQA, "sql", "SELECT model, outcome, count(*) FROM scores GROUP BY ALL"],
}


def commands(trial: Trial) -> list[str]:
    questions = write_questions(trial.folder, 50 if trial.quick else 2_000)
    with serving() as server:
        project = Project.asking(trial.folder / "project", questions, server.url, in_flight=64)
        project.run("medqa run", questions.count)
        server.expect("medqa run", questions.count)

    walls: dict[str, list[float]] = {name: [] for name in _COMMANDS}
    for _ in range(trial.runs):
        for name, command in _COMMANDS.items():
            walls[name].append(measure(name, command, project.folder).wall)

    rows = [(f"`{name}`", f"{median(runs):.2f}", ", ".join(f"{s:.2f}" for s in runs)) for name, runs in walls.items()]
    ratios = {name: median(runs) / median(walls[_YARDSTICK]) for name, runs in walls.items() if name != _YARDSTICK}
    return [
        f"On the published results of {questions.count:,} questions; medians of {trial.runs}.",
        table(["Command", "Wall time, s", "In each run"], rows),
        verdicts(*(Target(f"`{name}` / `{_YARDSTICK}`", f"{r:.2f}", "under 1", r < 1) for name, r in ratios.items())),
    ]


def start(trial: Trial) -> list[str]:
    questions, imports = write_questions(trial.folder, 20), "import dagster, great_expectations"
    runs, yardsticks = [], []
    with serving() as server:
        for n in range(trial.runs):
            runs.append(Project.asking(trial.folder / f"run-{n}", questions, server.url, 64).run("medqa run", 20).cpu)
            server.expect("medqa run", 20)
            yardsticks.append(measure(imports, [sys.executable, "-c", imports], trial.folder).cpu)
    ratio = median(runs) / median(yardsticks)
    return [
        f"A first run of 20 questions takes {median(runs):.2f} CPU s, and `{imports}` {median(yardsticks):.2f}.",
        verdicts(Target("The run / the imports", f"{ratio:.2f}", "at most 1.25", ratio <= 1.25)),
    ]
