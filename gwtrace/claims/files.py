"""Reading a workspace report, from YAML or JSON."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gwtrace.errors import TraceError
from gwtrace.events import data_folder
from gwtrace.storage.urls import refuse_url

BLANK = "TODO"
"""A text that starts with this is still to be answered, and claims nothing."""
MOST_BYTES = 1 << 20
_FORMAT = "gwtrace draft writes a report to start from; schema/report.schema.json is the format"


@cache
def report_schema() -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((data_folder("schema") / "report.schema.json").read_bytes())
    return schema


@dataclass(frozen=True)
class Report:
    """One that satisfies the schema."""

    fields: Mapping[str, Any]

    @property
    def system(self) -> tuple[str, str | None]:
        return self.fields["system"], self.fields.get("system_version")

    def get(self, path: str) -> Any:
        """The value at a path such as `capacity.k`, or None if it is absent or blank."""
        value: Any = self.fields
        for step in path.split("."):
            value = value.get(step) if isinstance(value, Mapping) else None
        return None if isinstance(value, str) and value.startswith(BLANK) else value


def read_report(source: str | os.PathLike[str] | Mapping[str, Any]) -> Report:
    from jsonschema import Draft202012Validator

    name, fields = ("the report", source) if isinstance(source, Mapping) else (source, _parsed(Path(source)))
    if not isinstance(fields, Mapping):
        raise TraceError(f"{name} is not a workspace report", _FORMAT)
    if error := next(Draft202012Validator(report_schema()).iter_errors(dict(fields)), None):
        while error.context:  # Of the forms that a field may take, the first is the usual one.
            error = error.context[0]
        place = ".".join(map(str, error.absolute_path)) or "the top level"
        quote = " (put it in quotes)" if error.validator_value in ("string", "1.0") and error.instance else ""
        raise TraceError(f"{name} is not a valid report: at {place}, {error.message[:200]}{quote}", _FORMAT)
    return Report(fields)


def _parsed(path: Path) -> Any:
    import yaml

    refuse_url(path)

    class Loader(yaml.SafeLoader):
        """A report must read the same to a person: no aliases, and no key given twice."""

        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):
                raise yaml.YAMLError("it has an alias; write the value out")
            return super().compose_node(parent, index)

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            return _once_each(
                [(str(key.value), None) for key, _ in node.value]
            ) and super().construct_mapping(node, deep)

    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise TraceError(f"{path} is over {MOST_BYTES >> 20} MiB, too large for a report", _FORMAT)
        if path.suffix.lower() == ".json":
            return json.loads(data, object_pairs_hook=_once_each)
        return yaml.load(data, Loader)
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())[:300]
        raise TraceError(
            f"cannot read {path}: {cause}", "a report is YAML or JSON, saved as UTF-8"
        ) from error


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key} is given twice")
        mapping[key] = value
    return mapping
