//! Results as CSV or TSV.

use perftrail_bench::{Better, Verdict, WarningCode};

use crate::{compare_texts, only, read, refusal, try_compare_folders, verdicts, warnings};

fn read_table(text: &str) -> Vec<String> {
    read(&compare_texts(text, text))
}

#[test]
fn spreadsheets_of_any_locale_agree() {
    for text in [
        "name,value,unit\nbuild,1234.5,ms\nbuild,1500,ms\n",
        "build,1234.5,ms\nbuild,1.5,s",
        "sep=;\nName;Wert;Einheit\nbuild;1.234,5;ms\nbuild;1.500;ms\n",
        "Our builds;;\n;;\nUnit;Benchmark;Value\nms;build;1234,5\nms;build;1500\n;Total;2734,5\n",
        "name\ttime (ms)\nbuild\t\"1,234.5\"\n\nbuild\t1500\n",
        "run,date,name,wall_ms,note\n1,2026-01-01,build,1234.5,cold\n2,2026-01-02,build,1500,\n",
        "Cores,8\nname,Lauf,value,uom\nbuild,1,1234.5,ms\nbuild,1,1500,\nbuild,1,,\n",
        "test,result,duration (s)\nbuild,pass,1.2345\nbuild,pass,1.5\n",
        "name,stddev (ms),time (ms)\nbuild,3.5,1234.5\nbuild,4.1,1500\n",
        "name,time\n,(ms)\nbuild,1234.5\nbuild,1500\n",
        "name,mean,allocated\nbuild,1234.5 ms,40 B\nbuild,1.5 s,40 B\n",
        "name,value,unit\nｂuild,１２３４.5,ｍｓ\nbuild,1500,ms.\n",
        "# a comment\nname,value\nbuild,1234.5 ms\nname,value\nbuild,1.5 s\n",
    ] {
        assert_eq!(read_table(text), ["build sec/op 2 1.36725"], "{text}");
    }
}

#[test]
fn what_is_ambiguous_names_its_cause() {
    for (text, cause) in [
        ("name;value\na;48.000\na;47.200\n", "line 2: `48.000` could"),
        ("name\tvalue\tload\na\t990\t1,5\na\t1.010\t2,5\n", "line 3: `1.010` could"),
        ("name,value\na,\"1,234\"\n", "line 2: `1,234` could"),
        ("name,value\na,12,5\n", "line 2 has more cells"),
        ("name,value,unit\na,12,5\n", "line 2 has more cells"),
        ("name;value\na;1,5\nb;2.25\n", "line 2: `1,5` has a decimal comma"),
        ("name\tvalue\na\t990\n\n\na\t1.010\n", "line 5: `1.010` could"),
        ("name,value\na,1:23\n", "line 2 has `1:23` as its value"),
        ("name,value\n\u{fffd},1\n", "line 2 is not in UTF-8"),
        ("name,time (ms)\na,1\nname,time (s)\na,1\n", "line 3 starts a table with other headings"),
        ("name,rows_sec\na,1\n", "may be a time or a rate"),
        ("name,old,new\na,1,2\n", "`old`, `new` have numbers"),
        ("name,elapsed,error %\na,1.5,0.2\n", "`elapsed`, `error %` have numbers"),
        ("name,elapsed,stddev (ms)\na,1.5,0.2\n", "`elapsed`, `stddev (ms)` have numbers"),
    ] {
        let said = refusal("name,value\na,1\n", text);
        assert!(said.contains(cause), "{text}: {said}");
    }
    assert_eq!(read_table("name,value\na,48.000\n"), ["a value 1 48"]);
    assert_eq!(read_table("name;value\na;48.000\nb;0.5\n")[0], "a value 1 48");
}

#[test]
fn a_column_that_differs_within_a_name_tells_benchmarks_apart() {
    let table = |version| {
        format!(
            "name,threads,version,value\nsort,1,{version},8\nsort,8,{version},2\nsort,1,{version},9\nsum,1,{version},5\n"
        )
    };
    let expected = ["sort (threads = 1) value 2 8.5", "sort (threads = 8) value 1 2", "sum value 1 5"];
    assert_eq!(read(&compare_texts(&table("v1"), &table("v2"))), expected);
}

#[test]
fn further_measurements_are_skipped_aloud() {
    let text = "name,value,stddev\na,1,0.11\na,3,0.12\n";
    let comparison = compare_texts(text, text);
    assert_eq!(read(&comparison), ["a value 2 2"]);
    assert!(warnings(&comparison, WarningCode::BadValue)[0].contains("skipped `stddev`"));
}

#[test]
fn a_row_may_state_its_direction() {
    let text = "name,value,better\ncoverage,91%,higher\n";
    let comparison = compare_texts(text, text);
    assert_eq!((&*only(&comparison).unit, only(&comparison).better), ("%", Better::Higher));
}

#[test]
fn prose_with_a_comma_is_no_table() {
    assert!(refusal("a,1\n", "Warming up\nDone, 12\nGoodbye\n").contains("expected lines like"));
}

#[test]
fn a_rate_is_known_by_its_heading_or_its_name() {
    for start in [
        "name,throughput_mb_s\na",
        "name,req/s (avg)\na",
        "name,opsPerSec\na",
        "metric,value\nrequests_per_second",
    ] {
        let text = format!("{start},5\n");
        assert_eq!(only(&compare_texts(&text, &text)).better, Better::Higher, "{text}");
    }
}

#[test]
fn other_columns_are_told_by_what_they_hold() {
    let table = |heading: &str, cells: [&str; 4]| {
        format!("name,value,{heading}\n") + &String::from_iter(cells.map(|cell| format!("a,5,{cell}\n")))
    };
    for (heading, cells) in [
        ("Lauf", ["1", "2", "3", "4"]),
        ("rss", ["1021", "1043", "1002", "1077"]),
        ("build", ["#7", "#8", "#9", "#10"]),
    ] {
        assert_eq!(read_table(&table(heading, cells)), ["a value 4 5"], "{heading}");
    }
    for (heading, cells) in [
        ("threads", ["1", "2", "3", "4"]),
        ("rows", ["10", "100", "1000", "1024"]),
        ("build", ["debug", "release", "lto", "pgo"]),
    ] {
        assert_eq!(read_table(&table(heading, cells)).len(), 4, "{heading}");
    }
    for (heading, good, bad) in [("status", "ok", "FAILED"), ("exit_code", "0", "137")] {
        let comparison = compare_texts(&table(heading, [good; 4]), &table(heading, [good, good, bad, good]));
        assert_eq!(verdicts(&comparison), [("a", Verdict::Failed)]);
    }
    let comparison = compare_texts(&table("host", ["small"; 4]), &table("host", ["large"; 4]));
    assert!(
        warnings(&comparison, WarningCode::DifferentConfiguration)[0]
            .contains("`host` is `small` in the baseline")
    );
}

#[test]
fn a_harnesss_own_export_beside_its_results_adds_no_samples() {
    let files = [
        ("out.json", r#"{"results": [{"command": "a", "times": [1]}]}"#),
        ("out.csv", "command,median (s)\na,1\n"),
    ];
    assert_eq!(read(&try_compare_folders(&files, &files).unwrap()), ["a sec/op 1 1"]);
}
