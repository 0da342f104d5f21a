//! A document holds all of what it stands for.

use perftrail_api::{AsDocument, documents};
use perftrail_bench::{Comparison, Log, Sides, compare};
use perftrail_model::Convert;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A result with an extreme value, one of the lines that surround results, or any short text.
const ANY_LINE: &str = "(Benchmark[AB](/é)?(-2)?\t[01]\t(-?1e30[089]|0|-1|2|5e-324|NaN) (ns/op|x)\
                        |--- FAIL: BenchmarkA|panic: x|pkg: [ab]|FAIL|FAIL\ta\t1s|Unit x assume=exact\
                        |\\PC{0,9})";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_jumble_of_lines_gives_a_sound_document(
        logs in prop::array::uniform2(prop::collection::vec(ANY_LINE, 0..40))
    ) {
        let shared_result = "\npkg: z\nBenchmarkZ 1 1 x";
        let [old, new] = logs.map(|lines| [Log::from_bytes("log", lines.join("\n") + shared_result)]);
        let mut comparison = compare(Sides::read(("old", &old), ("new", &new)).unwrap());
        // Only a stored history has a use for these.
        comparison.scatter = None;
        comparison.results.iter_mut().for_each(|row| row.best = None);
        // JSON has no NaN or infinity, so this also shows that none got in.
        let json = serde_json::to_string(&AsDocument(&comparison)).unwrap();
        let read_back: Comparison = serde_json::from_str::<documents::Comparison>(&json).unwrap().convert();
        prop_assert_eq!(read_back, comparison);
    }
}
