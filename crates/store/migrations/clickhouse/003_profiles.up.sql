-- Hours count from 1970, times that end in `_ns` are nanoseconds since then, and an empty text is none.
-- A retry may insert a row again, so tables are keyed and sharded by identity, and read with FINAL.

-- A profile is claimed before its rows are written, and complete after.
CREATE TABLE IF NOT EXISTS perftrail_profiles_local $ON_CLUSTER (
    project_id UInt64,
    id String,
    is_complete UInt8,
    profiler_id String,
    start_ns Int64,
    end_ns Int64,
    service LowCardinality(String),
    environment LowCardinality(String),
    release LowCardinality(String),
    transaction LowCardinality(String),
    platform LowCardinality(String),
    retention_days UInt16,
    expires DateTime,
    keeping UInt8,
    link LowCardinality(String),
    segment_hour Int64,
    segment_node String,
    segment_sequence UInt64,
    first_byte UInt64,
    end_byte UInt64,
    INDEX ids id TYPE bloom_filter(0.001) GRANULARITY 1
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_profiles, is_complete]
ORDER BY (project_id, id)
TTL expires
SETTINGS index_granularity = 128, min_compress_block_size = 4096;

CREATE TABLE IF NOT EXISTS perftrail_profiles_dist $ON_CLUSTER AS perftrail_profiles_local
ENGINE $DISTRIBUTED[perftrail_profiles, cityHash64(id)];

-- What each profiler covers. `kind` is 0 for a chunk, 1 for a span, and 2 for a span that has been
-- joined with `chunk_id`.
CREATE TABLE IF NOT EXISTS perftrail_timelines_local $ON_CLUSTER (
    project_id UInt64,
    profiler_id String,
    end_ns Int64,
    start_ns Int64,
    kind UInt8,
    chunk_id String,
    span_id String,
    thread_id String,
    transaction LowCardinality(String),
    expires DateTime
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_timelines]
ORDER BY (project_id, profiler_id, end_ns, kind, chunk_id, span_id)
PARTITION BY toMonday(expires)
TTL expires
SETTINGS index_granularity = 1024;

CREATE TABLE IF NOT EXISTS perftrail_timelines_dist $ON_CLUSTER AS perftrail_timelines_local
ENGINE $DISTRIBUTED[perftrail_timelines, cityHash64(profiler_id)];

CREATE TABLE IF NOT EXISTS perftrail_functions_local $ON_CLUSTER (
    project_id UInt64,
    function_id UInt64,
    fingerprint UInt32,
    package String,
    name String,
    expires DateTime
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_functions, expires]
ORDER BY (project_id, function_id)
TTL expires;

CREATE TABLE IF NOT EXISTS perftrail_functions_dist $ON_CLUSTER AS perftrail_functions_local
ENGINE $DISTRIBUTED[perftrail_functions, function_id];

-- All rows of one profile in one sample type, or of one chunk clipped to one span.
CREATE TABLE IF NOT EXISTS perftrail_parts_local $ON_CLUSTER (
    project_id UInt64,
    hour UInt32,
    part_id Int64,
    profile_id String,
    span_id String,
    start_ns Int64,
    is_default UInt8,
    keeping UInt8,
    transaction LowCardinality(String),
    sample_type LowCardinality(String),
    unit LowCardinality(String),
    service LowCardinality(String),
    environment LowCardinality(String),
    release LowCardinality(String),
    expires DateTime,
    row_function_id Array(UInt64),
    row_in_app Array(UInt8),
    row_is_summary Array(UInt8),
    row_self Array(Int64),
    row_total Array(Int64),
    row_charged Array(Int64),
    row_waiting Array(Int64),
    row_count Array(UInt64),
    row_min Array(Int64),
    row_max Array(Int64),
    row_bucket Array(Int16),
    row_thread_id Array(String)
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_parts]
ORDER BY (project_id, hour, part_id)
PARTITION BY toMonday(expires)
TTL expires
SETTINGS index_granularity = 32, min_compress_block_size = 4096;

CREATE TABLE IF NOT EXISTS perftrail_parts_dist $ON_CLUSTER AS perftrail_parts_local
ENGINE $DISTRIBUTED[perftrail_parts, cityHash64(part_id)];

