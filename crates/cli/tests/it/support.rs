//! Runs the binary in a scratch folder, apart from the environment of whoever runs the tests.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// All that saving and publishing need.
pub const METADATA: &str =
    "--repository shop --branch main --commit c2 --baseline-commit c1 --commit-time 2026-01-01T00:00:00Z";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A setting that `scripts/integration.sh` provides.
pub fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run this test through scripts/integration.sh"))
}

/// Ten samples within 1% of `level` nanoseconds.
pub fn timings(name: &str, level: u32) -> String {
    [3, -7, 9, -1, 5, -9, 1, -5, 7, -3]
        .map(|noise| {
            format!("Benchmark{name} 100 {} ns/op\n", f64::from(level) * f64::from(1000 + noise) / 1000.0)
        })
        .concat()
}

pub struct Workspace {
    folder: TempDir,
}

pub struct Outcome {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Workspace {
    /// Holds `old.txt` and `new.txt`, in which `Slow` is 20% slower, and a link to `testdata`.
    pub fn new() -> Self {
        let workspace = Self { folder: TempDir::new().unwrap() };
        let header = "goos: linux\ngoarch: amd64\npkg: shop\ncpu: Test CPU\n";
        workspace.write("old.txt", header.to_owned() + &timings("Slow", 100) + &timings("Same", 100));
        workspace.write("new.txt", header.to_owned() + &timings("Slow", 120) + &timings("Same", 100));
        workspace.link(&repository("testdata"), "testdata");
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn shell(&self, script: &str) -> String {
        Outcome::of(self.program("sh").args(["-c", script])).exits(0).stdout
    }

    pub fn link(&self, target: &Path, name: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_perftrail"));
        command.args(arguments.split_whitespace());
        command
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        // The captures keep their dates, so they must never grow too old.
        command.env("PERFTRAIL_RETENTION_DAYS", "36500");
        // Without these, an S3 client would ask a cloud's metadata service for credentials.
        command.envs([
            ("AWS_ACCESS_KEY_ID", "tester"),
            ("AWS_SECRET_ACCESS_KEY", "loopback-only"),
            ("PERFTRAIL_CLICKHOUSE_PASSWORD", "loopback-only"),
        ]);
        command.env("GIT_CEILING_DIRECTORIES", self.folder.path().parent().unwrap());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn pipe(&self, input: &[u8], arguments: &str) -> Outcome {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --format json")).json()
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Self { code: output.status.code(), bytes: output.stdout, stdout, stderr }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "`{text}` is not in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.exits(0).stdout).unwrap()
    }
}

#[track_caller]
pub fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < 120, "waited in vain until {what}");
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}
