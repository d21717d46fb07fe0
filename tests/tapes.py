"""Fixtures for adapters' tests: a recorder, and the verdict that its trace must get."""

import pyarrow.parquet as pq
import pytest

import gwtrace


class Tape:
    """A recorder, and what it has written."""

    def __init__(self, path):
        self.expected = None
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
        return gwtrace.validate(self.recorder.path, max_findings=1000).findings

    def breaks(self, *rules):
        """The trace must break these rules and no others. That is checked at the end of the module."""
        self.expected = set(rules)


@pytest.fixture(scope="module")
def verdicts():
    """One validation for a module's traces, since starting one takes far longer than a test."""
    tapes = {}
    yield tapes
    if tapes:
        test_of = {run: test for test, tape in tapes.items() for run in tape.column("run_start", "run_id")}
        found = {test: set() for test in tapes}
        for finding in gwtrace.validate(
            [tape.recorder.path for tape in tapes.values()], max_findings=1000
        ).findings:
            found[test_of[finding.run_id]].add(finding.rule)
        wrong = [
            f"{test}: {found[test]}, not {t.expected}"
            for test, t in tapes.items()
            if found[test] != t.expected
        ]
        assert not wrong, "\n".join(wrong)


@pytest.fixture
def tape(tmp_path, verdicts, request):
    tape = Tape(tmp_path / "run.parquet")
    yield tape
    tape.recorder.close()
    if tape.expected is not None:
        verdicts[request.node.name] = tape
