-- `part_id` and `function_id` are hashes that lead to the tables of the next migration. `keeping` says
-- where the profile's samples are: 0 in the archive, 1 elsewhere, 2 nowhere.
ALTER TABLE functions_examples_local $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS part_id Int64,
    ADD COLUMN IF NOT EXISTS function_id UInt64,
    ADD COLUMN IF NOT EXISTS start_ns Int64,
    ADD COLUMN IF NOT EXISTS sample_type LowCardinality(String),
    ADD COLUMN IF NOT EXISTS service LowCardinality(String),
    ADD COLUMN IF NOT EXISTS is_application UInt8,
    ADD COLUMN IF NOT EXISTS keeping UInt8;

ALTER TABLE functions_examples_dist $ON_CLUSTER
    ADD COLUMN IF NOT EXISTS part_id Int64,
    ADD COLUMN IF NOT EXISTS function_id UInt64,
    ADD COLUMN IF NOT EXISTS start_ns Int64,
    ADD COLUMN IF NOT EXISTS sample_type LowCardinality(String),
    ADD COLUMN IF NOT EXISTS service LowCardinality(String),
    ADD COLUMN IF NOT EXISTS is_application UInt8,
    ADD COLUMN IF NOT EXISTS keeping UInt8;
