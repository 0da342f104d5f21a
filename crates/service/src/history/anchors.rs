//! Knows a finding again when its history is examined anew, so that it keeps its id.

use std::collections::BTreeSet;

use perftrail_store::{Anchor, Kind};

use super::findings::{ChangedSeries, Finding};
use super::timeline::Timeline;

/// An anchor remembers this many of its series, to know its finding again at another commit.
const WITNESSES: usize = 5;
/// How many points a change may move by and stay the same one.
const MAX_MOVE: usize = 5;

/// The anchor of each finding: the one at its commit, else the nearest that shares a series, else a new one.
pub fn anchor(
    findings: &[Finding],
    known: &[Anchor],
    timeline: &Timeline,
    mut last_id: u64,
    announce: bool,
) -> Vec<Anchor> {
    let mut candidates = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        // A decision about an improvement says nothing of a regression at the same commit.
        for anchor in known.iter().filter(|anchor| anchor.kind == finding.kind) {
            let position =
                timeline.points.partition_point(|(point, _)| point.commit_time < anchor.commit_time);
            let distance = position.abs_diff(finding.position);
            let is_near = match finding.kind {
                Kind::Regression | Kind::Improvement => distance <= MAX_MOVE,
                // Late uploads can move the start of an episode back, but a later start is a new one.
                Kind::Failure | Kind::Missing => finding.position <= position && distance <= MAX_MOVE,
                Kind::Drift => finding.position <= position + MAX_MOVE,
                Kind::Quiet => false,
            };
            // When a finding splits by cause, its id goes with its worst series.
            let witness = || {
                anchor
                    .witnesses
                    .iter()
                    .position(|witness| finding.series.iter().any(|series| series.key() == *witness))
            };
            if anchor.commit == finding.commit || is_near && witness().is_some() {
                candidates.push((
                    (anchor.commit != finding.commit, witness().unwrap_or(WITNESSES)),
                    distance,
                    anchor.id,
                    index,
                    anchor,
                ));
            }
        }
    }
    candidates.sort_unstable_by_key(|&(fit, distance, id, index, _)| (fit, distance, id, index));
    let (mut matched, mut taken) = (vec![None; findings.len()], BTreeSet::new());
    for (.., index, anchor) in candidates {
        if matched[index].is_none() && taken.insert(anchor.id) {
            matched[index] = Some(anchor);
        }
    }
    let anchor_of = |(finding, earlier): (&Finding, Option<&Anchor>)| match earlier {
        Some(earlier) if earlier.commit == finding.commit => earlier.clone(),
        _ => {
            last_id += u64::from(earlier.is_none());
            let (id, is_news) = earlier.map_or((last_id, announce), |earlier| (earlier.id, earlier.is_news));
            let witnesses = finding.series.iter().take(WITNESSES).map(ChangedSeries::key).collect();
            Anchor {
                id,
                kind: finding.kind,
                commit: finding.commit.clone(),
                commit_time: finding.commit_time,
                witnesses,
                is_news,
            }
        }
    };
    findings.iter().zip(matched).map(anchor_of).collect()
}
