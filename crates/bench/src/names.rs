//! The parts of a benchmark's name, such as Go's `Decode/size=64/json-8`.

/// Bounds the work on a name that is all slashes.
const MAX_PARENTS: usize = 32;

/// Drops the `-N` with which Go ends a benchmark's name when it runs on N cores.
pub fn without_cpu_suffix(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((stem, cores)) if cores.parse::<u16>().is_ok() => stem,
        _ => name,
    }
}

/// A name up to the list in brackets, from which `naming.rs` drops what tells nothing apart.
pub fn stem_of(name: &str) -> &str {
    name.split_once(" (").map_or(name, |(stem, _)| stem)
}

/// The benchmarks that a sub-benchmark runs within, outermost first: `Decode`, then `Decode/size=64`.
pub(crate) fn parents(name: &str) -> impl Iterator<Item = &str> {
    let ends = name.match_indices(['/', ' ']).map(|(end, _)| name.split_at(end));
    let parents = ends.filter(|(_, rest)| starts_sub_benchmark(rest));
    parents.take(MAX_PARENTS).map(|(parent, _)| parent)
}

/// Whether the `rest` of a name is that of a sub-benchmark. JavaScript's harnesses write ` > ` for the slash.
pub(crate) fn starts_sub_benchmark(rest: &str) -> bool {
    rest.starts_with('/') || rest.starts_with(" > ")
}

/// The name of the benchmark function: `Decode`.
pub(crate) fn top_level(name: &str) -> &str {
    parents(name).next().unwrap_or(without_cpu_suffix(name))
}
