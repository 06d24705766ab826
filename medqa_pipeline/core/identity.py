"""Which model gave a reply."""

from typing import NamedTuple


class ModelIdentity(NamedTuple):
    """A model as it is asked. Two that are equal make the same requests, so their replies and nights can be compared.

    `archive_folder` names the provider, the endpoint and the model. `settings_hash` adds the weights and every setting
    that is sent. `prompt_hash` covers the wording, the examples and the control, and is empty where none applies.
    """

    archive_folder: str
    settings_hash: str
    prompt_hash: str = ""
