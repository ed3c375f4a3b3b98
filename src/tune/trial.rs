//! Putting gains in force, and measuring a step under them.

use super::{Abort, Lab, ReasonCode};
use crate::analysis::{Metrics, Status, metrics};
use crate::bench::Bench;
use crate::control::Gains;
use crate::engine::Command;
use crate::guidance::Rules;
use crate::sample::Sample;

/// Enough rungs for a gain to climb seven powers of ten within the guardrails.
const MAX_RUNGS: usize = 16;
/// A step that is still on its way is watched for up to this many times its expected length.
const MAX_STRETCH: f64 = 4.0;

/// Waits until the device has taken all that was asked of it.
pub fn until_obeyed(lab: &mut Lab) -> Result<Sample, Abort> {
    loop {
        let sample = lab.catch_up()?;
        if lab.status().in_step {
            return Ok(sample);
        }
    }
}

/// Closes the loop on `gains`. A running loop gets there by as many changes as the guardrails need.
pub fn put_in_force(lab: &mut Lab, gains: Gains) -> Result<(), Abort> {
    for _ in 0..MAX_RUNGS {
        let before = lab.status();
        if before.gains == Some(gains) && before.manual.is_none() {
            return Ok(());
        }
        lab.send(Command::Gains(gains, None))?;
        lab.send(Command::Auto)?;
        until_obeyed(lab)?;
        if lab.status().gains == before.gains && before.manual.is_none() {
            break;
        }
    }
    Err(Abort::Stop(
        ReasonCode::GainLimit,
        format!("the guardrails do not allow {gains}; raise the maxima in the profile's [rules]"),
    ))
}

fn mean_level(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.measurement).sum::<f64>() / samples.len() as f64
}

/// Waits until the measurement has stayed within `band` of `level` for `calm_s`, or for `most_s`.
pub fn settle(lab: &mut Lab, level: f64, band: f64, calm_s: f64, most_s: f64) -> Result<(), Abort> {
    let began_s = lab.catch_up()?.time_s;
    let mut outside_s = began_s;
    loop {
        let now_s = lab.sample()?.time_s;
        if (mean_level(&lab.samples[lab.samples.len().saturating_sub(4)..]) - level).abs() > band {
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
    /// Its first row in the lab's samples.
    pub start: usize,
    pub metrics: Metrics,
}

/// Steps to `setpoint` and watches for `duration_s`, or longer while that may still make it good.
pub fn step(lab: &mut Lab, setpoint: f64, duration_s: f64, rules: &Rules) -> Result<Trial, Abort> {
    lab.catch_up()?;
    let from = mean_level(&lab.samples[lab.samples.len().saturating_sub(4)..]);
    lab.send(Command::Setpoint(setpoint))?;
    while lab.sample()?.setpoint != setpoint {}
    let (start, mut watched_s) = (lab.samples.len() - 1, 0.0);
    loop {
        let more_s = if watched_s == 0.0 { duration_s } else { watched_s / 2.0 };
        lab.wait(more_s)?;
        watched_s += more_s;
        let metrics = metrics::measure(&lab.samples[start..], from);
        let is_lost = metrics.status == Status::Oscillating
            || metrics.overshoot.is_some_and(|percent| percent > 1.2 * rules.overshoot_percent);
        let is_good = rules.failed(&metrics).is_empty();
        if is_good || is_lost || watched_s >= MAX_STRETCH * duration_s {
            return Ok(Trial { from, start, metrics });
        }
    }
}

/// Watches the loop hold its setpoint.
pub fn hold(lab: &mut Lab, duration_s: f64) -> Result<Metrics, Abort> {
    let (setpoint, start) = (lab.catch_up()?.setpoint, lab.samples.len());
    lab.wait(duration_s.max(30.0 * lab.period_s()))?;
    Ok(metrics::measure(&lab.samples[start..], setpoint))
}
