//! Runs a command to its end, or ends it, and leaves none of its processes behind.

use std::io::{IsTerminal, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use perftrail_text::{MAX_TEXT_BYTES, excerpt};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const SHOWN_LINES: usize = 40;

#[derive(Debug, thiserror::Error)]
#[error("it was interrupted")]
pub struct Interrupted;

pub struct Runner {
    timeout: Duration,
    is_interrupted: Arc<AtomicBool>,
}

pub struct Printed {
    pub stdout: Bytes,
    stderr: Bytes,
}

impl Runner {
    /// From here on a signal only ends the command at hand, so that there is time to report and clean up.
    pub fn new(timeout: Duration) -> Result<Self> {
        let is_interrupted = Arc::default();
        // Under nohup there is no terminal, and a hangup must stay ignored.
        for signal in [SIGINT, SIGTERM].into_iter().chain(std::io::stderr().is_terminal().then_some(SIGHUP)) {
            signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))
            .context("cannot watch over processes")?;
        Ok(Self { timeout, is_interrupted })
    }

    pub fn run(&self, mut command: Command) -> Result<Printed> {
        // Files, since a pipe would stay open for as long as any process that the command started.
        let files = [tempfile::tempfile()?, tempfile::tempfile()?];
        command
            .stdin(Stdio::null())
            .stdout(files[0].try_clone()?)
            .stderr(files[1].try_clone()?)
            .process_group(0);
        let mut child = command.spawn().with_context(|| {
            format!("cannot start {}; each side has only the files that git does not ignore, so make others with --build", command.get_program().display())
        })?;
        let (started, size) = (Instant::now(), || {
            files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>()
        });
        let ended_early = loop {
            match child.try_wait()? {
                Some(_) => break None,
                None if self.is_interrupted.load(Ordering::Relaxed) => break None,
                None if started.elapsed() > self.timeout => {
                    break Some(format!(
                        "it still ran after {} s, and was stopped; raise --timeout if it needs longer",
                        self.timeout.as_secs()
                    ));
                }
                None if size() > MAX_TEXT_BYTES => {
                    break Some("it printed more than the limit of 1 GiB, and was stopped".to_owned());
                }
                None => std::thread::sleep(
                    (started.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(100)),
                ),
            }
        };
        // This fails only when no process of the group is left.
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        let status = child.wait()?;
        end_orphans();
        if self.is_interrupted.load(Ordering::Relaxed) {
            bail!(Interrupted);
        }
        let [stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes))
                .map(|_| Bytes::from(bytes))
        });
        let printed = Printed { stdout: stdout?, stderr: stderr? };
        match ended_early {
            None if status.success() => Ok(printed),
            reason => {
                bail!("{}{}", reason.unwrap_or_else(|| format!("it ended with {status}")), printed.ending())
            }
        }
    }
}

/// Ends what has left the command's group. Linux hands such processes to this one; elsewhere there are none.
fn end_orphans() {
    let own = std::process::id().to_string();
    let as_orphan = |entry: std::fs::DirEntry| {
        let status = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent = status.rsplit_once(')')?.1.split_whitespace().nth(1)?;
        Pid::from_raw(entry.file_name().to_str()?.parse().ok().filter(|_| parent == own)?)
    };
    // The first wait spares the search when there is no child at all.
    while rustix::process::wait(WaitOptions::NOHANG).is_ok()
        && let Some(orphan) = std::fs::read_dir("/proc").into_iter().flatten().flatten().find_map(as_orphan)
        && kill_process(orphan, Signal::KILL)
            .and_then(|()| waitpid(Some(orphan), WaitOptions::empty()))
            .is_ok()
    {}
}

impl Printed {
    /// The last lines, to follow a message.
    pub fn ending(&self) -> String {
        let last_lines = |bytes: &Bytes| {
            let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(1 << 16)..]);
            let lines = Vec::from_iter(text.trim_end().lines().map(|line| {
                excerpt(&anstream::adapter::strip_str(&line.replace('\t', "  ")).to_string(), 400)
            }));
            lines[lines.len().saturating_sub(SHOWN_LINES)..].to_vec()
        };
        match [last_lines(&self.stdout), last_lines(&self.stderr)].concat() {
            lines if lines.is_empty() => ". It printed nothing".to_owned(),
            lines => format!(". Its output ends:\n{}", lines.join("\n")),
        }
    }
}
