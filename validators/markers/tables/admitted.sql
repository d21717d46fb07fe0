-- One row per item that ever reached W, itself or as an input of a merge.
SELECT run_id, item, min(pos) AS first_pos, max(pos) AS last_pos, min(carried_from) AS carried_from
FROM (
    SELECT run_id, item, pos, carried_from FROM stays
    UNION ALL
    SELECT run_id, input, pos, carried_from FROM merges JOIN stays USING (run_id, cycle, item)
)
GROUP BY run_id, item;
