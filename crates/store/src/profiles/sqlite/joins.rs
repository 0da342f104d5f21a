//! Chunks clipped to the spans that overlap them.
//!
//! Whichever side is indexed second notes the pair as pending, in the same transaction. The clipped
//! rows follow in another, so a crash in between leaves work to do but loses nothing.

use perftrail_profile::{Row, SampleType};
use rusqlite::{OptionalExtension, params};

use super::SqliteIndex;
use super::stored::part_of;
use super::write::{NewPart, PartWriter};
use crate::error::StoreError;
use crate::profiles::{JoinScope, Part};

impl SqliteIndex {
    /// Some of the pending joins, of one project's profiler or of all; those of one chunk are adjacent.
    pub fn pending_joins(&self, scope: Option<&JoinScope>) -> Result<Vec<Part>, StoreError> {
        let profiler = scope.map(|scope| (scope.project_id, &scope.profiler_id));
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT profile_id, span_id FROM pending_joins CROSS JOIN spans ON spans.id = span_id WHERE ?1 IS NULL OR project_id = ?1 AND profiler_id = ?2 ORDER BY profile_id LIMIT 1000",
            )?;
            query.query_and_then(profiler.unzip(), |row| part_of(connection, row.get(0)?, row.get(1)?))?.collect()
        })
    }

    /// Passes over joins that another thread or process has completed meanwhile.
    pub fn complete_joins(
        &self,
        sample_type: &SampleType,
        joins: &[(&Part, Vec<Row>)],
    ) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let mut writer = PartWriter::new(transaction);
            let mut take = transaction.prepare_cached(
                "DELETE FROM pending_joins
                 WHERE profile_id = (SELECT id FROM profiles WHERE project_id = ?1 AND key = ?2)
                   AND span_id = (SELECT id FROM spans WHERE project_id = ?1 AND profiler_id = ?3 AND key = ?4)
                 RETURNING profile_id, span_id",
            )?;
            for (part, rows) in joins {
                let (info, Some(span)) = (&part.profile.info, &part.span) else { continue };
                let taken: Option<(i64, i64)> = take.query_row(params![info.project_id, info.id, span.profiler_id, span.id], |row| row.try_into()).optional()?;
                let Some((profile_id, span_id)) = taken.filter(|_| !rows.is_empty()) else { continue };
                // The clipped rows live as long as their chunk, and need their span for that time.
                transaction.prepare_cached("UPDATE spans SET expires = ?1 WHERE id = ?2 AND expires < ?1")?.execute([info.expires, span_id])?;
                let transaction = Some(span.transaction.as_str());
                writer.add_part(&NewPart { info, profile_id, span_id: Some(span_id), transaction, start: part.time().start, sample_type, is_default: true }, rows)?;
            }
            writer.finish()
        })
    }
}
