//! Repeats one duty on a thread of its own, so that none holds up another, and reports how it goes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use perftrail_service::ServiceError;
use perftrail_web::{Duty, DutyState, Health};

/// Why a round did not do all its work.
pub struct Setback {
    pub state: DutyState,
    pub message: String,
    /// How long another service has asked to be left alone.
    pub retry_after: Option<Duration>,
}

/// When a duty's rounds begin.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub interval: Duration,
    /// The pause after a setback starts at the interval, and doubles up to this.
    pub longest_pause: Duration,
}

impl Setback {
    pub fn waiting(message: impl ToString) -> Self {
        Self { state: DutyState::Waiting, message: message.to_string(), retry_after: None }
    }

    pub fn failed(message: impl ToString) -> Self {
        Self { state: DutyState::Failed, ..Self::waiting(message) }
    }
}

impl From<ServiceError> for Setback {
    fn from(error: ServiceError) -> Self {
        if error.is_outage() { Self::waiting(error) } else { Self::failed(error) }
    }
}

/// The first round begins at once. The thread lives as long as the process, even if a round panics.
pub fn repeat(
    health: &Health,
    duty: Duty,
    schedule: Schedule,
    round: impl Fn() -> Result<(), Setback> + Send + 'static,
) {
    let health = health.clone();
    health.report(duty, DutyState::Ok, Duration::ZERO);
    std::thread::spawn(move || {
        let mut backoff = schedule.interval;
        loop {
            let outcome = catch_unwind(AssertUnwindSafe(&round)).unwrap_or_else(|_| {
                Err(Setback {
                    state: DutyState::Panicked,
                    ..Setback::failed("a bug in perftrail stopped it; please report it")
                })
            });
            let (state, pause) = match outcome {
                Ok(()) => {
                    backoff = schedule.interval;
                    (DutyState::Ok, schedule.interval)
                }
                Err(Setback { state, message, retry_after }) => {
                    backoff = (backoff * 2).min(schedule.longest_pause);
                    if state.is_ready() {
                        tracing::warn!(%duty, "{message}; it will be tried again");
                    } else {
                        tracing::error!(%duty, "{message}; it will be tried again");
                    }
                    (state, retry_after.unwrap_or(backoff).max(schedule.interval))
                }
            };
            health.report(duty, state, pause);
            std::thread::sleep(pause);
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_round_that_fails_panics_or_hangs_shows_and_the_next_one_runs() {
        type Round = fn() -> Result<(), Setback>;
        let health = Health::default();
        let (rounds, next_round) = mpsc::sync_channel::<Round>(0);
        let schedule = Schedule { interval: Duration::ZERO, longest_pause: Duration::ZERO };
        repeat(&health, Duty::Index, schedule, move || {
            next_round.recv().unwrap_or_else(|_| {
                loop {
                    std::thread::park()
                }
            })()
        });
        let state_at = |now| health.duties(now)[0].1;
        let cases: [(Round, DutyState); 3] = [
            (|| panic!("on purpose"), DutyState::Panicked),
            (|| Err(Setback::failed("on purpose")), DutyState::Failed),
            (|| Ok(()), DutyState::Ok),
        ];
        for (round, expected) in cases {
            // The second is taken only once the first has been reported.
            (0..2).for_each(|_| rounds.send(round).unwrap());
            assert_eq!(state_at(Instant::now()), expected);
        }
        assert_eq!(state_at(Instant::now() + Duration::from_secs(3600)), DutyState::Dead);
    }
}
