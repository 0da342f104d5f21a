-- A label is `key=value`. `revision` is 0 for a profile that was indexed before sample types had a meaning.
ALTER TABLE perftrail_profiles_local $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS labels Array(String),
    ADD COLUMN IF NOT EXISTS revision UInt8;

ALTER TABLE perftrail_profiles_dist $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS labels Array(String),
    ADD COLUMN IF NOT EXISTS revision UInt8;

-- A part may be a slice: those samples of a profile that have some labels. Its id is then in `span_id`.
-- `own_labels` are those that select it, and `labels` are these and its profile's.
ALTER TABLE perftrail_parts_local $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS labels Array(String),
    ADD COLUMN IF NOT EXISTS own_labels Array(String),
    ADD COLUMN IF NOT EXISTS duration_ns Int64,
    ADD COLUMN IF NOT EXISTS is_snapshot UInt8;

ALTER TABLE perftrail_parts_dist $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS labels Array(String),
    ADD COLUMN IF NOT EXISTS own_labels Array(String),
    ADD COLUMN IF NOT EXISTS duration_ns Int64,
    ADD COLUMN IF NOT EXISTS is_snapshot UInt8;

ALTER TABLE perftrail_part_rollups_local $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS seconds Float64,
    ADD COLUMN IF NOT EXISTS is_snapshot UInt8;

ALTER TABLE perftrail_part_rollups_dist $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS seconds Float64,
    ADD COLUMN IF NOT EXISTS is_snapshot UInt8;

-- The profiles that have totals since their process began. Once a reading is settled, `base` is the
-- profile whose totals are taken away from its own, if any.
CREATE TABLE IF NOT EXISTS perftrail_readings_local $ON_CLUSTER (
    project_id UInt64,
    meter String,
    start_ns Int64,
    profile_id String,
    is_settled UInt8,
    base String,
    duration_ns Int64,
    expires DateTime
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_readings, is_settled]
ORDER BY (meter, start_ns, profile_id)
TTL expires
SETTINGS index_granularity = 1024;

CREATE TABLE IF NOT EXISTS perftrail_readings_dist $ON_CLUSTER AS perftrail_readings_local
ENGINE $DISTRIBUTED[perftrail_readings, cityHash64(meter)];

-- Further fingerprints that lead to a function.
CREATE TABLE IF NOT EXISTS perftrail_aliases_local $ON_CLUSTER (
    project_id UInt64,
    fingerprint UInt32,
    package String,
    name String,
    expires DateTime
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_aliases, expires]
ORDER BY (project_id, fingerprint, package, name)
TTL expires;

CREATE TABLE IF NOT EXISTS perftrail_aliases_dist $ON_CLUSTER AS perftrail_aliases_local
ENGINE $DISTRIBUTED[perftrail_aliases, fingerprint];
