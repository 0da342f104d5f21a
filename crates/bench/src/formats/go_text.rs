//! Go's benchmark format, and what `go test` prints around it when things go wrong.
//!
//! A result is usually one line. But Go prints a benchmark's name before running it and its numbers
//! afterwards, so the benchmark's own output, a failure or a crash can come between the two.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::go_line::{Line, Numbers, failed_benchmark, is_crash, prefixed_result};
use crate::error::ReadError;
use crate::metric::Better;
use crate::quote;
use crate::results::Results;
use crate::trace::Extent;
use crate::trouble::{Failure, FailureKind, UNKNOWN_REASON};
use crate::unit::{TidiedUnit, UnitFacts};
use crate::warning::{Place, WarningCode};

/// The most settings in a header, and facts on a `Unit` line. Any log line can look like a setting.
const MAX_SETTINGS: usize = 64;
/// Every sample and failure carries its package, so a huge name would cost many times its size.
const MAX_PACKAGE_BYTES: usize = 1024;
/// The reason of a package's failure for which the log gives none.
const PACKAGE_FAILED: &str = "the package failed";

/// A reader of one stream of Go's output: a file, or one package of `go test -json`.
#[derive(Default)]
pub struct GoText {
    /// With `-json`, the lines of the log whose events hold the start of the present line.
    pub earlier_events: Vec<u64>,
    /// The package that results belong to at this point.
    pkg: Arc<str>,
    stage: Stage,
    /// Each printed unit with its tidied form, in order of first appearance.
    units: IndexMap<String, TidiedUnit, RandomState>,
    /// Settings that take effect with the next result.
    settings: BTreeMap<String, Stated>,
    has_results: bool,
    started: Option<Started>,
    /// The last bare name, which only `-v` prints.
    announced: Option<String>,
    /// The line before this one, if a benchmark logged it. With `-v`, that is the reason of a failure.
    logged_line: Option<String>,
    /// The line before this one was a failure. Without `-v`, its reason comes next.
    wants_reason: bool,
    /// Failures wait for their package's end: a first benchmark can fail before `pkg:` is printed.
    failures: Vec<Failure>,
    /// The first line of a crash. A later result shows that it was only printed, and clears it.
    crash: Option<Stated>,
}

/// How far the output of the current package has come.
#[derive(Default, Clone, Copy, PartialEq)]
enum Stage {
    #[default]
    BetweenPackages,
    /// The test binary has not yet printed `PASS` or `FAIL`.
    Running,
    /// It has, and the go command's own line about the package may follow.
    Finished { failed: bool },
}

/// A benchmark whose name has been printed, but not its numbers.
struct Started {
    name: String,
    place: Place,
    /// The line of the log with the name. With `-json`, it may come before `place`.
    name_line: Option<u64>,
    /// Why the rest of the line was no result; none for the bare names of `-v`.
    problem: Option<String>,
}

/// A setting's value or a failure's reason, with the place where the log says it.
struct Stated {
    text: String,
    place: Place,
}

impl Stated {
    fn new(text: impl Into<String>, place: &Place) -> Self {
        Self { text: text.into(), place: place.clone() }
    }
}

impl GoText {
    /// `pkg` is the package of the results until a `pkg:` line names another.
    pub fn new(pkg: &str, place: &Place) -> Result<Self, ReadError> {
        Ok(Self { pkg: package_name(pkg, place)?, ..Self::default() })
    }

    pub fn read_line(&mut self, line: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        let wants_reason = std::mem::take(&mut self.wants_reason);
        let logged_line = self.logged_line.take();
        match Line::parse(line) {
            Line::Benchmark { name, rest } => self.read_benchmark(name, rest, place, results)?,
            Line::Setting { key: "pkg", value } => self.start_package(value, place, results)?,
            Line::Setting { key, value } => self.read_setting(key, value, place, results),
            Line::Unit { unit, facts } => read_unit(unit, facts, place, results),
            Line::BenchmarkFailed(name) => {
                self.fail(name, logged_line.as_deref().unwrap_or(UNKNOWN_REASON), place)
            }
            // The go command ends its whole output with one more `FAIL`.
            Line::BinaryFinished { .. }
                if self.stage == Stage::BetweenPackages && self.failures.is_empty() => {}
            Line::BinaryFinished { failed } => {
                self.stage = Stage::Finished { failed };
                results.marks_endings = true;
            }
            Line::PackageFinished { pkg, failed, detail } => {
                self.finish_package(pkg, failed, detail, place, results)?
            }
            Line::Crash => self.read_crash(line, place),
            Line::Other if wants_reason && line.starts_with(char::is_whitespace) => self.give_reason(line),
            Line::Other => self.read_printed(line, place, results)?,
        }
        Ok(())
    }

