CREATE TABLE attachments (
    run_id INTEGER NOT NULL,
    -- JSON
    attachment TEXT NOT NULL,
    PRIMARY KEY (run_id, attachment)
) STRICT, WITHOUT ROWID;

-- Which benchmark has which share of its time in a function, by the latest run that was profiled.
CREATE TABLE exercises (
    project_id INTEGER NOT NULL,
    function TEXT NOT NULL,
    pkg TEXT NOT NULL,
    benchmark TEXT NOT NULL,
    run_id INTEGER NOT NULL,
    share REAL NOT NULL,
    PRIMARY KEY (project_id, function, pkg, benchmark)
) STRICT, WITHOUT ROWID;
CREATE INDEX exercises_by_benchmark ON exercises (project_id, pkg, benchmark);

-- JSON that is costly to derive, under a key that names all it was derived from.
CREATE TABLE memos (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- Its ids are shared with `changes`.
CREATE TABLE production_changes (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    -- JSON
    finding TEXT NOT NULL,
    triage TEXT
) STRICT;
