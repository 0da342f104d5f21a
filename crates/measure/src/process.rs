//! Runs a command to its end, or ends it, and leaves none of its processes behind.

use std::cell::Cell;
use std::fs::{self, DirEntry, File};
use std::io::{self, IsTerminal, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use perftrail_text::MAX_TEXT_BYTES;
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process, kill_process_group, waitid, waitpid,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::cores::spawn_on;
use crate::output::Output;

/// How often a command's limits are checked. That barely disturbs it.
const LIMIT_POLL: Duration = Duration::from_millis(100);
/// See [`Runner::impatiently`].
const HANG_FACTOR: u32 = 20;
const MIN_PATIENCE: Duration = Duration::from_secs(90);

/// The error of a command that was ended because this process got a signal, such as Ctrl-C.
#[derive(Debug, thiserror::Error)]
#[error("it was interrupted")]
pub struct Interrupted;

/// Runs commands, each under a timeout.
///
/// It takes over this process's signals, and after each run it ends every child of this process. So a
/// program has one runner, and starts nothing else that must outlive a command.
pub struct Runner {
    timeout: Duration,
    /// How long the slowest command took that succeeded.
    longest: Cell<Duration>,
    is_impatient: Cell<bool>,
    is_interrupted: Arc<AtomicBool>,
}

/// A command that has started.
struct Running {
    child: Child,
    /// Standard output and standard error.
    streams: [File; 2],
    started: Instant,
    /// Gets the moment at which the command ends.
    ended: Receiver<Instant>,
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
        Ok(Self { timeout, longest: Cell::default(), is_impatient: Cell::new(false), is_interrupted })
    }

    /// Fails unless the command ends by itself and succeeds. The error quotes the end of its output.
    pub(crate) fn run(&self, command: Command) -> Result<Output> {
        self.run_observed(command, LIMIT_POLL, &mut |_| {})
    }

    /// As [`Self::run`], and calls `observe` with the process's id at every `interval` while it runs.
    pub(crate) fn run_observed(
        &self,
        command: Command,
        interval: Duration,
        observe: &mut dyn FnMut(u32),
    ) -> Result<Output> {
        let outcome = self.finish(Running::start(command, None)?, interval, observe);
        kill_orphans();
        outcome
    }

    /// Runs two commands at once, and if a core is given, both on that one.
    pub(crate) fn run_together(&self, commands: [Command; 2], core: Option<usize>) -> Result<[Output; 2]> {
        let started = commands.map(|command| Running::start(command, core));
        let [first, second] = started.map(|running| self.finish(running?, LIMIT_POLL, &mut |_| {}));
        kill_orphans();
        if self.is_interrupted() {
            bail!(Interrupted);
        }
        Ok([first?, second?])
    }

    /// Within `work`, a command that takes far longer than any before it counts as hanging.
    pub(crate) fn impatiently<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_impatient.set(true);
        let result = work();
        self.is_impatient.set(false);
        result
    }

    /// Sleeps, and fails if a signal has come.
    pub(crate) fn pause(&self, duration: Duration) -> Result<()> {
        std::thread::sleep(duration);
        if self.is_interrupted() {
            bail!(Interrupted);
        }
        Ok(())
    }

    fn finish(
        &self,
        mut running: Running,
        interval: Duration,
        observe: &mut dyn FnMut(u32),
    ) -> Result<Output> {
        let ending = self.watch(&running, interval, observe);
        // This fails only when no process of the group is left.
        kill_process_group(Pid::from_child(&running.child), Signal::KILL).ok();
        let cpu_before = cpu_seconds_of_children()?;
        let status = running.child.wait()?;
        let cpu_seconds = cpu_seconds_of_children()? - cpu_before;
        if self.is_interrupted() {
            bail!(Interrupted);
        }
        let [stdout, stderr] = running.streams.map(read_from_start);
        let wall_seconds = ending.as_ref().map_or(0.0, |end| (*end - running.started).as_secs_f64());
        let output = Output { stdout: stdout?, stderr: stderr?, wall_seconds, cpu_seconds };
        if let Err(reason) = ending {
            bail!("{reason}{}", output.tail());
        }
        if !status.success() {
            bail!("it ended with {status}{}", output.tail());
        }
        self.longest.set(self.longest.get().max(Duration::from_secs_f64(wall_seconds)));
        Ok(output)
    }

    /// Waits for the moment at which the command ends. Fails if a signal arrives or a limit is broken first.
    fn watch(&self, running: &Running, interval: Duration, observe: &mut dyn FnMut(u32)) -> Result<Instant> {
        loop {
            match running.ended.recv_timeout(interval) {
                Err(RecvTimeoutError::Timeout) => observe(running.child.id()),
                ended => return Ok(ended?),
            }
            if self.is_interrupted() {
                bail!(Interrupted);
            }
            if running.started.elapsed() > self.timeout {
                let seconds = self.timeout.as_secs();
                bail!("it still ran after {seconds} s, and was stopped; raise --timeout if it needs longer");
            }
            let patience = MIN_PATIENCE.max(HANG_FACTOR * self.longest.get());
            if self.is_impatient.get() && running.started.elapsed() > patience {
                bail!("it seems to hang, and was stopped after {} s", patience.as_secs());
            }
            let sizes = running.streams.iter().map(|file| file.metadata().map_or(0, |file| file.len()));
            if sizes.sum::<u64>() > MAX_TEXT_BYTES {
                bail!("it printed more than the limit of 1 GiB, and was stopped");
            }
        }
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}

impl Running {
    fn start(mut command: Command, core: Option<usize>) -> Result<Self> {
        // Files, since a pipe would stay open for as long as any process that the command started.
        let streams = [tempfile::tempfile()?, tempfile::tempfile()?];
        command.stdin(Stdio::null()).stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
        command.process_group(0);
        let started = Instant::now();
        let child = spawn_on(core, &mut command).with_context(|| {
            let program = command.get_program().to_string_lossy();
            let remedy = if program.contains('/') {
                "each side has only the files that git does not ignore, so make others with --build"
            } else {
                "install it, or put it on the PATH"
            };
            format!("cannot start {program}; {remedy}")
        })?;

        let (sender, ended) = mpsc::channel();
        let id = Pid::from_child(&child);
        std::thread::spawn(move || {
            // This leaves the child to be reaped later. It fails only if that has happened already.
            retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)).ok();
            sender.send(Instant::now()).ok();
        });
        Ok(Self { child, streams, started, ended })
    }
}

/// Of all the children that have been reaped so far.
fn cpu_seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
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
