//! The profiles that lie beside a side's logs.
//!
//! They are in the folder's `profiles/`, or for a file `new.txt` in `new.profiles/`. Folders below
//! that name the package, and a file called `BenchmarkNAME.…` names the benchmark.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use perftrail_service::explain::Target;
use walkdir::WalkDir;

use crate::commands::profile::read_file;

pub const FOLDER: &str = "profiles";

pub struct Beside {
    pub path: PathBuf,
    pub target: Target,
}

impl Beside {
    pub fn find(logs: &Path) -> Result<Vec<Self>> {
        let root = if logs.is_dir() { logs.join(FOLDER) } else { logs.with_extension(FOLDER) };
        let mut found = Vec::new();
        for entry in WalkDir::new(&root)
            .follow_links(true)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter(|_| root.is_dir())
        {
            let entry = entry?;
            let name = entry.path().strip_prefix(&root)?.to_string_lossy().into_owned();
            let (pkg, file) = name.rsplit_once('/').unwrap_or(("", &name));
            // `go test` leaves its binary next to a profile.
            if entry.file_type().is_file() && !file.starts_with('.') && !file.ends_with(".test") {
                let stem = file.strip_prefix("Benchmark").and_then(|rest| rest.split('.').next());
                let benchmark = stem
                    .map(|stem| percent_encoding::percent_decode_str(stem).decode_utf8_lossy().into_owned());
                let target = Target {
                    pkg: Some(pkg.to_owned()),
                    benchmark,
                    name: Some(name.clone()),
                    ..Target::default()
                };
                found.push(Self { path: entry.into_path(), target });
            }
        }
        Ok(found)
    }

    pub fn read(&self) -> Result<Bytes> {
        read_file(&self.path).with_context(|| self.path.display().to_string())
    }
}
