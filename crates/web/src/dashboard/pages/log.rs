//! The page `log`: the raw logs behind a comparison, a page of lines at a time.
//!
//! It shows one log, whole or searched with `q`. With `name`, `pkg` and `unit`, it shows instead the lines that
//! this result was read from.

use axum::http::StatusCode;
use maud::{Markup, html};
use perftrail_bench::{Origin, Origins, SeriesKey, stem_of};
use perftrail_model::{Side, StoredLog};
use perftrail_service::Pairing;
use perftrail_text::{Lines, TextError, count, excerpt};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::compared::{COMPARISON_KEYS, ComparedRuns};
use crate::dashboard::parts::{forms, navigation, text};
use crate::links::Params;
use crate::problem::Problem;

const LINES_PER_PAGE: usize = 500;
const MAX_LINE_CHARS: usize = 400;
/// A result's lines are never cut short, but go on below after this many characters.
const WRAPPED_LINE_CHARS: usize = 140;
const MAX_LISTED_LOGS: usize = 500;
const RESULT_KEYS: [&str; 3] = ["name", "pkg", "unit"];

/// One of a comparison's logs.
struct LogEntry<'a> {
    /// Its position among them, which the parameter `log` gives.
    index: usize,
    title: String,
    compared_as: Side,
    run_id: u64,
    stored: StoredLog,
    /// Its parts that hold the result, if one is asked for.
    origin: Option<&'a Origin>,
}

struct NumberedLine {
    /// A wrapped line has its number only once.
    number: Option<u64>,
    text: String,
}

/// Picks one page from the lines of one log or several.
struct Pager {
    number: usize,
    to_skip: usize,
    room: usize,
    has_next: bool,
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let compared = ComparedRuns::load(context)?;
    let key = context.params.get("name").map(|name| SeriesKey {
        pkg: context.params.get("pkg").unwrap_or_default().into(),
        name: name.into(),
        unit: context.params.get("unit").unwrap_or_default().into(),
    });
    let origins = match &key {
        Some(key) => context.service.comparisons.origins(&compared.pairing, key)?,
        None => Origins::default(),
    };
    let logs = list_logs(context, &compared.pairing, &origins)?;
    let body = match &key {
        None => one_log(context, &compared, &logs)?,
        Some(key) if origins.sides.iter().all(Vec::is_empty) => unread_result(context, &compared, key),
        Some(key) => result_lines(context, &compared, &logs, key, origins.is_partial)?,
    };
    Ok(Page::new("Raw log", body))
}

/// The experiment's logs, and then the baseline's.
fn list_logs<'a>(
    context: &PageContext,
    pairing: &Pairing,
    origins: &'a Origins,
) -> Result<Vec<LogEntry<'a>>, Problem> {
    let mut entries = Vec::new();
    // The baseline of two compared commits may have been the experiment of its own run, and the reverse.
    for ((compared_as, runs), origins) in Side::BOTH.into_iter().zip(&pairing.runs).zip(&origins.sides).rev()
    {
        let mut origins = origins.iter().peekable();
        for (run, &(run_id, side_in_run)) in runs.iter().enumerate() {
            let stored_logs = context.service.comparisons.logs_of((run_id, side_in_run))?;
            for (log, stored) in stored_logs.into_iter().enumerate() {
                let title = format!("{compared_as}: {} of run {run_id}", text::name(&stored.name));
                let origin = origins.next_if(|origin| origin.run == run && origin.log == log);
                entries.push(LogEntry { index: entries.len(), title, compared_as, run_id, stored, origin });
            }
        }
    }
    Ok(entries)
}

