-- Title: losers are suppressed, and not blended into winners
-- Cases: contested runs whose updates and tool calls can be seen. A breach of a suppression rule counts in an
--   incomplete run too.
-- Next: record each `update` and `tool_call`, with its `inputs`.
WITH blends AS (
    SELECT links.run_id, links.cycle
    FROM links
    SEMI JOIN (FROM offers WHERE won) USING (run_id, pos)
    SEMI JOIN (FROM offers WHERE NOT won) USING (run_id, cycle, item)
    WHERE kind = 'candidate' AND made_as = 'candidate' AND NOT broadcast
),

leaks AS (
    SELECT run_id, cycle FROM breaches SEMI JOIN (FROM subjects WHERE "natural") USING (run_id, workspace)
    WHERE rule IN (
        'selection-partition', 'suppressed-committed', 'suppressed-copied', 'suppressed-used', 'ungated-commit',
        'selected-dropped'
    )
    UNION ALL
    FROM blends
)

SELECT run_id, 'leaks' AS measure, cycle, true AS hit FROM leaks
UNION ALL
SELECT run_id, 'leaks', min(cycle), false
FROM rounds JOIN audited USING (run_id) ANTI JOIN leaks USING (run_id)
WHERE lost > 0 AND gated AND 'update' IN covers AND 'tool_call' IN covers GROUP BY run_id;
