"""Whether a slow server is kept busy: by one model, and by several at once."""

from statistics import median

from speed.markdown import Target, table, verdicts
from speed.ours import Project
from speed.questions import write_questions
from speed.server import serving
from speed.trial import Trial


def throughput(trial: Trial) -> list[str]:
    delay, in_flight, seconds = 0.5, 256, 2 if trial.quick else 20
    ideal = in_flight / delay
    questions = write_questions(trial.folder, round(ideal * seconds))
    title, tallies = f"medqa, {questions.count:,} questions", []
    with serving(delay) as server:
        for run in range(trial.runs):
            Project.asking(trial.folder / f"run-{run}", questions, server.url, in_flight).run(title, questions.count)
            tallies.append(server.expect(title, questions.count))

    rates = [tally.requests / tally.seconds for tally in tallies]
    share = median(rates) / ideal
    rows = [
        (f"{tally.requests:,}", f"{tally.seconds:.2f}", f"{rate:.0f}", tally.most_in_flight)
        for tally, rate in zip(tallies, rates, strict=True)
    ]
    return [
        f"A delay of {delay} s, {in_flight} in flight, timed at the server from the first request to the last reply.",
        table(["Requests", "Asking, s", "Requests a second", "Most in flight"], rows),
        verdicts(Target(f"Median rate / the ideal {ideal:.0f}", f"{share:.1%}", "at least 90%", share >= 0.9)),
    ]


def models(trial: Trial) -> list[str]:
    delay, in_flight, seconds = 1, 64, 2 if trial.quick else 60
    questions = write_questions(trial.folder, in_flight * seconds // delay)
    walls, rows = [], []
    with serving(delay) as server:
        for count in (1, 4):
            title, requests = f"medqa, {count} of 4 models", count * questions.count
            project = Project.asking(trial.folder / f"models-{count}", questions, server.url, in_flight, count)
            walls.append(project.run(title, requests).wall)
            tally = server.expect(title, requests)
            rows.append((count, f"{requests:,}", f"{walls[-1]:.1f}", f"{tally.seconds:.1f}", tally.most_in_flight))

    ratio = walls[1] / walls[0]
    return [
        f"A delay of {delay} s, {in_flight} in flight and {seconds} s of work for each model; one run each.",
        table(["Models", "Requests", "Whole run, s", "Asking, s", "Most in flight"], rows),
        verdicts(Target("Whole run, four models / one", f"{ratio:.2f}", "at most 1.5", ratio <= 1.5)),
    ]
