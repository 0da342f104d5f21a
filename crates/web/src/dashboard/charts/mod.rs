//! Charts, drawn on the server as SVG. Their colours and sizes come from `charts.css`.

mod axis;
mod plot;
mod small;

pub use self::axis::{Axis, Interval, Tick, seconds};
pub use self::plot::{Plot, Rule};
pub use self::small::{ratio_interval, sparkline};
