-- JSON: the policy, and how the run came in.
ALTER TABLE runs ADD COLUMN context TEXT NOT NULL DEFAULT '{}';

-- The series that share a project, repository, branch, platform, machine type and tags.
CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    -- JSON
    key TEXT NOT NULL,
    -- The findings are current while these two agree, until `quiet_second`.
    version INTEGER NOT NULL DEFAULT 0,
    examined_version INTEGER NOT NULL DEFAULT 0,
    quiet_second INTEGER,
    -- Whether the last run was news, unlike an import or a backfill.
    announces INTEGER NOT NULL DEFAULT 0,
    UNIQUE (project_id, key)
) STRICT;

CREATE TABLE series (
    stream_id INTEGER NOT NULL,
    -- From 0, without gaps.
    number INTEGER NOT NULL,
    pkg TEXT NOT NULL,
    name TEXT NOT NULL,
    unit TEXT NOT NULL,
    is_higher_better INTEGER NOT NULL,
    PRIMARY KEY (stream_id, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE points (
    id INTEGER PRIMARY KEY,
    stream_id INTEGER NOT NULL,
    commit_id TEXT NOT NULL,
    -- JSON
    point TEXT NOT NULL,
    UNIQUE (stream_id, commit_id)
) STRICT;

-- A point's figures for 64 series with neighbouring numbers: `levels` has only what the detector
-- reads, and `figures` all that a history shows.
CREATE TABLE levels (point_id INTEGER NOT NULL, block INTEGER NOT NULL, cells BLOB NOT NULL, PRIMARY KEY (point_id, block)) STRICT, WITHOUT ROWID;
CREATE TABLE figures (point_id INTEGER NOT NULL, block INTEGER NOT NULL, cells BLOB NOT NULL, UNIQUE (point_id, block)) STRICT;

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    stream_id INTEGER NOT NULL,
    -- JSON. The first two come from events. The finding is derived, and null once the data no longer shows it.
    anchor TEXT NOT NULL,
    triage TEXT,
    finding TEXT
) STRICT;

CREATE TABLE deliveries (target TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (target, id)) STRICT, WITHOUT ROWID;
