//! Paths on the command line, where `-` means standard input.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bytes::Bytes;
use perftrail_bench::{InputError, Log, LogSet, Sides};
use perftrail_service::sidecar::{self, LoadedProfile, SidecarProfile};

use crate::output;

/// One side's logs, and the profiles that lie next to them.
pub struct Input {
    /// How messages refer to the side.
    pub label: String,
    pub logs: Vec<Log>,
    pub profiles: Vec<SidecarProfile>,
    /// See [`LogSet::choice`].
    pub choice: Option<String>,
}

impl Input {
    /// Leaves the files on disk, to be streamed.
    pub fn open(path: &Path) -> Result<Self> {
        Self::find(path, LogSet::open)
    }

    /// Reads the logs into memory, as is needed to compare and then save the very same bytes.
    pub fn load(path: &Path) -> Result<Self> {
        Self::find(path, LogSet::load)
    }

    /// Logs that were never files.
    pub fn of_logs(logs: Vec<Log>) -> Self {
        Self { label: String::new(), logs, profiles: Vec::new(), choice: None }
    }

    /// Loads several paths as one side.
    pub fn load_all(paths: &[PathBuf]) -> Result<Self> {
        let mut sets = Vec::new();
        let mut all_profiles = Vec::new();
        for path in paths {
            let Self { label, logs, profiles, choice } = Self::load(path)?;
            sets.push(LogSet { label, logs, choice });
            all_profiles.extend(profiles);
        }
        let LogSet { label, logs, choice } = LogSet::join(sets);
        Ok(Self { label, logs, profiles: all_profiles, choice })
    }

    /// Parses the profiles. They are an extra, so one that cannot be read is only a warning.
    pub fn load_profiles(&self) -> Vec<LoadedProfile> {
        let (loaded, errors) = sidecar::load(&self.profiles);
        output::warnings(errors);
        loaded
    }

    fn find(path: &Path, find_logs: fn(&Path) -> Result<LogSet, InputError>) -> Result<Self> {
        if is_stdin(path) {
            if io::stdin().is_terminal() {
                bail!("`-` reads standard input, but nothing is piped in; pipe a log, or give its path");
            }
            let LogSet { label, logs, .. } = LogSet::from_stdin()?;
            return Ok(Self { label, ..Self::of_logs(logs) });
        }
        let LogSet { label, logs, choice } = find_logs(path)?;
        Ok(Self { label, logs, profiles: SidecarProfile::find(path)?, choice })
    }
}

/// Tells the user what was read from each side.
pub fn print_contents<'a>(sides: &Sides, inputs: impl IntoIterator<Item = &'a Input>) {
    let choices = inputs
        .into_iter()
        .filter_map(|input| Some(format!("Took the latest run. {}", input.choice.as_ref()?)));
    sides.describe().chain(choices).for_each(output::status);
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The bytes of one profile. The error leaves it to the caller to name the file.
pub fn read_profile(path: &Path) -> Result<Bytes> {
    if path.as_os_str() != "-" {
        return Ok(perftrail_profile::read_file(path)?);
    }
    if io::stdin().is_terminal() {
        bail!("nothing is piped in; pipe a profile, or give its path");
    }
    Ok(perftrail_profile::read_stream(io::stdin())?)
}
