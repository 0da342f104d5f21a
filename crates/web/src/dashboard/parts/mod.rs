//! The pieces that several pages share.
//!
//! A function that returns markup never calls the service. Where a piece needs data of its own, a separate
//! `load` function fetches it, and the page calls that first.

pub mod activity;
pub mod change_card;
pub mod change_list;
pub mod compared;
pub mod curve;
pub mod explanation;
pub mod explorer;
pub mod forms;
pub mod history;
pub mod instructions;
pub mod listed_results;
pub mod listing;
pub mod navigation;
pub mod profiles;
pub mod results;
pub mod suspects;
pub mod text;
pub mod triage_form;
