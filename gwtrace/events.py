"""The event's fields and their types, read from the JSON Schema."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, cast

Event = dict[str, Any]
FieldType = Literal["string", "integer", "number", "boolean", "array", "object", "time"]


def data_folder(package: Literal["schema", "validators"]) -> Path:
    """Where the installed copy of `schema/` or `validators/` lies."""
    return Path(import_module(f"gwtrace.{package}").__path__[0])


def _field_type(definition: dict[str, Any]) -> FieldType:
    if definition.get("format") == "date-time":
        return "time"
    declared = definition["type"]
    return cast(FieldType, declared if isinstance(declared, str) else declared[0])


SCHEMA: dict[str, Any] = json.loads((data_folder("schema") / "event.schema.json").read_bytes())
FIELDS: dict[str, FieldType] = {name: _field_type(field) for name, field in SCHEMA["properties"].items()}
KINDS: tuple[str, ...] = tuple(SCHEMA["properties"]["kind"]["enum"])
SPEC_VERSION: str = SCHEMA["properties"]["spec_version"]["enum"][0]
