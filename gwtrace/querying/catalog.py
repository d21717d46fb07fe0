"""The views that a query may name: the files in `validators/views/`, and those made from other files."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from gwtrace.engine.sql_files import SqlFile, code_of, sql_folder
from gwtrace.text import sql_literal
from gwtrace.validation.rules import built_in_rules

Catalog = Mapping[str, SqlFile]

AUDIT_VIEWS = (
    "events",
    "runs",
    "cycles",
    "candidates",
    "residency",
    "uses",
    "lineage",
    "findings",
    "declared",
)

_FINDINGS = """\
-- One row per finding of a built-in rule: all of them, where `validate` shows the first few.
--
-- Stored: yes
CREATE VIEW findings AS
SELECT system, run_id, rule, workspace, cycle, source, seq, message, list_sort(items) AS items
FROM (
{rules}
)
LEFT JOIN runs USING (run_id);
"""


@cache
def built_in_views() -> dict[str, SqlFile]:
    rules = "\n\nUNION ALL BY NAME\n\n".join(
        f"SELECT {sql_literal(rule.id)} AS rule, * FROM (\n{rule.findings.strip()}\n)"
        for rule in built_in_rules().values()
    )
    return sql_folder("views") | {"findings": SqlFile("findings", _FINDINGS.format(rules=rules))}


def is_stored(view: SqlFile) -> bool:
    return view.heading("Stored") == "yes"


def body(view: SqlFile) -> str:
    """The view's query, without the `CREATE` before it."""
    return re.sub(r"^CREATE VIEW \w+ AS\s*", "", view.sql).removesuffix(";")


def needed(catalog: Catalog, names: Iterable[str], *, behind_stored: bool) -> list[SqlFile]:
    """These views, each after those that it draws on. A stored view draws on none unless `behind_stored`."""
    ordered: dict[str, SqlFile] = {}
    seen = set()

    def visit(name: str) -> None:
        if name in catalog and name not in seen:
            seen.add(name)
            if behind_stored or not is_stored(catalog[name]):
                for word in re.findall(r"(?i)\b(?:from|join)\s+(\w+)", code_of(catalog[name].sql)):
                    visit(word)
            ordered[name] = catalog[name]

    for name in names:
        visit(name)
    return list(ordered.values())
