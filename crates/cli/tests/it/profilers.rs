//! Real captures of each profiler against the figures of its own tools.

use serde_json::Value;

use crate::support::{Workspace, number, rows};

/// What a capture should give, and its path.
struct Capture {
    expected: Value,
    path: String,
}

impl Capture {
    fn of(workspace: &Workspace, folder: &str) -> Self {
        let folder = format!("testdata/profilers/{folder}");
        let expected: Value =
            serde_json::from_slice(&workspace.read(&format!("{folder}/expected.json"))).unwrap();
        Self { path: format!("{folder}/{}", expected["file"].as_str().unwrap()), expected }
    }

    fn functions(&self) -> &[Value] {
        rows(&self.expected["functions"])
    }

    /// The functions of the file, which must be those of a store that holds only the file.
    fn top(&self, flags: &str) -> Value {
        let workspace = Workspace::new();
        let top = workspace.json(&format!("profile top {} {flags}", self.path));
        workspace.run(&format!("profile add {}", self.path)).exits(0);
        let stored = workspace.json(&format!("functions --all {flags}"));
        let sorted = |list: &Value| {
            let row = |it: &Value| ["fingerprint", "self", "total", "charged"].map(|key| it[key].to_string());
            let mut all: Vec<_> = rows(&list["functions"]).iter().map(row).collect();
            all.sort();
            all
        };
        assert_eq!((sorted(&stored), &stored["sample_type"]), (sorted(&top), &top["sample_type"]));
        top
    }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

/// `self` and `total` of the one function with this name whose package ends in `package`.
#[track_caller]
pub fn figures(list: &Value, name: &str, package: &str) -> [f64; 2] {
    let is_meant = |it: &&Value| it["name"] == name && text(it, "package").ends_with(package);
    let found: Vec<_> = rows(&list["functions"]).iter().filter(is_meant).collect();
    assert_eq!(found.len(), 1, "`{name}` of `{package}` in {list}");
    own_and_total(found[0])
}

fn own_and_total(function: &Value) -> [f64; 2] {
    ["self", "total"].map(|key| number(&function[key]))
}

#[track_caller]
fn assert_lines(workspace: &Workspace, capture: &Capture) {
    let found = workspace.json(&format!("profile top {} --lines", capture.path));
    for wanted in rows(&capture.expected["lines"]) {
        let is_meant = |it: &&Value| it["file"] == wanted["file"] && it["line"] == wanted["line"];
        let line = rows(&found["lines"]).iter().find(is_meant).unwrap();
        assert_eq!(line["self"], wanted["self"], "{wanted}");
        assert!(wanted["total"].is_null() || line["total"] == wanted["total"], "{line} against {wanted}");
    }
}

/// The package and the name of a method that `jfr print --json` describes.
pub fn java_names(class: &str, method: &str, descriptor: &str) -> (String, String) {
    let (package, class) = class.split("$$Lambda").next().unwrap().rsplit_once('.').map_or_else(
        || ("", class.to_owned()),
        |(package, short)| {
            (package, short.to_owned() + if class.contains("$$Lambda") { "$$Lambda" } else { "" })
        },
    );
    let parameters = match descriptor.split(')').next().unwrap() {
        "(" => "",
        "(J" => "long",
        "(JI" => "long, int",
        "(DI" => "double, int",
        "([Ljava/lang/String;" => "String[]",
        other => panic!("no name for {other}"),
    };
    (package.to_owned(), format!("{class}.{method}({parameters})"))
}

#[test]
fn flight_recorder_agrees_with_jfr_print() {
    let capture = Capture::of(&Workspace::new(), "jfr");
    let period = number(&capture.expected["period_ns"]);
    for (flags, list, sum, scale) in [
        ("", "functions", "sum", period),
        ("--sample-type samples", "functions", "sum", 1.0),
        ("--sample-type alloc_space", "allocated_bytes", "allocated_sum", 1.0),
    ] {
        let top = capture.top(flags);
        assert_eq!(number(&top["total"]), number(&capture.expected[sum]) * scale);
        for wanted in rows(&capture.expected[list]) {
            let (package, name) =
                java_names(text(wanted, "class"), text(wanted, "name"), text(wanted, "descriptor"));
            assert_eq!(figures(&top, &name, &package), own_and_total(wanted).map(|value| value * scale));
        }
    }

    let workspace = Workspace::new();
    let added = workspace.json(&format!("profile add {}", capture.path));
    let id = text(&added["profiles"][0], "id");
    let opened = workspace.json(&format!("profile tree {id}"));
    for (name, samples) in capture.expected["threads"].as_object().unwrap() {
        let (thread, _) = opened["threads"].as_object().unwrap().iter().find(|(_, it)| *it == name).unwrap();
        let alone = workspace.json(&format!("profile tree {id} --thread {thread}"));
        assert_eq!(number(&alone["total"]), number(samples) * period);
    }
}

#[test]
fn cprofile_agrees_with_pstats_and_its_tree_is_an_estimate() {
    let workspace = Workspace::new();
    let capture = Capture::of(&workspace, "cprofile");
    let top = capture.top("");
    // Each function's seconds are rounded to whole nanoseconds.
    assert!((number(&top["total"]) - number(&capture.expected["sum"])).abs() <= 50.0);
    for wanted in capture.functions() {
        let found = figures(&top, text(wanted, "name"), text(wanted, "file").trim_start_matches('~'));
        assert_eq!(found, own_and_total(wanted), "{wanted}");
    }
    workspace.run(&format!("profile add {}", capture.path)).exits(0);
    assert_eq!(workspace.json("profile tree")["is_estimate"], true);
    assert!(workspace.run("profile tree").stdout.contains("this tree is an estimate"));
}

#[test]
fn callgrind_agrees_with_callgrind_annotate() {
    let workspace = Workspace::new();
    for folder in ["callgrind", "callgrind-instr"] {
        let capture = Capture::of(&workspace, folder);
        let top = capture.top("");
        assert_eq!((&top["total"], &top["sample_type"]), (&capture.expected["sum"], &"Ir".into()));
        // `callgrind_annotate` has a row for each file that a function has code in, and for deeper recursion.
        let lines = workspace.json(&format!("profile top {} --lines", capture.path));
        let own_in = |list: &[Value], wanted: &Value| -> f64 {
            let is_meant = |row: &&Value| {
                row["file"] == wanted["file"] && text(row, "name").trim_end_matches("'2") == wanted["name"]
            };
            list.iter().filter(is_meant).map(|row| number(&row["self"])).sum()
        };
        for wanted in capture.functions().iter().filter(|row| !row["total"].is_null()) {
            assert_eq!(
                own_in(rows(&lines["lines"]), wanted),
                own_in(capture.functions(), wanted),
                "{wanted}"
            );
            if text(wanted, "file").ends_with(".c") {
                assert_eq!(
                    figures(&top, text(wanted, "name"), text(wanted, "file"))[1],
                    number(&wanted["total"])
                );
            }
        }
    }
    let capture = Capture::of(&workspace, "callgrind");
    assert_lines(&workspace, &capture);
    let top = capture.top("");
    assert_eq!(figures(&top, "post_entries", "accounts.c")[0], 640_440.0 + 640_040.0);
    assert_eq!(figures(&top, "roll_up", "main.c")[0], 5920.0 + 1_447_360.0);
}

#[test]
fn a_traces_samples_are_its_default() {
    let capture = Capture::of(&Workspace::new(), "trace-sampled");
    let top = capture.top("");
    assert_eq!(top["total"], capture.expected["sum"]);
    for wanted in capture.functions() {
        let found = figures(&top, text(wanted, "name"), text(wanted, "url").trim_start_matches("file://"));
        assert_eq!(found, own_and_total(wanted), "{wanted}");
    }
}

#[test]
fn a_traces_spans_nest() {
    for folder in ["trace-begin-end", "trace-complete"] {
        let capture = Capture::of(&Workspace::new(), folder);
        let top = capture.top("");
        assert_eq!(top["total"], capture.expected["sum"]);
        for wanted in capture.functions() {
            let (name, place) = text(wanted, "name").split_once(" (").unwrap_or((text(wanted, "name"), ""));
            assert_eq!(figures(&top, name, place.split(':').next().unwrap()), own_and_total(wanted));
        }
    }
}

#[test]
fn samply_has_one_function_for_javascript_and_a_binary_for_bare_addresses() {
    let workspace = Workspace::new();
    for folder in ["firefox", "firefox-unsymbolicated"] {
        let capture = Capture::of(&workspace, folder);
        let wall =
            workspace.run(&format!("profile top {} --format json", capture.path)).says("bare addresses");
        let [sum, period] = ["sum", "period_ns"].map(|key| number(&capture.expected[key]));
        assert_eq!(number(&wall.json()["total"]), sum * period);
        let top = capture.top("--sample-type samples");
        let binaries = capture.expected["self_by_lib"].as_object().unwrap();
        for (binary, samples) in binaries.iter().filter(|(binary, _)| !binary.ends_with(".map")) {
            assert_eq!(figures(&top, &format!("[{binary}]"), binary)[0], number(samples));
        }
    }

    let capture = Capture::of(&workspace, "firefox");
    let top = capture.top("--sample-type samples");
    for name in ["applyCoupons", "parseCart", "renderPage", "checkout"] {
        let frames = || capture.functions().iter().filter(|frame| text(frame, "name").contains(name));
        let label = frames().find(|frame| frame["lib"] == "").unwrap();
        let own = frames().map(|frame| number(&frame["self"])).sum();
        assert_eq!(figures(&top, name, "/srv/store/main.js"), [own, number(&label["total"])]);
    }
}

#[test]
fn labels_and_lines_agree_with_pprof() {
    let workspace = Workspace::new();
    let capture = Capture::of(&workspace, "pprof-labels");
    let top = capture.top("");
    assert_eq!(top["total"], capture.expected["sum"]);
    for wanted in capture.functions() {
        assert_eq!(figures(&top, text(wanted, "name"), ""), own_and_total(wanted));
    }
    for label in rows(&capture.expected["labels"]) {
        let top = capture.top(&format!("--label {}={}", text(label, "key"), text(label, "value")));
        assert_eq!(top["total"], label["sum"]);
        for (name, own) in label["self"].as_object().unwrap() {
            assert_eq!(figures(&top, name, "")[0], number(own));
        }
    }
    assert_lines(&workspace, &capture);
}
