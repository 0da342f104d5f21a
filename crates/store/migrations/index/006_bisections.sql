-- JSON: what `perftrail bisect` found out about the change.
ALTER TABLE changes ADD COLUMN bisection TEXT;

-- The method behind causes has changed, so they are worked out again.
DELETE FROM memos WHERE key LIKE 'cause %';
UPDATE streams SET version = version + 1 WHERE id IN (SELECT stream_id FROM changes);
