"""One batch in a connection of its own: its events, and the views over them."""

import re
from collections.abc import Iterable
from threading import Event

from duckdb import DuckDBPyConnection

from gwtrace.engine.batches import Batch
from gwtrace.engine.schema_check import valid_event
from gwtrace.engine.sql_files import SqlFile, sql_folder
from gwtrace.engine.statements import rerun
from gwtrace.events import FIELDS, KINDS
from gwtrace.reading.files import FilesChanged

LOADED = ("events", "valid_events", "sources")
"""The views that `load` makes."""
_ALL_VALID = "CREATE TEMP VIEW events AS SELECT *, true AS valid, NULL::BIGINT AS origin FROM valid_events"
_IRREGULAR = """
CREATE TEMP TABLE irregular AS
SELECT run_id FROM sources GROUP BY run_id HAVING count(*) > 1 OR sum(events) > sum(numbers)
"""


def fields_named(queries: Iterable[str]) -> list[str]:
    words = set(re.findall(r"\w+", re.sub(r"--.*|'[^']*'", "", "\n".join(queries))))
    return [field for field in FIELDS if field in words]


def create(db: DuckDBPyConnection, view: SqlFile) -> None:
    """A view that says `Stored: yes` is worth computing once for all who read it."""
    form = "TABLE" if view.heading("Stored") == "yes" else r"\1"
    rerun(db, re.sub(r"^CREATE (VIEW|MACRO)", f"CREATE OR REPLACE TEMP {form}", view.sql))


def load(db: DuckDBPyConnection, batch: Batch, fields: list[str], flawed: Event) -> None:
    """Make the views in `LOADED`, with these fields. A valid event's `origin` may be null.

    `flawed` is set once any batch of the trace has had an invalid event.
    """
    views = sql_folder("views")
    rows = _checked_rows(db, batch)
    # Most traces are valid throughout, and then the view that is read dozens of times is the table.
    table, columns = "valid_events", ", ".join(f'"{field}"' for field in fields)
    if not flawed.is_set() and _fill(db, table, columns, f"{rows} WHERE valid") == batch.rows:
        rerun(db, _ALL_VALID)
    else:
        flawed.set()
        rerun(db, "DROP TABLE IF EXISTS valid_events")
        table, columns = "events", f"{columns}, valid, origin"
        if _fill(db, table, columns, rows) != batch.rows:
            raise miscounted()
        create(db, views["valid_events"])
    create(db, views["sources"])

    # The view `events` drops duplicates and merges sources, which is costly. A run with one source and no
    # number twice needs neither, and its order is its `seq`. Only the other runs go through the view.
    if rerun(db, _IRREGULAR) != [(0,)]:
        general = views["events"].sql.removeprefix("CREATE VIEW events AS").rstrip(";")
        db.execute(f"""
            CREATE TEMP VIEW raw_events AS FROM {rows} SEMI JOIN irregular USING (run_id);
            DELETE FROM {table} WHERE run_id IN (FROM irregular);
            INSERT INTO {table} SELECT {columns}, pos FROM ({general});
        """)
        create(db, views["sources"])


def _fill(db: DuckDBPyConnection, table: str, columns: str, source: str) -> int:
    """Returns how many rows the new table has."""
    query = f"CREATE TEMP TABLE {table} AS SELECT {columns}, seq AS pos FROM {source}"
    [(loaded,)] = db.execute(query).fetchall()
    return int(loaded)


def _checked_rows(db: DuckDBPyConnection, batch: Batch) -> str:
    """A subquery for the batch's rows alone, each with whether it is `valid`."""
    # As enums, these names still read as text, but are joined and compared as small integers.
    db.execute(f"""
        CREATE TEMP TABLE names(id, name) AS {batch.names};
        CREATE TEMP TYPE batch_run AS ENUM (SELECT DISTINCT id FROM names WHERE id IS NOT NULL);
        CREATE TEMP TYPE batch_workspace AS ENUM (
            SELECT DISTINCT name FROM names WHERE name IS NOT NULL ORDER BY name
        );
        CREATE TEMP TYPE event_kind AS ENUM {KINDS};
    """)
    # A cast that cannot fail is made once for each entry of a Parquet dictionary, and not for each row.
    return f"""(
        SELECT * EXCLUDE (run) REPLACE (run AS run_id), {valid_event()} AS valid
        FROM (
            SELECT run, rows.* REPLACE (
                TRY_CAST(kind AS event_kind) AS kind, TRY_CAST(workspace AS batch_workspace) AS workspace
            )
            FROM ({batch.source}) AS rows
            JOIN (SELECT DISTINCT id, nullif(id, '')::batch_run AS run FROM names)
                ON run_id IS NOT DISTINCT FROM id
        )
    )"""


def miscounted() -> FilesChanged:
    return FilesChanged(
        "the trace's Parquet footers do not agree with its rows",
        "a file is damaged, or was changed while it was being read",
    )
