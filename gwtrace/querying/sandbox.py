"""The second of two walls: a DuckDB of its own, which can reach one private folder and nothing else."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from gwtrace.engine.runner import Progress
from gwtrace.errors import TraceError
from gwtrace.querying import guard
from gwtrace.querying.catalog import AUDIT_VIEWS, Catalog, body, built_in_views, is_stored, needed
from gwtrace.querying.events import FIELD_LIST, IRREGULAR_RUNS, checked_rows
from gwtrace.querying.guard import Query
from gwtrace.querying.store import copy_rows, narrow_to, new_folder, scan, store
from gwtrace.reading.parts import blame
from gwtrace.reading.trace import Trace
from gwtrace.text import sql_literal

_SMALL_TRACE = 100_000


class Sandbox:
    """Answers queries over a whole trace. A view is computed when a query first names it."""

    def __init__(
        self,
        trace: Trace,
        *,
        live: bool = False,
        more_views: Catalog | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.trace = trace
        self.folder = new_folder(trace.scratch.resolve())
        self.progress = progress
        self._live = live
        self._catalog = {**built_in_views(), **(more_views or {})}
        self._made: set[str] = set()
        self.db = _connect(trace, self.folder, live)

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def parse(self, text: str) -> list[Query]:
        return guard.parse(self.db, text, {*self._catalog, *AUDIT_VIEWS})

    @contextmanager
    def answer(self, query: Query) -> Iterator[duckdb.DuckDBPyRelation]:
        """The query's rows, to be fetched inside the `with`."""
        self.prepare(query.views)
        with self.explaining():
            yield self.db.sql(self._listing() if query.lists_views else query.sql)

    def prepare(self, names: Iterable[str]) -> None:
        names = sorted(names)
        if "declared" in names and "declared" not in self._catalog:
            raise TraceError("the view declared needs a workspace report", "use gwtrace sql --report FILE")
        views = [
            view for view in needed(self._catalog, names, behind_stored=False) if view.name not in self._made
        ]
        if stored := [view for view in views if is_stored(view)]:
            queries = [body(view) for view in stored]
            scans = store(self.trace, queries, self.folder, self._live, self.progress)
            for view, rows in zip(stored, scans, strict=True):
                self.db.execute(f"CREATE VIEW {view.name} AS {rows}")
                self._made.add(view.name)
        for view in views:
            if view.name not in self._made:
                self.db.execute(self._events() if view.name == "events" else view.sql)
                self._made.add(view.name)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn DuckDB's errors into ours, and tell a wrong query from a damaged file."""
        try:
            yield
        except (duckdb.InterruptException, RuntimeError) as error:
            if "interrupted" not in str(error).lower():
                raise
            raise KeyboardInterrupt from None
        except duckdb.OutOfMemoryException:
            raise TraceError(
                "the query needs more memory or scratch space than gwtrace may use",
                "narrow it, or set GWTRACE_MEMORY to a larger size such as 4GB",
            ) from None
        except duckdb.Error as error:
            if not isinstance(error, duckdb.BinderException | duckdb.CatalogException | duckdb.DataError):
                files = [part.file for part in self.trace.parts]
                blame(self.trace.db, files, "FROM read_parquet({}, hive_partitioning = false)")
            cause, _, hint = str(error).split("\n\nLINE ")[0].strip().partition("\n")
            raise TraceError(cause, " ".join(hint.split()) or None) from None

    def _events(self) -> str:
        # The view's SQL is long, and planning it for each mention takes longer than reading a small trace.
        form = "TABLE" if self.trace.rows <= _SMALL_TRACE else "VIEW"
        return f"CREATE {form} events AS {self._event_rows()}"

    def _event_rows(self) -> str:
        raw = checked_rows(copy_rows(self.trace, self.folder))
        regular = f"SELECT {FIELD_LIST}, valid, seq AS pos FROM ({raw})"
        folder = new_folder(self.folder)
        [(irregular,)] = self.db.execute(f"""
            COPY (WITH raw_events AS ({raw}) FROM ({IRREGULAR_RUNS}))
            TO {sql_literal(str(folder / "runs.parquet"))} (FORMAT parquet)
        """).fetchall()
        if not irregular:
            return regular
        query = f"SELECT {FIELD_LIST}, valid, pos FROM events"
        rest = narrow_to(self.trace, f"run_id IN ({scan(folder)})")
        [merged] = store(rest, [query], self.folder, self._live, self.progress)
        return f"{regular} ANTI JOIN ({scan(folder)}) USING (run_id) UNION ALL {merged}"

    def _listing(self) -> str:
        rows = (
            f"({sql_literal(name)}, {sql_literal(_first_sentence(self._catalog[name].documentation))})"
            for name in AUDIT_VIEWS
            if name in self._catalog
        )
        return f"FROM (VALUES {', '.join(rows)}) AS views(name, holds)"


def _first_sentence(text: str) -> str:
    return " ".join(text.split()).replace(": ", ". ").split(". ")[0].removesuffix(".")


def _connect(trace: Trace, folder: Path, live: bool) -> duckdb.DuckDBPyConnection:
    [(memory,)] = trace.db.execute("SELECT current_setting('memory_limit')").fetchall()
    db = duckdb.connect(
        config={
            "threads": trace.threads,
            "memory_limit": memory,
            "temp_directory": str(folder / "spill"),
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "asof_loop_join_threshold": 0,
            # It would trust the statistics in the files' footers.
            "disabled_optimizers": "statistics_propagation",
        }
    )
    db.execute(f"""
        SET enable_progress_bar = false;
        SET TimeZone = 'UTC';
        SET VARIABLE live = {live};
        SET allowed_directories = [{sql_literal(str(folder))}];
        SET enable_external_access = false;
        SET lock_configuration = true;
    """)
    return db
