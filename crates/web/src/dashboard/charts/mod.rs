//! Charts as SVG. Colours and sizes come from the stylesheet.

mod axis;
mod plot;
mod small;

pub use self::axis::Axis;
pub use self::plot::Plot;
pub use self::small::{interval, spark};
