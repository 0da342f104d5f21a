//! Joins chunks of continuous profiles with the spans that overlap them, which gives clipped parts.
//!
//! Whichever side is indexed second notes the pair as pending, in the same transaction. The clipped
//! rows follow in another, so a crash in between leaves work to do but loses nothing.

use perftrail_profile::Span;
use rusqlite::{OptionalExtension, Transaction, params};

use super::index::SqliteIndex;
use super::parts::PartWriter;
use super::stored::load_profile_and_span;
use crate::error::StoreError;
use crate::profiles::new_part::NewPart;
use crate::profiles::{JoinScope, Part, PartRows, ProfileInfo};

impl SqliteIndex {
    /// Up to 1,000 pending joins, of the scope's profiler or of all. Those of one chunk are adjacent, so
    /// that the caller need read each chunk only once.
    pub fn pending_joins(&self, scope: Option<&JoinScope>) -> Result<Vec<Part>, StoreError> {
        let project_id = scope.map(|scope| scope.project_id);
        let profiler_id = scope.map(|scope| &scope.profiler_id);
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT profile_id, span_id FROM pending_joins CROSS JOIN spans ON spans.id = span_id
                 WHERE ?1 IS NULL OR project_id = ?1 AND profiler_id = ?2
                 ORDER BY profile_id LIMIT 1000",
            )?;
            let parts = query.query_and_then(params![project_id, profiler_id], |row| {
                load_profile_and_span(connection, row.get(0)?, row.get(1)?)
            })?;
            parts.collect()
        })
    }

    /// Writes each join's clipped rows, unless another thread or process has completed it meanwhile.
    pub fn complete_joins(&self, joins: &[(&Part, PartRows)]) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let mut writer = PartWriter::new(transaction);
            for (part, content) in joins {
                let info = &part.profile.info;
                let Some(span) = &part.span else { continue };
                let Some((profile_id, span_id)) = take_pending_join(transaction, info, span)? else {
                    continue;
                };
                if content.rows.is_empty() {
                    continue;
                }
                // The clipped rows live as long as their chunk, and need their span for that time.
                transaction
                    .prepare_cached("UPDATE spans SET expires = ?1 WHERE id = ?2 AND expires < ?1")?
                    .execute([info.expires, span_id])?;
                writer.add_part(&NewPart { info, span: Some(span), content }, profile_id, Some(span_id))?;
            }
            writer.finish()
        })
    }
}

/// Removes a join from the pending ones. If it was among them, returns the row ids of its chunk and span.
fn take_pending_join(
    transaction: &Transaction,
    chunk: &ProfileInfo,
    span: &Span,
) -> Result<Option<(i64, i64)>, StoreError> {
    let mut delete = transaction.prepare_cached(
        "DELETE FROM pending_joins
         WHERE profile_id = (SELECT id FROM profiles WHERE project_id = ?1 AND key = ?2)
           AND span_id = (SELECT id FROM spans WHERE project_id = ?1 AND profiler_id = ?3 AND key = ?4)
         RETURNING profile_id, span_id",
    )?;
    let values = params![chunk.project_id, chunk.id, span.profiler_id, span.id];
    Ok(delete.query_row(values, |row| row.try_into()).optional()?)
}
