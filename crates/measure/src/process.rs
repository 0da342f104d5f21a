//! Runs a command to its end, or ends it, and leaves none of its processes behind.

use std::fs::{self, DirEntry, File};
use std::io::{self, IsTerminal, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use perftrail_text::{MAX_TEXT_BYTES, excerpt};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// A command is polled at this fraction of its age, within the two bounds below. That notices the end of a
/// short command promptly, and barely disturbs a long one.
const POLLS_PER_AGE: u32 = 20;
const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// How much of the end of each output stream an error quotes.
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 1 << 16;
const TAIL_LINE_CHARS: usize = 400;

/// The error of a command that was ended because this process got a signal, such as Ctrl-C.
#[derive(Debug, thiserror::Error)]
#[error("it was interrupted")]
pub struct Interrupted;

/// Runs commands one at a time, each under a timeout.
///
/// It takes over this process's signals, and after each command it ends every child of this process. So a
/// program has one runner, and starts nothing else that must outlive a command.
pub struct Runner {
    timeout: Duration,
    is_interrupted: Arc<AtomicBool>,
}

/// What a command printed.
pub(crate) struct Output {
    pub stdout: Bytes,
    stderr: Bytes,
}

impl Runner {
    /// From here on a signal only ends the command at hand, so that there is time to report and clean up.
    pub fn new(timeout: Duration) -> Result<Self> {
        let is_interrupted = Arc::default();
        let mut signals = vec![SIGINT, SIGTERM];
        // Under nohup there is no terminal, and a hangup must stay ignored.
        if io::stderr().is_terminal() {
            signals.push(SIGHUP);
        }
        for signal in signals {
            signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))
            .context("cannot watch over processes")?;
        Ok(Self { timeout, is_interrupted })
    }

    /// Fails unless the command ends by itself and succeeds. The error quotes the end of its output.
    pub(crate) fn run(&self, mut command: Command) -> Result<Output> {
        // Files, since a pipe would stay open for as long as any process that the command started.
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
        let mut child = command.spawn().with_context(|| {
            format!(
                "cannot start {}; each side has only the files that git does not ignore, \
                 so make others with --build",
                command.get_program().display()
            )
        })?;
        let broken_limit = self.watch(&mut child, [&stdout, &stderr])?;

        // This fails only when no process of the group is left.
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        let status = child.wait()?;
        kill_orphans();
        if self.is_interrupted() {
            bail!(Interrupted);
        }
        let output = Output { stdout: read_from_start(stdout)?, stderr: read_from_start(stderr)? };
        if let Some(reason) = broken_limit {
            bail!("{reason}{}", output.tail());
        }
        if !status.success() {
            bail!("it ended with {status}{}", output.tail());
        }
        Ok(output)
    }

    /// Waits until the child ends, a signal arrives, or the child breaks a limit. The answer names that limit.
    fn watch(&self, child: &mut Child, outputs: [&File; 2]) -> io::Result<Option<String>> {
        let started = Instant::now();
        while child.try_wait()?.is_none() && !self.is_interrupted() {
            if started.elapsed() > self.timeout {
                let seconds = self.timeout.as_secs();
                return Ok(Some(format!(
                    "it still ran after {seconds} s, and was stopped; raise --timeout if it needs longer"
                )));
            }
            let printed_bytes: u64 =
                outputs.iter().map(|file| file.metadata().map_or(0, |file| file.len())).sum();
            if printed_bytes > MAX_TEXT_BYTES {
                return Ok(Some("it printed more than the limit of 1 GiB, and was stopped".to_owned()));
            }
            std::thread::sleep((started.elapsed() / POLLS_PER_AGE).clamp(SHORTEST_POLL, LONGEST_POLL));
        }
        Ok(None)
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}

impl Output {
    /// A sentence with the last lines of both streams. It starts with a full stop, to follow a message.
    pub fn tail(&self) -> String {
        let lines = [last_lines(&self.stdout), last_lines(&self.stderr)].concat();
        if lines.is_empty() {
            return ". It printed nothing".to_owned();
        }
        format!(". Its output ends:\n{}", lines.join("\n"))
    }
}

/// The end of a stream, without colours and safe to print.
fn last_lines(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
    let lines: Vec<_> = text.trim_end().lines().collect();
    let clean = |line: &&str| {
        let plain = anstream::adapter::strip_str(&line.replace('\t', "  ")).to_string();
        excerpt(&plain, TAIL_LINE_CHARS)
    };
    lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(clean).collect()
}

fn read_from_start(mut file: File) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// Ends the processes that have left the command's group, as daemons do. Linux makes them children of this
/// process, which is their subreaper; on other systems none is found.
fn kill_orphans() {
    // This wait fails when there is no child at all, which spares the search.
    while rustix::process::wait(WaitOptions::NOHANG).is_ok() {
        let Some(orphan) = any_child() else { return };
        if kill_process(orphan, Signal::KILL).is_err() || waitpid(Some(orphan), WaitOptions::empty()).is_err()
        {
            return;
        }
    }
}

fn any_child() -> Option<Pid> {
    let this_process = std::process::id();
    let mut processes = fs::read_dir("/proc").ok()?.flatten();
    let child = processes.find(|process| parent_of(process) == Some(this_process))?;
    Pid::from_raw(child.file_name().to_str()?.parse().ok()?)
}

/// Reads a process's `stat`, which starts `PID (NAME) STATE PARENT`. The name may hold any character.
fn parent_of(process: &DirEntry) -> Option<u32> {
    let stat = fs::read_to_string(process.path().join("stat")).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(1)?.parse().ok()
}
