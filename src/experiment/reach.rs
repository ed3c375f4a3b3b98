//! Finds out whether a setpoint is within reach, where a model fitted at a lower level says that it is not.
//! A valve's gain can grow thirtyfold as it opens.

use super::Experiment;
use super::bench::Halt;
use crate::engine::Command;
use crate::experiment::Bench;
use crate::identify::Fit;
use crate::run::ReasonCode;
use crate::text::significant;

/// A model that fits this well is linear enough to be believed at any level.
const LINEAR_PERCENT: f64 = 99.0;
/// Each stair adds this share of the output's range, and lasts this many of the plant's time scales.
const STAIR_SHARE: f64 = 0.08;
const STAIR_SCALES: f64 = 5.0;
/// A new test can start this far along the step.
const NEAR_SHARE: f64 = 0.55;

/// If an uncertain `fit` puts `to` out of reach, climbs towards it in stairs. True if the plant then rests near it.
pub fn climb(experiment: &mut Experiment, fit: &Fit, (from, to): (f64, f64)) -> Result<bool, Halt> {
    let (status, now_s) = (experiment.status(), experiment.catch_up()?.time_s);
    let (limits, plant) = (status.limits.output, fit.plant.clone().at_time(now_s));
    let needed = plant.output_for(to);
    let end = limits.clamp(needed);
    let is_uncertain = end != needed && end != status.limits.safe && fit.percent < LINEAR_PERCENT;
    if !is_uncertain || plant.is_integrating() || status.manual.is_none() || !limits.span().is_finite() {
        return Ok(false);
    }
    let (stair, way) =
        (STAIR_SHARE * limits.span() * (needed - end).signum(), |level: f64| (level - from) / (to - from));
    let mut output = limits.clamp(plant.output_for(from)).midpoint(end) - stair;
    loop {
        experiment.send(Command::Manual(Some(output)))?;
        experiment
            .begin(format!("Holding the output at {}, to see how far the plant goes", significant(output, 3)), None);
        let mut now = experiment.catch_up()?;
        let until_s = now.time_s + STAIR_SCALES * plant.time_scale_s();
        while now.time_s < until_s && way(now.measurement) < 1.0 {
            now = experiment.sample()?;
        }
        if way(now.measurement) >= 1.0 {
            experiment.send(Command::Manual(Some(output - stair / 2.0)))?;
            experiment.wait(STAIR_SCALES * plant.time_scale_s())?;
            return Ok(true);
        }
        if output == end {
            let [to, end, level] = [to, end, now.measurement].map(|value| significant(value, 4));
            let why =
                format!("no gain can reach {to}: with the output at its limit of {end}, the plant got to {level}");
            return Err(Halt::GaveUp(ReasonCode::Saturated, why));
        }
        if way(now.measurement) >= NEAR_SHARE {
            return Ok(true);
        }
        output = limits.clamp(output + stair);
    }
}
