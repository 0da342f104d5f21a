//! The inbox from made-up points and decisions, without a store.

use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use perftrail_bench::{Better, Policy, SeriesKey};
use perftrail_model::{
    Activity, Anchor, Cause, Change, ChangeKind, ChangeState, Level, LevelMatrix, Point, ProductionStep,
    ProfileFilter, Release, RunContext, Seen, Sums, Timeline, Trend,
};
use perftrail_profile::{Function, SampleType, TreeFunction};

use super::known_steps::{distinct_steps, news_in};
use super::production::{ScopeHistory, Watched};
use super::{EarlierDecisions, assign_ids, find_changes, group_by_cause, quiet_from};

const ABSENT: f32 = f32::NAN;
const FAILED: f32 = f32::INFINITY;

/// One point a day, at the commits `c0`, `c1` and so on.
struct History {
    timeline: Timeline,
    levels: LevelMatrix,
}

impl History {
    /// Each series is a name, and levels that each hold for a number of points.
    fn of(series: &[(&str, &[(f32, usize)])]) -> Self {
        let points = series[0].1.iter().map(|(_, points)| points).sum();
        let key = |name: &str| SeriesKey { pkg: "shop".into(), name: name.into(), unit: "sec/op".into() };
        let keys: IndexMap<_, _> = series.iter().map(|(name, _)| (key(name), Better::Lower)).collect();
        let mut levels = LevelMatrix::new(keys, points);
        for (column, (_, stretches)) in series.iter().enumerate() {
            let values = stretches.iter().flat_map(|&(value, points)| std::iter::repeat_n(value, points));
            for (position, value) in values.enumerate() {
                levels.replace(
                    position,
                    column,
                    Level { value: value * jitter(position + column), ..Level::ABSENT },
                );
            }
        }
        Self {
            timeline: Timeline { points: (0..points).map(point).collect(), ..Timeline::default() },
            levels,
        }
    }

    fn with_policy(mut self, text: &str) -> Self {
        self.timeline.policy = Policy::parse(text).unwrap();
        self
    }

    fn changes(&self) -> Vec<Change> {
        find_changes(&self.timeline, &self.levels)
    }

    fn anchors(&self, earlier: &[Anchor], announces: bool) -> Vec<Anchor> {
        let last_id = earlier.iter().map(|anchor| anchor.id).max().unwrap_or(0);
        let earlier = EarlierDecisions { anchors: earlier, seen: &HashMap::new(), last_id, announces };
        assign_ids(self.changes(), &self.timeline, &earlier).into_iter().map(|(_, anchor)| anchor).collect()
    }

    /// The inbox for `found`, after each change that `decided` shows has been dismissed.
    fn after_dismissing(&self, decided: &Self, found: Vec<Change>) -> Vec<String> {
        let anchors = decided.anchors(&[], true);
        let seen = anchors
            .iter()
            .zip(decided.changes())
            .map(|(anchor, change)| (anchor.id, Seen::of(&change)))
            .collect();
        let earlier = EarlierDecisions {
            anchors: &anchors,
            seen: &seen,
            last_id: anchors.len() as u64,
            announces: true,
        };
        let line = |(change, _): (Change, Anchor)| {
            let follows = change.follows.map(|id| format!(" after {id}")).unwrap_or_default();
            format!("{}{follows} {}", change.id, lines(std::slice::from_ref(&change))[0])
        };
        assign_ids(found, &self.timeline, &earlier).into_iter().map(line).collect()
    }
}

/// A factor within 0.3% of 1.
fn jitter(index: usize) -> f32 {
    [1.0, 1.003, 0.998, 1.001, 0.997][index % 5]
}

fn day(number: usize) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number as i64)
}

fn point(position: usize) -> Point {
    Point {
        id: 0,
        stream_id: 0,
        commit: format!("c{position}"),
        commit_time: day(position),
        baseline_commit: None,
        run_ids: Vec::new(),
        run_time: day(position),
        context: RunContext::default(),
        scatter: None,
    }
}

/// Each change as a line such as `regression c10: Parse Print`.
fn lines(changes: &[Change]) -> Vec<String> {
    let line = |change: &Change| {
        let names: Vec<_> = change.series.iter().map(|series| &*series.name).collect();
        format!("{} {}: {}", change.kind, change.commit.as_deref().unwrap(), names.join(" "))
    };
    changes.iter().map(line).collect()
}

fn cause(name: &str) -> Option<Cause> {
    let function = TreeFunction {
        fingerprint: String::new(),
        package: "shop".into(),
        name: name.into(),
        file: None,
        line: None,
        in_app: true,
    };
    Some(Cause { function, share: 1.0, ratio: None })
}

