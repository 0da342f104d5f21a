//! Profiles on runs. They stay as long as the run, and never count as production.

use std::collections::BTreeSet;

use bytes::Bytes;
use perftrail_bench::without_cpu_suffix;
use perftrail_profile::diff::{Differ, Source, benchmark_of};
use perftrail_profile::{CallTree, Profile, ProfileError, ReadOptions, Selection, TreeBuilder, read, unpack};
use perftrail_store::{Attachment, Event, Exercise, Project, SavedRun, Side, StoreError, content_hash};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::journal::Decision;
use crate::{Service, ServiceError};

/// What a profile is of.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Target {
    /// Default: the experiment.
    #[param(inline)]
    pub side: Option<Side>,
    /// A package, or the end of its path. Default: all.
    pub pkg: Option<String>,
    /// Default: all of the package.
    pub benchmark: Option<String>,
    /// The file's name, for people.
    pub name: Option<String>,
    /// Prefixes of application code, separated by commas.
    pub in_app: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AttachmentList {
    pub profiles: Vec<Attachment>,
}

/// The profiles in a file of any format; at least one.
pub fn read_profiles(raw: &Bytes, in_app: &[String]) -> Result<Vec<Profile>, ProfileError> {
    let contents = read(
        &unpack(raw, &mut |_| true)?,
        &ReadOptions { in_app: in_app.to_vec(), ..ReadOptions::default() },
    )?;
    if contents.items.is_empty() {
        return Err(ProfileError::Unsupported("the envelope holds no profile".to_owned()));
    }
    Ok(contents.items.into_iter().map(|item| item.profile).collect())
}

