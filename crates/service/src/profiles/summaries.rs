//! Takes in `profiles-call-tree` messages: summaries of profiles that live elsewhere.

use std::collections::BTreeSet;

use bytes::Bytes;
use perftrail_profile::{SampleType, Summary, read_summary};
use perftrail_store::profiles::{Availability, Entry, LINK_FIELDS, ProfileInfo};
use perftrail_store::segments::{Head, Record, Subject};
use perftrail_store::{StoreError, content_hash};
use rayon::prelude::*;

use super::group_commit::Prepared;
use super::ingest::expiry_day;
use super::process::{heaviest, label};
use crate::notes::check_link;
use crate::projects::check_retention;
use crate::{Service, ServiceError};

pub struct Message {
    /// Where it came from, such as a partition and an offset.
    pub source: String,
    pub body: Bytes,
}

/// Templates for links to the profiles; empty for none.
#[derive(Default)]
pub struct Links {
    pub transaction: String,
    pub continuous: String,
}

#[derive(Debug, Default)]
pub struct Consumed {
    pub stored: usize,
    pub duplicates: usize,
    /// For each bad message: its source, why, and where in the archive it is now.
    pub set_aside: Vec<String>,
}

impl Links {
    pub fn check(&self) -> Result<(), ServiceError> {
        for template in
            [&self.transaction, &self.continuous].into_iter().filter(|template| !template.is_empty())
        {
            check_link(Some(template))?;
            if LINK_FIELDS
                .iter()
                .fold(template.clone(), |rest, field| rest.replace(field, ""))
                .contains(['{', '}'])
            {
                return Err(ServiceError::Invalid(format!(
                    "a link's template may hold only {}",
                    LINK_FIELDS.join(", ")
                )));
            }
        }
        Ok(())
    }
}

impl Service {
    /// Once this returns, each message is in the archive: as a profile, or set aside.
    pub fn consume(
        &self,
        messages: &[Message],
        links: &Links,
        retention_days: Option<u16>,
    ) -> Result<Consumed, ServiceError> {
        let outcomes: Vec<_> = messages
            .par_iter()
            .map(|message| self.prepare_summary(&message.body, links, retention_days))
            .collect();
        let (mut consumed, mut prepared, mut projects) = (Consumed::default(), Vec::new(), BTreeSet::new());
        for (message, outcome) in messages.iter().zip(outcomes) {
            let outcome = outcome.and_then(|item| {
                let (project_id, _) = item.entry.project_and_expiry();
                if !projects.contains(&project_id) {
                    projects.insert(self.project_for_writing(&project_id.to_string())?.id);
                }
                Ok(item)
            });
            match outcome {
                Ok(item) => prepared.push(item),
                Err(error @ (ServiceError::Store(_) | ServiceError::Unavailable(_))) => return Err(error),
                Err(reason) => {
                    let document = serde_json::json!({"source": message.source, "reason": reason.to_string(), "message": String::from_utf8_lossy(&message.body)});
                    let object = self.archive.set_aside(document.to_string().into())?;
                    consumed
                        .set_aside
                        .push(format!("{}: {reason}; it is in the archive as {object}", message.source));
                }
            }
        }
        let are_new = self.profiles()?.commit(prepared)?;
        consumed.stored = are_new.iter().filter(|is_new| **is_new).count();
        consumed.duplicates = are_new.len() - consumed.stored;
        Ok(consumed)
    }

    fn prepare_summary(
        &self,
        body: &Bytes,
        links: &Links,
        retention_days: Option<u16>,
    ) -> Result<Prepared, ServiceError> {
        let summary = read_summary(body)?;
        let retention_days = retention_days.unwrap_or(summary.retention_days);
        check_retention(Some(retention_days))?;
        let now = self.now();
        let too_old = || {
            ServiceError::Invalid(format!(
                "it is beyond its retention of {retention_days} days; --retention-days overrides that"
            ))
        };
        let expires =
            expiry_day(now, summary.end.min(summary.start.max(now.as_nanosecond() as i64)), retention_days)
                .ok_or_else(too_old)?;
        let link = if summary.origin.profiler_id.is_some() { &links.continuous } else { &links.transaction };
        let subject = Subject::Summary { id: identity(&summary)?, retention_days, link: link.clone() };
        let record =
            Record { head: Head { project_id: summary.project_id, expires, subject }, body: body.clone() };
        let entry = summary_entry(&record.head, summary)
            .ok_or_else(|| ServiceError::Invalid("it is no summary".to_owned()))?;
        Ok(Prepared { entry, encoded: record.encode()? })
    }
}

/// A chunk's message names only its profiler, and one that was not kept names nothing.
fn identity(Summary { origin, start, end, rows, .. }: &Summary) -> Result<String, StoreError> {
    if let Some(id) = &origin.id {
        return Ok(id.clone());
    }
    let rows = Vec::from_iter(
        rows.iter().map(|row| (&row.function.package, &row.function.name, row.usage.charged, &row.thread_id)),
    );
    let content = serde_json::to_vec(&(
        &origin.profiler_id,
        &origin.transaction,
        &origin.release,
        &origin.environment,
        start,
        end,
        rows,
    ))?;
    Ok(content_hash(&content)[..32].to_owned())
}

/// None unless `head` is that of a summary.
pub fn summary_entry(head: &Head, Summary { origin, start, end, rows, .. }: Summary) -> Option<Entry> {
    let Subject::Summary { id, retention_days, link } = &head.subject else { return None };
    let [environment, release, transaction, platform] =
        [origin.environment, origin.release, origin.transaction, origin.platform]
            .map(|text| text.filter(|text| !text.is_empty()).map(|text| label(&text)));
    let info = ProfileInfo {
        project_id: head.project_id,
        id: id.clone(),
        availability: if origin.id.is_some() || origin.profiler_id.is_some() {
            Availability::Linked(link.clone())
        } else {
            Availability::Discarded
        },
        profiler_id: origin.profiler_id,
        start,
        end,
        service: None,
        environment,
        release,
        transaction,
        platform,
        retention_days: *retention_days,
        expires: head.expires,
    };
    Some(Entry::Profile { info: Box::new(info), rows: vec![(SampleType::wall(), heaviest(rows).0)] })
}
