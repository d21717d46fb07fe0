-- One row per cycle and mark that is barred in it: a loser bears it, and no winner, no resident and nothing
-- that an exempt update adds in that cycle. Only where the winners and residents are known.
--
-- Stored: yes
CREATE VIEW barred AS
WITH bearers AS (
    SELECT run_id, workspace, cycle, mark, item, lost, selected AS admitted FROM entries JOIN marks USING (run_id, item)
    UNION ALL
    SELECT run_id, workspace, cycle, mark, item, false, true
    FROM (SELECT run_id, workspace, cycle, unnest(added) AS item FROM updates WHERE exempt)
    JOIN marks USING (run_id, item)
),

only_losers AS (
    SELECT run_id, workspace, cycle, mark, min(item) FILTER (lost) AS loser
    FROM bearers GROUP BY run_id, workspace, cycle, mark
    HAVING bool_or(lost) AND NOT bool_or(admitted)
),

asked AS (
    SELECT only_losers.*, decided_pos, selection_pos, selection_source, selector, sound_until
    FROM only_losers JOIN decisions USING (run_id, workspace, cycle)
    WHERE decided AND sees_updates AND decided_pos < sound_until
)

SELECT asked.*
FROM asked
ASOF LEFT JOIN stock
    ON asked.run_id = stock.run_id AND asked.workspace = stock.workspace AND asked.mark = stock.mark
    AND decided_pos > stock.pos
WHERE coalesce(bearers, 0) = 0;
