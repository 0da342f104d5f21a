//! Queries on profiles that are written for the purpose. Each check runs on SQLite and on ClickHouse.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use perftrail_model::ProfileFilter;
use perftrail_profile::{Function, Labels, Row, SampleType, Span, Usage};
use perftrail_store::profiles::{
    Availability, ClickHouseIndex, Entry, IndexedSegment, JoinScope, Part, PartRows, ProfileIndex,
    ProfileInfo, SqliteIndex, clickhouse,
};
use perftrail_store::segments::{Lane, SegmentKey};

const PROJECT: u64 = 1;
const SECOND: i64 = 1_000_000_000;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The tests' times are seconds from the start of this day, in 2079.
const FIRST_DAY: i64 = 40_000;
const EXPIRES: i64 = FIRST_DAY + 100;

/// Makes a module with a test for each engine from each check.
macro_rules! on_both_engines {
    ($($check:ident),+ $(,)?) => {$(
        mod $check {
            #[test]
            fn on_sqlite() {
                super::with_sqlite(super::$check);
            }

            #[test]
            #[ignore = "needs ClickHouse"]
            fn on_clickhouse() {
                super::with_clickhouse(stringify!($check), super::$check);
            }
        }
    )+};
}

on_both_engines!(
    the_latest_parts_with_a_function_are_found_and_counted,
    filters_have_all_their_values_with_the_latest_first,
);

fn with_sqlite(check: fn(&Store)) {
    let folder = tempfile::TempDir::new().unwrap();
    check(&Store::new(SqliteIndex::open(&folder.path().join("profiles.db")).unwrap()));
}

