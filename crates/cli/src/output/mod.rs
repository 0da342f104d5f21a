//! All that the commands print. Results go to standard output, and everything else to standard error.
//!
//! A command hands [`print_document`] its result in three forms, and `--format` picks one: the API's
//! document as JSON, exact values as CSV, or a [`Page`] for people. Comparisons have further formats, in
//! [`comparison`].

pub mod causes;
pub mod comparison;
pub mod comparison_tables;
pub mod deletions;
pub mod gate;
mod junit;
mod page;
pub mod profiles;
pub mod pull_request;
mod stderr;
mod stdout;

pub use self::page::{BAD, DOUBTFUL, GOOD, Page};
pub use self::stderr::{error, show_service_warnings, start_log, status, warning, warnings};
pub use self::stdout::{check_plain_format, print, print_document, print_table};
