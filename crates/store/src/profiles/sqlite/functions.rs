//! Functions ranked over many profiles.

use std::cmp::Reverse;

use perftrail_profile::{Function, FunctionUsage, SampleType};
use rusqlite::{Connection, OptionalExtension, params};

use super::SqliteIndex;
use super::buckets::matching;
use super::packing::{Total, Totals};
use crate::error::StoreError;
use crate::profiles::query::closest;
use crate::profiles::{Filter, FunctionQuery, FunctionStats, Sort};

impl SqliteIndex {
    /// One page, how many functions match in all, and over how many profiles.
    pub fn functions(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        query: &FunctionQuery,
    ) -> Result<(Vec<FunctionStats>, usize, u64), StoreError> {
        let (mut found, profiles) = self.database.read(|connection| {
            let (mut totals, mut profiles) = (Totals::default(), 0);
            for bucket in matching(connection, project_id, filter, Some(sample_type))? {
                bucket.add_to(&mut totals, connection)?;
                profiles += bucket.count_parts(connection)?;
            }
            let mut found = Vec::with_capacity(totals.0.len());
            each_function(connection, project_id, |id, package, name| {
                found.extend(
                    totals
                        .0
                        .remove(&id)
                        .map(|total| (Function { package: package.into(), name: name.into() }, total)),
                );
            })?;
            Ok((found, profiles))
        })?;

        // Where nothing is application code, everything is.
        if !found.iter().any(|(_, total)| total.usage.in_app) {
            found.iter_mut().for_each(|(_, total)| total.usage.in_app = true);
        }
        let search = query.search.as_deref().map(str::to_lowercase);
        found.retain(|(Function { package, name }, Total { usage, .. })| {
            let is_sought =
                search.as_ref().is_none_or(|text| format!("{package}.{name}").to_lowercase().contains(text));
            is_sought && (query.all || usage.in_app && !usage.is_idle())
        });
        let ranked = found
            .iter()
            .map(|(function, total)| Ok((Reverse(sort_value(total, query.sort)?), function, total)));
        let mut ranked = ranked.collect::<std::io::Result<Vec<_>>>()?;
        ranked.sort_unstable_by_key(|&(value, function, _)| (value, &function.name, &function.package));
        let page = ranked
            .iter()
            .skip(query.cursor.unwrap_or(0) as usize)
            .take(query.limit.map_or(usize::MAX, |limit| limit as usize));
        let stats = page.map(|&(_, function, total)| {
            Ok(FunctionStats {
                function: FunctionUsage::new(function.clone(), total.usage),
                percentiles: (&total.sketch()?).into(),
            })
        });
        Ok((stats.collect::<std::io::Result<_>>()?, ranked.len(), profiles))
    }

    /// The functions that a person could mean by `text`; only the closest matches.
    pub fn find_functions(&self, project_id: u64, text: &str) -> Result<Vec<Function>, StoreError> {
        let (fingerprint, mut found) = (text.parse::<u32>().ok(), Vec::new());
        self.database.read(|connection| {
            each_function(connection, project_id, |_, package, name| {
                if name.contains(text) || text.ends_with(name) || fingerprint.is_some() {
                    found.push(Function { package: package.into(), name: name.into() });
                }
            })
        })?;
        Ok(closest(text, found))
    }
}

fn each_function(
    connection: &Connection,
    project_id: u64,
    mut visit: impl FnMut(i64, &str, &str),
) -> Result<(), StoreError> {
    let mut query =
        connection.prepare_cached("SELECT id, package, name FROM functions WHERE project_id = ?")?;
    let visited = query.query_map([project_id], |row| {
        visit(row.get(0)?, row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?);
        Ok(())
    });
    Ok(visited?.collect::<Result<(), _>>()?)
}

/// The total breaks ties, as among the many functions that are never charged.
fn sort_value(total: &Total, sort: Sort) -> std::io::Result<(i64, i64)> {
    let percentile = |percent| total.sketch().map(|sketch| sketch.percentiles([percent])[0]);
    let value = match sort {
        Sort::Charged => total.usage.charged,
        Sort::Own => total.usage.own,
        Sort::Total => total.usage.total,
        Sort::Count => total.usage.count as i64,
        Sort::Max => total.usage.max,
        Sort::Profiles => total.parts as i64,
        Sort::P50 => percentile(50)?,
        Sort::P75 => percentile(75)?,
        Sort::P95 => percentile(95)?,
        Sort::P99 => percentile(99)?,
        Sort::Name => return Ok((0, 0)),
    };
    Ok((value, total.usage.total))
}

pub fn function_id(
    connection: &Connection,
    project_id: u64,
    function: &Function,
) -> Result<Option<i64>, StoreError> {
    let mut query = connection
        .prepare_cached("SELECT id FROM functions WHERE project_id = ? AND package = ? AND name = ?")?;
    Ok(query
        .query_row(params![project_id, &*function.package, &*function.name], |row| row.get(0))
        .optional()?)
}