#[test]
fn series_that_step_at_one_commit_are_one_change_with_the_worst_first() {
    let changes = History::of(&[
        ("Parse", &[(100.0, 10), (120.0, 10)]),
        ("Print", &[(100.0, 10), (150.0, 10)]),
        ("Sort", &[(100.0, 20)]),
        ("Search", &[(100.0, 15), (70.0, 5)]),
    ])
    .changes();
    assert_eq!(lines(&changes), ["regression c10: Print Parse", "improvement c15: Search"]);
    assert_eq!(changes[0].previous_commit.as_deref(), Some("c9"));
    assert!((changes[0].series[0].ratio.unwrap() - 1.5).abs() < 0.01);
}

#[test]
fn a_return_to_the_old_level_recovers_a_regression_and_is_no_improvement() {
    let changes = History::of(&[("Parse", &[(100.0, 10), (150.0, 10), (100.0, 10)])]).changes();
    assert_eq!(lines(&changes), ["regression c10: Parse"]);
    assert_eq!(changes[0].state(), ChangeState::Recovered);

    let partly = History::of(&[("Parse", &[(100.0, 10), (150.0, 10), (130.0, 10)])]).changes();
    assert_eq!(lines(&partly), ["regression c10: Parse", "improvement c20: Parse"]);
    assert_eq!(partly[0].state(), ChangeState::Open);
    let mostly = History::of(&[("Parse", &[(100.0, 10), (1000.0, 10), (170.0, 10)])]).changes();
    assert_eq!(mostly[0].state(), ChangeState::Open);
}

#[test]
fn failures_and_absences_count_only_while_they_last() {
    let changes = History::of(&[
        ("Fails", &[(100.0, 8), (FAILED, 2)]),
        ("FailedOnce", &[(100.0, 5), (FAILED, 1), (100.0, 4)]),
        ("Gone", &[(100.0, 8), (ABSENT, 2)]),
        ("SkippedOnce", &[(100.0, 9), (ABSENT, 1)]),
        ("OneOff", &[(100.0, 2), (ABSENT, 8)]),
    ])
    .changes();
    assert_eq!(lines(&changes), ["failure c8: Fails", "missing c8: Gone"]);
}

#[test]
fn a_daily_job_is_quiet_four_days_after_its_last_run() {
    assert_eq!(quiet_from(&History::of(&[("Parse", &[(100.0, 10)])]).timeline, true), Some(day(13)));
}

#[test]
fn a_branch_that_is_meant_to_end_is_never_quiet() {
    let timeline = |points| History::of(&[("Parse", &[(100.0, points)])]).timeline;
    assert_eq!(quiet_from(&timeline(9), false), None);
    let mut lasting = timeline(10);
    assert_eq!(quiet_from(&lasting, false), Some(day(13)));
    lasting.points[9].context.lineage.is_pull_request = true;
    assert_eq!(quiet_from(&lasting, true), None);
}

#[test]
fn the_policy_mutes_sets_thresholds_and_names_owners() {
    let step: &[_] = &[(100.0, 10), (120.0, 10)];
    let policy = "[[rule]]\nname = 'Muted'\nmute = 'flaky'\n\
                  [[rule]]\nname = 'Tolerant'\nthreshold = 25\n\
                  [[rule]]\nname = 'Owned'\nowners = ['@parser']\n";
    let changes =
        History::of(&[("Muted", step), ("Tolerant", step), ("Owned", step)]).with_policy(policy).changes();
    assert_eq!(lines(&changes), ["regression c10: Owned"]);
    assert_eq!(changes[0].owners, ["@parser".to_owned()].into());
}

#[test]
fn a_branch_does_not_repeat_the_changes_that_it_inherits() {
    let mut history = History::of(&[("Parse", &[(100.0, 10), (150.0, 10), (200.0, 10)])]);
    history.timeline.inherited = 15;
    assert_eq!(lines(&history.changes()), ["regression c20: Parse"]);
}

#[test]
fn the_machine_is_suspected_only_when_nearly_all_timings_move() {
    let names: Vec<_> = (0..20).map(|number| format!("B{number}")).collect();
    let suspects_machine = |moved: usize| {
        let levels = |index: usize| -> &[_] {
            if index < moved { &[(100.0, 10), (120.0, 10)] } else { &[(100.0, 20)] }
        };
        let series: Vec<_> =
            names.iter().enumerate().map(|(index, name)| (name.as_str(), levels(index))).collect();
        History::of(&series).changes()[0].machine_may_be_the_cause
    };
    assert!(suspects_machine(16));
    assert!(!suspects_machine(15));
}

#[test]
fn a_change_keeps_its_id_while_it_stays_near() {
    let stepping_at =
        |position: usize| History::of(&[("Parse", &[(100.0, position), (150.0, 30 - position)])]);
    let first = stepping_at(10).anchors(&[], true);
    assert_eq!((first[0].id, first[0].is_news), (1, true));
    assert_eq!(stepping_at(10).anchors(&first, false), first);

    let moved = stepping_at(15).anchors(&first, false);
    assert_eq!((moved[0].id, moved[0].commit.as_str(), moved[0].is_news), (1, "c15", true));

    let far = stepping_at(16).anchors(&first, false);
    assert_eq!((far[0].id, far[0].is_news), (2, false));
}

