//! The raw logs of a comparison, a page of lines at a time.

use axum::http::StatusCode;
use maud::html;
use perftrail_service::Side;
use perftrail_text::{Lines, TextError, excerpt};

use super::comparison::{SUBJECT, Subject};
use super::layout::Page;
use super::{Params, Visit, parts};
use crate::problem::Problem;

const LINES_A_PAGE: usize = 500;
const MAX_LINE_CHARS: usize = 400;
const MAX_LISTED_LOGS: usize = 500;

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let subject = Subject::of(visit)?;
    let mut logs = Vec::new();
    for (role, runs) in Side::BOTH.into_iter().zip(&subject.pairing.runs).rev() {
        for &(run_id, side) in runs {
            let described = |log: perftrail_service::StoredLog| {
                (format!("{}: {} of run {run_id}", role.as_str(), parts::name(&log.name)), run_id, log)
            };
            logs.extend(visit.service.logs_of((run_id, side))?.into_iter().map(described));
        }
    }
    let (search, page) = (
        visit.params.get("q").unwrap_or_default(),
        visit.params.parsed::<usize>("page")?.unwrap_or(1).max(1),
    );
    let chosen = visit.params.parsed::<usize>("log")?;
    // Without a choice, the first log that has what is searched for.
    let mut found = None;
    for (index, (_, run_id, log)) in
        logs.iter().enumerate().filter(|(index, _)| chosen.is_none_or(|chosen| chosen == *index))
    {
        let raw = visit.service.raw_log(&visit.project, *run_id, &log.sha256)?;
        let lines = matching_lines(&raw, search, (page - 1).saturating_mul(LINES_A_PAGE));
        let has_lines = lines.as_ref().is_ok_and(|lines| !lines.is_empty());
        if has_lines || found.is_none() {
            found = Some((index, lines));
        }
        if has_lines {
            break;
        }
    }
    let (index, lines) =
        found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this comparison has no such log"))?;
    let (title, run_id, log) = &logs[index];
    let to = |page: usize| visit.link("log", visit.params.clone().with("log", index).with("page", page));
    let options = logs
        .iter()
        .enumerate()
        .take(MAX_LISTED_LOGS)
        .map(|(index, (title, ..))| (index.to_string(), title.as_str()));
    let fields = html! {
        (parts::search(visit, "Lines with"))
        @if logs.len() > 1 { (parts::choice(visit, "log", "Log", [(String::new(), "The first that matches")].into_iter().chain(options))) }
    };
    let body = html! {
        div.title { h1 { "Raw log" } p.faint { (title) } }
        p.facts {
            span { a href=[visit.link("compare", visit.params.only(&SUBJECT))] { (subject.title()) } }
            span { a href=(visit.api_link(&format!("runs/{run_id}/logs/{}", log.sha256), &Params::default())) download=(log.name.rsplit('/').next().unwrap_or_default()) { "Download, byte for byte" } }
        }
        div.toolbar { (parts::filters(visit, &SUBJECT, fields)) }
        @match &lines {
            Err(error) => section.empty { h2 { "This log cannot be shown" } p { (super::layout::sentence(&error.to_string())) } },
            Ok(lines) if lines.is_empty() => (parts::nothing_matches(visit, "line", &SUBJECT)),
            Ok(lines) => {
                pre.card.log tabindex="0" { @for (number, line) in lines.iter().take(LINES_A_PAGE) { span.faint { (format!("{number:>7}  ")) } (line) "\n" } }
                nav.pager aria-label="Pages" {
                    @if page > 1 { a rel="prev" href=[to(page - 1)] { "← Previous" } }
                    @if lines.len() > LINES_A_PAGE { a rel="next" href=[to(page + 1)] { "Next →" } }
                }
            },
        }
    };
    Ok(Page::new("Raw log", body))
}

/// A page of them with their numbers, and one more if there is one.
fn matching_lines(raw: &[u8], search: &str, mut skipped: usize) -> Result<Vec<(u64, String)>, TextError> {
    let (mut lines, mut found) = (Lines::new(raw)?.of_any_length(), Vec::new());
    while found.len() <= LINES_A_PAGE
        && let Some((number, line)) = lines.next_line()?
    {
        match line.contains(search) {
            true if skipped > 0 => skipped -= 1,
            true => found.push((number, excerpt(&line.replace('\t', "  "), MAX_LINE_CHARS))),
            false => {}
        }
    }
    Ok(found)
}