/// Whether a profile of `own_pkg` and `benchmark`, either of which may be empty, covers a result.
pub fn applies_to(own_pkg: &str, benchmark: &str, pkg: &str, name: &str) -> bool {
    let is_in_package = own_pkg.is_empty()
        || pkg.strip_suffix(own_pkg).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
    let is_named = |name: &str| {
        name.strip_prefix(benchmark).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    is_in_package && (benchmark.is_empty() || is_named(name) || is_named(without_cpu_suffix(name)))
}

impl Service {
    /// Attaching the same again changes nothing; tells whether it is new.
    pub fn attach(
        &self,
        project: &Project,
        run_id: u64,
        target: Target,
        raw: &Bytes,
    ) -> Result<(Attachment, bool), ServiceError> {
        let (comparison, side) = (self.comparison(project, run_id)?, target.side.unwrap_or(Side::Experiment));
        if side == Side::Baseline && comparison.metadata.baseline_commit.is_none() {
            return Err(ServiceError::Invalid(format!(
                "run {run_id} has no baseline; attach the profile to the run that measured that commit"
            )));
        }
        let (pkg, typed) = (target.pkg.unwrap_or_default(), target.benchmark.unwrap_or_default());
        let covers = |benchmark: &&str| {
            comparison.results.iter().any(|row| applies_to(&pkg, benchmark, &row.pkg, &row.name))
        };
        let Some(benchmark) =
            [Some(&*typed), typed.strip_prefix("Benchmark")].into_iter().flatten().find(covers)
        else {
            let wanted = excerpt(format!("{pkg} {typed}").trim(), 200);
            return Err(ServiceError::Invalid(format!(
                "run {run_id} has no result of `{wanted}`; `perftrail runs show {run_id} --all` lists its packages and benchmarks"
            )));
        };
        let in_app = perftrail_profile::in_app_prefixes(&target.in_app.unwrap_or_default());
        let name = excerpt(&target.name.unwrap_or_default(), 200);
        let attachment = Attachment {
            run_id,
            side,
            benchmark: benchmark.to_owned(),
            pkg,
            name,
            sha256: content_hash(raw),
            in_app,
        };
        read_profiles(raw, &attachment.in_app)?;
        self.archive.put_log(&attachment.sha256, raw)?;
        self.commit(|| {
            let is_same = |other: &Attachment| {
                Attachment {
                    name: attachment.name.clone(),
                    in_app: attachment.in_app.clone(),
                    ..other.clone()
                } == attachment
            };
            Ok(match self.index.attachments(run_id)?.into_iter().find(is_same) {
                Some(earlier) => Decision::Done((earlier, false)),
                None => {
                    Decision::Append(Event::ProfileAttached(attachment.clone()), (attachment.clone(), true))
                }
            })
        })
    }

    pub fn attachments(&self, project: &Project, run_id: u64) -> Result<AttachmentList, ServiceError> {
        Ok(AttachmentList { profiles: self.index.attachments(self.run(project, run_id)?.id)? })
    }

    pub fn attachment(
        &self,
        project: &Project,
        run_id: u64,
        sha256: &str,
    ) -> Result<Attachment, ServiceError> {
        let missing = || {
            ServiceError::NotFound(format!("run {run_id} has no profile with this hash; its page lists them"))
        };
        self.attachments(project, run_id)?
            .profiles
            .into_iter()
            .find(|attachment| attachment.sha256 == sha256)
            .ok_or_else(missing)
    }

    pub fn attachment_bytes(&self, attachment: &Attachment) -> Result<Bytes, ServiceError> {
        Ok(self.archive.log(&attachment.sha256)?)
    }

    pub fn attachment_tree(
        &self,
        attachment: &Attachment,
        sample_type: Option<&str>,
    ) -> Result<CallTree, ServiceError> {
        let profiles = self.load_attachment(attachment)?;
        let index = profiles[0].sample_type_named(sample_type).map_err(ServiceError::Invalid)?;
        let mut tree = TreeBuilder::new(profiles[0].sample_types[index].clone(), None);
        profiles
            .iter()
            .for_each(|profile| tree.add(profile, &Selection { sample_type: index, ..Selection::default() }));
        Ok(tree.finish())
    }

    pub(super) fn load_attachment(&self, attachment: &Attachment) -> Result<Vec<Profile>, StoreError> {
        read_profiles(&self.archive.log(&attachment.sha256)?, &attachment.in_app)
            .map_err(|error| StoreError::damaged(&attachment.name, error))
    }

    /// Which functions each benchmark of an experiment's profile of time runs.
    pub(crate) fn exercises_of(
        &self,
        run: &SavedRun,
        attachment: &Attachment,
    ) -> Result<Vec<Exercise>, StoreError> {
        let profiles = match self.load_attachment(attachment) {
            // One lost profile must not stop the event log.
            Err(error @ StoreError::Damaged { .. }) => {
                return Ok(Vec::new()).inspect(|_| tracing::warn!("run {}: {error}", run.id));
            }
            other => other?,
        };
        let mut exercises = Vec::new();
        for profile in profiles.iter().filter(|_| attachment.side == Side::Experiment) {
            let Some(sample_type) = super::benchmarks::sample_type_for(profile, "sec/op") else { continue };
            let named: BTreeSet<_> = profile
                .functions()
                .filter_map(benchmark_of)
                .filter(|_| attachment.benchmark.is_empty())
                .collect();
            let whole = named.is_empty().then_some((&*attachment.pkg, &*attachment.benchmark));
            for (pkg, benchmark) in named.into_iter().chain(whole) {
                let mut differ = Differ::default();
                differ.add(
                    0,
                    Source {
                        benchmark: whole.is_none().then_some(benchmark),
                        ..Source::whole(profile, sample_type)
                    },
                );
                let exercise = |(function, share): (&str, f64)| Exercise {
                    function: function.to_owned(),
                    pkg: pkg.to_owned(),
                    benchmark: benchmark.to_owned(),
                    run_id: run.id,
                    share,
                };
                exercises.extend(differ.shares().into_iter().map(exercise));
            }
        }
        Ok(exercises)
    }
}
