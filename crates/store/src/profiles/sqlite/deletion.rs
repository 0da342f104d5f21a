//! Removes profiles, or all of a project, and the names that nothing uses afterwards.

use foldhash::HashSet;
use perftrail_model::ProfileSelection;
use rusqlite::{Connection, Params, Transaction, params};

use super::buckets::totals_of_bucket;
use super::index::SqliteIndex;
use super::parts::PartWriter;
use super::postings;
use super::stored::select_profiles;
use super::totals::Wanted;
use crate::error::StoreError;
use crate::profiles::StoredProfile;
use crate::profiles::entry::nanoseconds;
use crate::segments::Lane;

impl SqliteIndex {
    pub fn find_profiles(
        &self,
        project_id: u64,
        selection: &ProfileSelection,
        limit: usize,
    ) -> Result<Vec<StoredProfile>, StoreError> {
        let ProfileSelection { ids, since, until, release, environment, service, labels } = selection;
        let condition = "project_id = ?1 AND (?2 = '[]' OR key IN (SELECT value FROM json_each(?2)))
            AND (?3 IS NULL OR start >= ?3) AND (?4 IS NULL OR start <= ?4) AND (?5 IS NULL OR release = ?5)
            AND (?6 IS NULL OR environment = ?6) AND (?7 IS NULL OR service = ?7)
            AND NOT EXISTS (SELECT key, value FROM json_each(?8) EXCEPT SELECT key, value FROM json_each(labels))
            LIMIT ?9";
        let values = params![
            project_id,
            serde_json::to_string(ids)?,
            since.map(nanoseconds),
            until.map(nanoseconds),
            release,
            environment,
            service,
            serde_json::to_string(labels)?,
            limit
        ];
        self.database.read(|connection| select_profiles(connection, condition, values))
    }

    pub fn profiles_in(&self, lane: &Lane) -> Result<Vec<StoredProfile>, StoreError> {
        self.database.read(|connection| {
            select_profiles(connection, "hour = ? AND node = ?", params![lane.hour, lane.node])
        })
    }

    pub fn remove_profiles(&self, project_id: u64, profiles: &[StoredProfile]) -> Result<(), StoreError> {
        const PROFILES: &str =
            "SELECT id FROM profiles WHERE project_id = ? AND key IN (SELECT value FROM json_each(?))";
        const LISTED: &str = "(SELECT value FROM json_each(?1))";
        let keys = serde_json::to_string(&Vec::from_iter(profiles.iter().map(|profile| &profile.info.id)))?;
        self.database.write(|transaction| {
            let sql = format!("SELECT id FROM parts WHERE profile_id IN ({PROFILES}) ORDER BY id");
            let part_ids = ids(transaction, &sql, params![project_id, keys])?;
            let parts = serde_json::to_string(&part_ids)?;
            let sql = format!("SELECT DISTINCT bucket_id FROM members WHERE part_id IN {LISTED}");
            let buckets = ids(transaction, &sql, [&parts])?;

            let mut writer = PartWriter::new(transaction);
            for bucket_id in buckets {
                postings::remove_parts(transaction, bucket_id, &part_ids)?;
                let sql = format!("DELETE FROM members WHERE +part_id IN {LISTED} AND bucket_id = ?2");
                transaction.execute(&sql, params![parts, bucket_id])?;
                writer.recount(bucket_id)?;
            }
            writer.finish()?;
            transaction.execute(&format!("DELETE FROM parts WHERE id IN {LISTED}"), [&parts])?;
            transaction.execute(&format!("DELETE FROM profiles WHERE id IN ({PROFILES})"), params![project_id, keys])?;
            transaction.execute(
                "DELETE FROM label_sets WHERE id NOT IN (SELECT label_set_id FROM members WHERE label_set_id NOT NULL)",
                [],
            )?;
            prune_functions(transaction, project_id as i64)
        })?;
        self.database.truncate_log()
    }

    pub fn remove_project(&self, project_id: u64) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            remove_rows(transaction, "project_id = ?1", project_id as i64)?;
            prune_functions(transaction, project_id as i64)
        })?;
        self.database.truncate_log()
    }
}

/// Removes the buckets, profiles, labels and spans that meet a condition on their project or their expiry.
pub fn remove_rows(transaction: &Transaction, condition: &'static str, value: i64) -> Result<(), StoreError> {
    let projects =
        ids(transaction, &format!("SELECT DISTINCT project_id FROM buckets WHERE {condition}"), [value])?;
    let in_buckets = format!("bucket_id IN (SELECT id FROM buckets WHERE {condition})");
    let of_members = format!("id IN (SELECT part_id FROM members WHERE {in_buckets})");
    // The order matters: rows that are found through another table go before that table's own.
    let deletions = [
        ("postings", &*in_buckets),
        ("rollups", &in_buckets),
        ("parts", &of_members),
        ("members", &in_buckets),
        ("buckets", condition),
        ("profiles", condition),
        ("label_sets", condition),
        ("spans", condition),
    ];
    for (table, condition) in deletions {
        transaction.execute(&format!("DELETE FROM {table} WHERE {condition}"), [value])?;
    }
    projects.into_iter().try_for_each(|project_id| prune_functions(transaction, project_id))
}

/// Generated code brings new names with each release, which would pile up for ever.
fn prune_functions(transaction: &Transaction, project_id: i64) -> Result<(), StoreError> {
    let mut unused =
        HashSet::from_iter(ids(transaction, "SELECT id FROM functions WHERE project_id = ?", [project_id])?);
    let mut buckets = transaction.prepare("SELECT id, rolled_part FROM buckets WHERE project_id = ?")?;
    for bucket in buckets.query_map([project_id], |row| row.try_into())? {
        let (bucket_id, rolled_part) = bucket?;
        let totals = totals_of_bucket(transaction, bucket_id, rolled_part, Wanted::Sums)?;
        for (function_id, _) in totals.sums.iter() {
            unused.remove(&function_id);
        }
    }
    let unused = serde_json::to_string(&Vec::from_iter(unused))?;
    for (table, column) in [("aliases", "function_id"), ("functions", "id")] {
        transaction.execute(
            &format!("DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))"),
            [&unused],
        )?;
    }
    Ok(())
}

fn ids(connection: &Connection, sql: &str, values: impl Params) -> Result<Vec<i64>, StoreError> {
    connection.prepare(sql)?.query_and_then(values, |row| Ok(row.get(0)?))?.collect()
}
