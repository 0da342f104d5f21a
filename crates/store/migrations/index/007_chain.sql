-- The events that this index has applied. `stamp` is the one with which the archive's object was last checked.
CREATE TABLE events (number INTEGER PRIMARY KEY, link TEXT NOT NULL, is_lost INTEGER NOT NULL, stamp TEXT) STRICT;

-- Ids up to these may have belonged to something that is deleted or lost.
CREATE TABLE spent_ids (run INTEGER NOT NULL, change INTEGER NOT NULL, token INTEGER NOT NULL) STRICT;
INSERT INTO spent_ids VALUES (0, 0, 0);

-- The last two columns are JSON.
CREATE TABLE deletions (event INTEGER PRIMARY KEY, deletion TEXT NOT NULL, extent TEXT NOT NULL) STRICT;

-- A deleted project keeps its row, and so its id.
ALTER TABLE projects ADD COLUMN is_deleted INTEGER NOT NULL DEFAULT 0;

ALTER TABLE deliveries ADD COLUMN refusal TEXT;

-- Since when the stream counts as quiet. If the clock is ever before that, it was wrong.
ALTER TABLE streams ADD COLUMN quiet_since INTEGER;

CREATE INDEX damaged_runs ON runs (project_id) WHERE damage IS NOT NULL;
