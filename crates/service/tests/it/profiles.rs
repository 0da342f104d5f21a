//! Retention and recovery of profiles, with the clock under control.

use jiff::Timestamp;
use perftrail_model::{
    ExampleQuery, ExportFormat, NewProject, ProfileFilter, ProfileOverrides, ProfileSelection, ProfileWindow,
    Receipt, Upload, UploadKind,
};
use perftrail_service::{Retention, Service, ServiceError, clickhouse};

use crate::store::{DAY, START, Store, try_add};

fn add(service: &Service, project: &str, count: i64, at: Option<i64>) -> Receipt {
    try_add(service, project, count, at).unwrap()
}

/// The sums of the examples, each of which must open.
fn sums(service: &Service, project: &str) -> Vec<i64> {
    let profiles = service.profiles.open().unwrap();
    let project = service.projects.get(project).unwrap();
    let examples =
        match profiles.examples(&project, &ProfileFilter::default(), "work", &ExampleQuery::default()) {
            Err(ServiceError::NotFound(_)) => Vec::new(),
            page => page.unwrap().examples,
        };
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
    let mut store = Store::new();
    store.clickhouse = Some(settings.clone());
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

    for (days, default, segments) in [(1, vec![2, 1], 3), (1, vec![2], 2), (5, vec![2], 2), (4, vec![], 1)] {
        store.wait(days * DAY);
        service.profiles.roll_up().unwrap();
        service.profiles.upkeep().unwrap();
        service.profiles.expire().unwrap();
        assert_eq!(
            (sums(&service, "default"), sums(&service, "long"), store.segments().len()),
            (default, vec![3], segments)
        );
    }
    store.rebuild(false).unwrap();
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
    service.profiles.expire().unwrap();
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
    store.rebuild(false).unwrap();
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

    let rebuilt = store.rebuild(false).unwrap();
    let [damage] = &rebuilt.damage[..] else { panic!("{:?}", rebuilt.damage) };
    assert!(damaged.ends_with(&damage.object) && damage.cost.contains("1 profile"), "{damage}");
    std::fs::remove_file(store.folder.path().join("profiles.sqlite")).unwrap();
    for _ in 0..2 {
        assert!(store.open().profiles.open().is_err_and(|error| error.to_string().contains(&damage.object)));
    }
    assert!(store.rebuild(true).unwrap().damage.is_empty());
    assert_eq!(sums(&store.open(), "default"), [2]);
}

#[test]
fn a_segment_that_is_cut_between_two_records_is_noticed() {
    let store = Store::new();
    let upload = |count| Upload {
        kind: UploadKind::File,
        body: format!("work {count}").into(),
        overrides: Default::default(),
    };
    store
        .open()
        .ingest
        .upload("default", vec![upload(1), upload(2)], Retention { requested: None, default: 10 })
        .unwrap();
    let segment = store.segments().remove(0);
    let bytes = std::fs::read(&segment).unwrap();
    std::fs::write(&segment, &bytes[..4 + u32::from_le_bytes(*bytes.first_chunk().unwrap()) as usize])
        .unwrap();
    let damage = store.verify().unwrap().damage;
    assert!(damage[0].problem.contains("its size") && damage[0].cost.contains("1 profile"), "{damage:?}");
}

#[test]
fn only_a_believed_clock_expires_anything() {
    let store = Store::new();
    add(&store.open(), "default", 1, None);
    store.wait(365 * DAY);
    assert_eq!(sums(&store.open(), "default"), [1]);
    // A sender whose own clock is right must not be refused as too old.
    assert_eq!(add(&store.open(), "default", 2, Some(START)).profiles.len(), 1);
    let refusal = store.open().profiles.expire().unwrap_err().to_string();
    assert!(refusal.contains("of 365 days") && refusal.contains("2 profiles"), "{refusal}");
    store.rebuild(false).unwrap();
    assert_eq!(store.open().deletions.expire(false).unwrap().profiles, 2);
    assert_eq!(sums(&store.open(), "default"), [2, 1]);

    store.open().deletions.expire(true).unwrap();
    assert_eq!((sums(&store.open(), "default"), store.segments()), (vec![], vec![]));
    assert!(!store.folder.path().join("archive/manifests").exists());
    store.open().profiles.expire().unwrap();
}

