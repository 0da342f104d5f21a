//! `compare`: inputs, output formats and exit codes.

use crate::support::{METADATA, Outcome, Workspace, gzip, repository, rows, timings};

#[test]
fn the_readmes_comparison_prints_what_the_readme_shows() {
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("perftrail compare")).unwrap();
    let workspace = Workspace::new();
    workspace.link(&repository("samples"), "samples");
    let printed = workspace.run(&format!("compare{command}")).exits(0).stdout;
    let (shown, _) = printed.split_once("\nUnchanged").unwrap();
    assert!(readme.contains(shown), "{shown}");
}

#[test]
fn each_format_keeps_its_shape() {
    let workspace = Workspace::new();
    for format in ["text", "json", "csv", "markdown", "influx"] {
        let outcome = workspace.run(&format!(
            "compare old.txt new.txt {METADATA} --run-time 2026-01-02 --tag gc=off --format {format}"
        ));
        insta::assert_snapshot!(format, outcome.exits(0).stdout);
    }
}

#[test]
fn files_folders_and_standard_input_agree() {
    let workspace = Workspace::new();
    let expected = workspace.json("compare old.txt new.txt");
    let text = String::from_utf8(workspace.read("new.txt")).unwrap();
    let utf16: Vec<_> =
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(workspace.pipe(&gzip(&utf16), "compare old.txt - --format json").json(), expected);

    let (first, second) = text.split_at(text.find("BenchmarkSame").unwrap());
    workspace.write("folder/a.log", first);
    workspace.write("folder/deep/b", gzip(format!("pkg: shop\n{second}").as_bytes()));
    workspace.write("folder/.hidden", timings("Hidden", 1));
    workspace.link(&workspace.path("folder/a.log"), "folder/latest");
    assert_eq!(workspace.json("compare old.txt folder"), expected);
}

#[test]
fn a_large_comparison_counts_the_unchanged_and_leads_with_the_worst() {
    let workspace = Workspace::new();
    let same: String = (0..40).map(|index| timings(&format!("Same{index}"), 100)).collect();
    workspace.write(
        "old.txt",
        same.clone() + &timings("Small", 100) + &timings("Better", 100) + &timings("Large", 100),
    );
    workspace
        .write("new.txt", same + &timings("Small", 110) + &timings("Better", 10) + &timings("Large", 150));

    let text = workspace.run("compare old.txt new.txt").exits(0).stdout;
    assert!(
        text.starts_with("43 results: 2 regressed, 1 improved, 40 unchanged\n") && !text.contains("Same"),
        "{text}"
    );
    assert!(text.find("Large") < text.find("Small") && text.find("Small") < text.find("Better"), "{text}");
    assert_eq!(workspace.run("compare old.txt new.txt --all").stdout.matches("Same").count(), 40);
    assert_eq!(rows(&workspace.json("compare old.txt new.txt")["results"]).len(), 43);
    let limited = workspace.json("compare old.txt new.txt --limit 1");
    assert_eq!((rows(&limited["results"]).len(), &limited["results"][0]["name"]), (1, &"Large".into()));
}

#[test]
fn only_a_gate_turns_verdicts_into_exit_codes() {
    let workspace = Workspace::new();
    for (flags, code) in [
        ("", 0),
        ("--threshold 10", 1),
        ("--threshold 25%", 0),
        ("--threshold 10 --limit 1 --filter ^shop.Same$", 0),
        ("--fail-on regressed", 1),
        ("--fail-on failed,unchanged", 3),
        ("--fail-on slow", 2),
        ("--threshold -1", 2),
        ("--filter Nothing", 2),
        ("--filter mark", 2),
        ("--threshold 10 --filter ^BenchmarkSlow", 1),
        ("--filter (", 2),
    ] {
        assert_eq!(workspace.run(&format!("compare old.txt new.txt {flags}")).code, Some(code), "{flags}");
    }
    workspace.write("one.txt", "BenchmarkX 1 1 ns/op");
    workspace.run("compare one.txt one.txt --threshold 5").exits(3).says("no result could be judged");
    Outcome::of(
        workspace
            .command("compare old.txt new.txt")
            .envs([("PERFTRAIL_THRESHOLD", ""), ("PERFTRAIL_FORMAT", "")]),
    )
    .exits(0);
}

#[test]
fn a_closed_pipe_keeps_the_gates_answer() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for format in ["text", "csv", "json"] {
        let workspace = Workspace::new();
        Outcome::of(
            workspace
                .command("compare old.txt new.txt --threshold 5 --format")
                .arg(format)
                .stdout(writer.try_clone().unwrap()),
        )
        .exits(1);
    }
}

#[test]
fn bad_input_is_refused_and_nothing_is_saved() {
    let workspace = Workspace::new();
    workspace.write("empty", "");
    workspace.write("binary", (0..=255).cycle().take(5000).collect::<Vec<u8>>());
    workspace.write("cut.gz", &gzip(&workspace.read("new.txt"))[..100]);
    workspace.write("long", format!("BenchmarkX 1 1 x\n{}", "x".repeat(2 << 20)));
    workspace.write("other", timings("Other", 1));
    std::fs::File::create(workspace.path("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    std::fs::create_dir(workspace.path("folder")).unwrap();
    for (name, message) in [
        ("empty", "it is empty; check"),
        ("binary", "it is binary, not text; give"),
        ("cut.gz", "gzip data is cut off or damaged"),
        ("long", "line 2 is longer than the limit of 1 MiB; remove"),
        ("huge", "larger than the limit of 1 GiB"),
        ("other", "have no benchmark in common"),
        ("folder", "the folder has no files"),
        ("missing", "No such file"),
    ] {
        for save in ["", "--save"] {
            let outcome = workspace
                .run(&format!("compare old.txt {name} {METADATA} {save}"))
                .exits(2)
                .says(message)
                .says(name);
            assert_eq!(outcome.stdout, "");
        }
    }
    workspace.run("compare - -").exits(2).says("only one side");
    assert!(!workspace.path(".perftrail").exists());
}

#[test]
fn names_stay_text() {
    let workspace = Workspace::new();
    workspace.write("odd.txt", format!("pkg: @all\n{}", timings("=cmd()|`<b>`,\"\u{7}", 100)));
    let print = |format| workspace.run(&format!("compare odd.txt odd.txt --format {format}")).exits(0).stdout;
    assert!(print("csv").contains("\n'@all,\"'=cmd()|`<b>`,\"\"\u{7}\",sec/op,"), "{}", print("csv"));
    assert!(
        print("markdown").contains(r#"| `@all` | `` =cmd()\|`<b>`,"\u{7} `` |"#),
        "{}",
        print("markdown")
    );
    assert!(!print("text").contains(['\u{7}', '\u{1b}']));
}
