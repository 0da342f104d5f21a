//! Writes points in batches, and keeps count of how many arrived.
//!
//! Writing a point twice is harmless in InfluxDB, so every batch can be retried.

use std::io::Write;

use backon::{BlockingRetryable, ExponentialBuilder};
use flate2::write::GzEncoder;
use perftrail_text::grouped;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};

use crate::client::{Client, RetryPolicy};
use crate::failure::{Failure, FailureKind};

/// The batch size that InfluxDB advises. It makes about 2 MB, well under every version's body limit.
const BATCH_POINTS: usize = 5000;

/// A write that failed in whole or in part, with what is known about how many of its points arrived.
#[derive(Debug, thiserror::Error)]
#[error("publishing to {host} failed: {reason}. {}", self.arrival())]
pub struct WriteError {
    pub host: String,
    /// Why the last of the failed batches failed.
    pub reason: String,
    /// How many points were to be written.
    pub total: usize,
    /// How many were in batches that the server confirmed whole.
    pub confirmed: usize,
    /// How many were in batches that the server took in part, or never answered.
    pub uncertain: usize,
    /// How many of the uncertain points the server says that it dropped.
    pub dropped: usize,
}

impl WriteError {
    fn arrival(&self) -> String {
        let confirmed =
            format!("{} of {} points", grouped(self.confirmed as u64), grouped(self.total as u64));
        match self.uncertain.saturating_sub(self.dropped) {
            0 => format!("{confirmed} arrived"),
            most => format!("{confirmed} are confirmed, and up to {} more arrived", grouped(most as u64)),
        }
    }
}

/// A batch that was not confirmed, even after retries.
struct FailedBatch {
    last_failure: Failure,
    /// One of the attempts, not necessarily the last, may have stored the points.
    may_have_arrived: bool,
}

impl Client {
    /// Writes lines of line protocol, and calls `progress` with the number of points in each finished batch.
    pub fn write(&self, lines: &[String], mut progress: impl FnMut(usize)) -> Result<(), WriteError> {
        let mut outcome = WriteError {
            host: self.target.host.clone(),
            reason: String::new(),
            total: lines.len(),
            confirmed: 0,
            uncertain: 0,
            dropped: 0,
        };
        let mut remaining = lines;
        let mut batch_size = BATCH_POINTS;
        while !remaining.is_empty() {
            let (batch, after) = remaining.split_at(batch_size.min(remaining.len()));
            match self.write_batch(batch) {
                Ok(()) => outcome.confirmed += batch.len(),
                Err(FailedBatch { last_failure: Failure { kind, reason }, may_have_arrived }) => match kind {
                    FailureKind::TooLarge if batch.len() > 1 => {
                        batch_size = batch.len() / 2;
                        continue;
                    }
                    // The write goes on, because the other batches are probably sound.
                    FailureKind::Partial { dropped } => {
                        outcome.reason = reason;
                        outcome.uncertain += batch.len();
                        outcome.dropped += dropped.min(batch.len());
                    }
                    _ => {
                        if may_have_arrived {
                            outcome.uncertain += batch.len();
                        }
                        return Err(WriteError { reason, ..outcome });
                    }
                },
            }
            progress(batch.len());
            remaining = after;
        }
        if outcome.confirmed == outcome.total { Ok(()) } else { Err(outcome) }
    }

    /// Sends one batch, and retries transient failures as far as the retry policy allows.
    fn write_batch(&self, batch: &[String]) -> Result<(), FailedBatch> {
        let body = gzip_lines(batch).map_err(|error| FailedBatch {
            last_failure: Failure { kind: FailureKind::Permanent, reason: error.to_string() },
            may_have_arrived: false,
        })?;
        let longest_wait = self.retry_policy.longest_retry_after;
        let mut attempts = 0;
        let mut may_have_arrived = false;
        let attempt = || {
            attempts += 1;
            self.post(body.clone()).inspect_err(|failure| may_have_arrived |= failure.may_have_arrived())
        };
        let result = attempt
            .retry(backoff(self.retry_policy))
            .when(|failure| failure.is_transient() && failure.requested_wait() <= longest_wait)
            // A blocking retry cannot adjust its pause, so the rest of a longer `Retry-After` passes here.
            .notify(|failure, pause| std::thread::sleep(failure.requested_wait().saturating_sub(pause)))
            .call();
        let Err(mut failure) = result else { return Ok(()) };

        let wait = failure.requested_wait();
        if wait > longest_wait {
            failure.reason += &format!(" (it asks to wait {} s; try again then)", wait.as_secs());
        } else if failure.is_transient() {
            failure.reason += &format!(" (after {attempts} attempts)");
        }
        Err(FailedBatch { last_failure: failure, may_have_arrived })
    }

    fn post(&self, body: Vec<u8>) -> Result<(), Failure> {
        let request = self
            .http
            .post(self.write_url.clone())
            .header(CONTENT_TYPE, "text/plain; charset=utf-8")
            .header(CONTENT_ENCODING, "gzip");
        let response = self.target.authorise(request).body(body).send().map_err(Failure::from_transport)?;
        // No other success will do: a web page that answers 200 has stored nothing.
        if response.status() != StatusCode::NO_CONTENT {
            return Err(Failure::from_response(response, &self.target));
        }
        Ok(())
    }
}

/// The pauses between the attempts at one batch.
fn backoff(retry_policy: RetryPolicy) -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(retry_policy.first_pause)
        .without_max_delay()
        .with_max_times(retry_policy.attempts.saturating_sub(1) as usize)
}

fn gzip_lines(lines: &[String]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(lines.join("\n").as_bytes())?;
    encoder.finish()
}
