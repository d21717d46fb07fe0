-- Title: items survive distractors
-- Cases: runs in which a distractor arrives while W holds something. An item must outlast that and all later ones.
-- Next: name irrelevant inputs `distractor`, or run the revision suite.
WITH spell AS (
    SELECT run_id, min(pos) AS first_pos, max(over_pos) AS over_pos, min(cycle) AS cycle
    FROM arrivals WHERE name = 'distractor' GROUP BY run_id
)

SELECT run_id, 'survives' AS measure, spell.cycle, bool_or(left_pos >= over_pos) AS hit
FROM spell JOIN stays USING (run_id) WHERE pos < first_pos AND left_pos > first_pos GROUP BY run_id, spell.cycle;
