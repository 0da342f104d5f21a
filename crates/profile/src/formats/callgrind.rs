//! Reads the output of Valgrind's callgrind and cachegrind, and of other tools that write their format.

use std::collections::BTreeSet;

use foldhash::HashMap;
use perftrail_text::{excerpt, grouped};

use super::call_graph::CallGraph;
use super::callgrind_lines::{Costs, FORMAT, Site, Symbol, parse};
use super::frame_names::{base_name, has_own_names, unsymbolised};
use super::options::ReadOptions;
use super::text::content_lines;
use crate::builder::{Builder, NewFrame, sample_type_index};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::model::{Format, FrameId, Profile, Sample, StackId, Track};
use crate::sample_type::{SampleType, Unit};

const SNIFFED_LINES: usize = 100;
/// What Valgrind writes for a file, object or function that it does not know.
const UNKNOWN: &str = "???";

/// A symbol as a function of the profile.
struct Named<'a> {
    package: &'a str,
    name: String,
    file: &'a str,
    in_app: bool,
    /// callgrind lists a recursion's inner calls apart, as `walk'2`. The outer call's total holds them.
    is_inner: bool,
}

pub fn is_callgrind(text: &str) -> bool {
    let has_line = |starts: &[&str]| {
        content_lines(text).take(SNIFFED_LINES).any(|(_, line)| starts.iter().any(|it| line.starts_with(it)))
    };
    has_line(&["events:"]) && has_line(&["fn=", "fl=", "totals:", "summary:"])
}

pub fn read(text: &str, options: &ReadOptions, notices: &mut Vec<Notice>) -> Result<Profile, ProfileError> {
    let costs = parse(text, options.keeps_lines, notices)?;
    check_sum(&costs, notices);
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let named = name_symbols(&costs);
    let mut functions = Vec::new();
    for function in &named {
        let frame = builder.frame(function.frame())?;
        functions.push(builder.function_of(frame));
    }
    let frames = costs.sites.keys().map(|site| intern_site(&mut builder, &named[site.function], site));
    let frames = frames.collect::<Result<Vec<_>, _>>()?;

    let mut sample_types = Vec::new();
    let mut tracks = Vec::new();
    let mut exact_totals = Vec::new();
    for (column, event) in costs.events.iter().enumerate() {
        if sample_type_index(&mut sample_types, SampleType::new(&excerpt(event, 100), Unit::Samples))?
            != column
        {
            return Err(ProfileError::malformed(FORMAT, format_args!("it lists the event `{event}` twice")));
        }
        let mut graph = CallGraph::new(builder.function_count());
        for ((site, values), &frame) in costs.sites.iter().zip(&frames) {
            let cost = values.get(column).copied().unwrap_or(0);
            match site.callee {
                Some(callee) if !named[callee].is_inner => graph.add_call(frame, functions[callee], cost),
                Some(_) => {}
                None => graph.costs.push((frame, cost)),
            }
            let function = functions[site.function];
            let is_counted_already =
                site.callee.is_some_and(|it| functions[it] == function && !named[it].is_inner);
            if !named[site.function].is_inner && !is_counted_already {
                graph.totals[function] = graph.totals[function].saturating_add(cost);
            }
        }
        let mut samples = graph.estimate_samples(&mut builder)?;
        // As in `callgrind_annotate`, the whole includes what no function is charged with.
        let charged = samples.iter().fold(0_i64, |sum, sample| sum.saturating_add(sample.value));
        let rest = costs.summary.get(column).map_or(0, |whole| whole.saturating_sub(charged));
        samples.extend((rest > 0).then_some(Sample { stack: StackId::EMPTY, offset: 0, value: rest }));
        tracks.push(Track { sample_type: column, samples, ..Track::default() });
        exact_totals.push(graph.totals);
    }
    if sample_types.is_empty() {
        return Err(ProfileError::malformed(FORMAT, "its line `events:` names none"));
    }
    Ok(Profile { exact_totals, ..builder.finish(Format::Callgrind, sample_types, tracks)? })
}

