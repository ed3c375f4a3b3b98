//! What a log says of its loop: its steps, what ails it, and the law that ran it. See docs/guides/analyze.md.
//!
//! `stretch` picks the rows that show the law, `regression` fits them, `integrator` finds the clamp,
//! `law` keeps what the data can tell, and `printed` compares that with the gains in the log.

mod integrator;
mod law;
mod output;
mod printed;
mod regression;
mod stretch;
mod symptoms;
#[cfg(test)]
mod tests;

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

pub use law::RecoveredLaw;
pub use symptoms::Diagnosis;

use crate::analysis::{Metrics, metrics, steps};
use crate::control::{Gains, PidGains};
use crate::signal::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stepped {
    Setpoint,
    Output,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Step {
    pub of: Stepped,
    pub time_s: f64,
    pub from: f64,
    pub to: f64,
    /// Null for a step of the output.
    pub metrics: Option<Metrics>,
    #[serde(skip)]
    pub rows: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Findings {
    /// The setpoint's steps, or in an open loop the output's.
    pub steps: Vec<Step>,
    /// The gravest first.
    pub diagnoses: Vec<Diagnosis>,
    /// Null unless a PID explains the output.
    pub controller: Option<RecoveredLaw>,
}

impl Findings {
    /// Those of the last setpoint step.
    pub fn metrics(&self) -> Option<Metrics> {
        self.steps.last()?.metrics
    }
}

/// `breaks` and `printed_gains` are by row, in order.
pub fn examine(samples: &[Sample], breaks: &[usize], printed_gains: &[(usize, PidGains)]) -> Findings {
    let output = output::Output::of(samples);
    let controller = law::recover(samples, breaks, printed_gains, &output);
    let mut steps = setpoint_steps(samples, breaks);
    // A setpoint that never moves, beside an output that is set by hand, is a column that nothing used.
    let is_open = !samples.iter().any(|sample| sample.error().is_finite())
        || (output.is_by_hand && steps.iter().all(|step| step.rows.start == 0));
    if is_open {
        steps = output_steps(samples);
    }
    let log = symptoms::Evidence { samples, breaks, steps: &steps, output: &output, law: controller.as_ref(), is_open };
    Findings { diagnoses: log.diagnoses(), steps, controller }
}

/// For a run whose gains are known, each with the time from which it held.
pub fn examine_run(samples: &[Sample], breaks: &[usize], gains: &[(f64, Gains)]) -> Findings {
    let row = |from_s: f64| samples.partition_point(|sample| sample.time_s < from_s);
    let pid =
        |&(from_s, gains): &(f64, Gains)| if let Gains::Pid(pid) = gains { Some((row(from_s), pid)) } else { None };
    let mut printed: Vec<(usize, PidGains)> = gains.iter().filter_map(pid).collect();
    printed.dedup_by_key(|entry| entry.1);
    let mut findings = examine(samples, breaks, &printed);
    // An ADRC can pass for a PID, whose gains would mean nothing to its user.
    let ran_adrc = |law: &mut RecoveredLaw| {
        gains.iter().rfind(|entry| entry.0 < law.to_s).is_some_and(|entry| entry.1.adrc().is_some())
    };
    findings.controller.take_if(ran_adrc);
    findings
}

fn setpoint_steps(samples: &[Sample], breaks: &[usize]) -> Vec<Step> {
    let measured = |steps::Step { range, from, to }| {
        let next_break = breaks.get(breaks.partition_point(|&row| row <= range.start));
        let mut metrics = metrics::measure(&samples[range.clone()], from);
        if next_break.is_some_and(|&row| row < range.end) {
            metrics.mark_incomplete();
        }
        let time_s = samples[range.start].time_s;
        Step { of: Stepped::Setpoint, time_s, from, to, metrics: Some(metrics), rows: range }
    };
    steps::find(samples).into_iter().map(measured).collect()
}

fn output_steps(samples: &[Sample]) -> Vec<Step> {
    let step = |steps::Step { range, from, to }| Step {
        of: Stepped::Output,
        time_s: samples[range.start].time_s,
        from,
        to,
        metrics: None,
        rows: range,
    };
    steps::changes(samples, |sample| sample.output).into_iter().map(step).collect()
}

/// The last decimal place that the values were printed to; 0 if they were not rounded.
fn last_place(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let is_whole = |value: f64| !value.is_finite() || (value - value.round()).abs() < 1e-4;
    let scale = (0..7).map(|places| 10f64.powi(places)).find(|scale| values.clone().all(|v| is_whole(v * scale)));
    scale.map_or(0.0, f64::recip)
}
