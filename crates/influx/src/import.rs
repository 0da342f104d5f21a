//! Turns the points of an existing history back into runs.
//!
//! A point is one result of one comparison, and repeats the comparison's metadata in its tags and fields.
//! So the points that agree in their metadata make up one run.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use perftrail_bench::{Field, Log, Metadata};
use perftrail_text::TextError;
use serde_json::Value;

use crate::read::{ReadPoint, parse_line};

/// As nanoseconds this is two weeks into 1970, so a smaller timestamp must be in some coarser unit.
const SMALLEST_NANOSECOND_TIMESTAMP: i64 = 1 << 50;
const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// The results that were published for one comparison.
#[derive(Debug)]
pub struct PublishedRun {
    pub metadata: Metadata,
    pub results: Vec<PublishedResult>,
}

/// One benchmark in one unit, as far as a point describes it: with a ratio, but without samples.
#[derive(Debug)]
pub struct PublishedResult {
    pub pkg: String,
    pub name: String,
    pub unit: String,
    /// The ratio of the experiment to the baseline is `center`, in an interval from `low` to `high`.
    pub low: f64,
    pub center: f64,
    pub high: f64,
    pub baseline_median: Option<f64>,
    pub experiment_median: Option<f64>,
}

/// The points that were left out for one reason.
#[derive(Debug)]
pub struct SkippedPoints {
    pub count: usize,
    /// Where the first of them is, as a file and line or as a time.
    pub first_place: String,
}

/// Sorts points into runs, and counts the points that cannot be used.
pub struct RunGrouper<'a> {
    tag_overrides: &'a [(String, String)],
    /// The key is the commit time in seconds, which orders the runs, and then the rest of the metadata.
    runs: BTreeMap<(i64, String), PublishedRun>,
    skipped: BTreeMap<String, SkippedPoints>,
}

impl<'a> RunGrouper<'a> {
    /// Every point gets the tags in `tag_overrides`; an empty value removes the tag.
    pub fn new(tag_overrides: &'a [(String, String)]) -> Self {
        Self { tag_overrides, runs: BTreeMap::new(), skipped: BTreeMap::new() }
    }

    /// Adds the points in a file of line protocol whose time lies within `nanoseconds`.
    pub fn add_log(&mut self, log: &Log, nanoseconds: &RangeInclusive<i64>) -> Result<(), TextError> {
        // A timestamp in another unit is let through, so that it is reported and not silently out of range.
        let is_wanted = |time: i64| nanoseconds.contains(&time) || time < SMALLEST_NANOSECOND_TIMESTAMP;
        let mut lines = log.lines()?;
        while let Some((number, line)) = lines.next_line()? {
            let place = || format!("{}:{number}", log.label);
            match parse_line(&line) {
                Ok(Some(point)) if is_wanted(point.nanoseconds) => self.add_point(point, place),
                Ok(_) => {}
                Err(reason) => self.skip(reason.to_owned(), place),
            }
        }
        Ok(())
    }

    /// `place` says where the point is, in case it has to be skipped.
    pub fn add_point(&mut self, mut point: ReadPoint, place: impl FnOnce() -> String) {
        point.tags.extend(self.tag_overrides.iter().cloned());
        point.tags.retain(|_, value| !value.is_empty());
        match split_point(point) {
            Ok((metadata, result)) => self.add_result(metadata, result),
            Err(reason) => self.skip(reason, place),
        }
    }

    /// Takes out the run with the earliest commit time. Call it only once all points of that time are added.
    pub fn pop_earliest(&mut self) -> Option<PublishedRun> {
        self.runs.pop_first().map(|(_, run)| run)
    }

    /// The points that could not be used, by the reason.
    pub fn skipped(&self) -> &BTreeMap<String, SkippedPoints> {
        &self.skipped
    }

    fn add_result(&mut self, metadata: Metadata, result: PublishedResult) {
        // Some publishers stamp each point with its own upload time, so that does not tell runs apart.
        let identity = format!("{:?}", Metadata { run_time: None, ..metadata.clone() });
        let key = (metadata.commit_time.map_or(0, Timestamp::as_second), identity);
        let run_time = metadata.run_time;
        let run = self.runs.entry(key).or_insert(PublishedRun { metadata, results: Vec::new() });
        run.metadata.run_time = run.metadata.run_time.max(run_time);
        run.results.push(result);
    }

    fn skip(&mut self, reason: String, place: impl FnOnce() -> String) {
        let skipped =
            self.skipped.entry(reason).or_insert_with(|| SkippedPoints { count: 0, first_place: place() });
        skipped.count += 1;
    }
}

/// Separates a point's result from the metadata of its run. The error is the reason for skipping the point.
fn split_point(mut point: ReadPoint) -> Result<(Metadata, PublishedResult), String> {
    let number = |key: &str| point.fields.get(key).and_then(Value::as_f64);
    let [Some(low), Some(center), Some(high)] = ["low", "center", "high"].map(number) else {
        return Err("it lacks low, center or high".to_owned());
    };
    let baseline_median = number("baseline-median");
    let experiment_median = number("experiment-median");
    if center == 0.0 && experiment_median.is_none() {
        return Err("its ratio is 0, which some publishers write for any baseline of 0".to_owned());
    }
    if point.nanoseconds < SMALLEST_NANOSECOND_TIMESTAMP {
        return Err("its timestamp is not in nanoseconds".to_owned());
    }
    let pkg = point.tags.remove("pkg").unwrap_or_default();
    let (Some(name), Some(unit)) = (point.tags.remove("name"), point.tags.remove("unit")) else {
        return Err("it lacks the tag name or unit".to_owned());
    };
    let result = PublishedResult { pkg, name, unit, low, center, high, baseline_median, experiment_median };
    Ok((metadata_of(&point)?, result))
}

/// Reads the metadata of a point that no longer has the tags of its result.
fn metadata_of(point: &ReadPoint) -> Result<Metadata, String> {
    let mut metadata = Metadata {
        // Go's dashboard takes a missing repository for Go's own.
        repository: Some("go".to_owned()),
        // Only whole seconds count, since a point may have been moved on by nanoseconds.
        commit_time: Timestamp::from_second(point.nanoseconds / NANOSECONDS_PER_SECOND).ok(),
        ..Metadata::default()
    };
    let bad_time = |key: &str| format!("its {key} is no time");
    for (key, value) in &point.fields {
        if let Some(field) = Field::named(key)
            && let Some(text) = value.as_str()
            && !text.is_empty()
        {
            metadata.set(field, text).map_err(|_| bad_time(key))?;
        }
    }
    // Tags come last, so that an override also replaces a field.
    for (key, value) in &point.tags {
        if let Some(field) = Field::named(key) {
            metadata.set(field, value).map_err(|_| bad_time(key))?;
        } else {
            metadata.tags.insert(key.clone(), value.clone());
        }
    }
    metadata.machine_type = metadata.machine_type.or(metadata.cpu.clone());
    metadata.check_complete(true).map_err(|problem| format!("{problem} (here as --set KEY=VALUE)"))?;
    Ok(metadata)
}
