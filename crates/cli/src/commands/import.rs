//! `perftrail influx import`: takes in an existing history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use perftrail_bench::{Field, Metadata};
use perftrail_influx::{ReadPoint, parse_line};
use perftrail_service::Run;
use perftrail_service::history::{Import, ImportedRow};
use perftrail_text::count;
use serde_json::Value;

use crate::args::{StoreArgs, TimeArgs, key_value};
use crate::client::Client;
use crate::inputs::Input;
use crate::publish::InfluxArgs;
use crate::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// A file of line protocol with nanosecond timestamps; without it, --influx-host is read
    file: Option<PathBuf>,
    /// Give every point this tag, like machine-type=n2-standard-32; an empty value removes it. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
    /// Only say what would be imported
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    time: TimeArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    influx: InfluxArgs,
}

struct Importer<'a> {
    args: &'a Args,
    client: Option<Client>,
    /// By commit time and the rest of the metadata.
    pending: BTreeMap<(i64, String), Import>,
    /// For each reason, how many points and where the first was.
    skipped: BTreeMap<String, (usize, String)>,
    /// Points and runs, for each description of a stream.
    taken: BTreeMap<String, (usize, usize)>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut importer = Importer {
        args,
        client: None,
        pending: BTreeMap::new(),
        skipped: BTreeMap::new(),
        taken: BTreeMap::new(),
    };
    let nanoseconds = |time: Timestamp| time.as_nanosecond().clamp(0, i64::MAX.into()) as i64;
    let times = args.time.since.map_or(0, nanoseconds)..=args.time.until.map_or(i64::MAX, nanoseconds);
    match &args.file {
        Some(file) => {
            for log in Input::open(file, false)?.logs {
                let mut lines = log.lines().context(log.label.clone())?;
                while let Some((number, line)) = lines.next_line().context(log.label.clone())? {
                    let point = parse_line(&line).transpose().filter(|point| {
                        point.as_ref().map_or(true, |point| {
                            times.contains(&point.nanoseconds) || point.nanoseconds < 1 << 50
                        })
                    });
                    point.into_iter().for_each(|point| {
                        importer.add(point.map_err(str::to_owned), || format!("{}:{number}", log.label))
                    });
                }
            }
        }
        None => {
            let publisher = args
                .influx
                .publisher()?
                .context("give a file of line protocol, or --influx-host to read from")?;
            let mut from = *times.start();
            while let Some((time, points)) = publisher
                .client
                .read_next(from)
                .map_err(anyhow::Error::msg)?
                .filter(|(time, _)| times.contains(time))
            {
                points.into_iter().for_each(|point| importer.add(Ok(point), || format!("time {time}")));
                importer.flush()?;
                from = time.saturating_add(1);
            }
        }
    }
    importer.flush()?;

    for (reason, (points, first)) in &importer.skipped {
        output::warning(format_args!("skipped {}, the first at {first}: {reason}", count(*points, "point")));
    }
    if importer.taken.is_empty() {
        bail!(
            "there is no `benchmark-result` point to import; check the source and the times, or repair tags with --set"
        );
    }
    let verb = if args.dry_run { "Would import" } else { "Imported" };
    let describe = |(stream, (points, runs)): (&String, &(usize, usize))| {
        format!(
            "{verb} {} in {}: {}",
            count(*points, "point"),
            count(*runs, "run"),
            perftrail_text::printable(stream)
        )
    };
    output::print(|out| importer.taken.iter().try_for_each(|taken| writeln!(out, "{}", describe(taken))))?;
    if importer.taken.keys().any(|stream| !stream.contains("machine-type=")) {
        output::warning(
            "some points have no machine type, so they will not join new runs; import them with --set machine-type=NAME instead, and retract any runs imported without",
        );
    }
    Ok(Exit::Done)
}

impl Importer<'_> {
    fn add(&mut self, point: Result<ReadPoint, String>, place: impl FnOnce() -> String) {
        match point.and_then(|point| convert(point, &self.args.set)) {
            Err(reason) => self.skipped.entry(reason).or_insert_with(|| (0, place())).0 += 1,
            Ok((metadata, row)) => {
                // Some publishers stamp each point with its own upload time.
                let identity = format!("{:?}", Metadata { run_time: None, ..metadata.clone() });
                let key = (metadata.commit_time.map_or(0, Timestamp::as_second), identity);
                let import = self
                    .pending
                    .entry(key)
                    .or_insert_with(|| Import { metadata: metadata.clone(), rows: Vec::new() });
                import.metadata.run_time = import.metadata.run_time.max(metadata.run_time);
                import.rows.push(row);
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        while let Some((_, import)) = self.pending.pop_first() {
            let stream = import.metadata.stream_key().describe();
            let (points, runs) = self.taken.entry(stream).or_default();
            (*points, *runs) = (*points + import.rows.len(), *runs + 1);
            if !self.args.dry_run {
                let client = self.client.take().map_or_else(|| Client::for_writing(&self.args.store), Ok)?;
                self.client
                    .insert(client)
                    .post::<Run>("imports", &import)
                    .context("the import stopped; running it again is safe")?;
            }
        }
        Ok(())
    }
}

/// The error is the reason for skipping the point.
fn convert(
    ReadPoint { mut tags, fields, nanoseconds }: ReadPoint,
    repairs: &[(String, String)],
) -> Result<(Metadata, ImportedRow), String> {
    tags.extend(repairs.iter().cloned());
    tags.retain(|_, value| !value.is_empty());
    let number = |key: &str| fields.get(key).and_then(Value::as_f64);
    let [Some(low), Some(center), Some(high)] = ["low", "center", "high"].map(number) else {
        return Err("it lacks low, center or high".to_owned());
    };
    let (baseline_median, experiment_median) = (number("baseline-median"), number("experiment-median"));
    if center == 0.0 && experiment_median.is_none() {
        return Err("its ratio is 0, which some publishers write for any baseline of 0".to_owned());
    }
    if nanoseconds < 1 << 50 {
        return Err("its timestamp is not in nanoseconds".to_owned());
    }
    let (pkg, name, unit) =
        (tags.remove("pkg").unwrap_or_default(), tags.remove("name"), tags.remove("unit"));
    let (name, unit) = name.zip(unit).ok_or("it lacks the tag name or unit")?;

    // Go's dashboard takes a missing repository for Go's own. A point may have moved on by nanoseconds.
    let mut metadata = Metadata {
        repository: Some("go".to_owned()),
        commit_time: Timestamp::from_second(nanoseconds / 1_000_000_000).ok(),
        ..Metadata::default()
    };
    let texts = fields
        .iter()
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .filter(|(key, text)| Field::named(key).is_some() && !text.is_empty());
    for (key, value) in texts.chain(tags.iter().map(|(key, value)| (key.as_str(), value.as_str()))) {
        match Field::named(key) {
            Some(field) => metadata.set(field, value).map_err(|_| format!("its {key} is no time"))?,
            None => drop(metadata.tags.insert(key.to_owned(), value.to_owned())),
        }
    }
    metadata.machine_type = metadata.machine_type.or(metadata.cpu.clone());
    metadata.check_complete(true).map_err(|problem| format!("{problem} (here as --set KEY=VALUE)"))?;
    Ok((metadata, ImportedRow { pkg, name, unit, low, center, high, baseline_median, experiment_median }))
}
