//! Reads what Python's cProfile and `pstats` write: each function's times, and those of its callers' calls.

use foldhash::HashMap;

use super::call_graph::CallGraph;
use super::marshal::{FORMAT, REFERABLE, ValueId, Values};
use super::options::ReadOptions;
use crate::builder::{Builder, NewFrame};
use crate::error::ProfileError;
use crate::in_app;
use crate::limits::{MAX_SAMPLES, truncate_name};
use crate::model::{Format, Profile, Track};
use crate::sample_type::SampleType;

/// The file of a function that is built into Python.
const BUILT_IN: &str = "~";

/// What cProfile knows a function by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key<'a> {
    file: &'a str,
    line: u32,
    name: &'a str,
}

/// One function, with its times in nanoseconds.
struct Entry<'a> {
    key: Key<'a>,
    own: i64,
    total: i64,
    /// Each caller's key and figures, in turn.
    callers: &'a [ValueId],
}

/// The format has no signature, but it starts a dictionary whose first key is a tuple of three.
pub fn is_cprofile(content: &[u8]) -> bool {
    matches!(content, [first, second, 3, ..] if [first & !REFERABLE, second & !REFERABLE] == *b"{)")
}

pub fn read(content: &[u8], options: &ReadOptions) -> Result<Profile, ProfileError> {
    let (values, root) = Values::parse(content)?;
    let not_cprofile = || ProfileError::malformed(FORMAT, "an entry is not a function with its times");
    let (pairs, _) = values.list(root).unwrap_or_default().as_chunks();
    let entries: Option<Vec<_>> = pairs.iter().map(|&[key, figures]| entry(&values, key, figures)).collect();
    let entries = entries.ok_or_else(not_cprofile)?;
    if entries.iter().map(|entry| entry.callers.len() / 2).sum::<usize>() > MAX_SAMPLES {
        return Err(ProfileError::TooMany("20 million calls"));
    }

    let mut namesakes = HashMap::<_, usize>::default();
    for Entry { key, .. } in &entries {
        *namesakes.entry((key.file, key.name)).or_default() += 1;
    }
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let mut frames = HashMap::default();
    for &Entry { key, .. } in &entries {
        // Methods lack their class, so only its line tells one `__init__` of a file from another.
        let is_unique = namesakes[&(key.file, key.name)] == 1;
        let name = if is_unique { key.name.to_owned() } else { format!("{}:{}", key.name, key.line) };
        let file = if key.file == BUILT_IN { "" } else { key.file };
        let start_line = Some(key.line).filter(|line| *line > 0);
        let in_app = in_app::by_source_file(file);
        let frame = NewFrame { package: file, name: &name, file, start_line, in_app, ..NewFrame::default() };
        frames.insert(key, builder.frame(frame)?);
    }

    // A file can refer to one long key many times, so each is looked up once.
    let mut frames_of_callers = HashMap::default();
    let mut graph = CallGraph::new(builder.function_count());
    for Entry { key, own, total, callers } in entries {
        let function = builder.function_of(frames[&key]);
        graph.costs.push((frames[&key], own));
        graph.totals[function] = total;
        for &[caller, figures] in callers.as_chunks().0 {
            // The older `profile` module has only the number of calls, which then weighs the callers.
            let cost = match values.list(figures) {
                Some(&[.., seconds]) => nanoseconds(&values, seconds),
                _ => values.number(figures).map(|calls| (calls * total as f64) as i64),
            };
            let look_up = || read_key(&values, caller).map(|key| frames.get(&key).copied());
            let frame = *frames_of_callers.entry(caller).or_insert_with(look_up);
            let (frame, cost) = frame.zip(cost).ok_or_else(not_cprofile)?;
            if let Some(caller) = frame {
                graph.add_call(caller, function, cost);
            }
        }
    }
    let track = Track { samples: graph.estimate_samples(&mut builder)?, ..Track::default() };
    let mut profile = builder.finish(Format::CProfile, vec![SampleType::wall()], vec![track])?;
    profile.exact_totals = vec![graph.totals];
    profile.origin.platform = Some("python".to_owned());
    Ok(profile)
}

fn entry<'a>(values: &'a Values, key: ValueId, figures: ValueId) -> Option<Entry<'a>> {
    let &[_primitive_calls, _calls, own, total, callers] = values.list(figures)? else { return None };
    Some(Entry {
        key: read_key(values, key)?,
        own: nanoseconds(values, own)?,
        total: nanoseconds(values, total)?,
        callers: values.list(callers)?,
    })
}

fn read_key<'a>(values: &'a Values, key: ValueId) -> Option<Key<'a>> {
    let &[file, line, name] = values.list(key)? else { return None };
    Some(Key {
        file: truncate_name(values.text(file)?),
        line: values.number(line)? as u32,
        name: truncate_name(values.text(name)?),
    })
}

fn nanoseconds(values: &Values, seconds: ValueId) -> Option<i64> {
    Some((values.number(seconds)? * 1e9).round() as i64)
}
