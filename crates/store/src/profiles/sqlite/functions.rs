//! Ranks functions over many profiles, and looks them up by name.

use std::cmp::Reverse;
use std::io;

use perftrail_model::{FunctionQuery, FunctionSort, FunctionStats, ProfileFilter, Ranking};
use perftrail_profile::{Function, FunctionUsage, SampleType};
use rusqlite::{Connection, OptionalExtension, params};

use super::buckets::matching_buckets;
use super::index::SqliteIndex;
use super::totals::{FunctionTotal, Totals};
use crate::error::StoreError;
use crate::profiles::answers::closest;

/// A function with the value by which it is ranked.
struct RankedFunction<'a> {
    sort_key: (i64, i64),
    function: &'a Function,
    total: &'a FunctionTotal,
}

impl SqliteIndex {
    pub fn functions(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        query: &FunctionQuery,
    ) -> Result<Ranking, StoreError> {
        let (mut functions, profiles) = self.database.read(|connection| {
            let mut totals = Totals { has_only_sums: query.needs_only_sums, ..Totals::default() };
            let mut profiles = 0;
            for bucket in matching_buckets(connection, project_id, filter, Some(sample_type))? {
                bucket.add_to(&mut totals, connection)?;
                profiles += bucket.count_parts(connection)?;
            }
            Ok((with_names(connection, project_id, totals)?, profiles))
        })?;
        let whole = functions.iter().map(|(_, total)| total.usage.own).fold(0, i64::saturating_add);
        retain_matching(&mut functions, query);
        Ok(Ranking { functions: ranked_page(&functions, query)?, matching: functions.len(), profiles, whole })
    }

    /// The functions that a person could mean by `text`, a name or a fingerprint; only the closest matches.
    pub fn find_functions(&self, project_id: u64, text: &str) -> Result<Vec<Function>, StoreError> {
        // Fingerprints are not stored, so any function may be the one that a number means.
        let may_be_fingerprint = text.parse::<u32>().is_ok();
        let mut candidates = Vec::new();
        self.database.read(|connection| {
            for_each_function(connection, project_id, |_, package, name| {
                if name.contains(text) || text.ends_with(name) || may_be_fingerprint {
                    candidates.push(Function { package: package.into(), name: name.into() });
                }
            })?;
            Ok(())
        })?;
        Ok(closest(text, candidates))
    }

    pub fn find_aliases(&self, project_id: u64, fingerprint: u32) -> Result<Vec<Function>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT package, name FROM aliases CROSS JOIN functions ON id = function_id
                 WHERE fingerprint = ? AND project_id = ? ORDER BY 1, 2",
            )?;
            let function = |row: &rusqlite::Row| Ok(Function { package: row.get(0)?, name: row.get(1)? });
            query.query_and_then(params![fingerprint, project_id], function)?.collect()
        })
    }
}

/// The function's row id, if any profile of the project has had it.
pub fn find_function_id(
    connection: &Connection,
    project_id: u64,
    function: &Function,
) -> Result<Option<i64>, StoreError> {
    let mut query = connection
        .prepare_cached("SELECT id FROM functions WHERE project_id = ? AND package = ? AND name = ?")?;
    let values = params![project_id, &*function.package, &*function.name];
    Ok(query.query_row(values, |row| row.get(0)).optional()?)
}

/// Calls `visit` with the row id, package and name of each of the project's functions.
fn for_each_function(
    connection: &Connection,
    project_id: u64,
    mut visit: impl FnMut(i64, &str, &str),
) -> rusqlite::Result<()> {
    let mut query =
        connection.prepare_cached("SELECT id, package, name FROM functions WHERE project_id = ?")?;
    let mut rows = query.query([project_id])?;
    while let Some(row) = rows.next()? {
        visit(row.get(0)?, row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?);
    }
    Ok(())
}

/// Replaces the row ids in `totals` with the functions that they stand for.
fn with_names(
    connection: &Connection,
    project_id: u64,
    mut totals: Totals,
) -> Result<Vec<(Function, FunctionTotal)>, StoreError> {
    let mut functions = Vec::with_capacity(totals.by_function.len());
    for_each_function(connection, project_id, |id, package, name| {
        if let Some(total) = totals.by_function.remove(&id) {
            functions.push((Function { package: package.into(), name: name.into() }, total));
        }
    })?;
    Ok(functions)
}

/// Applies the query's search, and drops library code and idle functions unless it asks for all.
fn retain_matching(functions: &mut Vec<(Function, FunctionTotal)>, query: &FunctionQuery) {
    // If no function is application code, all count as such, so that the list is not empty.
    if !functions.iter().any(|(_, total)| total.usage.in_app) {
        for (_, total) in functions.iter_mut() {
            total.usage.in_app = true;
        }
    }
    let search = query.search.as_deref().map(str::to_lowercase);
    functions.retain(|(Function { package, name }, FunctionTotal { usage, .. })| {
        let matches_search =
            search.as_ref().is_none_or(|text| format!("{package}.{name}").to_lowercase().contains(text));
        matches_search && (query.all || usage.in_app && !usage.is_idle())
    });
}

/// Sorts the functions, and returns the page that the query asks for. Unless the order is by a percentile,
/// only that page's sketches are built.
fn ranked_page(
    functions: &[(Function, FunctionTotal)],
    query: &FunctionQuery,
) -> io::Result<Vec<FunctionStats>> {
    let mut ranked = Vec::with_capacity(functions.len());
    for (function, total) in functions {
        ranked.push(RankedFunction { sort_key: sort_key(total, query.sort)?, function, total });
    }
    ranked.sort_unstable_by_key(|&RankedFunction { sort_key, function, .. }| {
        (Reverse(sort_key), &function.name, &function.package)
    });

    let offset = query.cursor.unwrap_or(0) as usize;
    let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
    let mut page = Vec::new();
    for RankedFunction { function, total, .. } in ranked.into_iter().skip(offset).take(limit) {
        page.push(FunctionStats {
            function: FunctionUsage::new(function.clone(), total.usage),
            percentiles: (&total.sketch()?).into(),
        });
    }
    Ok(page)
}

/// The value that `sort` names, and then the function's total. That breaks ties, such as those among the
/// many functions that are never charged.
fn sort_key(total: &FunctionTotal, sort: FunctionSort) -> io::Result<(i64, i64)> {
    let percentile = |percent| total.sketch().map(|sketch| sketch.percentiles([percent])[0]);
    let value = match sort {
        FunctionSort::Charged => total.usage.charged,
        FunctionSort::Own => total.usage.own,
        FunctionSort::Total => total.usage.total,
        FunctionSort::Count => total.usage.count as i64,
        FunctionSort::Max => total.usage.max,
        FunctionSort::Profiles => total.parts as i64,
        FunctionSort::P50 => percentile(50)?,
        FunctionSort::P75 => percentile(75)?,
        FunctionSort::P95 => percentile(95)?,
        FunctionSort::P99 => percentile(99)?,
        // With all keys equal, the names decide.
        FunctionSort::Name => return Ok((0, 0)),
    };
    Ok((value, total.usage.total))
}
