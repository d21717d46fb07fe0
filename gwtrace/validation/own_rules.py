"""An auditor's own rules. They run in the sandbox, apart from the built-in ones, and see the whole trace."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gwtrace.engine.sql_files import SqlFile
from gwtrace.errors import TraceError
from gwtrace.querying.guard import Query
from gwtrace.querying.sandbox import Sandbox
from gwtrace.reading.trace import Trace
from gwtrace.validation.rules import OWN_GROUP, Rule
from gwtrace.validation.tally import Tally, tally

_FORM = "a rule is two queries: one counts its cases, and one gives a run_id and a message for each violation"
_COLUMNS = {
    "run_id": "VARCHAR",
    "message": "VARCHAR",
    "workspace": "VARCHAR",
    "source": "VARCHAR",
    "cycle": "BIGINT",
    "seq": "BIGINT",
    "items": "VARCHAR[]",
}


def tally_own(trace: Trace, files: Sequence[SqlFile], live: bool, limit: int) -> list[tuple[Rule, Tally]]:
    """Run each rule. One that cannot be run raises `TraceError`: it never counts as a pass."""
    with Sandbox(trace, live=live) as sandbox:
        parsed = []
        for file in files:
            with _blaming(file):
                if len(queries := sandbox.parse(file.text)) != 2:
                    raise TraceError(f"it needs 2 queries, and has {len(queries)}", _FORM)
            parsed.append(queries)
        sandbox.prepare(
            {"run_states", *(view for queries in parsed for query in queries for view in query.views)}
        )
        results = []
        for file, (cases, findings) in zip(files, parsed, strict=True):
            with _blaming(file):
                rule = Rule(file, OWN_GROUP, _cases(sandbox, cases), _findings(sandbox, findings))
                with sandbox.explaining():
                    total = Tally()
                    total.add(tally(sandbox.db, rule, limit), limit)
            results.append((rule, total))
        return results


def _cases(sandbox: Sandbox, query: Query) -> str:
    with sandbox.answer(query) as rows:
        match rows.limit(2).fetchall():
            case [(None,)]:
                return "SELECT 0"
            case [(int(cases),)] if cases >= 0 and not isinstance(cases, bool):
                return f"SELECT {cases}"
    raise TraceError("its first query must give one whole number", _FORM)


def _findings(sandbox: Sandbox, query: Query) -> str:
    with sandbox.answer(query) as rows:
        present = {column.lower() for column in rows.columns}
        if missing := [column for column in ("run_id", "message") if column not in present]:
            raise TraceError(f"its second query has no column {missing[0]}", _FORM)
        rows.to_view("own findings")
    if "items" in present:
        sandbox.prepare(["valid_events"])
    typed = ", ".join(f'"{name}"::{kind} AS "{name}"' for name, kind in _COLUMNS.items() if name in present)
    tidy = "coalesce(message, 'the rule gave no message') AS message"
    if "items" in present:
        tidy += ", CASE WHEN run_id IS NOT NULL THEN list_distinct(items) END AS items"
    return f'SELECT * REPLACE ({tidy}) FROM (SELECT {typed} FROM "own findings")'


@contextmanager
def _blaming(file: SqlFile) -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        if type(error) is not TraceError:
            raise
        raise TraceError(f"cannot run the rule {file.name}: {error}", error.help) from None
