//! The commands that supply the profiles that a change lacks.

use std::borrow::Cow;

use perftrail_bench::without_cpu_suffix;
use perftrail_model::readable::last_suspect;
use perftrail_model::{Change, ChangedSeries, Timeline};

/// For the commit before the change and for its own: check it out, profile it, and attach the profile.
pub fn capture_commands(timeline: &Timeline, change: &Change, series: &ChangedSeries) -> String {
    // A culprit has no point in this history to attach a profile to.
    if change.culprit().is_some() {
        return format!("perftrail bisect {} --profile 'PROFILER {{profile}}' -- COMMAND", change.id);
    }
    let benchmark = without_cpu_suffix(&series.name);
    let package_flag =
        if series.pkg.is_empty() { String::new() } else { format!(" --pkg {}", quoted(&series.pkg)) };
    let mut lines = Vec::new();
    for commit in change.previous_commit.as_deref().into_iter().chain(last_suspect(change)) {
        let point = timeline.points.iter().find(|point| point.commit == commit);
        let run_id = point.and_then(|point| point.run_ids.last()).unwrap_or(&0);
        lines.push(format!("git switch --detach {}", quoted(commit)));
        lines.push(profiling_command(series, benchmark));
        lines.push(format!(
            "perftrail profile add run.prof --run {run_id}{package_flag} --benchmark={}",
            quoted(benchmark)
        ));
    }
    lines.join("\n")
}

/// A series with a package is taken to be Go's.
fn profiling_command(series: &ChangedSeries, benchmark: &str) -> String {
    if series.pkg.is_empty() {
        return format!("# Profile {} into run.prof, with any profiler.", quoted(benchmark));
    }
    // `go test` matches each level of a name with its own pattern.
    let levels: Vec<_> = format!("Benchmark{benchmark}")
        .split('/')
        .map(|level| format!("^{}$", regex::escape(level)))
        .collect();
    let flag = if matches!(&*series.unit, "B/op" | "allocs/op") { "-memprofile" } else { "-cpuprofile" };
    format!(
        "go test -run '^$' -bench {} -benchtime 5s {flag} run.prof {}",
        quoted(&levels.join("/")),
        quoted(&series.pkg)
    )
}

/// Names come from logs, so each is quoted for the shell.
fn quoted(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or_default()
}
