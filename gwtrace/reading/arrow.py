"""A query's rows as Arrow, a little at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection


def record_batches(db: DuckDBPyConnection, query: str, rows_each: int) -> Iterator[pa.RecordBatch]:
    db.execute("SET TimeZone = 'UTC'; SET arrow_large_buffer_size = true")
    reader = db.sql(query).to_arrow_reader(rows_each)
    try:
        yield from reader
    except (OSError, pa.ArrowException):
        # Arrow wraps DuckDB's errors, and `open_trace` explains only those that are DuckDB's own.
        db.execute(f"SELECT max(hash(COLUMNS(*))) FROM ({query})").fetchall()
        raise


def dealt_by(column: str, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    """Each number in `column` with the rows that have it, less that column."""
    rows = rows.take(pc.sort_indices(rows[column]))
    start = 0
    for each in pc.value_counts(rows[column]).to_pylist():
        yield int(each["values"]), rows.slice(start, each["counts"]).drop_columns(column)
        start += each["counts"]
