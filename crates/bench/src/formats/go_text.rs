//! Go's benchmark format, and what `go test` prints around it when things go wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use perftrail_text::excerpt;

use super::ReadError;
use super::go_line::{Line, Numbers, buried_result, failed_benchmark, is_crash};
use crate::results::{Failed, Failure, Results};
use crate::unit::{Better, Tidied, UnitFacts};
use crate::warning::{Place, WarningCode};

const MAX_SETTINGS: usize = 64;
const MAX_REASON_CHARS: usize = 200;
const MAX_PACKAGE_BYTES: usize = 1024;

/// The state of one stream of output: a file, or one package of `go test -json`.
#[derive(Default)]
pub struct GoText {
    pkg: Arc<str>,
    stage: Stage,
    tidied: IndexMap<String, Tidied, RandomState>,
    /// Settings that take effect with the next result.
    settings: BTreeMap<String, (String, Place)>,
    has_results: bool,
    started: Option<Started>,
    /// The last bare name, which only `-v` prints.
    announced: Option<String>,
    /// With `-v` a failure's reason is the line before it, and without `-v` the line after.
    logged_line: Option<String>,
    wants_reason: bool,
    /// Failures wait for their package's end: a first benchmark can fail before `pkg:` is printed.
    failures: Vec<Failure>,
    crash: Option<(String, Place)>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Stage {
    #[default]
    BetweenPackages,
    /// The test binary has not yet printed `PASS` or `FAIL`.
    Running,
    Finished {
        failed: bool,
    },
}

/// A benchmark whose name has been printed, but not its numbers.
struct Started {
    name: String,
    place: Place,
    /// Why the rest of the line was no result; none for the bare names of `-v`.
    problem: Option<String>,
}

impl GoText {
    pub fn new(pkg: &str, place: &Place) -> Result<Self, ReadError> {
        Ok(Self { pkg: package_name(pkg, place)?, ..Self::default() })
    }

    pub fn read_line(&mut self, line: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        let (wants_reason, logged_line) = (std::mem::take(&mut self.wants_reason), self.logged_line.take());
        match Line::parse(line) {
            Line::Benchmark { name, rest } => self.read_benchmark(name, rest, place, results)?,
            Line::Setting { key: "pkg", value } => self.start_package(value, place, results)?,
            Line::Setting { key, value } => self.read_setting(key, value, place, results),
            Line::Unit { unit, facts } => read_unit(unit, facts, place, results),
            Line::BenchmarkFailed(name) => {
                self.fail(name, logged_line.as_deref().unwrap_or("it failed"), place)
            }
            // The go command ends its whole output with one more `FAIL`.
            Line::BinaryFinished { .. }
                if self.stage == Stage::BetweenPackages && self.failures.is_empty() => {}
            Line::BinaryFinished { failed } => {
                (self.stage, results.marks_endings) = (Stage::Finished { failed }, true)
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
            (Stage::Running | Stage::BetweenPackages, Some((reason, place))) => {
                self.abort(Failed::Package, reason, place)
            }
            (Stage::Running, None) => {
                self.abort(Failed::CutOff, "the log ends before `PASS`".to_owned(), place.clone())
            }
            (Stage::Finished { failed: true }, _) if self.failures.is_empty() => {
                self.abort(Failed::Package, "the package failed".to_owned(), place.clone())
            }
            _ => {}
        }
        self.abandon_started(results);
        self.failures
            .drain(..)
            .try_for_each(|failure| results.add_failure(Failure { pkg: Some(self.pkg.clone()), ..failure }))
    }

    /// For a `fail` event of `go test -json`, which usually follows a line that says the same.
    pub fn fail_package(&mut self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        if self.stage == Stage::BetweenPackages {
            Ok(())
        } else {
            self.finish_package(&self.pkg.clone(), true, "", place, results)
        }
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
                return self.add_result(name, &numbers, place, results);
            }
            // `Benchmarking 3 sizes` is prose: Go never runs such a name.
            Err(_) if name.starts_with(char::is_lowercase) || name == "Benchmark" => return Ok(()),
            Err(problem) => problem,
        };
        self.abandon_started(results);
        let printed = rest.trim();
        if failed_benchmark(printed).is_some() {
            self.fail(name, "it failed", place);
        } else if !printed.starts_with("--- ") {
            let problem = (rest.contains('\t') || !printed.is_empty()).then_some(problem);
            if problem.is_none() {
                self.announced = Some(name.to_owned());
            }
            self.started = Some(Started { name: name.to_owned(), place: place.clone(), problem });
            if is_crash(printed) {
                self.read_crash(printed, place);
            }
        }
        Ok(())
    }

    /// What a benchmark prints comes between its name and its numbers, or with `-v` before both.
    fn read_printed(&mut self, line: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        if line.starts_with("--- SKIP") {
            self.started = None;
        } else if line.contains('\t')
            && self.started.as_ref().is_some_and(|started| started.problem.is_some())
            && let Ok(numbers) = Numbers::parse(line)
            && let Some(started) = self.started.take()
        {
            self.add_result(&started.name, &numbers, place, results)?;
        } else if let Some(announced) = &self.announced {
            if line.starts_with(char::is_whitespace) {
                self.logged_line = Some(excerpt(line.trim(), MAX_REASON_CHARS));
            } else if let Some((name, numbers)) =
                buried_result(line).filter(|(name, _)| name.starts_with(announced))
            {
                self.started = None;
                self.add_result(name, &numbers, place, results)?;
            }
        }
        Ok(())
    }

