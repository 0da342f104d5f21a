//! What the pages about benchmarks' histories share: the choice of a stream, and sparklines.
//!
//! A stream is the runs of one repository, branch and kind of machine. Pages call it "branch and machine".

use axum::http::StatusCode;
use maud::{Markup, html};
use perftrail_bench::readable;
use perftrail_model::Stream;
use perftrail_service::Sparkline;

use super::forms::Field;
use super::text;
use crate::dashboard::charts;
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

/// The stream that the parameter `stream` names, or one of the default branch if there is no such parameter.
pub fn selected_stream(context: &PageContext) -> Result<Stream, Problem> {
    let stream = match context.params.parsed("stream")? {
        Some(id) => context.service.history.stream(&context.project, Some(id))?,
        None => context.service.history.default_stream(&context.project)?,
    };
    stream.ok_or_else(|| {
        let detail = "this project has no such branch and machine; open the list of benchmarks";
        Problem::new(StatusCode::NOT_FOUND, detail)
    })
}

/// The streams that a page's form offers. A static site has no forms, and must not read all streams for each page.
pub fn streams_to_offer(context: &PageContext) -> Result<Vec<Stream>, Problem> {
    if context.is_static_site() {
        Ok(Vec::new())
    } else {
        Ok(context.service.history.streams(&context.project)?)
    }
}

/// The value and label of a stream's option in a drop-down list.
pub fn stream_option(stream: &Stream) -> (String, String) {
    (stream.id.to_string(), text::stream_name(&stream.key))
}

/// The field of the parameter `stream`, if there is more than one.
pub fn stream_field(context: &PageContext, current_id: u64, streams: &[Stream]) -> Markup {
    if streams.len() < 2 {
        return html! {};
    }
    let current = current_id.to_string();
    Field::new(context, "stream", "Branch and machine")
        .showing(&current)
        .select(streams.iter().map(stream_option))
}

pub fn benchmark_link(context: &PageContext, stream_id: u64, pkg: &str, name: &str) -> Option<String> {
    context.link("benchmark", Params::of("name", name).with("pkg", pkg).with("stream", stream_id))
}

/// Draws a sparkline, labelled with its first and last value for those who cannot see it.
pub fn sparkline_chart(sparkline: &Sparkline, unit: &str, mark_class: &str) -> Markup {
    let mut values = sparkline
        .values
        .iter()
        .filter(|value| value.is_finite())
        .map(|value| sparkline_value(sparkline, *value, unit));
    let first = values.next().unwrap_or_default();
    let last = values.next_back().unwrap_or_else(|| first.clone());
    let label = format!("History, from {first} to {last}");
    charts::sparkline(&sparkline.values, sparkline.mark, mark_class, &label)
}

/// Formats one of a sparkline's values, which are either all ratios or all measurements in `unit`.
pub fn sparkline_value(sparkline: &Sparkline, value: f64, unit: &str) -> String {
    if sparkline.are_ratios { readable::ratio(value) } else { readable::value(value, unit) }
}
