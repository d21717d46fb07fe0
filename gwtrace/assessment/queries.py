"""The SQL in `validators/markers/`: a file for each check and exclusion, and the tables that they share."""

import re
from collections.abc import Iterable
from functools import cache

from gwtrace.engine.sql_files import SqlFile, code_of, sql_folder
from gwtrace.validation.rules import Rule, built_in_rules

MARKERS = {
    "M1": "global availability",
    "M2": "concurrency",
    "M3": "selection",
    "M4": "limited capacity",
    "M5": "persistence",
    "M6": "goal modulation",
}
# `runs.completeness` already tells what these would.
_ABOUT_LOSS = {"schema", "seq-gap", "seq-conflict", "missing-start", "missing-end"}
_BREACHES = "-- One row per finding of a rule. It is put together from the rules' own files."


def marker_files() -> dict[str, SqlFile]:
    return sql_folder("markers")


def is_check(id: str) -> bool:
    """Checks have Roman numerals, and exclusions letters."""
    return id.partition(".")[2].startswith("i")


def breaches(rules: Iterable[Rule]) -> SqlFile:
    findings = [
        f"UNION ALL BY NAME SELECT '{rule.id}' AS rule, COLUMNS('^(run_id|workspace|cycle)$') FROM (\n"
        f"{rule.findings.strip()}\n)"
        for rule in rules
        if rule.id not in _ABOUT_LOSS
    ]
    none = "SELECT '' AS rule, run_id, workspace, cycle FROM valid_events WHERE false"
    return SqlFile("breaches", "\n".join([_BREACHES, none, *findings]) + ";")


@cache
def tables() -> dict[str, SqlFile]:
    return sql_folder("markers/tables") | {"breaches": breaches(built_in_rules().values())}


def body(file: SqlFile) -> str:
    return file.sql.removesuffix(";")


def tables_for(queries: Iterable[str]) -> list[SqlFile]:
    """The tables that `queries` draw on, each after those that it draws on."""
    ordered: dict[str, SqlFile] = {}

    def visit(sql: str) -> None:
        code = code_of(sql)
        own = set(re.findall(r"(\w+) AS \(", code))
        for name in re.findall(r"\b(?:FROM|JOIN)\s+(\w+)", code):
            if name in tables() and name not in own and name not in ordered:
                if name != "breaches":
                    visit(tables()[name].sql)
                ordered[name] = tables()[name]

    for query in queries:
        visit(query)
    return list(ordered.values())


def all_queries() -> dict[str, str]:
    files = {id: file for id, file in marker_files().items() if file.sql} | tables()
    return {name: file.text for name, file in files.items()}


def standalone(name: str) -> str:
    """A check's or a table's SQL as one statement over the standard views, for `gwtrace sql`."""
    file = (marker_files() | tables())[name]
    query = body(file) if name in marker_files() else f"FROM {name}"
    query = query or f"FROM {file.heading('Facts').partition(',')[0]}"
    steps = ",\n\n".join(f"{table.name} AS (\n{body(table)}\n)" for table in tables_for([query]))
    return f"WITH {steps}\n\nFROM (\n{query}\n)"
