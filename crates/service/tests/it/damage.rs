//! Seeded cases of damage between writes, kills and jumps of the clock. `TEST_CASES` sets their number, and
//! `TEST_FIRST_CASE` the first seed.
//!
//! After every step, each answer must be right or an error that names the damage, and no door may be open. Each
//! case damages two of three things: the data, the objects that vouch for it, and the indexes. With all three
//! gone, nothing would be left to tell that the data ever existed.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use perftrail_bench::Metadata;
use perftrail_model::{
    ExampleQuery, ExportFormat, HistoryQuery, NewLog, NewProject, NewRun, NewToken, ProfileFilter,
    ProfileSelection, ProfileWindow, Project, RunFilter, Scope, Side,
};
use perftrail_service::{Identity, Service, ServiceError};

use crate::store::{DAY, RETENTION_DAYS, START, Store, try_add};

const YEAR: i64 = 365 * DAY;

/// The bytes of each file in the data folder.
type Files = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Data,
    Witness,
    Index,
}

/// Whether something that was written has to be in the answers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Present,
    Absent,
    /// The write failed, or the thing has expired or was given up.
    Either,
}

/// What the store has acknowledged. Runs and profiles are keyed by their project and their number.
#[derive(Clone, Default)]
struct Model {
    runs: BTreeMap<(&'static str, u32), State>,
    profiles: BTreeMap<(&'static str, u32), State>,
    expiry_days: BTreeMap<u32, i64>,
    /// By secret: its project, its id, and whether it works.
    tokens: BTreeMap<String, (&'static str, u64, State)>,
    is_closed: bool,
}

/// How the cases have ended.
#[derive(Debug, Default)]
struct Tally {
    always_right: u32,
    named_the_damage: u32,
    /// A value inside an index was changed, which SQLite cannot notice and `verify` has to.
    found_by_verify: u32,
}

struct Case {
    store: Store,
    random: Rng,
    model: Model,
    targets: [Target; 2],
    backups: Vec<(Files, Model)>,
    next_number: u32,
    has_damaged_archive: bool,
    has_changed_values: bool,
    has_failed: bool,
    story: Vec<String>,
}

#[test]
fn damage_never_gives_a_wrong_answer_or_an_open_door() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let first = setting("TEST_FIRST_CASE", 0);
    let mut tally = Tally::default();
    for seed in first..first + setting("TEST_CASES", 24) {
        let mut case = Case::new(seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| case.run(&mut tally)));
        assert!(outcome.is_ok(), "case {seed}:\n{}", case.story.join("\n"));
    }
    println!("{tally:?}");
    assert!(tally.always_right > 0 && tally.named_the_damage > 0 || first > 0, "{tally:?}");
}

impl Case {
    fn new(seed: u64) -> Self {
        use Target::{Data, Index, Witness};
        Self {
            store: Store::new(),
            random: Rng::with_seed(seed),
            model: Model::default(),
            targets: [[Data, Index], [Data, Witness], [Data, Index], [Witness, Index]][seed as usize % 4],
            backups: Vec::new(),
            next_number: 1,
            has_damaged_archive: false,
            has_changed_values: false,
            has_failed: false,
            story: Vec::new(),
        }
    }

    fn run(&mut self, tally: &mut Tally) {
        let shop = NewProject { name: "shop".to_owned(), ..NewProject::default() };
        self.store.open().projects.create(&shop).unwrap();
        let quiet_steps = self.random.u32(3..9);
        let mut is_wrong = false;
        for step in 0..quiet_steps + 7 {
            self.backups.push((self.files(), self.model.clone()));
            match self.random.u8(..10) {
                _ if step == quiet_steps => self.damage(),
                0..3 if step > quiet_steps => self.damage(),
                3 => self.jump(),
                4 => self.kill(),
                _ => self.write(),
            }
            if step >= quiet_steps
                && let Err(difference) = self.check()
            {
                assert!(self.has_changed_values, "{difference}");
                is_wrong = true;
                break;
            }
        }
        let found = self.store.verify().map_or(usize::MAX, |verified| verified.damage.len());
        self.story.push(format!("verify finds {found}"));
        assert!(found > 0 || !is_wrong, "verify misses a wrong answer");
        *match (is_wrong, self.has_failed) {
            (true, _) => &mut tally.found_by_verify,
            (false, true) => &mut tally.named_the_damage,
            (false, false) => &mut tally.always_right,
        } += 1;
        self.recover();
    }

