"""A large trace is read in pieces, and nothing shows where they were cut."""

import codecs
from itertools import pairwise
from random import Random

import pyarrow.parquet as pq
import pytest
from rules.random_runs import lawful_run, numbered
from traces import failing, write_lines, write_parquet

import gwtrace
from gwtrace.engine import batches, regrouping
from gwtrace.events import FIELDS
from gwtrace.reading import json_lines, trace


@pytest.fixture
def events():
    """Late in the trace, fields that were empty until then get values, of which three break the schema."""
    random = Random(1)
    events = [event for n in range(40) for event in numbered(lawful_run(random), f"r{n}")]
    events[-400]["trace_id"] = "not hex"
    events[-300]["content"] = "text"
    events[-200]["duration_ns"] = -1
    events[-100]["attributes"] = "[]"
    return events


def cut_lines(monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK", 5_000)
    monkeypatch.setattr(json_lines, "_PIECE", 15_000)


def every_row(path):
    return gwtrace.sql(path, f"SELECT {', '.join(FIELDS)} FROM events ORDER BY ALL")


def test_json_lines_in_pieces(events, tmp_path, monkeypatch):
    events[-50]["task"] = 7
    events[20]["seq"] = events[353]["seq"] = events[373]["seq"] = -1
    cuts = [0, 20, 333, 353, 373, len(events)]
    for number, (start, end) in enumerate(pairwise(cuts)):
        path = write_lines(tmp_path / f"{number}.jsonl", events[start:end])
        if number % 2:
            path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().rstrip())
    whole, rows = gwtrace.validate(tmp_path), every_row(tmp_path)
    assert whole.rule("schema").violations == 7
    cut_lines(monkeypatch)
    with trace.open_trace([tmp_path]) as opened:
        assert sum("trace_id" in part.layout.empty for part in opened.parts) > 2
    assert gwtrace.validate(tmp_path) == whole
    assert every_row(tmp_path) == rows


def test_the_first_bad_line_is_named_whatever_its_piece(events, tmp_path, monkeypatch):
    path = write_lines(tmp_path / "a.jsonl", events)
    lines = path.read_bytes().splitlines()
    lines[10] += b"\n"
    lines[700] = lines[-1] = b"oops"
    path.write_bytes(b"\n".join([*lines, b""]))
    cut_lines(monkeypatch)
    with pytest.raises(gwtrace.TraceError, match=r"a\.jsonl, line 702 is not valid JSON"):
        gwtrace.validate(path)


@pytest.mark.parametrize(
    "line, end, fault",
    [
        (b'{"content": "%s"}' % (b"x" * 30_000), b"\n", "line 701 is longer than the limit"),
        (b'{"content": "%s' % (b"x" * 9_000), None, "is truncated: line 701 is not valid JSON"),
    ],
    ids=["overlong", "torn"],
)
def test_a_faulty_line_is_found_among_those_passed_over(events, tmp_path, monkeypatch, line, end, fault):
    path = write_lines(tmp_path / "a.jsonl", events)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:700], line, *([end, *lines[700:]] if end else [])]))
    cut_lines(monkeypatch)
    monkeypatch.setattr(json_lines, "LINE_LIMIT", 20_000)
    with pytest.raises(gwtrace.TraceError, match=fault):
        gwtrace.validate(path)
    if not end:
        assert gwtrace.validate(path, live=True).events == 700


def test_a_file_that_shrinks_under_the_reader_is_read_again(events, tmp_path, monkeypatch):
    path, stage = write_lines(tmp_path / "a.jsonl", events), trace.stage

    def shrinking(*arguments):
        write_lines(path, events[:500])
        return stage(*arguments)

    cut_lines(monkeypatch)
    monkeypatch.setattr(trace, "stage", shrinking)
    assert gwtrace.validate(path).events == 500


def scatter_widely(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 400)
    monkeypatch.setattr(batches, "_MOST_PASSES", 0)
    monkeypatch.setattr(regrouping, "_ROWS_AT_ONCE", 80)
    monkeypatch.setattr(regrouping, "_BYTES_AT_ONCE", 1)


def test_regrouped_rows_keep_every_field(events, tmp_path, monkeypatch):
    Random(2).shuffle(events)
    path = write_parquet(tmp_path / "a.parquet", events)
    whole = gwtrace.validate(path)
    assert failing(whole) >= {"schema"}
    scatter_widely(monkeypatch)
    assert gwtrace.validate(path) == whole


def test_damage_met_while_regrouping_is_explained(events, tmp_path, monkeypatch):
    path = write_parquet(tmp_path / "a.parquet", events)
    chunk = pq.read_metadata(path).row_group(0).column(list(FIELDS).index("seq"))
    data = bytearray(path.read_bytes())
    data[chunk.data_page_offset : chunk.data_page_offset + 20] = b"\xff" * 20
    path.write_bytes(data)
    scatter_widely(monkeypatch)
    with pytest.raises(gwtrace.TraceError, match=r"a\.parquet is damaged"):
        gwtrace.validate(path)
