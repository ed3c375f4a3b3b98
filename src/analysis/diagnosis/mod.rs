//! What a log says of its loop: its steps, what ails it, and the law that ran it. See docs/guides/analyze.md.
//!
//! `stretch` picks the rows that show the law, `regression` fits them, `integrator` finds the clamp,
//! `recover` keeps what the data can tell, and `printed` compares that with the gains in the log.
//!
//! `hold` cuts the log at its steps, `oscillation` and `stiction` find what swings in each part, and `swing` names the
//! cause. `symptoms` gathers that with `transient`, `sluggish` and the lesser faults.

mod finding;
mod held;
mod hold;
mod integrator;
mod law;
mod logged_step;
mod oscillation;
mod output;
mod printed;
mod recover;
mod regression;
mod rounding;
mod sluggish;
mod stiction;
mod stretch;
mod swing;
#[cfg(test)]
mod swing_tests;
mod symptoms;
#[cfg(test)]
mod tests;
mod transient;

use super::health::Health;
use super::holding::HoldFigures;
use super::loads::{self, LoadResponse};
use super::steps;
use super::tracking::{self, Tracking};
use schemars::JsonSchema;
use serde::Serialize;

pub use finding::{Diagnosis, Kind};
pub use law::RecoveredLaw;
pub use logged_step::LoggedStep;

use crate::analysis::Metrics;
use crate::control::{Gains, PidGains};
use crate::model::Load;
use crate::signal::{Sample, range};
use held::{held_rows, is_long, longest_hold};
use logged_step::{output_steps, setpoint_steps};

/// Beside ramps, a step under this share of the setpoint's range shows nothing of the loop.
const NUDGE_SHARE: f64 = 0.02;

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Findings {
    /// The setpoint's steps, or in an open loop the output's.
    pub steps: Vec<LoggedStep>,
    /// Each upsets a loop that had come to rest, or was added on purpose.
    pub loads: Vec<LoadResponse>,
    /// The longest one.
    pub hold: Option<HoldFigures>,
    /// Null unless a closed loop ran for many times as long as its steps take.
    pub health: Option<Health>,
    /// The gravest first.
    pub diagnoses: Vec<Diagnosis>,
    /// Null unless a PID explains the output.
    pub controller: Option<RecoveredLaw>,
    /// Null unless the setpoint ramps.
    pub tracking: Option<Tracking>,
}

impl Findings {
    /// Those of the last setpoint step.
    pub fn metrics(&self) -> Option<Metrics> {
        self.steps.last()?.metrics
    }
}

/// `breaks` and `printed_gains` are by row, in order. `added` are the loads that were added on purpose.
pub fn examine(samples: &[Sample], breaks: &[usize], printed_gains: &[(usize, PidGains)], added: &[Load]) -> Findings {
    let output = output::Output::of(samples);
    let controller =
        recover::recover(samples, breaks, printed_gains, &output).map(|law| law.with_replayed_anti_windup(samples));
    let mut loads: Vec<LoadResponse> =
        held_rows(samples, breaks).into_iter().flat_map(|rows| loads::find(samples, rows, added)).collect();
    let mut steps = setpoint_steps(samples, breaks, steps::find(samples), &loads);
    let tracking = tracking::of_moving_setpoint(samples);
    if tracking.is_some() {
        let (low, high) = range(samples.iter().map(|sample| sample.setpoint));
        steps.retain(|step| (step.to - step.from).abs() > NUDGE_SHARE * (high - low));
    }
    // A setpoint that never moves, beside an output that is set by hand, is a column that nothing used.
    let is_open = !samples.iter().any(|sample| sample.error().is_finite())
        || (output.is_by_hand && tracking.is_none() && steps.iter().all(|step| step.rows.start == 0));
    if is_open {
        steps = output_steps(samples);
        loads.clear();
    }
    let log =
        symptoms::ExaminedLog { samples, breaks, steps: &steps, output: &output, law: controller.as_ref(), is_open };
    let diagnoses = log.diagnoses();
    // The jumps of a valve that sticks are the loop's own.
    if diagnoses.iter().any(|found| found.kind == Kind::Stiction) {
        loads.retain(|load| load.size.is_some());
        steps = setpoint_steps(samples, breaks, steps::find(samples), &loads);
    }
    let hold = (!is_open).then(|| longest_hold(samples, breaks, &steps)).flatten();
    let health = (!is_open && is_long(samples, &steps)).then(|| Health::of(samples, output.limits(samples))).flatten();
    Findings { diagnoses, steps, loads, hold, health, controller, tracking }
}

/// For a run whose gains are known, each with the time from which it held.
pub fn examine_run(samples: &[Sample], breaks: &[usize], gains: &[(f64, Gains)], added: &[Load]) -> Findings {
    let row = |from_s: f64| samples.partition_point(|sample| sample.time_s < from_s);
    let pid =
        |&(from_s, gains): &(f64, Gains)| if let Gains::Pid(pid) = gains { Some((row(from_s), pid)) } else { None };
    let mut printed: Vec<(usize, PidGains)> = gains.iter().filter_map(pid).collect();
    printed.dedup_by_key(|entry| entry.1);
    let mut findings = examine(samples, breaks, &printed, added);
    // An ADRC can pass for a PID, whose gains would mean nothing to its user.
    let ran_adrc = |law: &mut RecoveredLaw| {
        gains.iter().rfind(|entry| entry.0 < law.to_s).is_some_and(|entry| entry.1.adrc().is_some())
    };
    findings.controller.take_if(ran_adrc);
    findings
}
