//! The pieces that several pages share.
//!
//! A function that returns markup never calls the service. Where a piece needs data of its own, a separate
//! `load` function fetches it, and the page calls that first.

pub mod change_card;
pub mod compared;
pub mod explanation;
pub mod forms;
pub mod history;
pub mod instructions;
pub mod navigation;
pub mod profiles;
pub mod results;
pub mod text;
pub mod viewer;
