"""Asks the nights whose labels are given, in the study of the working folder, and leaves scoring them to a later run."""

import sys
from contextlib import closing
from pathlib import Path

from medqa_pipeline.config.reading import load_config
from medqa_pipeline.stages.graph import REPLIES
from medqa_pipeline.stages.nodes import nodes_of
from medqa_pipeline.storage.events import RunStarted
from medqa_pipeline.storage.paths import DataFolder
from medqa_pipeline.storage.run import Run

config = load_config(Path("medqa.toml"))
with closing(Run(DataFolder.at(config.data_dir))) as run:
    for label in sys.argv[1:]:
        run.run_id = run.label = label
        run.history.add(RunStarted(run_id=label, label=label, limit=None))
        for node in nodes_of(config):
            if node.stage is REPLIES and (error := node.attempt(config, run, slice(-1)).error):
                sys.exit(error)
