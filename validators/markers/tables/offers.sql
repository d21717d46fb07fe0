-- One row per proposal to W. An `incumbent` is in W as it is proposed. A proposal after the selection is `late`.
WITH proposals AS (
    SELECT run_id, cycle, item, module, score, pos, digest, eligible IS NOT FALSE AS eligible, first_pos, last_pos
    FROM valid_events
    LEFT JOIN admitted USING (run_id, item)
    SEMI JOIN audited USING (run_id, workspace)
    WHERE kind = 'candidate'
),

verdicts AS (
    SELECT run_id, cycle, arg_min(selected, pos) AS selected, min(pos) AS selection_pos
    FROM valid_events SEMI JOIN audited USING (run_id, workspace) WHERE kind = 'selection' GROUP BY run_id, cycle
),

incumbents AS (
    SELECT again.run_id, again.pos, true AS incumbent
    FROM (FROM proposals WHERE first_pos < pos) AS again
    ASOF JOIN stays ON again.run_id = stays.run_id AND again.item = stays.item AND again.pos > stays.pos
    WHERE again.pos < left_pos
)

SELECT
    run_id, cycle, item, module, score, pos, digest, eligible,
    list_contains(selected, item) AS won,
    coalesce(pos > selection_pos AND NOT won, false) AS late,
    incumbent IS TRUE AS incumbent,
    coalesce(last_pos > pos, false) AS admitted_after,
    coalesce(first_pos < pos, false) AS admitted_before
FROM proposals
LEFT JOIN verdicts USING (run_id, cycle)
LEFT JOIN incumbents USING (run_id, pos);
