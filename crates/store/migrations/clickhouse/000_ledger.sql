CREATE TABLE IF NOT EXISTS perftrail_migrations_local $ON_CLUSTER (
    step UInt64,
    version UInt32
) ENGINE $ENGINE[MergeTree, perftrail_migrations]
ORDER BY step;

CREATE TABLE IF NOT EXISTS perftrail_migrations_dist $ON_CLUSTER AS perftrail_migrations_local
ENGINE $DISTRIBUTED[perftrail_migrations, step];
