//! Takes out of a frame's name what differs between two samples of one function.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// async-profiler and FlameGraph's scripts end a name with how its frame ran: compiled, inlined,
/// interpreted, compiled quickly, or in the kernel.
const FRAME_TYPES: [&str; 5] = ["_[j]", "_[i]", "_[0]", "_[1]", "_[k]"];

/// Each JVM numbers its lambdas anew, as in `Cart$$Lambda$14/0x0000000800c01234`.
static LAMBDA_NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$Lambda(\$[0-9]+)?([+/._]0x[0-9a-f]+)?([/._][0-9]+)?").expect("the pattern is valid")
});

pub fn function_name(frame_name: &str) -> Cow<'_, str> {
    let name = FRAME_TYPES.iter().find_map(|suffix| frame_name.strip_suffix(suffix)).unwrap_or(frame_name);
    if name.contains('$') { LAMBDA_NUMBERS.replace_all(name, "$$$$Lambda") } else { name.into() }
}

/// What stands for all the addresses without a symbol in one binary, such as `[libc.so.6]`.
pub fn unsymbolised(binary: &str) -> String {
    match base_name(binary) {
        "" => "(unknown)".to_owned(),
        name => format!("[{name:.200}]"),
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether functions of one name in this file and in another are unrelated. Headers are not such files, and
/// nor are Rust's or Go's, whose names are unique and whose code turns up in the files that it was inlined from.
pub fn has_own_names(file: &str) -> bool {
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
    !["", "h", "hh", "hpp", "hxx", "inc", "inl", "tcc", "def", "rs", "go", "s", "S"].contains(&extension)
}
