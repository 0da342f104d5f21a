//! The commits that runs have reported, by which histories are ordered and changes list their candidates.

use perftrail_bench::Commit;
use rusqlite::{Connection, params};

use super::{Index, IndexWriter, stored_column};
use crate::error::StoreError;
use crate::forms::encode;

/// A force push is looked for only this far back, which bounds the work of each save.
const MAX_REPLACED_COMMITS: usize = 200;
/// Git never abbreviates a hash further.
const MIN_HASH_DIGITS: u32 = 7;

/// The commits of one repository, as one read of the index sees them.
pub struct Commits<'a> {
    pub(super) connection: &'a Connection,
    pub(super) project_id: u64,
    pub(super) repository: Option<&'a str>,
}

impl Commits<'_> {
    /// Also for a commit that no run has reported, which then has only its id.
    pub fn get(&self, id: &str) -> Result<Commit, StoreError> {
        let sql = "SELECT details FROM commits WHERE project_id = ? AND repository = ? AND id = ?";
        let mut query = self.connection.prepare_cached(sql)?;
        let mut rows = query.query(params![self.project_id, self.repository, id])?;
        rows.next()?.map_or_else(|| Ok(Commit::bare(id)), |row| stored_column(row, "details"))
    }

    /// See [`Commit::predecessor`].
    pub fn predecessor(&self, id: &str) -> Result<Option<String>, StoreError> {
        let sql = "SELECT predecessor FROM commits WHERE project_id = ? AND repository = ? AND id = ?";
        let mut query = self.connection.prepare_cached(sql)?;
        let mut rows = query.query(params![self.project_id, self.repository, id])?;
        Ok(rows.next()?.map_or(Ok(None), |row| row.get(0))?)
    }

    /// What the index would hold of a commit after this account of it. None if that is what it holds now.
    pub fn updated_by(&self, account: &Commit) -> Result<Option<Commit>, StoreError> {
        let known = self.get(&account.id)?;
        let mut updated = known.clone();
        updated.learn_from(account);
        // GitLab does not say that a push was forced, and the tip before such a one may be a descendant.
        if let Some(earlier) = updated.after.as_ref().filter(|_| known.after.is_none())
            && self.line_reaches(earlier, &account.id)?
        {
            updated.after = None;
        }
        Ok((updated != known).then_some(updated))
    }

    fn line_reaches(&self, start: &str, ancestor: &str) -> Result<bool, StoreError> {
        let mut next = Some(start.to_owned());
        for _ in 0..MAX_REPLACED_COMMITS {
            match next {
                Some(commit) if commit != ancestor => next = self.predecessor(&commit)?,
                found => return Ok(found.is_some()),
            }
        }
        Ok(false)
    }
}

impl Index {
    /// The repository and the commit that has this tag, or whose hash starts with this text.
    pub fn commit_named(&self, project_id: u64, name: &str) -> Result<Option<(String, String)>, StoreError> {
        // `instr` spares most commits the parsing of their JSON.
        let sql = "SELECT repository, commits.id FROM commits
                   WHERE project_id = ?1 AND instr(details, ?2)
                     AND (length(?2) >= ?3 AND instr(commits.id, ?2) = 1
                          OR ?2 IN (SELECT value FROM json_each(details, '$.tags')))
                   LIMIT 2";
        let values = params![project_id, name, MIN_HASH_DIGITS];
        let mut found: Vec<_> = self.select(sql, values, |row| Ok((row.get(0)?, row.get(1)?)))?;
        // Two repositories of a project may have the same tag.
        Ok(if found.len() == 1 { found.pop() } else { None })
    }

    /// A repository's web page, from the latest run that knew it.
    pub fn repository_url(&self, project_id: u64, repository: &str) -> Result<Option<String>, StoreError> {
        let sql = "SELECT context ->> 'repository_url' AS url FROM runs
                   WHERE +project_id = ? AND repository = ? AND url IS NOT NULL ORDER BY id DESC LIMIT 1";
        let mut found: Vec<_> = self.select(sql, params![project_id, repository], |row| Ok(row.get(0)?))?;
        Ok(found.pop())
    }

    pub fn read_commits<T>(
        &self,
        project_id: u64,
        repository: Option<&str>,
        read: impl FnOnce(&Commits) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.database.read(|connection| read(&Commits { connection, project_id, repository }))
    }
}

impl IndexWriter<'_> {
    pub fn add_commits(
        &self,
        project_id: u64,
        repository: Option<&str>,
        accounts: &[Commit],
    ) -> Result<(), StoreError> {
        let known = Commits { connection: self.transaction, project_id, repository };
        let mut put =
            self.transaction.prepare_cached("INSERT OR REPLACE INTO commits VALUES (?, ?, ?, ?, ?)")?;
        for account in accounts {
            if let Some(commit) = known.updated_by(account)? {
                put.execute(params![
                    project_id,
                    repository,
                    commit.id,
                    commit.predecessor(),
                    encode(&commit)?
                ])?;
            }
        }
        Ok(())
    }
}
