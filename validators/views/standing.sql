-- One row per cycle and item that it relies on without adding it: a winner, or an input of a merge. The item is
-- `resident` if W held it at the selection.
--
-- Stored: yes
CREATE VIEW standing AS
WITH relied_on AS (
    SELECT run_id, workspace, cycle, item FROM entries WHERE selected AND added_pos IS NULL
    UNION
    SELECT run_id, workspace, cycle, input FROM merges
),

asked AS (
    SELECT run_id, workspace, cycle, item, decided_pos FROM relied_on JOIN decisions USING (run_id, workspace, cycle)
),

history AS (
    FROM changes SEMI JOIN asked USING (run_id, workspace, item)
)

SELECT asked.run_id, asked.workspace, cycle, asked.item, coalesce(holds, false) AS resident
FROM asked
ASOF LEFT JOIN history
    ON asked.run_id = history.run_id AND asked.workspace = history.workspace AND asked.item = history.item
    AND decided_pos > history.pos;
