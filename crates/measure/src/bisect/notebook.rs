//! What a bisection has measured, kept in git's own folder so that the same command can go on from there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use perftrail_bench::{Log, SeriesKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::git::query;
use crate::line::Range;
use crate::options::Options;
use crate::pairing::Commits;
use crate::repository::Repository;

/// The rounds of one bisection. Every change is written at once.
pub struct Notebook {
    path: PathBuf,
    notes: Notes,
}

#[derive(Default, Serialize, Deserialize)]
struct Notes {
    /// The name and text of each log of the two ends, once those are shown to differ.
    ends: Option<[Vec<(String, String)>; 2]>,
    /// The losses of each pair and series.
    losses: BTreeMap<String, Vec<f64>>,
}

impl Notebook {
    /// Each range has one for each way of measuring it. The budget is no part of that.
    pub fn open(repository: &Repository, range: &Range, options: &Options) -> Result<Self> {
        let Options { command, harness, mode, build_script, results, threshold_percent, filter, .. } =
            options;
        let how = (command, harness, mode, build_script, results, threshold_percent, filter);
        let identity = format!("{} {} {:?} {how:?}", range.old, range.new, repository.subfolder);
        let git_folder = query(&["rev-parse", "--absolute-git-dir"]).context("git has no folder here")?;
        let name = format!("bisect-{}.json", hex::encode(&Sha256::digest(identity)[..8]));
        let path = Path::new(&git_folder).join("perftrail").join(name);
        let notes = match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json)
                .with_context(|| format!("cannot go on from {}; delete it to start again", path.display()))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Notes::default(),
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
        };
        Ok(Self { path, notes })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn ends(&self) -> Option<[Vec<Log>; 2]> {
        let log = |(name, text): &(String, String)| Log::from_bytes(name, text.clone());
        Some(self.notes.ends.as_ref()?.each_ref().map(|side| side.iter().map(log).collect()))
    }

    pub fn set_ends(&mut self, [baseline, experiment]: &[Vec<Log>; 2]) -> Result<()> {
        let texts =
            |logs: &[Log]| logs.iter().map(|log| Ok((log.name.clone(), log.text()?))).collect::<Result<_>>();
        self.notes.ends = Some([texts(baseline)?, texts(experiment)?]);
        self.write()
    }

    pub fn losses(&self, commits: &Commits, series: &SeriesKey) -> &[f64] {
        self.notes.losses.get(&key(commits, series)).map_or(&[], Vec::as_slice)
    }

    /// Each pair that has rounds of the series, with their losses.
    pub fn pairs(&self, series: &SeriesKey) -> impl Iterator<Item = ([&str; 2], &[f64])> {
        let wanted = series_name(series);
        self.notes.losses.iter().filter_map(move |(key, losses)| {
            let [before, after, name] = key.splitn(3, ' ').collect::<Vec<_>>().try_into().ok()?;
            (name == wanted).then_some(([before, after], &losses[..]))
        })
    }

    pub fn add_losses(&mut self, commits: &Commits, series: &SeriesKey, losses: &[f64]) -> Result<()> {
        self.notes.losses.entry(key(commits, series)).or_default().extend(losses);
        self.write()
    }

    /// For a bisection that has nothing left to measure.
    pub fn discard(self) -> io::Result<()> {
        if self.path.exists() { fs::remove_file(&self.path) } else { Ok(()) }
    }

    fn write(&self) -> Result<()> {
        let write = || {
            let folder = self.path.parent().unwrap_or(&self.path);
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            io::Write::write_all(&mut file, &serde_json::to_vec(&self.notes)?)?;
            file.persist(&self.path)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn key([before, after]: &Commits, series: &SeriesKey) -> String {
    format!("{before} {after} {}", series_name(series))
}

fn series_name(SeriesKey { pkg, name, unit }: &SeriesKey) -> String {
    format!("{pkg}\t{name}\t{unit}")
}
