CREATE TABLE IF NOT EXISTS functions_examples_local $ON_CLUSTER (
    project_id UInt64,
    profile_id UUID,
    is_continuous UInt8,
    transaction_name LowCardinality(Nullable(String)),
    fingerprint UInt64,
    name String,
    package String,
    thread_id String,
    min Float64,
    max Float64,
    sum Float64,
    count UInt64,
    start_timestamp DateTime,
    end_timestamp DateTime,
    platform LowCardinality(String),
    environment LowCardinality(Nullable(String)),
    release LowCardinality(Nullable(String)),
    retention_days UInt16
) ENGINE $ENGINE[MergeTree, functions_examples]
ORDER BY (project_id, fingerprint, start_timestamp)
PARTITION BY (retention_days, toMonday(end_timestamp))
TTL end_timestamp + toIntervalDay(retention_days)
SETTINGS index_granularity = 8192;

-- One profile's rows share a shard, so they arrive together or not at all.
CREATE TABLE IF NOT EXISTS functions_examples_dist $ON_CLUSTER AS functions_examples_local
ENGINE $DISTRIBUTED[functions_examples, cityHash64(toString(profile_id))];
