//! A chart with axes, which fills the width of its container.
//!
//! The server does not know that width. So labels are placed in percent, and lines are drawn in an inner
//! picture that the browser stretches. That way the text keeps its size and shape.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, html};

use super::axis::{Axis, Interval, Tick};

/// The width and height of the inner picture. `history.js` has the same number.
const SIDE: f64 = 1000.0;
/// A line with more points has no dots, which would run into each other.
const MAX_DOTS: usize = 80;
/// A guess at the share of a chart's width that one character of a label takes.
const CHAR_WIDTH: f64 = 0.011;
/// The share of a bar's room that is left free on either side.
const BAR_MARGIN: f64 = 0.08;
/// A bar is at least this share of the chart tall, so that a single outlier can be seen.
const MIN_BAR_HEIGHT: f64 = 0.012;

/// The two axes of a chart. Its methods take values on those axes, and make the chart's SVG elements.
pub struct Plot {
    pub x: Axis,
    pub y: Axis,
}

/// A labelled vertical line that marks an event, such as a change or a release.
pub struct Rule {
    pub x: f64,
    /// The CSS class that colours it.
    pub class: &'static str,
    pub label: String,
    pub link: Option<String>,
}

impl Plot {
    /// A point's position in the inner picture: in thousandths of the width and height, from the top left.
    pub fn position(&self, (x, y): (f64, f64)) -> (u16, u16) {
        let left = SIDE * self.x.fraction(x);
        let top = SIDE * (1.0 - self.y.fraction(y));
        (left.round() as u16, top.round() as u16)
    }

    /// The distance of `x` from the left edge, as an SVG percentage.
    pub fn left(&self, x: f64) -> String {
        format!("{:.2}%", 100.0 * self.x.fraction(x))
    }

    /// The distance of `y` from the top edge, as an SVG percentage.
    fn top(&self, y: f64) -> String {
        format!("{:.2}%", 100.0 - 100.0 * self.y.fraction(y))
    }

    /// Horizontal grid lines with their labels, and labels along the bottom.
    ///
    /// A grid line is left out if its label is empty, or is rounded to the same as the one before.
    pub fn axes(&self, x_ticks: &[Tick], y_label: impl Fn(f64) -> String) -> Markup {
        let mut y_ticks: Vec<_> =
            self.y.ticks().into_iter().map(|value| Tick { value, label: y_label(value) }).collect();
        y_ticks.dedup_by(|a, b| a.label == b.label);
        y_ticks.retain(|tick| !tick.label.is_empty());
        html! {
            g.y-axis aria-hidden="true" {
                @for tick in &y_ticks {
                    @let top = self.top(tick.value);
                    line x2="100%" y1=(top) y2=(top) {}
                    text x="-8" y=(top) { (tick.label) }
                }
            }
            g.x-axis aria-hidden="true" {
                @for tick in x_ticks { text x=(self.left(tick.value)) y="100%" dy="18" { (tick.label) } }
            }
        }
    }

    /// The inner picture, which must enclose every [`Self::line`] and [`Self::band`].
    pub fn paths(&self, content: Markup) -> Markup {
        html! {
            svg.paths viewBox="0 0 1000 1000" preserveAspectRatio="none" aria-hidden="true" { (content) }
        }
    }

    /// A line through `points`, each of which is an x and a y.
    pub fn line(&self, class: &str, points: &[(f64, f64)]) -> Markup {
        html! {
            path class={ "line " (class) } d=(self.path_through(points.iter().copied())) {}
            @if points.len() <= MAX_DOTS { path class={ "dots " (class) } d=(self.dots_at(points)) {} }
        }
    }

    /// The area between the low and high ends of intervals, each of which is at some x.
    pub fn band(&self, class: &str, points: &[(f64, Interval)]) -> Markup {
        let lower_edge = points.iter().map(|(x, interval)| (*x, interval.low));
        let upper_edge = points.iter().rev().map(|(x, interval)| (*x, interval.high));
        html! { path class={ "band " (class) } d=(self.path_through(lower_edge.chain(upper_edge))) {} }
    }

    /// The area below a line.
    pub fn area(&self, class: &str, points: &[(f64, f64)]) -> Markup {
        let down_to_the_axis = |&(x, y): &(f64, f64)| (x, Interval { low: self.y.low, center: y, high: y });
        self.band(class, &points.iter().map(down_to_the_axis).collect::<Vec<_>>())
    }

    /// A bar that rises from the bottom, with a margin on either side.
    pub fn bar(&self, x: Range<f64>, value: f64) -> Markup {
        let start = self.x.fraction(x.start);
        let width = self.x.fraction(x.end) - start;
        let height = self.y.fraction(value).max(MIN_BAR_HEIGHT);
        let percent = |share: f64| format!("{:.2}%", 100.0 * share);
        html! {
            rect.bar x=(percent(start + BAR_MARGIN * width)) width=(percent((1.0 - 2.0 * BAR_MARGIN) * width))
                y=(percent(1.0 - height)) height=(percent(height)) {}
        }
    }

    /// Vertical lines with their labels above. Of two labels that would overlap, the earlier in `rules` is
    /// drawn, and the other is only a tooltip. Rules outside the chart are left out.
    pub fn rules(&self, rules: Vec<Rule>) -> Markup {
        let mut drawn = Vec::with_capacity(rules.len());
        let mut taken = Vec::<Range<f64>>::new();
        for Rule { x, class, label, link } in rules.into_iter().filter(|rule| self.x.contains(rule.x)) {
            let fraction = self.x.fraction(x);
            let width = CHAR_WIDTH * (label.chars().count() + 1) as f64;
            // A label that would cross the right edge goes to the left of its line.
            let is_flipped = fraction + width > 1.0;
            let room = if is_flipped { fraction - width..fraction } else { fraction..fraction + width };
            let has_room = taken.iter().all(|other| other.end <= room.start || room.end <= other.start);
            if has_room {
                taken.push(room);
            }
            let left = self.left(x);
            let label_offset = if is_flipped { -4 } else { 4 };
            drawn.push(html! {
                a class={ "rule " (class) } href=[link] {
                    title { (label) }
                    line x1=(left) x2=(left) y1=(if has_room { -16 } else { 0 }) y2="100%" {}
                    @if has_room { text.end[is_flipped] x=(left) y="-6" dx=(label_offset) { (label) } }
                }
            });
        }
        html! { @for rule in drawn { (rule) } }
    }

    fn path_through(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let mut path = String::new();
        for point in points {
            let (x, y) = self.position(point);
            let separator = if path.is_empty() { 'M' } else { ' ' };
            write!(path, "{separator}{x} {y}").expect("a string takes any text");
        }
        path
    }

    /// Each dot is a stroke of no length with round ends, since a circle would be stretched.
    fn dots_at(&self, points: &[(f64, f64)]) -> String {
        let mut path = String::new();
        for point in points {
            let (x, y) = self.position(*point);
            write!(path, "M{x} {y}h0").expect("a string takes any text");
        }
        path
    }
}
