//! Short notes on the step in progress.

use crate::analysis::{Metrics, StepStatus, noise};
use crate::design::rig::Rig;
use crate::signal::Sample;
use crate::text::{duration, short};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObservationKind {
    Divergence,
    Oscillation,
    WrongWay,
    Saturation,
    Gaps,
    Overshoot,
    NoisyOutput,
    Offset,
    SmallStep,
    CoarseSampling,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    pub kind: ObservationKind,
    pub text: String,
}

/// What an engineer should know about `samples`, which run from the step on. The gravest comes first.
pub fn observations(samples: &[Sample], metrics: &Metrics, rig: &Rig) -> Vec<Observation> {
    use ObservationKind::*;
    if metrics.diverging {
        // Beside such an error, the other figures mean nothing.
        let fix = if metrics.zero_crossings > 0 { "lower the gains" } else { "check the gains' sign and the wiring" };
        return vec![Observation {
            kind: Divergence,
            text: format!("The error grows, so the loop is unstable: {fix}."),
        }];
    }
    let outputs: Vec<f64> = samples.iter().map(|sample| sample.output).filter(|output| output.is_finite()).collect();
    [
        (Oscillation, oscillation(metrics)),
        (WrongWay, wrong_way(metrics)),
        (Saturation, saturation(&outputs, metrics, rig)),
        (Gaps, gaps(metrics)),
        (Overshoot, overshoot(metrics)),
        (NoisyOutput, noisy_output(&outputs, rig)),
        (Offset, offset(metrics)),
        (SmallStep, small_step(metrics)),
        (CoarseSampling, coarse_sampling(metrics, rig)),
    ]
    .into_iter()
    .filter_map(|(kind, text)| Some(Observation { kind, text: text? }))
    .collect()
}

fn is_off_target(metrics: &Metrics) -> bool {
    let clear = (3.0 * metrics.noise_floor.unwrap_or(0.0)).max(0.01 * metrics.step_size().unwrap_or(0.0)).max(1e-9);
    metrics.steady_state_error.is_some_and(|error| error > clear)
}

fn oscillation(metrics: &Metrics) -> Option<String> {
    let period = duration(metrics.period_s?);
    match metrics.status {
        StepStatus::Oscillating => {
            Some(format!("It oscillates with a period of {period} and does not die out: lower the gains."))
        }
        _ => (metrics.swings >= 4)
            .then(|| format!("It rings with a period of {period}, so there is little margin for more gain.")),
    }
}

fn wrong_way(metrics: &Metrics) -> Option<String> {
    let away = -metrics.moved? / metrics.step.filter(|&step| step != 0.0)?;
    (away > 0.25 && metrics.swings == 0 && is_off_target(metrics))
        .then(|| "The measurement is moving away from the setpoint: check the gains' sign and the wiring.".into())
}

fn saturation(outputs: &[f64], metrics: &Metrics, rig: &Rig) -> Option<String> {
    let pinned = outputs.iter().filter(|&&output| rig.limit_at(output).is_some()).count();
    let percent = 100.0 * pinned as f64 / outputs.len() as f64;
    match rig
        .limit_at(*outputs.last()?)
        .filter(|_| is_off_target(metrics) && metrics.status != StepStatus::Oscillating)
        .map(short)
    {
        Some(limit) if metrics.status == StepStatus::Stable && metrics.response_time_s.is_some() => Some(format!(
            "The output is saturated at {limit} and the error has stopped falling: the setpoint is out of reach."
        )),
        Some(limit) => Some(format!("The output is saturated at {limit}, so more gain cannot make it faster.")),
        None => (percent >= 2.0 && metrics.step_size().is_some()).then(|| {
            format!("The output was saturated for {percent:.0} % of the step; a smaller step may behave differently.")
        }),
    }
}

fn gaps(metrics: &Metrics) -> Option<String> {
    let count = if metrics.gaps == 1 { "a gap".into() } else { format!("{} gaps", metrics.gaps) };
    (metrics.gaps > 0).then(|| format!("The data has {count}, so this step cannot count as stable."))
}

fn overshoot(metrics: &Metrics) -> Option<String> {
    let percent = metrics.overshoot.filter(|_| metrics.status == StepStatus::Overshooting)?;
    Some(format!("It went {} % of the step past the setpoint.", short(percent)))
}

fn noisy_output(outputs: &[f64], rig: &Rig) -> Option<String> {
    let percent = noise::output_noise_percent(outputs, rig.limits.span())?;
    Some(format!("Sensor noise moves the output by {percent:.0} % of its range: lower D or wo, or filter more."))
}

fn offset(metrics: &Metrics) -> Option<String> {
    let has_rested = metrics.status == StepStatus::Stable && metrics.duration_s? > 3.0 * metrics.response_time_s?;
    let error = short(metrics.steady_state_error?);
    (has_rested && is_off_target(metrics)).then(|| format!("It has come to rest {error} from the setpoint."))
}

fn small_step(metrics: &Metrics) -> Option<String> {
    let percent = 100.0 * metrics.noise_floor? / metrics.step_size()?;
    (percent > 2.0 && metrics.response_time_s.is_some())
        .then(|| format!("Noise hides errors below {percent:.0} % of this step: a larger step gives surer figures."))
}

fn coarse_sampling(metrics: &Metrics, rig: &Rig) -> Option<String> {
    let rise_s = metrics.rise_time_s?;
    (rise_s < 4.0 * rig.period_s)
        .then(|| format!("It rises in {}, under four samples: sample faster or lower the gains.", duration(rise_s)))
}
