-- Where a profile's samples are: 0 here, 1 elsewhere, 2 nowhere. `link` is a template for the second.
ALTER TABLE profiles ADD COLUMN keeping INTEGER NOT NULL DEFAULT 0;
ALTER TABLE profiles ADD COLUMN link TEXT NOT NULL DEFAULT '';

-- It also tells buckets apart, and SQLite cannot change a constraint in place.
CREATE TABLE new_buckets (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    transaction_name TEXT NOT NULL,
    day INTEGER NOT NULL,
    sample_type TEXT NOT NULL,
    unit TEXT NOT NULL,
    is_default INTEGER NOT NULL,
    service TEXT NOT NULL,
    environment TEXT NOT NULL,
    release TEXT NOT NULL,
    expires INTEGER NOT NULL,
    parts INTEGER NOT NULL DEFAULT 0,
    rolled_part INTEGER NOT NULL DEFAULT 0,
    pending_parts INTEGER NOT NULL DEFAULT 0,
    pending_bytes INTEGER NOT NULL DEFAULT 0,
    rollup_bytes INTEGER NOT NULL DEFAULT 0,
    keeping INTEGER NOT NULL,
    UNIQUE (project_id, transaction_name, day, sample_type, unit, is_default, service, environment, release, expires, keeping)
) STRICT;
INSERT INTO new_buckets SELECT *, 0 FROM buckets;
DROP TABLE buckets;
ALTER TABLE new_buckets RENAME TO buckets;
CREATE INDEX buckets_by_expiry ON buckets (expires);
