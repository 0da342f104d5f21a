//! Checks every object of the archive, and the indexes against it. It changes nothing in the archive.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_store::profiles::SqliteIndex;
use perftrail_store::{Archive, Index, StoreError};
use perftrail_text::count;
use tokio::runtime::Handle;

use super::damage::{Damage, REMADE};
use super::events::EventLog;
use super::objects::{Segments, cost_of, damaged_bookkeeping, damaged_logs};
use super::scratch::{Scratch, check_present, old_index};
use crate::clock::Clock;
use crate::error::ServiceError;
use crate::journal::Journal;
use crate::profiles::{Calendar, Indexer};
use crate::storage::{ACCESS_FILE, INDEX_FILE, Storage};

/// How much was checked, and what is damaged.
#[derive(Debug, Default)]
pub struct Verified {
    pub events: u64,
    pub logs: u64,
    pub segments: u64,
    /// The profiles and transactions in the segments.
    pub records: u64,
    pub damage: Vec<Damage>,
}

/// It may run beside a server.
pub fn verify(storage: &Storage, runtime: Handle) -> Result<Verified, ServiceError> {
    verify_with_clock(storage, runtime, Clock::new(Timestamp::now))
}

pub fn verify_with_clock(storage: &Storage, runtime: Handle, clock: Clock) -> Result<Verified, ServiceError> {
    check_present(&storage.archive)?;
    storage.check_not_newer()?;
    let archive = Archive::open(&storage.archive, runtime.clone())?;
    let calendar = Arc::new(Calendar::new(archive.clone(), clock));
    let log = EventLog::read(&archive, old_index(storage).as_ref())?;
    let mut damage = log.damage();
    let has_whole_log = damage.is_empty();
    damage.extend(damaged_logs(&archive, &log)?);
    let has_whole_runs = damage.is_empty();
    damage.extend(damaged_bookkeeping(&archive)?);

    let profiles_name = if storage.clickhouse.is_some() { "ClickHouse" } else { "profiles.sqlite" };
    let with_index = storage
        .has_profile_index()
        .then(|| storage.open_profile_index(&runtime))
        .transpose()
        .and_then(|index| Segments::read(&archive, &calendar, index.as_deref()));
    let mut has_whole_profiles = with_index.is_ok();
    let segments = match with_index {
        Err(error @ (StoreError::Index(_) | StoreError::Encoding(_))) => {
            damage.push(Damage::new(profiles_name, cause_of(&error), REMADE));
            Segments::read(&archive, &calendar, None)?
        }
        other => other?,
    };
    has_whole_profiles &= segments.damage.is_empty() && segments.unknown.is_empty();
    damage.extend(segments.damage);
    if let Some(key) = segments.unknown.first() {
        let lost: Vec<_> = segments
            .lost_profiles
            .into_iter()
            .filter(|it| segments.unknown.contains(&it.location.segment))
            .collect();
        let problem = format!(
            "it is ahead of the archive, which lacks {}, such as {key}",
            count(segments.unknown.len(), "segment")
        );
        damage.push(Damage::new(
            profiles_name,
            problem,
            format!("unless they are restored, {}", cost_of(&lost)),
        ));
    }

    if has_whole_log {
        let scratch = Scratch::create(storage)?;
        let fresh = Arc::new(Journal::resume(
            archive.clone(),
            Arc::new(Index::open(&scratch.storage.index_file())?),
            false,
        )?);
        for name in [INDEX_FILE, ACCESS_FILE].into_iter().filter(|name| storage.folder.join(name).exists()) {
            let fresh = (has_whole_runs && name == INDEX_FILE).then_some(&*fresh);
            damage.extend(as_damage(name, compare_events(storage, &archive, name, fresh))?);
        }
        if has_whole_profiles && storage.clickhouse.is_none() && storage.profiles_file().exists() {
            let open = |storage| -> Result<_, StoreError> {
                let mut indexer = Indexer::open(storage, fresh.clone(), calendar.clone(), &runtime)?;
                indexer.is_read_only = true;
                Ok(indexer)
            };
            let compare =
                || compare_profiles([(storage, open(storage)?), (&scratch.storage, open(&scratch.storage)?)]);
            damage.extend(as_damage(profiles_name, compare())?);
        }
    }
    if log.began_in_first_release {
        for outdated in damage.iter_mut().filter(|it| it.object.ends_with(".sqlite") && it.cost == REMADE) {
            outdated.problem += ", which is so for any index of version 0.1.0";
        }
    }
    Ok(Verified {
        events: log.last,
        logs: log.logs.len() as u64,
        segments: segments.count,
        records: segments.records,
        damage,
    })
}