/// The tests share a server, so each makes a database of its own.
fn with_clickhouse(database: &str, check: fn(&Store)) {
    let server = std::env::var("TEST_CLICKHOUSE_URL").expect("run this through scripts/integration.sh");
    let password = "loopback-only";
    let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    for statement in ["DROP DATABASE IF EXISTS", "CREATE DATABASE"] {
        let request = http.post(server.replace("tester@", "")).basic_auth("tester", Some(password));
        request.body(format!("{statement} {database}")).send().unwrap().error_for_status().unwrap();
    }
    let settings = clickhouse::Settings {
        url: format!("{server}/{database}").parse().unwrap(),
        password: Some(password.to_owned()),
        cluster: None,
        authorities: None,
        timeout: Duration::from_secs(60),
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = clickhouse::Client::new(settings, runtime.handle().clone()).unwrap();
    clickhouse::Schema::new(&client).migrate(0, clickhouse::MIGRATIONS.len()).unwrap();
    check(&Store::new(ClickHouseIndex::open(client).unwrap()));
}

/// An index, with short ways to fill it.
struct Store {
    index: Box<dyn ProfileIndex>,
    segments: Cell<u64>,
}

impl Store {
    fn new(index: impl ProfileIndex + 'static) -> Self {
        Self { index: Box::new(index), segments: Cell::new(0) }
    }

    fn add(&self, entries: &[Entry]) {
        let previous = self.segments.replace(self.segments.get() + 1);
        let key = SegmentKey { lane: Lane { hour: 1, node: "test".to_owned() }, sequence: previous + 1 };
        let entries = entries.iter().map(|entry| (entry, 0..1)).collect();
        self.index.add_segments(&[IndexedSegment { key, previous, entries }]).unwrap();
    }

    /// Adds chunks and spans, and joins them. In each piece `work` runs throughout, and in those of the chunk
    /// `c2` also `rare` for a second.
    fn add_and_join(&self, entries: &[Entry]) {
        self.add(entries);
        for scope in JoinScope::covering(entries) {
            let pending = self.index.pending_joins(Some(&scope)).unwrap();
            let rows_of = |part: &Part| {
                let mut costs = vec![("work", (part.time().end - part.time().start) / SECOND)];
                if part.profile.info.id == "c2" {
                    costs.push(("rare", 1));
                }
                part_rows(0, &costs)
            };
            self.index.complete_joins(&Vec::from_iter(pending.iter().map(|it| (it, rows_of(it))))).unwrap();
        }
    }

    /// Runs `check` before ClickHouse has its rollups, and again after.
    fn with_and_without_rollups(&self, check: impl Fn()) {
        check();
        self.index.roll_up(EXPIRES * 24).unwrap();
        check();
    }
}

fn nanoseconds(second: i64) -> i64 {
    (FIRST_DAY * DAY + second) * SECOND
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(FIRST_DAY * DAY + second).unwrap()
}

fn function(name: &str) -> Function {
    Function { package: "app".into(), name: name.into() }
}

/// Each cost is a function's name and the seconds of its one stretch.
fn part_rows(duration: i64, costs: &[(&str, i64)]) -> PartRows {
    let row = |&(name, seconds): &(&str, i64)| {
        let value = seconds * SECOND;
        let usage = Usage {
            in_app: true,
            own: value,
            total: value,
            charged: value,
            count: 1,
            min: value,
            max: value,
            ..Usage::default()
        };
        Row { function: function(name), usage, thread_id: Some("1".into()) }
    };
    let rows = costs.iter().map(row).collect();
    PartRows { sample_type: SampleType::wall(), is_default: true, slice: Labels::new(), duration, rows }
}

fn info(id: &str, seconds: Range<i64>) -> ProfileInfo {
    ProfileInfo {
        project_id: PROJECT,
        id: id.to_owned(),
        profiler_id: None,
        start: nanoseconds(seconds.start),
        end: nanoseconds(seconds.end),
        service: None,
        environment: None,
        release: None,
        transaction: None,
        platform: None,
        labels: Labels::from([("region".to_owned(), "eu".to_owned())]),
        retention_days: 90,
        expires: EXPIRES,
        availability: Availability::Stored,
    }
}

fn profile(info: ProfileInfo, costs: &[(&str, i64)]) -> Entry {
    let parts = vec![part_rows(info.end - info.start, costs)];
    Entry::Profile { info: Box::new(info), parts, meter: None, aliases: Vec::new() }
}

/// `work` runs throughout.
fn chunk(profiler_id: &str, id: &str, seconds: Range<i64>) -> Entry {
    let costs = [("work", seconds.end - seconds.start)];
    profile(ProfileInfo { profiler_id: Some(profiler_id.to_owned()), ..info(id, seconds) }, &costs)
}

/// It is of the transaction `checkout`.
fn span(profiler_id: &str, id: &str, seconds: Range<i64>) -> Entry {
    let span = Span {
        id: id.to_owned(),
        profiler_id: profiler_id.to_owned(),
        thread_id: Some("1".to_owned()),
        transaction: "checkout".to_owned(),
        start: nanoseconds(seconds.start),
        end: nanoseconds(seconds.end),
    };
    Entry::Span { project_id: PROJECT, expires: EXPIRES, span }
}

fn in_checkout(filter: ProfileFilter) -> ProfileFilter {
    ProfileFilter { transaction: Some("checkout".to_owned()), ..filter }
}

/// Every profile has this label, but the indexes take other paths for it.
fn in_region(filter: ProfileFilter) -> ProfileFilter {
    filter.with_labels(Labels::from([("region".to_owned(), "eu".to_owned())]))
}

fn ids(parts: &[Part]) -> String {
    Vec::from_iter(parts.iter().map(Part::id)).join(" ")
}

fn the_latest_parts_with_a_function_are_found_and_counted(store: &Store) {
    let linked = ProfileInfo { availability: Availability::Linked(String::new()), ..info("linked", 90..95) };
    store.add(&[
        profile(info("second", 10..30), &[("rare", 1), ("work", 1)]),
        profile(info("first", -DAY..10 - DAY), &[("rare", 5)]),
        profile(info("third", 40..70), &[("rare", 0)]),
        profile(info("without", 80..90), &[("work", 1)]),
        profile(linked, &[("rare", 1)]),
    ]);
    store.add_and_join(&[
        chunk("p1", "c1", 100..110),
        chunk("p1", "c2", 110..120),
        span("p1", "s1", 105..112),
        span("p1", "s2", 115..118),
    ]);
    let latest = |filter: &ProfileFilter, name, limit| {
        store.index.latest_parts_with(PROJECT, filter, &SampleType::wall(), &function(name), limit).unwrap()
    };
    let found = |filter: &ProfileFilter, name, limit| {
        let (parts, total) = latest(filter, name, limit);
        format!("{total}: {}", ids(&parts))
    };
    store.with_and_without_rollups(|| {
        for all in [ProfileFilter::default(), in_region(ProfileFilter::default())] {
            assert_eq!(found(&all, "rare", 10), "3: third second first");
            assert_eq!(found(&all, "rare", 2), "3: third second");
            assert_eq!(found(&all, "rare", 0), "3: ");
            assert_eq!(found(&all, "unknown", 10), "0: ");
            assert_eq!(latest(&all, "rare", 1).0[0].duration, 30 * SECOND);
            let early = ProfileFilter { until: Some(time(10)), ..all.clone() };
            assert_eq!(found(&early, "rare", 10), "2: second first");
            assert_eq!(found(&in_checkout(all.clone()), "rare", 10), "2: c2-s2 c2-s1");
            assert_eq!(found(&in_checkout(all), "work", 10), "3: c2-s2 c2-s1 c1-s1");
        }
    });
}

fn filters_have_all_their_values_with_the_latest_first(store: &Store) {
    let named = |id: &str, name: &str, second| {
        let name = || Some(name.to_owned());
        let info = ProfileInfo {
            release: name(),
            environment: name(),
            service: name(),
            transaction: name(),
            ..info(id, second..second + 1)
        };
        profile(info, &[("work", 1)])
    };
    store.add(&Vec::from_iter((0..30).map(|day| named(&format!("p{day}"), &format!("v{day}"), day * DAY))));
    // On the last day, two names appear against their order, and the oldest comes back.
    store.add(&[named("b", "b", 30 * DAY), named("a", "a", 30 * DAY + 1), named("old", "v0", 30 * DAY + 2)]);
    let daily = Vec::from_iter((1..30).rev().map(|day| format!("v{day}"))).join(" ");
    store.with_and_without_rollups(|| {
        let values = store.index.filter_values(PROJECT).unwrap();
        assert_eq!(values.releases.join(" "), format!("a b {daily} v0"));
        for others in [values.environments, values.services, values.transactions] {
            assert_eq!(others.join(" "), format!("a b v0 {daily}"));
        }
    });
}
