"""What workspace.yaml and `medqa ui` load: the graph of the configuration that MEDQA_CONFIG names, or of medqa.toml."""

from pathlib import Path

import dagster as dg

from medqa_pipeline.config.reading import config_path, load_config
from medqa_pipeline.core.process import tune_garbage_collection
from medqa_pipeline.orchestration.jobs import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    tune_garbage_collection()
    return build_definitions(load_config(config_path() or Path("medqa.toml").absolute()))
