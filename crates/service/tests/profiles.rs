//! Retention and recovery of profiles, with the clock under control.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;
use perftrail_model::{
    ExampleQuery, ExportFormat, NewProject, ProfileFilter, ProfileOverrides, ProfileWindow, Receipt, Upload,
    UploadKind,
};
use perftrail_service::{Clock, Retention, Service, Storage, clickhouse, rebuild};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const DAY: i64 = 86_400;
/// Noon of some day in the future, so that `rebuild`, on the real clock, expires nothing.
const START: i64 = 40_000 * DAY + DAY / 2;

struct Store {
    folder: TempDir,
    runtime: Runtime,
    second: Arc<AtomicI64>,
    clickhouse: Option<clickhouse::Settings>,
}

impl Store {
    fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            runtime: Runtime::new().unwrap(),
            second: Arc::new(START.into()),
            clickhouse: None,
        }
    }

    fn storage(&self) -> Storage {
        Storage { clickhouse: self.clickhouse.clone(), ..Storage::embedded(self.folder.path()) }
    }

    fn open(&self) -> Service {
        let second = self.second.clone();
        let clock = Clock::new(move || Timestamp::from_second(second.load(Ordering::Relaxed)).unwrap());
        Service::open_with_clock(self.storage(), self.runtime.handle().clone(), clock).unwrap()
    }

    fn wait(&self, seconds: i64) {
        self.second.fetch_add(seconds, Ordering::Relaxed);
    }

    fn segments(&self) -> Vec<PathBuf> {
        let children = |folder: PathBuf| {
            std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
        };
        children(self.folder.path().join("archive/profiles")).flat_map(children).flat_map(children).collect()
    }
}

fn add(service: &Service, project: &str, count: i64, at: Option<i64>) -> Receipt {
    let overrides = ProfileOverrides {
        at: at.map(|second| Timestamp::from_second(second).unwrap()),
        ..ProfileOverrides::default()
    };
    let upload = Upload { kind: UploadKind::File, body: format!("work {count}").into(), overrides };
    service
        .ingest
        .upload(project, vec![upload], Retention { requested: None, default: 10 }, &mut |_| true)
        .unwrap()
}

/// The sums of the examples, each of which must open.
fn sums(service: &Service, project: &str) -> Vec<i64> {
    let profiles = service.profiles.open().unwrap();
    let project = service.projects.get(project).unwrap();
    let examples = profiles
        .examples(&project, &ProfileFilter::default(), "work", &ExampleQuery::default())
        .unwrap()
        .examples;
    for example in &examples {
        assert_eq!(
            profiles
                .export(&project, &example.id, ExportFormat::Original, &ProfileWindow::default())
                .unwrap(),
            format!("work {}", example.sum)
        );
    }
    let listed =
        profiles.functions(&project, &ProfileFilter::default(), &Default::default()).unwrap().functions;
    assert_eq!(
        listed.iter().map(|stats| stats.function.usage.charged).sum::<i64>(),
        examples.iter().map(|example| example.sum).sum::<i64>()
    );
    examples.iter().map(|example| example.sum).collect()
}

#[test]
fn retention_counts_from_a_profiles_own_time_and_removes_rows_and_bytes_together() {
    check_retention(&Store::new());
}

#[test]
#[ignore = "needs ClickHouse"]
fn retention_is_the_same_on_clickhouse() {
    let url = std::env::var("TEST_CLICKHOUSE_URL")
        .expect("run this through scripts/integration.sh")
        .parse()
        .unwrap();
    let settings = clickhouse::Settings {
        url,
        password: Some("loopback-only".to_owned()),
        cluster: None,
        authorities: None,
        timeout: std::time::Duration::from_secs(60),
    };
    let store = Store { clickhouse: Some(settings.clone()), ..Store::new() };
    let client = clickhouse::Client::new(settings, store.runtime.handle().clone()).unwrap();
    for version in 0..clickhouse::MIGRATIONS.len() {
        clickhouse::Schema::new(&client).step(version, version + 1).unwrap();
    }
    check_retention(&store);
}

fn check_retention(store: &Store) {
    let service = store.open();
    service
        .projects
        .create(&NewProject { name: "long".to_owned(), id: None, retention_days: Some(30) })
        .unwrap();
    add(&service, "default", 1, Some(START - 9 * DAY));
    add(&service, "default", 2, None);
    add(&service, "long", 3, None);
    let too_old = add(&service, "default", 4, Some(START - 10 * DAY));
    assert!(too_old.profiles.is_empty() && too_old.skipped[0].message.contains("retention of 10 days"));

    for (days, default, segments) in [(1, vec![2, 1], 3), (1, vec![2], 2), (9, vec![], 1)] {
        store.wait(days * DAY);
        service.profiles.roll_up().unwrap();
        service.profiles.upkeep().unwrap();
        assert_eq!(
            (sums(&service, "default"), sums(&service, "long"), store.segments().len()),
            (default, vec![3], segments)
        );
    }
    rebuild(&store.storage(), store.runtime.handle().clone()).unwrap();
    assert_eq!(sums(&store.open(), "long"), [3]);
}

