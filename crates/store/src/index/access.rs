//! Projects and tokens in the index.

use perftrail_model::{Project, Token, TokenState};
use rusqlite::{Params, params};

use super::{Index, IndexWriter, stored_column};
use crate::error::StoreError;
use crate::forms::encode;

impl Index {
    /// In the order of their ids.
    pub fn projects(&self) -> Result<Vec<Project>, StoreError> {
        self.select_projects("TRUE ORDER BY id", [])
    }

    pub fn project(&self, name_or_id: &str) -> Result<Option<Project>, StoreError> {
        let id = name_or_id.parse::<i64>().ok();
        Ok(self.select_projects("(name = ? OR id = ?)", params![name_or_id, id])?.pop())
    }

    pub fn last_token_id(&self) -> Result<u64, StoreError> {
        self.number("SELECT max(coalesce(max(id), 0), (SELECT token FROM spent_ids)) FROM tokens")
    }

    /// Revoked tokens count too.
    pub fn has_tokens(&self) -> Result<bool, StoreError> {
        Ok(self.number("SELECT EXISTS (SELECT 1 FROM tokens)")? == 1)
    }

    /// The id and the hash of each revoked token.
    pub fn revoked_tokens(&self) -> Result<Vec<(u64, String)>, StoreError> {
        self.select("SELECT id, sha256 FROM tokens WHERE is_revoked", [], |row| Ok(row.try_into()?))
    }

    pub fn tokens(&self, project_id: u64) -> Result<Vec<TokenState>, StoreError> {
        self.select_tokens("project_id = ? ORDER BY tokens.id", [project_id])
    }

    pub fn token_with_hash(&self, sha256: &str) -> Result<Option<TokenState>, StoreError> {
        Ok(self.select_tokens("sha256 = ?", [sha256])?.pop())
    }

    fn select_projects(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<Project>, StoreError> {
        let sql =
            format!("SELECT id, name, retention_days FROM projects WHERE NOT is_deleted AND {condition}");
        self.select(&sql, values, |row| {
            Ok(Project { id: row.get(0)?, name: row.get(1)?, retention_days: row.get(2)? })
        })
    }

    fn select_tokens(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<TokenState>, StoreError> {
        let sql = format!(
            "SELECT token, name, is_revoked FROM tokens JOIN projects ON projects.id = project_id
             WHERE {condition}"
        );
        self.select(&sql, values, |row| {
            Ok(TokenState { token: stored_column(row, "token")?, project: row.get(1)?, revoked: row.get(2)? })
        })
    }
}

impl IndexWriter<'_> {
    pub fn put_project(&self, project: &Project) -> Result<(), StoreError> {
        // Another project can have the name only if the event that deleted it was lost.
        let sql = "UPDATE projects SET name = id WHERE name = ? AND id != ?";
        self.transaction.execute(sql, params![project.name, project.id])?;
        self.transaction.execute(
            "INSERT INTO projects (id, name, retention_days) VALUES (?1, ?2, ?3)
             ON CONFLICT (id) DO UPDATE SET name = ?2, retention_days = ?3",
            params![project.id, project.name, project.retention_days],
        )?;
        Ok(())
    }

    /// If the event that created a project was lost, the project comes back with its id as its name.
    pub(super) fn ensure_project(&self, id: u64) -> Result<(), StoreError> {
        self.transaction.execute("INSERT OR IGNORE INTO projects (id, name) VALUES (?1, ?1)", [id])?;
        Ok(())
    }

    pub fn add_token(&self, token: &Token, sha256: &str) -> Result<(), StoreError> {
        self.ensure_project(token.project_id)?;
        self.transaction.execute(
            "INSERT INTO tokens (id, project_id, sha256, token) VALUES (?, ?, ?, ?)",
            params![token.id, token.project_id, sha256, encode(token)?],
        )?;
        Ok(())
    }

    pub fn revoke_token(&self, id: u64) -> Result<(), StoreError> {
        self.transaction.execute("UPDATE tokens SET is_revoked = TRUE WHERE id = ?", [id])?;
        Ok(())
    }
}
