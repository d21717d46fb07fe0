-- One row per item that is used, added or removed: who first made it and how, and when it reached W.
WITH makers AS (
    SELECT
        run_id, item, arg_min(kind, pos) AS made_as, arg_min_null(module, pos) AS maker,
        arg_min_null(kind = 'input' AND name = 'reminder', pos) AS reminder
    FROM valid_events SEMI JOIN touched USING (run_id, item) WHERE item IS NOT NULL GROUP BY run_id, item
)

SELECT run_id, item, made_as, maker, reminder, first_pos, carried_from
FROM touched LEFT JOIN makers USING (run_id, item) LEFT JOIN admitted USING (run_id, item);
