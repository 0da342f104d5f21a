//! The settings that go with each request, where ClickHouse's defaults would lose rows or give stale answers.
//!
//! ClickHouse Cloud forbids changing some settings, so none is sent that is not needed.

/// A setting's name and value.
pub type Setting = (&'static str, &'static str);

/// ClickHouse refuses an insert into more partitions, and ClickHouse Cloud does not let that be changed.
pub const MAX_PARTITIONS: usize = 100;

const EVERYWHERE: [Setting; 5] = [
    // A query that fails midway then has a failing status, and not half an answer.
    ("wait_end_of_query", "1"),
    ("output_format_json_quote_64bit_integers", "0"),
    ("async_insert", "0"),
    // This covers `INSERT … SELECT` on older servers. Since 26.2 it is ignored, and each block needs its own token.
    ("insert_deduplicate", "0"),
    // Rows that replace each other always share a partition.
    ("do_not_merge_across_partitions_select_final", "1"),
];

/// ClickHouse Cloud has replicas behind one address. A single server ignores this.
const WITHOUT_A_CLUSTER: [Setting; 1] = [("select_sequential_consistency", "1")];

const ON_A_CLUSTER: [Setting; 8] = [
    // An acknowledged insert is on most replicas of its shard, which with two is both.
    ("insert_distributed_sync", "1"),
    ("insert_quorum", "auto"),
    ("insert_quorum_timeout", "20000"),
    // Reads and writes go to the same replica for as long as it is up, however slow it is.
    ("load_balancing", "in_order"),
    ("prefer_localhost_replica", "0"),
    ("use_hedged_requests", "0"),
    // Otherwise each shard would roll up its own parts, and keep the sums where the sharding key does not put them.
    ("parallel_distributed_insert_select", "0"),
    // A deletion may take as long as the client waits for a statement by default.
    ("distributed_ddl_task_timeout", "600"),
];

/// A change to a table waits for every replica.
pub const CHANGING_TABLES: [Setting; 1] = [("alter_sync", "2")];

/// A table of any size may be emptied. Servers before 23.12 refuse this setting, so nothing else sends it.
pub const EMPTYING_TABLES: [Setting; 1] = [("max_table_size_to_drop", "0")];

/// Those of every request, unless the user's URL gives others.
pub fn defaults(has_cluster: bool) -> impl Iterator<Item = Setting> {
    let own = if has_cluster { &ON_A_CLUSTER[..] } else { &WITHOUT_A_CLUSTER };
    EVERYWHERE.into_iter().chain(own.iter().copied())
}
