"""SQL that is the same for every batch, parsed once."""

from typing import Any

from duckdb import DuckDBPyConnection, Statement

_parsed: dict[str, Statement] = {}


def rerun(db: DuckDBPyConnection, sql: str) -> list[tuple[Any, ...]]:
    """The rows of one statement. `sql` is kept for good, so it must hold nothing from a trace."""
    if sql not in _parsed:
        [_parsed[sql]] = db.extract_statements(sql)
    return db.execute(_parsed[sql]).fetchall()