/// Shows the selected log. Without a selection, it is the first with lines to show, or else the very first.
fn one_log(context: &PageContext, compared: &ComparedRuns, logs: &[LogEntry]) -> Result<Markup, Problem> {
    let search = context.params.get("q").unwrap_or_default();
    let selected = context.params.parsed::<usize>("log")?;
    let if_matching = |number, line: &str| {
        let text = line.contains(search).then(|| excerpt(&line.replace('\t', "  "), MAX_LINE_CHARS));
        text.map(|text| NumberedLine { number: Some(number), text })
    };
    let mut shown = None;
    for log in logs.iter().filter(|log| selected.is_none_or(|selected| selected == log.index)) {
        let mut pager = Pager::of(context)?;
        let raw = context.service.runs.raw_log(&context.project, log.run_id, &log.stored.sha256)?;
        let lines = pager.read(&raw, if_matching);
        if lines.as_ref().is_ok_and(|lines| !lines.is_empty()) {
            shown = Some((log, lines, pager));
            break;
        }
        shown.get_or_insert((log, lines, pager));
    }
    let (log, lines, pager) = shown.ok_or_else(no_such_log)?;

    let fields = html! {
        (forms::Field::new(context, "q", "Lines with").search())
        @if logs.len() > 1 { (log_select(context, "The first that matches", logs)) }
    };
    Ok(html! {
        div.title { h1 { "Raw log" } p.faint { (log.title) } }
        p.facts { (comparison_link(context, compared)) (download_link(context, log)) }
        div.toolbar { (forms::filters(context, &COMPARISON_KEYS, fields)) }
        @match &lines {
            Err(error) => (unreadable(error)),
            Ok(lines) if lines.is_empty() => (navigation::nothing_matches(context, "line", &COMPARISON_KEYS)),
            // The links name the log, so that paging stays within it.
            Ok(lines) => {
                (listing(lines))
                (pager.links(context, &context.params.clone().with("log", log.index)))
            }
        }
    })
}

/// Shows a result's lines in the selected log, or else in all logs of the first side that has it.
fn result_lines(
    context: &PageContext,
    compared: &ComparedRuns,
    logs: &[LogEntry],
    key: &SeriesKey,
    is_partial: bool,
) -> Result<Markup, Problem> {
    let selected = context.params.parsed::<usize>("log")?;
    if selected.is_some_and(|selected| selected >= logs.len()) {
        return Err(no_such_log());
    }
    let holding: Vec<_> = logs.iter().filter(|log| log.origin.is_some()).collect();
    let first_side = holding.first().ok_or_else(no_such_log)?.compared_as;
    let is_shown =
        |log: &LogEntry| selected.map_or(log.compared_as == first_side, |index| index == log.index);

    let mut pager = Pager::of(context)?;
    let mut sections = Vec::new();
    let mut has_entries = false;
    for log in holding.iter().filter(|log| is_shown(log)) {
        let Some(origin) = log.origin else { continue };
        let raw = context.service.runs.raw_log(&context.project, log.run_id, &log.stored.sha256)?;
        match pager.read(&raw, |number, line| wrapped(number, origin.parts_of(number, line))) {
            Ok(lines) if lines.is_empty() => {}
            Ok(lines) => sections.push(log_section(context, log, &lines)),
            Err(error) => sections.push(unreadable(&error)),
        }
        has_entries |= origin.has_entries;
        if pager.has_next {
            break;
        }
    }

    let kept_keys = [&COMPARISON_KEYS[..], &RESULT_KEYS].concat();
    let select = log_select(context, &format!("All of the {first_side}'s"), holding.iter().copied());
    Ok(html! {
        (result_heading(context, compared, key))
        p {
            "These are the lines that this result was read from. It is in " (count(holding.len(), "log")) "."
            @if has_entries {
                " Of JSON, its benchmark's whole entry is shown, which may have other figures too."
            }
        }
        @if first_side == Side::Baseline { p.notice { "Only the baseline has samples of this result." } }
        @if is_partial { p.notice { "This name is on too many lines, so later ones may be missing." } }
        @if holding.len() > 1 { div.toolbar { (forms::filters(context, &kept_keys, select)) } }
        @if sections.is_empty() {
            (navigation::nothing_matches(context, "line", &kept_keys))
        } @else {
            @for section in sections { (section) }
            (pager.links(context, &context.params))
        }
    })
}

/// A result without samples, such as a failed one, was read from no line. A search comes nearest.
fn unread_result(context: &PageContext, compared: &ComparedRuns, key: &SeriesKey) -> Markup {
    // What is in brackets may be perftrail's own addition.
    let printed_name = stem_of(&key.name);
    let search_link = context.link("log", context.params.only(&COMPARISON_KEYS).with("q", printed_name));
    html! {
        (result_heading(context, compared, key))
        section.empty {
            h2 { "No log has a sample of this result" }
            p { a href=[search_link] { "Search the logs for its name" } }
        }
    }
}

fn result_heading(context: &PageContext, compared: &ComparedRuns, key: &SeriesKey) -> Markup {
    html! {
        div.title { h1 { "Raw log" } p.faint { (text::name(&key.name)) } }
        p.facts {
            (comparison_link(context, compared))
            @for fact in [&key.pkg, &key.unit] {
                @if !fact.is_empty() { span { (text::name(fact)) } }
            }
        }
    }
}

