//! The migrations, and which of them a server has.

use super::client::{Bindings, Client};
use crate::error::StoreError;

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

/// Each statement can be repeated, so a migration that broke off is simply run again.
pub const MIGRATIONS: [Migration; 3] =
    [migration!("001_functions_examples"), migration!("002_example_columns"), migration!("003_profiles")];
const LEDGER: &str = include_str!("../../../migrations/clickhouse/000_ledger.sql");

impl Migration {
    /// `database` and `cluster` are plain names.
    pub fn forward(&self, database: &str, cluster: Option<&str>) -> Vec<String> {
        statements(self.up, database, cluster)
    }

    pub fn backward(&self, database: &str, cluster: Option<&str>) -> Vec<String> {
        statements(self.down, database, cluster)
    }

    pub fn drops_data_going_back(&self) -> bool {
        self.down.contains("DROP ")
    }

    /// What creates the table that records the version.
    pub fn ledger(database: &str, cluster: Option<&str>) -> Vec<String> {
        statements(LEDGER, database, cluster)
    }
}

pub struct Schema<'a> {
    client: &'a Client,
}

impl<'a> Schema<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client }
    }

    /// How many migrations are applied; refuses more than this perftrail knows.
    pub fn version(&self) -> Result<usize, StoreError> {
        let sql = "SELECT engine FROM system.tables WHERE database = currentDatabase() AND name = 'perftrail_migrations_dist'";
        let Some((engine,)) = self.client.select::<(String,)>(sql, &Bindings::default())?.pop() else {
            return Ok(0);
        };
        if (engine == "Distributed") != self.client.settings().cluster.is_some() {
            let problem = "ClickHouse's tables were made with another --clickhouse-cluster, or with none; give it as it was given to `perftrail migrate up`";
            return Err(StoreError::Setting(problem.to_owned()));
        }
        match self.client.select_one(
            "SELECT version FROM perftrail_migrations_$ ORDER BY step DESC LIMIT 1",
            &Bindings::default(),
        )? {
            (found,) if found as usize <= MIGRATIONS.len() => Ok(found as usize),
            (found,) => Err(StoreError::TooNew {
                what: "ClickHouse's schema".to_owned(),
                found,
                known: MIGRATIONS.len() as u32,
            }),
        }
    }

    /// Goes one migration up or down from `version`, towards `target`, and returns the new version.
    pub fn step(&self, version: usize, target: usize) -> Result<usize, StoreError> {
        let (database, cluster) =
            (self.client.settings().database(), self.client.settings().cluster.as_deref());
        let run = |statements: Vec<String>| {
            statements.iter().try_for_each(|sql| self.client.execute(sql, &Bindings::default()))
        };
        let record = |version: usize| {
            let sql = "INSERT INTO perftrail_migrations_$ SELECT count() + 1, {version:UInt32} FROM perftrail_migrations_$";
            self.client.execute(sql, &Bindings::default().number("version", version)).map(|()| version)
        };
        if version < target {
            run(Migration::ledger(database, cluster))?;
            run(MIGRATIONS[version].forward(database, cluster))?;
            return record(version + 1);
        }
        run(MIGRATIONS[version - 1].backward(database, cluster))?;
        record(version - 1)
    }

    pub(super) fn check(&self) -> Result<(), StoreError> {
        match self.version()? {
            version if version == MIGRATIONS.len() => Ok(()),
            version => Err(StoreError::Setting(format!(
                "ClickHouse has {version} of {} migrations; run `perftrail migrate up`",
                MIGRATIONS.len()
            ))),
        }
    }
}

/// Fills in `$ON_CLUSTER`, `$ENGINE[kind, table, version column]` and `$DISTRIBUTED[table, sharding key]`.
fn statements(template: &str, database: &str, cluster: Option<&str>) -> Vec<String> {
    let engine = |arguments: &[&str]| match cluster {
        None => format!("{}({})", arguments[0], arguments[2..].concat()),
        Some(_) => {
            let path = format!("'/clickhouse/tables/{0}/{{shard}}/{database}/{0}_local'", arguments[1]);
            format!(
                "Replicated{}({})",
                arguments[0],
                [&[&path, "'{replica}'"], &arguments[2..]].concat().join(", ")
            )
        }
    };
    // Without a cluster, SQL that names the `_dist` table still works.
    let distributed = |arguments: &[&str]| match cluster {
        None => format!("Merge({database}, '^{}_local$')", arguments[0]),
        Some(cluster) => {
            format!("Distributed(`{cluster}`, {database}, {}_local, {})", arguments[0], arguments[1])
        }
    };
    let fill = |line: &str| {
        let line = line.replace(
            " $ON_CLUSTER",
            &cluster.map_or(String::new(), |cluster| format!(" ON CLUSTER `{cluster}`")),
        );
        let Some((before, (name, (arguments, after)))) = line.split_once('$').and_then(|(before, rest)| {
            let (name, rest) = rest.split_once('[')?;
            Some((before, (name, rest.split_once(']')?)))
        }) else {
            return line + "\n";
        };
        let arguments: Vec<_> = arguments.split(", ").collect();
        format!(
            "{before}{}{after}\n",
            if name == "ENGINE" { engine(&arguments) } else { distributed(&arguments) }
        )
    };
    let sql: String = template.lines().filter(|line| !line.starts_with("--")).map(fill).collect();
    sql.split(';').map(str::trim).filter(|statement| !statement.is_empty()).map(str::to_owned).collect()
}
