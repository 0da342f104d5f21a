//! Takes in files and requests: read, check, make durable, index, join.

use bytes::Bytes;
use jiff::Timestamp;
use perftrail_profile::{
    Contents, Item, Notice, Profile, ProfileError, Reason, Reserve, Span, read, read_envelope, unpack,
};
use perftrail_store::profiles::{JoinScope, NANOSECONDS_PER_DAY};
use perftrail_store::segments::{Head, ProfileOverrides, Record, Subject};
use perftrail_store::{StoreError, content_hash};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Profiles;
use super::group_commit::Prepared;
use super::process::{end_of, entry, label, read_options};
use crate::projects::check_retention;
use crate::{Service, ServiceError};

pub struct Upload {
    pub kind: UploadKind,
    pub body: Bytes,
    pub given: ProfileOverrides,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UploadKind {
    /// Recognised by its content.
    File,
    Envelope,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub profiles: Vec<StoredItem>,
    /// How many transactions were kept, to be joined with continuous profiles.
    pub spans: usize,
    pub skipped: Vec<Notice>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StoredItem {
    pub id: String,
    /// It had been stored before, and counts once.
    pub duplicate: bool,
}

impl Service {
    /// Once this returns, what the receipt lists is durable and visible to queries.
    ///
    /// `retention_days` beats the project's, which beats `default_retention_days`.
    pub fn ingest(
        &self,
        project: &str,
        uploads: Vec<Upload>,
        retention_days: Option<u16>,
        default_retention_days: u16,
        reserve: Reserve,
    ) -> Result<Receipt, ServiceError> {
        check_retention(retention_days)?;
        // Everything is read first: a request that is refused whole leaves nothing behind.
        let mut read_uploads = Vec::new();
        for upload in uploads {
            let options = read_options(&upload.given);
            let content = if upload.kind == UploadKind::File {
                unpack(&upload.body, reserve)?
            } else {
                upload.body.clone()
            };
            let contents = if upload.kind == UploadKind::File {
                read(&content, &options)?
            } else {
                read_envelope(&content, &options)?
            };
            // Capped, so that the largest profile still fits on its own.
            if !reserve(
                contents.items.iter().map(|item| item.profile.memory_bytes()).sum::<usize>().min(64 << 20),
            ) {
                return Err(ProfileError::Busy.into());
            }
            read_uploads.push((upload, content, contents));
        }
        let project = self.project_for_writing(project)?;
        let retention_days = retention_days.or(project.retention_days).unwrap_or(default_retention_days);
        let mut intake = Intake {
            project_id: project.id,
            retention_days,
            now: self.now(),
            prepared: Vec::new(),
            profiles: Vec::new(),
            receipt: Receipt::default(),
        };
        for (upload, content, mut contents) in read_uploads {
            if let Some(at) = upload.given.at {
                move_to(&mut contents, at);
            }
            let Contents { items, spans, notices } = contents;
            intake.receipt.skipped.extend(notices);
            items.into_iter().try_for_each(|item| intake.add_profile(item, &upload, &content))?;
            spans.into_iter().try_for_each(|span| intake.add_span(span))?;
        }
        self.profiles()?.store(intake)
    }
}

struct Intake {
    project_id: u64,
    retention_days: u16,
    now: Timestamp,
    prepared: Vec<Prepared>,
    /// With their ids; kept so that a join need not read them back.
    profiles: Vec<(String, Profile)>,
    receipt: Receipt,
}

impl Intake {
    fn add_profile(
        &mut self,
        Item { mut profile, payload }: Item,
        upload: &Upload,
        content: &Bytes,
    ) -> Result<(), ServiceError> {
        let given = &upload.given;
        let id = match &profile.origin.id {
            Some(id) => id.clone(),
            None => content_id(payload.as_ref().unwrap_or(content), given)?,
        };
        let start = Some(profile.start.unwrap_or(self.now.as_nanosecond() as i64))
            .filter(|start| (0..1 << 62).contains(start));
        let start = start.ok_or_else(|| {
            ServiceError::Invalid(format!(
                "the time of profile {id} is not between 1970 and 2116; give it with --at"
            ))
        })?;
        profile.start = Some(start);
        // A claimed duration must not stretch the retention.
        let end = end_of(&profile, start, given).min(start.max(self.now.as_nanosecond() as i64));
        let Some(expires) = self.expiry(end, || format!("profile {id}")) else {
            return Ok(());
        };

        let subject = Subject::Profile {
            id: id.clone(),
            start,
            retention_days: self.retention_days,
            from_envelope: payload.is_some(),
            given: Box::new(given.clone()),
        };
        self.prepare(subject, expires, payload.unwrap_or(upload.body.clone()), Some(&profile))?;
        self.profiles.push((id, profile));
        Ok(())
    }

    fn add_span(&mut self, span: Span) -> Result<(), ServiceError> {
        let Some(expires) = self.expiry(span.end, || format!("transaction {}", span.id)) else {
            return Ok(());
        };
        // Kept a day longer, since a chunk that it overlaps may end after midnight.
        self.receipt.spans += 1;
        self.prepare(
            Subject::Span(Span { transaction: label(&span.transaction), ..span }),
            expires + 1,
            Bytes::new(),
            None,
        )
    }

    /// As [`expiry_day`], with a notice for what is too old.
    fn expiry(&mut self, end: i64, name: impl FnOnce() -> String) -> Option<i64> {
        let (days, expires) = (self.retention_days, expiry_day(self.now, end, self.retention_days));
        if expires.is_none() {
            let date = Timestamp::from_nanosecond(end.into()).unwrap_or_default().strftime("%Y-%m-%d");
            let message = || {
                format!(
                    "refused {}: it is from {date}, beyond the retention of {days} days; raise --retention-days",
                    name()
                )
            };
            Notice::add(&mut self.receipt.skipped, Reason::TooOld, message);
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
        let record = Record { head: Head { project_id: self.project_id, expires, subject }, body };
        if let Some(entry) = entry(&record.head, profile, &mut self.receipt.skipped) {
            self.prepared.push(Prepared { entry, encoded: record.encode()? });
        }
        Ok(())
    }
}

/// The first day on which something that ended at `end` is gone; none if it is too old already.
pub fn expiry_day(now: Timestamp, end: i64, retention_days: u16) -> Option<i64> {
    let is_live =
        now.as_nanosecond() - i128::from(end) < i128::from(retention_days) * i128::from(NANOSECONDS_PER_DAY);
    is_live.then(|| end / NANOSECONDS_PER_DAY + i64::from(retention_days) + 1)
}

/// Lets the first profile start at `at`. All else moves along, so that spans still meet their chunks.
fn move_to(Contents { items, spans, .. }: &mut Contents, at: Timestamp) {
    let at = i64::try_from(at.as_nanosecond()).unwrap_or(i64::MAX);
    let shift =
        items.iter().filter_map(|item| item.profile.start).min().map_or(0, |first| at.saturating_sub(first));
    for Item { profile, .. } in items {
        profile.start = Some(profile.start.map_or(at, |start| start.saturating_add(shift)));
    }
    spans.iter_mut().for_each(|span| {
        (span.start, span.end) = (span.start.saturating_add(shift), span.end.saturating_add(shift))
    });
}

/// For a profile without an id of its own: its content and what was given, never the clock.
fn content_id(content: &[u8], given: &ProfileOverrides) -> Result<String, StoreError> {
    let ProfileOverrides { service, environment, release, at, until, sender, counts, .. } = given;
    let identity = serde_json::to_vec(&(
        content_hash(content),
        service,
        environment,
        release,
        at,
        until,
        sender,
        counts,
    ))?;
    Ok(content_hash(&identity)[..32].to_owned())
}

impl Profiles {
    fn store(&self, Intake { prepared, profiles, mut receipt, .. }: Intake) -> Result<Receipt, ServiceError> {
        let ids: Vec<_> = prepared
            .iter()
            .map(|item| item.entry.identity())
            .map(|(_, profiler, id)| profiler.is_none().then(|| id.to_owned()))
            .collect();
        let scopes = JoinScope::covering(prepared.iter().map(|item| &item.entry));
        let stored = ids.into_iter().zip(self.commit(prepared)?);
        receipt
            .profiles
            .extend(stored.filter_map(|(id, is_new)| Some(StoredItem { id: id?, duplicate: !is_new })));
        // A duplicate may have come with other settings than the stored one.
        let at_hand = profiles
            .iter()
            .zip(&receipt.profiles)
            .filter(|(_, item)| !item.duplicate)
            .map(|((id, profile), _)| (id.as_str(), profile));
        let at_hand: Vec<_> = at_hand.collect();
        scopes.iter().try_for_each(|scope| self.complete_joins(Some(scope), &at_hand))?;
        Ok(receipt)
    }
}
