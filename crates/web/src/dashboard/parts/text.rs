//! Single values as HTML: names, times, commits, shares and messages.

use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_bench::{Metadata, Verdict, readable};
use perftrail_text::excerpt;
use serde::Serialize;

/// Longer names are cut in lists; their own pages show them whole.
const MAX_NAME_CHARS: usize = 160;

/// A name from a user's data, cut to a length that a list can hold.
pub fn name(text: &str) -> String {
    excerpt(text, MAX_NAME_CHARS)
}

/// A function's name, which links to `link`, and its package.
pub fn function(package: &str, function_name: &str, link: Option<String>) -> Markup {
    html! {
        a href=[link] { (name(name_without_package(package, function_name))) }
        " "
        span.faint { (name(package)) }
    }
}

/// In Go, a function's name starts with its package, which pages show beside it anyway.
pub fn name_without_package<'a>(package: &str, name: &'a str) -> &'a str {
    if package.is_empty() {
        return name;
    }
    name.strip_prefix(package).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name)
}

/// Turns a message for the terminal into a sentence, with a capital, a full stop and `code` in code type.
pub fn sentence(message: &str) -> Markup {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    let text = format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.'));
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @let is_code = index % 2 == 1;
            @if is_code { code { (part) } } @else { (part) }
        }
    }
}

/// A block of commands, with a button that copies them.
pub fn command(text: &str) -> Markup {
    html! {
        div.command {
            pre tabindex="0" { code { (text) } }
            button.copy type="button" { "Copy" }
        }
    }
}

pub fn date(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d")) } }
}

pub fn date_time(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d %H:%M:%S")) } }
}

/// A commit, or the range from `previous` to it. It links to the repository's forge if that is known.
pub fn commits(repository_url: Option<&str>, previous: Option<&str>, commit: &str) -> Markup {
    let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let link = repository_url.map(|url| match previous {
        Some(previous) => format!("{url}/compare/{}...{}", encoded(previous), encoded(commit)),
        None => format!("{url}/commit/{}", encoded(commit)),
    });
    html! {
        a href=[link] {
            code {
                @if let Some(previous) = previous { (name(readable::commit(previous))) ".." }
                (name(readable::commit(commit)))
            }
        }
    }
}

/// A commit's subject, tags and author, as far as they are known.
pub fn commit_story(subject: Option<&str>, author: Option<&str>, tags: &[String]) -> Markup {
    html! {
        @if let Some(subject) = subject { span.subject { (name(subject)) } }
        @for tag in tags { " " span.badge.tag { (name(tag)) } }
        @if let Some(author) = author { " " span.faint { "by " (name(author)) } }
    }
}

/// What tells a stream of runs from others, such as `shop · main · linux/amd64 · n2-standard-8`.
pub fn stream_name(key: &Metadata) -> String {
    let platform = key.goos.as_ref().zip(key.goarch.as_ref()).map(|(os, arch)| format!("{os}/{arch}"));
    let fields = [&key.repository, &key.branch, &platform, &key.machine_type];
    let mut words: Vec<String> = fields.into_iter().flatten().cloned().collect();
    words.extend(key.tags.iter().map(|(tag, value)| format!("{tag}={value}")));
    name(&words.join(" · "))
}

/// The last part of a path, under which a browser should save a download.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The CSS class that colours a verdict.
pub fn verdict_class(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regressed | Verdict::Failed => "bad",
        Verdict::Improved => "good",
        Verdict::Suspect => "doubtful",
        Verdict::Removed | Verdict::Added | Verdict::Inconclusive | Verdict::Unchanged => "quiet",
    }
}

/// A share from 0 to 1, as a bar and a percentage.
pub fn share(share: f64) -> Markup {
    with_bar(share, &format!("{:.1}%", 100.0 * share))
}

/// A figure after a bar whose length is from 0 to 1.
pub fn with_bar(length: f64, figure: &str) -> Markup {
    html! {
        svg.share viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
            rect width=(format!("{:.1}", 100.0 * length.clamp(0.0, 1.0))) height="1" {}
        }
        span.beside-bar { (figure) }
    }
}

/// An element from which a page's script reads JSON.
pub fn script_data(id: &str, data: &impl Serialize) -> Markup {
    // With every `<` escaped, no text in the data can end the element.
    let json = serde_json::to_string(data).unwrap_or_default().replace('<', "\\u003c");
    html! { script id=(id) type="application/json" { (PreEscaped(json)) } }
}
