"""Reading while recorders write."""

import subprocess
import sys

import pytest
from traces import failing, read_events, record_example, write_lines

import gwtrace

WRITER = """
import sys, time, gwtrace
print(flush=True)
while True:
    with gwtrace.record(sys.argv[1], roll_bytes=6000) as recorder:
        for _ in range(5):
            with recorder.run("service") as run:
                for _ in range(20):
                    run.goal("serve")
                    time.sleep(0.0005)
"""


@pytest.mark.parametrize("target", ["run.parquet", "parts"])
def test_no_event_is_missed_while_it_moves_to_parquet(target, tmp_path):
    path = record_example(tmp_path / target)
    with subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            results = [gwtrace.validate(path, live=True) for _ in range(6)]
        finally:
            writer.kill()
    assert [result.findings for result in results] == [[]] * 6
    counts = [result.events for result in results]
    assert counts == sorted(counts)
    assert counts[-1] > counts[0]


@pytest.mark.parametrize("pattern", ["run.parquet", "*.parquet", "."])
def test_a_journal_is_read_before_its_file_exists(pattern, tmp_path):
    with gwtrace.record(tmp_path / "run.parquet") as recorder, recorder.run("system"):
        [journal] = tmp_path.iterdir()
        assert gwtrace.validate(tmp_path / pattern, live=True).ok
        assert failing(gwtrace.validate(tmp_path / pattern)) == {"missing-end"}
    assert not journal.exists()


def test_a_torn_tail_is_unfinished_only_in_a_journal_or_when_live(tmp_path):
    text = write_lines(tmp_path / "a.jsonl", read_events(record_example(tmp_path / "a.parquet"))).read_bytes()
    for name in ("a.jsonl", "a.journal"):
        (tmp_path / name).write_bytes(text[:-9])
    assert gwtrace.validate(tmp_path / "a.jsonl", live=True).events == 8
    assert failing(gwtrace.validate(tmp_path / "a.journal")) == {"missing-end"}
