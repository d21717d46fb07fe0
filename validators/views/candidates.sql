-- One row per proposal: who made it, at what score, and whether it `won`.
--
-- `won` is null in an ungated workspace, and in a cycle that was never decided. The item is an `incumbent` if W
-- already held it at the selection, and otherwise a challenger.
--
-- Stored: yes
CREATE VIEW candidates AS
WITH proposals AS (
    SELECT
        run_id, workspace, cycle, module, item, event.score, event.eligible, digest, source, seq, time, pos, decided_pos,
        CASE WHEN gated AND decided THEN entries.selected END AS won,
        sees_updates
    FROM valid_events AS event
    JOIN decisions USING (run_id, workspace, cycle)
    LEFT JOIN entries USING (run_id, workspace, cycle, item)
    WHERE kind = 'candidate'
),

-- Nearly every item is proposed before W first holds it, and needs no look into the past.
history AS (
    SELECT run_id, workspace, item, pos, arg_max(holds, version) AS holds
    FROM changes
    JOIN (SELECT run_id, workspace, item, max(decided_pos) AS last_pos FROM proposals GROUP BY ALL) USING (run_id, workspace, item)
    WHERE pos < last_pos
    GROUP BY ALL
),

standings AS (
    SELECT asked.*, holds
    FROM (
        SELECT DISTINCT run_id, workspace, item, decided_pos FROM proposals SEMI JOIN history USING (run_id, workspace, item)
    ) AS asked
    ASOF JOIN history
        ON asked.run_id = history.run_id AND asked.workspace = history.workspace AND asked.item = history.item
        AND decided_pos > history.pos
)

SELECT
    system, run_id, workspace, cycle, module, item, score,
    coalesce(eligible, true) AS eligible,
    won,
    coalesce(holds, CASE WHEN sees_updates THEN false END) AS incumbent,
    digest, source, seq, time, pos, decided_pos
FROM proposals
JOIN runs USING (run_id)
LEFT JOIN standings USING (run_id, workspace, item, decided_pos);
