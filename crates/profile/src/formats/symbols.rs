//! Tells the user when a profile has too few names of functions to be of use.

use crate::error::{Notice, Reason};
use crate::function::Function;
use crate::model::{Format, Profile, Role, Selection, StackId};

/// Reports a profile in which more than half of the cost has no named function anywhere on its stack.
pub fn report_missing_symbols(profile: &Profile, notices: &mut Vec<Notice>) {
    let is_nameless: Vec<_> = profile.functions().map(is_nameless).collect();
    let is_native = !matches!(profile.origin.platform.as_deref(), Some("python" | "node" | "javascript"));
    if !is_native || profile.format != Format::Sentry && !is_nameless.contains(&true) {
        return;
    }
    let mut has_name = vec![false];
    for stack in &profile.stacks[1..] {
        let frame = profile.frame(stack.frame);
        let is_named = frame.role != Role::Skipped && !is_nameless[frame.function as usize];
        has_name.push(is_named || has_name[stack.parent.0 as usize]);
    }
    let mut sums = [0, 0];
    for sample in profile.selected_samples(&Selection::default()).filter(|it| it.stack != StackId::EMPTY) {
        sums[usize::from(has_name[sample.stack.0 as usize])] += sample.value.abs();
    }
    let [unnamed, named] = sums;
    if unnamed > named {
        let remedy = match profile.format {
            Format::Sentry => "perftrail has no debug files, so the SDK has to send the names",
            _ => "profile a build that has symbols",
        };
        Notice::add(notices, Reason::NoSymbols, || {
            format!(
                "most of its frames are addresses without symbols, so few functions or none can be listed; {remedy}"
            )
        });
    }
}

fn is_nameless(Function { name, .. }: &Function) -> bool {
    &**name == "(unknown)" || name.starts_with('[') && name.ends_with(']')
}
