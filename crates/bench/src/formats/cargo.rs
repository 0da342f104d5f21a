//! What Cargo prints around any Rust harness: which target runs, and whether it failed.

use foldhash::HashMap;

use super::sink::Sink;
use crate::environment::Aspect;
use crate::identity::Source;
use crate::quote;
use crate::trouble::Sign;

/// The digits of the hash that ends a binary's name.
const HASH_DIGITS: usize = 16;
/// Bounds the memory and the searches for one invocation's binaries.
const MAX_BINARIES: usize = 1000;
/// These may follow a benchmark's name on its line.
const ERRORS: [&str; 3] =
    ["error: bench failed", "error: could not compile", "error: process didn't exit successfully"];

/// A reader of Cargo's own lines, which are in a log only if it has standard error too.
#[derive(Default)]
pub struct Cargo {
    target: Option<Source>,
    /// The hashes that each target's name has had since Cargo finished building. Crates of one workspace may
    /// have targets of one name.
    hashes: Option<HashMap<Vec<String>, Vec<String>>>,
    /// The target's last panic.
    panic: Option<String>,
    /// The line before this one began that panic, whose message comes next.
    awaits_message: bool,
    has_failed: bool,
}

impl Cargo {
    pub fn target(&self) -> Option<&Source> {
        self.target.as_ref()
    }

    pub fn read_line(&mut self, line: &str, sink: &mut Sink) {
        let line = line.trim();
        if let Some(command) = line.strip_prefix("Running ") {
            self.start_target(command, sink);
        } else if line.starts_with("Finished ") && line.contains(" target(s) in ") {
            self.hashes = Some(HashMap::default());
        } else {
            self.read_trouble(line, sink);
        }
    }

    /// Reads `benches/json.rs (target/release/deps/json-HASH)`, or the binary's path alone.
    fn start_target(&mut self, command: &str, sink: &mut Sink) {
        let (file, binary) = command.split_once(" (").unwrap_or(("", command));
        let binary = binary.trim_end_matches(" --bench`").trim_matches(['`', ')']).trim_end_matches(".exe");
        let mut parts = binary.rsplit(['/', '\\']);
        let Some((name, hash)) = parts.next().and_then(|name| name.rsplit_once('-')) else { return };
        if hash.len() != HASH_DIGITS || !hash.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return;
        }
        let profile = parts.nth(1).filter(|folder| matches!(*folder, "debug" | "release"));
        Sink { format: "Cargo", ..sink.reborrow() }.describe_environment(Aspect::Build, profile);

        let file = file.rsplit(['/', '\\', ' ']).next().unwrap_or_default();
        let mut path = vec![quote::reason(file), quote::reason(name)];
        if let Some(all) = self.hashes.as_mut().filter(|all| all.len() < MAX_BINARIES) {
            let hashes = all.entry(path.clone()).or_default();
            if !hashes.iter().any(|known| known == hash) && hashes.len() < MAX_BINARIES {
                hashes.push(hash.to_owned());
            }
            if let Some(position @ 1..) = hashes.iter().position(|known| known == hash) {
                path[1] = format!("{} #{}", path[1], position + 1);
            }
        }
        *self = Self {
            target: Some(Source { kind: "target", path }),
            hashes: self.hashes.take(),
            ..Self::default()
        };
    }

    fn read_trouble(&mut self, line: &str, sink: &mut Sink) {
        let sink = &mut Sink { source: self.target.as_ref(), ..sink.reborrow() };
        if std::mem::take(&mut self.awaits_message)
            && let Some(panic) = &mut self.panic
        {
            *panic = format!("{panic} {line}");
            sink.abort(Sign::Doubtful, panic);
        } else if line.contains("thread '")
            && let Some(start) = line.find("panicked at ")
        {
            self.panic = Some(line[start..].to_owned());
            self.awaits_message = line.ends_with(':');
            if !self.awaits_message {
                sink.abort(Sign::Doubtful, &line[start..]);
            }
        } else if let Some(start) = ERRORS.iter().find_map(|error| line.find(error)) {
            sink.abort(Sign::Certain, self.panic.as_deref().unwrap_or(&line[start + "error: ".len()..]));
            self.has_failed = true;
        } else if self.has_failed
            && self.panic.is_none()
            && let Some((_, signal)) = line.rsplit_once("(signal: ")
            && let Some(abort) = sink.results.aborts.last_mut()
        {
            abort.reason = quote::reason(&format!("it ended with signal {}", signal.trim_end_matches(')')));
        }
    }
}
