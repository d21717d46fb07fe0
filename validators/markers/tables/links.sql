-- One row per event and item in its `inputs`, with who made the item and how. An item is `broadcast` if it had reached W.
WITH used AS (
    SELECT run_id, pos, kind, module, cycle, item AS made, unnest(inputs) AS item
    FROM valid_events SEMI JOIN audited USING (run_id)
    WHERE inputs IS NOT NULL AND kind NOT IN ('selection', 'outcome')
),

makers AS (
    SELECT
        run_id, item, min(pos) AS made_pos, arg_min(kind, pos) AS made_as, arg_min_null(module, pos) AS maker,
        arg_min_null(name, pos) AS role
    FROM valid_events SEMI JOIN used USING (run_id, item) GROUP BY run_id, item
)

SELECT *, coalesce(first_pos < pos, false) AS broadcast
FROM used LEFT JOIN makers USING (run_id, item) LEFT JOIN admitted USING (run_id, item);
