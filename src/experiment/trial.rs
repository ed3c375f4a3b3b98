//! Putting gains in force, and measuring a step under them.

use super::Experiment;
use super::bench::Halt;
use crate::analysis::{Metrics, StepStatus, metrics};
use crate::control::Gains;
use crate::design::staged::Rules;
use crate::engine::Command;
use crate::experiment::Bench;
use crate::run::ReasonCode;
use crate::signal::Sample;

/// Enough rungs for a gain to climb seven powers of ten within the guardrails.
const MAX_RUNGS: usize = 16;
/// A step that is still on its way is watched for up to this many times its expected length.
const MAX_STRETCH: f64 = 4.0;

/// Closes the loop on `gains`. A running loop gets there by as many changes as the guardrails need.
pub fn put_in_force(experiment: &mut Experiment, gains: Gains) -> Result<(), Halt> {
    for _ in 0..MAX_RUNGS {
        let before = experiment.status();
        if before.gains == Some(gains) && before.manual.is_none() {
            return Ok(());
        }
        experiment.send(Command::Gains(gains, None))?;
        experiment.send(Command::Auto)?;
        experiment.until_in_sync()?;
        if experiment.status().gains == before.gains && before.manual.is_none() {
            break;
        }
    }
    Err(Halt::GaveUp(
        ReasonCode::GainLimit,
        format!("the guardrails do not allow {gains}; raise the maxima in the profile's [rules]"),
    ))
}

fn mean_level(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.measurement).sum::<f64>() / samples.len() as f64
}

/// Waits until the measurement has stayed within `band` of `level` for `calm_s`, or for `most_s`.
pub fn settle(experiment: &mut Experiment, level: f64, band: f64, calm_s: f64, most_s: f64) -> Result<(), Halt> {
    let began_s = experiment.catch_up()?.time_s;
    let mut outside_s = began_s;
    loop {
        let now_s = experiment.sample()?.time_s;
        if (mean_level(&experiment.samples[experiment.samples.len().saturating_sub(4)..]) - level).abs() > band {
            outside_s = now_s;
        }
        if now_s - outside_s >= calm_s || now_s - began_s >= most_s {
            return Ok(());
        }
    }
}

/// A measured step.
#[derive(Clone)]
pub struct Trial {
    pub from: f64,
    /// Its first row in the experiment's samples.
    pub start: usize,
    pub metrics: Metrics,
}

/// Steps to `setpoint` and watches for `duration_s`, or longer while that may still make it good.
pub fn step(experiment: &mut Experiment, setpoint: f64, duration_s: f64, rules: &Rules) -> Result<Trial, Halt> {
    experiment.catch_up()?;
    let from = mean_level(&experiment.samples[experiment.samples.len().saturating_sub(4)..]);
    experiment.send(Command::Setpoint(setpoint))?;
    while experiment.sample()?.setpoint != setpoint {}
    let (start, mut watched_s) = (experiment.samples.len() - 1, 0.0);
    loop {
        let more_s = if watched_s == 0.0 { duration_s } else { watched_s / 2.0 };
        experiment.wait(more_s)?;
        watched_s += more_s;
        let metrics = metrics::measure(&experiment.samples[start..], from);
        let is_lost = metrics.status == StepStatus::Oscillating
            || metrics.overshoot.is_some_and(|percent| percent > 1.2 * rules.overshoot_percent);
        let is_good = rules.failed(&metrics).is_empty();
        if is_good || is_lost || watched_s >= MAX_STRETCH * duration_s {
            return Ok(Trial { from, start, metrics });
        }
    }
}
