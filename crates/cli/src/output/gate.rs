//! A gate's outcome, as an exit code and in words.

use perftrail_bench::{Comparison, Gate, GateOutcome, WarningCode};
use perftrail_text::count;

use crate::exit::Exit;

pub fn exit_code(outcome: &GateOutcome) -> Exit {
    match outcome {
        GateOutcome::Passed | GateOutcome::Undecided(_) => Exit::Done,
        GateOutcome::Regressions(_) => Exit::Regression,
        GateOutcome::OtherVerdicts(_) | GateOutcome::NothingJudged => Exit::Unjudged,
    }
}

/// Why the gate failed, like `2 regressions beyond 5%`. None if it did not.
pub fn failure_reason(gate: &Gate, outcome: &GateOutcome) -> Option<String> {
    let reason = match outcome {
        GateOutcome::Passed | GateOutcome::Undecided(_) => return None,
        GateOutcome::Regressions(number) if gate.threshold_percent == 0.0 => count(*number, "regression"),
        GateOutcome::Regressions(number) => {
            format!("{} beyond {}%", count(*number, "regression"), gate.threshold_percent)
        }
        GateOutcome::OtherVerdicts(counts) => {
            let counts: Vec<_> =
                counts.iter().map(|(verdict, number)| format!("{number} {verdict}")).collect();
            counts.join(", ")
        }
        GateOutcome::NothingJudged => "no result could be judged".to_owned(),
    };
    Some(reason)
}

/// What the undecided results of a measurement need, in a sentence without its full stop.
pub fn undecided_remedy(comparison: &Comparison) -> Option<&str> {
    let warning = comparison.warnings.iter().find(|warning| warning.code == WarningCode::Undecided)?;
    Some(warning.message.split_once("; ")?.1)
}
