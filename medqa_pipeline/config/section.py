"""What every section of the configuration has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def as_written(self) -> dict[str, Any]:
        """The settings that were given, in a form that validates to an equal section."""
        return self.model_dump(mode="json", exclude_unset=True)
