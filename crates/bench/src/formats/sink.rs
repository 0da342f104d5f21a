//! What the readers of all harnesses but Go's share: a place for their results, names and base units.

use std::borrow::Cow;
use std::fmt::Display;

use foldhash::HashMap;
use perftrail_text::count;
use serde_json::Value;

use super::json_shape::as_text;
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::metric::Metric;
use crate::quote;
use crate::results::{Results, SeriesKey};
use crate::trace::Extent;
use crate::trouble::{Abort, Failure, FailureKind, Sign};
use crate::unit::UnitFacts;
use crate::warning::{Place, WarningCode};

/// The destination of a reader's results. It converts them to base units and drops values that are not finite.
pub struct Sink<'a> {
    pub results: &'a mut Results,
    /// The place that warnings and failures point at.
    pub place: &'a Place,
    /// The package of the results, which is empty for most harnesses.
    pub pkg: &'a str,
    /// What messages call the format that is being read.
    pub format: &'static str,
    /// The binary or file that the results come from, where the log says.
    pub source: Option<&'a Source>,
    /// The text that the results are read from. It starts as the line of the place.
    pub extent: Extent<'a>,
}

impl<'a> Sink<'a> {
    pub fn new(results: &'a mut Results, place: &'a Place, pkg: &'a str) -> Self {
        Self { results, place, pkg, format: "", source: None, extent: Extent::of(place) }
    }

    /// The same sink for a while. With it, `Sink { place, ..sink.reborrow() }` changes one field.
    pub fn reborrow(&mut self) -> Sink<'_> {
        Sink { results: self.results, ..*self }
    }

    /// The number of the line that is being read.
    pub fn line(&self) -> u64 {
        self.place.line.unwrap_or_default()
    }

    /// The same sink, for results that are read from an earlier line up to the present one.
    pub fn since(&mut self, first_line: u64) -> Sink<'_> {
        Sink { extent: Extent::Lines(first_line, self.line()), ..self.reborrow() }
    }

    /// Says that the next results are read from these members of a list or an object in a JSON document.
    ///
    /// `parent` is a path like `/files/0/groups`, and is empty for the document itself.
    pub fn enter(&mut self, parent: impl Display, positions: impl IntoIterator<Item = usize>) {
        if let Some(trace) = &mut self.results.trace {
            trace.enter(positions.into_iter().map(|position| format!("{parent}/{position}")).collect());
        }
    }

    /// Tells the trace, if there is one, that a series is read here. Adding samples does so too.
    pub fn cite(&mut self, name: &str, base_unit: &str) {
        if let Some(trace) = &mut self.results.trace {
            trace.cite(self.pkg, name, base_unit, self.place, self.extent);
        }
    }

    /// The name under which to add a benchmark's results. One that comes again is the same benchmark; where
    /// it is not, use [`Namesakes`].
    pub fn name(&mut self, identity: Identity) -> Result<String, ReadError> {
        let source = identity.source.or_else(|| self.source.cloned());
        self.results.identify(Identity { source, ..identity })
    }

    /// Adds the samples that one process measured. `None` stands for a value that was no number.
    pub fn add_process(
        &mut self,
        name: &str,
        unit: &str,
        samples: impl IntoIterator<Item = Option<f64>>,
    ) -> Result<(), ReadError> {
        let (base, factor) = base_unit(unit);
        let mut finite = Vec::new();
        let mut dropped = 0;
        for sample in samples {
            // Adding zero turns −0 into 0.
            match sample.map(|value| value * factor + 0.0) {
                Some(value) if value.is_finite() => finite.push(value),
                _ => dropped += 1,
            }
        }
        if dropped > 0 {
            self.results.skipped_values += dropped;
            let message =
                format!("dropped {} of {}: not a finite number", count(dropped, "value"), self.quoted(name));
            self.warn(WarningCode::BadValue, message);
        }
        if !finite.is_empty() {
            self.results.formats.insert(self.format);
            self.cite(name.trim(), &base);
        }
        self.results.add_process(self.pkg, name.trim(), &base, None, finite)
    }

    /// Adds a process of which the harness kept only one figure, such as its median.
    pub fn add_summary(&mut self, name: &str, unit: &str, value: Option<f64>) -> Result<(), ReadError> {
        self.results.has_summaries = true;
        self.add_process(name, unit, [value])
    }

    /// Adds a process's samples, or its `summary` if the harness kept none.
    pub fn add_samples_or(
        &mut self,
        name: &str,
        unit: &str,
        samples: Vec<Option<f64>>,
        summary: Option<f64>,
    ) -> Result<(), ReadError> {
        if samples.is_empty() {
            self.add_summary(name, unit, summary)
        } else {
            self.add_process(name, unit, samples)
        }
    }

    /// Adds a count that comes out the same in every run, so that one run is enough to judge it.
    pub fn add_count(&mut self, name: &str, unit: &str, value: f64) -> Result<(), ReadError> {
        self.describe_series(name, unit, UnitFacts { is_counted: true, ..UnitFacts::default() });
        self.add_process(name, unit, [Some(value)])
    }

    pub fn add_failure(&mut self, name: &str, reason: &str) -> Result<(), ReadError> {
        self.results.add_failure(Failure {
            pkg: Some(self.pkg.into()),
            kind: FailureKind::Benchmark(name.trim().to_owned()),
            reason: quote::reason(reason.trim()),
            place: self.place.clone(),
        })
    }

    /// Notes where a benchmark's name was printed, for when its figures never come.
    pub fn start(&self, identity: Identity) -> Started {
        Started { identity: Identity { source: self.source.cloned(), ..identity }, place: self.place.clone() }
    }

    /// Fails a benchmark that gave no figures, and with it the rest of its run.
    pub fn fail_unfinished(&mut self, Started { identity, place }: Started) -> Result<(), ReadError> {
        let comes_after = |abort: &&Abort| abort.place.file == place.file && abort.place.line >= place.line;
        let crash = self.results.aborts.iter().find(comes_after).map(|abort| abort.reason.clone());
        let source = identity.source.clone();
        let mut sink = Sink { place: &place, source: source.as_ref(), ..self.reborrow() };
        let reason = crash.unwrap_or_else(|| format!("the output stops within {}", identity.name));
        let name = sink.name(identity)?;
        sink.abort(Sign::Certain, &reason);
        sink.add_failure(&name, &reason)
    }

    /// Records a sign that the run ended early, so that the benchmarks which it lacks count as failed.
    pub fn abort(&mut self, sign: Sign, reason: &str) {
        let (reason, place) = (quote::reason(reason.trim()), self.place.clone());
        let source = self.source.or(self.results.last_source.as_ref()).cloned();
        self.results.add_abort(Abort { sign, reason, place, source });
    }

    /// Counts a benchmark that the harness was told to leave out.
    pub fn skip_benchmark(&mut self) {
        self.results.skipped_benchmarks += 1;
    }

    pub fn warn(&mut self, code: WarningCode, message: String) {
        self.results.warn(self.place, code, message);
    }

    /// States facts that hold for this benchmark alone, and not for others in the same unit.
    pub fn describe_series(&mut self, name: &str, unit: &str, facts: UnitFacts) {
        let (base, _) = base_unit(unit);
        let key = SeriesKey { pkg: self.pkg.into(), name: name.trim().into(), unit: base.into() };
        self.results.series_facts.entry(key).or_default().merge(facts);
    }

    pub fn describe_environment(&mut self, aspect: Aspect, value: Option<impl ToString>) {
        let value = value.map(|value| value.to_string()).unwrap_or_default();
        if !value.trim().is_empty()
            && let Some(change) = self.results.environment.state(self.format, aspect, value.trim())
        {
            self.warn(WarningCode::MixedConfiguration, change);
        }
    }

    /// The same for a string or a number in a part of a document whose shape is not relied on.
    pub fn describe_environment_from(&mut self, aspect: Aspect, value: &Value) {
        self.describe_environment(aspect, (!value.is_null()).then(|| as_text(value)));
    }

    /// A benchmark's name as a message gives it.
    pub fn quoted(&self, name: &str) -> String {
        quote::name(&self.results.identities.get(name).map_or(name.to_owned(), Identity::plain_name))
    }
}

