//! The data of a benchmark's page: its points in one stream, and in those that are laid over it.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use perftrail_bench::Commit;
use perftrail_model::{Change, HistoryPoint, HistoryQuery, HistorySeries, Stream, rising_times};
use perftrail_service::UpdateScope;

use crate::dashboard::context::PageContext;
use crate::dashboard::parts::history::{selected_stream, streams_to_offer};
use crate::dashboard::view::TimeRange;
use crate::links::Params;
use crate::problem::Problem;

/// All charts of a page have about this many points at most, which keeps the page quick to load.
pub const MAX_POINTS: usize = 2400;
/// The stylesheet has four styles of line, and the page's own stream takes one.
pub const MAX_OVERLAYS: usize = 3;

/// A benchmark's series in one stream, one for each unit.
pub struct StreamSeries {
    pub stream: Stream,
    pub repository_url: Option<String>,
    pub series: Vec<HistorySeries>,
    /// What is known of the commit of each point that is drawn, by the name that the point has for it.
    pub commits: HashMap<String, Commit>,
    /// Git's name for each of those commits.
    hashes: HashMap<String, String>,
}

/// Everything that the page shows of one benchmark.
pub struct BenchmarkHistory {
    pub name: String,
    pub pkg: String,
    /// The page's own stream comes first, and then the overlays. Only the points to draw are left in them.
    pub streams: Vec<StreamSeries>,
    /// The streams that could be added as overlays.
    pub other_streams: Vec<Stream>,
    /// The changes in the page's own stream, whatever their benchmarks.
    pub changes: Vec<Change>,
    /// The times of the first and the last point, before `since` and `until` were applied.
    pub whole_span: Option<(Timestamp, Timestamp)>,
    /// Whether [`MAX_POINTS`] left out points that are within `since` and `until`.
    pub is_truncated: bool,
}

impl BenchmarkHistory {
    pub fn load(context: &PageContext) -> Result<Self, Problem> {
        let params = &context.params;
        let main_stream = selected_stream(context)?;
        context.service.inbox_updater.update(&context.project, UpdateScope::Stream(&main_stream.key))?;
        let changes = context.service.inbox.of_stream(&main_stream)?;
        let main_id = main_stream.id;
        let name: String = params.required("name")?;
        let pkg = params.get_owned("pkg").unwrap_or_default();
        let overlay_ids = overlay_ids(params);
        let (overlays, other_streams): (Vec<_>, Vec<_>) = streams_to_offer(context)?
            .into_iter()
            .filter(|stream| stream.id != main_id)
            .partition(|stream| overlay_ids.contains(&stream.id));

        let query = HistoryQuery {
            name: name.clone(),
            pkg: Some(pkg.clone()),
            exact: true,
            ..HistoryQuery::default()
        };
        let mut streams = vec![load_series(context, main_stream, &query)?];
        for overlay in overlays.into_iter().take(MAX_OVERLAYS) {
            streams.push(load_series(context, overlay, &query)?);
        }
        let whole_span = commit_times(&streams).min().zip(commit_times(&streams).max());
        let is_truncated = keep_latest_points(&mut streams, context.view.time);
        for stream in &mut streams {
            stream.load_commits(context)?;
        }
        Ok(Self { name, pkg, streams, other_streams, changes, whole_span, is_truncated })
    }

    /// The points of every stream and unit.
    pub fn points(&self) -> impl Iterator<Item = &HistoryPoint> {
        points(&self.streams)
    }

    pub fn overlays(&self) -> &[StreamSeries] {
        &self.streams[1..]
    }
}

/// `with` lists the overlays so far, and `add` is the one that was just selected in the form.
fn overlay_ids(params: &Params) -> BTreeSet<u64> {
    let lists = [params.get("with"), params.get("add")];
    lists.into_iter().flatten().flat_map(|ids| ids.split(',')).filter_map(|id| id.parse().ok()).collect()
}

fn load_series(context: &PageContext, stream: Stream, query: &HistoryQuery) -> Result<StreamSeries, Problem> {
    let timeline = context.service.history.timeline(&stream)?;
    let mut series = context.service.history.series_in(&stream.key, &timeline, query)?;
    // The charts' axis is time, and a line must follow the branch even where a commit's clock was wrong.
    for points in series.iter_mut().map(|series| &mut series.points) {
        let times = rising_times(&points.iter().map(|point| point.commit_time).collect::<Vec<_>>());
        points.iter_mut().zip(times).for_each(|(point, time)| point.commit_time = time);
    }
    Ok(StreamSeries {
        stream,
        repository_url: timeline.repository_url().map(str::to_owned),
        series,
        commits: HashMap::new(),
        hashes: timeline.points.iter().map(|point| (point.commit.clone(), point.hash().to_owned())).collect(),
    })
}

impl StreamSeries {
    fn load_commits(&mut self, context: &PageContext) -> Result<(), Problem> {
        let points = self.series.iter().flat_map(|series| &series.points);
        let names: BTreeSet<_> = points.map(|point| &point.commit).collect();
        let hashes: Vec<_> = names.iter().map(|name| self.hashes[*name].as_str()).collect();
        let commits = context.service.history.commits(&self.stream, &hashes)?;
        self.commits = names.into_iter().cloned().zip(commits).collect();
        Ok(())
    }
}

fn points(streams: &[StreamSeries]) -> impl Iterator<Item = &HistoryPoint> {
    streams.iter().flat_map(|stream| &stream.series).flat_map(|series| &series.points)
}

fn commit_times(streams: &[StreamSeries]) -> impl Iterator<Item = Timestamp> {
    points(streams).map(|point| point.commit_time)
}

/// Keeps the latest [`MAX_POINTS`] from `since` to `until`, and tells whether there were more.
///
/// All series are cut at the same time, so that the charts line up.
fn keep_latest_points(streams: &mut [StreamSeries], TimeRange { since, until }: TimeRange) -> bool {
    let since = since.unwrap_or(Timestamp::MIN);
    let until = until.unwrap_or(Timestamp::MAX);
    let mut times: Vec<_> = commit_times(streams).filter(|time| (since..=until).contains(time)).collect();
    times.sort_unstable();
    let excess = times.len().saturating_sub(MAX_POINTS);
    let first_kept = times.get(excess).copied().unwrap_or(Timestamp::MAX);
    for series in streams.iter_mut().flat_map(|stream| &mut stream.series) {
        series.points.retain(|point| (first_kept..=until).contains(&point.commit_time));
    }
    excess > 0
}
