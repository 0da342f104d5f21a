//! Gives the logs that a comparison mentions other labels.
//!
//! A store knows a log by its path within the run, whereas its user knows it by the file's name.

use std::collections::HashMap;

use perftrail_text::printable;

use crate::comparison::Comparison;

impl Comparison {
    /// Replaces the file of each warning with its entry in `labels`.
    pub fn relabel_warnings(&mut self, labels: &HashMap<String, &str>) {
        for warning in &mut self.warnings {
            if let Some(label) = warning.file.as_deref().and_then(|file| labels.get(file)) {
                warning.file = Some((*label).into());
            }
        }
    }

    /// The same for the place in each note of a failure.
    pub fn relabel_notes(&mut self, labels: &HashMap<String, &str>) {
        for note in self.results.iter_mut().filter_map(|row| row.note.as_mut()) {
            if let Some(relabelled) = relabel_note(note, labels) {
                *note = relabelled.into();
            }
        }
    }
}

/// A note ends with its place, as `(LABEL)` or `(LABEL:LINE)`. Both its reason and a label can hold brackets.
fn relabel_note(note: &str, labels: &HashMap<String, &str>) -> Option<String> {
    note.rmatch_indices(" (").find_map(|(start, opening)| {
        let (reason, place) = note.split_at(start + opening.len());
        let place = place.strip_suffix(')')?;
        let label = if labels.contains_key(place) { place } else { place.rsplit_once(':')?.0 };
        let line = &place[label.len()..];
        Some(format!("{reason}{}{line})", printable(labels.get(label)?)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_place_at_the_end_of_a_note_changes() {
        let labels = HashMap::from([("experiment/new (1).txt".to_owned(), "logs/new (1).txt")]);
        for (note, expected) in [
            ("panic (nil map) (experiment/new (1).txt:12)", Some("panic (nil map) (logs/new (1).txt:12)")),
            ("not run: killed (experiment/new (1).txt)", Some("not run: killed (logs/new (1).txt)")),
            ("see (experiment/new (1).txt:3) (baseline/old.txt:7)", None),
        ] {
            assert_eq!(relabel_note(note, &labels).as_deref(), expected);
        }
    }
}
