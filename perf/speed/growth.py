"""Whether a run's cost follows what has changed, and not what the study already holds."""

import sys
from pathlib import Path
from statistics import median

from speed.markdown import Target, verdicts
from speed.ours import MEDQA, Project, served
from speed.processes import measure
from speed.questions import write_questions
from speed.server import Server, serving
from speed.trial import Trial


def _study(folder: Path, server: Server, benchmarks: int, size: int) -> Project:
    tables = {f"benchmarks.bench-{n}": write_questions(folder / str(n), size, seed=n).table for n in range(benchmarks)}
    sections = {name: {"format": "table", "source": str(path)} for name, path in tables.items()}
    return Project(folder).add(sections | {"models.model": served(server.url)})


def reasoning(trial: Trial) -> list[str]:
    benchmarks, size = (2, 20) if trial.quick else (10, 400)
    seconds: dict[int, list[float]] = {0: [], 20_000: []}
    with serving() as terse, serving(reasoning=20_000) as wordy:
        servers = {0: terse, 20_000: wordy}
        projects = {
            length: _study(trial.folder / str(length), own, benchmarks, size) for length, own in servers.items()
        }
        for asked in (benchmarks * size, *[0] * trial.runs):
            for length, project in projects.items():
                title = f"{'a first' if asked else 'an unchanged'} run, {length:,} bytes of reasoning"
                seconds[length].append(project.run(title, benchmarks * size).cpu)
                servers[length].expect(title, asked)
    without, with_it = (median(runs[1:]) for runs in seconds.values())
    ratio = with_it / without
    return [
        f"An unchanged run of {benchmarks} benchmarks of {size} takes {with_it:.1f} CPU s with 20 KB of reasoning a "
        f"reply, and {without:.1f} with none.",
        verdicts(Target("With reasoning / without", f"{ratio:.2f}", "at most 1.2", ratio <= 1.2)),
    ]


def memory(trial: Trial) -> list[str]:
    size = 50 if trial.quick else 10_000
    with serving(reasoning=40_000) as server:
        peak = _study(trial.folder / "study", server, 1, size).run("medqa run", size).peak_gb
        server.expect("medqa run", size)
    what = f"Peak memory, {size:,} replies with 40 KB of reasoning each"
    return [verdicts(Target(what, f"{peak:.2f} GB", "under 1.2 GB", peak < 1.2))]


def edit(trial: Trial) -> list[str]:
    benchmarks, size = (3, 20) if trial.quick else (20, 400)
    with serving() as server:
        project = _study(trial.folder / "study", server, benchmarks, size)
        first = project.run("the first run", benchmarks * size)
        server.expect("the first run", benchmarks * size)
        before = set(project.folder.glob("data/derived/**/scores.parquet"))
        table = project.folder / "0" / f"questions-{size}.csv"
        table.write_text(table.read_text().replace("Case 0:", "Case zero:"))
        second = project.run("the run after the edit", benchmarks * size)
        server.expect("the run after the edit", 1)
    scored = len(set(project.folder.glob("data/derived/**/scores.parquet")) - before)
    return [
        f"One edited question among {benchmarks} benchmarks of {size} takes {second.cpu:.1f} CPU s; the first run took "
        f"{first.cpu:.1f}.",
        verdicts(Target("Benchmarks scored again", str(scored), "1", scored == 1)),
    ]


def variants(trial: Trial) -> list[str]:
    count, size = (3, 20) if trial.quick else (100, 1_000)
    questions = write_questions(trial.folder, size)
    project = Project(trial.folder / "study").add(
        {"benchmarks.bench": {"format": "table", "source": str(questions.table)}}
    )
    with serving() as server:
        usages = []
        for numbers in (range(count), range(count, count + 1)):
            project.add(
                {f"models.v{n}": served(server.url, in_flight=8) | {"system": f"Variant {n}."} for n in numbers}
            )
            usages.append(project.run(title := f"{numbers.stop} variants", numbers.stop * size))
            server.expect(title, len(numbers) * size)
    first, last = usages
    ratio = last.cpu / first.cpu
    return [
        f"{count} variants of one model on {size:,} questions take {first.cpu:.0f} CPU s and {first.peak_gb:.1f} GB; "
        f"one more takes {last.cpu:.0f} s and {last.peak_gb:.1f} GB.",
        verdicts(Target("One more / the first run", f"{ratio:.2f}", "at most 1/3", ratio <= 1 / 3)),
    ]


def nights(trial: Trial) -> list[str]:
    last, size, panel = (10, 40, 40) if trial.quick else (365, 400, 200)
    with serving() as server:
        project = _study(trial.folder / "study", server, 1, size)
        project.run("medqa run", size)

        def timed(numbers: range) -> float:
            """The median of these nights. The one before them is run too, and catches up on whatever is due."""
            seconds = []
            for n in (numbers.start - 1, *numbers):
                server.tally()
                seconds.append(
                    measure(f"night {n}", [MEDQA, "nightly", "--label", f"night-{n:03}"], project.folder).cpu
                )
            server.expect("a night", panel)
            return median(seconds[1:])

        early = timed(range(2, 2 + trial.runs))
        between = [f"night-{n:03}" for n in range(2 + trial.runs, last - 1)]
        measure(
            "the nights between",
            [sys.executable, Path(__file__).parent / "clients/nights.py", *between],
            project.folder,
        )
        late = timed(range(last, last + trial.runs))
    return [
        f"With a panel of {panel}, night 2 takes {early:.1f} CPU s and night {last} takes {late:.1f}. The nights between "
        "are asked without Dagster.",
        verdicts(Target(f"Night {last} / night 2", f"{late / early:.2f}", "at most 1.5", late / early <= 1.5)),
    ]


def study(trial: Trial) -> list[str]:
    benchmarks, size, models = (2, 20, 2) if trial.quick else (12, 300, 20)
    total = benchmarks * size * models
    with serving() as server:
        single = Project.asking(trial.folder / "single", write_questions(trial.folder, total), server.url, 64)
        alone = single.run("as many questions to one model", total).cpu
        server.expect("one model", total)
        project = _study(trial.folder / "study", server, benchmarks, size)
        project.add({f"models.m{n}": served(server.url, f"m{n}", in_flight=8) for n in range(1, models)})
        first = project.run("the first run", total).cpu
        server.expect("the first run", total)
        unchanged = median(project.run("an unchanged run", total).cpu for _ in range(trial.runs))
        server.expect("the unchanged runs", 0)
        project.add({"models.added": served(server.url, "added", in_flight=8)})
        added = project.run("with one more model", total + benchmarks * size).cpu
        server.expect("the added model", benchmarks * size)
    targets = [
        ("The study / as many questions to one model", first / alone, 1.4),
        ("Unchanged / its first run", unchanged / first, 0.12),
        ("One model added / its first run", added / first, 0.3),
    ]
    return [
        f"{benchmarks} benchmarks of {size} by {models} models take {first:.0f} CPU s, and {total:,} questions to one "
        f"model {alone:.0f}. The study takes {unchanged:.1f} s unchanged, and {added:.0f} with one model added.",
        verdicts(*(Target(what, f"{ratio:.2f}", f"at most {most}", ratio <= most) for what, ratio, most in targets)),
    ]
