-- One row per item that is used, added or removed, with whether the run introduces it, and its digest.
--
-- Stored: yes
CREATE VIEW touched AS
WITH named AS (
    SELECT run_id, item FROM named_uses
    UNION
    SELECT run_id, item FROM changes WHERE NOT held
)

SELECT run_id, item, digest, conflict IS NOT NULL AS introduced
FROM named LEFT JOIN items USING (run_id, item);
