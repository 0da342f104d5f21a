//! Four months of nightly benchmark runs against a fixed release, and some on a second machine.

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;
use perftrail_bench::{Commit, Lineage, Metadata};
use perftrail_model::{NewLog, NewRun, ProfileTarget, Project, RunContext, Side};
use perftrail_service::Service;

use crate::benchmarks::Suite;
use crate::commits::{History, RELEASES};
use crate::edits::{self, EDITS};
use crate::program::Program;
use crate::random::noise;

const REPOSITORY_URL: &str = "https://git.example.com/shop";
const POLICY: &str = "\
[[rule]]
pkg = 'catalog|search'
owners = ['@catalog']

[[rule]]
pkg = 'cart|pricing'
owners = ['@checkout']
";
pub const MAIN_MACHINE: Machine = Machine { goarch: "amd64", machine_type: "n2-standard-8", slowness: 1.0 };
const SECOND_MACHINE: Machine = Machine { goarch: "arm64", machine_type: "c7g.xlarge", slowness: 1.17 };

/// A machine that runs the benchmarks.
pub struct Machine {
    goarch: &'static str,
    pub machine_type: &'static str,
    /// The factor on all of its timings.
    slowness: f64,
}

/// A job of CI that measures one commit against a baseline.
pub struct Job<'a> {
    /// A tag or a hash.
    pub baseline: &'a str,
    pub commit: &'a Commit,
    pub time: Timestamp,
    /// The commits that git reports along with it.
    pub recent_commits: &'a [Commit],
    /// Those of the baseline and of the commit.
    pub suites: [&'a Suite<'a>; 2],
}

pub fn load(service: &Service, project: &Project, history: &History, versions: &[Program]) -> Result<()> {
    let mut random = Rng::with_seed(7);
    let suites = versions.iter().map(Suite::of).collect::<Result<Vec<_>>>()?;
    let [earlier_baseline, later_baseline, ..] = RELEASES;
    for [yesterday, day] in history.days.array_windows() {
        let (version, baseline_age) =
            if day.age < later_baseline.1 { later_baseline } else { earlier_baseline };
        let job = Job {
            baseline: &format!("v{version}"),
            commit: day.tip(),
            time: day.time,
            recent_commits: &[&yesterday.commits[..], &day.commits].concat(),
            suites: [baseline_age, day.age].map(|age| &suites[edits::count_at(age)]),
        };
        let run_id = save(service, project, job.run(&MAIN_MACHINE, &mut random)?)?;
        // Causes are found from the profiles on both sides of a change, so only those nights have one.
        if EDITS.iter().any(|edit| (edit.age..=edit.age + 1).contains(&day.age)) {
            job.attach_profile(service, project, run_id, Side::Experiment, &mut random)?;
        }
        // The second machine's job has stopped, so the inbox has a quiet one.
        if day.age % 3 == 0 && (12..45).contains(&day.age) {
            save(service, project, job.run(&SECOND_MACHINE, &mut random)?)?;
        }
    }
    Ok(())
}

/// Gives the run's id.
pub fn save(service: &Service, project: &Project, run: NewRun) -> Result<u64> {
    Ok(service.recorder.save(&project.name, run)?.value.run_id.unwrap_or_default())
}

impl Job<'_> {
    pub fn run(&self, machine: &Machine, random: &mut Rng) -> Result<NewRun> {
        let text = |text: &str| Some(text.to_owned());
        let metadata = Metadata {
            repository: text("shop"),
            branch: text("main"),
            commit: text(&self.commit.id),
            baseline_commit: text(self.baseline),
            commit_time: Some(self.time.round(jiff::Unit::Second)?),
            run_time: Some(self.time),
            goos: text("linux"),
            goarch: text(machine.goarch),
            machine_type: text(machine.machine_type),
            ..Metadata::default()
        };
        // The machine's speed differs from night to night, for both sides alike.
        let slowness = machine.slowness * noise(random, 0.008);
        let mut logs = Vec::new();
        for (side, suite) in Side::BOTH.into_iter().zip(self.suites) {
            logs.push(NewLog { side, name: format!("{side}.txt"), raw: suite.log(random, slowness)?.into() });
        }
        let context = RunContext {
            policy: text(POLICY),
            repository_url: text(REPOSITORY_URL),
            is_backfill: true,
            lineage: Lineage { commits: self.recent_commits.to_vec(), ..Lineage::default() },
            ..RunContext::default()
        };
        Ok(NewRun { metadata, context, logs })
    }

    pub fn attach_profile(
        &self,
        service: &Service,
        project: &Project,
        run_id: u64,
        side: Side,
        random: &mut Rng,
    ) -> Result<()> {
        let [baseline, experiment] = self.suites;
        let suite = if side == Side::Baseline { baseline } else { experiment };
        let name = Some("cpu.pprof".to_owned());
        let target = ProfileTarget { side: Some(side), name, ..ProfileTarget::default() };
        service.recorder.attach(project, run_id, target, &suite.cpu_profile(random, self.time).into())?;
        Ok(())
    }
}
