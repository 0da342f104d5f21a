//! Takes in files and requests: read, check, make durable, index, join.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use perftrail_model::{Project, Receipt, Upload, UploadKind};
use perftrail_profile::{
    Contents, Format, Item, Notice, Profile, ProfileError, Reason, Span, read, read_envelope, read_otlp,
};
use perftrail_store::segments::{Head, Record, Subject, content_id};

use super::retention::{Arrival, Retention, check_not_in_future, counted_from, expiry_day};
use super::unfinished::Unfinished;
use crate::clock::Clock;
use crate::error::ServiceError;
use crate::memory::{read_within, unpack_file};
use crate::profiles::entries::{end_of, entry, label};
use crate::profiles::records::read_options;
use crate::profiles::{Prepared, ProfileStore, Ticket};
use crate::projects::Projects;
use crate::validate::check_retention;

/// The years 1970 to 2116, in nanoseconds. A start outside them is a mistake, such as a wrong unit.
const VALID_STARTS: Range<i64> = 0..1 << 62;
const BRIEF_BYTES: usize = 256 << 10;

/// Stores what SDKs, clients and `profile add` send. The first profile of a project creates it.
pub struct Ingest {
    pub(crate) projects: Projects,
    pub(crate) profiles: Arc<ProfileStore>,
    pub(crate) clock: Clock,
}

impl Ingest {
    /// Once this returns, what the receipt lists is durable. It is visible to queries too, unless the receipt
    /// says that the index lags.
    pub fn upload(
        &self,
        project: &str,
        uploads: Vec<Upload>,
        retention: Retention,
    ) -> Result<Receipt, ServiceError> {
        let (prepared, unfinished) =
            self.prepare(|| self.projects.get_or_create(project), uploads, retention)?;
        unfinished.finish(self.profiles.commit(prepared)?)
    }

    /// Whether [`Self::submit`] would take about a millisecond.
    pub fn is_brief(&self, uploads: &[Upload]) -> bool {
        // A file may be compressed, and so be of any size.
        let is_small = matches!(uploads, [it] if it.kind != UploadKind::File && it.body.len() <= BRIEF_BYTES);
        is_small && self.profiles.takes_writes_at_once()
    }

