//! Histories that are longer than what a save, or the start of a process, reads of them.

use jiff::Timestamp;
use perftrail_bench::{Commit, Comparison, Lineage, Metadata};
use perftrail_model::{ChangeFilter, HistoryQuery, NewLog, NewRun, RunContext, Side};
use perftrail_service::{Service, UpdateScope};

use crate::store::{START, Store};

const COMMITS: i64 = 150;
/// The first commit that is half again as slow.
const OLD_SLOWDOWN: i64 = 30;

/// Commit `number` of a branch comes an hour after the one before, and is compared with `parent`.
fn run(branch: &str, number: i64, parent: i64, level: i64) -> NewRun {
    let (commit, parent) = (format!("{branch}{number}"), format!("main{parent}"));
    let metadata = Metadata {
        repository: Some("shop".to_owned()),
        branch: Some(branch.to_owned()),
        commit: Some(commit.clone()),
        baseline_commit: Some(parent.clone()),
        commit_time: Timestamp::from_second(START + (number - COMMITS - 20) * 3600).ok(),
        goos: Some("linux".to_owned()),
        goarch: Some("amd64".to_owned()),
        machine_type: Some("small".to_owned()),
        ..Metadata::default()
    };
    let log = |side| {
        let raw = format!("BenchmarkParse 100 {} ns/op\n", level + number * 7 % 5).into();
        NewLog { side, name: "log.txt".to_owned(), raw }
    };
    let lineage = Lineage {
        hash: Some(commit.clone()),
        branch_tip: Some(commit.clone()),
        commits: vec![Commit { parents: vec![parent], ..Commit::bare(&commit) }],
        ..Lineage::default()
    };
    let history_branch = (branch != "main").then(|| "main".to_owned());
    let context = RunContext { lineage, history_branch, ..RunContext::default() };
    NewRun { metadata, context, logs: vec![log(Side::Baseline), log(Side::Experiment)] }
}

fn save(service: &Service, run: NewRun) -> Comparison {
    service.recorder.save("default", run).unwrap().value
}

fn backfilled() -> (Store, Service) {
    let store = Store::new();
    let service = store.open();
    for number in 0..COMMITS {
        let mut old = run("main", number, number - 1, if number < OLD_SLOWDOWN { 1000 } else { 1500 });
        old.context.is_backfill = true;
        save(&service, old);
    }
    (store, service)
}

/// The id and the commit of each change, and whether it is announced.
fn inbox(service: &Service) -> Vec<(u64, String, bool)> {
    let project = service.projects.get("default").unwrap();
    let changes = service.inbox.list(&project, &ChangeFilter::every_state()).unwrap();
    let mut listed: Vec<_> = changes.into_iter().map(|it| (it.id, it.commit.unwrap(), it.is_news)).collect();
    listed.sort();
    listed
}

#[test]
fn a_save_examines_the_whole_history_only_when_its_latest_points_show_something_new() {
    let (store, service) = backfilled();
    let project = service.projects.get("default").unwrap();
    let is_examined_after = |number: i64, level: i64| {
        save(&service, run("main", number, number - 1, level));
        service.history.stream(&project, None).unwrap().unwrap().is_examined
    };
    assert!(!is_examined_after(COMMITS, 1500));
    assert_eq!(inbox(&service), [(1, "main30".to_owned(), false)]);

    let examinations = (COMMITS + 1..COMMITS + 13).filter(|&number| is_examined_after(number, 2000)).count();
    assert_eq!(examinations, 1);
    let expected = [(1, "main30".to_owned(), false), (2, "main151".to_owned(), true)];
    assert_eq!(inbox(&service), expected);

    service.inbox_updater.update(&project, UpdateScope::Upkeep).unwrap();
    assert!(service.history.stream(&project, None).unwrap().unwrap().is_examined);
    drop(service);
    store.rebuild(false).unwrap();
    let rebuilt = store.open();
    rebuilt.inbox_updater.update(&project, UpdateScope::Benchmarks).unwrap();
    assert_eq!(inbox(&rebuilt), expected);
}

#[test]
fn a_branch_from_an_old_commit_is_set_beside_the_history_before_that_commit() {
    let (_store, service) = backfilled();
    for (branch, fork, nanoseconds) in [("old", OLD_SLOWDOWN - 1, 1000.0), ("new", COMMITS - 1, 1500.0)] {
        let comparison = save(&service, run(branch, COMMITS, fork, 1200));
        let past = &comparison.results[0].history.as_ref().unwrap().values;
        assert_eq!(past.len(), 20);
        assert!(past.iter().all(|seconds| (seconds * 1e9 - nanoseconds).abs() < 5.0), "{branch}: {past:?}");
    }
}

