-- Fails when: a list names an item that the run never introduces.
-- Why: content of unknown origin could be a loser under another name.
-- Cases: events that name items, where the event that introduces one would have been seen. For `inputs` and
--   `items` that needs every kind that can introduce one, and for the other lists `candidate`.
-- Fix: introduce the item, as an `input` if it comes from outside.
-- Listed: 8, under Integrity

WITH seeing AS (
    SELECT
        run_id,
        sound_until,
        list_has_all(covers, ['input', 'memory_read', 'memory_write', 'tool_call', 'model_call', 'update']) AS sees_all
    FROM runs WHERE 'candidate' IN covers
)

SELECT count(*)
FROM valid_events JOIN seeing USING (run_id)
WHERE pos < sound_until AND (
    len(selected) > 0 OR len(suppressed) > 0 OR len(added) > 0 OR len(removed) > 0
    OR (sees_all AND (len(inputs) > 0 OR len(items) > 0))
);

-- Most items are touched or proposed, and so already looked up. Only runs with one left over are searched.
WITH doubtful AS (
    SELECT run_id FROM touched WHERE NOT introduced
    UNION
    SELECT run_id FROM entries WHERE NOT proposed AND (selected OR suppressed)
    UNION
    SELECT run_id FROM decisions WHERE NOT gated AND selections > 0
    UNION
    SELECT run_id FROM valid_events
    WHERE (kind <> 'selection' AND coalesce(selected, suppressed) IS NOT NULL)
        OR (kind <> 'update' AND coalesce(added, removed) IS NOT NULL)
),

seeing AS (
    SELECT
        run_id,
        sound_until,
        list_has_all(covers, ['input', 'memory_read', 'memory_write', 'tool_call', 'model_call', 'update']) AS sees_all
    FROM runs SEMI JOIN doubtful USING (run_id)
    WHERE 'candidate' IN covers
),

named AS (
    SELECT
        run_id, workspace, cycle, source, seq, pos, kind,
        unnest(list_concat(
            selected, suppressed, added, removed, CASE WHEN sees_all THEN list_concat(inputs, items) END
        )) AS item
    FROM valid_events JOIN seeing USING (run_id)
    WHERE pos < sound_until
)

SELECT
    run_id, workspace, cycle, source, seq,
    format('a {} names "{}", which the run never introduces', kind, min(item)) AS message,
    list(DISTINCT item) AS items
FROM named ANTI JOIN items USING (run_id, item)
GROUP BY run_id, workspace, cycle, source, seq, pos, kind;
