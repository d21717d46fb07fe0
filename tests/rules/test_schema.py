"""The SQL compiled from the JSON Schema, against `jsonschema` itself."""

import json
from random import Random

import pytest
from jsonschema import Draft202012Validator
from rules.random_runs import lawful_run, numbered
from traces import write_lines, write_parquet

import gwtrace
from gwtrace.engine import schema_check
from gwtrace.events import FIELDS, KINDS, SCHEMA
from gwtrace.validation.schema_errors import schema_errors

SECRET = "hunter2"
TIMES = [
    "2027-02-30T00:00:00Z",
    "2027-01-01t00:00:00.123456789z",
    "2027-01-01T00:00:00-23:59",
    "2027-01-01 00:00:00Z",
]
BY_TYPE = {
    "string": ["", SECRET, "ab12", "1.0", "imported", "top_k", "task", "restore", "upsert", "paused", *KINDS],
    "integer": [-1, 0, 1, 2**63 - 1],
    "number": [0.5, -3, float("nan"), float("inf")],
    "boolean": [True, False],
    "array": [[], [SECRET], ["candidate"], ["a", None], [None]],
    "object": [{}, {"a": [SECRET]}],
    "time": [],
}
ANY = [
    *(v for values in BY_TYPE.values() for v in values[:5]),
    *TIMES,
    2.0,
    2**63,
    2**70,
    "3",
    "true",
    [1],
    [["a"]],
    "{}",
    "[]",
]


def mutants(seed, values):
    random, events = Random(seed), []
    while len(events) < 2500:
        events += numbered(lawful_run(random), f"r{len(events)}")
    for number, event in enumerate(events):
        event["content"] = str(number)
        field = random.choice(random.choice([list(event), list(FIELDS)]))
        if number:
            event[field] = random.choice([None, *values(field)])
    return events


def flagged(path, unit):
    result = gwtrace.validate(path, max_findings=10**5)
    messages = [finding.message for finding in result.findings if finding.rule == "schema"]
    assert not any(SECRET in message or "breaks the" in message for message in messages)
    return {int(message.split(f", {unit} ")[1].split(":")[0]) for message in messages}


def test_the_schema_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


def test_json_lines_agree_with_jsonschema(tmp_path):
    events = mutants(1, lambda field: ANY + BY_TYPE[FIELDS[field]] * 3)
    expected = {number for number, event in enumerate(events, 1) if schema_errors(event)}
    assert 500 < len(expected) < 2000
    assert flagged(write_lines(tmp_path / "a.jsonl", events), "line") == expected


def test_parquet_agrees_with_jsonschema(tmp_path):
    events = mutants(2, lambda field: [value for value in BY_TYPE[FIELDS[field]] if value != {}])
    expected = {number for number, event in enumerate(events, 1) if schema_errors(event)}
    assert 200 < len(expected) < 2000
    assert flagged(write_parquet(tmp_path / "a.parquet", events), "row") == expected


def test_null_means_absent_to_the_schema_itself():
    validator = Draft202012Validator(SCHEMA)
    for event in numbered(lawful_run(Random(3)), "r"):
        for field in FIELDS:
            without = {name: value for name, value in event.items() if name != field}
            assert validator.is_valid(without) == validator.is_valid(without | {field: None}), json.dumps(
                without
            )


def test_a_keyword_without_sql_is_never_skipped():
    with pytest.raises(NotImplementedError, match="maxLength"):
        schema_check._event({"properties": {"name": {"maxLength": 3}}})