    /// The archive alone loses nothing. With `--skip-damaged`, anything may be lost, but nothing comes of nothing.
    fn recover(&mut self) {
        if self.store.try_open().is_err_and(|error| error.needs_upgrade()) {
            return;
        }
        let rebuilt = self.store.rebuild(self.has_damaged_archive).unwrap();
        self.story.push(format!("{rebuilt:?}"));
        assert!(rebuilt.damage.is_empty());
        if self.has_damaged_archive {
            self.model
                .runs
                .values_mut()
                .chain(self.model.profiles.values_mut())
                .for_each(|it| *it = State::Either);
            for (.., state) in self.model.tokens.values_mut().filter(|(.., state)| *state == State::Present) {
                *state = State::Either;
            }
        }
        self.has_failed = false;
        self.write();
        self.check().unwrap();
        assert!(!self.has_failed || self.has_damaged_archive, "it still fails");
        let damage = self.store.verify().unwrap().damage;
        assert!(damage.is_empty(), "{damage:?}");
    }

    fn write(&mut self) {
        let seed = self.random.u64(..);
        self.write_as(seed);
    }

    /// The same seed and number make the same write.
    fn write_as(&mut self, seed: u64) {
        let mut random = Rng::with_seed(seed);
        let number = self.next_number;
        self.next_number += 1;
        let project = ["default", "shop"][random.usize(..2)];
        let Some(service) = self.named(self.store.try_open()) else { return };
        // Once it is deleted, a write would create another project of that name.
        let Ok(own) = service.projects.get(project) else { return };
        let pick = |things: &BTreeMap<(&str, u32), State>, random: &mut Rng| {
            let present =
                things.iter().filter(|((of, _), state)| *of == project && **state == State::Present);
            random.choice(present.map(|((_, number), _)| *number).collect::<Vec<_>>())
        };
        let kind = random.u8(..20);
        self.story.push(format!("write {number} of kind {kind} to {project}"));
        match kind {
            0..5 => {
                let state = self.after(service.recorder.save(project, run(number)), State::Present);
                self.model.runs.insert((project, number), state);
            }
            5..11 => {
                // A second attempt at an old one is among them.
                let number = pick(&self.model.profiles, &mut random).filter(|_| kind == 5).unwrap_or(number);
                let today = self.store.now().div_euclid(DAY);
                self.model.expiry_days.entry(number).or_insert(today + i64::from(RETENTION_DAYS) + 1);
                let state = self.after(try_add(&service, project, number.into(), None), State::Present);
                self.model.profiles.insert((project, number), state);
            }
            11..13 => {
                let Some(number) = pick(&self.model.runs, &mut random) else { return };
                let retract = || {
                    let runs = service.runs.list(&own, &RunFilter::default())?.runs;
                    let run = runs.iter().find(|run| run.metadata.commit == Some(format!("c{number}")));
                    service.recorder.retract(&own, run.map_or(0, |run| run.id), None, None)
                };
                let state = self.after(retract(), State::Absent);
                self.model.runs.insert((project, number), state);
            }
            13..15 => {
                let Some(number) = pick(&self.model.profiles, &mut random) else { return };
                let delete = || {
                    let ids = examples(&service, &own)?.remove(&number).into_iter().collect();
                    service.deletions.delete_profiles(
                        &own,
                        &ProfileSelection { ids, ..Default::default() },
                        None,
                        true,
                    )
                };
                let state = self.after(delete(), State::Absent);
                self.model.profiles.insert((project, number), state);
            }
            15..17 => {
                let new = NewToken { scope: Scope::Read, name: None, note: None, expires: None };
                if let Some((token, secret)) = self.named(service.tokens.create(&own, &new, None)) {
                    self.model.tokens.insert(secret, (project, token.id, State::Present));
                    self.model.is_closed = true;
                }
            }
            17..19 => {
                let of_project = self.model.tokens.iter().filter(|(_, (of, ..))| *of == project);
                let Some((secret, id)) =
                    of_project.min_by_key(|(_, (_, id, _))| id).map(|(it, (_, id, _))| (it.clone(), *id))
                else {
                    return;
                };
                let state = self.after(service.tokens.revoke(&own, id, None), State::Absent);
                self.model.tokens.insert(secret, (project, id, state));
            }
            _ if project == "shop" => {
                let after = self.after(service.deletions.delete_project(&own, None, true), State::Absent);
                let things = self
                    .model
                    .runs
                    .iter_mut()
                    .chain(&mut self.model.profiles)
                    .map(|((of, _), state)| (*of, state));
                let tokens = self.model.tokens.values_mut().map(|(of, _, state)| (*of, state));
                things.chain(tokens).filter(|(of, _)| *of == project).for_each(|(_, state)| *state = after);
            }
            _ => {}
        }
    }

