"""Cutting a trace into batches of whole runs, so that memory does not grow with the trace."""

import glob
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil

from gwtrace.events import FIELDS
from gwtrace.reading.columns import SQL_TYPES
from gwtrace.reading.parts import ROW_BITS, Part, select_parts
from gwtrace.reading.trace import Trace
from gwtrace.text import sql_literal

BATCH_ROWS = 430_000
_RUN_WEIGHT = 6
"""A run's own rows in the views take about as much memory as this many events."""
_SMALL_PART = 50_000
_MOST_PASSES = 3

# Safe without TRY: if a false footer hides a row from a batch, its count is short and the job stops.
_read = partial(select_parts, filtered=False)


@dataclass(frozen=True)
class Batch:
    rows: int
    source: str
    """A query for typed rows: all of the batch's, and perhaps others."""
    names: str
    """A query for the `run_id` and `workspace` pairs in the batch. Either may be null."""


def plan(trace: Trace) -> list[Batch]:
    """Runs that lie together share a batch, which reads only that stretch of the files."""
    rows = _read(trace.parts)
    if trace.rows <= BATCH_ROWS:
        return [Batch(trace.rows, rows, f"SELECT DISTINCT run_id, workspace FROM ({rows})")]
    [(weight,)] = trace.db.execute(f"""
        CREATE OR REPLACE TABLE stretches AS
        SELECT run_id, workspace, origin >> {ROW_BITS} AS part,
               count(*) AS size, min(origin) AS first, max(origin) AS last
        FROM ({rows}) GROUP BY ALL;

        SELECT sum(size) + {_RUN_WEIGHT} * count(DISTINCT run_id) FROM stretches
    """).fetchall()
    # Equal batches, and as many for each worker, so that none is left to finish alone.
    each = ceil(weight / (ceil(weight / (BATCH_ROWS * trace.threads)) * trace.threads))
    trace.db.execute(f"""
        CREATE OR REPLACE TABLE batch_of AS
        SELECT
            run_id,
            list(DISTINCT workspace) AS workspaces,
            (sum(sum(size) + {_RUN_WEIGHT}) OVER (ORDER BY min(first)) - 1)::BIGINT // {each} AS batch
        FROM stretches GROUP BY run_id ORDER BY batch;
    """)
    sizes: dict[int, int] = defaultdict(int)
    stretches = defaultdict(list)
    to_read = 0
    for batch, number, size, first, last in trace.db.execute(f"""
        SELECT batch, part, sum(size), min(first) - (part << {ROW_BITS}), max(last) - (part << {ROW_BITS})
        FROM stretches JOIN batch_of ON stretches.run_id IS NOT DISTINCT FROM batch_of.run_id
        GROUP BY batch, part ORDER BY batch, part
    """).fetchall():
        part = trace.parts[number]
        whole = part.rows <= max(_SMALL_PART, last - first + 1)
        sizes[batch] += size
        stretches[batch].append((part, None if whole else (first, last)))
        to_read += part.rows if whole else last - first + 1
    trace.db.execute("DROP TABLE stretches")

    if to_read > _MOST_PASSES * trace.rows:
        sources = _regroup(trace, list(sizes))
    else:
        sources = {}
        for batch, pieces in stretches.items():
            queries = [_read([part], rows) for part, rows in pieces if rows]
            queries.append(_read([part for part, rows in pieces if not rows]))
            sources[batch] = " UNION ALL ".join(filter(None, queries))
    names = "SELECT run_id, unnest(workspaces) AS workspace FROM batch_of WHERE batch = {}"
    return [Batch(size, sources[batch], names.format(batch)) for batch, size in sizes.items()]


def _regroup(trace: Trace, batches: list[int]) -> dict[int, str]:
    """Runs are scattered, so write the rows once more, with a folder for each batch."""
    folder = trace.scratch / "batches"
    shutil.rmtree(folder, ignore_errors=True)
    # Partitioning costs for each column, filled or not, and a trace leaves many empty.
    counts = ", ".join(f'count("{field}")' for field in FIELDS)
    [filled] = trace.db.execute(f"SELECT {counts} FROM ({select_parts(trace.parts)})").fetchall()
    kept = {field: f'"{field}"' for field, count in zip(FIELDS, filled, strict=True) if count}
    columns = [kept.get(field) or f'NULL::{SQL_TYPES[kind]} AS "{field}"' for field, kind in FIELDS.items()]
    for chunk in _chunks(trace.parts):
        trace.db.execute(f"""
            COPY (
                SELECT {", ".join(f"rows.{each}" for each in [*kept.values(), "misfit", "origin"])}, batch
                FROM ({chunk}) AS rows
                JOIN batch_of ON rows.run_id IS NOT DISTINCT FROM batch_of.run_id
            ) TO {sql_literal(str(folder))} (FORMAT parquet, PARTITION_BY (batch), APPEND)
        """)
    files = {batch: sql_literal(f"{glob.escape(str(folder))}/batch={batch}/*.parquet") for batch in batches}
    select = f"SELECT {', '.join(columns)}, misfit, origin"
    return {n: f"{select} FROM read_parquet({each}, hive_partitioning = false)" for n, each in files.items()}


def _chunks(parts: list[Part]) -> Iterator[str]:
    """Queries that together give every row. DuckDB sorts what it partitions, so each must fit in memory."""
    size = BATCH_ROWS // 2
    small: list[Part] = []
    held = 0
    for part in parts:
        if part.rows > size:
            yield from (_read([part], (first, first + size - 1)) for first in range(0, part.rows, size))
            continue
        if held + part.rows > size:
            yield _read(small)
            small, held = [], 0
        small.append(part)
        held += part.rows
    if small:
        yield _read(small)
