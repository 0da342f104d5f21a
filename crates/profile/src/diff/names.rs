//! Names that stay the same when a program is recompiled, moved, or profiled by another tool.

use std::sync::LazyLock;

use regex::Regex;

use crate::function::Function;

/// Generic arguments, the numbers of closures, hashes of symbols, and lines.
static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"\[.*\]",
        r"(\.(func|gowrap|deferwrap)\d+|-range\d+)(\.\d+)*",
        r"::h[0-9a-f]{16}$|\.llvm\.\d+$|\.(isra|constprop|part|cold)(\.\d+)?",
        r"::\{\{?closure(#\d+)?\}\}?",
        r"\$\$Lambda[$/][\w/.]*|\$\d+$",
        r":\d+$",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});

const SOURCE_ENDINGS: [&str; 8] = [".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".rs"];

/// Equal for one function in any two profiles. A closure counts as the function that it is in.
pub fn stable_key(package: &str, name: &str) -> String {
    // py-spy's folded stacks have the file and line in the name.
    let (name, package) = match name.strip_suffix(')').and_then(|name| name.rsplit_once(" (")) {
        Some((name, place)) if package.is_empty() && place.contains('.') => {
            (name, place.rsplit_once(':').map_or(place, |(file, _)| file))
        }
        _ => (name, package),
    };
    // A name like `[libc.so.6]` has nothing but its brackets.
    let name = if name.starts_with('[') { name.into() } else { UNSTABLE.replace_all(name, "") };
    // Go's names hold their package. Elsewhere only the last part is free of the install folder.
    let is_qualified =
        name.contains('/') || name.strip_prefix(package).is_some_and(|rest| rest.starts_with('.'));
    let stem = SOURCE_ENDINGS.iter().find_map(|ending| package.strip_suffix(ending)).unwrap_or(package);
    format!(
        "{}:{name}",
        if is_qualified { "" } else { stem.rsplit(['/', '\\', ':', '.']).next().unwrap_or_default() }
    )
}

/// The package and the `X` of Go's `BenchmarkX`, or of a closure in it.
pub fn benchmark_of(Function { name, .. }: &Function) -> Option<(&str, &str)> {
    let (package, rest) = name.split_once(".Benchmark")?;
    let benchmark = rest
        .split(['.', '[', '-'])
        .next()
        .filter(|name| !name.is_empty() && !name.starts_with(char::is_lowercase))?;
    (package != "testing" && !package.ends_with(')'))
        .then_some((package.trim_end_matches("_test"), benchmark))
}

/// The work of a runtime, which follows from what the program does and is never its cause.
pub fn is_runtime(name: &str) -> bool {
    name.starts_with("runtime.")
        || ["(garbage collector)", "(program)", "(idle)", "malloc", "free"].contains(&name)
}

/// Runs apart from the program's own stacks, yet is part of what the program costs.
pub fn is_collector(name: &str) -> bool {
    ["(garbage collector)", "runtime.gcBgMarkWorker", "runtime.bgsweep"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_function_has_one_key() {
        let alike = [
            [
                ("a.com/x", "a.com/x.Map[go.shape.int].func1.2"),
                ("", "a.com/x.Map[go.shape.struct { A []int }].func3"),
            ],
            [("main", "main.run-range1"), ("", "main.run")],
            [("shop.pricing", "tax"), ("", "tax (/tmp/b/shop/pricing.py:31)")],
            [("file:///tmp/a/orders.js", "price"), ("srv.app:orders", "price")],
            [("shop", "a::b::{{closure}}::h0123456789abcdef"), ("shop", "a::b")],
        ];
        let keys = alike.map(|pair| pair.map(|(package, name)| stable_key(package, name)));
        assert!(keys.iter().all(|[a, b]| a == b), "{keys:?}");
        assert_ne!(stable_key("shop.pricing", "load"), stable_key("shop.cart", "load"));
        assert_ne!(stable_key("", "[libc.so.6]"), stable_key("", "[libm.so.6]"));
    }
}