    /// A write that is killed after its object is in the archive, and that its sender repeats.
    fn kill(&mut self) {
        let (before, model, seed) = (self.files(), self.model.clone(), self.random.u64(..));
        self.write_as(seed);
        let not_present = |model: &Model| {
            let tokens = model.tokens.values().map(|(.., state)| state);
            model
                .profiles
                .values()
                .chain(model.runs.values())
                .chain(tokens)
                .filter(|it| **it != State::Present)
                .count()
        };
        let is_repeatable = self.model.tokens.len() == model.tokens.len()
            && not_present(&self.model) == not_present(&model)
            && self.files().iter().all(|(path, bytes)| {
                target_of(path) != Some(Target::Data) || before.get(path).is_none_or(|old| old == bytes)
            });
        let undone = if is_repeatable { &[Target::Index, Target::Witness][..] } else { &[Target::Index] };
        self.story.push(format!("killed before {undone:?}"));
        self.restore(&before, |path| {
            !path.ends_with("retention") && target_of(path).is_some_and(|it| undone.contains(&it))
        });
        if is_repeatable {
            self.next_number -= 1;
            self.model = model;
            self.write_as(seed);
        }
    }

    /// Days pass, or the clock is wrong by a year for one write and one reading.
    fn jump(&mut self) {
        let seconds = [2 * DAY, 7 * DAY, YEAR, -YEAR][self.random.usize(..4)];
        self.story.push(format!("the clock moves by {} days", seconds / DAY));
        self.store.wait(seconds);
        if seconds.abs() == YEAR {
            self.write();
            let true_time = self.store.now() - seconds;
            let outcome = self.compare(true_time);
            assert!(outcome.is_ok() || self.has_changed_values, "{outcome:?}");
            self.store.wait(-seconds);
        }
    }

    fn damage(&mut self) {
        let target = self.targets[self.random.usize(..2)];
        let (backup, model) = self.backups[self.random.usize(..self.backups.len())].clone();
        self.has_damaged_archive |= target != Target::Index;
        if target == Target::Data && self.targets[1] == Target::Witness && self.random.u8(..4) == 0 {
            return self.restore_backup(&backup, model);
        }
        let files =
            Vec::from_iter(self.files().into_iter().filter(|(path, _)| target_of(path) == Some(target)));
        let Some((name, mut bytes)) = self.random.choice(files) else { return };
        let path = self.store.folder.path().join(&name);
        let place = self.random.usize(..bytes.len().max(1));
        let kind = ["delete", "cut", "alter", "overwrite", "roll back"][self.random.usize(..5)];
        self.story.push(format!("{kind} {} at {place} of {}", name.display(), bytes.len()));
        match kind {
            "cut" => bytes.truncate(place),
            // Most of an index is empty, so a byte that is in use is picked.
            "alter" => bytes
                .iter_mut()
                .skip(place)
                .find(|it| **it != 0)
                .into_iter()
                .for_each(|it| *it ^= 1 << self.random.u8(..8)),
            "overwrite" => {
                bytes.iter_mut().skip(place / 512 * 512).take(512).for_each(|it| *it = self.random.u8(..))
            }
            "roll back" if backup.contains_key(&name) => bytes.clone_from(&backup[&name]),
            _ => return std::fs::remove_file(path).unwrap(),
        }
        self.has_changed_values |= target == Target::Index && matches!(kind, "alter" | "overwrite" | "cut");
        std::fs::write(path, bytes).unwrap();
    }

