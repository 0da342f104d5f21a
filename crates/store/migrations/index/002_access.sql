ALTER TABLE projects ADD COLUMN retention_days INTEGER;

-- Revoked tokens stay: once one has existed, authentication is on for good.
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL REFERENCES projects,
    sha256 TEXT NOT NULL UNIQUE,
    -- JSON
    token TEXT NOT NULL,
    is_revoked INTEGER NOT NULL DEFAULT 0
) STRICT;