impl Named<'_> {
    fn frame(&self) -> NewFrame<'_> {
        let Self { package, name, file, in_app, .. } = self;
        NewFrame { package, name, file, in_app: *in_app, ..NewFrame::default() }
    }
}

fn intern_site(builder: &mut Builder, function: &Named, site: &Site) -> Result<FrameId, ProfileError> {
    let Some((file, line)) = site.place else { return builder.frame(function.frame()) };
    let frame = NewFrame { line: Some(line), ..function.frame() };
    if file == function.file { builder.frame(frame) } else { builder.inlined_frame(frame, file) }
}

/// A function's package is its source file, or else its binary.
fn name_symbols<'a>(costs: &Costs<'a>) -> Vec<Named<'a>> {
    let homes = home_files(costs);
    let name_symbol = |symbol: &Symbol<'a>| {
        let (name, is_inner) = without_depth(symbol.name);
        let file = homes.get(&(symbol.object, name)).filter(|_| !has_own_names(symbol.file));
        let file = Some(*file.unwrap_or(&symbol.file)).filter(|file| *file != UNKNOWN).unwrap_or_default();
        let object = if symbol.object == UNKNOWN { "" } else { symbol.object };
        let has_symbol = name != UNKNOWN && !name.starts_with("0x");
        // Only the paths of Debian's debug symbols start so, which tells where the file names no binaries.
        let is_system_source = file.starts_with("./") && (file.contains("/../") || file.contains("/./"));
        let in_app = match (object, file) {
            (_, "") => !object.is_empty() && in_app::by_binary(object),
            _ => in_app::by_binary(object) && in_app::by_source_file(file) && !is_system_source,
        };
        Named {
            package: if file.is_empty() { base_name(object) } else { file },
            name: if has_symbol { name.to_owned() } else { unsymbolised(object) },
            file,
            in_app,
            is_inner,
        }
    };
    costs.symbols.iter().map(name_symbol).collect()
}

/// cachegrind lists a function once for each file that it has code from, as by inlining. Its home is the only
/// one of those in which a function can have been defined, or else the first of the application's.
fn home_files<'a>(costs: &Costs<'a>) -> HashMap<(&'a str, &'a str), &'a str> {
    let mut files = HashMap::<_, BTreeSet<_>>::default();
    for symbol in &costs.symbols {
        files.entry((symbol.object, without_depth(symbol.name).0)).or_default().insert(symbol.file);
    }
    let home = |files: BTreeSet<&'a str>| match files.iter().filter(|file| has_own_names(file)).count() {
        0 | 1 => files
            .into_iter()
            .min_by_key(|file| (!has_own_names(file), *file == UNKNOWN, !in_app::by_source_file(file))),
        _ => None,
    };
    files.into_iter().filter_map(|(function, files)| Some((function, home(files)?))).collect()
}

fn without_depth(name: &str) -> (&str, bool) {
    match name.rsplit_once('\'') {
        Some((outer, depth)) if depth.parse::<u32>().is_ok() => (outer, true),
        _ => (name, false),
    }
}

/// The format has no end mark, so only its stated sum shows that a file was cut off.
fn check_sum(costs: &Costs, notices: &mut Vec<Notice>) {
    let own = costs.sites.iter().filter(|(site, _)| site.callee.is_none());
    let sum = own.fold(0_i64, |sum, (_, values)| sum.saturating_add(values.first().copied().unwrap_or(0)));
    if costs.stated_sum.is_none() {
        Notice::add(notices, Reason::BadSample, || {
            "it has no line `summary:` or `totals:`; it may be cut off".to_owned()
        });
    }
    if let Some(stated) = costs.stated_sum.filter(|stated| sum < stated - stated / 100) {
        let [sum, stated] = [sum, stated].map(|value| grouped(value.unsigned_abs()));
        Notice::add(notices, Reason::BadSample, || {
            format!("its costs add up to {sum}, but it states {stated}; it may be cut off")
        });
    }
}
