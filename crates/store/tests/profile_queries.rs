//! Queries on profiles that are written for the purpose. Each check runs on SQLite and on ClickHouse.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use perftrail_model::{ExampleOrder, ExampleQuery, FunctionQuery, ProfileFilter, Ranking, TimeMatch};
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
    a_time_matches_the_profiles_that_overlap_it,
    a_span_that_overlaps_a_time_matches_with_all_its_pieces,
    a_span_is_one_example_however_many_chunks_it_crosses,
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
        self.index.add_segments(&[IndexedSegment::new(key, previous, entries)]).unwrap();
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

    /// The ids of the parts that match, the latest first, and the seconds of `work` in them. All the queries
    /// that add up parts must agree on those.
    #[track_caller]
    fn matching(&self, filter: &ProfileFilter) -> String {
        let (index, wall, work) = (&self.index, &SampleType::wall(), &function("work"));
        let (parts, count) = index.latest_parts(PROJECT, filter, wall, 100).unwrap();
        let (with_work, count_with_work) = index.latest_parts_with(PROJECT, filter, wall, work, 100).unwrap();
        assert_eq!(ids(&with_work), ids(&parts));
        let Ranking { functions, profiles, .. } =
            index.functions(PROJECT, filter, wall, &FunctionQuery::default()).unwrap();
        let charged = functions.first().map_or(0, |stats| stats.function.usage.charged);
        let released = index.releases(PROJECT, filter, wall).unwrap().iter().map(|it| it.profiles).sum();
        assert_eq!([count, count_with_work, profiles, released], [parts.len() as u64; 4]);
        for step in [60, DAY] {
            let activity = index.activity(PROJECT, filter, wall, step).unwrap();
            assert_eq!(activity.values().map(|it| it.profiles).sum::<u64>(), count);
            let trends = index.trends(PROJECT, filter, wall, std::slice::from_ref(work), step).unwrap();
            assert_eq!(trends[0].values().map(|it| it.charged).sum::<i64>(), charged);
        }
        assert_eq!(index.sample_types(PROJECT, filter).unwrap().is_empty(), parts.is_empty());
        assert_eq!(index.labels(PROJECT, filter).unwrap().is_empty(), parts.is_empty());
        assert_eq!(index.has_function(PROJECT, filter, wall, work).unwrap(), !parts.is_empty());
        format!("{} s: {}", charged / SECOND, ids(&parts))
    }

    /// The ids and seconds of the function's examples, fetched one on each page. Its series must agree.
    #[track_caller]
    fn examples(&self, filter: &ProfileFilter, name: &str, query: ExampleQuery) -> String {
        let (index, wall, function) = (&self.index, &SampleType::wall(), &function(name));
        let mut query = ExampleQuery { limit: Some(1), ..query };
        let mut examples = Vec::new();
        loop {
            let (page, next) = index.examples(PROJECT, filter, wall, function, &query).unwrap();
            examples.extend(page);
            query.cursor = next;
            if next.is_none() {
                break;
            }
        }
        if query.min.or(query.max).is_none() {
            for step in [60, DAY] {
                let series = index.series(PROJECT, filter, wall, function, &|_| step).unwrap();
                let charged: i64 = series.points.iter().map(|point| point.charged).sum();
                assert_eq!(charged, examples.iter().map(|example| example.sum).sum::<i64>());
                assert_eq!(series.overall.count(), examples.len() as u64);
            }
        }
        Vec::from_iter(examples.iter().map(|example| format!("{}={}", example.id, example.sum / SECOND)))
            .join(" ")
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

fn overlapping(since: i64, until: i64) -> ProfileFilter {
    ProfileFilter {
        since: Some(time(since)),
        until: Some(time(until)),
        time_match: TimeMatch::Overlaps,
        ..ProfileFilter::default()
    }
}

fn by_starts(filter: ProfileFilter) -> ProfileFilter {
    ProfileFilter { time_match: TimeMatch::Starts, ..filter }
}

fn in_order(order: ExampleOrder) -> ExampleQuery {
    ExampleQuery { order, ..ExampleQuery::default() }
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

fn a_time_matches_the_profiles_that_overlap_it(store: &Store) {
    let mut ended = info("ended", -50..0);
    // Senders' floating-point seconds leave such noise.
    ended.end += 200;
    store.add(&[
        profile(info("too_long", -HOUR - 1..5), &[("work", 1000)]),
        profile(ended, &[("work", 50)]),
        chunk("p1", "midnight", -20..40),
        profile(info("cpu", -3..7), &[("work", 4)]),
        chunk("p1", "hour", HOUR - 10..HOUR + 20),
        chunk("p1", "next_day", DAY + 5..DAY + 6),
    ]);
    store.with_and_without_rollups(|| {
        let whole_day = overlapping(0, DAY);
        for day in [whole_day.clone(), in_region(whole_day.clone())] {
            assert_eq!(store.matching(&day), "94 s: hour cpu midnight");
            assert_eq!(
                store.examples(&day, "work", in_order(ExampleOrder::Latest)),
                "hour=30 cpu=4 midnight=60"
            );
            assert_eq!(store.matching(&by_starts(day)), "30 s: hour");
        }
        assert_eq!(store.examples(&whole_day, "work", ExampleQuery::default()), "midnight=60 hour=30 cpu=4");
        assert_eq!(store.matching(&overlapping(10, 20)), "60 s: midnight");
        assert_eq!(
            store.matching(&ProfileFilter { until: None, ..overlapping(HOUR, 0) }),
            "31 s: next_day hour"
        );
        assert_eq!(store.matching(&overlapping(40, 50)), "0 s: ");
        assert_eq!(store.matching(&overlapping(20, 10)), "0 s: ");
    });
}

fn a_span_that_overlaps_a_time_matches_with_all_its_pieces(store: &Store) {
    store.add_and_join(&[
        chunk("p1", "c1", -20..0),
        chunk("p1", "c2", 0..20),
        span("p1", "before", -18..-15),
        span("p1", "across", -4..6),
        span("p1", "after", 10..12),
    ]);
    store.with_and_without_rollups(|| {
        let matching = |filter| store.matching(&in_checkout(filter));
        assert_eq!(matching(overlapping(0, DAY)), "12 s: c2-after c2-across c1-across");
        assert_eq!(matching(in_region(overlapping(3, 4))), "10 s: c2-across c1-across");
        assert_eq!(matching(overlapping(-3, -2)), "10 s: c2-across c1-across");
        assert_eq!(matching(overlapping(-16, -10)), "3 s: c1-before");
        assert_eq!(matching(by_starts(overlapping(0, DAY))), "8 s: c2-after c2-across");
        // The chunk runs then, but none of its spans.
        assert_eq!(store.matching(&overlapping(7, 9)), "20 s: c2");
        assert_eq!(
            store
                .index
                .latest_parts(PROJECT, &in_checkout(overlapping(7, 9)), &SampleType::wall(), 1)
                .unwrap()
                .1,
            0
        );
    });
}

fn a_span_is_one_example_however_many_chunks_it_crosses(store: &Store) {
    // `long` crosses midnight and three chunks, which arrive out of order. Another profiler uses its id too.
    store.add_and_join(&[chunk("p1", "c3", 5..20), span("p1", "long", -4..8), span("p1", "short", 10..17)]);
    store.add_and_join(&[chunk("p1", "c1", -20..0), chunk("p1", "c2", 0..5)]);
    store.add_and_join(&[chunk("p2", "d1", -10..10), span("p2", "long", -2..1), span("p2", "late", 2..3)]);
    let transaction = ProfileInfo { transaction: Some("checkout".to_owned()), ..info("own", -30..-21) };
    store.add(&[profile(transaction, &[("work", 9)])]);

    let wall = &SampleType::wall();
    let all = in_checkout(ProfileFilter::default());
    store.with_and_without_rollups(|| {
        let work = |filter: &ProfileFilter, query| store.examples(filter, "work", query);
        for filter in [all.clone(), in_region(all.clone())] {
            assert_eq!(
                work(&filter, in_order(ExampleOrder::Worst)),
                "c1-long=12 own=9 c3-short=7 d1-long=3 d1-late=1"
            );
        }
        assert_eq!(
            work(&all, in_order(ExampleOrder::Latest)),
            "c3-short=7 d1-late=1 d1-long=3 c1-long=12 own=9"
        );
        assert_eq!(
            work(&all, in_order(ExampleOrder::Typical)),
            "c3-short=7 own=9 d1-long=3 c1-long=12 d1-late=1"
        );
        let between = |min, max| ExampleQuery {
            min: Some(min * SECOND),
            max: Some(max * SECOND),
            ..ExampleQuery::default()
        };
        assert_eq!(work(&all, between(10, 12)), "c1-long=12");
        assert_eq!(work(&all, between(3, 5)), "d1-long=3");

        // A time that cuts a span takes all of it, or none.
        let within = |filter| work(&in_checkout(filter), ExampleQuery::default());
        assert_eq!(within(overlapping(6, 7)), "c1-long=12");
        assert_eq!(within(by_starts(overlapping(-4, -3))), "c1-long=12");
        assert_eq!(within(by_starts(overlapping(0, DAY))), "c3-short=7 d1-late=1");

        let worst = |name| {
            store
                .index
                .examples(PROJECT, &all, wall, &function(name), &ExampleQuery::default())
                .unwrap()
                .0
                .remove(0)
        };
        let long = worst("work");
        assert_eq!((long.start, long.end, long.count), (time(-4), time(8), 3));
        assert_eq!(
            [long.own.unwrap(), long.total.unwrap(), long.min, long.max],
            [12, 12, 3, 5].map(|it| it * SECOND)
        );
        let rare = worst("rare");
        assert_eq!((&*rare.id, rare.start, rare.end, rare.sum), ("c2-long", time(-4), time(8), SECOND));

        let days = store.index.series(PROJECT, &all, wall, &function("work"), &|_| DAY).unwrap().points;
        let days = days.iter().map(|day| (day.time, day.charged / SECOND, day.percentiles.profiles));
        assert_eq!(Vec::from_iter(days), [(time(-DAY), 24, 3), (time(0), 8, 2)]);
    });
}
