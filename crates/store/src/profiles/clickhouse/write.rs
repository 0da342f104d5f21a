//! Adds profiles in steps, each of which can be repeated: claim, rows, touch, complete.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::binary::Block;
use super::joins::{Mark, timeline_block};
use super::rows::{NewPart, blocks, touches};
use super::segments::segment_block;
use super::{ClickHouseIndex, MAX_BOUND, expiry};
use crate::error::StoreError;
use crate::profiles::{Entry, IndexedSegment, ProfileInfo, StoredProfile};
use crate::segments::Location;

/// By project and id, each with whether it is complete.
type Claims = HashMap<(u64, String), (StoredProfile, bool)>;

impl ClickHouseIndex {
    pub fn contains(&self, entries: &[&Entry]) -> Result<Vec<bool>, StoreError> {
        let claims = self.claims(entries.iter().copied())?;
        let is_complete = |entry: &&Entry| match entry.identity() {
            (project_id, None, id) => {
                claims.get(&(project_id, id.to_owned())).is_some_and(|(_, is_complete)| *is_complete)
            }
            _ => false,
        };
        Ok(entries.iter().map(is_complete).collect())
    }

    pub fn add_segments(&self, segments: &[IndexedSegment]) -> Result<(), StoreError> {
        let entries = || {
            segments.iter().flat_map(|segment| {
                segment.entries.iter().map(move |(entry, bytes)| (*entry, &segment.key, bytes))
            })
        };
        let claims = self.claims(entries().map(|(entry, ..)| entry))?;
        let (mut profiles, mut seen, mut timeline) = (Vec::new(), HashSet::default(), timeline_block());
        for (entry, segment, bytes) in entries().filter(|(entry, ..)| seen.insert(entry.identity())) {
            match entry {
                Entry::Span { project_id, expires, span } => {
                    Mark::Span(span).put(&mut timeline, *project_id, *expires)
                }
                Entry::Profile { info, rows } => match claims.get(&(info.project_id, info.id.clone())) {
                    Some((_, true)) => {}
                    // The first attempt may have dated the profile otherwise, and left rows under that time.
                    Some((claimed, false)) => profiles.push((claimed.clone(), rows, true)),
                    None => {
                        let location = Location { segment: segment.clone(), bytes: bytes.clone() };
                        profiles.push((
                            StoredProfile { info: ProfileInfo::clone(info), location },
                            rows,
                            false,
                        ));
                    }
                },
            }
        }
        let (mut parts, mut retried) = (Vec::new(), Vec::new());
        for (StoredProfile { info, .. }, rows, is_retry) in &profiles {
            if info.joinable_profiler().is_some() {
                Mark::Chunk(info).put(&mut timeline, info.project_id, info.expires);
            }
            for (index, (sample_type, rows)) in
                rows.iter().enumerate().filter(|(_, (_, rows))| !rows.is_empty())
            {
                retried.extend(is_retry.then_some(parts.len()));
                parts.push(NewPart {
                    info,
                    span_id: "",
                    transaction: info.transaction.as_deref(),
                    start: info.start,
                    sample_type,
                    is_default: index == 0,
                    rows,
                });
            }
        }
        let with_examples = self.with_examples(retried.into_iter().map(|index| &parts[index]))?;
        let listed = |is_complete| profile_block(profiles.iter().map(|(profile, ..)| profile), is_complete);
        self.client.insert([listed(false)])?;
        self.client.insert(blocks(&parts, &with_examples).into_iter().chain([timeline]))?;
        self.client.insert([touches(&parts)])?;
        self.client.insert([listed(true)])?;
        let expiries = segments
            .iter()
            .filter_map(|segment| Some((&segment.key, segment.entries.first()?.0.project_and_expiry().1)));
        self.client.insert([segment_block(expiries)])
    }

    fn claims<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Result<Claims, StoreError> {
        let (mut ids, mut claims) = (BTreeMap::<_, Vec<_>>::new(), HashMap::default());
        for (project_id, _, id) in entries.map(Entry::identity).filter(|(_, profiler, _)| profiler.is_none())
        {
            ids.entry(project_id).or_default().push(id);
        }
        for (project_id, ids) in ids {
            claims.extend(
                self.profiles(project_id, &ids)?.into_iter().map(|(id, claim)| ((project_id, id), claim)),
            );
        }
        Ok(claims)
    }

    /// Queries here would count a repeated example once anyway, but other people's SQL would not.
    fn with_examples<'a>(
        &self,
        parts: impl Iterator<Item = &'a NewPart<'a>>,
    ) -> Result<HashSet<i64>, StoreError> {
        let (mut groups, mut found) = (BTreeMap::<_, Vec<_>>::new(), HashSet::default());
        parts.for_each(|part| {
            groups.entry((part.info.project_id, part.is_in_dataset())).or_default().push(part)
        });
        for ((project_id, is_in_dataset), parts) in groups {
            let table = if is_in_dataset { "functions_examples_$" } else { "perftrail_other_examples_$" };
            let sql = format!(
                "SELECT DISTINCT part_id FROM {table} WHERE project_id = {{project:UInt64}} AND fingerprint IN {{fingerprints:Array(UInt64)}}
                 AND toUInt32(start_timestamp) IN {{seconds:Array(UInt32)}} AND part_id IN {{parts:Array(Int64)}}"
            );
            for parts in parts.chunks(MAX_BOUND) {
                let bindings = self
                    .within(project_id)
                    .numbers("fingerprints", parts.iter().map(|part| part.rows[0].function.fingerprint()))
                    .numbers("seconds", parts.iter().map(|part| part.second()))
                    .numbers("parts", parts.iter().map(|part| part.id()));
                found.extend(self.client.select::<(i64,)>(&sql, &bindings)?.into_iter().map(|(id,)| id));
            }
        }
        Ok(found)
    }
}

fn profile_block<'a>(profiles: impl Iterator<Item = &'a StoredProfile>, is_complete: bool) -> Block {
    let mut block = Block::new(
        "perftrail_profiles_$ (project_id, id, is_complete, start_ns, end_ns, retention_days, expires, keeping, link, segment_hour, segment_node, \
         segment_sequence, first_byte, end_byte, profiler_id, service, environment, release, transaction, platform)",
    );
    for StoredProfile { info, location: Location { segment, bytes } } in profiles {
        block.put((
            info.project_id,
            &*info.id,
            is_complete,
            info.start,
            info.end,
            info.retention_days,
            expiry(info.expires),
            info.availability.columns(),
        ));
        block.put((segment.lane.hour, &*segment.lane.node, segment.sequence, bytes.start, bytes.end));
        for text in [
            &info.profiler_id,
            &info.service,
            &info.environment,
            &info.release,
            &info.transaction,
            &info.platform,
        ] {
            block.put(text.as_deref().unwrap_or_default());
        }
    }
    block
}
