"""Asks the nights whose labels are given, in the study of the working folder, and leaves scoring them to a later run."""

import sys
from pathlib import Path

from medqa_pipeline.asking.outgoing import Shard
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.pipeline.study import open_study
from medqa_pipeline.storage.events import RunClosed, RunStarted

config = load_config(Path("medqa.toml"))
with open_study(config, "nights") as study:
    for label in sys.argv[1:]:
        study.run.run_id = study.run.label = label
        study.history.add(RunStarted(run_id=label, label=label, limit=None), RunClosed(run_id=label))
        for benchmark in config.benchmarks:
            for model in config.models_of(benchmark):
                requests = study.anew().requests(benchmark, model)
                requests.begin()
                requests.ask(Shard())
