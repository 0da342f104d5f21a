//! Functions ranked over many profiles.

use std::cmp::Reverse;

use perftrail_profile::{Function, FunctionUsage, SampleType};
use rusqlite::Connection;

use super::buckets::matching;
use super::packing::Totals;
use super::{Filter, FunctionQuery, FunctionStats, ProfileIndex, Sort};
use crate::error::StoreError;

impl ProfileIndex {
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
                if let Some((usage, sketch)) = totals.0.get(&id) {
                    let function =
                        FunctionUsage::new(Function { package: package.into(), name: name.into() }, *usage);
                    found.push(FunctionStats { function, percentiles: sketch.into() });
                }
            })?;
            Ok((found, profiles))
        })?;

        // Where nothing is application code, everything is.
        if !found.iter().any(|stats| stats.function.usage.in_app) {
            found.iter_mut().for_each(|stats| stats.function.usage.in_app = true);
        }
        let search = query.search.as_deref().map(str::to_lowercase);
        found.retain(|FunctionStats { function: FunctionUsage { package, name, usage, .. }, .. }| {
            let is_sought =
                search.as_ref().is_none_or(|text| format!("{package}.{name}").to_lowercase().contains(text));
            is_sought && (query.all || usage.in_app && !usage.is_idle())
        });
        found.sort_by_cached_key(|stats| {
            (
                Reverse(sort_value(stats, query.sort)),
                stats.function.name.clone(),
                stats.function.package.clone(),
            )
        });
        let matching = found.len();
        let page = found
            .into_iter()
            .skip(query.cursor.unwrap_or(0) as usize)
            .take(query.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok((page.collect(), matching, profiles))
    }

    /// The functions that a person could mean by `text`; only the closest matches.
    pub fn find_functions(&self, project_id: u64, text: &str) -> Result<Vec<Function>, StoreError> {
        let (fingerprint, mut found) = (text.parse::<u32>().ok(), Vec::new());
        self.database.read(|connection| {
            each_function(connection, project_id, |_, package, name| {
                if name.contains(text) || text.ends_with(name) || fingerprint.is_some() {
                    let function = Function { package: package.into(), name: name.into() };
                    found.extend(function.answers_to(text).map(|distance| (distance, function)));
                }
            })
        })?;
        let closest = found.iter().map(|(distance, _)| *distance).min();
        Ok(found
            .into_iter()
            .filter(|(distance, _)| Some(*distance) == closest)
            .map(|(_, function)| function)
            .collect())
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
fn sort_value(
    FunctionStats { function: FunctionUsage { usage, .. }, percentiles }: &FunctionStats,
    sort: Sort,
) -> (i64, i64) {
    let value = match sort {
        Sort::Charged => usage.charged,
        Sort::Own => usage.own,
        Sort::Total => usage.total,
        Sort::Count => usage.count as i64,
        Sort::Max => usage.max,
        Sort::Profiles => percentiles.profiles as i64,
        Sort::P50 => percentiles.p50,
        Sort::P75 => percentiles.p75,
        Sort::P95 => percentiles.p95,
        Sort::P99 => percentiles.p99,
        Sort::Name => return (0, 0),
    };
    (value, usage.total)
}
