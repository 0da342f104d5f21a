//! Who is blamed, on folded stacks with known causes.

use perftrail_profile::diff::{Basis, Diff, Differ, Incomparable, Source};
use perftrail_profile::{ReadOptions, read};

const REST: &str = "main;parse 2000|main;render 1500|main;store 1000|main;log 500";

/// Lines are separated by `|`. Names that start with `x` are libraries.
fn compare(sides: [&str; 2], basis: Basis, benchmark: Option<&str>) -> Result<Diff, Incomparable> {
    let mut differ = Differ::default();
    let in_app = ('a'..='z').filter(|letter| *letter != 'x').map(String::from).collect();
    let options = ReadOptions { in_app, keeps_lines: true, ..ReadOptions::default() };
    for (side, text) in sides.into_iter().enumerate() {
        let contents = read(&text.replace('|', "\n").into(), &options).unwrap();
        differ.add(side, Source { benchmark, ..Source::whole(&contents.items[0].profile, 0) });
    }
    differ.finish(basis).map(|(diff, _)| diff)
}

/// The experiment also ran half as long again.
fn cause(before: &str, after: &str) -> Option<String> {
    let longer = format!("{after}|{REST}")
        .split('|')
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(stack, count)| format!("{stack} {}|", count.parse::<u32>().unwrap() * 3 / 2))
        .collect::<String>();
    let diff = compare([&format!("{before}|{REST}"), &longer], Basis::Unknown, None).unwrap();
    diff.cause().map(|cause| cause.function.name.to_string())
}

#[test]
fn the_function_that_made_the_difference_is_the_cause() {
    let cases = [
        ("a leaf, not its callers", "main;api;tax 1000", "main;api;tax 2000", Some("tax")),
        ("more than half of all", "main;tax 9000", "main;tax 18000", Some("tax")),
        (
            "a library call",
            "main;tax;xsort;xswap 1000|main;cart;xsort 900",
            "main;tax;xsort;xswap 2000|main;cart;xsort 900",
            Some("tax"),
        ),
        (
            "a slower library",
            "main;tax;xsort 1000|main;cart;xsort 900",
            "main;tax;xsort 2000|main;cart;xsort 1800",
            Some("xsort"),
        ),
        (
            "more calls of a shared function",
            "main;tax;round 800|main;cart;round 800",
            "main;tax;round 1600|main;cart;round 800",
            Some("tax"),
        ),
        (
            "a slower shared function",
            "main;tax;round 800|main;cart;round 800",
            "main;tax;round 1600|main;cart;round 1600",
            Some("round"),
        ),
        (
            "more calls of two",
            "main;tax;rate 800|main;tax;round 600",
            "main;tax;rate 1600|main;tax;round 1200",
            Some("tax"),
        ),
        (
            "stacks that were torn or cut short",
            "main;api;tax 900|main;cart;tax 90|tax 500",
            "main;api;tax 3600|main;cart;tax 80|tax 500",
            Some("tax"),
        ),
        (
            "one of two callees",
            "main;tax;rate 800|main;tax;round 600",
            "main;tax;rate 1600|main;tax;round 600",
            Some("rate"),
        ),
        (
            "recursion",
            "main;walk;walk 500|main;walk 500",
            "main;walk;walk;walk 900|main;walk;walk 600|main;walk 500",
            Some("walk"),
        ),
        (
            "allocation",
            "main;tax;runtime.mallocgc 300|runtime.gcBgMarkWorker 300",
            "main;tax;runtime.mallocgc 1200|runtime.gcBgMarkWorker 1900",
            Some("tax"),
        ),
        ("a new function", "main;api 1000", "main;api 1000|main;api;audit 900", Some("audit")),
        (
            "an untouched callee that is now called",
            "main;round 1000|main;cart;format 300",
            "main;round 1400|main;round;format;digits 900|main;round;format 300|main;cart;format 300",
            Some("round"),
        ),
        (
            "two changes below one entry point",
            "main;tax 1000|main;cart 1000",
            "main;tax 3000|main;cart 2200",
            Some("tax"),
        ),
        (
            "a shared function that was rewritten, and is slower for one caller's input",
            "main;tax;round (a.py:5) 500|main;tax;round (a.py:6) 500|main;cart;round (a.py:5) 800",
            "main;tax;round (a.py:5) 500|main;tax;round (a.py:9) 1400|main;cart;round (a.py:5) 800",
            Some("round"),
        ),
        (
            "more calls from a function that costs little itself",
            "main;tax 20|main;tax;round 600|main;cart;round 600",
            "main;tax 80|main;tax;round 2400|main;cart;round 600",
            Some("tax"),
        ),
        ("a sliver that grew", "main;tax 30", "main;tax 150", None),
        ("one that got faster", "main;tax 9000", "main;tax 3000", None),
        ("a waiting thread", "work;Condition.wait 1000", "work;Condition.wait 9000", None),
        ("inlined", "main;tax 200|main;tax;mix 1500", "main;tax 1700", None),
        ("no longer inlined", "main;tax 1700", "main;tax 200|main;tax;mix 1500", None),
        ("renamed", "main;api;old 1500", "main;api;new 1500", None),
        (
            "renumbered",
            "main;p.F.func1 900|main;p.G[go.shape.int] 900",
            "main;p.F.func2 900|main;p.G[go.shape.int64] 900",
            None,
        ),
        ("within sampling error", "main;tax 100", "main;tax 125", None),
    ];
    for (case, before, after, expected) in cases {
        assert_eq!(cause(before, after).as_deref(), expected, "{case}");
    }
}

