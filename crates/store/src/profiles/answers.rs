//! The last steps of queries, which both indexes share so that they answer alike.

use std::cmp::Reverse;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_model::Example;
use perftrail_profile::{Function, SampleType, Unit, Usage};

use super::entry::{Availability, Part, timestamp};

/// The placeholders of a template for links to profiles that live elsewhere.
pub const LINK_FIELDS: [&str; 5] = ["{project_id}", "{profile_id}", "{thread_id}", "{start}", "{end}"];

/// Makes the example that a part is of a function with this usage.
pub(super) fn example_of(part: Part, usage: &Usage, thread_id: Option<String>) -> Example {
    let id = part.id();
    let time = part.time();
    let info = part.profile.info;
    let mut example = Example {
        id,
        is_continuous: info.profiler_id.is_some(),
        chunk_id: info.joinable_profiler().is_some().then(|| info.id.clone()),
        profile_id: info.profiler_id.unwrap_or(info.id),
        thread_id,
        start: timestamp(time.start),
        end: timestamp(time.end),
        transaction_name: part.span.map(|span| span.transaction).or(info.transaction),
        release: info.release,
        environment: info.environment,
        service: info.service,
        platform: info.platform,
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
    example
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

/// Ranks sample types by two counts: the parts that have one as their default, and those that have it at all.
pub(super) fn commonest_first(counts: impl IntoIterator<Item = (SampleType, (u64, u64))>) -> Vec<SampleType> {
    let mut counts: Vec<_> = counts.into_iter().filter(|(_, (_, parts))| *parts > 0).collect();
    // In a tie, time is what people ask about.
    counts.sort_by_cached_key(|(sample_type, (defaults, parts))| {
        (Reverse((*defaults, sample_type.unit == Unit::Ns, *parts)), sample_type.name.clone())
    });
    counts.into_iter().map(|(sample_type, _)| sample_type).collect()
}
