"""Writing events as Parquet."""

import os
import shutil
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from gwtrace.errors import TraceError
from gwtrace.events import FIELDS
from gwtrace.storage.journal import sync_path
from gwtrace.storage.target import refuse_sealed

_ARROW_TYPES = {
    "string": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "array": pa.list_(pa.string()),
    "object": pa.string(),
    "time": pa.timestamp("us", "UTC"),
}
ARROW_SCHEMA = pa.schema([(name, _ARROW_TYPES[kind]) for name, kind in FIELDS.items()])

_BLOCK_BYTES = 1 << 19
_BLOCKS_PER_GROUP = 32
_LONGEST_ARROW_LINE = 1_000_000  # Arrow's JSON reader refuses a longer one.
_LABELS = ["run_id", "kind", "source", "basis", "module", "workspace", "name", "op", "function", "status"]


def journal_tables(journal: Path) -> Iterator[pa.Table]:
    """A journal's events, a row group at a time. A torn last line is an unfinished tail."""
    blocks = _blocks(journal)
    while group := list(islice(blocks, _BLOCKS_PER_GROUP)):
        yield _conform(pa.concat_tables(group, promote_options="default"), ARROW_SCHEMA)


def _blocks(journal: Path) -> Iterator[pa.Table]:
    """Parsing costs per column, so expect only the fields seen so far, until a block has another."""
    seen = pa.schema([])
    with journal.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline():
            if lines := memoryview(block)[: block.rfind(b"\n") + 1]:
                try:
                    table = _parse(lines, seen)
                except pa.ArrowInvalid:
                    table = _parse(lines, ARROW_SCHEMA)
                    seen = pa.schema(
                        [f for f in ARROW_SCHEMA if f in seen or table[f.name].null_count < len(table)]
                    )
                yield table


def _parse(lines: memoryview, schema: pa.Schema) -> pa.Table:
    if len(lines) > _LONGEST_ARROW_LINE:
        events = map(orjson.loads, bytes(lines).splitlines())
        rows = [event | {"time": datetime.fromisoformat(event["time"])} for event in events]
        return pa.Table.from_pylist(rows, ARROW_SCHEMA)
    return pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines)),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )


def write_atomically(path: Path, tables: Iterable[pa.Table], schema: pa.Schema = ARROW_SCHEMA) -> None:
    """Make `path` appear whole and on disk, or not at all. The caller alone may be writing it."""
    unfinished = path.with_name(f".{path.name}.tmp")
    try:
        with pq.ParquetWriter(
            unfinished, schema, use_dictionary=_LABELS, write_statistics=["run_id", "time"]
        ) as writer:
            for table in tables:
                writer.write_table(table)
        if path.exists():
            shutil.copymode(path, unfinished)
        sync_path(unfinished)
        refuse_sealed(path)  # A seal may have been made while this was being written.
        os.replace(unfinished, path)
        sync_path(path.parent)
    finally:
        unfinished.unlink(missing_ok=True)


def extend(path: Path, tables: Iterable[pa.Table]) -> None:
    """Add events to a file, keeping every row and column that it has."""
    if not path.exists() or not path.stat().st_size:
        return write_atomically(path, tables)
    with pq.ParquetFile(path) as old:
        if not {"run_id", "kind"} <= set(old.schema_arrow.names):
            raise TraceError(f"{path} is not a gwtrace trace")
        schema = pa.schema([*ARROW_SCHEMA, *(f for f in old.schema_arrow if f.name not in FIELDS)])
        kept = (pa.Table.from_batches([batch]) for batch in old.iter_batches(use_threads=False))
        write_atomically(path, (_conform(table, schema) for table in chain(kept, tables)), schema)


def _conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> pa.Array:
        if field.name not in table.column_names or table[field.name].null_count == len(table):
            return pa.nulls(len(table), field.type)
        values = table[field.name]
        return values if values.type == field.type else values.cast(field.type)

    return pa.Table.from_arrays([column(field) for field in schema], schema=schema)