#[test]
fn segments_that_the_index_missed_are_found_at_the_next_start() {
    let store = Store::new();
    let index = store.folder.path().join("profiles.sqlite");
    add(&store.open(), "default", 1, None);
    let before = std::fs::read(&index).unwrap();

    let service = store.open();
    add(&service, "default", 2, None);
    store.wait(3600);
    add(&service, "default", 3, None);
    store.wait(-5 * 3600);
    add(&store.open(), "default", 4, None);
    drop(service);

    // As after a crash, or a power cut that lost the index's last commits.
    std::fs::write(&index, before).unwrap();
    store.wait(2 * DAY);
    assert_eq!(sums(&store.open(), "default"), [4, 3, 2, 1]);
}

#[test]
fn a_gap_left_by_retention_hides_no_later_segment() {
    let store = Store::new();
    let service = store.open();
    let index = store.folder.path().join("profiles.sqlite");
    add(&service, "default", 1, None);
    let files =
        [index.clone(), index.with_extension("sqlite-wal")].map(|file| (std::fs::read(&file).unwrap(), file));
    add(&service, "default", 2, Some(START - 9 * DAY));
    add(&service, "default", 3, None);
    store.wait(3 * DAY);
    service.profiles.upkeep().unwrap();
    drop(service);

    files.iter().for_each(|(bytes, file)| std::fs::write(file, bytes).unwrap());
    assert_eq!(sums(&store.open(), "default"), [3, 1]);
}

#[test]
fn concurrent_repeats_count_once() {
    let store = Store::new();
    let services = [store.open(), store.open()];
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let service = &services[writer % 2];
            scope.spawn(move || {
                (1..=40).for_each(|count| assert_eq!(add(service, "default", count, None).profiles.len(), 1))
            });
        }
    });
    let expected = Vec::from_iter((1..=40).rev());
    assert_eq!(sums(&services[0], "default"), expected);
    rebuild(&store.storage(), store.runtime.handle().clone()).unwrap();
    assert_eq!(sums(&services[1], "default"), expected);
}

#[test]
fn a_damaged_segment_is_named_and_the_others_are_kept() {
    let store = Store::new();
    add(&store.open(), "default", 1, None);
    let damaged = store.segments().remove(0);
    add(&store.open(), "default", 2, None);
    let mut bytes = std::fs::read(&damaged).unwrap();
    bytes[30] ^= 1;
    std::fs::write(&damaged, bytes).unwrap();

    let rebuilt = rebuild(&store.storage(), store.runtime.handle().clone()).unwrap();
    let [message] = &rebuilt.damage[..] else { panic!("{:?}", rebuilt.damage) };
    assert!(
        message
            .contains(damaged.strip_prefix(store.folder.path().join("archive")).unwrap().to_str().unwrap()),
        "{message}"
    );
    assert_eq!(sums(&store.open(), "default"), [2]);
}

#[test]
fn totals_whose_base_has_expired_make_no_spike_in_a_new_index() {
    let store = Store::new();
    let service = store.open();
    let waited = |service: &Service| {
        let (profiles, project) =
            (service.profiles.open().unwrap(), service.projects.get("default").unwrap());
        let list = profiles.functions(&project, &ProfileFilter::default(), &Default::default()).unwrap();
        list.functions[0].function.usage.charged
    };
    for number in 1..=6 {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/faults/profiles/go");
        let body = std::fs::read(format!("{folder}/running-mutex-{number}.pb.gz")).unwrap().into();
        let at = Some(Timestamp::from_second(store.second.load(Ordering::Relaxed)).unwrap());
        let upload =
            Upload { kind: UploadKind::File, body, overrides: ProfileOverrides { at, ..Default::default() } };
        let retention = Retention { requested: None, default: 10 };
        service.ingest.upload("default", vec![upload], retention, &mut |_| true).unwrap();
        store.wait(DAY);
    }
    let whole = waited(&service);
    drop(service);
    store.wait(7 * DAY);
    let kept = waited(&store.open());
    for name in ["profiles.sqlite", "profiles.sqlite-wal", "profiles.sqlite-shm"] {
        let path = store.folder.path().join(name);
        path.exists().then(|| std::fs::remove_file(path).unwrap());
    }
    let remade = waited(&store.open());
    assert!(0 < remade && remade <= kept && kept < whole, "{remade}, {kept}, {whole}");
}
