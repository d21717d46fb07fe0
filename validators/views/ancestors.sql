-- An item of a run and all that it was computed from, each with the event that introduced it.
--
-- The columns inside have names of their own, so that an argument such as `run_id` still means the caller's.
CREATE MACRO ancestors(of_run, of_item, with_itself := true) AS TABLE
WITH RECURSIVE steps AS MATERIALIZED (
    FROM (SELECT run_id AS step_run, item AS step_item, parent AS step_parent FROM item_parents) WHERE step_run = of_run
),

walk(ancestor) AS (
    (SELECT of_item::VARCHAR WHERE with_itself UNION SELECT step_parent FROM steps WHERE step_item = of_item)
    UNION
    SELECT step_parent FROM walk JOIN steps ON step_item = ancestor
)

SELECT * EXCLUDE (ancestor_run)
FROM walk
LEFT JOIN (
    FROM (
        SELECT
            run_id AS ancestor_run, item AS ancestor, kind AS ancestor_kind, module AS ancestor_module,
            name AS ancestor_name, seq AS ancestor_seq, pos AS ancestor_pos
        FROM item_origins
    )
    WHERE ancestor_run = of_run
) USING (ancestor);
