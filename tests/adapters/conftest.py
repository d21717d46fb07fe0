import os

import pyarrow.parquet as pq
import pytest

import gwtrace

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class Tape:
    """A recorder, and what it has written."""

    def __init__(self, path):
        self.recorder = gwtrace.record(path)

    def events(self, kind=None, **where):
        self.recorder.flush()
        rows = pq.read_table(self.recorder.path).to_pylist()
        where = {"kind": kind, **where} if kind else where
        return [row for row in rows if all(row[name] == value for name, value in where.items())]

    def column(self, kind, *names, **where):
        rows = self.events(kind, **where)
        return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in rows]

    def winners(self):
        """For each selection, who proposed its winners."""
        module = {(row["run_id"], row["item"]): row["module"] for row in self.events("candidate")}
        return [[module[row["run_id"], item] for item in row["selected"]] for row in self.events("selection")]

    def findings(self):
        self.recorder.flush()
        return gwtrace.validate(self.recorder.path).findings

    def broken(self):
        return {finding.rule for finding in self.findings()}


@pytest.fixture
def tape(tmp_path):
    tape = Tape(tmp_path / "run.parquet")
    yield tape
    tape.recorder.close()
