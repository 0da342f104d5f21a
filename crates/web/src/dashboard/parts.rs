//! Pieces that several pages share.

use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use perftrail_bench::{Metadata, Verdict, readable};
use perftrail_text::{excerpt, grouped};
use serde::Serialize;

use super::Visit;
use crate::problem::Problem;

/// Longer names are cut in lists; their own pages show them whole.
const MAX_NAME_CHARS: usize = 160;

pub fn name(text: &str) -> String {
    excerpt(text, MAX_NAME_CHARS)
}

/// A form for the page's query. Its settings `kept` have no field, and stay as they are.
pub fn filters(visit: &Visit, kept: &[&str], fields: Markup) -> Markup {
    if visit.site.is_some() {
        return html! {};
    }
    html! {
        form.filters action=(visit.page) {
            @for (key, value) in visit.params.only(kept).iter() { input type="hidden" name=(key) value=(value); }
            (fields)
            button { "Apply" }
        }
    }
}

pub fn search(visit: &Visit, label: &str) -> Markup {
    html! { label.grow { (label) input type="search" name="q" value=[visit.params.get("q")]; } }
}

/// Whether `texts` together hold each word of the page's search, in any case.
pub fn matcher(visit: &Visit) -> impl Fn(&[&str]) -> bool + use<> {
    let search = visit.params.get("q").unwrap_or_default().to_lowercase();
    let words: Vec<_> = search.split_whitespace().map(str::to_owned).collect();
    move |texts| {
        words.is_empty() || {
            let text = texts.join(" ").to_lowercase();
            words.iter().all(|word| text.contains(word.strip_prefix("benchmark").unwrap_or(word)))
        }
    }
}

/// Left out where there is nothing to choose from. `blank` is the label for no choice.
pub fn select<T: AsRef<str>>(
    visit: &Visit,
    key: &str,
    label: &str,
    blank: &str,
    values: impl IntoIterator<Item = T>,
) -> Markup {
    const MAX_OPTIONS: usize = 300;
    let chosen = visit.params.get(key);
    let values: Vec<_> = values.into_iter().collect();
    let listed = values.iter().map(T::as_ref).filter(|value| !value.is_empty()).take(MAX_OPTIONS);
    let values: indexmap::IndexSet<_> = listed.chain(chosen).collect();
    let options = values.iter().map(|value| (*value, name(value)));
    html! { @if values.len() > 1 || chosen.is_some() { (choice(visit, key, label, [("", blank.to_owned())].into_iter().chain(options))) } }
}

/// Each option is a value and its label; the first is the default.
pub fn choice(
    visit: &Visit,
    key: &str,
    label: &str,
    options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Markup {
    html! {
        label {
            (label)
            select name=(key) {
                @for (value, text) in options {
                    option value=(value.as_ref()) selected[visit.params.get(key) == Some(value.as_ref())] { (text.as_ref()) }
                }
            }
        }
    }
}

pub fn time_fields(visit: &Visit) -> Markup {
    html! {
        label { "Since" input.time name="since" list="ages" placeholder="7d, a date" value=[visit.params.get("since")]; }
        label { "Until" input.time name="until" placeholder="now" value=[visit.params.get("until")]; }
        datalist #ages { @for age in ["1h", "24h", "7d", "30d", "90d"] { option value=(age); } }
    }
}

/// The part of `all` that the page shows, and links to its neighbours.
pub fn paged<'a, T>(visit: &Visit, all: &'a [T], size: usize) -> Result<(&'a [T], Markup), Problem> {
    let last = all.len().div_ceil(size).max(1);
    let page = visit.params.parsed::<usize>("page")?.unwrap_or(1).clamp(1, last);
    let shown = (page - 1) * size..all.len().min(page * size);
    let to = |page: usize| {
        visit.link(visit.page, visit.params.clone().maybe("page", Some(page).filter(|page| *page > 1)))
    };
    let links = html! {
        @if last > 1 {
            nav.pager aria-label="Pages" {
                @if page > 1 { a rel="prev" href=[to(page - 1)] { "← Previous" } }
                span.faint { (grouped(shown.start as u64 + 1)) "–" (grouped(shown.end as u64)) " of " (grouped(all.len() as u64)) }
                @if page < last { a rel="next" href=[to(page + 1)] { "Next →" } }
            }
        }
    };
    Ok((&all[shown], links))
}

/// A column's heading that sorts by it. The default order has the key "".
pub fn sorter(visit: &Visit, class: &str, title: &str, key: &str) -> Markup {
    let is_current = visit.params.get("sort").unwrap_or_default() == key;
    html! { th class=(class) aria-sort=[is_current.then_some("other")] { a href=[visit.changing("sort", key)] { (title) } } }
}

/// One of several ways to see the page. The default has the value "".
pub fn tab(visit: &Visit, key: &str, value: &str, label: Markup) -> Markup {
    let is_current = visit.params.get(key).unwrap_or_default() == value;
    html! { @if let Some(link) = visit.changing(key, value) { a href=(link) aria-current=[is_current.then_some("true")] { (label) } } @else { span { (label) } } }
}

pub fn nothing_matches(visit: &Visit, what: &str, kept: &[&str]) -> Markup {
    html! { section.empty { h2 { "No " (what) " matches" } p { a href=[visit.link(visit.page, visit.params.only(kept))] { "Clear the filters" } } } }
}

pub fn command(text: &str) -> Markup {
    html! { div.command { pre tabindex="0" { code { (text) } } button.copy type="button" { "Copy" } } }
}

pub fn day(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d")) } }
}

pub fn moment(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d %H:%M:%S")) } }
}

/// A commit or a range of them, linked to its forge where that is known.
pub fn commits(repository_url: Option<&str>, previous: Option<&str>, commit: &str) -> Markup {
    let encoded = |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC);
    let link = repository_url.map(|url| match previous {
        Some(previous) => format!("{url}/compare/{}...{}", encoded(previous), encoded(commit)),
        None => format!("{url}/commit/{}", encoded(commit)),
    });
    html! { a href=[link] { code { @if let Some(previous) = previous { (name(readable::commit(previous))) ".." } (name(readable::commit(commit))) } } }
}

/// What tells a stream from others, like `shop · main · linux/amd64 · n2-standard-8`.
pub fn stream_name(key: &Metadata) -> String {
    let platform = key.goos.as_ref().zip(key.goarch.as_ref()).map(|(os, arch)| format!("{os}/{arch}"));
    let known = [&key.repository, &key.branch, &platform, &key.machine_type].into_iter().flatten().cloned();
    name(
        &Vec::from_iter(known.chain(key.tags.iter().map(|(key, value)| format!("{key}={value}"))))
            .join(" · "),
    )
}

/// The class that colours a verdict.
pub fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regressed | Verdict::Failed => "bad",
        Verdict::Improved => "good",
        Verdict::Suspect => "doubtful",
        Verdict::Removed | Verdict::Added | Verdict::Inconclusive | Verdict::Unchanged => "quiet",
    }
}

/// A share from 0 to 1, as a bar and a percentage.
pub fn share(share: f64) -> Markup {
    html! {
        svg.share viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" { rect width=(format!("{:.1}", 100.0 * share.clamp(0.0, 1.0))) height="1" {} }
        span.percent { (format!("{:.1}%", 100.0 * share)) }
    }
}

/// Data for a script. No text in it can end the element.
pub fn script_data(data: &impl Serialize) -> Markup {
    let json = serde_json::to_string(data).unwrap_or_default().replace('<', "\\u003c");
    html! { script #data type="application/json" { (PreEscaped(json)) } }
}
