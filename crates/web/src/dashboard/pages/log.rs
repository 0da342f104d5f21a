//! The page `log`: one of the raw logs behind a comparison, searchable, a page of lines at a time.

use axum::http::StatusCode;
use maud::{Markup, html};
use perftrail_model::{Side, StoredLog};
use perftrail_service::Pairing;
use perftrail_text::{Lines, TextError, excerpt};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::compared::{COMPARISON_KEYS, ComparedRuns};
use crate::dashboard::parts::{forms, navigation, text};
use crate::links::Params;
use crate::problem::Problem;

const LINES_PER_PAGE: usize = 500;
const MAX_LINE_CHARS: usize = 400;
const MAX_LISTED_LOGS: usize = 500;

/// One of a comparison's logs. The parameter `log` is a position in the list of these.
struct LogEntry {
    title: String,
    run_id: u64,
    stored: StoredLog,
}

/// The part of a log that the page shows.
struct LogPage {
    /// The log's position in the comparison's list.
    log_index: usize,
    /// The lines that match, with one more than fits if there is a next page. It fails if the log is no text.
    lines: Result<Vec<NumberedLine>, TextError>,
}

struct NumberedLine {
    number: u64,
    text: String,
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let compared = ComparedRuns::load(context)?;
    let logs = list_logs(context, &compared.pairing)?;
    let page_number = context.params.parsed::<usize>("page")?.unwrap_or(1).max(1);
    let shown = load_page(context, &logs, page_number)?;

    let log = &logs[shown.log_index];
    let comparison_link = context.link("compare", context.params.only(&COMPARISON_KEYS));
    let download_path = format!("runs/{}/logs/{}", log.run_id, log.stored.sha256);
    let download_link = context.api_link(&download_path, &Params::default());
    let file_name = text::file_name(&log.stored.name);
    let body = html! {
        div.title { h1 { "Raw log" } p.faint { (log.title) } }
        p.facts {
            span { a href=[comparison_link] { (compared.title()) } }
            span { a href=(download_link) download=(file_name) { "Download, byte for byte" } }
        }
        div.toolbar { (filter_form(context, &logs)) }
        @match &shown.lines {
            Err(error) => section.empty {
                h2 { "This log cannot be shown" }
                p { (text::sentence(&error.to_string())) }
            },
            Ok(lines) if lines.is_empty() => (navigation::nothing_matches(context, "line", &COMPARISON_KEYS)),
            Ok(lines) => (listing(context, lines, shown.log_index, page_number)),
        }
    };
    Ok(Page::new("Raw log", body))
}

/// The experiment's logs, and then the baseline's.
fn list_logs(context: &PageContext, pairing: &Pairing) -> Result<Vec<LogEntry>, Problem> {
    let mut entries = Vec::new();
    // The baseline of two compared commits may have been the experiment of its own run, and the reverse.
    for (compared_as, runs) in Side::BOTH.into_iter().zip(&pairing.runs).rev() {
        for &(run_id, side_in_run) in runs {
            let stored_logs = context.service.comparisons.logs_of((run_id, side_in_run))?;
            for stored in stored_logs {
                let title = format!("{compared_as}: {} of run {run_id}", text::name(&stored.name));
                entries.push(LogEntry { title, run_id, stored });
            }
        }
    }
    Ok(entries)
}

/// Reads the selected log. Without a selection, it is the first with lines to show, or else the very first.
fn load_page(context: &PageContext, logs: &[LogEntry], page_number: usize) -> Result<LogPage, Problem> {
    let search = context.params.get("q").unwrap_or_default();
    let selected = context.params.parsed::<usize>("log")?;
    let skipped_lines = (page_number - 1).saturating_mul(LINES_PER_PAGE);
    let mut fallback = None;
    for (log_index, log) in logs.iter().enumerate() {
        if selected.is_some_and(|selected| selected != log_index) {
            continue;
        }
        let raw = context.service.runs.raw_log(&context.project, log.run_id, &log.stored.sha256)?;
        let page = LogPage { log_index, lines: matching_lines(&raw, search, skipped_lines) };
        if page.lines.as_ref().is_ok_and(|lines| !lines.is_empty()) {
            return Ok(page);
        }
        fallback.get_or_insert(page);
    }
    fallback.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this comparison has no such log"))
}

/// The lines that contain `search`, after the first `to_skip` of those: a page of them, and one more.
fn matching_lines(raw: &[u8], search: &str, mut to_skip: usize) -> Result<Vec<NumberedLine>, TextError> {
    let mut lines = Lines::new(raw)?.of_any_length();
    let mut matching = Vec::new();
    while matching.len() <= LINES_PER_PAGE
        && let Some((number, line)) = lines.next_line()?
    {
        if !line.contains(search) {
            continue;
        }
        if to_skip > 0 {
            to_skip -= 1;
        } else {
            matching.push(NumberedLine { number, text: excerpt(&line.replace('\t', "  "), MAX_LINE_CHARS) });
        }
    }
    Ok(matching)
}

fn filter_form(context: &PageContext, logs: &[LogEntry]) -> Markup {
    let mut options = vec![(String::new(), "The first that matches")];
    for (index, log) in logs.iter().enumerate().take(MAX_LISTED_LOGS) {
        options.push((index.to_string(), &log.title));
    }
    let fields = html! {
        (forms::Field::new(context, "q", "Lines with").search())
        @if logs.len() > 1 { (forms::Field::new(context, "log", "Log").select(options)) }
    };
    forms::filters(context, &COMPARISON_KEYS, fields)
}

fn listing(context: &PageContext, lines: &[NumberedLine], log_index: usize, page_number: usize) -> Markup {
    // The links name the log, so that paging stays within it.
    let page_link = |number: usize| {
        context.link("log", context.params.clone().with("log", log_index).with("page", number))
    };
    html! {
        pre.card.log tabindex="0" {
            @for line in lines.iter().take(LINES_PER_PAGE) {
                span.faint { (format!("{:>7}  ", line.number)) } (line.text) "\n"
            }
        }
        nav.pager aria-label="Pages" {
            @if page_number > 1 { a rel="prev" href=[page_link(page_number - 1)] { "← Previous" } }
            @if lines.len() > LINES_PER_PAGE { a rel="next" href=[page_link(page_number + 1)] { "Next →" } }
        }
    }
}
