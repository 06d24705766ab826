"""What every section of the configuration has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @property
    def cache_key(self) -> object:
        return [type(self).__name__, self.model_dump(mode="json"), sorted(self.model_fields_set)]

    def as_written(self) -> dict[str, Any]:
        """The settings that were given, in a form that validates to an equal section."""
        return self.model_dump(mode="json", exclude_unset=True)


def incidental(default: Any, **field: Any) -> Any:
    """A model's setting that no request depends on, so that its replies still stand when it changes."""
    return Field(default, json_schema_extra={"incidental": True}, **field)
