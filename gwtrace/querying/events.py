"""The view `events` over a whole trace, as SQL that the sandbox and an export share.

Dropping duplicates and merging sources is costly. A run with one source and no number twice needs
neither, so its rows are read where they lie, and only the columns that a query asks for.
"""

from gwtrace.engine.schema_check import valid_event
from gwtrace.events import FIELDS, KINDS

FIELD_LIST = ", ".join(f'"{field}"' for field in FIELDS)


def checked_rows(rows: str) -> str:
    """`raw_events`, from a query for typed rows."""
    return f"""\
SELECT *, {valid_event()} AS valid
FROM (
    SELECT * REPLACE (nullif(run_id, '') AS run_id, CASE WHEN kind IN {KINDS} THEN kind END AS kind)
    FROM ({rows})
)"""


IRREGULAR_RUNS = """\
WITH stretches AS (
    SELECT
        run_id,
        count(*) AS events,
        bit_count(bit_or(CASE WHEN seq >= 0 THEN 1::UBIGINT << (seq & 63)::UBIGINT END)) AS numbers,
        bool_or(len(sources) > 0) AS lists_others,
        source
    FROM raw_events GROUP BY run_id, source, seq >> 6
)

SELECT run_id FROM stretches WHERE run_id IS NOT NULL GROUP BY run_id
HAVING bool_or(events > coalesce(numbers, 0) OR lists_others) OR min(source) <> max(source)
    OR count(source) NOT IN (0, count(*))"""
"""The runs that need the work. Numbers are counted exactly, as the bits of one word for each 64."""
