-- Labels are JSON: an object in `profiles`, and elsewhere a list of `key=value`.
ALTER TABLE profiles ADD COLUMN labels TEXT NOT NULL DEFAULT '{}';

-- A slice is those samples of a profile that have some labels.
ALTER TABLE parts ADD COLUMN slice_id TEXT;

-- `own_labels` are those that select a slice, and `labels` are these and its profile's.
CREATE TABLE label_sets (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    own_labels TEXT NOT NULL,
    labels TEXT NOT NULL,
    expires INTEGER NOT NULL,
    UNIQUE (project_id, own_labels, labels)
) STRICT;

ALTER TABLE members ADD COLUMN label_set_id INTEGER;
ALTER TABLE members ADD COLUMN duration INTEGER NOT NULL DEFAULT 0;

-- Only filters on labels read the buckets of slices with own labels.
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
    has_own_labels INTEGER NOT NULL,
    is_snapshot INTEGER NOT NULL,
    UNIQUE (project_id, transaction_name, day, sample_type, unit, is_default, service, environment, release, expires, keeping, has_own_labels, is_snapshot)
) STRICT;
INSERT INTO new_buckets SELECT *, 0, 0 FROM buckets;
DROP TABLE buckets;
ALTER TABLE new_buckets RENAME TO buckets;
CREATE INDEX buckets_by_expiry ON buckets (expires);

-- The profiles that have totals since their process began. `duration` is null until it is settled what
-- to take away from them: the totals of the profile `base`, or nothing if that is null.
CREATE TABLE readings (
    profile_id INTEGER PRIMARY KEY REFERENCES profiles ON DELETE CASCADE,
    meter TEXT NOT NULL,
    start INTEGER NOT NULL,
    key TEXT NOT NULL,
    base TEXT,
    duration INTEGER
) STRICT;
CREATE INDEX readings_by_time ON readings (meter, start, key);
CREATE INDEX unsettled_readings ON readings (meter, start, key) WHERE duration IS NULL;

-- Further fingerprints that lead to a function.
CREATE TABLE aliases (
    fingerprint INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    PRIMARY KEY (fingerprint, function_id)
) STRICT, WITHOUT ROWID;
