DROP TABLE IF EXISTS functions_examples_dist $ON_CLUSTER SYNC;
DROP TABLE IF EXISTS functions_examples_local $ON_CLUSTER SYNC;
