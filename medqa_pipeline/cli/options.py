"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="The configuration. Default: $MEDQA_CONFIG, or ./medqa.toml.")
]
Benchmarks = Annotated[list[str] | None, Option("--benchmark", metavar="NAME", help="Only this one. May be repeated.")]
Models = Annotated[list[str] | None, Option("--model", metavar="NAME", help="Only this one. May be repeated.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Where to write.")]
