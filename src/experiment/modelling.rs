//! The tuner's model of the plant: choosing the fit, and saying when it will do.

use num_complex::Complex64;

use super::Experiment;
use super::resonance::Resonance;
use crate::analysis::noise;
use crate::design::{Model, ModelSource, response_uncertainty};
use crate::engine::Status;
use crate::experiment::Bench;
use crate::identify::{self, Data, Family, Fit};
use crate::model::Plant;
use crate::signal::Sample;

/// The relative uncertainty in the frequency response below which a model will do for a first design.
const WANTED_UNCERTAINTY: f64 = 0.05;

/// The relative uncertainty of the frequency response where it decides the margins.
pub fn uncertainty(fit: &Fit, samples: &[Sample], status: &Status) -> f64 {
    response_uncertainty(fit, noise::of_samples(samples), &status.rig())
}

/// The surest model of all that has been measured. A plant that comes back more slowly than it is
/// driven fits no linear model, so the driven stretches alone are tried too: they set the margins.
pub fn fit(experiment: &Experiment) -> Option<Fit> {
    let (whole, status) = (experiment.fit(Family::Rich)?, experiment.status());
    if whole.rms_error < 2.5 * noise::of_samples(&experiment.samples) || whole.percent > 99.7 {
        return Some(whole);
    }
    let idle = experiment.samples[0].output;
    let pushed = experiment.samples.iter().position(|sample| sample.output != idle).unwrap_or(0);
    let is_coasting =
        |row: usize, sample: &Sample| row > pushed && (sample.output == idle || sample.output == status.limits.safe);
    let driven = experiment
        .samples
        .iter()
        .enumerate()
        .map(|(row, sample)| if is_coasting(row, sample) { Sample::gap(sample.time_s) } else { *sample });
    let driven: Vec<_> = driven.collect();
    // A stretch that is over within the dead time fits any model, and so is no evidence for one.
    let stretches = driven.split(|sample| sample.output.is_nan()).filter(|stretch| stretch.len() > 1);
    let shortest_s = crate::signal::range(stretches.map(|rows| rows[rows.len() - 1].time_s - rows[0].time_s)).0;
    let is_shown = |fit: &Fit| fit.plant.delay_s < shortest_s.max(2.0 * whole.plant.delay_s);
    let driven = identify::fit(Data::of(&driven), Family::Rich)
        .filter(|fit| fit.rms_error < 0.5 * whole.rms_error && is_shown(fit));
    let plain = (uncertainty(&whole, &experiment.samples, &status) > WANTED_UNCERTAINTY)
        .then(|| experiment.fit(Family::Auto))
        .flatten();
    let candidates = [whole]
        .into_iter()
        .chain(driven)
        .chain(plain)
        .map(|fit| (uncertainty(&fit, &experiment.samples, &status), fit));
    candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, fit)| fit)
}

/// Whether a model will do for a first design for `aim`.
pub fn is_enough(fit: &Fit, samples: &[Sample], status: &Status, aim: Option<f64>) -> bool {
    let now_s = samples.last().map_or(0.0, |last| last.time_s);
    let output_uncertainty = aim.map_or(0.0, |aim| fit.sigma(|plant| plant.clone().at_time(now_s).output_for(aim)));
    // A lag looks like an integrator until it has had time to level off.
    let (plant, lasted_s) = (&fit.plant, now_s - samples[0].time_s);
    let has_had_time = !plant.is_integrating() || lasted_s > 12.0 * plant.time_scale_s();
    has_had_time
        && fit.percent > 60.0
        && uncertainty(fit, samples, status) < WANTED_UNCERTAINTY
        && output_uncertainty < 0.05 * status.limits.output.span()
}

/// `fit` with what the bench shows of the sensor and the actuator, for a loop that is to hold `setpoint`.
pub fn model(fit: &Fit, experiment: &Experiment, setpoint: f64) -> Model {
    let status = experiment.status();
    let (noise, units) = (noise::of_samples(&experiment.samples), status.capabilities.units.clone());
    let plant = Plant { noise, units, sample_s: status.period_s, setpoint: Some(setpoint), ..fit.plant.clone() };
    Model::fitted(plant.with_limits(status.limits.output), fit, &status.rig(), ModelSource::Tuned)
}

/// `model` with a resonance that it lacks. A peak this narrow is known less well than the rest, so the
/// bounds must also hold with it a quarter larger and half a radian either way.
pub fn with_resonance(model: Model, resonance: Resonance) -> Model {
    let linear = model.plant.transfer();
    let turned = [-0.5, 0.5].map(|turn| resonance.times(Complex64::from_polar(1.25, turn)).added_to(&linear));
    let variants = model.variants.iter().map(|variant| resonance.added_to(variant)).chain(turned).collect();
    Model { plant: model.plant.with_transfer(resonance.added_to(&linear)), variants, ..model }
}
