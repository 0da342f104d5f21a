//! Profiles that are easy to misread, each with its right figures.

use serde_json::Value;

use crate::profilers::figures;
use crate::support::{Workspace, number, rows};

pub const FAULTS: &str = "testdata/faults/profiles";
/// A file, the fingerprint that version 0.1.0 gave one of its functions, and that function's name now.
const RELEASED: [(&str, u32, &str); 4] = [
    ("faults/profiles/same-name-files.pb.gz", 3_700_397_910, "parse"),
    ("faults/profiles/lambdas.folded", 4_153_759_844, "com/example/Cart$$Lambda.run"),
    ("faults/profiles/frame-types.folded", 2_552_716_459, "com/example/Cart.parse"),
    ("profiles/text/pyspy.folded", 734_749_864, "compute_tax"),
];

fn top(file: &str) -> Value {
    Workspace::new().json(&format!("profile top {FAULTS}/{file}"))
}

/// The name, the package and the percentage of each function that has some self cost.
fn shares(top: &Value) -> Vec<String> {
    let own = rows(&top["functions"]).iter().filter(|function| function["self"] != 0);
    let share = |function: &Value| {
        let [name, package] = ["name", "package"].map(|key| function[key].as_str().unwrap());
        let percent = 100.0 * number(&function["self"]) / number(&top["total"]);
        [name, package.rsplit('/').next().unwrap(), &percent.to_string()].join(" ").replace("  ", " ")
    };
    own.map(share).collect()
}

fn usual_shares(prefix: &str, package: &str) -> [String; 4] {
    [("parse", 50), ("lookup", 30), ("render", 15), ("flush", 5)]
        .map(|(name, percent)| format!("{prefix}{name} {package} {percent}").replace("  ", " "))
}

#[test]
fn one_name_in_two_files_or_binaries_is_two_functions() {
    for (file, first, second) in [
        ("same-name-files.pb.gz", "parse orders.c 50", "parse users.c 30"),
        ("same-name-binaries.pb.gz", "parse liborders.so 50", "parse libusers.so 30"),
    ] {
        assert_eq!(shares(&top(file)), [first, second, "render 15", "flush 5"]);
    }
}

#[test]
fn a_released_fingerprint_still_finds_its_function() {
    let workspace = Workspace::new();
    for (file, fingerprint, name) in RELEASED {
        let data = format!("--data {fingerprint}");
        workspace.run(&format!("profile add testdata/{file} {data}")).exits(0);
        assert_eq!(workspace.json(&format!("examples {fingerprint} {data}"))["function"]["name"], name);
    }
}

#[test]
fn one_name_in_two_folders_is_two_functions_wherever_they_are_installed() {
    let explanation = Workspace::new().json(&format!(
        "explain --profiles {FAULTS}/same-name-old.cpuprofile {FAULTS}/same-name-new.cpuprofile"
    ));
    let causes: Vec<_> = rows(&explanation["functions"]).iter().filter(|it| it["is_cause"] == true).collect();
    let [cause] = causes[..] else { panic!("{explanation}") };
    assert!(cause["name"] == "render" && cause["file"].as_str().unwrap().ends_with("users/index.js"));
    assert_eq!(
        [&cause["baseline"], &cause["experiment"]].map(|it| (number(it) / 1e6).round()),
        [120.0, 360.0]
    );
}

#[test]
fn a_java_method_is_one_function_however_it_was_compiled_or_numbered() {
    assert_eq!(shares(&top("frame-types.folded")), usual_shares("com/example/Cart.", ""));
    assert_eq!(figures(&top("lambdas.folded"), "com/example/Cart$$Lambda.run", ""), [0.0, 80.0]);
}

#[test]
fn what_is_no_profile_is_refused_by_name_and_not_stored() {
    let workspace = Workspace::new();
    for (file, cause) in [
        ("foreign-graph.json", "no profile that perftrail knows"),
        ("foreign-log.json", "no profile"),
        ("two-counts.folded", "a difference of folded stacks"),
    ] {
        for command in ["top", "add"] {
            workspace.run(&format!("profile {command} {FAULTS}/{file}")).exits(2).says(file).says(cause);
        }
    }
    assert_eq!(workspace.json("functions")["profiles"], 0);

    let empty = r#"{"nodes":[{"id":1,"callFrame":{"functionName":"(root)"}}],"samples":[],"timeDeltas":[]}"#;
    workspace.pipe(empty.as_bytes(), "profile add -").exits(0).says("Stored 1");
    let plain = workspace.pipe(b"main;parse 70\nmain;shard 7 30\n", "profile top - --format json").json();
    assert_eq!(shares(&plain), ["parse 70", "shard 7 30"]);
}

#[test]
fn cachegrind_is_read() {
    let top = top("cachegrind.out.gz");
    for (name, file, own) in [
        ("hash", "accounts.c", 3_840_200.0),
        ("hash", "main.c", 1_800_200.0),
        ("roll_up", "main.c", 1_453_280.0),
        ("post_entries", "accounts.c", 1_280_480.0),
    ] {
        assert_eq!(figures(&top, name, file)[0], own);
    }
}

#[test]
fn hybrid_cores_add_up_and_different_events_do_not() {
    let workspace = Workspace::new();
    let text = String::from_utf8(workspace.read(&format!("{FAULTS}/perf-hybrid.txt"))).unwrap();
    let read = |text: &str| workspace.pipe(text.as_bytes(), "profile top - --format json").json();
    for text in [text.clone(), text.replace("/cycles/P", "/cycles:Pu/")] {
        let top = read(&text);
        assert_eq!((shares(&top), &top["sample_type"]), (usual_shares("", "shop").into(), &"cycles".into()));
    }
    let mixed = read(&text.replace("cpu_atom/cycles", "cpu_atom/instructions"));
    assert!(number(&mixed["total"]) < number(&read(&text)["total"]));
}

#[test]
fn perf_script_needs_no_time() {
    let top = top("perf-no-time.txt");
    for (name, samples) in [("hash", 37.0), ("post_entries", 14.0), ("roll_up", 9.0)] {
        assert_eq!(figures(&top, name, "ledger")[0], samples * 2_004_008.0);
    }
}

#[test]
fn fractional_weights_keep_their_shares() {
    assert_eq!(shares(&top("fractions.speedscope.json")), ["parse 40", "lookup 30", "render 20", "flush 10"]);
}

#[test]
fn every_form_of_a_v8_profile_is_read() {
    for file in ["head.cpuprofile", "hit-counts.cpuprofile", "wrapped.cpuprofile"] {
        assert_eq!(shares(&top(file)), usual_shares("", "main.js"), "{file}");
    }
    assert_eq!(top("head.cpuprofile")["total"], 100_000_000);
}

#[test]
fn unused_pprof_functions_need_no_id() {
    assert_eq!(shares(&top("function-ids-zero.pb.gz")), usual_shares("", ""));
}