/// A benchmark whose name has been printed, but not yet its figures.
pub struct Started {
    pub identity: Identity,
    place: Place,
}

impl Started {
    /// The number of the line with the name.
    pub fn line(&self) -> u64 {
        self.place.line.unwrap_or_default()
    }
}

/// Numbers the benchmarks of one run that nothing else tells apart: `sort`, `sort #2`.
#[derive(Default)]
pub struct Namesakes {
    uses: HashMap<String, usize>,
}

impl Namesakes {
    /// As [`Sink::name`], but a name that comes again is another benchmark.
    pub fn name(&mut self, identity: Identity, sink: &mut Sink) -> Result<String, ReadError> {
        let name = sink.name(identity.clone())?;
        let uses = self.uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if *uses == 1 {
            return Ok(name);
        }
        if sink.results.numbered_names.insert(identity.plain_name()) {
            let message = format!(
                "several benchmarks are called `{}`, so they are numbered and paired by their order; \
                 give each a name of its own",
                quote::name(&identity.plain_name())
            );
            sink.warn(WarningCode::SameName, message);
        }
        sink.name(Identity { name: format!("{} #{uses}", identity.name), ..identity })
    }
}

fn base_unit(unit: &str) -> (Cow<'_, str>, f64) {
    Metric::of_symbols(unit).map_or((unit.trim().into(), 1.0), |metric| (metric.base, metric.factor))
}
