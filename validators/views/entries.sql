-- One row per cycle of a gated workspace and item that is proposed, listed or added in it.
--
-- An item is `offered` if it was proposed before the selection, or by another source and the selection lists
-- it. `score` is its highest such score. A veto holds for scores up to its own, or for all if it has none.
-- `added_pos` leaves out exempt updates.
--
-- Stored: yes
CREATE VIEW entries AS
WITH proposals AS (
    SELECT
        run_id, workspace, cycle, item, score, eligible,
        coalesce(pos <= selection_pos, true) AS early,
        source IS DISTINCT FROM selection_source AS remote
    FROM valid_events JOIN decisions USING (run_id, workspace, cycle)
    WHERE kind = 'candidate' AND gated
),

selections AS (
    FROM valid_events SEMI JOIN (FROM workspaces WHERE gated) USING (run_id, workspace) WHERE kind = 'selection'
),

-- Roles are bits: 1 proposed, 2 before the selection, 4 by another source, 8 selected, 16 suppressed.
parts AS (
    SELECT
        run_id, workspace, cycle, item,
        1 + 2 * early::INTEGER + 4 * remote::INTEGER AS role,
        CASE WHEN early OR remote THEN score END AS score,
        CASE WHEN NOT eligible AND (early OR remote) THEN coalesce(score, 'infinity') END AS veto
    FROM proposals
    UNION ALL BY NAME
    SELECT run_id, workspace, cycle, unnest(selected) AS item, 8 AS role FROM selections
    UNION ALL BY NAME
    SELECT run_id, workspace, cycle, unnest(suppressed) AS item, 16 AS role FROM selections
    UNION ALL BY NAME
    SELECT run_id, workspace, cycle, unnest(added) AS item, 0 AS role, pos AS added_pos
    FROM updates WHERE gated AND NOT exempt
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
