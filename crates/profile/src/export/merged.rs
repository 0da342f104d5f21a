//! Makes one profile of a call tree, so that merged profiles can be exported like a single one.

use crate::builder::{Builder, NewFrame};
use crate::error::ProfileError;
use crate::model::{Format, Profile, Role, Sample, StackId, Track};
use crate::tree::CallTree;

impl CallTree {
    /// It has one sample for each path of calls, and so neither threads nor an order in time.
    pub fn to_profile(&self) -> Result<Profile, ProfileError> {
        let mut builder = Builder::new(&[], false);
        let mut frames = Vec::with_capacity(self.functions.len());
        for function in &self.functions {
            frames.push(builder.frame(NewFrame {
                package: &function.package,
                name: &function.name,
                file: function.file.as_deref().unwrap_or_default(),
                start_line: function.line,
                stated_role: Some(if function.in_app { Role::Application } else { Role::Library }),
                ..NewFrame::default()
            })?);
        }
        let mut stacks = Vec::with_capacity(self.nodes.len());
        let mut samples = Vec::new();
        for node in &self.nodes {
            let parent = node.parent.map_or(StackId::EMPTY, |parent| stacks[parent]);
            let stack = builder.push(parent, frames[node.function])?;
            stacks.push(stack);
            samples.push(Sample { stack, offset: 0, value: node.own });
        }
        builder.finish(
            Format::Folded,
            vec![self.sample_type.clone()],
            vec![Track { samples, ..Track::default() }],
        )
    }
}
