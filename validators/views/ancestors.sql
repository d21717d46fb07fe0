-- An item of a run and all that it was computed from, each with the event that introduced it.
CREATE MACRO ancestors(of_run, of_item) AS TABLE
WITH RECURSIVE walk(run_id, item) AS (
    SELECT of_run::VARCHAR, of_item::VARCHAR
    UNION
    SELECT run_id, parent FROM walk JOIN item_parents USING (run_id, item)
)

SELECT
    item AS ancestor, kind AS ancestor_kind, module AS ancestor_module, name AS ancestor_name, seq AS ancestor_seq,
    pos AS ancestor_pos
FROM walk LEFT JOIN item_origins USING (run_id, item);
