"""The peer of `validate`: what a user would write with pyarrow, jsonschema-rs and a loop.

It is spared all that it can be. It takes rows to be in order, unrepeated and from one source, checks only the
main rules, counts findings without describing them, and forgets each run at its end.
`python -m benchmarks.script FILE...`
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jsonschema_rs
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

Event = dict[str, Any]


@dataclass
class Board:
    k: int | None = None
    capacity: int | None = None
    version: int = 0
    held: set[str] = field(default_factory=set)
    won: set[str] = field(default_factory=set)
    scores: dict[str, float] = field(default_factory=dict)


@dataclass
class Run:
    seq: int = -1
    known: set[str] = field(default_factory=set)
    lost: set[str] = field(default_factory=set)
    boards: defaultdict[str, Board] = field(default_factory=lambda: defaultdict(Board))


def events(path: str) -> Iterator[Event]:
    """Empty columns are dropped before they become Python objects, and Arrow formats the times."""
    for batch in pq.ParquetFile(path).iter_batches(8192):
        columns = {name: batch[name] for name in batch.schema.names if batch[name].null_count < len(batch)}
        naive = batch["time"].cast(pa.timestamp("us")).cast(pa.string())
        columns["time"] = pc.binary_join_element_wise(pc.utf8_replace_slice(naive, 10, 11, "T"), "Z", "")
        yield from pa.record_batch(columns).to_pylist()


def check(event: Event, run: Run, found: Counter[str]) -> None:
    kind, item = event["kind"], event.get("item")
    if event["seq"] != run.seq + 1:
        found["seq-gap"] += 1
    run.seq = event["seq"]
    if inputs := event.get("inputs"):
        if not run.known.issuperset(inputs):
            found["unknown-item"] += 1
        if not run.lost.isdisjoint(inputs):
            found["suppressed-used"] += 1
    if item is not None:
        run.known.add(item)
    if kind == "candidate":
        run.boards[event["workspace"]].scores[item] = event["score"]
    elif kind == "selection":
        board, won, lost = run.boards[event["workspace"]], event["selected"], event["suppressed"]
        if board.k is not None and len(won) > board.k:
            found["k-bound"] += 1
        if len(won) + len(lost) != len(board.scores) or board.scores.keys() != {*won, *lost}:
            found["selection-partition"] += 1
        elif won and lost and max(map(board.scores.get, lost)) > min(map(board.scores.get, won)):
            found["priority-inversion"] += 1
        run.lost.update(lost)
        board.won, board.scores = set(won), {}
    elif kind == "update":
        board = run.boards[event["workspace"]]
        if event["version"] != board.version + 1:
            found["version-gap"] += 1
        if not board.won.issuperset(event["added"]):
            found["ungated-commit"] += 1
        board.version = event["version"]
        board.held.difference_update(event["removed"] or ())
        board.held.update(event["added"])
        if board.capacity is not None and len(board.held) > board.capacity:
            found["capacity-bound"] += 1
    elif kind == "workspace":
        run.boards[event["workspace"]] = Board(event.get("k"), event.get("capacity"))


def main(paths: list[str]) -> Counter[str]:
    schema = json.loads(files("gwtrace.schema").joinpath("event.schema.json").read_bytes())
    is_valid, found = jsonschema_rs.validator_for(schema).is_valid, Counter[str]()
    runs: defaultdict[str, Run] = defaultdict(Run)
    for path in paths:
        for event in events(path):
            if not is_valid(event):
                found["schema"] += 1
            elif event["kind"] == "run_end":
                runs.pop(event["run_id"], None)
            else:
                check(event, runs[event["run_id"]], found)
    return found + Counter({"missing-end": len(runs)})


if __name__ == "__main__":
    findings = main(sys.argv[1:])
    print(dict(findings))
    sys.exit(bool(findings))
