//! Pages through a function's examples, which are the profiles that have it: the worst, the most typical or
//! the latest first.
//!
//! Each appearance gets a *rank* from the order, and the lowest rank comes first. A [`Cursor`] is an
//! appearance's place in that order, so the last one of a page says where the next page begins.

use std::ops::ControlFlow;

use perftrail_model::{Cursor, Example, ExampleOrder, ExampleQuery, ProfileFilter};
use perftrail_profile::{Function, SampleType};
use rusqlite::Connection;

use super::appearances::{Appearance, FunctionSearch, Starts, UNKNOWN_START};
use super::index::SqliteIndex;
use super::packing::Blob;
use super::stored::load_part;
use crate::error::StoreError;
use crate::profiles::Availability;
use crate::profiles::answers::{PartRow, example_of};

impl SqliteIndex {
    /// Returns one page of examples, and the cursor for the next page if there is one.
    pub fn examples(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
        query: &ExampleQuery,
    ) -> Result<(Vec<Example>, Option<Cursor>), StoreError> {
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
        self.database.read(|connection| {
            let mut search =
                FunctionSearch::for_whole_spans(connection, project_id, filter, sample_type, function)?;
            search.buckets.retain(|bucket| bucket.availability != Availability::Discarded);
            let mut candidates = collect_candidates(&search, query, limit)?;
            let mut page = rank_candidates(connection, &mut candidates, query, limit)?;
            let has_more = page.len() > limit;
            page.truncate(limit);
            let next = if has_more { page.last().map(|(place, _)| *place) } else { None };
            let mut examples = Vec::new();
            for (_, appearance) in page {
                examples.extend(example_of(load_rows(&search, appearance)?, filter));
            }
            Ok((examples, next))
        })
    }
}

/// The appearances whose value is within the query's bounds.
///
/// For the latest examples it stops after the day that fills the page. The other orders need every day.
fn collect_candidates(
    search: &FunctionSearch,
    query: &ExampleQuery,
    limit: usize,
) -> Result<Vec<Appearance>, StoreError> {
    let is_latest = query.order == ExampleOrder::Latest;
    let starts = if is_latest { Starts::Needed } else { Starts::Optional };
    let bounds = query.min.unwrap_or(i64::MIN)..=query.max.unwrap_or(i64::MAX);
    let mut candidates = Vec::new();
    search.for_each_day(starts, |appearances| {
        for appearance in appearances {
            let Appearance { part_id, charged, start, .. } = appearance;
            // What earlier pages showed must not count towards filling this one.
            let was_shown = is_latest
                && !is_after_cursor(&Cursor { rank: -start, start, part: part_id, median: 0 }, query);
            if bounds.contains(&charged) && !was_shown {
                candidates.push(appearance);
            }
        }
        if is_latest && candidates.len() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(candidates)
}

/// The next `limit` examples in order, and one more if there is one, each with its place.
fn rank_candidates<'a>(
    connection: &Connection,
    candidates: &'a mut [Appearance],
    query: &ExampleQuery,
    limit: usize,
) -> Result<Vec<(Cursor, &'a Appearance)>, StoreError> {
    // Later pages keep the first page's median, so that new profiles do not change the order.
    let median = match query.cursor {
        Some(cursor) => cursor.median,
        None if query.order == ExampleOrder::Typical => median_charged(candidates),
        None => 0,
    };
    let rank_of = |appearance: &Appearance| match query.order {
        ExampleOrder::Worst => -appearance.charged,
        ExampleOrder::Typical => appearance.charged.saturating_sub(median).saturating_abs(),
        ExampleOrder::Latest => -appearance.start,
    };

    // Starts break ties, but each costs a lookup, so only the ranks that can reach this page get theirs.
    let first_rank = query.cursor.map_or(i64::MIN, |cursor| cursor.rank);
    let mut later_ranks: Vec<_> = candidates.iter().map(rank_of).filter(|rank| *rank > first_rank).collect();
    let last_rank =
        if limit < later_ranks.len() { *later_ranks.select_nth_unstable(limit).1 } else { i64::MAX };

    let mut select_start =
        connection.prepare_cached("SELECT start FROM members WHERE bucket_id = ? AND part_id = ?")?;
    let mut ranked = Vec::new();
    for appearance in &*candidates {
        let rank = rank_of(appearance);
        if !(first_rank..=last_rank).contains(&rank) {
            continue;
        }
        let start = match appearance.start {
            UNKNOWN_START if appearance.span_id.is_none() => {
                select_start.query_row([appearance.bucket_id, appearance.part_id], |row| row.get(0))?
            }
            start => start,
        };
        ranked.push((Cursor { rank, start, part: appearance.part_id, median }, appearance));
    }
    ranked.retain(|(place, _)| is_after_cursor(place, query));
    ranked.sort_unstable_by_key(|(place, _)| place.place());
    ranked.truncate(limit.saturating_add(1));
    Ok(ranked)
}

/// The lower median, or 0 if there are no appearances. It reorders them.
fn median_charged(appearances: &mut [Appearance]) -> i64 {
    if appearances.is_empty() {
        return 0;
    }
    let middle = (appearances.len() - 1) / 2;
    let (_, median, _) = appearances.select_nth_unstable_by_key(middle, |appearance| appearance.charged);
    median.charged
}

fn is_after_cursor(candidate: &Cursor, query: &ExampleQuery) -> bool {
    query.cursor.is_none_or(|cursor| candidate.place() > cursor.place())
}

/// The function's row in each of the appearance's parts.
fn load_rows(search: &FunctionSearch, appearance: &Appearance) -> Result<Vec<PartRow>, StoreError> {
    let mut query = search.connection.prepare_cached("SELECT rows FROM parts WHERE id = ?")?;
    let mut rows = Vec::new();
    for &part_id in appearance.other_pieces.iter().chain([&appearance.part_id]) {
        let unpacked =
            query.query_row([part_id], |row| Ok(search.find_row(Blob::part(row.get_ref(0)?.as_blob()?))))?;
        let (usage, thread_id) = unpacked?.unwrap_or_default();
        rows.push(PartRow { part: load_part(search.connection, part_id)?, usage, thread_id });
    }
    Ok(rows)
}
