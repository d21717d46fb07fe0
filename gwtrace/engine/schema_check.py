"""The event's JSON Schema, compiled to one SQL condition over typed columns."""

from collections import defaultdict
from functools import cache
from typing import Any

from gwtrace.events import FIELDS, SCHEMA, FieldType
from gwtrace.text import sql_literal

_ANNOTATIONS = {"$schema", "$id", "$defs", "title", "description", "then", "else"}
_FIRST_TIME, _LAST_TIME = -62_135_596_800_000_000, 253_402_300_799_999_999


@cache
def valid_event() -> str:
    """True, never null, for a row that satisfies the schema. Null and absent are one thing in a column."""
    # Under WHEN, DuckDB stops testing a row once its answer is known.
    return f"(CASE WHEN NOT misfit AND {_event(SCHEMA)} THEN true ELSE false END)"


def _all(conditions: list[str]) -> str:
    needed = [condition for condition in dict.fromkeys(conditions) if condition != "true"]
    return f"({' AND '.join(needed)})" if needed else "true"


def _event(schema: dict[str, Any]) -> str:
    conditions = []
    for keyword, value in schema.items():
        match keyword:
            case "required":
                conditions += [f'"{name}" IS NOT NULL' for name in value]
            case "properties":
                for name, field in value.items():
                    # A null is dropped before the schema sees it, so only `required` can object to one.
                    condition = _value(field, f'"{name}"', FIELDS[name])
                    plain = condition == "true" or name in schema.get("required", ())
                    conditions.append(condition if plain else f'("{name}" IS NULL OR {condition})')
            case "allOf":
                conditions += _each_of(value)
            case "if":
                then, otherwise = _event(schema.get("then", {})), _event(schema.get("else", {}))
                conditions.append(f"CASE WHEN {_event(value)} THEN {then} ELSE {otherwise} END")
            case _ if keyword in _ANNOTATIONS or (keyword, value) == ("type", "object"):
                pass
            case _:
                raise NotImplementedError(f"no SQL for the keyword {keyword} on an event")
    return _all(conditions)


def _each_of(schemas: list[dict[str, Any]]) -> list[str]:
    """The schemas that apply to one kind alone become a single CASE."""
    others, by_kind = [], defaultdict(list)
    for schema in schemas:
        kind = schema.get("if", {}).get("properties", {}).get("kind", {}).get("const")
        test = {"required": ["kind"], "properties": {"kind": {"const": kind}}}
        if schema == {"if": test, "then": schema.get("then")}:
            by_kind[kind].append(_event(schema["then"]))
        else:
            others.append(_event(schema))
    branches = " ".join(f"WHEN {sql_literal(kind)} THEN {_all(each)}" for kind, each in by_kind.items())
    return [*others, f"CASE kind {branches} ELSE true END"] if branches else others


def _value(schema: dict[str, Any], column: str, kind: FieldType) -> str:
    """The condition on a value that is not null, and has its column's type."""
    conditions = []
    for keyword, value in schema.items():
        match keyword:
            case "type" if kind == "object":
                conditions.append(f"coalesce(TRY(json_type({column})) IN ('OBJECT', 'NULL'), false)")
            case "$ref":
                conditions.append(_value(SCHEMA["$defs"][value.removeprefix("#/$defs/")], column, kind))
            case "const":
                conditions.append(f"{column} = {sql_literal(value)}")
            case "enum":
                conditions.append(f"{column} IN ({', '.join(sql_literal(each) for each in value if each)})")
            case "minimum":
                conditions.append(f"{column} >= {value!r}")
            case "maximum" if kind == "integer" and value >= 2**63 - 1:
                pass
            case "maximum":
                conditions.append(f"{column} <= {value!r}")
            case "minLength":
                conditions.append(f"length({column}) >= {value}")
            case "pattern" if kind == "string":
                conditions.append(f"regexp_matches({column}, {sql_literal(value)})")
            case "format" if kind == "time":
                conditions.append(
                    f"coalesce(TRY(epoch_us({column})) BETWEEN {_FIRST_TIME} AND {_LAST_TIME}, false)"
                )
            case "items":
                conditions.append(f"list_position({column}, NULL) IS NULL")
                if (each := _value(value, "each", "string")) != "true":
                    conditions.append(f"len(list_filter({column}, lambda each: NOT {each})) = 0")
            case "type" | "pattern":
                pass  # The reader has marked a misfit where the type, or a time's pattern, is wrong.
            case _ if keyword in _ANNOTATIONS or (keyword, value) == ("not", {"type": "null"}):
                pass
            case _:
                raise NotImplementedError(f"no SQL for the keyword {keyword} on a field")
    return _all(conditions)
