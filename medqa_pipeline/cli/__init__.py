"""The `medqa` command: arguments and terminal output."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from medqa_pipeline.cli import exporting, reading, running, terminal
from medqa_pipeline.cli.exporting import plot, report
from medqa_pipeline.cli.maintenance import accept, forget, images, publish, verify
from medqa_pipeline.cli.sharing import bundle, merge, review
from medqa_pipeline.core.errors import ConfigError, MedqaError
from medqa_pipeline.core.process import tune_garbage_collection

# The first panel is all that a newcomer needs.
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start here": (running.demo, running.init, running.run, running.ui),
    "Read the results": (reading.results, reading.compare, report, reading.trace, reading.sql),
    "Write the paper": (review, exporting.export, plot, bundle, merge),
    "Watch for drift": (running.nightly, accept),
    "Look after a study": (images, publish, forget, verify, running.worker),
}


class _Panelled(TyperGroup):
    """Typer's own panels come with Rich's markup, which would swallow a `[section]` in a help text."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in _PANELS.items():
            names = [command.__name__ for command in commands]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_Panelled,
    help="Evaluate language and vision models on medical question benchmarks, with numbers that can be traced.",
    epilog="`medqa COMMAND --help` lists a command's options.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110, "help_option_names": ["-h", "--help"]},
)
for command in chain(*_PANELS.values()):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        terminal.say(f"medqa-pipeline {version('medqa-pipeline')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Name the release.", callback=_print_version)] = False,
) -> None:
    """Declare the options that come before a command."""


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["--config"]:
        arguments = arguments[2:] + arguments[:2]
    tune_garbage_collection()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="medqa")
    except MedqaError as error:
        terminal.error(str(error))
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        terminal.error(f"{error.filename or 'A file'}: {error.strerror or error}\n  Check the path and the free space.")
        sys.exit(1)
    except Exception as error:
        if not reading.is_damage(error):
            raise
        terminal.error(f"The published tables are damaged: {error}\n  `medqa publish` builds them again.")
        sys.exit(1)
