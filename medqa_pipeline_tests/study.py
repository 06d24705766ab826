"""A user's folder, driven as a user would drive it."""

import contextlib
import csv
import io
import json
import signal
import subprocess
import sys
import uuid
from dataclasses import dataclass
from functools import partial

from PIL import Image

import medqa_pipeline
from medqa_pipeline.cli import main
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core import progress
from medqa_pipeline.orchestration.graph import PREPARATION, PUBLICATION, Kind, assets_of, needed_for
from medqa_pipeline.pipeline.nights import select_pairs
from medqa_pipeline.pipeline.steps import run_step
from medqa_pipeline.pipeline.study import open_study
from medqa_pipeline.storage.events import RunStarted
from medqa_pipeline.storage.parquet import read_rows

OPTIONS = ["Pneumonia", "Bronchiectasis", "Sarcoidosis", "Asthma"]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value if isinstance(value, bool | int | float) else str(value), ensure_ascii=False)


def key_of(number):
    return "ABCD"[number % 4]


def questions(count, **more):
    """Rows whose key is `key_of` their number. `more` gives further columns, as functions of the number."""
    return [
        {"id": f"q{n}", "question": f"Case {n}: which is it?", **dict(zip("ABCD", OPTIONS, strict=True))}
        | {"answer": key_of(n)}
        | {name: value(n) for name, value in more.items()}
        for n in range(count)
    ]


def picture(shade=0, kind="PNG", size=(32, 24)):
    out = io.BytesIO()
    Image.new("RGB", size, (shade % 256, 80, 160)).save(out, kind)
    return out.getvalue()


def served(server, **settings):
    return {"provider": "openai", "model": "m", "base_url": f"{server.url}/v1", "max_retries": 0} | settings


LONGEST = {"provider": "baseline", "model": "longest"}


@dataclass
class Said:
    status: int
    text: str


class Printed(progress.Display):
    """Notices and tracebacks, for a failing test's captured output."""

    notice = detail = staticmethod(print)


class Study:
    def __init__(self, folder, draws_report=True):
        self.draws_report = draws_report
        self.folder, self.config, self.data = folder, folder / "medqa.toml", folder / "data"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_questions(self, rows, name="questions.csv"):
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        return self.write(name, text.getvalue())

    def configure(self, models=None, benchmarks=None, exam=None, **rest):
        """By default, one benchmark named exam that reads questions.csv."""
        benchmarks = benchmarks or {"exam": {"format": "table", "source": "questions.csv"} | (exam or {})}
        settings = {"benchmarks": benchmarks, "models": {"longest": LONGEST} if models is None else models} | rest
        self.write("medqa.toml", "".join(f"{name} = {toml(value)}\n" for name, value in settings.items()))

    def medqa(self, *arguments):
        """The command, in this process."""
        out, handler = io.StringIO(), signal.getsignal(signal.SIGTERM)
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
                main([*map(str, arguments), "--config", str(self.config)])
        except SystemExit as stop:
            return Said(stop.code, out.getvalue())
        finally:
            signal.signal(signal.SIGTERM, handler)

    def start(self, *arguments, **options):
        """The command, as a process of its own."""
        command = [sys.executable, "-m", "medqa_pipeline", *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **streams | options)

    def walk(self, wanted=lambda asset: True, **scope):
        """Make the assets without Dagster around them, which is several times quicker. Returns their results."""
        config = load_config(self.config)
        self.run_id, results, blocked = str(uuid.uuid4()), {}, set()
        with progress.shown_on(Printed()), open_study(config, self.run_id, **scope) as study:
            run, assets = study.run, assets_of(config)
            study.follow_configuration()
            run.history.add(RunStarted(run_id=run.run_id, label=run.label, limit=run.limit))
            assets = needed_for(assets, select_pairs(config, run.history), []) if run.label else assets
            for asset in filter(wanted, assets):
                is_blocked = asset.benchmark in blocked or (asset.model and not blocked.isdisjoint(asset.upstream))
                if not is_blocked:
                    results[asset.key] = run_step(run, asset.key, partial(asset.make, study.anew()))
                # A model's failure leaves the replies that it did give.
                if is_blocked or (results[asset.key].error and not asset.model):
                    blocked |= {asset.key, asset.benchmark} if asset.kind in PREPARATION else {asset.key}
            self.problems = [step.error for step in run.history.run(run.run_id).steps.values() if step.error]
        return results

    def steps(self, **scope):
        """A whole run. Returns its errors."""
        self.walk(lambda asset: self.draws_report or asset.kind is not Kind.REPORT, **scope)
        return self.problems

    def publish(self):
        """Returns its errors."""
        kinds = {kind for kind in PUBLICATION if self.draws_report or kind is not Kind.REPORT}
        self.walk(lambda asset: asset.kind in kinds, mode="publish")
        return self.problems

    def check(self, name="exam"):
        """Take the snapshot, the items and the images. Returns the error, and the checks that failed by name."""
        results = list(self.walk(lambda asset: asset.benchmark == name and asset.kind in PREPARATION).values())
        return results[-1].error, {check.name: check for one in results for check in one.checks if not check.passed}

    def items(self, name="exam"):
        error, _ = self.check(name)
        assert error is None, error
        with open_study(load_config(self.config)) as study:
            return list(read_rows(study.data(name).items.table))

    def sql(self, query):
        with medqa_pipeline.connect(self.config) as connection:
            return connection.execute(query).fetchall()

    def outcomes(self, where="true"):
        return dict(self.sql(f"SELECT outcome, count(*) FROM scores WHERE draw = 'main' AND {where} GROUP BY 1"))

    def metric(self, metric="accuracy", column="value", where="true"):
        pooled = "(draw, language, slice) = ('main', 'all', 'all')"
        [(value,)] = self.sql(f"SELECT {column} FROM metrics WHERE metric = '{metric}' AND {pooled} AND {where}")
        return value
