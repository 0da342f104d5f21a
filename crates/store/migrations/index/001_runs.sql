-- The number of the last event whose effects are in this index.
CREATE TABLE position (event INTEGER NOT NULL) STRICT;
INSERT INTO position VALUES (0);

CREATE TABLE projects (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
) STRICT;
INSERT INTO projects VALUES (1, 'default');

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL REFERENCES projects,
    identity TEXT NOT NULL,
    commit_second INTEGER NOT NULL,
    nanosecond INTEGER NOT NULL,
    repository TEXT NOT NULL,
    branch TEXT NOT NULL,
    -- JSON. The summary is null where the logs could not be read again, and `damage` says why.
    metadata TEXT NOT NULL,
    logs TEXT NOT NULL,
    summary TEXT,
    retraction TEXT,
    damage TEXT
) STRICT;
CREATE UNIQUE INDEX runs_by_identity ON runs (project_id, identity) WHERE retraction IS NULL;
CREATE INDEX runs_by_commit_time ON runs (project_id, commit_second);

-- Compressed JSON, apart from `runs` so that listing stays quick.
CREATE TABLE comparisons (
    run_id INTEGER PRIMARY KEY REFERENCES runs,
    document BLOB NOT NULL
) STRICT;
