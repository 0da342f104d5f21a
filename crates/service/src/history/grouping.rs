//! One finding for each cause, where causes are known.

use indexmap::IndexMap;

use super::findings::{ChangedSeries, Finding, NEARBY};
use super::timeline::Timeline;
use crate::explain::Cause;

/// Splits findings with several causes, and joins neighbours with the same one.
pub fn by_cause(findings: Vec<Finding>, timeline: &Timeline) -> Vec<Finding> {
    let mut grouped = Vec::<(Option<String>, Finding)>::new();
    for (cause, part) in findings.into_iter().flat_map(split) {
        let is_same = |(other_cause, other): &&mut (Option<String>, Finding)| {
            cause.is_some() && *other_cause == cause && other.position.abs_diff(part.position) <= NEARBY
        };
        match grouped.iter_mut().find(is_same) {
            Some((_, other)) => {
                // The commit is the one that more series agree on.
                let smaller = if part.series.len() > other.series.len() {
                    std::mem::replace(other, part)
                } else {
                    part
                };
                other.series.extend(smaller.series);
            }
            None => grouped.push((cause, part)),
        }
    }
    grouped
        .into_iter()
        .map(|(cause, finding)| if cause.is_some() { finding.summed_up(timeline) } else { finding })
        .collect()
}

/// A series without a cause of its own goes with its benchmark, else its package, else the worst.
fn split(mut finding: Finding) -> Vec<(Option<String>, Finding)> {
    if finding.series.iter().all(|series| series.cause.is_none()) {
        return vec![(None, finding)];
    }
    let (mut groups, mut others) = (IndexMap::<_, Vec<ChangedSeries>>::new(), Vec::new());
    for series in std::mem::take(&mut finding.series) {
        match series.cause.as_ref().map(Cause::key) {
            Some(key) => groups.entry(key).or_default().push(series),
            None => others.push(series),
        }
    }
    let explained: Vec<_> = groups
        .values()
        .enumerate()
        .flat_map(|(index, group)| group.iter().map(move |series| (index, series.key())))
        .collect();
    for series in others {
        let nearest =
            explained.iter().min_by_key(|(_, key)| (key.pkg != series.pkg, key.name != series.name));
        groups[nearest.map_or(0, |(index, _)| *index)].push(series);
    }
    groups.into_iter().map(|(key, series)| (Some(key), Finding { series, ..finding.clone() })).collect()
}
