-- From each `version` and `pos` on, how many of W's items bear a mark.
--
-- Stored: yes
CREATE VIEW stock AS
WITH steps AS (
    SELECT run_id, workspace, mark, version, min(pos) AS pos, sum(holds::INTEGER - held::INTEGER) AS growth
    FROM changes JOIN marks USING (run_id, item)
    GROUP BY run_id, workspace, mark, version
)

SELECT
    run_id, workspace, mark, version, pos,
    (sum(growth) OVER (PARTITION BY run_id, workspace, mark ORDER BY version))::BIGINT AS bearers
FROM steps;
