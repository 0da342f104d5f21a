ALTER TABLE functions_examples_dist $ON_CLUSTER
    DROP COLUMN IF EXISTS part_id,
    DROP COLUMN IF EXISTS function_id,
    DROP COLUMN IF EXISTS start_ns,
    DROP COLUMN IF EXISTS sample_type,
    DROP COLUMN IF EXISTS service,
    DROP COLUMN IF EXISTS is_application,
    DROP COLUMN IF EXISTS keeping;

ALTER TABLE functions_examples_local $ON_CLUSTER
    DROP COLUMN IF EXISTS part_id,
    DROP COLUMN IF EXISTS function_id,
    DROP COLUMN IF EXISTS start_ns,
    DROP COLUMN IF EXISTS sample_type,
    DROP COLUMN IF EXISTS service,
    DROP COLUMN IF EXISTS is_application,
    DROP COLUMN IF EXISTS keeping;
