//! Turns a chunk's stack traces into stacks, and its methods into functions.

use foldhash::HashMap;

use super::chunk::{Chunk, Value};
use crate::builder::{Builder, NewFrame};
use crate::error::{Notice, ProfileError, Reason};
use crate::formats::frame_names::function_name;
use crate::in_app;
use crate::limits::MAX_DEPTH;
use crate::model::{FrameId, StackId};

/// What has been interned of one chunk, by the keys of its constants.
#[derive(Default)]
pub struct Stacks {
    stacks: HashMap<i64, StackId>,
    /// By method and line.
    frames: HashMap<(i64, Option<u32>), FrameId>,
}

impl Stacks {
    /// An event without a stack trace gets the empty stack. One that began in the `previous` chunk has it there.
    pub fn of_event(
        &mut self,
        event: Value,
        previous: Option<&Chunk>,
        builder: &mut Builder,
        notices: &mut Vec<Notice>,
    ) -> Result<StackId, ProfileError> {
        let key = event.number("stackTrace").unwrap_or(0);
        if let Some(&stack) = self.stacks.get(&key) {
            return Ok(stack);
        }
        let trace = event.get("stackTrace").or_else(|| previous?.constant_for(event, "stackTrace"));
        let Some(trace) = trace else { return Ok(StackId::EMPTY) };
        let Some((depth, leaf_first)) = trace.list("frames") else { return Ok(StackId::EMPTY) };
        if depth > MAX_DEPTH {
            return Err(ProfileError::TooDeep);
        }
        if trace.number("truncated") == Some(1) {
            Notice::add(notices, Reason::BadSample, || {
                format!(
                    "a stack lacks all but its last {depth} frames; raise -XX:FlightRecorderOptions:stackdepth"
                )
            });
        }
        let frames =
            leaf_first.map(|frame| self.intern_frame(frame, builder)).collect::<Result<Vec<_>, _>>()?;
        let stack =
            frames.into_iter().rev().try_fold(StackId::EMPTY, |stack, frame| builder.push(stack, frame))?;
        self.stacks.insert(key, stack);
        Ok(stack)
    }

    fn intern_frame(&mut self, frame: Value, builder: &mut Builder) -> Result<FrameId, ProfileError> {
        let line = frame.number("lineNumber").filter(|_| builder.keeps_lines);
        let line = line.and_then(|line| u32::try_from(line as i32).ok());
        let key = (frame.number("method").unwrap_or(0), line);
        if let Some(&known) = self.frames.get(&key) {
            return Ok(known);
        }
        let method = frame.get("method");
        let text = |value: Option<Value>, field| Some(value?.text(field)?.into_owned());
        let class = text(method.and_then(|method| method.get("type")), "name").unwrap_or_default();
        let name = text(method, "name").unwrap_or_else(|| "(unknown)".to_owned());
        let id = match text(method, "descriptor").as_deref().and_then(parameters) {
            Some(parameters) if !class.is_empty() => {
                let class = function_name(&class).replace('/', ".");
                let (package, simple_class) = class.rsplit_once('.').unwrap_or(("", &class));
                // A recording names no files, but Java's follow from their outermost classes.
                let file = class.split('$').next().unwrap_or_default().replace('.', "/") + ".java";
                let name = format!("{simple_class}.{name}({parameters})");
                let in_app = in_app::by_java_package(package);
                builder.frame(NewFrame {
                    package,
                    name: &name,
                    file: &file,
                    line,
                    in_app,
                    ..NewFrame::default()
                })?
            }
            // async-profiler gives native code its library as a class, and no real descriptor.
            _ => builder.frame(NewFrame { package: &class, name: &name, ..NewFrame::default() })?,
        };
        self.frames.insert(key, id);
        Ok(id)
    }
}

/// `long, String[]` for `(J[Ljava/lang/String;)V`. Only they tell overloads apart.
fn parameters(descriptor: &str) -> Option<String> {
    let (mut rest, result) = descriptor.strip_prefix('(')?.split_once(')')?;
    if matches!(result, "L;" | "Lk;") {
        return None;
    }
    let mut names = Vec::new();
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let dimensions = "[]".repeat(rest.len() - element.len());
        let (code, after) = element.split_at_checked(1)?;
        rest = after;
        let name = match code {
            "B" => "byte",
            "C" => "char",
            "D" => "double",
            "F" => "float",
            "I" => "int",
            "J" => "long",
            "S" => "short",
            "Z" => "boolean",
            "L" => {
                let (class, after) = rest.split_once(';')?;
                rest = after;
                class.rsplit('/').next()?
            }
            _ => return None,
        };
        names.push(format!("{name}{dimensions}"));
    }
    Some(names.join(", "))
}
