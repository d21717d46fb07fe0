-- The events that satisfy the schema. Any other keeps its number, and otherwise counts as lost.
CREATE VIEW valid_events AS
FROM events WHERE valid;
