//! A chart that fills its container's width.
//!
//! Labels are placed in percent and paths in a stretched inner picture, so text keeps its size.

use std::fmt::Write;

use maud::{Markup, html};

use super::Axis;

const SIDE: f64 = 1000.0;

pub struct Plot {
    pub x: Axis,
    pub y: Axis,
}

impl Plot {
    /// In thousandths of the width and height, from the top left.
    pub fn place(&self, (x, y): (f64, f64)) -> (u16, u16) {
        ((SIDE * self.x.share(x)).round() as u16, (SIDE * (1.0 - self.y.share(y))).round() as u16)
    }

    pub fn left(&self, x: f64) -> String {
        format!("{:.2}%", 100.0 * self.x.share(x))
    }

    pub fn top(&self, y: f64) -> String {
        format!("{:.2}%", 100.0 - 100.0 * self.y.share(y))
    }

    /// Grid lines with their labels, and labels along the bottom.
    pub fn axes(&self, x_ticks: &[(f64, String)], y_label: impl Fn(f64) -> String) -> Markup {
        let mut y_ticks: Vec<_> = self.y.ticks().into_iter().map(|tick| (tick, y_label(tick))).collect();
        y_ticks.dedup_by(|a, b| a.1 == b.1);
        html! {
            g.y-axis aria-hidden="true" {
                @for (tick, label) in y_ticks.iter().filter(|(_, label)| !label.is_empty()) {
                    line x2="100%" y1=(self.top(*tick)) y2=(self.top(*tick)) {}
                    text x="-8" y=(self.top(*tick)) { (label) }
                }
            }
            g.x-axis aria-hidden="true" { @for (tick, label) in x_ticks { text x=(self.left(*tick)) y="100%" dy="18" { (label) } } }
        }
    }

    /// Holds lines and bands.
    pub fn paths(&self, content: Markup) -> Markup {
        html! { svg.paths viewBox="0 0 1000 1000" preserveAspectRatio="none" aria-hidden="true" { (content) } }
    }

    pub fn line(&self, class: &str, points: &[(f64, f64)]) -> Markup {
        const MAX_DOTS: usize = 80;
        let dots = || {
            points
                .iter()
                .map(|point| self.place(*point))
                .map(|(x, y)| format!("M{x} {y}h0"))
                .collect::<String>()
        };
        html! {
            path class={ "line " (class) } d=(self.through(points.iter().copied())) {}
            @if points.len() <= MAX_DOTS { path class={ "dots " (class) } d=(dots()) {} }
        }
    }

    /// Each point is an x, and the low and high y.
    pub fn band(&self, class: &str, points: &[(f64, f64, f64)]) -> Markup {
        let outline = points
            .iter()
            .map(|&(x, low, _)| (x, low))
            .chain(points.iter().rev().map(|&(x, _, high)| (x, high)));
        html! { path class={ "band " (class) } d=(self.through(outline)) {} }
    }

    /// A vertical line with its label above. A label too near to the one before is left out.
    pub fn rules(&self, mut rules: Vec<(f64, &str, String, Option<String>)>) -> Markup {
        rules.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut free_from = 0.0;
        html! {
            @for (x, class, label, link) in rules {
                @let (share, width) = (self.x.share(x), 0.013 * (label.chars().count() + 1) as f64);
                @let is_at_the_end = share + width > 1.0;
                @let has_room = share - (if is_at_the_end { width } else { 0.0 }) >= free_from;
                a class={ "rule " (class) } href=[link] {
                    title { (label) }
                    line x1=(self.left(x)) x2=(self.left(x)) y1="-16" y2="100%" {}
                    @if has_room {
                        @let () = free_from = share + width;
                        text.end[is_at_the_end] x=(self.left(x)) y="-6" dx=(if is_at_the_end { -4 } else { 4 }) { (label) }
                    }
                }
            }
        }
    }

    fn through(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        points.map(|point| self.place(point)).fold(String::new(), |mut path, (x, y)| {
            let separator = if path.is_empty() { 'M' } else { ' ' };
            write!(path, "{separator}{x} {y}").expect("a string takes any text");
            path
        })
    }
}
