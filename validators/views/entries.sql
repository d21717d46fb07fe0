-- One row per cycle of a gated workspace and item that is proposed, listed or added in it.
--
-- An item is `offered` if it was proposed before the selection, or by another source and the selection lists
-- it. `score` is its highest such score. A veto holds for scores up to its own, or for all if it has none.
-- `added_pos` leaves out exempt updates.
--
-- Stored: yes
CREATE VIEW entries AS
-- Roles are bits: 1 proposed, 2 before the selection, 4 by another source, 8 selected, 16 suppressed.
WITH parts AS (
    SELECT *, unnest(CASE kind WHEN 'candidate' THEN [1] WHEN 'selection' THEN [8, 16] WHEN 'update' THEN [0] END) AS part
    FROM valid_events
),

listings AS (
    SELECT
        run_id, workspace, cycle,
        CASE
            WHEN part <> 1 THEN part
            WHEN pos > selection_pos THEN if(source IS DISTINCT FROM selection_source, 1 + 4, 1)
            ELSE 1 + 2
        END AS role,
        CASE WHEN role & 6 > 0 THEN score END AS offer,
        CASE WHEN NOT eligible AND role & 6 > 0 THEN coalesce(score, 'infinity') END AS veto,
        CASE WHEN part = 0 THEN pos END AS added_pos,
        CASE part WHEN 1 THEN [item] WHEN 8 THEN selected WHEN 16 THEN suppressed ELSE added END AS listed
    FROM parts
    ANTI JOIN (FROM workspaces WHERE NOT gated) USING (run_id, workspace)
    ANTI JOIN (SELECT *, 0 AS part FROM updates WHERE exempt) USING (run_id, workspace, cycle, pos, op, part)
    LEFT JOIN (FROM decisions WHERE last_offer_pos > selection_pos) USING (run_id, workspace, cycle)
),

per_item AS (
    SELECT
        run_id, workspace, cycle, item,
        bit_or(role) AS roles, max(offer) AS score, max(veto) AS veto, min(added_pos) AS added_pos
    FROM (SELECT *, unnest(listed) AS item FROM listings)
    GROUP BY run_id, workspace, cycle, item
)

SELECT
    run_id, workspace, cycle, item, score, added_pos,
    roles & 1 > 0 AS proposed,
    roles & 8 > 0 AS selected,
    roles & 16 > 0 AS suppressed,
    roles & 2 > 0 OR (roles & 4 > 0 AND (selected OR suppressed)) AS offered,
    proposed AND NOT selected AS lost,
    veto IS NULL OR coalesce(score > veto, false) AS eligible
FROM per_item;
