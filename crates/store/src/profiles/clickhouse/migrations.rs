//! The migrations of ClickHouse's schema, as the statements for a single server or for a cluster.
//!
//! Their `.sql` files serve both, through three placeholders. The last two may occur once in a line.
//!
//! - `$ON_CLUSTER` runs the statement on every node of a cluster.
//! - `$ENGINE[engine, table]`, with an optional version column, is an engine that a cluster replicates.
//! - `$DISTRIBUTED[table, sharding key]` is the engine of the `_dist` table in front of a `_local` one.

/// One numbered change of the schema, with the SQL that applies it and the SQL that reverts it.
pub struct Migration {
    pub name: &'static str,
    up: &'static str,
    down: &'static str,
}

macro_rules! migration {
    ($name:literal) => {
        Migration {
            name: $name,
            up: include_str!(concat!("../../../migrations/clickhouse/", $name, ".up.sql")),
            down: include_str!(concat!("../../../migrations/clickhouse/", $name, ".down.sql")),
        }
    };
}

/// All migrations in order. Each statement can be repeated, so one that broke off is simply run again.
pub const MIGRATIONS: [Migration; 4] = [
    migration!("001_functions_examples"),
    migration!("002_example_columns"),
    migration!("003_profiles"),
    migration!("004_labels_and_totals"),
];
const LEDGER: &str = include_str!("../../../migrations/clickhouse/000_ledger.sql");

impl Migration {
    /// `database` and `cluster` become part of the SQL, so they must be plain names.
    pub fn forward(&self, database: &str, cluster: Option<&str>) -> Vec<String> {
        Deployment { database, cluster }.statements(self.up)
    }

    pub fn backward(&self, database: &str, cluster: Option<&str>) -> Vec<String> {
        Deployment { database, cluster }.statements(self.down)
    }

    pub fn drops_data_going_back(&self) -> bool {
        self.down.contains("DROP ")
    }

    /// The statements that create the ledger, which is the table that records the schema's version.
    pub fn ledger(database: &str, cluster: Option<&str>) -> Vec<String> {
        Deployment { database, cluster }.statements(LEDGER)
    }
}

/// Where the tables are to be, which decides what the placeholders become.
struct Deployment<'a> {
    database: &'a str,
    cluster: Option<&'a str>,
}

impl Deployment<'_> {
    /// Drops the template's comments, fills in its placeholders, and splits it into statements.
    fn statements(&self, template: &str) -> Vec<String> {
        let on_cluster = self.cluster.map_or(String::new(), |cluster| format!(" ON CLUSTER `{cluster}`"));
        let mut sql = String::new();
        for line in template.lines().filter(|line| !line.starts_with("--")) {
            let line = line.replace(" $ON_CLUSTER", &on_cluster);
            sql += &self.fill_in_engine(&line).unwrap_or(line);
            sql.push('\n');
        }
        sql.split(';').map(str::trim).filter(|statement| !statement.is_empty()).map(str::to_owned).collect()
    }

    /// Returns `None` if the line has neither `$ENGINE` nor `$DISTRIBUTED`.
    fn fill_in_engine(&self, line: &str) -> Option<String> {
        let (before, rest) = line.split_once('$')?;
        let (placeholder, rest) = rest.split_once('[')?;
        let (arguments, after) = rest.split_once(']')?;
        let arguments: Vec<_> = arguments.split(", ").collect();
        let engine = if placeholder == "ENGINE" {
            self.local_engine(arguments[0], arguments[1], arguments.get(2).copied())
        } else {
            self.distributed_engine(arguments[0], arguments[1])
        };
        Some(format!("{before}{engine}{after}"))
    }

    fn local_engine(&self, engine: &str, table: &str, version_column: Option<&str>) -> String {
        if self.cluster.is_none() {
            return format!("{engine}({})", version_column.unwrap_or_default());
        }
        // `{shard}` and `{replica}` are macros that each node's own configuration defines.
        let keeper_path = format!("'/clickhouse/tables/{table}/{{shard}}/{}/{table}_local'", self.database);
        let mut arguments = vec![keeper_path.as_str(), "'{replica}'"];
        arguments.extend(version_column);
        format!("Replicated{engine}({})", arguments.join(", "))
    }

    fn distributed_engine(&self, table: &str, sharding_key: &str) -> String {
        let database = self.database;
        match self.cluster {
            Some(cluster) => format!("Distributed(`{cluster}`, {database}, {table}_local, {sharding_key})"),
            // Without a cluster, SQL that names the `_dist` table still works.
            None => format!("Merge({database}, '^{table}_local$')"),
        }
    }
}
