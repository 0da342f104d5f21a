//! Projects in the index.

use rusqlite::params;

use super::{Index, IndexWriter};
use crate::error::StoreError;
use crate::event::Project;

impl Index {
    pub fn projects(&self) -> Result<Vec<Project>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached("SELECT id, name FROM projects ORDER BY id")?;
            query.query_and_then([], |row| Ok(Project { id: row.get(0)?, name: row.get(1)? }))?.collect()
        })
    }
}

impl IndexWriter<'_> {
    pub fn add_project(&self, project: &Project) -> Result<(), StoreError> {
        self.transaction
            .execute("INSERT INTO projects (id, name) VALUES (?, ?)", params![project.id, project.name])?;
        Ok(())
    }
}
