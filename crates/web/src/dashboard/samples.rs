//! The samples behind one result.

use maud::html;
use perftrail_bench::{Estimate, SeriesKey, readable};
use perftrail_text::{count, grouped};

use super::charts::{Axis, Plot};
use super::comparison::{SUBJECT, Subject};
use super::layout::Page;
use super::{Visit, parts};
use crate::problem::Problem;

const MAX_SHOWN: usize = 1000;

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let subject = Subject::of(visit)?;
    let [pkg, name, unit] = ["pkg", "name", "unit"].map(|key| visit.params.get(key).unwrap_or_default());
    let samples = visit
        .service
        .samples(&subject.pairing, &SeriesKey { pkg: pkg.into(), name: name.into(), unit: unit.into() })?;
    let sides: Vec<_> = ["Baseline", "Experiment"]
        .into_iter()
        .zip(&samples)
        .enumerate()
        .filter(|(_, (_, values))| !values.is_empty())
        .collect();
    let longest = samples.iter().map(Vec::len).max().unwrap_or(0);
    let shown = longest.min(MAX_SHOWN);
    let plot = Plot {
        x: Axis::over([0.5, shown as f64 + 0.5]),
        y: Axis::for_levels(samples.iter().flat_map(|values| values.iter().take(shown)).copied()),
    };
    let ticks: Vec<_> = plot
        .x
        .ticks()
        .into_iter()
        .filter(|tick| tick.fract() == 0.0)
        .map(|tick| (tick, tick.to_string()))
        .collect();
    let estimate = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        readable::estimate(&Estimate::of(&sorted), unit)
    };
    let own = visit.params.only(&SUBJECT);
    let body = html! {
        div.title { h1 { (name) } p.faint { (pkg) } }
        p.facts {
            span { a href=[visit.link("compare", own.clone())] { (subject.title()) } }
            span { a href=[visit.link("log", own.with("q", name))] { "Its lines in the raw log" } }
        }
        @if sides.is_empty() {
            section.empty { h2 { "Neither side has a sample of this" } }
        } @else {
            p.legend { @for (index, (title, values)) in &sides { span class={ "key series-" (1 - index) } { (title) ": " (estimate(values)) ", " (count(values.len(), "sample")) } } }
            figure.card {
                figcaption { h2 { (unit) } span.faint { "in order of measurement" @if longest > shown { "; the first " (grouped(shown as u64)) } } }
                div.plot { svg role="img" aria-label="The samples of the table below" {
                    (plot.axes(&ticks, |value| readable::value(value, unit)))
                    (plot.paths(html! {
                        @for (index, (_, values)) in &sides {
                            (plot.line(&format!("series-{}", 1 - index), &Vec::from_iter((1..=shown).map(|number| number as f64).zip(values.iter().copied()))))
                        }
                    }))
                } }
            }
            div.scroll.slim { table {
                thead { tr { th.figure { "Sample" } @for (_, (title, _)) in &sides { th.figure { (title) } } } }
                tbody {
                    @for index in 0..shown {
                        tr {
                            td.figure.faint { (index + 1) }
                            @for (_, (_, values)) in &sides { td.figure title=[values.get(index)] { @if let Some(value) = values.get(index) { (readable::value(*value, unit)) } } }
                        }
                    }
                }
            } }
        }
    };
    Ok(Page::new(format!("Samples of {}", parts::name(name)), body))
}
