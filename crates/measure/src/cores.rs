//! Pins a new process to one core. Only Linux can.

use std::io;
use std::process::{Child, Command};

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// One of the cores that this process may use, picked at random.
#[cfg(target_os = "linux")]
pub(crate) fn any_core() -> Option<usize> {
    let allowed = sched_getaffinity(None).ok()?;
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    fastrand::choice(cores)
}

/// A child inherits the cores of the thread that starts it, so this thread moves there for a moment.
#[cfg(target_os = "linux")]
pub(crate) fn spawn_on(core: Option<usize>, command: &mut Command) -> io::Result<Child> {
    let Some(core) = core else { return command.spawn() };
    let allowed = sched_getaffinity(None)?;
    let mut only = CpuSet::new();
    only.set(core);
    sched_setaffinity(None, &only)?;
    let child = command.spawn();
    sched_setaffinity(None, &allowed)?;
    child
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn any_core() -> Option<usize> {
    None
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn spawn_on(_core: Option<usize>, command: &mut Command) -> io::Result<Child> {
    command.spawn()
}