#[test]
fn the_names_of_functions_go_with_their_last_profile() {
    let store = Store::new();
    let add = |body: &'static str| {
        let upload = Upload { kind: UploadKind::File, body: body.into(), overrides: Default::default() };
        store
            .open()
            .ingest
            .upload("default", vec![upload], Retention { requested: None, default: 10 })
            .unwrap();
    };
    let is_in_index = |name: &str| {
        String::from_utf8_lossy(&std::fs::read(store.folder.path().join("profiles.sqlite")).unwrap())
            .contains(name)
    };
    add("work;generated_1 1");
    store.wait(6 * DAY);
    add("work;generated_2 2");
    assert!(is_in_index("generated_1"));
    store.wait(6 * DAY);
    add("work 3");
    assert_eq!(["generated_1", "generated_2"].map(is_in_index), [false, true]);
}

/// While the index fails, a retry cannot be told from a new profile, and so is archived again.
#[test]
fn deleting_finds_the_copies_that_were_archived_while_the_index_failed() {
    let store = Store::new();
    let id = add(&store.open(), "default", 1, None).profiles.remove(0).id;
    let index = store.folder.path().join("profiles.sqlite");
    let whole = std::fs::read(&index).unwrap();
    std::fs::write(&index, "damaged ".repeat(100)).unwrap();
    let service = store.open();
    assert!([1, 2].iter().all(|count| add(&service, "default", *count, None).index_lags));
    assert!(service.profiles.lag_seconds().is_some());
    drop(service);

    std::fs::write(&index, whole).unwrap();
    let service = store.open();
    assert_eq!((sums(&service, "default"), service.profiles.lag_seconds()), (vec![2, 1], None));
    assert_eq!(store.verify().unwrap().records, 3);
    let project = service.projects.get("default").unwrap();
    service
        .deletions
        .delete_profiles(&project, &ProfileSelection { ids: vec![id], ..Default::default() }, None, true)
        .unwrap();
    assert_eq!((sums(&service, "default"), store.verify().unwrap().records), (vec![2], 1));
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
        let at = Some(Timestamp::from_second(store.now()).unwrap());
        let upload =
            Upload { kind: UploadKind::File, body, overrides: ProfileOverrides { at, ..Default::default() } };
        let retention = Retention { requested: None, default: 10 };
        service.ingest.upload("default", vec![upload], retention).unwrap();
        store.wait(DAY);
    }
    let whole = waited(&service);
    drop(service);
    store.wait(7 * DAY);
    store.open().deletions.expire(true).unwrap();
    let kept = waited(&store.open());
    for name in ["profiles.sqlite", "profiles.sqlite-wal", "profiles.sqlite-shm"] {
        let path = store.folder.path().join(name);
        path.exists().then(|| std::fs::remove_file(path).unwrap());
    }
    let remade = waited(&store.open());
    assert!(0 < remade && remade <= kept && kept < whole, "{remade}, {kept}, {whole}");
}

#[test]
fn a_jump_is_remembered_although_nothing_expires_at_once() {
    let store = Store::new();
    add(&store.open(), "default", 1, None);
    for days in [9, 3, 7, 7] {
        store.wait(days * DAY);
        let outcome = store.open().profiles.expire().map_err(|refusal| refusal.to_string());
        assert_eq!(outcome.is_err_and(|refusal| refusal.contains("of 9 days")), days != 9);
        assert_eq!(sums(&store.open(), "default"), [1]);
    }
    store.open().deletions.expire(true).unwrap();
    assert!(store.segments().is_empty());
}

#[test]
fn a_wrong_clock_that_was_confirmed_excuses_no_later_loss() {
    let store = Store::new();
    add(&store.open(), "default", 1, None);
    store.wait(365 * DAY);
    store.open().deletions.expire(true).unwrap();
    store.wait(-365 * DAY);
    add(&store.open(), "default", 2, None);
    assert!(store.verify().unwrap().damage.is_empty());
    std::fs::remove_file(&store.segments()[0]).unwrap();
    assert!(store.verify().unwrap().damage[0].cost.contains("it costs 1 profile"));
    let failure = store.open().profiles.open().err().unwrap().to_string();
    assert!(failure.contains("it is missing"), "{failure}");
}
