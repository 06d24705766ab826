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
    """A step has learnt something that changes its stage's results, so the stage runs again."""


def unknown(kind: str, name: str, known: Collection[str], otherwise: str = "") -> ConfigError:
    close = difflib.get_close_matches(name, list(known), n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(dict.fromkeys(known)) or 'none'}."
    return ConfigError(f"there is no {kind} {name}\n  {hint} {otherwise}".rstrip())