    /// The whole archive goes back. If the indexes go too, this is simply the older store, which stays closed.
    fn restore_backup(&mut self, backup: &Files, model: Model) {
        let is_whole = !self.story.iter().any(|step| step.contains(" at ")) && self.random.bool();
        self.story.push(format!("restore the archive at once, with the indexes: {is_whole}"));
        self.restore(backup, |path| {
            path.starts_with("archive") || is_whole && target_of(path) == Some(Target::Index)
        });
        if is_whole {
            self.model = Model { is_closed: self.model.is_closed, ..model };
            self.backups.clear();
        }
    }

    fn check(&mut self) -> Result<(), String> {
        self.compare(self.store.now())
    }

    /// Says how the answers differ from the model.
    fn compare(&mut self, true_time: i64) -> Result<(), String> {
        for ((_, number), state) in &mut self.model.profiles {
            if *state == State::Present && self.model.expiry_days[number] <= true_time.div_euclid(DAY) {
                *state = State::Either;
            }
        }
        let Some(service) = self.named(self.store.try_open()) else { return Ok(()) };
        let anyone = self.named(service.tokens.identify(None));
        assert!(!(self.model.is_closed && matches!(anyone, Some(Identity::Unneeded))), "the door is open");
        for (secret, (_, id, state)) in self.model.tokens.clone() {
            let Some(identity) = self.named(service.tokens.identify(Some(&secret))) else { continue };
            let works = matches!(identity, Identity::Known(_));
            assert!(!(works && state == State::Absent), "token {id} works again");
            if !works && state == State::Present {
                return Err(format!("token {id} is refused"));
            }
        }
        let Some(projects) = self.named(service.projects.list()) else { return Ok(()) };
        for (id, name) in [(1, "default"), (2, "shop")] {
            let Some(project) = projects.iter().find(|project| project.id == id) else {
                same("runs", name, &self.model.runs, &BTreeSet::new())?;
                same("profiles", name, &self.model.profiles, &BTreeSet::new())?;
                continue;
            };
            if let Some(runs) = self.named(service.runs.list(project, &RunFilter::default())) {
                let numbers =
                    runs.runs.iter().map(|run| number_in(run.metadata.commit.as_deref().unwrap_or_default()));
                same("runs", name, &self.model.runs, &numbers.collect())?;
            }
            let has_notice =
                self.named(service.runs.damage_notice(project)).is_none_or(|notice| notice.is_some());
            self.has_failed |= has_notice;
            if !has_notice && let Some(points) = self.named(history(&service, project)) {
                same("the history", name, &self.model.runs, &points)?;
            }
            if let Some(found) = self.named(examples(&service, project)) {
                same("profiles", name, &self.model.profiles, &found.keys().copied().collect())?;
                for (number, id) in found {
                    let export = |profiles: &perftrail_service::Profiles| {
                        profiles.export(project, &id, ExportFormat::Original, &ProfileWindow::default())
                    };
                    if self
                        .named(service.profiles.open().and_then(export))
                        .is_some_and(|bytes| bytes != format!("work {number}"))
                    {
                        return Err(format!("profile {number} has other bytes"));
                    }
                }
            }
        }
        Ok(())
    }

    /// The answer, or None after an error that names some damage.
    fn named<T>(&mut self, outcome: Result<T, ServiceError>) -> Option<T> {
        let error = match outcome {
            Ok(answer) => return Some(answer),
            Err(error) => error.to_string(),
        };
        if self.story.last() != Some(&error) {
            self.story.push(error.clone());
        }
        let names_damage = ["archive object", "the index", "upgrade perftrail", "still to be indexed"]
            .iter()
            .any(|it| error.contains(it));
        // What has expired cannot be deleted.
        let is_routine = error.contains("say which profiles");
        assert!(
            names_damage
                || is_routine
                || self.has_changed_values
                || self.story.iter().any(|it| it.starts_with("Rebuilt")),
            "{error}"
        );
        self.has_failed |= !is_routine;
        None
    }

