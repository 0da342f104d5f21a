//! Reads the version of a database's schema, and migrates it up or down.

use super::bindings::Bindings;
use super::client::Client;
use super::migrations::{MIGRATIONS, Migration};
use crate::error::StoreError;

const WRONG_CLUSTER: &str = "ClickHouse's tables were made with another --clickhouse-cluster, or with none; \
                             give it as it was given to `perftrail migrate up`";

const FIRST_RELEASES_VERSION: usize = 3;

/// The schema of one ClickHouse database. Its version is the number of migrations that are applied.
///
/// Each step up or down appends the new version to a ledger, the table `perftrail_migrations`.
pub struct Schema<'a> {
    client: &'a Client,
}

impl<'a> Schema<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client }
    }

    /// Refuses a version that is newer than this perftrail, and tables that were made for a cluster when
    /// the client has none, or the reverse.
    pub fn version(&self) -> Result<usize, StoreError> {
        let sql = "SELECT engine FROM system.tables
                   WHERE database = currentDatabase() AND name = 'perftrail_migrations_dist'";
        let Some((engine,)) = self.client.select::<(String,)>(sql, &Bindings::default())?.pop() else {
            return Ok(0);
        };
        let was_made_for_cluster = engine == "Distributed";
        if was_made_for_cluster != self.client.settings().cluster.is_some() {
            return Err(StoreError::Setting(WRONG_CLUSTER.to_owned()));
        }
        let sql = "SELECT version FROM perftrail_migrations_$ ORDER BY step DESC LIMIT 1";
        let (version,): (u32,) = self.client.select_one(sql, &Bindings::default())?;
        let known = MIGRATIONS.len() as u32;
        if version > known {
            return Err(StoreError::TooNew { what: "ClickHouse's schema".to_owned(), found: version, known });
        }
        Ok(version as usize)
    }

    /// Applies or undoes migrations, from the current `version` until there are `target` of them.
    pub fn migrate(&self, mut version: usize, target: usize) -> Result<(), StoreError> {
        while version != target {
            version = self.step(version, target)?;
        }
        Ok(())
    }

    /// Goes one migration up or down from `version`, towards `target`, and returns the new version.
    pub fn step(&self, version: usize, target: usize) -> Result<usize, StoreError> {
        let database = self.client.settings().database();
        let cluster = self.client.settings().cluster.as_deref();
        let new_version = if version < target {
            self.check_database()?;
            self.execute_all(&Migration::ledger(database, cluster))?;
            self.execute_all(&MIGRATIONS[version].forward(database, cluster))?;
            if version == FIRST_RELEASES_VERSION && cluster.is_some() {
                self.forget_rollups()?;
            }
            version + 1
        } else {
            self.execute_all(&MIGRATIONS[version - 1].backward(database, cluster))?;
            version - 1
        };
        let sql = "INSERT INTO perftrail_migrations_$
                   SELECT max(step) + 1, {version:UInt32} FROM perftrail_migrations_$";
        self.client.execute(sql, &Bindings::default().number("version", new_version))?;
        Ok(new_version)
    }

    /// Fails unless the database has exactly the migrations that this perftrail knows.
    pub(super) fn check(&self) -> Result<(), StoreError> {
        let version = self.version()?;
        let known = MIGRATIONS.len();
        if version != known {
            let problem =
                format!("ClickHouse has {version} of {known} migrations; run `perftrail migrate up`");
            return Err(StoreError::Setting(problem));
        }
        Ok(())
    }

    /// Such a database replicates its own definitions. It refuses `ON CLUSTER`, and paths in ZooKeeper.
    fn check_database(&self) -> Result<(), StoreError> {
        if self.client.settings().cluster.is_none() {
            return Ok(());
        }
        let sql = "SELECT engine FROM system.databases WHERE name = currentDatabase()";
        let (engine,): (String,) = self.client.select_one(sql, &Bindings::default())?;
        if !matches!(&*engine, "Replicated" | "Shared") {
            return Ok(());
        }
        Err(StoreError::Setting(format!(
            "a database with the engine {engine} cannot be used with --clickhouse-cluster; on ClickHouse Cloud \
             leave that flag out, and elsewhere create the database with `ENGINE = Atomic` on every node"
        )))
    }

    /// The first release let each shard keep its own sums, which would count beside the new ones.
    fn forget_rollups(&self) -> Result<(), StoreError> {
        let touch_all = "INSERT INTO perftrail_periods_$ (project_id, hours, hour, touches)
                         SELECT project_id, hours, hour, 1 FROM perftrail_periods_$ WHERE hours = 1";
        self.client.execute(touch_all, &Bindings::default())?;
        self.client.empty_table("perftrail_function_rollups")?;
        self.client.empty_table("perftrail_part_rollups")?;
        // A server of that release may have rolled up an hour meanwhile.
        self.client.execute(touch_all, &Bindings::default())
    }

    fn execute_all(&self, statements: &[String]) -> Result<(), StoreError> {
        for sql in statements {
            self.client.change_table(sql)?;
        }
        Ok(())
    }
}
