"""The view `declared`: a workspace report's claims, as `assess` judges them."""

from typing import TYPE_CHECKING

from gwtrace.engine.sql_files import SqlFile
from gwtrace.text import sql_literal

if TYPE_CHECKING:
    from gwtrace.assessment.result import Assessment

_VIEW = """\
-- One row per claim of the workspace report: what was declared, what the trace shows, and whether they agree.
--
-- gwtrace judged these rows when it read the report. `run_id` and `cycle` point to a contradiction.
CREATE VIEW declared AS
SELECT COLUMNS(* EXCLUDE (cycle))::VARCHAR, cycle::BIGINT AS cycle
FROM (VALUES
    {rows}
) AS claims(system, system_version, claim, status, declared, observed, marker, run_id, cycle)
WHERE claim IS NOT NULL;
"""


def declared_view(assessment: "Assessment") -> SqlFile:
    rows: list[tuple[object, ...]] = [
        (card.name, card.version, c.id, c.status, c.declared, c.observed, c.marker, c.run_id, c.cycle)
        for card in assessment.systems
        for c in card.claims
    ]
    values = (
        ", ".join("NULL" if value is None else sql_literal(str(value)) for value in row)
        for row in rows or [(None,) * 9]
    )
    return SqlFile("declared", _VIEW.format(rows=",\n    ".join(f"({row})" for row in values)))
