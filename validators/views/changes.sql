-- One row per item that a version adds or removes, with whether W `held` it before and `holds` it after.
-- W is a set, and an update removes before it adds.
--
-- Stored: yes
CREATE VIEW changes AS
WITH listed AS (
    SELECT run_id, workspace, version, pos, unnest(added) AS item, true AS adds FROM updates
    UNION ALL
    SELECT run_id, workspace, version, pos, unnest(removed), false FROM updates
),

per_version AS (
    SELECT run_id, workspace, item, version, min(pos) AS pos, bool_or(adds) AS holds, NOT bool_and(adds) AS removes
    FROM listed GROUP BY run_id, workspace, item, version
)

SELECT *, lag(holds, 1, false) OVER (PARTITION BY run_id, workspace, item ORDER BY version) AS held
FROM per_version;
