//! Snapshots of production's heap, in which a few functions hold a steady amount and one leaks.

use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use perftrail_model::{Upload, UploadKind};

use crate::deployment::Deployment;
use crate::edits::SUGGESTIONS;
use crate::pprof::{self, Kind};
use crate::program::Program;
use crate::random::noise;
use crate::requests;
use crate::stacks::{Frame, Stacks};

const HOURS_BETWEEN_SNAPSHOTS: i64 = 8;
const MIB: f64 = 1024.0 * 1024.0;
const LEAKING: &str = "search.(*Suggester).Remember";
/// The inbox ranks a leak by the factor that it has grown by, so a much faster one would be its top item.
const LEAKED_MIB_PER_HOUR: f64 = 0.65;
/// Functions, and the MiB that stay in use of what they allocate with their callees.
const HOLDERS: [(&str, f64); 6] = [
    ("catalog.Import", 110.0),
    ("search.BuildIndex", 95.0),
    ("images.(*Cache).Get", 64.0),
    ("api.Respond", 9.0),
    ("pricing.LoadRates", 6.0),
    (LEAKING, 120.0),
];
/// Of the places where a holder allocates, this many of the busiest share its memory.
const PLACES_PER_HOLDER: usize = 5;

/// A place that allocates, and how much of it is in use.
struct Place {
    frames: Vec<Frame>,
    holder: &'static str,
    /// Of the holder's memory.
    share: f64,
    steady_mib: f64,
}

pub fn snapshots(deployment: &Deployment, now: Timestamp, random: &mut Rng) -> Result<Vec<Upload>> {
    let places = places(&deployment.program)?;
    let has_leak = deployment.age <= SUGGESTIONS.age;
    let mut uploads = Vec::new();
    for hour in deployment.turns(HOURS_BETWEEN_SNAPSHOTS) {
        let hours_running = (24 * deployment.age - hour) as f64;
        let mut values = Vec::new();
        for place in &places {
            let leaked =
                if has_leak && place.holder == LEAKING { LEAKED_MIB_PER_HOUR * hours_running } else { 0.0 };
            let bytes = MIB * place.share * (place.steady_mib + leaked) * noise(random, 0.015);
            values.push((&place.frames[..], bytes as i64));
        }
        let time = now - SignedDuration::from_mins(60 * hour + 10);
        let body = pprof::encode(&deployment.program, Kind::Heap, time, &values).into();
        uploads.push(Upload { kind: UploadKind::File, body, overrides: deployment.overrides() });
    }
    Ok(uploads)
}

fn places(program: &Program) -> Result<Vec<Place>> {
    let malloc = program.id_of("runtime.mallocgc")?;
    let roots = [Stacks::of(program, &["runtime.main"])?, requests::stacks_of(program, "api.Search")?];
    let allocating: Vec<_> = roots.iter().flat_map(Stacks::iter).filter(|it| it.ends_in(malloc)).collect();
    let mut places = Vec::new();
    for (holder, steady_mib) in HOLDERS {
        let id = program.id_of(holder)?;
        let mut stacks: Vec<_> = allocating.iter().filter(|stack| stack.passes_through(id)).collect();
        stacks.sort_by(|a, b| b.calls.total_cmp(&a.calls));
        stacks.truncate(PLACES_PER_HOLDER);
        let share = 1.0 / stacks.len() as f64;
        for stack in stacks {
            // Go's heap profiles leave out the allocator's own frames.
            let is_allocator = |frame: &&Frame| program.function(frame.function).name.starts_with("runtime.");
            let allocator_depth = stack.frames.iter().rev().take_while(is_allocator).count();
            let frames = stack.frames[..stack.frames.len() - allocator_depth].to_vec();
            places.push(Place { frames, holder, share, steady_mib });
        }
    }
    Ok(places)
}