    /// The first step of [`Self::upload`], for a caller that waits for the write without a thread.
    /// None if it would itself have to wait: for memory, for a new project, or for a deletion.
    pub fn submit(
        &self,
        project: &str,
        uploads: Vec<Upload>,
        retention: Retention,
    ) -> Result<Option<(Ticket, Unfinished)>, ServiceError> {
        let Some(project) = self.projects.journal.index.project(project)? else { return Ok(None) };
        if self.profiles.has_rows_to_delete()? {
            return Ok(None);
        }
        match self.prepare(|| Ok(project), uploads, retention) {
            Ok((prepared, unfinished)) => Ok(Some((self.profiles.submit(prepared), unfinished))),
            Err(error) if error.is_busy() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn prepare(
        &self,
        find_project: impl FnOnce() -> Result<Project, ServiceError>,
        uploads: Vec<Upload>,
        retention: Retention,
    ) -> Result<(Vec<Prepared>, Unfinished), ServiceError> {
        check_retention(retention.requested)?;
        // Everything is read first, so that a request that is refused whole leaves nothing behind.
        let mut all_read = Vec::new();
        for upload in uploads {
            all_read.push(ReadUpload::of(upload)?);
        }
        let project = find_project()?;
        let mut intake = Intake {
            project_id: project.id,
            retention_days: retention.days_in(&project),
            arrival: self.arrival()?,
            prepared: Vec::new(),
            profiles: Vec::new(),
            receipt: Receipt::default(),
        };
        for ReadUpload { upload, unpacked, contents } in all_read {
            intake.receipt.skipped.extend(contents.notices);
            for item in contents.items {
                intake.add_profile(item, &upload, &unpacked)?;
            }
            for span in contents.spans {
                intake.add_span(span)?;
            }
        }
        let Intake { prepared, profiles, receipt, .. } = intake;
        let unfinished = Unfinished::new(self.profiles.clone(), &prepared, profiles, receipt);
        Ok((prepared, unfinished))
    }

    pub(super) fn arrival(&self) -> Result<Arrival, ServiceError> {
        Ok(Arrival {
            after_event: self.projects.journal.index.position()?,
            now: self.clock.now(),
            believed_now: self.profiles.calendar.believed_now()?,
        })
    }
}

/// An upload with what it holds.
struct ReadUpload {
    upload: Upload,
    /// Its body without compression.
    unpacked: Bytes,
    contents: Contents,
}

impl ReadUpload {
    fn of(upload: Upload) -> Result<Self, ProfileError> {
        let options = read_options(&upload.overrides);
        let is_file = upload.kind == UploadKind::File;
        let unpacked = if is_file { unpack_file(&upload.body)? } else { upload.body.clone() };
        let mut contents = read_within(&unpacked, || match upload.kind {
            UploadKind::File => read(&unpacked, &options),
            UploadKind::Envelope => read_envelope(&unpacked, &options),
            UploadKind::Otlp => read_otlp(&unpacked, &options),
        })?;
        if let Some(at) = upload.overrides.at {
            move_to(&mut contents, at);
        }
        Ok(Self { upload, unpacked, contents })
    }
}

/// Lets the first profile start at `at`. All else moves along, so that spans still meet their chunks.
fn move_to(Contents { items, spans, .. }: &mut Contents, at: Timestamp) {
    let at = i64::try_from(at.as_nanosecond()).unwrap_or(i64::MAX);
    let first_start = items.iter().filter_map(|item| item.profile.start).min();
    let shift = first_start.map_or(0, |first| at.saturating_sub(first));
    for Item { profile, .. } in items {
        profile.start = Some(profile.start.map_or(at, |start| start.saturating_add(shift)));
    }
    for span in spans {
        span.start = span.start.saturating_add(shift);
        span.end = span.end.saturating_add(shift);
    }
}

/// The records of one request, as they are gathered for a single commit.
struct Intake {
    project_id: u64,
    retention_days: u16,
    arrival: Arrival,
    prepared: Vec<Prepared>,
    /// The profiles among `prepared`, with their ids. They are kept so that a join need not read them back.
    profiles: Vec<(String, Profile)>,
    receipt: Receipt,
}

impl Intake {
    fn add_profile(
        &mut self,
        Item { mut profile, payload, labels }: Item,
        upload: &Upload,
        unpacked: &Bytes,
    ) -> Result<(), ServiceError> {
        let mut overrides = upload.overrides.clone();
        if !labels.is_empty() {
            let pairs: Vec<_> = labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
            overrides = overrides.with_senders_labels(&pairs);
        }
        let id = match &profile.origin.id {
            Some(id) => id.clone(),
            None => content_id(payload.as_ref().unwrap_or(unpacked), &overrides)?,
        };
        let start = *profile.start.get_or_insert(self.arrival.now.as_nanosecond() as i64);
        if !VALID_STARTS.contains(&start) {
            return Err(ServiceError::Invalid(format!(
                "the time of profile {id} is not between 1970 and 2116; give it with --at"
            )));
        }
        let end = counted_from(start, end_of(&profile, start, &overrides), self.arrival.now);
        let Some(expires) = self.expiry("profile", &id, start, end) else { return Ok(()) };

        let subject = Subject::Profile {
            id: id.clone(),
            start,
            retention_days: self.retention_days,
            from_envelope: payload.is_some() && profile.format == Format::Sentry,
            overrides: Box::new(overrides),
        };
        self.prepare(subject, expires, payload.unwrap_or(upload.body.clone()), Some(&profile))?;
        self.profiles.push((id, profile));
        Ok(())
    }

    fn add_span(&mut self, span: Span) -> Result<(), ServiceError> {
        let end = counted_from(span.start, span.end, self.arrival.now);
        let Some(expires) = self.expiry("transaction", &span.id, span.start, end) else { return Ok(()) };
        self.receipt.spans += 1;
        let span = Span { transaction: label(&span.transaction), ..span };
        // It is kept a day longer, since a chunk that it overlaps may end after midnight.
        self.prepare(Subject::Span(span), expires + 1, Bytes::new(), None)
    }

    /// As [`expiry_day`], with a notice for what is too old, or from the future.
    fn expiry(&mut self, kind: &str, id: &str, start: i64, end: i64) -> Option<i64> {
        if let Err(problem) = check_not_in_future(start, self.arrival.now) {
            Notice::add(&mut self.receipt.skipped, Reason::InFuture, || {
                format!("refused {kind} {id}: {problem}")
            });
            return None;
        }
        let days = self.retention_days;
        let expires = expiry_day(self.arrival.believed_now, end, days);
        if expires.is_none() {
            let date = Timestamp::from_nanosecond(end.into()).unwrap_or_default().strftime("%Y-%m-%d");
            Notice::add(&mut self.receipt.skipped, Reason::TooOld, || {
                format!(
                    "refused {kind} {id}: it is from {date}, beyond the retention of {days} days; \
                     raise --retention-days"
                )
            });
        }
        expires
    }

    fn prepare(
        &mut self,
        subject: Subject,
        expires: i64,
        body: Bytes,
        profile: Option<&Profile>,
    ) -> Result<(), ServiceError> {
        let head =
            Head { project_id: self.project_id, expires, after_event: self.arrival.after_event, subject };
        let record = Record { head, body };
        if let Some(entry) = entry(&record.head, profile, &mut self.receipt.skipped) {
            self.prepared.push(Prepared { entry, encoded: record.encode()? });
        }
        Ok(())
    }
}
