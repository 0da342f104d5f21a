//! The page `samples`: the single measurements behind one result of a comparison.

use maud::{Markup, html};
use perftrail_bench::{Estimate, SeriesKey, readable};
use perftrail_text::{count, grouped};

use crate::dashboard::charts::{Axis, Plot, Tick};
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::compared::{COMPARISON_KEYS, ComparedRuns};
use crate::dashboard::parts::text;
use crate::problem::Problem;

/// The chart and the table stop after this many samples of a side. The estimates use all of them.
const MAX_SHOWN_SAMPLES: usize = 1000;

/// The samples of the baseline or of the experiment, in the order of their measurement.
#[derive(PartialEq)]
struct SideSamples {
    title: &'static str,
    /// The CSS class that gives the side its colour and dashes.
    class: &'static str,
    values: Vec<f64>,
}

impl SideSamples {
    fn shown(&self) -> &[f64] {
        &self.values[..self.values.len().min(MAX_SHOWN_SAMPLES)]
    }
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let compared = ComparedRuns::load(context)?;
    let pkg = context.params.get("pkg").unwrap_or_default();
    let name = context.params.get("name").unwrap_or_default();
    let unit = context.params.get("unit").unwrap_or_default();
    let key = SeriesKey { pkg: pkg.into(), name: name.into(), unit: unit.into() };
    let measured = context.service.comparisons.read(&compared.pairing)?;
    let sides = sides_of(measured.samples(&key));
    let duets = sides_of(measured.duets(&key));
    let comparison_params = context.params.only(&COMPARISON_KEYS);
    let comparison_link = context.link("compare", comparison_params.clone());
    let log_link =
        context.link("log", comparison_params.with("name", name).with("pkg", pkg).with("unit", unit));
    let body = html! {
        div.title { h1 { (name) } p.faint { (pkg) } }
        p.facts {
            span { a href=[comparison_link] { (compared.title()) } }
            span { a href=[log_link] { "Its lines in the raw log" } }
        }
        @if sides.is_empty() {
            section.empty { h2 { "Neither side has a sample of this" } }
        } @else if duets.is_empty() {
            (section(&sides, unit))
        } @else {
            h2 { "Duets" }
            p.faint { "Both sides ran at once on one core. The change comes from these rounds' ratios." }
            (section(&duets, unit))
            @if sides != duets {
                h2 { "Each side alone" }
                p.faint { "These give only the values that are shown and kept." }
                (section(&sides, unit))
            }
        }
    };
    Ok(Page::new(format!("Samples of {}", text::name(name)), body))
}

/// The sides that have values.
fn sides_of([baseline, experiment]: [Vec<f64>; 2]) -> Vec<SideSamples> {
    let mut sides = vec![
        SideSamples { title: "Baseline", class: "series-1", values: baseline },
        SideSamples { title: "Experiment", class: "series-0", values: experiment },
    ];
    sides.retain(|side| !side.values.is_empty());
    sides
}

fn section(sides: &[SideSamples], unit: &str) -> Markup {
    html! { (legend(sides, unit)) (chart(sides, unit)) (table(sides, unit)) }
}

/// The number of samples that the longer side shows.
fn shown_count(sides: &[SideSamples]) -> usize {
    sides.iter().map(|side| side.shown().len()).max().unwrap_or(0)
}

fn legend(sides: &[SideSamples], unit: &str) -> Markup {
    let estimate = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        readable::estimate(&Estimate::of(&sorted), unit)
    };
    html! {
        p.legend {
            @for side in sides {
                span class={ "key " (side.class) } {
                    (side.title) ": " (estimate(&side.values)) ", " (count(side.values.len(), "sample"))
                }
            }
        }
    }
}

/// Each sample's value over its number, which shows drift and warm-up that a median hides.
fn chart(sides: &[SideSamples], unit: &str) -> Markup {
    let shown = shown_count(sides);
    let is_truncated = sides.iter().any(|side| side.values.len() > shown);
    let plot = Plot {
        x: Axis::over([0.5, shown as f64 + 0.5]),
        y: Axis::padded(sides.iter().flat_map(SideSamples::shown).copied()),
    };
    let whole_numbers = plot.x.ticks().into_iter().filter(|value| value.fract() == 0.0);
    let ticks: Vec<_> = whole_numbers.map(|value| Tick { value, label: value.to_string() }).collect();
    let line = |side: &SideSamples| {
        let points: Vec<_> = (1..).map(f64::from).zip(side.shown().iter().copied()).collect();
        plot.line(side.class, &points)
    };
    html! {
        figure.card {
            figcaption {
                h2 { (unit) }
                span.faint {
                    "in order of measurement"
                    @if is_truncated { "; the first " (grouped(shown as u64)) }
                }
            }
            div.plot {
                svg role="img" aria-label="The samples of the table below" {
                    (plot.axes(&ticks, |value| readable::value(value, unit)))
                    (plot.paths(html! { @for side in sides { (line(side)) } }))
                }
            }
        }
    }
}

fn table(sides: &[SideSamples], unit: &str) -> Markup {
    html! {
        div.scroll.slim { table {
            thead { tr {
                th.figure { "Sample" }
                @for side in sides { th.figure { (side.title) } }
            } }
            tbody {
                @for index in 0..shown_count(sides) {
                    tr {
                        td.figure.faint { (index + 1) }
                        @for side in sides {
                            @let value = side.values.get(index);
                            td.figure title=[value] {
                                @if let Some(value) = value { (readable::value(*value, unit)) }
                            }
                        }
                    }
                }
            }
        } }
    }
}
