"""How each model was asked."""

import json

from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

# Not the server's address, file paths or extra request fields: the report is made to be passed on.
_SETTINGS = ("model", "method", "temperature", "max_tokens", "dtype", "seed", "max_image_side")
_MODELS = "FROM models WHERE benchmark = $benchmark AND list_contains($models, model) ORDER BY model"


def models_asked(benchmark: Published, models: list[str]) -> list[Row]:
    return [_described(row, benchmark.withheld) for row in benchmark.rows(_MODELS, models=models)]


def _described(row: Row, withheld: bool) -> Row:
    settings = json.loads(row["settings"])
    return row | {
        "settings": ", ".join(f"{name} = {settings[name]}" for name in _SETTINGS if name in settings),
        # A user's own wording may hold worked examples from the benchmark.
        "template": None if withheld and row["prompt"] == "custom" else row["template"],
    }
