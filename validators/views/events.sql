-- One row per event, duplicates counted once, from `raw_events`: the files' rows with the fields of the
-- standard, `valid` (the row satisfies the schema), `misfit` and `origin` (where the row lies).
--
-- `pos` orders a run's events. It follows `seq` within a source, and time between sources and where there is
-- no `seq`. Only its order has a meaning.
CREATE VIEW events AS
WITH once AS (
    SELECT * EXCLUDE (attributes, origin), arg_min_null(attributes, origin) AS attributes, min(origin) AS origin
    FROM (SELECT *, coalesce(TRY(json_normalize(attributes))::VARCHAR, attributes) AS normal FROM raw_events)
    GROUP BY ALL
),

-- A receiver may store a call again once it learns who made it, or that it failed: keep the fuller report.
from_spans AS (
    SELECT DISTINCT ON (run_id, trace_id, span_id, kind, name) * FROM once
    WHERE valid AND basis = 'imported' AND span_id IS NOT NULL AND seq IS NULL
    ORDER BY run_id, trace_id, span_id, kind, name, module IS NULL, status = 'ok', COLUMNS(* EXCLUDE (origin))
),

kept AS (
    FROM from_spans
    UNION ALL
    FROM once WHERE (valid AND basis = 'imported' AND span_id IS NOT NULL AND seq IS NULL) IS NOT TRUE
),

-- A clock that steps back must not reorder a numbered source.
clocked AS (
    SELECT
        * EXCLUDE (normal),
        CASE
            WHEN seq IS NULL THEN time
            ELSE max(time) OVER (PARTITION BY run_id, source ORDER BY seq NULLS LAST)
        END AS clock,
        CASE
            WHEN seq IS NOT NULL THEN 0
            WHEN kind = 'run_end' THEN 9
            ELSE coalesce(
                list_position(['run_start', 'workspace', 'input', 'candidate', 'selection', 'update'], kind::VARCHAR), 8
            )
        END AS stage
    FROM kept
)

SELECT
    * EXCLUDE (clock, stage),
    dense_rank() OVER (PARTITION BY run_id ORDER BY clock NULLS FIRST, stage, source NULLS FIRST, seq) - 1 AS pos
FROM clocked;
