//! The causes of a benchmark's slowdown, from the profiles of the runs around it.

use std::collections::HashMap;

use jiff::Timestamp;
use perftrail_bench::{SeriesKey, Verdict, without_cpu_suffix};
use perftrail_profile::diff::{Basis, Diff, DiffTree, Differ, Source};
use perftrail_profile::{Profile, Unit};
use perftrail_store::{Attachment, Kind, Project, Side, StoreError, content_hash};

use super::{Cause, Explanation, applies_to};
use crate::history::findings::Finding;
use crate::history::{Change, ChangedSeries, Timeline};
use crate::{Service, ServiceError};

/// How many points from a change its profiles may be.
const REACH: usize = 10;
/// Of one change, the worst.
const MAX_EXPLAINED: usize = 200;

/// A result, and its value on each side.
pub struct Measured {
    pub key: SeriesKey,
    pub values: [f64; 2],
}

/// What to compare for one series.
struct Evidence {
    measured: Measured,
    attachments: [Vec<Attachment>; 2],
}

/// Each file is read once, however many benchmarks it covers.
#[derive(Default)]
struct Loaded(HashMap<String, Vec<Profile>>);

/// The sample type that can explain a result in `unit`. Allocations need a profile of allocations.
pub(super) fn sample_type_for(profile: &Profile, unit: &str) -> Option<usize> {
    let types = &profile.sample_types;
    let of_unit = |wanted: Unit| {
        types.iter().position(|found| found.unit == wanted && !found.name.starts_with("inuse"))
    };
    match unit {
        "B/op" => of_unit(Unit::Bytes),
        "allocs/op" => of_unit(Unit::Objects),
        _ if unit == "sec/op" || unit.ends_with("/s") => {
            matches!(types[0].unit, Unit::Ns | Unit::Samples).then_some(0)
        }
        _ => None,
    }
}

/// None if a side has no profile of the result's kind.
pub fn compare_benchmark(
    Measured { key, values }: &Measured,
    sides: [Vec<&Profile>; 2],
) -> Option<Result<(Diff, DiffTree), ServiceError>> {
    let (mut differ, benchmark) = (Differ::default(), without_cpu_suffix(&key.name).split('/').next());
    for (side, profiles) in sides.iter().enumerate() {
        let sources = profiles.iter().filter_map(|profile| {
            Some(Source { benchmark, ..Source::whole(profile, sample_type_for(profile, &key.unit)?) })
        });
        let mut sources = sources.peekable();
        sources.peek()?;
        sources.for_each(|source| differ.add(side, source));
    }
    // A rate is the inverse of a time, and profiles count time in nanoseconds.
    let cost = |value: f64| {
        if key.unit.ends_with("/s") {
            1e9 / value
        } else if &*key.unit == "sec/op" {
            1e9 * value
        } else {
            value
        }
    };
    Some(differ.finish(Basis::Operation(values.map(cost))).map_err(Into::into))
}

impl Service {
    /// Gives each regressed series its cause, where there are profiles.
    pub(crate) fn find_causes(
        &self,
        timeline: &Timeline,
        findings: &mut [Finding],
    ) -> Result<(), ServiceError> {
        for finding in findings.iter_mut().filter(|finding| finding.kind == Kind::Regression) {
            let (nearby, mut loaded) = (self.nearby(timeline, finding.commit_time)?, Loaded::default());
            let regressed = finding
                .series
                .iter_mut()
                .filter(|series| series.verdict == Verdict::Regressed)
                .take(MAX_EXPLAINED);
            for series in regressed {
                let Some(evidence) = self.evidence(timeline, &nearby, series)? else { continue };
                let Evidence { measured: Measured { key, values }, attachments } = &evidence;
                let inputs = serde_json::to_vec(&(key, format!("{:.2}", values[1] / values[0]), attachments))
                    .map_err(StoreError::from)?;
                let memo = format!("cause {}", content_hash(&inputs));
                series.cause = match self.index.memo(&memo)? {
                    Some(known) => known,
                    None => {
                        let cause = match self.compare_evidence(&evidence, &mut loaded) {
                            Some(Ok((diff, _))) => Cause::of(&diff),
                            Some(Err(ServiceError::Store(error))) if error.is_passing() => {
                                return Err(error.into());
                            }
                            // Attaching the profile again repairs it, so this is not remembered.
                            Some(Err(ServiceError::Store(_))) => continue,
                            // `explain` says why to whoever asks.
                            Some(Err(_)) | None => None,
                        };
                        self.index.set_memo(&memo, &cause).map(|()| cause)?
                    }
                };
            }
        }
        Ok(())
    }