    /// Ends the package at hand, whether or not the go command announced that.
    pub fn finish(&mut self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        match (std::mem::take(&mut self.stage), self.crash.take()) {
            (Stage::Running | Stage::BetweenPackages, Some(crash)) => self.abort_package(crash),
            (Stage::Running, None) => {
                self.push_failure(FailureKind::CutOff, Stated::new("the log ends before `PASS`", place));
            }
            (Stage::Finished { failed: true }, _) if self.failures.is_empty() => {
                self.abort_package(Stated::new(PACKAGE_FAILED, place));
            }
            _ => {}
        }
        self.abandon_started(results);
        for failure in self.failures.drain(..) {
            results.add_failure(Failure { pkg: Some(self.pkg.clone()), ..failure })?;
        }
        Ok(())
    }

    /// Handles a `fail` event of `go test -json`, which usually follows a line that says the same.
    pub fn fail_package(&mut self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        if self.stage == Stage::BetweenPackages {
            return Ok(());
        }
        self.finish_package(&self.pkg.clone(), true, "", place, results)
    }

    fn read_benchmark(
        &mut self,
        name: &str,
        rest: &str,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        let problem = match Numbers::parse(rest) {
            Ok(numbers) => {
                self.abandon_started(results);
                return self.add_result(name, None, &numbers, place, results);
            }
            // `Benchmarking 3 sizes` is prose: Go never runs such a name.
            Err(_) if name.starts_with(char::is_lowercase) || name == "Benchmark" => return Ok(()),
            Err(problem) => problem,
        };
        self.abandon_started(results);
        let printed = rest.trim();
        if failed_benchmark(printed).is_some() {
            self.fail(name, UNKNOWN_REASON, place);
            return Ok(());
        }
        // After `--- SKIP` and the like, no numbers are due.
        if printed.starts_with("--- ") {
            results.skipped_benchmarks += usize::from(printed.starts_with("--- SKIP"));
            return Ok(());
        }
        let is_bare_name = printed.is_empty() && !rest.contains('\t');
        if is_bare_name {
            self.announced = Some(name.to_owned());
        }
        let problem = if is_bare_name { None } else { Some(problem) };
        let name_line = self.earlier_events.first().copied().or(place.line);
        self.started = Some(Started { name: name.to_owned(), place: place.clone(), name_line, problem });
        if is_crash(printed) {
            self.read_crash(printed, place);
        }
        Ok(())
    }

    /// Reads a line of no known kind, which may still hold the numbers of the running benchmark.
    ///
    /// What a benchmark prints comes between its name and its numbers, or with `-v` before both.
    fn read_printed(&mut self, line: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        if line.starts_with("--- SKIP") {
            results.skipped_benchmarks += usize::from(line.starts_with("--- SKIP: Benchmark"));
            self.started = None;
            return Ok(());
        }
        let awaits_numbers = self.started.as_ref().is_some_and(|started| started.problem.is_some());
        if awaits_numbers
            && line.contains('\t')
            && let Ok(numbers) = Numbers::parse(line)
            && let Some(started) = self.started.take()
        {
            return self.add_result(&started.name, started.name_line, &numbers, place, results);
        }
        let Some(announced) = &self.announced else { return Ok(()) };
        if line.starts_with(char::is_whitespace) {
            self.logged_line = Some(quote::reason(line.trim()));
        } else if let Some((name, numbers)) = prefixed_result(line)
            && name.starts_with(announced)
        {
            // The benchmark printed something without a line break.
            self.started = None;
            self.add_result(name, None, &numbers, place, results)?;
        }
        Ok(())
    }

    /// `name_line` is given if something was printed between the name and the numbers.
    fn add_result(
        &mut self,
        name: &str,
        name_line: Option<u64>,
        numbers: &Numbers,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        self.crash = None;
        self.stage = Stage::Running;
        if numbers.iterations == 0 {
            let reason = "it ran 0 iterations";
            warn_of_dropped_result(name, reason, place, results);
            self.fail(name, reason, place);
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_results, true) {
            results.formats.insert("go test");
        }
        while let Some((key, value)) = self.settings.pop_first() {
            results.configure(&key, &value.text, &value.place)?;
        }
        for (position, &(raw_value, raw_unit)) in numbers.values.iter().enumerate() {
            // Most lines have the same units in the same order, which saves hashing them.
            let known = match self.units.get_index(position) {
                Some((usual, unit)) if usual == raw_unit => Some(unit),
                _ => self.units.get(raw_unit),
            };
            let unit = match known {
                Some(unit) => unit,
                None => self.units.entry(raw_unit.to_owned()).or_insert(TidiedUnit::new(raw_unit)),
            };
            let value = unit.convert(raw_value);
            if value.is_finite() {
                results.add_sample(&self.pkg, name, &unit.name, value)?;
                if let Some(trace) = &mut results.trace {
                    // The lines between these may be another package's.
                    for &line in name_line.iter().chain(&self.earlier_events).chain(&place.line) {
                        trace.cite(&self.pkg, name, &unit.name, place, Extent::Lines(line, line));
                    }
                }
            } else {
                let message = format!(
                    "dropped `{value} {}` of {}: not a finite number",
                    quote::word(raw_unit),
                    quote::name(name)
                );
                results.skipped_values += 1;
                results.warn(place, WarningCode::BadValue, message);
            }
        }
        Ok(())
    }