    fn add_result(
        &mut self,
        name: &str,
        numbers: &Numbers,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        (self.crash, self.stage) = (None, Stage::Running);
        if numbers.iterations == 0 {
            results.warn(
                place,
                WarningCode::BadLine,
                format!("dropped a result of {}: it ran 0 iterations", excerpt(name, 80)),
            );
            self.fail(name, "it ran 0 iterations", place);
            return Ok(());
        }
        self.has_results = true;
        while let Some((key, (value, place))) = self.settings.pop_first() {
            results.configure(&key, &value, &place)?;
        }
        for (position, &(raw_value, raw_unit)) in numbers.values.iter().enumerate() {
            let in_place = self.tidied.get_index(position).filter(|(unit, _)| *unit == raw_unit);
            let tidied = match in_place.map(|(_, tidied)| tidied).or_else(|| self.tidied.get(raw_unit)) {
                Some(known) => known,
                None => self.tidied.entry(raw_unit.to_owned()).or_insert(Tidied::new(raw_unit)),
            };
            match tidied.convert(raw_value) {
                value if value.is_finite() => results.add_sample(&self.pkg, name, &tidied.unit, value)?,
                value => {
                    let message = format!(
                        "dropped `{value} {}` of {}: not a finite number",
                        excerpt(raw_unit, 40),
                        excerpt(name, 80)
                    );
                    results.warn(place, WarningCode::BadValue, message);
                }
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
            self.settings.insert(key.to_owned(), (value.to_owned(), place.clone()));
        }
    }

    fn start_package(&mut self, pkg: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        if self.stage != Stage::BetweenPackages {
            self.finish(place, results)?;
        }
        (self.pkg, self.stage, self.crash) = (package_name(pkg, place)?, Stage::Running, None);
        Ok(())
    }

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
            let stated = detail
                .strip_prefix('[')
                .and_then(|text| text.strip_suffix(']'))
                .unwrap_or("the package failed");
            let (reason, place) = crash.unwrap_or_else(|| (excerpt(stated, MAX_REASON_CHARS), place.clone()));
            self.abort(Failed::Package, reason, place);
        }
        // A package that does not build prints no `pkg:` line, and must not rename later results.
        let current = self.pkg.clone();
        if !current.is_empty() || !self.has_results {
            self.pkg = package_name(pkg, place)?;
        }
        (self.stage, results.marks_endings) = (Stage::BetweenPackages, true);
        self.finish(place, results)?;
        self.pkg = current;
        Ok(())
    }

    fn read_crash(&mut self, line: &str, place: &Place) {
        let reason = excerpt(line.trim(), MAX_REASON_CHARS);
        if let Some(failure) =
            self.failures.last_mut().filter(|failure| failure.place.line.map(|line| line + 1) == place.line)
        {
            failure.reason.clone_from(&reason);
        }
        self.crash.get_or_insert((reason, place.clone()));
    }

    /// The package stopped early, taking the running benchmark with it.
    fn abort(&mut self, what: Failed, reason: String, place: Place) {
        if let Some(started) = self.started.take_if(|_| what == Failed::Package) {
            self.fail(&started.name, &reason, &place);
        }
        self.failures.push(Failure { pkg: None, what, reason, place });
    }

    fn fail(&mut self, name: &str, reason: &str, place: &Place) {
        self.started = None;
        // With `-count`, the same failure repeats.
        if self.failures.last().is_none_or(|last| last.name() != Some(name)) {
            self.failures.push(Failure {
                pkg: None,
                what: Failed::Benchmark(name.to_owned()),
                reason: reason.to_owned(),
                place: place.clone(),
            });
            self.wants_reason = true;
        }
    }

    fn give_reason(&mut self, line: &str) {
        if let Some(failure) = self.failures.last_mut() {
            failure.reason = excerpt(line.trim(), MAX_REASON_CHARS);
        }
    }

    fn abandon_started(&mut self, results: &mut Results) {
        if let Some(Started { name, place, problem: Some(problem) }) = self.started.take() {
            results.warn(
                &place,
                WarningCode::BadLine,
                format!("dropped a result of {}: {problem}", excerpt(&name, 80)),
            );
        }
    }
}

/// Every sample and failure carries its package, so a huge name would cost many times its size.
fn package_name(pkg: &str, place: &Place) -> Result<Arc<str>, ReadError> {
    if pkg.len() > MAX_PACKAGE_BYTES { Err(ReadError::LongPackage(place.clone())) } else { Ok(pkg.into()) }
}

fn read_unit(unit: &str, facts: &str, place: &Place, results: &mut Results) {
    let tidied = Tidied::new(unit).unit;
    for fact in facts.split_whitespace().take(MAX_SETTINGS) {
        let facts = match fact.split_once('=') {
            Some(("better", "higher")) => UnitFacts { better: Some(Better::Higher), exact: None },
            Some(("better", "lower")) => UnitFacts { better: Some(Better::Lower), exact: None },
            Some(("assume", kind @ ("exact" | "nothing"))) => {
                UnitFacts { better: None, exact: Some(kind == "exact") }
            }
            Some(("better" | "assume", _)) => {
                let message = format!(
                    "ignored `{}`: write better=higher or lower, assume=exact or nothing",
                    excerpt(fact, 40)
                );
                results.warn(place, WarningCode::BadLine, message);
                continue;
            }
            _ => continue,
        };
        results.describe_unit(&tidied, facts, place);
    }
}