    pub(super) fn explain_benchmarks(
        &self,
        project: &Project,
        change: &Change,
        position: Option<usize>,
    ) -> Result<(Explanation, DiffTree), ServiceError> {
        let stream = self.streams(project)?.into_iter().find(|stream| stream.id == change.stream_id);
        let (Some(stream), Kind::Regression | Kind::Drift) = (stream, change.kind) else {
            return Err(ServiceError::Conflict(format!(
                "change {} is no slowdown, so there is nothing to explain",
                change.id
            )));
        };
        let position = position.or(change.series.iter().position(|series| series.cause.is_some()));
        let candidates = match position {
            Some(position) => change.series.get(position..=position).ok_or_else(|| {
                ServiceError::Invalid(format!(
                    "the change has only {} series, counted from 0",
                    change.series.len()
                ))
            })?,
            None => &change.series[..change.series.len().min(MAX_EXPLAINED)],
        };
        let timeline = self.timeline(&stream)?;
        let (nearby, mut loaded) = (self.nearby(&timeline, change.commit_time)?, Loaded::default());
        for series in candidates {
            let Some(evidence) = self.evidence(&timeline, &nearby, series)? else { continue };
            let Some((diff, tree)) = self.compare_evidence(&evidence, &mut loaded).transpose()? else {
                continue;
            };
            let examples = self.production_examples(
                project,
                diff.cause().map(|cause| &cause.function),
                change.commit_time,
            )?;
            return Ok((
                Explanation {
                    series: Some(series.clone()),
                    profiles: evidence.attachments.into(),
                    examples: examples.into(),
                    ..diff.into()
                },
                tree,
            ));
        }
        Err(ServiceError::NotFound(format!(
            "change {} has no profiles from before and after. These commands capture them:\n{}",
            change.id,
            capture_commands(&timeline, change, &candidates[0])
        )))
    }

    /// The profiles of the points before `time`, the nearest first, and of those from it on.
    fn nearby(&self, timeline: &Timeline, time: Timestamp) -> Result<[Vec<Vec<Attachment>>; 2], StoreError> {
        let (before, after) =
            timeline.points.split_at(timeline.points.partition_point(|(point, _)| point.commit_time < time));
        let of_point = |(point, _): &(perftrail_store::Point, usize)| {
            Ok(point
                .run_ids
                .iter()
                .map(|id| self.index.attachments(*id))
                .collect::<Result<Vec<_>, StoreError>>()?
                .concat())
        };
        Ok([
            before.iter().rev().take(REACH).map(of_point).collect::<Result<_, StoreError>>()?,
            after.iter().take(REACH).map(of_point).collect::<Result<_, _>>()?,
        ])
    }