/// What is wrong with an index of events, if anything. Its content is held against the `fresh` one.
fn compare_events(
    storage: &Storage,
    archive: &Archive,
    name: &str,
    fresh: Option<&Journal>,
) -> Result<Option<String>, ServiceError> {
    let own = Journal::resume(
        archive.clone(),
        Arc::new(Index::open(&storage.folder.join(name))?),
        name == ACCESS_FILE,
    )?;
    let Some(fresh) = fresh else { return Ok(own.index.digests().map(|_| None)?) };
    // The first digest is that of the position. It differs if an event has come just now.
    loop {
        own.catch_up()?;
        fresh.catch_up()?;
        let (found, expected) = (own.index.digests()?, fresh.index.digests()?);
        if found[0] == expected[0] {
            let different = found.iter().zip(&expected).find(|(found, expected)| found != expected);
            return Ok(different.map(|((table, _), _)| format!("its {table} are not what the archive gives")));
        }
    }
}

/// The same for the folder's index of profiles, and a new one after it.
fn compare_profiles([own, fresh]: [(&Storage, Indexer); 2]) -> Result<Option<String>, ServiceError> {
    let digests = |(storage, indexer): &(&Storage, Indexer)| -> Result<_, ServiceError> {
        indexer.check(&[])?;
        indexer.catch_up()?;
        Ok(SqliteIndex::open(&storage.profiles_file())?.digests()?)
    };
    // Profiles may come and go meanwhile, so the index has to lie between two states of the archive.
    let [before, found, after] = [digests(&fresh)?, digests(&own)?, digests(&fresh)?];
    let sent_twice = sent_twice(&own.1.archive)?;
    let wrong =
        found.iter().filter(|(key, digest)| [&before, &after].iter().all(|it| it.get(key) != Some(digest)));
    let lacking = before.iter().filter(|(key, _)| after.contains_key(key) && !found.contains_key(key));
    Ok(wrong.chain(lacking).find(|(key, _)| !sent_twice.contains(key)).map(|((project_id, id), _)| {
        format!("profile {id:.64} of project {project_id} is not in it as the archive has it")
    }))
}

/// The profiles that the archive may hold twice, by project and id. An index may have taken either copy.
fn sent_twice(archive: &Archive) -> Result<BTreeSet<(u64, String)>, StoreError> {
    let mut profiles = BTreeSet::new();
    for key in archive.segments_with_copies()? {
        let Some(segment) = archive.segment(&key)? else { continue };
        for record in segment.records() {
            let head = record?.1.head;
            profiles.extend(head.subject.profile_id().map(|id| (head.project_id, id.to_owned())));
        }
    }
    Ok(profiles)
}

/// An index that fails is damaged too. Other failures are passed on.
fn as_damage(
    name: &str,
    outcome: Result<Option<String>, ServiceError>,
) -> Result<Option<Damage>, ServiceError> {
    match outcome {
        Ok(problem) => Ok(problem.map(|problem| Damage::new(name, problem, REMADE))),
        Err(ServiceError::Store(StoreError::IndexAhead(problem))) => {
            let cost =
                "unless the right archive is restored, `perftrail rebuild` drops what only the index has";
            Ok(Some(Damage::new(
                name,
                format!("it is ahead of the archive, or of another one: {problem}"),
                cost,
            )))
        }
        Err(ServiceError::Store(StoreError::Damaged { object, problem })) => Ok(Some(Damage::new(
            object,
            problem,
            "`perftrail rebuild --skip-damaged` goes on with what can be read",
        ))),
        Err(ServiceError::Store(error @ (StoreError::Index(_) | StoreError::Encoding(_)))) => {
            Ok(Some(Damage::new(name, cause_of(&error), REMADE)))
        }
        Err(error) => Err(error),
    }
}

/// The error without its remedy.
fn cause_of(error: &StoreError) -> String {
    match error {
        StoreError::Index(cause) => cause.to_string(),
        StoreError::Encoding(cause) => cause.to_string(),
        other => other.to_string(),
    }
}
