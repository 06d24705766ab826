"""The setting `prompt`: a name, a template, a file that holds one, or a table of those by language."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from medqa_pipeline.config.values import folder_of
from medqa_pipeline.prompting.templates import NAMED, OTHER_LANGUAGES, PLACEHOLDERS


def _prompt(value: Any, info: ValidationInfo) -> str | dict[str, str]:
    folder = folder_of(info)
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
    """A file is read here, so that its words become part of the settings."""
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


Wording = Annotated[str | dict[str, str], BeforeValidator(_prompt)]