    /// Prefers an earlier point to the run's own baseline, which may be older than other changes.
    fn evidence(
        &self,
        timeline: &Timeline,
        [before, after]: &[Vec<Vec<Attachment>>; 2],
        series: &ChangedSeries,
    ) -> Result<Option<Evidence>, ServiceError> {
        let covering = |attachments: &Vec<Attachment>, side: Side| {
            let mut found = attachments.clone();
            found.retain(|attachment| {
                attachment.side == side
                    && applies_to(&attachment.pkg, &attachment.benchmark, &series.pkg, &series.name)
            });
            Some(found).filter(|found| !found.is_empty())
        };
        let Some((point, experiment)) =
            after.iter().find_map(|point| Some((point, covering(point, Side::Experiment)?)))
        else {
            return Ok(None);
        };
        let Some(baseline) = before
            .iter()
            .find_map(|point| covering(point, Side::Experiment))
            .or_else(|| covering(point, Side::Baseline))
        else {
            return Ok(None);
        };
        let profiled =
            timeline.points.iter().find(|(point, _)| point.run_ids.contains(&experiment[0].run_id));
        let Some((point, source)) = profiled else { return Ok(None) };
        let (stream_id, key) = (timeline.sources[*source], series.key());
        let stored = self.index.find_series(stream_id, |pkg, name| {
            pkg == &*key.pkg && timeline.policy.current_name(Some(pkg), name) == *key.name
        })?;
        let Some((number, _)) = stored.iter().find(|(_, stored)| stored.unit == key.unit) else {
            return Ok(None);
        };
        let level = self.index.levels(&[point], *number)?[0];
        // The step's own ratio is from many points, and free of the machine's drift.
        let ratio = if baseline[0].side == Side::Baseline {
            f64::from(level.center)
        } else {
            series.ratio.unwrap_or(f64::INFINITY)
        };
        let values = [f64::from(level.value) / ratio, f64::from(level.value)];
        Ok(values
            .iter()
            .all(|value| value.is_finite())
            .then_some(Evidence { measured: Measured { key, values }, attachments: [baseline, experiment] }))
    }

    fn compare_evidence(
        &self,
        evidence: &Evidence,
        Loaded(loaded): &mut Loaded,
    ) -> Option<Result<(Diff, DiffTree), ServiceError>> {
        for attachment in evidence.attachments.iter().flatten() {
            if !loaded.contains_key(&attachment.sha256) {
                match self.load_attachment(attachment) {
                    Ok(profiles) => drop(loaded.insert(attachment.sha256.clone(), profiles)),
                    Err(error) => return Some(Err(error.into())),
                }
            }
        }
        compare_benchmark(
            &evidence.measured,
            evidence
                .attachments
                .each_ref()
                .map(|side| side.iter().flat_map(|attachment| &loaded[&attachment.sha256]).collect()),
        )
    }
}

/// Names come from logs, so each is quoted for the shell.
fn capture_commands(timeline: &Timeline, change: &Change, series: &ChangedSeries) -> String {
    let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let benchmark = without_cpu_suffix(&series.name);
    let pattern = Vec::from_iter(
        format!("Benchmark{benchmark}").split('/').map(|part| format!("^{}$", regex::escape(part))),
    )
    .join("/");
    let flag = if matches!(&*series.unit, "B/op" | "allocs/op") { "-memprofile" } else { "-cpuprofile" };
    let commands = |commit: &String| {
        let run = timeline
            .points
            .iter()
            .find(|(point, _)| point.commit == *commit)
            .and_then(|(point, _)| point.run_ids.last())
            .unwrap_or(&0);
        let (profile, package) = match &*series.pkg {
            "" => {
                (format!("# Profile {} into run.prof, with any profiler.", quoted(benchmark)), String::new())
            }
            pkg => (
                format!(
                    "go test -run '^$' -bench {} -benchtime 5s {flag} run.prof {}",
                    quoted(&pattern),
                    quoted(pkg)
                ),
                format!(" --pkg {}", quoted(pkg)),
            ),
        };
        format!(
            "git switch --detach {}\n{profile}\nperftrail profile add run.prof --run {run}{package} --benchmark={}",
            quoted(commit),
            quoted(benchmark)
        )
    };
    Vec::from_iter(change.previous_commit.iter().chain(&change.commit).map(commands)).join("\n")
}
