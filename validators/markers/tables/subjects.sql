-- One row per run, with the workspace that is rated as its W: the one asked for, or else the gated one, or else the
-- one with the most updates. A run is `natural` if no experimenter touched it, and `whole` if nothing is known to be
-- lost. An `evaluator` is a module that emits an outcome, or that the workspace report puts outside the boundary.
WITH activity AS (
    SELECT run_id, workspace, count(*) AS changed FROM updates GROUP BY ALL
),

chosen AS (
    SELECT DISTINCT ON (run_id) run_id, workspace, k, capacity, gated, declarations
    FROM workspaces JOIN runs USING (run_id) LEFT JOIN activity USING (run_id, workspace)
    WHERE coalesce(workspace = getvariable('rated_workspace'), true)
    ORDER BY
        run_id, coalesce(system = getvariable('report_system') AND workspace = getvariable('report_workspace'), false) DESC,
        gated DESC, coalesce(changed, 0) DESC, workspace
),

notable AS (
    SELECT
        run_id,
        bool_or(kind = 'intervention') AS touched,
        bool_or(basis = 'inferred' AND kind IN ('workspace', 'candidate', 'selection', 'update', 'read')) AS inferred,
        list(DISTINCT module) FILTER (kind = 'outcome') AS graders
    FROM valid_events WHERE kind IN ('intervention', 'outcome') OR basis = 'inferred' GROUP BY run_id
),

damaged AS (
    SELECT run_id FROM breaches
    WHERE rule IN ('workspace-conflict', 'unknown-item', 'item-conflict', 'version-gap', 'absent-item')
)

SELECT
    run_id, system, system_version, task, condition, status, stopped_by, covers, completeness,
    workspace, k, capacity,
    coalesce(gated, false) AS gated,
    coalesce(declarations > 0, false) AS declares,
    touched IS NOT TRUE AS "natural",
    completeness <> 'incomplete' AND run_id NOT IN (FROM damaged) AS whole,
    inferred IS TRUE AS inferred,
    CASE
        WHEN system = getvariable('report_system') AND getvariable('report_outside') IS NOT NULL
            THEN list_concat(graders, getvariable('report_outside')::VARCHAR[])
        ELSE graders
    END AS evaluators
FROM runs LEFT JOIN chosen USING (run_id) LEFT JOIN notable USING (run_id);
