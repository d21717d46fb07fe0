-- One row per item that is a reminder, has a reminder's content, or was made from one.
WITH reminders AS (
    SELECT run_id, item, digest FROM valid_events SEMI JOIN audited USING (run_id) WHERE kind = 'input' AND name = 'reminder'
)

SELECT run_id, item FROM reminders
UNION
SELECT run_id, item FROM offers SEMI JOIN reminders USING (run_id, digest)
UNION
SELECT run_id, made FROM links WHERE reminder;
