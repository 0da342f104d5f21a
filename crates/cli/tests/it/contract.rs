//! What every later release must still offer, and still open.

use std::collections::BTreeSet;
use std::io::Read;

use serde_json::Value;

use crate::server::{Answer, Server};
use crate::support::{Outcome, Workspace, repository, rows};

/// The names of properties and parameters, and the values of enumerations, at any depth.
fn names(value: &Value, found: &mut BTreeSet<String>) {
    found.extend(
        value["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned()),
    );
    let listed = |key: &str| value[key].as_array().into_iter().flatten();
    found.extend(listed("enum").map(Value::to_string).chain(
        listed("parameters").filter_map(|parameter| Some(format!("?{}", parameter["name"].as_str()?))),
    ));
    found.extend(value["$ref"].as_str().and_then(|path| path.rsplit('/').next()).map(str::to_owned));
    let children = value
        .as_object()
        .into_iter()
        .flat_map(|object| object.values())
        .chain(value.as_array().into_iter().flatten());
    children.for_each(|child| names(child, found));
}

fn keys(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Array(list) => list.iter().flat_map(keys).collect(),
        Value::Object(object) => object
            .iter()
            .flat_map(|(key, child)| {
                keys(child).into_iter().map(move |inner| format!("{key}.{inner}")).chain([key.clone()])
            })
            .collect(),
        _ => BTreeSet::new(),
    }
}

/// Programs rely on every word: add to the snapshot, but never take from it.
#[test]
fn routes_and_json_keys() {
    let workspace = Workspace::new();
    let document = Answer::to(Server::start(&workspace, "").get("/api/v1/openapi.json")).json();
    let entries = |value: &Value| value.as_object().unwrap().clone().into_iter();
    let routes = entries(&document["paths"]).flat_map(|(path, methods)| {
        entries(&methods).map(move |(method, operation)| (format!("{method} {path}"), operation))
    });
    let routes = routes.inspect(|(route, operation)| {
        let errors = &operation["responses"]["default"]["content"];
        assert!(errors.is_null() || errors["application/problem+json"].is_object(), "{route}");
    });
    let mut lines =
        Vec::from_iter(routes.chain(entries(&document["components"]["schemas"])).map(|(name, value)| {
            let mut found = BTreeSet::new();
            names(&value, &mut found);
            (name, found)
        }));
    workspace.write("steps.csv", "a\n".to_owned() + &"1\n".repeat(9) + &"2\n".repeat(9));
    for command in ["profile top testdata/profiles/text/pyspy.folded", "detect steps.csv", "verify"] {
        lines.push((command.to_owned(), keys(&workspace.json(command))));
    }
    insta::assert_snapshot!(
        Vec::from_iter(
            lines.into_iter().map(|(name, found)| format!("{name}: {}", Vec::from_iter(found).join(" ")))
        )
        .join("\n")
    );
}

/// Later versions may add keys.
fn assert_includes(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(object) => object
            .iter()
            .for_each(|(key, value)| assert_includes(&found[key], value, &format!("{place}.{key}"))),
        Value::Array(list) if list.len() == rows(found).len() => {
            rows(found).iter().zip(list).for_each(|(found, expected)| assert_includes(found, expected, place))
        }
        // Logarithms differ in their last digit between platforms.
        Value::Number(number) if number.is_f64() => assert!(
            found.as_f64().zip(number.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-6 * b.abs()),
            "{place}: {found}"
        ),
        _ => assert_eq!(found, expected, "{place}"),
    }
}

pub fn store_of_format_1() -> Workspace {
    let workspace = Workspace::new();
    Outcome::of(workspace.program("tar").args(["-xzf", "testdata/format-1/store.tar.gz"])).exits(0);
    workspace
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let workspace = store_of_format_1();
    let mut json = String::new();
    flate2::read::GzDecoder::new(
        std::fs::File::open(repository("testdata/format-1/answers.json.gz")).unwrap(),
    )
    .read_to_string(&mut json)
    .unwrap();
    let mut answers: serde_json::Map<String, Value> = serde_json::from_str(&json).unwrap();
    // A function took a fifth of the time, and then doubled. Version 0.1.0 counted some of that twice: 27%.
    answers["changes show 2"]["impact"]["estimate"] = 0.199_510_86.into();
    assert!(answers.len() > 10);
    for _ in ["as it was written", "from its archive"] {
        answers
            .iter()
            .for_each(|(command, expected)| assert_includes(&workspace.json(command), expected, command));
        assert_eq!(
            workspace.run("runs logs 1 baseline").exits(0).bytes,
            std::fs::read(repository("samples/baseline.txt")).unwrap()
        );
        workspace.run("rebuild").exits(0);
        workspace.run("verify").exits(0);
    }
}

#[test]
fn a_newer_store_is_refused_untouched() {
    type Change = fn(&mut Vec<u8>);
    // SQLite keeps `user_version` in bytes 60 to 63.
    let changes: [(&str, Change); 3] = [
        ("archive/format", |bytes| bytes[0] = b'9'),
        ("index.sqlite", |bytes| bytes[63] = 99),
        ("profiles.sqlite", |bytes| bytes[63] = 99),
    ];
    for (file, change) in changes {
        let workspace = store_of_format_1();
        let name = format!(".perftrail/{file}");
        let mut bytes = workspace.read(&name);
        change(&mut bytes);
        workspace.write(&name, bytes);
        let content = || {
            Outcome::of(workspace.program("sh").args(["-c", "find .perftrail -type f | sort | xargs cksum"]))
                .exits(0)
                .stdout
        };
        let before = content();
        for command in ["profile add testdata/profiles/text/pyspy.folded", "functions", "rebuild"] {
            workspace.run(command).exits(2).says("upgrade perftrail");
        }
        assert_eq!(content(), before, "{file}");
    }
}