#[test]
fn a_slowdown_in_most_of_the_profile_is_not_scaled_away() {
    let side = |factor: u32| {
        let steps = ["a", "b", "c", "d", "e", "f"].map(|step| format!("main;sort;{step} {}|", 150 * factor));
        steps.concat() + "main;load 100"
    };
    for basis in [Basis::Unknown, Basis::Ratio(6.4)] {
        let diff = compare([&side(1), &side(7)], basis, None).unwrap();
        assert!((diff.experiment / diff.baseline - 6.4).abs() < 0.1, "{diff:?}");
        assert_eq!(&*diff.cause().unwrap().function.name, "sort");
    }
}

#[test]
fn a_benchmark_is_scaled_by_its_time_per_operation_and_split_from_the_others() {
    let sides = [
        "p.BenchmarkA;p.sum 500|p.BenchmarkA;p.copy 500|p.BenchmarkB;p.other 1000",
        "p.BenchmarkA.func1;p.sum 750|p.BenchmarkA;p.copy 250|p.BenchmarkB;p.new 9000",
    ];
    let diff = compare(sides, Basis::Operation([100.0, 200.0]), Some("A")).unwrap();
    let cause = diff.cause().unwrap();
    assert_eq!(
        (&*cause.function.name, cause.baseline, cause.experiment, cause.share),
        ("p.sum", 50.0, 150.0, Some(1.0))
    );
    assert_eq!(diff.functions.len(), 2);
}

#[test]
fn profiles_that_cannot_be_compared_say_why() {
    let refusal = |sides| compare(sides, Basis::Unknown, None).unwrap_err().to_string();
    assert!(refusal(["a;b 500", "c;d 500"]).contains("no function in common"));
    assert!(refusal(["a;b 500", "a;b 3"]).starts_with("the experiment has too few samples"));
    let of_another = compare(["p.BenchmarkB;p.sum 500"; 2], Basis::Operation([1.0, 2.0]), Some("A"));
    assert!(of_another.unwrap_err().to_string().starts_with("the baseline has no sample of the work"));
}

#[test]
fn counted_instructions_name_a_cause_that_sampling_could_not() {
    let sides = ["total 8500\nchecksum 4000", "total 8500\nchecksum 4200"];
    let cause = |basis| compare(sides, basis, None).unwrap().cause().map(|it| it.function.name.to_string());
    assert_eq!(cause(Basis::Instructions([125.0, 127.0])).as_deref(), Some("checksum"));
    assert_eq!(cause(Basis::Operation([125.0, 127.0])), None);
}

#[test]
fn the_way_in_which_criterion_reaches_its_loop_is_no_cause() {
    let side = |warm_up: u32, measuring: u32, checksum: u32| {
        let lines = |(phase, share): (&str, u32)| {
            let outer = format!("main;profile;{phase};criterion::bencher::Bencher<M>::iter;checkout");
            format!("{outer};total {}\n{outer};checksum {}\n", 60 * share, checksum * share)
        };
        [("warm_up", warm_up), ("from_iter", measuring)].map(lines).concat()
    };
    let diff =
        compare([&side(12, 8, 40), &side(6, 14, 100)], Basis::Operation([100.0, 160.0]), None).unwrap();
    assert_eq!(&*diff.cause().unwrap().function.name, "checksum");
}
