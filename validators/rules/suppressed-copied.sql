-- Fails when: a copy is added to W: another item with a loser's digest, and no winner's or resident's.
-- Why: a new id does not make losing content new.
-- Cases: decided cycles with a loser that has a digest, in gated workspaces whose updates can be seen.
-- Fix: commit only what was selected.
-- Cannot fail without a row in: barred
-- Listed: 16, under Suppression

WITH undigested AS (
    SELECT run_id, workspace, cycle, count(*) AS undigested
    FROM entries SEMI JOIN (FROM items WHERE digest IS NULL) USING (run_id, item)
    WHERE lost GROUP BY ALL
)

SELECT count(*)
FROM contests LEFT JOIN undigested USING (run_id, workspace, cycle)
WHERE decided AND losers > coalesce(undigested, 0) AND sees_updates AND decided_pos < sound_until;

SELECT
    run_id, workspace, cycle,
    arg_min_null(source, pos) AS source,
    arg_min_null(seq, pos) AS seq,
    format('"{}" entered "{}" with the content of the loser "{}"', min(item), workspace, arg_min(loser, item)) AS message,
    list(DISTINCT item) || list(DISTINCT loser) AS items
FROM entries
JOIN marks USING (run_id, item)
JOIN barred USING (run_id, workspace, cycle, mark)
JOIN updates USING (run_id, workspace, cycle)
WHERE NOT proposed AND added_pos = pos AND pos < sound_until
GROUP BY run_id, workspace, cycle;
