-- One row per cycle of a gated workspace and item that is proposed, listed or added in it.
--
-- An item is `offered` if it was proposed before the selection, or by another source and the selection lists
-- it. `score` is its highest such score. A veto holds for scores up to its own, or for all if it has none.
-- `added_pos` leaves out exempt updates.
--
-- Stored: yes
CREATE VIEW entries AS
WITH listings AS (
    SELECT
        run_id, workspace, cycle, kind, pos, score, eligible,
        coalesce(pos <= selection_pos, true) AS early,
        source IS DISTINCT FROM selection_source AS remote,
        len(selected) AS winners,
        CASE kind WHEN 'candidate' THEN [item] WHEN 'selection' THEN list_concat(selected, suppressed) ELSE added END AS listed
    FROM valid_events
    ANTI JOIN (FROM workspaces WHERE NOT gated) USING (run_id, workspace)
    ANTI JOIN (SELECT *, 'update' AS kind FROM updates WHERE exempt) USING (run_id, workspace, cycle, pos, op, kind)
    LEFT JOIN (FROM decisions WHERE last_offer_pos > selection_pos) USING (run_id, workspace, cycle)
    WHERE kind IN ('candidate', 'selection', 'update')
),

-- Roles are bits: 1 proposed, 2 before the selection, 4 by another source, 8 selected, 16 suppressed.
parts AS (
    SELECT
        run_id, workspace, cycle, item,
        CASE kind
            WHEN 'candidate' THEN 1 + 2 * early::INTEGER + 4 * remote::INTEGER
            WHEN 'selection' THEN CASE WHEN nth <= winners THEN 8 ELSE 16 END
            ELSE 0
        END AS role,
        CASE WHEN role & 6 > 0 THEN score END AS score,
        CASE WHEN NOT eligible AND role & 6 > 0 THEN coalesce(score, 'infinity') END AS veto,
        CASE WHEN kind = 'update' THEN pos END AS added_pos
    FROM (SELECT * EXCLUDE (listed), unnest(listed) AS item, generate_subscripts(listed, 1) AS nth FROM listings)
),

per_item AS (
    SELECT
        run_id, workspace, cycle, item,
        bit_or(role) AS roles, max(score) AS score, max(veto) AS veto, min(added_pos) AS added_pos
    FROM parts GROUP BY run_id, workspace, cycle, item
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
