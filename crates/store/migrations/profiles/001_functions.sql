-- Times are nanoseconds since 1970, days are whole days since then, and `expires` is the first day
-- on which a row is gone.

-- Segments of earlier hours than this have all been read.
CREATE TABLE watermark (hour INTEGER NOT NULL) STRICT;
INSERT INTO watermark VALUES (0);

-- The last segment read of each writer in each hour from the watermark on.
CREATE TABLE positions (
    hour INTEGER NOT NULL,
    node TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    PRIMARY KEY (hour, node)
) STRICT, WITHOUT ROWID;

CREATE TABLE segments (
    id INTEGER PRIMARY KEY,
    hour INTEGER NOT NULL,
    node TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    UNIQUE (hour, node, sequence)
) STRICT;
CREATE INDEX segments_by_expiry ON segments (expires);

CREATE TABLE profiles (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    profiler_id TEXT,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    service TEXT,
    environment TEXT,
    release TEXT,
    transaction_name TEXT,
    platform TEXT,
    retention_days INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    segment_id INTEGER NOT NULL,
    first_byte INTEGER NOT NULL,
    end_byte INTEGER NOT NULL,
    UNIQUE (project_id, key)
) STRICT;
CREATE INDEX chunks ON profiles (project_id, profiler_id, end) WHERE profiler_id IS NOT NULL;
CREATE INDEX profiles_by_expiry ON profiles (expires);

CREATE TABLE spans (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    profiler_id TEXT NOT NULL,
    key TEXT NOT NULL,
    thread_id TEXT,
    transaction_name TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    UNIQUE (project_id, profiler_id, key)
) STRICT;
CREATE INDEX spans_by_time ON spans (project_id, profiler_id, end);
CREATE INDEX spans_by_expiry ON spans (expires);

-- Overlapping chunks and spans whose clipped rows are still to be written.
CREATE TABLE pending_joins (
    profile_id INTEGER NOT NULL REFERENCES profiles ON DELETE CASCADE,
    span_id INTEGER NOT NULL REFERENCES spans ON DELETE CASCADE,
    PRIMARY KEY (profile_id, span_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE functions (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,
    package TEXT NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (project_id, package, name)
) STRICT;

-- The packed rows of one profile in one sample type, or of one chunk clipped to one span.
CREATE TABLE parts (
    id INTEGER PRIMARY KEY,
    profile_id INTEGER NOT NULL,
    span_id INTEGER,
    rows BLOB NOT NULL
) STRICT;

-- One day of the parts that no filter tells apart; '' stands for none. Only transaction filters
-- read buckets with a transaction, and a transaction's own profile is in one of each kind.
CREATE TABLE buckets (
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
    -- The rollup holds the parts up to this id; the others are pending.
    rolled_part INTEGER NOT NULL DEFAULT 0,
    pending_parts INTEGER NOT NULL DEFAULT 0,
    pending_bytes INTEGER NOT NULL DEFAULT 0,
    rollup_bytes INTEGER NOT NULL DEFAULT 0,
    UNIQUE (project_id, transaction_name, day, sample_type, unit, is_default, service, environment, release, expires)
) STRICT;
CREATE INDEX buckets_by_expiry ON buckets (expires);

CREATE TABLE members (
    bucket_id INTEGER NOT NULL,
    part_id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    PRIMARY KEY (bucket_id, part_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE rollups (bucket_id INTEGER PRIMARY KEY, totals BLOB NOT NULL) STRICT;

-- From a function to its parts, for buckets without a transaction.
CREATE TABLE postings (
    bucket_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL,
    part_id INTEGER NOT NULL,
    charged INTEGER NOT NULL,
    PRIMARY KEY (bucket_id, function_id, part_id)
) STRICT, WITHOUT ROWID;