-- As functions_examples, for what that dataset must not count: other sample types than a profile's
-- time, and chunks clipped to spans.
CREATE TABLE IF NOT EXISTS perftrail_other_examples_local $ON_CLUSTER (
    project_id UInt64,
    fingerprint UInt64,
    start_timestamp DateTime,
    part_id Int64,
    function_id UInt64,
    start_ns Int64,
    charged Int64,
    is_clipped UInt8,
    keeping UInt8,
    transaction LowCardinality(String),
    sample_type LowCardinality(String),
    unit LowCardinality(String),
    service LowCardinality(String),
    environment LowCardinality(String),
    release LowCardinality(String),
    expires DateTime
) ENGINE $ENGINE[MergeTree, perftrail_other_examples]
ORDER BY (project_id, fingerprint, start_timestamp)
PARTITION BY toMonday(expires)
TTL expires;

CREATE TABLE IF NOT EXISTS perftrail_other_examples_dist $ON_CLUSTER AS perftrail_other_examples_local
ENGINE $DISTRIBUTED[perftrail_other_examples, cityHash64(part_id)];

-- Each write adds a touch to its hours. The rollups of an hour or a day are current while `rolled`
-- equals its touches. The row of 0 `hours` holds in `rolled` the hour before which all segments are read.
CREATE TABLE IF NOT EXISTS perftrail_periods_local $ON_CLUSTER (
    project_id UInt64,
    hours UInt8,
    hour UInt32,
    touches SimpleAggregateFunction(sum, UInt64),
    rolled SimpleAggregateFunction(max, UInt64)
) ENGINE $ENGINE[AggregatingMergeTree, perftrail_periods]
ORDER BY (project_id, hours, hour);

CREATE TABLE IF NOT EXISTS perftrail_periods_dist $ON_CLUSTER AS perftrail_periods_local
ENGINE $DISTRIBUTED[perftrail_periods, hour];

-- In both rollups, the empty transaction holds all profiles, and chunks whole. They are computed anew
-- from the parts, never added to.
CREATE TABLE IF NOT EXISTS perftrail_part_rollups_local $ON_CLUSTER (
    project_id UInt64,
    hour UInt32,
    transaction LowCardinality(String),
    sample_type LowCardinality(String),
    unit LowCardinality(String),
    service LowCardinality(String),
    environment LowCardinality(String),
    release LowCardinality(String),
    expires DateTime,
    version UInt64,
    parts UInt64,
    default_parts UInt64,
    kept_parts UInt64,
    first_ns Int64,
    last_ns Int64
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_part_rollups, version]
ORDER BY (project_id, transaction, hour, sample_type, unit, service, environment, release, expires)
TTL expires;

CREATE TABLE IF NOT EXISTS perftrail_part_rollups_dist $ON_CLUSTER AS perftrail_part_rollups_local
ENGINE $DISTRIBUTED[perftrail_part_rollups, hour];

CREATE TABLE IF NOT EXISTS perftrail_function_rollups_local $ON_CLUSTER (
    project_id UInt64,
    hours UInt8,
    hour UInt32,
    function_id UInt64,
    transaction LowCardinality(String),
    sample_type LowCardinality(String),
    unit LowCardinality(String),
    service LowCardinality(String),
    environment LowCardinality(String),
    release LowCardinality(String),
    expires DateTime,
    version UInt64,
    parts UInt64,
    in_app UInt8,
    is_summary UInt8,
    own Int64,
    total Int64,
    charged Int64,
    waiting Int64,
    stretches UInt64,
    least Int64,
    most Int64,
    buckets Array(Int16),
    counts Array(UInt64)
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_function_rollups, version]
-- Within 24 periods a function's rows are together, so that a few functions' sketches are quick to read.
ORDER BY (project_id, hours, transaction, intDiv(hour, 24 * hours), function_id, hour, sample_type, unit, service, environment, release, expires)
PARTITION BY (hours, toMonday(expires))
TTL expires
SETTINGS index_granularity = 128, min_compress_block_size = 16384;

CREATE TABLE IF NOT EXISTS perftrail_function_rollups_dist $ON_CLUSTER AS perftrail_function_rollups_local
ENGINE $DISTRIBUTED[perftrail_function_rollups, function_id];

-- The archive's segments that have been read, until retention has deleted them.
CREATE TABLE IF NOT EXISTS perftrail_segments_local $ON_CLUSTER (
    hour Int64,
    node String,
    sequence UInt64,
    expires DateTime,
    is_deleted UInt8
) ENGINE $ENGINE[ReplacingMergeTree, perftrail_segments, is_deleted]
ORDER BY (hour, node, sequence)
PARTITION BY toMonday(expires)
TTL expires WHERE is_deleted = 1;

CREATE TABLE IF NOT EXISTS perftrail_segments_dist $ON_CLUSTER AS perftrail_segments_local
ENGINE $DISTRIBUTED[perftrail_segments, cityHash64(node)];
