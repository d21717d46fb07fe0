"""Pieces of JSON Lines, each written as a Parquet part of typed rows."""

from contextlib import suppress
from pathlib import Path

import duckdb

from gwtrace.errors import TraceError
from gwtrace.events import FIELDS
from gwtrace.reading.columns import JSON_COLUMNS, json_table, select_list
from gwtrace.reading.files import TraceFile
from gwtrace.reading.json_lines import JsonLines, Piece
from gwtrace.reading.parts import Layout, Part
from gwtrace.reading.workers import side_by_side
from gwtrace.text import sql_literal


def stage(
    db: duckdb.DuckDBPyConnection, threads: int, lines: JsonLines, folder: Path, first_number: int
) -> list[Part]:
    """A part in `folder` for each piece, in order.

    A field costs time even where it is empty. So a piece is first tried with only the fields that others had.
    """
    usual: set[str] = set()
    copies = {piece: folder / f"piece-{number}.jsonl" for number, piece in enumerate(lines.pieces)}

    def work(own: duckdb.DuckDBPyConnection, piece: Piece) -> tuple[Layout, int]:
        copy = copies[piece]
        try:
            with copy.open("wb") as stream:
                stream.writelines(piece.blocks())
            if usual:
                with suppress(duckdb.InvalidInputException):
                    return _write(own, copy, frozenset(FIELDS) - usual)
            written = _write(own, copy, frozenset())
        except duckdb.InvalidInputException:
            lines.refuse_bad_line(piece)
            raise
        except OSError as error:
            raise TraceError(f"cannot copy {piece.file.name} to {folder}: {error.strerror}") from error
        finally:
            copy.unlink(missing_ok=True)
        if piece is not lines.pieces[-1]:
            usual.update(_filled(own, _staged(copy)))
        return written

    parts: list[Part] = []
    before = 0
    written = side_by_side(db, threads, work, lines.pieces)
    for copy, (layout, rows) in zip(copies.values(), written, strict=True):
        parts.append(Part(first_number + len(parts), _staged(copy), layout, rows, before))
        before += rows
    return parts


def _staged(piece: Path) -> TraceFile:
    return TraceFile(piece.with_suffix(".parquet"))


def _filled(db: duckdb.DuckDBPyConnection, file: TraceFile) -> list[str]:
    """The fields that have a value in some row."""
    counts = ", ".join(f'count("{field}")' for field in FIELDS)
    [filled] = db.execute(f"SELECT {counts} FROM {Layout((), staged=True).table([file.location])}").fetchall()
    return [field for field, count in zip(FIELDS, filled, strict=True) if count]


def _write(db: duckdb.DuckDBPyConnection, piece: Path, empty: frozenset[str]) -> tuple[Layout, int]:
    """Fails as a bad line does if one of the `empty` fields has a value."""
    columns = {field: column for field, column in JSON_COLUMNS.items() if field not in empty}
    source = json_table([str(piece)])
    if empty:
        surprises = " ".join(
            f"WHEN {JSON_COLUMNS[field][0]} IS NOT NULL THEN error('new')" for field in empty
        )
        source += f" WHERE CASE {surprises} ELSE true END"
    kept = ", ".join(f'"{field}"' for field in columns)
    [(rows,)] = db.execute(f"""
        COPY (SELECT {kept}, misfit FROM (SELECT {select_list(columns, filtered=False)} FROM {source}))
        TO {sql_literal(str(_staged(piece).path))}
        (FORMAT parquet, PRESERVE_ORDER true, ROW_GROUP_SIZE 16384, WRITE_BLOOM_FILTER false)
    """).fetchall()
    return Layout((), staged=True, empty=empty), rows
