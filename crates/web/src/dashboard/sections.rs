//! The parts of the dashboard, each with its pages and the filters that these share.

/// An entry of the navigation bar. It links to its first page, and is highlighted on all of them.
pub struct Section {
    pub title: &'static str,
    /// Its pages and downloads, by the last segment of their paths.
    pub pages: &'static [&'static str],
    /// The parameters of its [`View`](super::view::View).
    pub view_keys: &'static [&'static str],
    /// A server with `--profiles-only` lacks it.
    pub needs_benchmarks: bool,
}

pub const SECTIONS: [Section; 5] = [
    Section {
        title: "Inbox",
        pages: &["inbox", "change", "triage"],
        view_keys: &["state", "find", "repository", "branch", "machine", "pkg", "owner", "sort"],
        needs_benchmarks: true,
    },
    Section {
        title: "Benchmarks",
        pages: &["benchmarks", "benchmark"],
        view_keys: &["stream", "since", "until"],
        needs_benchmarks: true,
    },
    Section {
        title: "Runs",
        pages: &["runs", "compare", "compare.csv", "samples", "log"],
        view_keys: &["repository", "branch", "machine", "since", "until"],
        needs_benchmarks: true,
    },
    Section {
        title: "Functions",
        pages: &[
            "functions",
            "functions.csv",
            "function",
            "labels",
            "diff",
            "releases",
            "profile",
            "tree.json",
            "lines.json",
            "profile.pb.gz",
            "profile.speedscope.json",
        ],
        view_keys: &[
            "since",
            "until",
            "release",
            "environment",
            "service",
            "transaction",
            "labels",
            "sample_type",
        ],
        needs_benchmarks: false,
    },
    Section { title: "Set-up", pages: &["setup"], view_keys: &[], needs_benchmarks: false },
];

impl Section {
    pub fn of(page: &str) -> Option<&'static Self> {
        SECTIONS.iter().find(|section| section.pages.contains(&page))
    }
}
