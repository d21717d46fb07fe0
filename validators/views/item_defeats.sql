-- From `pos` on, the cycle that an item last lost as a challenger, or null once it has won again. Only items that
-- lose and are also used or added are listed.
--
-- Stored: yes
CREATE VIEW item_defeats AS
WITH results AS (
    SELECT run_id, item, decided_pos AS pos, CASE WHEN NOT won AND incumbent IS NOT TRUE THEN cycle END AS lost_cycle
    FROM candidates SEMI JOIN touched USING (run_id, item)
    WHERE won IS NOT NULL
)

SELECT run_id, item, pos, max(lost_cycle) AS lost_cycle
FROM results SEMI JOIN (FROM results WHERE lost_cycle IS NOT NULL) USING (run_id, item)
GROUP BY run_id, item, pos;
