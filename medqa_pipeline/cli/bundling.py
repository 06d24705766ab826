"""The commands that pass a study on, and take one in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models
from medqa_pipeline.cli.running import conclude
from medqa_pipeline.core.errors import ConfigError


def bundle(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write.")] = Path("bundle.zip"),
    benchmarks: Benchmarks = None,
    models: Models = None,
    include_private: Annotated[bool, Option("--include-private", help="Also private benchmarks.")] = False,
    config: ConfigFile = None,
) -> None:
    """Write one file from which others rebuild the tables, with no key or source."""
    from medqa_pipeline.bundle.writing import write_bundle
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.storage.paths import DataFolder

    chosen = stored_config(config)
    if not DataFolder.at(chosen.data_dir).archive.exists():
        raise ConfigError(f"nothing is stored in {chosen.data_dir}\n  Run `medqa run` first.")
    with terminal.showing_progress(), api.writable(chosen) as chosen, api.opened(chosen) as study:
        bundled = write_bundle(study, output, benchmarks or [], models or [], include_private)
    for name, own in bundled.models.items():
        terminal.say(f"{name}: {', '.join(own) or 'no model'}")
    for name, reason in bundled.left_out.items():
        terminal.warn(f"{name} is left out: {reason}.")
    if bundled.waiting:
        terminal.warn(f"{bundled.waiting:,} replies wait in a batch, and are not in it. `medqa run` collects them.")
    if bundled.private:
        terminal.warn(f"It holds private questions, images and replies: {', '.join(bundled.private)}.")
    size = f"{max(output.stat().st_size / 1e6, 0.1):,.1f} MB"
    terminal.say(f"Wrote {output} ({size}). In an empty folder, `medqa merge {output.name}` rebuilds its tables.")


def merge(
    file: Annotated[Path, Argument(metavar="FILE", help="What `medqa bundle` wrote.")], config: ConfigFile = None
) -> None:
    """Verify a bundle, add it to this study or to an empty folder, and publish."""
    from medqa_pipeline.bundle.merging import merge_bundle
    from medqa_pipeline.config.reading import config_path, load_config, parse_config

    path = config_path(config)
    chosen = load_config(path) if path else parse_config({}, Path.cwd(), "")
    with terminal.showing_progress():
        merged = merge_bundle(chosen, file)
        result = api.publish(chosen)
    terminal.say(f"Verified {file}. Figures that come out as its author had them: {merged.reproduced:,}.")
    added = {"benchmarks": ", ".join(merged.benchmarks), "models": ", ".join(merged.models), "replies": merged.replies}
    added |= {"corrections": ", ".join(merged.corrections), "nights": merged.nights}
    lines = [f"Added {kind}: {what}" for kind, what in added.items() if what]
    terminal.say("\n".join(lines or ["The study had all of it already."]))
    for warning in merged.warnings:
        terminal.warn(f"warning: {warning}")
    conclude(result)
