-- What runs have reported of a repository's commits, measured or not.
CREATE TABLE commits (
    project_id INTEGER NOT NULL,
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    -- The commit before it on its first-parent line. It repeats the JSON, so that a walk need not parse that.
    predecessor TEXT,
    -- JSON
    details TEXT NOT NULL,
    PRIMARY KEY (project_id, repository, id)
) STRICT, WITHOUT ROWID;

-- The best sample of each series in the block. It is null for a point that has not been derived since.
ALTER TABLE levels ADD COLUMN bests BLOB;

-- JSON: what the change showed when it was accepted or dismissed.
ALTER TABLE changes ADD COLUMN seen TEXT;

CREATE INDEX runs_by_commit ON runs (project_id, metadata ->> 'commit');
CREATE INDEX changes_by_stream ON changes (stream_id);
CREATE INDEX points_by_history_branch ON points (point ->> '$.context.history_branch');

-- The findings so far have no ranges and no candidates.
UPDATE streams SET version = version + 1;
