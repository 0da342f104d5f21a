//! Gathers the sightings of many series into groups that each have one cause.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use perftrail_bench::involves_time;
use perftrail_model::ChangeKind;

use super::series::Sighting;
use super::shifts::overlap;
use super::tuning::{BROAD_STEP_SERIES, JOINING_SLACK_POINTS};

/// Sightings that become one change.
pub struct Group {
    pub kind: ChangeKind,
    /// As in a [`Sighting`].
    pub span: RangeInclusive<usize>,
    pub sightings: Vec<Sighting>,
}

/// In order of kind and position.
pub fn group(sightings: Vec<Sighting>, points: usize) -> Vec<Group> {
    let mut by_kind = BTreeMap::<ChangeKind, Vec<Sighting>>::new();
    for sighting in sightings {
        by_kind.entry(sighting.kind).or_default().push(sighting);
    }
    let mut groups = Vec::new();
    for (kind, sightings) in by_kind {
        groups.extend(if kind == ChangeKind::Drift {
            by_overlap(sightings)
        } else {
            by_position(sightings, points)
        });
    }
    groups.sort_by_key(|group| (group.kind, *group.span.end()));
    groups
}

/// A drift has no sharp ends, so all that go on at the same time are one.
fn by_overlap(mut drifts: Vec<Sighting>) -> Vec<Group> {
    drifts.sort_by_key(|drift| *drift.span.start());
    let mut groups = Vec::<Group>::new();
    for drift in drifts {
        match groups.last_mut().filter(|group| overlap(&group.span, &drift.span)) {
            Some(group) => {
                group.span = hull([&group.span, &drift.span]);
                group.sightings.push(drift);
            }
            None => groups.push(Group { kind: drift.kind, span: drift.span.clone(), sightings: vec![drift] }),
        }
    }
    groups
}

/// Starts with the position that most sightings point to, and gives it those that can be there. So an unsure
/// step joins a sure one, but two sure steps at different commits never meet.
fn by_position(sightings: Vec<Sighting>, points: usize) -> Vec<Group> {
    let mut support = vec![0.0; points];
    let mut possible_at = vec![Vec::new(); points];
    for (index, sighting) in sightings.iter().enumerate() {
        add_support(&mut support, sighting, 1.0);
        sighting.possible.clone().for_each(|position| possible_at[position].push(index));
    }
    let mut waiting: Vec<_> = sightings.into_iter().map(Some).collect();
    let mut groups = Vec::new();
    // What rounding leaves of a sum is far less than one sighting's share of the whole timeline.
    while let Some(position) = (0..points).max_by(|&a, &b| support[a].total_cmp(&support[b]))
        && support[position] > 0.5 / points as f64
    {
        let nearby: Vec<_> = possible_at[position]
            .iter()
            .filter_map(|&index| Some((index, waiting[index].as_ref()?)))
            .collect();
        let (span, members) = members_at(position, &nearby);
        let sightings: Vec<_> = members.into_iter().filter_map(|index| waiting[index].take()).collect();
        sightings.iter().for_each(|sighting| add_support(&mut support, sighting, -1.0));
        let Some(first) = sightings.first() else { break };
        groups.push(Group { kind: first.kind, span, sightings });
    }
    groups
}

fn add_support(support: &mut [f64], sighting: &Sighting, sign: f64) {
    let share = sign / width(&sighting.span) as f64;
    support[sighting.span.clone()].iter_mut().for_each(|total| *total += share);
}

/// The span of the step at `position`, which its sharpest series give it, and the indexes of its sightings.
fn members_at(position: usize, nearby: &[(usize, &Sighting)]) -> (RangeInclusive<usize>, Vec<usize>) {
    let likely: Vec<_> =
        nearby.iter().map(|(_, found)| *found).filter(|found| found.span.contains(&position)).collect();
    let is_broad = likely.len() >= BROAD_STEP_SERIES;
    let least_width = trusted_width(&likely, is_broad);
    let sharpest = || likely.iter().filter(|found| width(&found.span) < 2 * least_width);
    let span = hull(sharpest().map(|found| &found.span).chain([&(position..=position)]));

    // A series that could have stepped elsewhere would get a commit that it says little of. So the less it has
    // in common with the others, the surer it must be. In a broad step, a second cause is unlikely anyway.
    let packages: HashSet<_> = sharpest().map(|found| &found.series.pkg).collect();
    let benchmarks: HashSet<_> = sharpest().map(|found| (&found.series.pkg, &found.series.name)).collect();
    let belongs = |found: &Sighting| {
        let slack = if packages.contains(&found.series.pkg) { JOINING_SLACK_POINTS } else { 0 };
        is_broad
            || width(&hull([&found.span, &span])) <= width(&span) + slack
            || benchmarks.contains(&(&found.series.pkg, &found.series.name))
    };
    let members = nearby.iter().filter(|(_, found)| belongs(found)).map(|(index, _)| *index).collect();
    (span, members)
}

/// Of many timings, one is sharp by chance, so a typical one counts instead. A counter is as sharp as it looks.
fn trusted_width(sightings: &[&Sighting], is_broad: bool) -> usize {
    let mut widths: Vec<_> = sightings.iter().map(|found| width(&found.span)).collect();
    widths.sort_unstable();
    let of_all = widths.get(if is_broad { widths.len() / 2 } else { 0 }).copied().unwrap_or(1);
    let counters = sightings.iter().filter(|found| !involves_time(&found.series.unit));
    counters.map(|found| width(&found.span)).fold(of_all, usize::min)
}

fn width(span: &RangeInclusive<usize>) -> usize {
    span.end() + 1 - span.start()
}

/// The least range that holds all of `spans`.
fn hull<'a>(spans: impl IntoIterator<Item = &'a RangeInclusive<usize>>) -> RangeInclusive<usize> {
    let widen = |(start, end): (usize, usize), span: &RangeInclusive<usize>| {
        (start.min(*span.start()), end.max(*span.end()))
    };
    let (start, end) = spans.into_iter().fold((usize::MAX, 0), widen);
    start..=end
}
