//! Files that people take for a profile, but that perftrail cannot read. Each gets its name and a way forward.

use crate::error::ProfileError;

/// How a file starts, what it is then, and what to give instead.
const SIGNATURES: [(&[u8], &str, &str); 14] = [
    (b"PERFILE2", "perf's binary data", "the text of `perf script -i FILE`"),
    (b"heap profile: ", "a heap profile as text", "one that was fetched without `debug=`"),
    (b"goroutine profile: ", "Go's goroutine profile as text", "one that was fetched without `debug=`"),
    (b"--- mutex:", "Go's mutex profile as text", "one that was fetched without `debug=`"),
    (b"--- contention:", "Go's block profile as text", "one that was fetched without `debug=`"),
    (b"go 1.", "Go's execution trace", "a profile from /debug/pprof/profile"),
    (b"JAVA PROFILE 1.0", "a JVM's heap dump", "a recording of Flight Recorder"),
    (b"Nettrace", "a trace of .NET", "what `dotnet-trace convert --format speedscope` makes of it"),
    (b"{\"snapshot\":", "V8's heap snapshot", "a .cpuprofile"),
    (b"{\"head\":{\"callFrame\"", "V8's heap profile, which is not supported", "a .cpuprofile"),
    (b"PK\x03\x04", "a zip archive", "the files in it"),
    (b"<?xml", "XML or an SVG image", "the profile or the folded stacks behind it"),
    (b"<!doctype", "a web page", "the profile or the folded stacks behind it"),
    (b"<html", "a web page", "the profile or the folded stacks behind it"),
];

pub fn check(content: &[u8]) -> Result<(), ProfileError> {
    let starts_with =
        |start: &[u8]| content.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    match SIGNATURES.iter().find(|(start, ..)| starts_with(start)) {
        Some((_, kind, remedy)) => {
            Err(ProfileError::Unsupported(format!("it is {kind}; give {remedy} instead")))
        }
        None => Ok(()),
    }
}
