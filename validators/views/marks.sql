-- The marks by which an item could give away a loser: its id, and its digest. An item that bears a loser's
-- digest is a copy of it. Only marks that both a loser and a touched item bear are listed.
--
-- Stored: yes
CREATE VIEW marks AS
WITH kin AS (
    SELECT run_id, item, digest FROM items SEMI JOIN touched USING (run_id, digest)
    UNION ALL
    SELECT run_id, item, digest FROM touched WHERE digest IS NULL
),

losers AS (
    FROM kin SEMI JOIN (FROM entries WHERE lost) USING (run_id, item)
)

SELECT run_id, item, 'id ' || item AS mark FROM losers
UNION ALL
SELECT run_id, item, 'digest ' || digest FROM items SEMI JOIN losers USING (run_id, digest);