#[test]
fn a_decision_is_not_passed_to_another_series_or_kind() {
    let first = History::of(&[("Parse", &[(100.0, 10), (150.0, 10)])]).anchors(&[], true);
    let other_series = History::of(&[("Print", &[(100.0, 11), (150.0, 9)])]).anchors(&first, true);
    assert_eq!(other_series[0].id, 2);
    let other_kind = History::of(&[("Parse", &[(100.0, 10), (50.0, 10)])]).anchors(&first, true);
    assert_eq!((other_kind[0].id, other_kind[0].kind), (2, ChangeKind::Improvement));
}

#[test]
fn causes_split_a_commit_and_join_only_what_may_be_at_one() {
    let history = History::of(&[
        ("Parse", &[(100.0, 10), (150.0, 10)]),
        ("Print", &[(100.0, 10), (140.0, 10)]),
        ("Load", &[(100.0, 11), (130.0, 9)]),
    ]);
    let mut changes = history.changes();
    assert_eq!(lines(&changes), ["regression c10: Parse Print", "regression c11: Load"]);
    changes[0].series[0].cause = cause("scan");
    changes[0].series[1].cause = cause("format");
    changes[1].series[0].cause = cause("scan");
    let apart = group_by_cause(changes.clone(), &history.timeline.policy);
    assert_eq!(lines(&apart), ["regression c10: Parse", "regression c10: Print", "regression c11: Load"]);

    changes[1].span = 9..=11;
    let grouped = group_by_cause(changes, &history.timeline.policy);
    assert_eq!(lines(&grouped), ["regression c10: Parse Load", "regression c10: Print"]);
}

#[test]
fn a_decision_covers_its_series_at_their_size_and_nothing_else() {
    let (small, flat): (&[_], &[_]) = (&[(100.0, 10), (110.0, 10)], &[(100.0, 20)]);
    let decided = History::of(&[("Parse", small), ("Print", flat)]);
    let inbox = |parse, print| {
        let now = History::of(&[("Parse", parse), ("Print", print)]);
        now.after_dismissing(&decided, now.changes())
    };
    let dismissed = "1 regression c10: Parse";
    assert_eq!(inbox(&[(100.0, 10), (115.0, 10)], flat), [dismissed]);
    assert_eq!(inbox(&[(100.0, 12), (110.0, 8)], flat), ["1 regression c12: Parse"]);
    assert_eq!(inbox(small, small), [dismissed, "2 after 1 regression c10: Print"]);
    assert_eq!(inbox(small, &[(100.0, 11), (301.0, 9)]), [dismissed, "2 regression c11: Print"]);
    assert_eq!(inbox(&[(100.0, 10), (301.0, 10)], flat), [dismissed, "2 after 1 regression c10: Parse"]);
    assert_eq!(inbox(&[(100.0, 10), (110.0, 3), (121.0, 7)], flat), [dismissed, "2 regression c13: Parse"]);
}

#[test]
fn causes_that_become_known_do_not_split_a_decided_change() {
    let step: &[_] = &[(100.0, 10), (150.0, 10)];
    let history = History::of(&[("Parse", step), ("Print", &[(100.0, 10), (140.0, 10)])]);
    let mut changes = history.changes();
    changes[0].series[0].cause = cause("scan");
    changes[0].series[1].cause = cause("format");
    let split = group_by_cause(changes, &history.timeline.policy);
    assert_eq!(split.len(), 2);
    assert_eq!(history.after_dismissing(&history, split), ["1 regression c10: Parse Print"]);
}

#[test]
fn a_drift_stays_in_the_inbox_after_it_ends_until_it_is_undone() {
    let ramp = (0..30).map(|index| (100.0 + index as f32, 1));
    let drifting: Vec<_> = [(100.0, 20)].into_iter().chain(ramp).chain([(129.0, 20)]).collect();
    let changes = History::of(&[("Parse", &drifting)]).changes();
    let [drift] = &changes[..] else { panic!("{changes:?}") };
    assert_eq!((drift.kind, drift.state()), (ChangeKind::Drift, ChangeState::Open));
    assert!(drift.span.start().abs_diff(20) <= 2 && drift.span.end().abs_diff(49) <= 2, "{:?}", drift.span);

    let undone = History::of(&[("Parse", &[&drifting[..], &[(100.0, 10)]].concat())]).changes();
    assert!(matches!(&undone[..], [drift] if drift.state() == ChangeState::Recovered), "{undone:?}");
}

