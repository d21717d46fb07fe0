"""Small traces for tests, and ways to save them."""

import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq

import gwtrace
from gwtrace.storage.parquet import ARROW_SCHEMA


def record_example(path, winners=1, runs=1, **options):
    """The example of the design. With two winners it breaks its k."""
    with gwtrace.record(path, **options) as recorder:
        for _ in range(runs):
            with recorder.run("trip-planner") as run:
                board = run.workspace("board", k=1, capacity=4, policy="top_k")
                with board.cycle() as cycle:
                    offers = [
                        cycle.propose("planner", "search for trains", score=0.9),
                        cycle.propose("recall", "reuse last year's route", score=0.4),
                    ]
                    cycle.select(offers[:winners], by="coordinator")
                    cycle.commit(add=offers[:winners], by="coordinator")
                    cycle.read("executor", function="tool_choice")
                    with run.tool("search", by="executor", inputs=offers[:1]):
                        pass
    return path


def read_events(path):
    """A Parquet trace as JSON events."""
    rows = pq.read_table(path).to_pylist()
    for row in rows:
        row["time"] = row["time"].isoformat()
        row["attributes"] = row["attributes"] and json.loads(row["attributes"])
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def write_lines(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def write_parquet(path, events, **options):
    rows = [
        event
        | {"time": event.get("time") and datetime.fromisoformat(event["time"])}
        | ({"attributes": json.dumps(event["attributes"])} if event.get("attributes") else {})
        for event in events
    ]
    pq.write_table(pa.Table.from_pylist(rows, ARROW_SCHEMA), path, **options)
    return path


def failing(validation):
    return {rule.id for rule in validation.rules if rule.status == "fail"}
