//! The functions of a diff that may be its cause, and the edit that costs most.

use maud::{Markup, html};
use perftrail_model::Revision;
use perftrail_model::readable::diff_amount;
use perftrail_profile::TreeFunction;
use perftrail_profile::diff::{Diff, HunkLine, Suspect};

use super::text;

const MAX_SUSPECTS: usize = 10;

/// `link` leads to a function's page.
pub fn table(diff: &Diff, link: impl Fn(&TreeFunction) -> Option<String>) -> Markup {
    html! {
        div.scroll { table.suspects {
            thead { tr {
                th { "Function" }
                th.figure { "Before" }
                th.figure { "After" }
                th.figure { "Change" }
                th.figure.wide { "Explains" }
            } }
            tbody {
                @for suspect in diff.notable_functions(MAX_SUSPECTS) {
                    (row(diff, suspect, link(&suspect.function)))
                }
            }
        } }
    }
}

fn row(diff: &Diff, suspect: &Suspect, link: Option<String>) -> Markup {
    let function = &suspect.function;
    html! {
        tr {
            td.name {
                (text::function(&function.package, &function.name, link))
                @if suspect.is_new { " " span.badge.quiet { "new" } }
                @if suspect.is_edited == Some(true) { " " span.badge.quiet { "edited" } }
                @if let Some(file) = &function.file {
                    small { (text::name(file)) @if let Some(line) = function.line { ":" (line) } }
                }
            }
            td.figure { (diff_amount(diff, suspect.baseline)) }
            td.figure { (diff_amount(diff, suspect.experiment)) }
            td.figure.bad[suspect.is_cause] {
                @if suspect.change > 0.0 { "+" }
                (diff_amount(diff, suspect.change))
                span.faint.wide { " ± " (diff_amount(diff, suspect.margin())) }
            }
            td.figure.wide {
                @match suspect.share {
                    Some(share) if suspect.is_cause => (text::share(share)),
                    _ => span.faint { "unclear" },
                }
            }
        }
    }
}

/// The edit with each line's cost. With the experiment's `revision`, the numbers link into the repository.
pub fn hunk(diff: &Diff, revision: Option<&Revision>) -> Markup {
    let Some(hunk) = diff.hunk() else { return html! {} };
    let cost = |value: f64| if value == 0.0 { String::new() } else { diff_amount(diff, value) };
    let gain = |line: &HunkLine| line.experiment - line.baseline;
    let greatest_gain = hunk.lines.iter().map(gain).fold(0.0, f64::max);
    let mut rows = Vec::new();
    let mut last = None;
    for line in &hunk.lines {
        let is_after_gap = line.line.zip(last).is_some_and(|(number, last): (u32, u32)| number > last + 1);
        last = line.line.or(last);
        let link =
            revision.zip(line.line).and_then(|(revision, number)| revision.line_url(&hunk.file, number));
        let (class, sign) = match (line.old_line, line.line) {
            (None, _) => ("added", "+"),
            (_, None) => ("removed", "-"),
            _ => ("kept", " "),
        };
        rows.push(html! {
            @if is_after_gap { tr { td.faint.centred colspan="4" { "⋯" } } }
            tr class=(class) {
                td.figure { a href=[link] { (line.line.or(line.old_line).unwrap_or(0)) } }
                td.figure { (cost(line.baseline)) }
                td.figure.costliest[greatest_gain > 0.0 && gain(line) == greatest_gain] { (cost(line.experiment)) }
                td.source { (sign) " " (line.text) }
            }
        });
    }
    html! {
        div.scroll.hunk tabindex="0" role="group" aria-label="The edit that costs most" { table {
            thead { tr {
                th.figure { "Line" }
                th.figure { "Before" }
                th.figure { "After" }
                th { (text::name(&hunk.file)) }
            } }
            tbody { @for row in rows { (row) } }
        } }
    }
}
