DROP TABLE IF EXISTS perftrail_aliases_dist $ON_CLUSTER SYNC;
DROP TABLE IF EXISTS perftrail_aliases_local $ON_CLUSTER SYNC;
DROP TABLE IF EXISTS perftrail_readings_dist $ON_CLUSTER SYNC;
DROP TABLE IF EXISTS perftrail_readings_local $ON_CLUSTER SYNC;

ALTER TABLE perftrail_part_rollups_dist $ON_CLUSTER
    DROP COLUMN IF EXISTS seconds,
    DROP COLUMN IF EXISTS is_snapshot;

ALTER TABLE perftrail_part_rollups_local $ON_CLUSTER
    DROP COLUMN IF EXISTS seconds,
    DROP COLUMN IF EXISTS is_snapshot;

ALTER TABLE perftrail_parts_dist $ON_CLUSTER
    DROP COLUMN IF EXISTS labels,
    DROP COLUMN IF EXISTS own_labels,
    DROP COLUMN IF EXISTS duration_ns,
    DROP COLUMN IF EXISTS is_snapshot;

ALTER TABLE perftrail_parts_local $ON_CLUSTER
    DROP COLUMN IF EXISTS labels,
    DROP COLUMN IF EXISTS own_labels,
    DROP COLUMN IF EXISTS duration_ns,
    DROP COLUMN IF EXISTS is_snapshot;

ALTER TABLE perftrail_profiles_dist $ON_CLUSTER
    DROP COLUMN IF EXISTS labels,
    DROP COLUMN IF EXISTS revision;

ALTER TABLE perftrail_profiles_local $ON_CLUSTER
    DROP COLUMN IF EXISTS labels,
    DROP COLUMN IF EXISTS revision;
