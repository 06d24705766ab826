"""The errors that users meet. Each message names the place, what was found and the remedy."""

import difflib
from collections.abc import Collection


class MedqaError(Exception):
    """An expected failure, shown without a traceback."""


class ConfigError(MedqaError):
    """The arguments or the configuration are wrong. Commands exit with status 2."""


class InputError(MedqaError):
    """A benchmark or another input cannot be fetched, read or trusted."""


class ModelError(MedqaError):
    """A model cannot be asked, or had to stop."""


class UnreachableError(InputError):
    """A source gave no answer, so nothing is known of it."""


class StartOverError(Exception):
    """Raised when a step changes the requests that it was sending, so that it plans them again."""


def unknown(kind: str, name: str, known: Collection[str], otherwise: str = "") -> ConfigError:
    """Return the error for a name that does not exist, with the closest known name as a hint."""
    close = difflib.get_close_matches(name, list(known), n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(dict.fromkeys(known)) or 'none'}."
    return ConfigError(f"there is no {kind} {name}\n  {hint} {otherwise}".rstrip())
