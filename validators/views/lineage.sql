-- One row per item and ancestor: anything that it was computed from, however indirectly.
--
-- It is worked out on demand, for the items that a filter on `run_id` and `item` leaves. To follow the items of
-- another query's rows, join those to `ancestors(run_id, item)`.
CREATE VIEW lineage AS
SELECT system, child.run_id, child.item, found.*
FROM (SELECT system, run_id, item FROM item_origins JOIN runs USING (run_id)) AS child
CROSS JOIN ancestors(child.run_id, child.item, with_itself := false) AS found;