#[test]
fn the_loss_of_an_old_event_shows_within_a_few_saves_and_that_of_a_late_one_at_once() {
    let (store, service) = backfilled();
    drop(service);
    let event = |number: u64| store.folder.path().join(format!("archive/events/{number:012}.json"));
    let mut commits = COMMITS..;
    for (number, most_saves) in [(140, 0), (1, 4), (50, 4), (51, 4), (101, 4)] {
        let bytes = std::fs::read(event(number)).unwrap();
        let service = store.open();
        std::fs::remove_file(event(number)).unwrap();
        assert!(service.check_events().is_err());

        let refusal = (0..=most_saves).find_map(|_| match store.try_open() {
            Ok(service) => {
                let commit = commits.next().unwrap();
                save(&service, run("main", commit, commit - 1, 1500));
                None
            }
            Err(error) => Some(error.to_string()),
        });
        assert!(refusal.unwrap().contains(&format!("{number:012}.json is damaged")));
        std::fs::write(event(number), bytes).unwrap();
    }
}

#[test]
fn a_commit_whose_clock_is_years_behind_is_set_beside_its_ancestors() {
    let (_store, service) = backfilled();
    let mut misdated = run("main", COMMITS, COMMITS - 1, 1500);
    misdated.metadata.commit_time = Timestamp::from_second(1_000_000_000).ok();
    let comparison = save(&service, misdated);
    let past = &comparison.results[0].history.as_ref().unwrap().values;
    assert!(past.len() == 20 && past.iter().all(|seconds| (seconds * 1e9 - 1500.0).abs() < 5.0), "{past:?}");
}

#[test]
fn a_history_is_the_same_after_a_rebuild_has_given_its_points_other_ids() {
    let store = Store::new();
    let service = store.open();
    for number in 0..3 {
        for project in ["other", "default"] {
            service.recorder.save(project, run("main", number, number - 1, 1000 * (number + 1))).unwrap();
        }
    }
    service.deletions.delete_project(&service.projects.get("other").unwrap(), None, true).unwrap();
    let project = service.projects.get("default").unwrap();
    let medians = || {
        let query = HistoryQuery { name: "Parse".to_owned(), ..HistoryQuery::default() };
        let series = service.history.series(&project, &query).unwrap();
        Vec::from_iter(series[0].points.iter().map(|point| point.value.unwrap().median))
    };
    let before = medians();
    store.rebuild(false).unwrap();
    assert_eq!((before.len(), medians()), (3, before));
}

#[test]
fn a_branch_that_is_amended_again_and_again_keeps_the_history_that_it_inherits() {
    let (_store, service) = backfilled();
    for amendment in 0..50 {
        let comparison = save(&service, run("topic", COMMITS + amendment, COMMITS - 1, 1500));
        assert_eq!(comparison.results[0].history.as_ref().unwrap().values.len(), 20, "{amendment}");
    }
}

#[test]
fn a_change_that_waits_for_its_examination_is_announced_even_after_a_backfill_or_a_retraction() {
    for retracts in [false, true] {
        let (_store, service) = backfilled();
        let project = service.projects.get("default").unwrap();
        let backfill = |number: i64, policy: Option<&str>| {
            let mut old = run("main", number, number - 1, 1500);
            old.context = RunContext { is_backfill: true, policy: policy.map(str::to_owned), ..old.context };
            save(&service, old);
        };
        backfill(COMMITS, Some("[[rule]]\nname = \"Parse\"\nthreshold = 90\n"));
        // Without that rule the old slowdown counts, which the latest points do not show.
        save(&service, run("main", COMMITS + 1, COMMITS, 1500));
        assert_eq!(inbox(&service), []);

        if retracts {
            service.recorder.retract(&project, 100, None, None).unwrap();
        } else {
            backfill(COMMITS + 2, None);
        }
        service.inbox_updater.update(&project, UpdateScope::Benchmarks).unwrap();
        assert_eq!(inbox(&service), [(1, "main30".to_owned(), true)]);
    }
}

#[test]
fn a_project_is_not_deleted_while_any_event_is_lost() {
    let (store, service) = backfilled();
    service.recorder.save("other", run("main", 0, -1, 1000)).unwrap();
    let other = service.projects.get("other").unwrap();
    let event = store.folder.path().join("archive/events/000000000007.json");
    let bytes = std::fs::read(&event).unwrap();
    std::fs::remove_file(&event).unwrap();
    let refusal = service.deletions.delete_project(&other, None, true).unwrap_err();
    assert!(refusal.to_string().contains("000000000007.json is damaged"), "{refusal}");

    std::fs::write(event, bytes).unwrap();
    service.check_events().unwrap();
    assert_eq!(service.projects.get("other").unwrap().id, other.id);
}
