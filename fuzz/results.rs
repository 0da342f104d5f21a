//! Every format of benchmark results, up to the verdicts.
#![no_main]

use perftrail_bench::{Log, Sides, compare, read_action_history, write_rows};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let log = |name: &str, bytes: &[u8]| Log::from_bytes(name, bytes.to_vec());
    let (first, second) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    let whole = vec![log("a-report.log", bytes)];
    let others = [
        vec![log("pair-1/a", bytes), log("pair-2/a", second), log("metadata.log", first)],
        vec![log("a/new/benchmark.json", first), log("a/new/sample.json", second)],
    ];
    // A run beside its own first half has missing benchmarks, and names that only one side shares.
    let half = vec![log("a-report.log", &bytes[..bytes.len() / 2])];
    read_action_history(&whole[0], "");
    for (old, new) in [(&whole, &whole), (&whole, &half), (&others[0], &others[0]), (&others[1], &others[1])] {
        if let Ok(sides) = Sides::read(("old", old), ("new", new)) {
            write_rows(&mut std::io::sink(), &compare(sides).results).unwrap();
        }
    }
});
