-- One row per version that an update makes, with how many items it `holds`. That is known only if the version
-- is `whole`: it and every earlier one were made exactly once.
--
-- Stored: yes
CREATE VIEW versions AS
WITH steps AS (
    SELECT run_id, workspace, version, 1 AS updates, 0 AS growth, cycle, seq, pos FROM updates
    UNION ALL
    SELECT run_id, workspace, version, 0, holds::INTEGER - held::INTEGER, NULL, NULL, NULL FROM changes
),

per_version AS (
    SELECT
        run_id, workspace, version, sum(updates)::BIGINT AS updates, sum(growth)::BIGINT AS growth,
        max(cycle) AS cycle, max(seq) AS seq, max(pos) AS pos
    FROM steps GROUP BY run_id, workspace, version
)

SELECT
    * EXCLUDE (growth),
    lag(version, 1, 0) OVER so_far AS previous,
    (sum(growth) OVER so_far)::BIGINT AS holds,
    row_number() OVER so_far = version AND sum(updates) OVER so_far = version AS whole
FROM per_version
WINDOW so_far AS (PARTITION BY run_id, workspace ORDER BY version ROWS UNBOUNDED PRECEDING);
