//! A gate's outcome, as an exit code and in words.

use perftrail_bench::{Gate, GateOutcome};
use perftrail_text::count;

use crate::exit::Exit;

pub fn exit_code(outcome: &GateOutcome) -> Exit {
    match outcome {
        GateOutcome::Passed => Exit::Done,
        GateOutcome::Regressions(_) => Exit::Regression,
        GateOutcome::OtherVerdicts(_) | GateOutcome::NothingJudged => Exit::Unjudged,
    }
}

/// Why the gate failed, like `2 regressions beyond 5%`. None if it passed.
pub fn failure_reason(gate: &Gate, outcome: &GateOutcome) -> Option<String> {
    let reason = match outcome {
        GateOutcome::Passed => return None,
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
