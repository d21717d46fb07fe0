"""A journal becomes the same table, however it is cut into blocks and kinds."""

import subprocess
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from gwtrace.recording.values import line
from gwtrace.storage import parquet

TIME = datetime(2027, 1, 2, 3, 4, 5, 6, UTC)


def events(count):
    for seq in range(count):
        kind = ["candidate", "read", "memory_read", "memory_write", "made up"][seq * seq % 7 % 5]
        event = {"kind": kind, "run_id": "r\n", "time": TIME, "seq": seq}
        if seq % 11 == 0:
            event = dict(reversed(event.items()))
        # Fields that turn up late, and one that looks like a time.
        yield event | ({"inputs": [], "name": "2027-01-02"} if seq > count // 2 and seq % 3 else {})


def parsed(tmp_path, rows, tail=b""):
    (journal := tmp_path / "journal").write_bytes(b"".join(map(line, rows)) + tail)
    return pa.concat_tables([parquet.ARROW_SCHEMA.empty_table(), *parquet.journal_tables(journal)])


@pytest.mark.parametrize("tail", [b"", b'{"kind":"re', b'{"kind":"' + b"a" * 9000], ids=len)
@pytest.mark.parametrize(
    ("block", "few"), [(1, 0), (3000, 0), (3000, 3001), (1 << 20, 0), (1 << 20, 1 << 19)]
)
@pytest.mark.parametrize("count", [0, 1, 200])
def test_rows_keep_their_values_and_order(tmp_path, monkeypatch, count, block, few, tail):
    monkeypatch.setattr(parquet, "_BLOCK_BYTES", block)
    monkeypatch.setattr(parquet, "_FEW_BYTES", few)
    rows = list(events(count))
    assert parsed(tmp_path, rows, tail) == pa.Table.from_pylist(rows, parquet.ARROW_SCHEMA)


@pytest.mark.parametrize("length", [999_900, 999_999, 1_000_000, 5_000_000])
def test_long_lines_among_short_ones(tmp_path, length):
    rows = list(events(100))
    for row in rows[40:43]:
        row["content"] = ""
        row["content"] = "a" * (length + 1 - len(line(row)))
    assert parsed(tmp_path, rows) == pa.Table.from_pylist(rows, parquet.ARROW_SCHEMA)


@pytest.mark.parametrize("bad", [b"[1]\n", b"{\n", b'{"kind":"read","unheard_of":1}\n'])
def test_a_damaged_line_is_refused_and_not_dropped(tmp_path, bad):
    with pytest.raises(pa.ArrowInvalid):
        parsed(tmp_path, events(10_000), bad)


def test_publishing_does_not_look_for_pandas(tmp_path):
    program = f"""if True:
        import sys, gwtrace
        sys.addaudithook(lambda event, about: event == "import" and about[0] == "pandas" and print("pandas"))
        with gwtrace.record({str(tmp_path)!r}) as recorder, recorder.run("system") as run:
            for _ in range(10_000):
                run.goal("g")
    """
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout == b""


def test_times_are_utc_in_any_zone(tmp_path):
    before = datetime.now(UTC)
    program = f"import gwtrace; gwtrace.record({str(tmp_path)!r}).run('system')"
    subprocess.run(["env", "TZ=XXX-9", sys.executable, "-c", program], check=True)
    times = parquet.pq.read_table(tmp_path)["time"].to_pylist()
    assert before <= min(times) <= max(times) <= datetime.now(UTC)
