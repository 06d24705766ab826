"""The settings of a model that answers prompts.

`prompt` is a name, a template, a file, or a table of those by language.
"""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, ValidationInfo

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.values import AbsolutePath, config_folder
from medqa_pipeline.prompting.templates import NAMED, OTHER_LANGUAGES, PLACEHOLDERS


def _prompt(value: Any, info: ValidationInfo) -> str | dict[str, str]:
    folder = config_folder(info)
    if not isinstance(value, dict) or not value:
        return _wording(value, folder)
    table = {}
    for language, own in value.items():
        code = str(language).lower()
        if not re.fullmatch(f"[a-z]{{2,3}}|{OTHER_LANGUAGES}", code) or code in table:
            raise ValueError(f"`{language}`: name each language once, by a code such as `es`, or `{OTHER_LANGUAGES}`")
        try:
            table[code] = _wording(own, folder)
        except ValueError as error:
            raise ValueError(f"for `{language}`, {error}") from None
    return table


def _wording(value: Any, folder: Path) -> str:
    """Validate one prompt. A file is read here, so that its words become part of the settings."""
    forms = f"write one of {', '.join(NAMED)}, a template with {{question}} in it, or a UTF-8 file that holds one"
    if not isinstance(value, str):
        raise ValueError(forms)
    if value in NAMED:
        return value
    try:
        wording = value if "{" in value else (folder / Path(value).expanduser()).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise ValueError(forms) from None
    unknown = sorted(set(re.findall(r"(?<![\w{])\{([a-z_]{2,})\}", wording)) - set(PLACEHOLDERS))
    if unknown or "{question}" not in wording:
        found = f"{{{unknown[0]}}} is no placeholder" if unknown else "{question} is missing"
        raise ValueError(f"{found}; a template may use " + ", ".join(f"{{{name}}}" for name in PLACEHOLDERS))
    return wording


PromptSetting = Annotated[str | dict[str, str], BeforeValidator(_prompt)]


class PromptSettings(ModelSettings):
    generates: ClassVar[bool] = True

    prompt: PromptSetting | None = Field(
        None, description="Replaces the benchmark's prompt; may be a table by language."
    )
    system: str | None = Field(None, description="A system message.")
    max_image_side: int | None = Field(None, ge=16, description="Larger images are scaled down. Default: 8,000 pixels.")
    max_image_bytes: int | None = Field(
        None, ge=10_000, description="Heavier images are compressed. Default: 15 MB; 3.75 MB for Anthropic."
    )
    corpus: AbsolutePath | None = Field(
        None, description="Text files or JSON Lines to retrieve from: a file or a folder."
    )
    passages: int = Field(3, gt=0, description="How many retrieved passages go into the prompt.")

    @property
    def own_prompt(self) -> str | dict[str, str] | None:
        return self.prompt

    @property
    def system_message(self) -> str | None:
        return self.system

    @property
    def passage_count(self) -> int:
        return self.passages if self.corpus else 0

    @property
    def retrieves_from(self) -> str | None:
        return self.corpus