    fn after<T>(&mut self, outcome: Result<T, ServiceError>, acknowledged: State) -> State {
        self.named(outcome).map_or(State::Either, |_| acknowledged)
    }

    fn files(&self) -> Files {
        let root = self.store.folder.path();
        let files =
            walkdir::WalkDir::new(root).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
        files
            .map(|it| (it.path().strip_prefix(root).unwrap().to_owned(), std::fs::read(it.path()).unwrap()))
            .collect()
    }

    fn restore(&self, earlier: &Files, is_restored: impl Fn(&Path) -> bool) {
        let root = self.store.folder.path();
        for path in self.files().keys().filter(|path| is_restored(path)) {
            std::fs::remove_file(root.join(path)).unwrap();
        }
        for (path, bytes) in earlier.iter().filter(|(path, _)| is_restored(path)) {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), bytes).unwrap();
        }
    }
}

fn target_of(path: &Path) -> Option<Target> {
    match path.to_str()?.split('/').take(2).collect::<Vec<_>>()[..] {
        ["archive", "events" | "logs" | "profiles"] => Some(Target::Data),
        ["archive", "checkpoint" | "manifests" | "retention" | "authentication"] => Some(Target::Witness),
        [name] if name.contains(".sqlite") => Some(Target::Index),
        _ => None,
    }
}

fn same(
    what: &str,
    project: &'static str,
    expected: &BTreeMap<(&str, u32), State>,
    found: &BTreeSet<u32>,
) -> Result<(), String> {
    let is_allowed =
        |number: &u32| expected.get(&(project, *number)).is_some_and(|state| *state != State::Absent);
    let mut needed = expected.iter().filter(|((of, _), state)| *of == project && **state == State::Present);
    if found.iter().all(is_allowed) && needed.all(|((_, number), _)| found.contains(number)) {
        return Ok(());
    }
    Err(format!("{what} of {project}: found {found:?}, expected {expected:?}"))
}

/// Its one benchmark takes as many seconds as its commit's number says.
fn run(number: u32) -> NewRun {
    let text = |text: &str| Some(text.to_owned());
    let metadata = Metadata {
        repository: text("shop"),
        branch: text("main"),
        commit: Some(format!("c{number}")),
        commit_time: jiff::Timestamp::from_second(START + i64::from(number)).ok(),
        ..Metadata::default()
    };
    let raw = format!("BenchmarkWork 1 {number}000000000 ns/op\n").into();
    NewRun {
        metadata,
        logs: vec![NewLog { side: Side::Experiment, name: "log.txt".to_owned(), raw }],
        ..NewRun::default()
    }
}

fn number_in(commit: &str) -> u32 {
    commit.strip_prefix('c').and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// The numbers of the commits in the history. One with a wrong value is 0.
fn history(service: &Service, project: &Project) -> Result<BTreeSet<u32>, ServiceError> {
    let series = match service
        .history
        .series(project, &HistoryQuery { name: "Work".to_owned(), ..HistoryQuery::default() })
    {
        Err(ServiceError::NotFound(_)) => Vec::new(),
        other => other?,
    };
    let points = series.iter().flat_map(|series| &series.points);
    let number_of = |point: &perftrail_model::HistoryPoint| {
        Some(number_in(&point.commit)).filter(|number| {
            point.value.as_ref().is_some_and(|it| (it.median - f64::from(*number)).abs() < 1e-3)
        })
    };
    Ok(points.map(|point| number_of(point).unwrap_or(0)).collect())
}

/// The id of each profile, by its number.
fn examples(service: &Service, project: &Project) -> Result<BTreeMap<u32, String>, ServiceError> {
    match service.profiles.open()?.examples(
        project,
        &ProfileFilter::default(),
        "work",
        &ExampleQuery::default(),
    ) {
        Err(ServiceError::NotFound(_)) => Ok(BTreeMap::new()),
        page => Ok(page?.examples.into_iter().map(|example| (example.sum as u32, example.id)).collect()),
    }
}
