//! Messages from a file of JSON Lines.

use std::io::Read;

use anyhow::{Context, Result, bail};
use perftrail_profile::MAX_MESSAGE_BYTES;
use perftrail_text::Lines;

use super::consumer::{Batch, Consumer};

/// What became of a file's messages.
#[derive(Default, PartialEq)]
pub struct FileTotals {
    pub stored: usize,
    pub duplicates: usize,
    pub set_aside: usize,
}

impl Consumer {
    /// `name` is how messages refer to the file. `on_set_aside` is told of each bad line as it is met.
    pub fn consume_file(
        &self,
        name: &str,
        file: Box<dyn Read>,
        on_set_aside: impl Fn(&str),
    ) -> Result<FileTotals> {
        let mut lines = Lines::new(file)?.of_any_total(MAX_MESSAGE_BYTES);
        let mut totals = FileTotals::default();
        let mut store = |batch: Batch| -> Result<()> {
            let consumed = self.store(&batch).context("it stopped; consuming it again is safe")?;
            for reason in &consumed.set_aside {
                on_set_aside(reason);
            }
            totals.stored += consumed.stored;
            totals.duplicates += consumed.duplicates;
            totals.set_aside += consumed.set_aside.len();
            Ok(())
        };

        let mut batch = Batch::default();
        let ending = loop {
            match lines.next_line() {
                Ok(Some((_, line))) if line.trim().is_empty() => {}
                Ok(Some((number, line))) => batch.add(format!("{name}:{number}"), line.as_bytes()),
                Ok(None) => break Ok(()),
                Err(problem) => break Err(problem),
            }
            if batch.is_full() {
                store(std::mem::take(&mut batch))?;
            }
        };
        // What came before a problem is stored all the same.
        store(batch)?;
        ending.context("it is consumed up to this problem, and consuming it again is safe")?;
        if totals == FileTotals::default() {
            bail!("it has no messages; give JSON Lines, one `profiles-call-tree` message on each");
        }
        Ok(totals)
    }
}
