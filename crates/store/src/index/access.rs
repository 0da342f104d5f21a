//! Projects and tokens in the index.

use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Index, IndexWriter};
use crate::error::StoreError;
use crate::event::{Project, Token};
use crate::sqlite::json_column;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TokenState {
    #[serde(flatten)]
    pub token: Token,
    pub project: String,
    pub revoked: bool,
}

impl Index {
    pub fn projects(&self) -> Result<Vec<Project>, StoreError> {
        self.select_projects("TRUE ORDER BY id", [])
    }

    pub fn project(&self, name_or_id: &str) -> Result<Option<Project>, StoreError> {
        Ok(self
            .select_projects("name = ? OR id = ?", params![name_or_id, name_or_id.parse::<i64>().ok()])?
            .pop())
    }

    /// 0 until the first token is created.
    pub fn last_token_id(&self) -> Result<u64, StoreError> {
        self.database.read(|connection| {
            Ok(connection
                .prepare_cached("SELECT coalesce(max(id), 0) FROM tokens")?
                .query_row([], |row| row.get(0))?)
        })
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
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(&format!(
                "SELECT id, name, retention_days FROM projects WHERE {condition}"
            ))?;
            query
                .query_and_then(values, |row| {
                    Ok(Project { id: row.get(0)?, name: row.get(1)?, retention_days: row.get(2)? })
                })?
                .collect()
        })
    }

    fn select_tokens(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<TokenState>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(&format!("SELECT token, name, is_revoked FROM tokens JOIN projects ON projects.id = project_id WHERE {condition}"))?;
            query.query_and_then(values, |row| Ok(TokenState { token: json_column(row, "token")?, project: row.get(1)?, revoked: row.get(2)? }))?.collect()
        })
    }
}

impl IndexWriter<'_> {
    pub fn put_project(&self, Project { id, name, retention_days }: &Project) -> Result<(), StoreError> {
        let upsert = "INSERT INTO projects VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET name = ?2, retention_days = ?3";
        self.transaction.execute(upsert, params![id, name, retention_days])?;
        Ok(())
    }

    pub fn add_token(&self, token: &Token, sha256: &str) -> Result<(), StoreError> {
        let values = params![token.id, token.project_id, sha256, serde_json::to_string(token)?];
        self.transaction
            .execute("INSERT INTO tokens (id, project_id, sha256, token) VALUES (?, ?, ?, ?)", values)?;
        Ok(())
    }

    pub fn revoke_token(&self, id: u64) -> Result<(), StoreError> {
        self.transaction.execute("UPDATE tokens SET is_revoked = TRUE WHERE id = ?", [id])?;
        Ok(())
    }
}