#[test]
fn a_series_that_drifts_twice_in_one_change_is_listed_once() {
    let ramp = |from: f32, points: usize| (0..points).map(move |index| (from + index as f32, 1));
    let twice: Vec<_> = ramp(100.0, 20).chain([(120.0, 20)]).chain(ramp(120.0, 20)).collect();
    let history = History::of(&[("Parse", &twice), ("Print", &ramp(100.0, 60).collect::<Vec<_>>())]);
    let changes = history.changes();
    assert_eq!(lines(&changes), ["drift c0: Print Parse"]);
    assert!((changes[0].series[1].ratio.unwrap() - 1.39).abs() < 0.05, "{changes:?}");
    assert_eq!(history.after_dismissing(&history, changes), ["1 drift c0: Print Parse"]);
}

/// Ten profiles in each of 40 hours, in which a function's time per profile changes halfway.
fn hourly_trend(before: f32, after: f32) -> Trend {
    let sums = |hour: usize| {
        let charged = (1e7 * jitter(hour) * if hour < 20 { before } else { after }) as i64;
        (3600 * hour as i64, Sums { charged, total: charged, profiles: 10 })
    };
    (0..40).map(sums).collect()
}

fn hourly<'a>(filter: &'a ProfileFilter, sample_type: &'a SampleType) -> Watched<'a> {
    let activity = (0..40).map(|hour| (3600 * hour, Activity { profiles: 10, seconds: 0.0 })).collect();
    Watched { filter, sample_type, interval_seconds: 3600, activity }
}

fn checkout() -> ProfileFilter {
    ProfileFilter { transaction: Some("checkout".to_owned()), ..ProfileFilter::default() }
}

fn two_functions() -> [Function; 2] {
    ["scan", "format"].map(|name| Function { package: "shop".into(), name: name.into() })
}

#[test]
fn a_rise_in_production_is_put_down_to_its_release_and_is_news_once() {
    let release = |name: &str, second| {
        let first = Timestamp::from_second(second).unwrap();
        Release { name: Some(name.to_owned()), first, last: first, profiles: 200 }
    };
    let releases = [release("1.0", 0), release("1.1", 20 * 3600 + 500)];
    let trends = [hourly_trend(1.0, 1.5), hourly_trend(1.0, 1.05)];
    let steps = distinct_steps(
        ScopeHistory::new(hourly(&checkout(), &SampleType::wall()), &two_functions(), &trends)
            .rises(&releases),
    );
    let [step] = &steps[..] else { panic!("{steps:?}") };
    assert_eq!((&*step.function.name, step.time), ("scan", releases[1].first));
    assert_eq!((step.previous_release.as_deref(), step.release.as_deref()), (Some("1.0"), Some("1.1")));

    let (id, mut step) = news_in(step, &[], 7).unwrap();
    assert_eq!(id, 8);
    let known = [Change { id, ..Change::in_production(step.clone()) }];
    assert!(news_in(&step, &known, 8).is_none());
    let much_larger = ProductionStep { ratio: 4.0, ..step.clone() };
    assert!(news_in(&much_larger, &known, 8).is_none());
    let mut dismissed = known.clone();
    dismissed[0].triage.state = ChangeState::Dismissed;
    assert!(news_in(&step, &dismissed, 8).is_none());
    assert!(matches!(news_in(&much_larger, &dismissed, 8), Some((9, _))));
    step.recovered = true;
    assert!(matches!(news_in(&step, &known, 9), Some((8, recovered)) if recovered.recovered));
}

#[test]
fn time_that_only_moved_between_functions_needs_a_slower_caller() {
    let (scope, wall) = (checkout(), SampleType::wall());
    let functions = two_functions();
    let history = ScopeHistory::new(
        hourly(&scope, &wall),
        &functions,
        &[hourly_trend(1.0, 2.0), hourly_trend(2.0, 1.0)],
    );
    let rises = history.rises(&[]);
    assert!(rises.len() == 1 && rises[0].may_have_moved);
    assert!(!history.caller_confirms(&rises[0], &hourly_trend(3.0, 3.0)));
    assert!(history.caller_confirms(&rises[0], &hourly_trend(3.0, 4.0)));
}

#[test]
fn a_function_that_stays_as_it_was_while_the_others_get_faster_has_not_risen() {
    let (service, wall) = (ProfileFilter::default(), SampleType::wall());
    let functions =
        ["sign", "a", "b", "c"].map(|name| Function { package: "shop".into(), name: name.into() });
    let rises_if = |after: f32| {
        let trends = [after, 0.4, 0.4, 0.4].map(|after| hourly_trend(1.0, after));
        ScopeHistory::new(hourly(&service, &wall), &functions, &trends).rises(&[]).len()
    };
    assert_eq!([rises_if(1.0), rises_if(1.5)], [0, 1]);
}
