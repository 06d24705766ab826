"""Protocols: named sets of a model's settings. A model under one is a model of its own, named MODEL@PROTOCOL."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import create_model, model_validator

from medqa_pipeline.config.models import ModelSettings
from medqa_pipeline.config.section import Section

# These say which model it is, or what it may spend under all its protocols together.
_MODELS_OWN = (
    *("provider", "model", "base_url", "identity", "files", "display_name"),
    *("protocols", "protocol", "max_cost", "max_requests"),
)


class ProtocolSettings(Section):
    @model_validator(mode="before")
    @classmethod
    def _leaves_the_model_alone(cls, written: Any) -> Any:
        if isinstance(written, dict) and (own := [name for name in _MODELS_OWN if name in written]):
            raise ValueError(f"`{own[0]}` belongs in the model's own section, and holds under all its protocols")
        return written


def protocol_settings(kinds: Iterable[type[ModelSettings]]) -> type[ProtocolSettings]:
    """A section that takes the settings of any of these. Whether one suits a model shows once it is applied."""
    fields: dict[str, Any] = {}
    for kind in kinds:
        for name, field in kind.model_fields.items():
            if name not in _MODELS_OWN and not field.is_required():
                fields.setdefault(name, (field.annotation, field))
    return create_model("ProtocolSettings", __base__=ProtocolSettings, **fields)


def under_protocols(name: str, section: Mapping[str, Any], protocols: Mapping[str, Section]) -> dict[str, Any]:
    """The sections, by name, of the models that this one's `protocols` stand for. `extra` is merged key by key."""
    sections = {}
    for protocol in section.get("protocols") or ():
        if protocol not in protocols:
            known = f"there are {', '.join(protocols)}" if protocols else f"add [protocols.{protocol}]"
            raise ValueError(f"{name} names the protocol {protocol}, which has no section; {known}")
        own = {key: value for key, value in section.items() if key != "protocols"} | {"protocol": protocol}
        for key, value in protocols[protocol].as_written().items():
            own[key] = own.get(key, {}) | value if key == "extra" else value
        sections[f"{name}@{protocol}"] = own
    return sections
