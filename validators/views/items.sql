-- One row per item that a run introduces. An item with two digests has a `conflict`, and no digest.
--
-- Stored: yes
CREATE VIEW items AS
WITH introductions AS (
    SELECT run_id, item, digest FROM valid_events WHERE item IS NOT NULL
    UNION ALL
    SELECT run_id, unnest(items), NULL FROM valid_events WHERE kind = 'memory_read'
    UNION ALL
    SELECT run_id, unnest(added), NULL FROM updates WHERE op = 'restore'
),

digests AS (
    SELECT run_id, item, min(digest) AS low, max(digest) AS high FROM introductions GROUP BY run_id, item
)

SELECT run_id, item, CASE WHEN low = high THEN low END AS digest, coalesce(low <> high, false) AS conflict
FROM digests;
