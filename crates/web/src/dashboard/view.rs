//! The filters that stay with a visitor from page to page, and the fields that could not be read.

use std::cell::RefCell;

use axum::http::StatusCode;
use indexmap::IndexMap;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use perftrail_model::{ProfileFilter, parse_labels};
use perftrail_text::parse_time_bound;

use super::sections::Section;
use crate::links::Params;
use crate::problem::Problem;

/// The filters, time range and sample type of a section. Every link, form and download within it carries them.
pub struct View {
    /// Those that are valid, as they were typed, so that `7d` goes on meaning the last week.
    pub params: Params,
    pub time: TimeRange,
    /// What it selects of production's profiles.
    pub profiles: ProfileFilter,
}

/// A span of time that includes both of its ends. Either may be open.
#[derive(Clone, Copy, Default)]
pub struct TimeRange {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// The fields of a request that were refused, each with the reason. The page's form shows them.
#[derive(Default)]
pub struct BadFields(RefCell<IndexMap<String, Problem>>);

impl View {
    /// A field that cannot be read goes into `bad_fields`, and filters nothing.
    pub fn read(page: &str, params: &Params, bad_fields: &BadFields) -> Self {
        let own = params.only(Section::of(page).map_or(&[], |section| section.view_keys));
        let profiles = read_profile_filter(&own, "", bad_fields);
        let valid = own.iter().filter(|(key, _)| bad_fields.reason(key).is_none());
        Self {
            params: valid.fold(Params::default(), |params, (key, value)| params.with(key, value)),
            time: TimeRange { since: profiles.since, until: profiles.until },
            profiles,
        }
    }
}

/// Reads the fields that select profiles. Each one's key starts with `prefix`.
pub fn read_profile_filter(params: &Params, prefix: &str, bad_fields: &BadFields) -> ProfileFilter {
    let key = |name: &str| format!("{prefix}{name}");
    let TimeRange { since, until } = TimeRange::read(params, [&key("since"), &key("until")], bad_fields);
    let labels = parse_labels(params.get(&key("labels")).unwrap_or_default());
    let filter = ProfileFilter {
        since,
        until,
        release: params.get_owned(&key("release")),
        environment: params.get_owned(&key("environment")),
        service: params.get_owned(&key("service")),
        transaction: params.get_owned(&key("transaction")),
        sample_type: params.get_owned(&key("sample_type")),
        ..ProfileFilter::default()
    };
    filter.with_labels(bad_fields.check(&key("labels"), labels).unwrap_or_default())
}

impl TimeRange {
    pub fn read(params: &Params, [since_key, until_key]: [&str; 2], bad_fields: &BadFields) -> Self {
        let read = |key: &str, end: End| bad_fields.check(key, parse_end(params.get(key)?, end));
        let since = read(since_key, End::First);
        let until = read(until_key, End::Last);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            bad_fields.refuse(until_key, Problem::bad_request("this is before the start; give a later time"));
            return Self { since, until: None };
        }
        Self { since, until }
    }

    pub fn contains(self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    First,
    Last,
}

/// A day is included whole. A time without an offset is in UTC, as the pages show all times.
fn parse_end(text: &str, end: End) -> Result<Timestamp, String> {
    let text = text.trim();
    let is_a_day = !text.contains([' ', 'T']) && text.contains('-') && text.parse::<Date>().is_ok();
    match parse_time_bound(text, Timestamp::now()) {
        Ok(midnight) if is_a_day && end == End::Last => {
            let rest_of_day = SignedDuration::from_hours(24) - SignedDuration::from_micros(1);
            Ok(midnight.checked_add(rest_of_day).unwrap_or(Timestamp::MAX))
        }
        Ok(time) => Ok(time),
        Err(_) => {
            let civil = text.trim_end_matches(" UTC").parse::<DateTime>().ok().filter(|_| text.contains(':'));
            civil.and_then(|time| TimeZone::UTC.to_timestamp(time).ok()).ok_or_else(|| {
                "this is no time; write an age like `7d`, `2026-01-31` or `2026-01-31 15:04`".to_owned()
            })
        }
    }
}

impl BadFields {
    pub fn refuse(&self, key: &str, problem: Problem) {
        self.0.borrow_mut().insert(key.to_owned(), problem);
    }

    /// The field's value, unless it is refused.
    fn check<T>(&self, key: &str, parsed: Result<T, String>) -> Option<T> {
        parsed.map_err(|reason| self.refuse(key, Problem::bad_request(reason))).ok()
    }

    pub fn reason(&self, key: &str) -> Option<String> {
        Some(self.0.borrow().get(key)?.detail.clone())
    }

    pub fn first(&self) -> Option<(String, Problem)> {
        self.0.borrow().first().map(|(key, problem)| (key.clone(), problem.clone()))
    }

    /// The status of the page that shows them.
    pub fn status(&self) -> StatusCode {
        self.first().map_or(StatusCode::OK, |(_, problem)| problem.status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_included_and_a_shown_time_can_be_typed_back() {
        let until = |text| parse_end(text, End::Last).map(|time| time.to_string()).ok();
        assert_eq!(until("2026-01-31").unwrap(), "2026-01-31T23:59:59.999999Z");
        for text in ["2026-01-31 15:04", "2026-01-31 15:04:00 UTC", "2026-01-31T16:04:00+01:00"] {
            assert_eq!(until(text).unwrap(), "2026-01-31T15:04:00Z", "{text}");
        }
        assert_eq!(parse_end("2026-01-31", End::First).unwrap().to_string(), "2026-01-31T00:00:00Z");
        assert_eq!([until("yesterday"), until("20260131"), until("31/01/2026")], [None, None, None]);
    }
}
