"""How soon the commands that only read have answered."""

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
