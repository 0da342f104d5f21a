//! Publishing to a real InfluxDB with authentication, through the v1 API.

use serde_json::{Value, json};

use crate::captures::assert_ratios_in_range;
use crate::support::{METADATA, Outcome, Workspace, number, rows, setting, timings};

pub struct Database {
    name: &'static str,
}

impl Database {
    pub fn create(name: &'static str) -> Self {
        let database = Self { name };
        database.query(&format!("CREATE DATABASE {name}"));
        database
    }

    pub fn flags(&self) -> String {
        format!(
            "--influx-host {} --influx-database {} --influx-token {}",
            setting("TEST_INFLUX_URL"),
            self.name,
            setting("TEST_INFLUX_TOKEN")
        )
    }

    fn post(&self, path: &str, body: &str) -> String {
        let token = setting("TEST_INFLUX_TOKEN");
        let (user, password) = token.split_once(':').unwrap();
        let request = reqwest::blocking::Client::new()
            .post(format!("{}/{path}", setting("TEST_INFLUX_URL")))
            .basic_auth(user, Some(password));
        request.body(body.to_owned()).send().unwrap().error_for_status().unwrap().text().unwrap()
    }

    /// Each row as an object.
    pub fn query(&self, query: &str) -> Vec<Value> {
        let answer = self.post(
            &format!("query?{}", serde_urlencoded::to_string([("db", self.name), ("q", query)]).unwrap()),
            "",
        );
        let result = &serde_json::from_str::<Value>(&answer).unwrap()["results"][0];
        assert!(result["error"].is_null(), "{result}");
        let series = &result["series"][0];
        let object = |values: &Value| {
            rows(&series["columns"])
                .iter()
                .map(|column| column.as_str().unwrap())
                .zip(rows(values).iter().cloned())
                .collect()
        };
        series["values"].as_array().into_iter().flatten().map(object).collect()
    }

    pub fn points(&self) -> Vec<Value> {
        self.query(r#"SELECT * FROM "benchmark-result""#)
    }
}

#[test]
#[ignore = "needs InfluxDB"]
fn the_roachprod_pair_reads_back_as_gos_dashboard_needs_it() {
    let workspace = Workspace::new();
    let database = Database::create("roachprod");
    let publish = format!(
        "compare testdata/go/roachprod/baseline testdata/go/roachprod/experiment --branch master {}",
        database.flags()
    );
    assert!(!workspace.run(&publish).exits(0).stderr.contains("cannot query"));
    workspace.run(&format!("{publish} --save")).exits(0);
    workspace.run(&format!("influx push {}", database.flags())).exits(0);

    let expected: Value =
        serde_json::from_slice(&workspace.read("testdata/go/roachprod/expected.json")).unwrap();
    let points = database.points();
    assert_eq!(points.len(), rows(&expected).len());
    let commit = "f45f2bc801bb77f6cafacf7413c71b5d0e22f18f";
    let shared = json!({
        "time": "2026-12-20T22:42:05Z", "upload-time": "2026-12-21T06:15:00Z",
        "experiment-commit": commit, "benchmarks-commit": commit, "baseline-commit": "01bada152405b958af7e5fe4c072d1cee851aa3b",
        "repository": "cockroach", "branch": "master", "goos": "linux", "goarch": "amd64", "machine-type": "n2-standard-32",
    });
    for wanted in rows(&expected) {
        let point = points
            .iter()
            .find(|point| ["pkg", "name", "unit"].iter().all(|key| point[key] == wanted[key]))
            .unwrap();
        shared.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&point[key], value, "{key}"));
        assert_ratios_in_range(point, wanted);
        for (field, key) in [
            ("baseline-median", "baseline_median"),
            ("experiment-median", "experiment_median"),
            ("p", "p_corrected"),
        ] {
            assert!(
                (number(&point[field]) - number(&wanted[key])).abs() <= 1e-9 * number(&wanted[key]),
                "{field} of {point}"
            );
        }
    }
    let tags: Vec<_> = database.query("SHOW TAG KEYS").iter().map(|row| row["tagKey"].clone()).collect();
    assert_eq!(tags, ["branch", "goarch", "goos", "machine-type", "name", "pkg", "repository", "unit"]);
    for field in database.query("SHOW FIELD KEYS") {
        let key = field["fieldKey"].as_str().unwrap();
        assert_eq!(
            field["fieldType"],
            if key.ends_with("-commit") || key == "upload-time" { "string" } else { "float" },
            "{key}"
        );
    }
}

#[test]
#[ignore = "needs InfluxDB"]
fn awkward_names_round_trip() {
    let workspace = Workspace::new();
    let database = Database::create("names");
    let names = [r#"Sort/a=1,b="é""#, r"Path/C:\dir", "Half/50%", r"Drive/D:\", "Drive/D:%5C", r"Split/a\,b"];
    let cpu = r#"The "fast" one, C:\ at 3 GHz\"#;
    workspace.write(
        "log",
        format!("pkg: my pkg, v=2\ncpu: {cpu}\n{}", names.map(|name| timings(name, 100)).concat()),
    );
    let mut command = workspace.command(&format!("compare log log {METADATA} {}", database.flags()));
    Outcome::of(command.args(["--machine-type", "größe 'x', y=z", "--tag", "a key, too=a b"])).exits(0);

    let points = database.points();
    let mut found: Vec<_> = points.iter().map(|point| point["name"].as_str().unwrap()).collect();
    found.sort_unstable();
    assert_eq!(found, ["Drive/D:%255C", "Drive/D:%5C", names[2], names[1], names[0], "Split/a%5C,b"]);
    assert_eq!(
        ["pkg", "cpu", "machine-type", "a key, too"].map(|key| &points[0][key]),
        ["my pkg, v=2", cpu, "größe 'x', y=z", "a b"]
    );
}

#[test]
#[ignore = "needs InfluxDB"]
fn refusals_carry_the_servers_reason() {
    let workspace = Workspace::new();
    let database = Database::create("refusals");
    let publish =
        |flags: String| workspace.run(&format!("compare old.txt new.txt {METADATA} {flags}")).exits(2);
    publish(database.flags() + "x").says("authorization failed").says("0 of 2 points arrived");
    publish(database.flags().replace("refusals", "absent")).says("database not found");
    publish(format!("--influx-host {}", setting("TEST_INFLUX_URL"))).says("give --influx-database");

    database.post("write?db=refusals", "benchmark-result center=1i 1767225600000000000");
    publish(database.flags()).says("field type conflict").says("0 of 2 points arrived");
}

#[test]
#[ignore = "needs InfluxDB"]
fn a_published_history_imports_as_it_was() {
    let workspace = Workspace::new();
    let database = Database::create("history");
    crate::history::save_a_step(&workspace, "--tag gc=off");
    workspace.run(&format!("influx push {}", database.flags())).exits(0);
    workspace.run(&format!("influx import --data imported {}", database.flags())).exits(0);
    crate::history::assert_imported_alike(&workspace);
    workspace
        .run(&format!("influx import {}", database.flags().replace("history", "absent")))
        .exits(2)
        .says("database not found");
}