fn log_section(context: &PageContext, log: &LogEntry, lines: &[NumberedLine]) -> Markup {
    let whole_link = context.link("log", context.params.only(&COMPARISON_KEYS).with("log", log.index));
    html! {
        h2 { (log.title) }
        p.facts { span { a href=[whole_link] { "The whole log" } } (download_link(context, log)) }
        (listing(lines))
    }
}

/// The parts of one line, each broken into pieces that fit the page.
fn wrapped(number: u64, parts: Vec<String>) -> Vec<NumberedLine> {
    let mut lines = Vec::new();
    for part in parts {
        let part = part.replace('\t', "  ");
        let mut rest = part.as_str();
        let mut number = Some(number);
        while number.is_some() || !rest.is_empty() {
            let (piece, after) = rest.split_at(end_of_piece(rest));
            lines.push(NumberedLine { number: number.take(), text: piece.to_owned() });
            rest = after;
        }
    }
    lines
}

/// Breaks after a comma or a space where there is one, so that figures stay whole.
fn end_of_piece(text: &str) -> usize {
    match text.char_indices().nth(WRAPPED_LINE_CHARS) {
        Some((limit, _)) => text[..limit].rfind([',', ' ']).map_or(limit, |position| position + 1),
        None => text.len(),
    }
}

impl Pager {
    fn of(context: &PageContext) -> Result<Self, Problem> {
        let number = context.params.parsed::<usize>("page")?.unwrap_or(1).max(1);
        let to_skip = (number - 1).saturating_mul(LINES_PER_PAGE);
        Ok(Self { number, to_skip, room: LINES_PER_PAGE, has_next: false })
    }

    /// Of what `show` makes of a log's lines, that which is on this page. It fails if the log is no text.
    fn read<Shown: IntoIterator<Item = NumberedLine>>(
        &mut self,
        raw: &[u8],
        show: impl Fn(u64, &str) -> Shown,
    ) -> Result<Vec<NumberedLine>, TextError> {
        let mut lines = Lines::new(raw)?.of_any_length();
        let mut on_page = Vec::new();
        while let Some((number, line)) = lines.next_line()? {
            for shown in show(number, &line) {
                if self.to_skip > 0 {
                    self.to_skip -= 1;
                } else if self.room > 0 {
                    self.room -= 1;
                    on_page.push(shown);
                } else {
                    self.has_next = true;
                    return Ok(on_page);
                }
            }
        }
        Ok(on_page)
    }

    fn links(&self, context: &PageContext, params: &Params) -> Markup {
        let page_link = |number: usize| context.link("log", params.clone().with("page", number));
        let previous = if self.number > 1 { page_link(self.number - 1) } else { None };
        let next = if self.has_next { page_link(self.number + 1) } else { None };
        navigation::pager(previous, None, next)
    }
}

fn log_select<'a>(
    context: &PageContext,
    blank_label: &str,
    logs: impl IntoIterator<Item = &'a LogEntry<'a>>,
) -> Markup {
    let mut options = vec![(String::new(), blank_label)];
    for log in logs.into_iter().take(MAX_LISTED_LOGS) {
        options.push((log.index.to_string(), &log.title));
    }
    forms::Field::new(context, "log", "Log").select(options)
}

fn comparison_link(context: &PageContext, compared: &ComparedRuns) -> Markup {
    let link = context.link("compare", context.params.only(&COMPARISON_KEYS));
    html! { span { a href=[link] { (compared.title()) } } }
}

fn download_link(context: &PageContext, log: &LogEntry) -> Markup {
    let link =
        context.api_link(&format!("runs/{}/logs/{}", log.run_id, log.stored.sha256), &Params::default());
    html! { span { a href=(link) download=(text::file_name(&log.stored.name)) { "Download, byte for byte" } } }
}

fn listing(lines: &[NumberedLine]) -> Markup {
    html! {
        pre.card.log tabindex="0" {
            @for line in lines {
                @let number = line.number.map(|number| number.to_string()).unwrap_or_default();
                span.faint { (format!("{number:>7}  ")) } (line.text) "\n"
            }
        }
    }
}

fn unreadable(error: &TextError) -> Markup {
    html! {
        section.empty {
            h2 { "This log cannot be shown" }
            p { (text::sentence(&error.to_string())) }
        }
    }
}

fn no_such_log() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "this comparison has no such log")
}
