"""Loading each batch, building the views over it, and handing it to a job."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from gwtrace.engine.batches import Batch, plan
from gwtrace.engine.choice import AnyTrace
from gwtrace.engine.schema_check import valid_event
from gwtrace.engine.sql_files import SqlFile, sql_folder, views_for
from gwtrace.events import FIELDS, KINDS
from gwtrace.reading.files import FilesChanged
from gwtrace.reading.trace import Trace

_REPORT_SECONDS = 0.25

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Called with the rows done so far and the rows in all."""


def each_batch(
    trace: AnyTrace,
    queries: Sequence[str],
    job: Callable[[DuckDBPyConnection], T],
    progress: Progress | None = None,
    *,
    live: bool = False,
    all_fields: bool = False,
    planner: Callable[[Trace], list[Batch]] = plan,
) -> Iterator[T]:
    """Run `job` on each batch of runs, on several threads, and yield its results in a fixed order.

    The job's connection has `events` and the views that `queries` draw on. Of the fields, `events` has
    those that any of this SQL names, unless `all_fields`.
    """
    if not isinstance(trace, Trace):
        yield from trace.each_batch(queries, job, progress, live=live, all_fields=all_fields)
        return
    views = [view for view in views_for(["FROM sources", *queries]) if view.name != "events"]
    words = set(re.findall(r"\w+", _unquoted("\n".join([*queries, *(view.sql for view in views)]))))
    fields = [field for field in FIELDS if all_fields or field in words]
    if progress:
        progress(0, trace.rows)
    batches = planner(trace)
    if sum(batch.rows for batch in batches) != trace.rows:
        raise _miscounted()

    # A batch's share of its rows that is done: a very long run is one batch, and must still show progress.
    shares = [0.0] * len(batches)
    busy: set[DuckDBPyConnection] = set()

    def work(number: int) -> T:
        with trace.db.cursor() as db:
            busy.add(db)
            db.execute(f"SET enable_progress_bar = false; SET VARIABLE live = {live}")
            _load(db, batches[number], fields)
            for step, view in enumerate(views):
                shares[number] = 0.3 + 0.5 * step / len(views)
                if view.name != "sources":
                    _create(db, view)
            result = job(db)
            shares[number] = 1
            busy.remove(db)
            return result

    # With batches enough for every worker, DuckDB's own threads would only split and merge their work.
    alone = len(batches) >= trace.threads
    if alone:
        trace.db.execute("SET threads = 1")
    pool = ThreadPoolExecutor(trace.threads, "gwtrace")
    try:
        pending = deque(pool.submit(work, number) for number in range(len(batches)))
        while pending:
            finished = wait([pending[0]], _REPORT_SECONDS).done
            if progress:
                progress(
                    int(sum(b.rows * share for b, share in zip(batches, shares, strict=True))), trace.rows
                )
            if finished:
                yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for db in busy.copy():
            with suppress(duckdb.Error):
                db.interrupt()
        pool.shutdown()
        if alone:
            trace.db.execute(f"SET threads = {trace.threads}")


def _unquoted(sql: str) -> str:
    return re.sub(r"--.*|'[^']*'", "", sql)


def _create(db: DuckDBPyConnection, view: SqlFile) -> None:
    """A view that says `Stored: yes` is worth computing once for all who read it."""
    form = "TABLE" if view.heading("Stored") == "yes" else r"\1"
    db.execute(re.sub(r"^CREATE (VIEW|MACRO)", f"CREATE OR REPLACE TEMP {form}", view.sql))


def _load(db: DuckDBPyConnection, batch: Batch, fields: list[str]) -> None:
    """Make `events` and `sources`.

    The view `events` drops duplicates and merges sources, which is costly. A run with one source and no
    number twice needs neither, and its order is its `seq`. Only the other runs go through the view.
    """
    views = sql_folder("views")
    columns = ", ".join(f'"{field}"' for field in fields)
    # As enums, these names still read as text, but are joined and compared as small integers.
    db.execute(f"""
        CREATE TEMP TABLE names(id, name) AS {batch.names};
        CREATE TEMP TYPE batch_run AS ENUM (SELECT DISTINCT id FROM names WHERE id IS NOT NULL);
        CREATE TEMP TYPE batch_workspace AS ENUM (
            SELECT DISTINCT name FROM names WHERE name IS NOT NULL ORDER BY name
        );
        CREATE TEMP TYPE event_kind AS ENUM {KINDS};
        CREATE TEMP VIEW checked_rows AS
        SELECT * EXCLUDE (run) REPLACE (run AS run_id), {valid_event()} AS valid
        FROM (
            SELECT run, rows.* REPLACE (
                TRY_CAST(kind AS event_kind) AS kind, workspace::batch_workspace AS workspace
            )
            FROM ({batch.source}) AS rows
            JOIN (SELECT DISTINCT id, nullif(id, '')::batch_run AS run FROM names)
                ON run_id IS NOT DISTINCT FROM id
        )
    """)
    [(loaded,)] = db.execute(
        f"CREATE TEMP TABLE events AS SELECT {columns}, valid, origin, seq AS pos FROM checked_rows"
    ).fetchall()
    if loaded != batch.rows:
        raise _miscounted()
    _create(db, views["sources"])
    [(irregular,)] = db.execute("""
        CREATE TEMP TABLE irregular AS
        SELECT run_id FROM sources GROUP BY run_id
        HAVING count(*) > 1 OR sum(events) > sum(numbers)
    """).fetchall()
    if irregular:
        general = views["events"].sql.removeprefix("CREATE VIEW events AS").rstrip(";")
        db.execute(f"""
            CREATE TEMP VIEW raw_events AS FROM checked_rows SEMI JOIN irregular USING (run_id);
            DELETE FROM events WHERE run_id IN (FROM irregular);
            INSERT INTO events SELECT {columns}, valid, origin, pos FROM ({general});
        """)
        _create(db, views["sources"])


def _miscounted() -> FilesChanged:
    return FilesChanged(
        "the trace's Parquet footers do not agree with its rows",
        "a file is damaged, or was changed while it was being read",
    )
