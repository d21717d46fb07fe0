"""Many pieces of work on one DuckDB, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from duckdb import DuckDBPyConnection

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(
    db: DuckDBPyConnection, threads: int, work: Callable[[DuckDBPyConnection, T], R], pieces: Sequence[T]
) -> list[R]:
    """Do each piece on a connection of its own. The results are in order, and so is the first error."""

    def alone(piece: T) -> R:
        with db.cursor() as own:
            return work(own.execute("SET enable_progress_bar = false"), piece)

    if len(pieces) == 1:
        return [alone(pieces[0])]
    # DuckDB's own threads would only split and merge each piece's work.
    db.execute("SET threads = 1")
    with ThreadPoolExecutor(threads, "gwtrace") as pool:
        results = list(pool.map(alone, pieces))
    db.execute(f"SET threads = {threads}")
    return results
