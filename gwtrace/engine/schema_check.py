"""The event's JSON Schema, compiled to one SQL condition over typed columns."""

from collections import defaultdict
from functools import cache
from typing import Any

from gwtrace.events import FIELDS, SCHEMA, FieldType
from gwtrace.text import sql_literal

_ANNOTATIONS = {"$schema", "$id", "$defs", "title", "description", "then", "else"}
_FIRST_TIME = "make_timestamptz(-62135596800000000)"
_LAST_TIME = "make_timestamptz(253402300799999999)"


@cache
def valid_event() -> str:
    """True, never null, for a row that satisfies the schema. Null and absent are one thing in a column."""
    # DuckDB runs down a list of WHENs that no row meets faster than it runs down AND or OR.
    tests = " ".join(f"WHEN {fault} THEN false" for fault in ["misfit", *_event(SCHEMA)])
    return f"(CASE {tests} ELSE true END)"


def _any(faults: list[str]) -> str:
    return f"({' OR '.join(faults)})" if faults else "false"


def _event(schema: dict[str, Any]) -> list[str]:
    """The faults that a row may have. Each is true where the row has it, and elsewhere false or null."""
    faults = []
    for keyword, value in schema.items():
        match keyword:
            case "required":
                faults += [f'"{name}" IS NULL' for name in value]
            case "properties":
                for name, field in value.items():
                    faults += _value(field, f'"{name}"', FIELDS[name])
            case "allOf":
                faults += _each_of(value)
            case "if":
                then, otherwise = (_any(_event(schema.get(branch, {}))) for branch in ("then", "else"))
                faults.append(f"CASE WHEN {_any(_event(value))} THEN {otherwise} ELSE {then} END")
            case _ if keyword in _ANNOTATIONS or (keyword, value) == ("type", "object"):
                pass
            case _:
                raise NotImplementedError(f"no SQL for the keyword {keyword} on an event")
    return faults


def _each_of(schemas: list[dict[str, Any]]) -> list[str]:
    """The schemas that apply to one kind alone become a single CASE."""
    others: list[str] = []
    by_kind: dict[str, list[str]] = defaultdict(list)
    for schema in schemas:
        kind = schema.get("if", {}).get("properties", {}).get("kind", {}).get("const")
        test = {"required": ["kind"], "properties": {"kind": {"const": kind}}}
        if schema == {"if": test, "then": schema.get("then")}:
            by_kind[kind] += _event(schema["then"])
        else:
            others += _event(schema)
    branches = " ".join(f"WHEN {sql_literal(kind)} THEN {_any(each)}" for kind, each in by_kind.items())
    return [*others, f"CASE kind {branches} END"] if branches else others


def _value(schema: dict[str, Any], column: str, kind: FieldType) -> list[str]:
    """The faults that a value of the column's type may have. Only `required` objects to a null."""
    faults = []
    for keyword, value in schema.items():
        match keyword:
            case "type" if kind == "object":
                is_object = f"coalesce(TRY(json_type({column})) IN ('OBJECT', 'NULL'), false)"
                faults.append(f"{column} IS NOT NULL AND NOT {is_object}")
            case "$ref":
                faults += _value(SCHEMA["$defs"][value.removeprefix("#/$defs/")], column, kind)
            case "const":
                faults.append(f"{column} <> {sql_literal(value)}")
            case "enum":
                faults.append(f"{column} NOT IN ({', '.join(sql_literal(each) for each in value if each)})")
            case "minimum":
                faults.append(f"{column} < {value!r}")
            case "maximum" if kind == "integer" and value >= 2**63 - 1:
                pass
            case "maximum":
                faults.append(f"{column} > {value!r}")
            case "minLength":
                faults.append(f"length({column}) < {value}")
            case "pattern" if kind == "string":
                faults.append(f"NOT regexp_matches({column}, {sql_literal(value)})")
            case "format" if kind == "time":
                faults.append(f"{column} NOT BETWEEN {_FIRST_TIME} AND {_LAST_TIME}")
            case "items":
                faults.append(f"{column} IS NOT NULL AND list_position({column}, NULL) > 0")
                if each := _value(value, "each", "string"):
                    wrong = f"list_filter({column}, lambda each: {_any(each)})"
                    faults.append(f"{column} IS NOT NULL AND len({wrong}) > 0")
            case "type" | "pattern":
                pass  # The reader has marked a misfit where the type, or a time's pattern, is wrong.
            case _ if keyword in _ANNOTATIONS or (keyword, value) == ("not", {"type": "null"}):
                pass
            case _:
                raise NotImplementedError(f"no SQL for the keyword {keyword} on a field")
    return faults
