//! The last steps of queries, which both indexes share so that they answer alike.

use std::cmp::Reverse;

use foldhash::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_model::{Example, ProfileFilter};
use perftrail_profile::{Function, Meaning, SampleType, Unit, Usage};

use super::entry::{Availability, Part, timestamp};

/// The placeholders of a template for links to profiles that live elsewhere.
pub const LINK_FIELDS: [&str; 5] = ["{project_id}", "{profile_id}", "{thread_id}", "{start}", "{end}"];

/// One function's row in one part.
pub(super) struct PartRow {
    pub part: Part,
    pub usage: Usage,
    pub thread_id: Option<String>,
}

/// Makes an example of a function's row in one part, or of its rows in the pieces of one span. The first of
/// those pieces gives the id. None without rows.
pub(super) fn example_of(mut rows: Vec<PartRow>, filter: &ProfileFilter) -> Option<Example> {
    rows.sort_by_key(|row| (row.part.profile.info.start, row.part.id()));
    let mut rows = rows.into_iter();
    let PartRow { part, mut usage, mut thread_id } = rows.next()?;
    for later in rows {
        if later.usage.max > usage.max {
            thread_id = later.thread_id;
        }
        usage.add(&later.usage);
    }
    let id = part.id();
    let time = part.span.as_ref().map_or(part.time(), |span| span.start..span.end);
    let info = part.profile.info;
    let mut example = Example {
        id,
        is_continuous: info.profiler_id.is_some(),
        chunk_id: info.joinable_profiler().is_some().then(|| info.id.clone()),
        profile_id: info.profiler_id.unwrap_or(info.id),
        thread_id,
        start: timestamp(time.start),
        end: timestamp(time.end),
        transaction_name: part
            .span
            .map(|span| span.transaction)
            .or(info.transaction)
            .or(filter.transaction.clone()),
        release: info.release,
        environment: info.environment,
        service: info.service,
        platform: info.platform,
        labels: info.labels,
        retention_days: info.retention_days,
        min: usage.min,
        max: usage.max,
        sum: usage.charged,
        count: usage.count,
        own: usage.known(usage.own),
        total: usage.known(usage.total),
        is_stored: info.availability == Availability::Stored,
        url: None,
    };
    if let Availability::Linked(template) = &info.availability
        && !template.is_empty()
    {
        example.url = Some(fill_in(template, info.project_id, &example));
    }
    Some(example)
}

fn fill_in(template: &str, project_id: u64, example: &Example) -> String {
    let values = [
        project_id.to_string(),
        example.profile_id.clone(),
        example.thread_id.clone().unwrap_or_default(),
        example.start.to_string(),
        example.end.to_string(),
    ];
    let mut link = template.to_owned();
    for (field, value) in LINK_FIELDS.iter().zip(values) {
        link = link.replace(field, &utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string());
    }
    link
}

/// Keeps the closest matches among the functions that a person could mean by `text`.
pub(super) fn closest(text: &str, mut candidates: Vec<Function>) -> Vec<Function> {
    let Some(best) = candidates.iter().filter_map(|function| function.answers_to(text)).min() else {
        return Vec::new();
    };
    candidates.retain(|function| function.answers_to(text) == Some(best));
    candidates.sort_unstable();
    candidates
}

/// What some parts say of their sample type.
pub(super) struct TypeInUse {
    pub name: String,
    pub unit: Unit,
    pub is_snapshot: bool,
    pub is_default: bool,
}

/// CPU time comes first, then wall time, then samples. How often a type is sent plays no part.
pub(super) fn default_first(uses: impl IntoIterator<Item = TypeInUse>) -> Vec<SampleType> {
    let mut merged = HashMap::<_, (bool, bool)>::default();
    for TypeInUse { name, unit, is_snapshot, is_default } in uses {
        let (any_snapshot, any_default) = merged.entry((name, unit)).or_default();
        *any_snapshot |= is_snapshot;
        *any_default |= is_default;
    }
    let mut ranked = Vec::new();
    for ((name, unit), (is_snapshot, is_default)) in merged {
        let mut sample_type = SampleType::new(&name, unit);
        if is_snapshot {
            sample_type.meaning = Meaning::Snapshot;
        }
        let place = ["cpu", "wall", "samples"].iter().position(|preferred| *preferred == name);
        let merits = (is_default && sample_type.is_run_time(), is_default, unit == Unit::Ns);
        ranked.push(((place.unwrap_or(usize::MAX), Reverse(merits), name, unit.as_str()), sample_type));
    }
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
    ranked.into_iter().map(|(_, sample_type)| sample_type).collect()
}