    /// New keys count only in the header: further down, `rows: 5` is a benchmark's own printing.
    fn read_setting(&mut self, key: &str, value: &str, place: &Place, results: &Results) {
        let is_new_in_header =
            !self.has_results && self.started.is_none() && self.settings.len() < MAX_SETTINGS;
        let is_known = matches!(key, "goos" | "goarch" | "cpu") || results.setting(key).is_some();
        // `go: downloading …` is the go command talking.
        if value.is_empty() || key == "go" {
            self.settings.remove(key);
        } else if is_known || is_new_in_header {
            self.settings.insert(key.to_owned(), Stated::new(value, place));
        }
    }

    fn start_package(&mut self, pkg: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        if self.stage != Stage::BetweenPackages {
            self.finish(place, results)?;
        }
        self.pkg = package_name(pkg, place)?;
        self.stage = Stage::Running;
        self.crash = None;
        Ok(())
    }

    /// Handles the go command's line about a package, like `FAIL pkg [build failed]`.
    fn finish_package(
        &mut self,
        pkg: &str,
        failed: bool,
        detail: &str,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        let is_explained = matches!(self.stage, Stage::Finished { .. }) && !self.failures.is_empty();
        let crash = self.crash.take();
        if failed && !is_explained {
            let in_brackets = detail.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
            let reason = quote::reason(in_brackets.unwrap_or(PACKAGE_FAILED));
            self.abort_package(crash.unwrap_or_else(|| Stated::new(reason, place)));
        }
        // A package that does not build prints no `pkg:` line, and must not rename later results.
        let current = self.pkg.clone();
        if !current.is_empty() || !self.has_results {
            self.pkg = package_name(pkg, place)?;
        }
        self.stage = Stage::BetweenPackages;
        results.marks_endings = true;
        self.finish(place, results)?;
        self.pkg = current;
        Ok(())
    }

    fn read_crash(&mut self, line: &str, place: &Place) {
        let reason = quote::reason(line.trim());
        // A crash on the line after a failure is that failure's reason.
        if let Some(failure) = self.failures.last_mut()
            && failure.place.line.map(|line| line + 1) == place.line
        {
            failure.reason.clone_from(&reason);
        }
        self.crash.get_or_insert(Stated::new(reason, place));
    }

    /// Records that the package stopped early, taking the running benchmark with it.
    fn abort_package(&mut self, reason: Stated) {
        if let Some(started) = self.started.take() {
            self.fail(&started.name, &reason.text, &reason.place);
        }
        self.push_failure(FailureKind::Package, reason);
    }

    fn fail(&mut self, name: &str, reason: &str, place: &Place) {
        self.started = None;
        // With `-count`, the same failure repeats.
        if self.failures.last().is_none_or(|last| last.name() != Some(name)) {
            self.push_failure(FailureKind::Benchmark(name.to_owned()), Stated::new(reason, place));
            self.wants_reason = true;
        }
    }

    /// The package is filled in by [`Self::finish`].
    fn push_failure(&mut self, kind: FailureKind, reason: Stated) {
        self.failures.push(Failure { pkg: None, kind, reason: reason.text, place: reason.place });
    }

    fn give_reason(&mut self, line: &str) {
        if let Some(failure) = self.failures.last_mut() {
            failure.reason = quote::reason(line.trim());
        }
    }

    /// Stops waiting for the numbers of the started benchmark, whose line was then a broken result.
    fn abandon_started(&mut self, results: &mut Results) {
        if let Some(Started { name, place, problem: Some(problem), .. }) = self.started.take() {
            warn_of_dropped_result(&name, &problem, &place, results);
        }
    }
}

fn warn_of_dropped_result(name: &str, problem: &str, place: &Place, results: &mut Results) {
    results.warn(
        place,
        WarningCode::BadLine,
        format!("dropped a result of {}: {problem}", quote::name(name)),
    );
}

fn package_name(pkg: &str, place: &Place) -> Result<Arc<str>, ReadError> {
    if pkg.len() > MAX_PACKAGE_BYTES { Err(ReadError::LongPackage(place.clone())) } else { Ok(pkg.into()) }
}

/// Reads the facts of a `Unit` line. Keys other than `better` and `assume` are for other tools.
fn read_unit(unit: &str, facts: &str, place: &Place, results: &mut Results) {
    let tidied = TidiedUnit::new(unit).name;
    for fact in facts.split_whitespace().take(MAX_SETTINGS) {
        let facts = match fact.split_once('=') {
            Some(("better", "higher")) => UnitFacts::direction(Better::Higher),
            Some(("better", "lower")) => UnitFacts::direction(Better::Lower),
            Some(("assume", kind @ ("exact" | "nothing"))) => {
                UnitFacts { exact: Some(kind == "exact"), ..UnitFacts::default() }
            }
            Some(("better" | "assume", _)) => {
                let message = format!(
                    "ignored `{}`: write better=higher or lower, assume=exact or nothing",
                    quote::word(fact)
                );
                results.warn(place, WarningCode::BadLine, message);
                continue;
            }
            _ => continue,
        };
        results.describe_unit(&tidied, facts, place);
    }
}
