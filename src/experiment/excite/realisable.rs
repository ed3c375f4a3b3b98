//! The input of a cascade's outer plant. An inner loop that is open, or at its limit, does not follow its setpoint. So
//! the input is Hanus's realisable reference: the setpoint under which the linear inner loop would have given the very
//! outputs that it did.

use crate::control::{ControlLaw, Controller, OutputLimits};
use crate::experiment::{Bench, Experiment};
use crate::signal::{Sample, finite};

/// The experiment's samples with that input, if it is of an outer loop.
pub(super) fn samples(experiment: &Experiment) -> Option<Vec<Sample>> {
    let gains = experiment.inner.as_ref()?.gains()?;
    let law = experiment.status().inner?.law;
    let linear = ControlLaw { period_s: None, delays_output: false, slew_per_s: f64::INFINITY, ..law };
    let period_s = experiment.period_s();
    // Each row has the inner loop's sample before it.
    let of_inner = experiment.other_loop.iter().skip(1).map(|pair| pair.map(f64::from));
    let [level, output] = of_inner.clone().find(|[level, output]| (level + output).is_finite())?;
    let mut controller = Controller::start(gains, linear, OutputLimits::NONE, period_s, [level, level, output]).ok()?;

    let mut samples = Vec::new();
    let mut last_s = experiment.samples.first()?.time_s - period_s;
    let mut reference = level;
    for (sample, [level, output]) in experiment.samples.iter().zip(of_inner) {
        let dt_s = sample.time_s - std::mem::replace(&mut last_s, sample.time_s);
        // The output is linear in the setpoint, so two trials give the one that is wanted.
        let output_at = |error: f64| controller.clone().update(level + error, level, dt_s);
        let unforced = output_at(0.0);
        reference = finite(level + (output - unforced) / (output_at(1.0) - unforced)).unwrap_or(reference);
        controller.update(reference, level, dt_s);
        samples.push(Sample { output: reference, ..*sample });
    }
    Some(samples)
}
