"""The commands that look after a data folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medqa_pipeline import api
from medqa_pipeline.cli import terminal
from medqa_pipeline.cli.options import Benchmarks, ConfigFile, Models
from medqa_pipeline.cli.running import conclude
from medqa_pipeline.core.errors import ConfigError, MedqaError


def images(
    benchmark: Annotated[str, Argument(help="The benchmark whose images are wanted.")],
    roots: Annotated[
        list[Path] | None, Option("--search-root", metavar="DIR", help="A folder to search. May be repeated.")
    ] = None,
    copy: Annotated[bool, Option("--copy", help="Copy the files in. By default they are linked.")] = False,
    config: ConfigFile = None,
) -> None:
    """Find missing images among your files, by exact SHA-256."""
    from medqa_pipeline.benchmarks import FORMATS
    from medqa_pipeline.config.choosing import chosen_config

    if strangers := [root for root in roots or () if not root.is_dir()]:
        raise ConfigError(f"{strangers[0]} is not a folder\n  Correct --search-root.")
    chosen = chosen_config(config, [benchmark], [], FORMATS)
    with terminal.showing_progress(), api.opened(chosen) as study:
        *_, result = study.prepare(benchmark, [str(root.absolute()) for root in roots or ()], copy).values()
    if result.error:
        raise MedqaError(f"{benchmark}: {result.error}")
    for check in result.checks:
        if not check.passed and check.name != "images_present":
            terminal.warn(f"warning: {check.describe(20)}")
    shown = ("images", "ready", "unreadable", "files_searched", "found_now", "questions_affected")
    for name in (*shown, "missing_images", "image_coverage", "still_missing"):
        if name in result.facts:
            terminal.say(f"{name}: {result.facts[name]}")


def accept(
    benchmarks: Benchmarks = None,
    models: Models = None,
    label: Annotated[str | None, Option(help="The night. Default: the latest, where it drifted.")] = None,
    config: ConfigFile = None,
) -> None:
    """Make a night's behaviour the baseline for later nights."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.pipeline import nights

    with terminal.showing_progress(), api.opened(chosen := stored_config(config)) as study:
        accepted = nights.accept(study.history, benchmarks or [], models or [], label)
        said = [nights.describe_acceptance(chosen, study.history, night) for night in accepted]
    terminal.say("\n".join(said))
    with terminal.showing_progress():
        result = api.publish(chosen, {night.benchmark for night in accepted})
    if not result.ok:
        raise MedqaError("\n".join(result.problems))


def publish(config: ConfigFile = None) -> None:
    """Build the tables and the report from what is stored. Nothing is fetched or asked."""
    from medqa_pipeline.config.choosing import stored_config

    with terminal.showing_progress():
        result = api.publish(stored_config(config), gated=True)
    conclude(result)


def forget(
    names: Annotated[list[str], Argument(metavar="NAME...", help="Models or benchmarks that are not configured.")],
    undo: Annotated[bool, Option("--undo", help="Publish them again.")] = False,
    config: ConfigFile = None,
) -> None:
    """Take a model or benchmark out of the tables. Its replies stay in the archive."""
    from medqa_pipeline.config.choosing import stored_config

    with api.opened(stored_config(config)) as study:
        study.forget(names, undo)
    publish(config)


def verify(config: ConfigFile = None) -> None:
    """Check the archive and the inputs against their hashes."""
    from medqa_pipeline.config.choosing import stored_config
    from medqa_pipeline.storage import verify as step
    from medqa_pipeline.storage.paths import DataFolder

    data = DataFolder.at(stored_config(config).data_dir)
    if not data.archive.exists():
        raise MedqaError(f"nothing is stored in {data.root}\n  Run `medqa run` first.")
    data.prepare()
    with terminal.showing_progress():
        found = step.verify(data)
    terminal.say(f"Checked {found.records:,} records and {found.files:,} files; {len(found.problems):,} are damaged.")
    if found.torn:
        terminal.say(f"{found.torn:,} files end in a line that a killed run left unfinished, which is harmless.")
    if found.problems:
        remedy = "Restore them from a backup. Otherwise the next run fetches those files and asks those requests again."
        raise MedqaError("\n".join([*found.problems[:100], f"  {remedy}"]))
