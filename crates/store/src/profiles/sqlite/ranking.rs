//! Ranks the functions of some buckets. It sums all of them, but reads names and sketches only for one page.

use std::cmp::Reverse;
use std::io;

use perftrail_model::{FunctionQuery, FunctionSort, FunctionStats, Ranking};
use perftrail_profile::{Function, FunctionUsage, Usage};
use rusqlite::Connection;

use super::buckets::Bucket;
use super::totals::{Adder, Chosen, Sum, Totals, Wanted};
use crate::error::StoreError;

/// A function that the query does not rule out.
struct Candidate<'a> {
    id: i64,
    sum: &'a Sum,
    /// The value that the query sorts by, and then the function's total. That breaks ties, such as those among the
    /// many functions that are never charged.
    sort_key: Reverse<(i64, i64)>,
}

pub fn rank(
    connection: &Connection,
    buckets: &[Bucket],
    query: &FunctionQuery,
) -> Result<Ranking, StoreError> {
    let has_all_sketches =
        !query.needs_only_sums && (query.limit.is_none() || query.sort.percent().is_some());
    let mut adder = Adder::new(if has_all_sketches { Wanted::Everything } else { Wanted::Sums });
    buckets.iter().try_for_each(|bucket| bucket.read_blobs(connection, |blob| adder.add(blob)))?;
    let totals = adder.finish()?;
    // If no function is application code, all count as such, so that the list is not empty.
    let has_app = totals.sums.iter().any(|(_, sum)| sum.usage.in_app);
    let usage_of = |sum: &Sum| Usage { in_app: sum.usage.in_app || !has_app, ..sum.usage };

    let search = query.search.as_deref().map(str::to_lowercase);
    let mut candidates = Vec::new();
    for (id, sum) in totals.sums.iter() {
        if (query.all || usage_of(sum).in_app && !sum.usage.is_idle())
            && search.as_ref().map_or(Ok(true), |text| has_in_name(connection, id, text))?
        {
            candidates.push(Candidate {
                id,
                sum,
                sort_key: Reverse(sort_key(&totals, id, sum, query.sort)?),
            });
        }
    }
    let matching = candidates.len();
    let page = page_of(connection, candidates, query)?;

    let lacks_sketches = !has_all_sketches && !query.needs_only_sums;
    let ids = || page.iter().map(|(candidate, _)| candidate.id).collect();
    let mut of_page = lacks_sketches.then(|| Chosen::new(ids()));
    if let Some(chosen) = &mut of_page {
        buckets.iter().try_for_each(|bucket| bucket.read_blobs(connection, |blob| chosen.add(blob)))?;
    }
    let mut functions = Vec::with_capacity(page.len());
    for (Candidate { id, sum, .. }, function) in page {
        let sketch = match &of_page {
            Some(chosen) => chosen.sketch(id)?,
            None => totals.sketch(id)?,
        };
        functions.push(FunctionStats {
            function: FunctionUsage::new(function, usage_of(sum)),
            percentiles: (&sketch).into(),
        });
    }
    Ok(Ranking {
        functions,
        matching,
        profiles: buckets.iter().map(|bucket| bucket.count_parts(connection)).sum::<Result<_, _>>()?,
        whole: totals.sums.iter().map(|(_, sum)| sum.usage.own).fold(0, i64::saturating_add),
    })
}

/// The page that the query asks for, in order.
fn page_of<'a>(
    connection: &Connection,
    mut candidates: Vec<Candidate<'a>>,
    query: &FunctionQuery,
) -> Result<Vec<(Candidate<'a>, Function)>, StoreError> {
    let offset = query.cursor.unwrap_or(0) as usize;
    let end = query.limit.map_or(usize::MAX, |limit| offset + limit as usize);
    // Names decide among equal keys, so all that tie with the page's last one stay.
    if (1..candidates.len()).contains(&end) {
        let last = candidates.select_nth_unstable_by_key(end - 1, |candidate| candidate.sort_key).1.sort_key;
        candidates.retain(|candidate| candidate.sort_key <= last);
    }
    let mut named = Vec::with_capacity(candidates.len());
    for candidate in candidates {
        let function = function_with_id(connection, candidate.id)?;
        named.push((candidate, function));
    }
    named.sort_unstable_by(|(a, a_function), (b, b_function)| {
        let names = || (&a_function.name, &a_function.package).cmp(&(&b_function.name, &b_function.package));
        a.sort_key.cmp(&b.sort_key).then_with(names)
    });
    Ok(named.into_iter().take(end).skip(offset).collect())
}

fn function_with_id(connection: &Connection, id: i64) -> Result<Function, StoreError> {
    let mut query = connection.prepare_cached("SELECT package, name FROM functions WHERE id = ?")?;
    Ok(query.query_row([id], |row| Ok(Function { package: row.get(0)?, name: row.get(1)? }))?)
}

/// `text` is in lower case.
fn has_in_name(connection: &Connection, id: i64, text: &str) -> Result<bool, StoreError> {
    let Function { package, name } = function_with_id(connection, id)?;
    Ok(format!("{package}.{name}").to_lowercase().contains(text))
}

fn sort_key(
    totals: &Totals,
    id: i64,
    Sum { usage, parts }: &Sum,
    sort: FunctionSort,
) -> io::Result<(i64, i64)> {
    let value = match sort {
        FunctionSort::Charged => usage.charged,
        FunctionSort::Own => usage.own,
        FunctionSort::Total => usage.total,
        FunctionSort::Count => usage.count as i64,
        FunctionSort::Max => usage.max,
        FunctionSort::Profiles => *parts as i64,
        FunctionSort::P50 | FunctionSort::P75 | FunctionSort::P95 | FunctionSort::P99 => {
            totals.sketch(id)?.percentiles([sort.percent().unwrap_or_default()])[0]
        }
        // With all keys equal, the names decide.
        FunctionSort::Name => return Ok((0, 0)),
    };
    Ok((value, usage.total))
}
