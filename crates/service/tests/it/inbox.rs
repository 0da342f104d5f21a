//! Only the update step looks for changes: no question appends an event.

use jiff::{SignedDuration, Timestamp};
use perftrail_bench::Metadata;
use perftrail_model::{
    ChangeFilter, ChangeKind, ExplainQuery, NewLog, NewRun, ProfileFilter, RunContext, Side,
};
use perftrail_service::{Service, Storage, UpdateScope};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const COMMITS: i64 = 12;

/// One run an hour until now. The benchmark gets half again as slow halfway through.
fn save_history(service: &Service, is_backfill: bool) {
    for number in 0..COMMITS {
        let metadata = Metadata {
            repository: Some("shop".to_owned()),
            branch: Some("main".to_owned()),
            commit: Some(format!("c{number}")),
            commit_time: Some(Timestamp::now() - SignedDuration::from_hours(COMMITS - number)),
            goos: Some("linux".to_owned()),
            goarch: Some("amd64".to_owned()),
            machine_type: Some("small".to_owned()),
            ..Metadata::default()
        };
        let level = if number < COMMITS / 2 { 1000 } else { 1500 };
        let raw = format!("BenchmarkParse 100 {} ns/op\n", level + number % 3).into();
        let logs = vec![NewLog { side: Side::Experiment, name: "new.txt".to_owned(), raw }];
        let context = RunContext { is_backfill, ..RunContext::default() };
        service.recorder.save("default", NewRun { metadata, context, logs }).unwrap();
    }
}

fn count_events(folder: &TempDir) -> usize {
    folder.path().join("archive/events").read_dir().unwrap().count()
}

#[test]
fn after_a_backfill_the_inbox_waits_for_its_update() {
    let folder = TempDir::new().unwrap();
    let runtime = Runtime::new().unwrap();
    let service = Service::open(Storage::embedded(folder.path()), runtime.handle().clone()).unwrap();
    let project = service.projects.get("default").unwrap();
    save_history(&service, true);
    let saved = count_events(&folder);

    assert!(service.inbox.list(&project, &ChangeFilter::every_state()).unwrap().is_empty());
    assert!(service.deliveries.unannounced_changes().unwrap().pending.is_empty());
    let first_change = ExplainQuery { change: Some(1), ..ExplainQuery::default() };
    assert!(service.explainer.explain(&project, &first_change, &ProfileFilter::default(), None).is_err());
    assert_eq!(count_events(&folder), saved);

    // The second update finds nothing new.
    for _ in 0..2 {
        service.inbox_updater.update(&project, UpdateScope::Everything).unwrap();
        assert_eq!(count_events(&folder), saved + 1);
    }
    let change = service.inbox.get(&project, 1).unwrap();
    assert_eq!(
        (change.kind, change.commit.as_deref(), change.is_news),
        (ChangeKind::Regression, Some("c6"), false)
    );
}

#[test]
fn a_save_updates_the_inbox_itself() {
    let folder = TempDir::new().unwrap();
    let runtime = Runtime::new().unwrap();
    let service = Service::open(Storage::embedded(folder.path()), runtime.handle().clone()).unwrap();
    save_history(&service, false);
    let pending = service.deliveries.unannounced_changes().unwrap().pending;
    let commits: Vec<_> = pending.iter().map(|(_, change)| change.commit.as_deref()).collect();
    assert_eq!(commits, [Some("c6")]);
}
