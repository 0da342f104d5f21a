//! Go's benchmark format, and what `go test` prints around it when things go wrong.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perftrail_text::excerpt;

use super::ReadError;
use super::go_line::{Line, Numbers, failed_benchmark, is_crash};
use crate::results::{Failure, Results};
use crate::unit::{Better, Tidied, UnitFacts};
use crate::warning::{Place, WarningCode};

const MAX_SETTINGS: usize = 64;
const MAX_REASON_CHARS: usize = 200;

/// The state of one stream of output: a file, or one package of `go test -json`.
#[derive(Default)]
pub struct GoText {
    pkg: String,
    tidied: HashMap<String, Tidied>,
    /// Settings that take effect with the next result.
    settings: BTreeMap<String, (String, Place)>,
    has_results: bool,
    started: Option<Started>,
    /// Failures wait for their package's end: a first benchmark can fail before `pkg:` is printed.
    failures: Vec<Failure>,
    wants_reason: bool,
    crash: Option<(String, Place)>,
    binary_finished: bool,
    between_packages: bool,
}

/// A benchmark whose name has been printed, but not its numbers.
struct Started {
    name: String,
    place: Place,
    /// Why the rest of the line was no result; none for the bare names of `-v`.
    problem: Option<String>,
}

impl GoText {
    pub fn new(pkg: &str) -> Self {
        Self { pkg: pkg.to_owned(), ..Self::default() }
    }

    pub fn read_line(&mut self, line: &str, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        let wants_reason = std::mem::take(&mut self.wants_reason);
        match Line::parse(line) {
            Line::Benchmark { name, rest } => self.read_benchmark(name, rest, place, results)?,
            Line::Setting { key: "pkg", value } => self.start_package(value, results)?,
            Line::Setting { key, value } => self.read_setting(key, value, place, results),
            Line::Unit { unit, facts } => read_unit(unit, facts, place, results),
            Line::BenchmarkFailed(name) => self.fail(name, "it failed", place),
            Line::BinaryFinished => {
                self.binary_finished = !self.between_packages || !self.failures.is_empty()
            }
            Line::PackageFinished { pkg, failed, detail } => {
                self.finish_package(pkg, failed, detail, place, results)?
            }
            Line::Crash => self.read_crash(line, place),
            Line::Other if wants_reason && line.starts_with(char::is_whitespace) => self.give_reason(line),
            Line::Other => self.read_late_numbers(line, place, results)?,
        }
        Ok(())
    }

    /// Ends the package at hand, whether or not the go command announced that.
    pub fn finish(&mut self, results: &mut Results) -> Result<(), ReadError> {
        if let Some((reason, place)) = self.crash.take().filter(|_| !self.binary_finished) {
            self.abort(reason, place);
        }
        self.abandon_started(results);
        self.binary_finished = false;
        self.failures
            .drain(..)
            .try_for_each(|failure| results.add_failure(Failure { pkg: Some(self.pkg.clone()), ..failure }))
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
        if let Some(name) = failed_benchmark(printed) {
            self.fail(name, "it failed", place);
        } else if !printed.starts_with("--- ") {
            let problem = (rest.contains('\t') || !printed.is_empty()).then_some(problem);
            self.started = Some(Started { name: name.to_owned(), place: place.clone(), problem });
            if is_crash(printed) {
                self.read_crash(printed, place);
            }
        }
        Ok(())
    }

    /// Without `-v`, whatever a benchmark prints comes between its name and its numbers.
    fn read_late_numbers(
        &mut self,
        line: &str,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        if line.contains('\t')
            && self.started.as_ref().is_some_and(|started| started.problem.is_some())
            && let Ok(numbers) = Numbers::parse(line)
            && let Some(started) = self.started.take()
        {
            self.add_result(&started.name, &numbers, place, results)?;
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
        (self.crash, self.between_packages, self.binary_finished) = (None, false, false);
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
        for &(raw_value, raw_unit) in &numbers.values {
            let tidied = match self.tidied.get(raw_unit) {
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

    fn start_package(&mut self, pkg: &str, results: &mut Results) -> Result<(), ReadError> {
        if !self.between_packages && self.has_results {
            self.finish(results)?;
        }
        pkg.clone_into(&mut self.pkg);
        self.between_packages = false;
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
        let crash = self.crash.take();
        let is_explained = self.binary_finished && !self.failures.is_empty();
        if failed && !is_explained {
            let stated = detail
                .strip_prefix('[')
                .and_then(|text| text.strip_suffix(']'))
                .unwrap_or("the package failed");
            let (reason, place) = crash.unwrap_or_else(|| (excerpt(stated, MAX_REASON_CHARS), place.clone()));
            self.abort(reason, place);
        }
        // A package that does not build prints no `pkg:` line, and must not rename later results.
        let current = std::mem::replace(&mut self.pkg, pkg.to_owned());
        if current.is_empty() && self.has_results {
            self.pkg.clear();
        }
        self.finish(results)?;
        (self.pkg, self.between_packages) = (current, true);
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
    fn abort(&mut self, reason: String, place: Place) {
        if let Some(started) = self.started.take() {
            self.fail(&started.name, &reason, &place);
        }
        self.failures.push(Failure { pkg: None, name: None, reason, place });
    }

    fn fail(&mut self, name: &str, reason: &str, place: &Place) {
        self.started = None;
        // With `-count`, the same failure repeats.
        if self.failures.last().is_none_or(|last| last.name.as_deref() != Some(name)) {
            self.failures.push(Failure {
                pkg: None,
                name: Some(name.to_owned()),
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

fn read_unit(unit: &str, facts: &str, place: &Place, results: &mut Results) {
    for fact in facts.split_whitespace() {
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
        results.describe_unit(&Tidied::new(unit).unit, facts, place);
    }
}
