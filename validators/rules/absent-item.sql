-- Fails when: an item is removed from, or read in, a version of W that does not hold it.
-- Why: the item reached W, or the reader, by a way that the trace does not show.
-- Cases: removals, and reads that list `items`, in versions whose content is known.
-- Fix: record the update that added the item, or the version that was really read.
-- Cannot fail without a row in: reads, removals
-- Listed: 11, under Integrity

WITH cases AS (
    SELECT run_id, workspace, version FROM updates WHERE len(removed) > 0
    UNION ALL
    SELECT run_id, workspace, version FROM valid_events WHERE kind = 'read' AND len(items) > 0
),

known AS (
    SELECT run_id, workspace, max(version) AS known_until FROM versions WHERE whole GROUP BY run_id, workspace
)

SELECT count(*)
FROM cases JOIN workspaces USING (run_id, workspace) LEFT JOIN known USING (run_id, workspace)
WHERE sees_updates AND version <= coalesce(known_until, 0);

WITH reads AS (
    SELECT run_id, workspace, cycle, source, seq, pos, module, version, unnest(items) AS item
    FROM valid_events
    WHERE kind = 'read' AND items IS NOT NULL
),

removals AS (
    FROM changes WHERE removes AND NOT held
),

history AS (
    FROM changes SEMI JOIN reads USING (run_id, workspace, item)
),

absent AS (
    SELECT reads.*, format('{} read', module) AS act, reads.version AS from_version
    FROM reads
    ASOF LEFT JOIN history
        ON reads.run_id = history.run_id AND reads.workspace = history.workspace AND reads.item = history.item
        AND reads.version >= history.version
    WHERE holds IS NOT TRUE

    UNION ALL

    SELECT run_id, workspace, cycle, source, seq, updates.pos, module, version, item, format('{} removed', module), version - 1
    FROM removals JOIN updates USING (run_id, workspace, version)
)

SELECT
    run_id, workspace, absent.cycle, source, absent.seq,
    format('{} "{}", which version {} of "{}" does not hold', act, min(item), from_version, workspace) AS message,
    list(DISTINCT item) AS items
FROM absent
JOIN workspaces USING (run_id, workspace)
LEFT JOIN versions USING (run_id, workspace, version)
WHERE sees_updates AND (whole OR version = 0)
GROUP BY run_id, workspace, absent.cycle, source, absent.seq, absent.pos, act, from_version;
