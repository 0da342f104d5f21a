//! Names that stay the same when a program is recompiled, moved, or profiled by another tool.

use std::sync::LazyLock;

use regex::Regex;

use crate::function::{Function, split_place};

/// Matches the parts of a name that can change while the function stays the same.
static UNSTABLE_PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        // Go's type arguments.
        r"\[.*\]",
        // Go's numbered closures and loop bodies.
        r"(\.(func|gowrap|deferwrap)\d+|-range\d+)(\.\d+)*",
        // Rust's symbol hashes, and the suffixes of LLVM's and GCC's copies of a function.
        r"::h[0-9a-f]{16}$|\.llvm\.\d+$|\.(isra|constprop|part|cold)(\.\d+)?",
        // Rust's closures.
        r"::\{\{?closure(#\d+)?\}\}?",
        // Python's inner functions and comprehensions.
        r"\.<locals>\..*",
        // Java's lambdas and anonymous classes.
        r"\$\$Lambda[$/][\w/.]*|\$\d+$",
        // A line number.
        r":\d+$",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});

const SOURCE_EXTENSIONS: [&str; 8] = [".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".rs"];

/// A key that is equal for one function in any two profiles. A closure has the key of the function around it.
pub fn stable_key(package: &str, name: &str) -> String {
    let (package, name) = match split_place(name) {
        Some(place) if package.is_empty() => (place.file, place.name),
        _ => (package, name),
    };
    // A name like `[libc.so.6]` has nothing but its brackets.
    let name = if name.starts_with('[') { name.into() } else { UNSTABLE_PARTS.replace_all(name, "") };
    // Go's names hold their package already.
    let is_qualified =
        name.contains('/') || name.strip_prefix(package).is_some_and(|rest| rest.starts_with('.'));
    let module = if is_qualified { "" } else { module_name(package) };
    format!("{module}:{name}")
}

/// Whether a function has no name of its own, so that it is best known by the function around it.
pub fn is_anonymous(name: &str) -> bool {
    let name = split_place(name).map_or(name, |place| place.name);
    ["(anonymous)", "<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>"].contains(&name)
}

/// The word by which the source defines a function, such as `Get` for `example.com/db.(*Table[int]).Get`.
pub fn identifier(name: &str) -> String {
    let name = UNSTABLE_PARTS.replace_all(split_place(name).map_or(name, |place| place.name), "");
    // Parameters follow the name in C++, whereas a receiver follows a dot in Go.
    let parameters =
        name.match_indices('(').map(|(at, _)| at).find(|at| name[..*at].ends_with(char::is_alphanumeric));
    name[..parameters.unwrap_or(name.len())].rsplit(['.', ':', ' ']).next().unwrap_or_default().to_owned()
}

/// Whether Python calls this method for an operator or the like, so that no caller names it.
pub fn is_special_method(name: &str) -> bool {
    let word = identifier(name);
    word.starts_with("__") && word.ends_with("__") && !["__init__", "__new__"].contains(&&*word)
}

/// The last part of a package or file, which is the only one that does not depend on where it is installed.
fn module_name(package: &str) -> &str {
    let stem =
        SOURCE_EXTENSIONS.iter().find_map(|extension| package.strip_suffix(extension)).unwrap_or(package);
    stem.rsplit(['/', '\\', ':', '.']).next().unwrap_or_default()
}

/// If the function is Go's `BenchmarkX`, or a closure in it, gives the package under test and the `X`.
pub fn benchmark_of(function: &Function) -> Option<(&str, &str)> {
    let (package, rest) = function.name.split_once(".Benchmark")?;
    let benchmark = rest.split(['.', '[', '-']).next()?;
    // As in `go test`, neither `Benchmarking` nor a method is a benchmark.
    let is_benchmark_name = !benchmark.is_empty() && !benchmark.starts_with(char::is_lowercase);
    let is_method = package.ends_with(')');
    if !is_benchmark_name || is_method || package == "testing" {
        return None;
    }
    Some((package.trim_end_matches("_test"), benchmark))
}

/// Whether a function is the loop in which Criterion runs a benchmark's operations.
pub fn is_criterion_loop(name: &str) -> bool {
    name.starts_with("criterion::") && name.contains("Bencher") && name.contains("::iter")
}

/// Whether a function is a runtime's work, which follows from what the program does and is never the cause.
pub fn is_runtime(name: &str) -> bool {
    name.starts_with("runtime.")
        || ["(garbage collector)", "(program)", "(idle)", "malloc", "free"].contains(&name)
}

/// Whether a function is a garbage collector, which runs outside the program's stacks but adds to its cost.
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
            [("shop.pricing", "tax"), ("", "tax.<locals>.<genexpr> (shop/pricing.py:33)")],
            [("file:///tmp/a/orders.js", "price"), ("srv.app:orders", "price")],
            [("shop", "a::b::{{closure}}::h0123456789abcdef"), ("shop", "a::b")],
        ];
        let keys = alike.map(|pair| pair.map(|(package, name)| stable_key(package, name)));
        assert!(keys.iter().all(|[a, b]| a == b), "{keys:?}");
        let names =
            ["a.com/db.(*Table[int]).Get.func1", "db::Table::Get(std::string const&)", "Table.Get (db.py:3)"];
        assert_eq!(names.map(identifier), ["Get"; 3]);
        assert_ne!(stable_key("shop.pricing", "load"), stable_key("shop.cart", "load"));
        assert_ne!(stable_key("", "[libc.so.6]"), stable_key("", "[libm.so.6]"));
    }
}
