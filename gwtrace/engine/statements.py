"""SQL that is the same for every batch, parsed once."""

from typing import Any

from duckdb import DuckDBPyConnection, Statement

_parsed: dict[str, list[Statement]] = {}


def rerun(db: DuckDBPyConnection, sql: str) -> list[tuple[Any, ...]]:
    """The rows of the last statement. `sql` is kept for good, so it must hold nothing from a trace."""
    if sql not in _parsed:
        _parsed[sql] = db.extract_statements(sql)
    for statement in _parsed[sql]:
        db.execute(statement)
    return db.fetchall()
