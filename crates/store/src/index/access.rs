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
        Ok(self.select_projects("name = ? OR id = ?", params![name_or_id, id])?.pop())
    }

    /// It is 0 until the first token is created.
    pub fn last_token_id(&self) -> Result<u64, StoreError> {
        self.number("SELECT coalesce(max(id), 0) FROM tokens")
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
        let sql = format!("SELECT id, name, retention_days FROM projects WHERE {condition}");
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
        self.transaction.execute(
            "INSERT INTO projects VALUES (?1, ?2, ?3)
             ON CONFLICT (id) DO UPDATE SET name = ?2, retention_days = ?3",
            params![project.id, project.name, project.retention_days],
        )?;
        Ok(())
    }

    pub fn add_token(&self, token: &Token, sha256: &str) -> Result<(), StoreError> {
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
