"""The errors that users meet. Each message names the place, what was found and the remedy."""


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
