//! What the tuner believes of the plant, as a design problem.

use num_complex::Complex64;

use super::Experiment;
use super::resonance::Resonance;
use crate::analysis::noise;
use crate::control::ControlLaw;
use crate::design::Problem;
use crate::design::staged::Rules;
use crate::engine::Status;
use crate::experiment::Bench;
use crate::identify::{self, Data, Family, Fit, Model};
use crate::model::{Plant, Transfer};
use crate::signal::{Sample, finite};
use crate::text::round_to;

/// The relative doubt in the frequency response below which a model will do for a first design.
const SURE: f64 = 0.05;

/// The sensor's noise, counting its rounding even where the readings do not flicker.
pub fn noise_of(samples: &[Sample]) -> f64 {
    let noise = noise::estimate(&samples.iter().map(|sample| sample.measurement).collect::<Vec<_>>());
    noise.sigma.max(noise.resolution / 12f64.sqrt())
}

/// About the highest frequency that a loop could work at: where the phase runs out, or where the gain
/// that it would take lets the noise shake the output.
fn edge_rad_s(plant: &Transfer, period_s: f64, least_gain: f64) -> f64 {
    let at = |w: f64| plant.response(Complex64::new(0.0, w)) * plant.gain().signum();
    let (mut w, nyquist) = (0.01 / plant.time_scale_s().max(period_s), std::f64::consts::PI / period_s);
    let mut phase = at(w).arg();
    while w < nyquist / 2.0 && phase - w * period_s / 2.0 > -2.9 && at(w).norm() > least_gain {
        phase += (at(1.1 * w) / at(w)).arg();
        w *= 1.1;
    }
    w
}

fn edge(fit: &Fit, samples: &[Sample], status: &Status) -> Complex64 {
    let least_gain = noise_of(samples) / (0.02 * status.limits.output.span());
    Complex64::new(0.0, edge_rad_s(&fit.model.transfer, status.period_s.unwrap_or(1.0), least_gain))
}

fn departure(fit: &Fit, model: &Model, s: Complex64) -> f64 {
    (model.transfer.response(s) / fit.model.transfer.response(s) - 1.0).norm()
}

/// The doubt in the frequency response where it decides the margins.
pub fn uncertainty(fit: &Fit, samples: &[Sample], status: &Status) -> f64 {
    let s = edge(fit, samples, status);
    [s, s / 3.0].into_iter().map(|s| fit.sigma(|model| departure(fit, model, s))).fold(0.0, f64::max)
}

/// The surest model of all that has been measured. A plant that comes back more slowly than it is
/// driven fits no linear model, so the driven stretches alone are tried too: they set the margins.
pub fn fit(experiment: &Experiment) -> Option<Fit> {
    let (whole, status) = (experiment.fit(Family::Rich)?, experiment.status());
    if whole.rms_error < 2.5 * noise_of(&experiment.samples) || whole.percent > 99.7 {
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
    let is_shown = |fit: &Fit| fit.model.transfer.delay_s < shortest_s.max(2.0 * whole.model.transfer.delay_s);
    let driven = identify::fit(Data::of(&driven), Family::Rich)
        .filter(|fit| fit.rms_error < 0.5 * whole.rms_error && is_shown(fit));
    let plain =
        (uncertainty(&whole, &experiment.samples, &status) > SURE).then(|| experiment.fit(Family::Auto)).flatten();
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
    let output_uncertainty = aim.map_or(0.0, |aim| fit.sigma(|model| model.output_for(aim, now_s)));
    // A lag looks like an integrator until it has had time to level off.
    let (plant, lasted_s) = (&fit.model.transfer, now_s - samples[0].time_s);
    let has_had_time = !plant.is_integrating() || lasted_s > 12.0 * plant.time_scale_s();
    has_had_time
        && fit.percent > 60.0
        && uncertainty(fit, samples, status) < SURE
        && output_uncertainty < 0.05 * status.limits.output.span()
}

/// `side` carried twice as far from `centre`, unless that would turn a coefficient's sign.
fn doubled(centre: &Transfer, side: &Transfer) -> Transfer {
    let far = |centre: &[f64], side: &[f64]| -> Vec<f64> {
        centre.iter().zip(side).map(|(c, s)| if c * s > 0.0 { s * s / c } else { *s }).collect()
    };
    if (centre.num.len(), centre.den.len()) != (side.num.len(), side.den.len()) {
        return side.clone();
    }
    Transfer::new(
        &far(&centre.num, &side.num),
        &far(&centre.den, &side.den),
        (2.0 * side.delay_s - centre.delay_s).max(0.0),
    )
}

/// The design problem for the step `(from, to)`, with the plants two standard deviations off along the
/// two directions of doubt that matter most.
pub fn problem(fit: &Fit, samples: &[Sample], status: &Status, rules: &Rules, step: (f64, f64)) -> Problem {
    let (plant, s, mut rig) = (fit.model.transfer.clone(), edge(fit, samples, status), status.rig());
    let mut perturbed: Vec<_> = fit
        .perturbed
        .iter()
        .map(|sides| (departure(fit, &sides[0], s).max(departure(fit, &sides[1], s)), sides))
        .collect();
    perturbed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let telling = perturbed.into_iter().take(2).filter(|(size, _)| *size > 0.01);
    let variants = telling.flat_map(|(_, sides)| sides).map(|side| doubled(&plant, &side.transfer));
    let variants = variants.filter(|variant| variant.gain() * plant.gain() > 0.0).collect();
    for (most, given) in rig.law.max_gains.iter_mut().zip([rules.max_p, rules.max_i, rules.max_d]) {
        *most = given.unwrap_or(*most);
    }
    // Drift and friction go into the offset, so that the output needed at the setpoint is right.
    let needed = fit.model.output_for(step.1, samples.last().map_or(0.0, |last| last.time_s));
    let offset = if plant.is_integrating() { step.0 } else { step.1 - plant.gain() * needed };
    Problem {
        plant,
        offset,
        holding_output: fit.model.holding_output,
        period_s: status.period_s,
        law: ControlLaw::OURS,
        limits: rig.limits,
        noise: noise_of(samples),
        variants,
        step: Some(step),
    }
    .fitted_under(rig.law)
}

/// `problem` with a resonance that its model lacks. A peak this narrow is known less well than the rest, so the
/// bounds must also hold with it a quarter larger and half a radian either way.
pub fn with_resonance(problem: Problem, resonance: Resonance) -> Problem {
    let plant = resonance.added_to(&problem.plant);
    let candidates =
        [-0.5, 0.5].map(|turn| resonance.times(Complex64::from_polar(1.25, turn)).added_to(&problem.plant));
    let variants = problem.variants.iter().map(|variant| resonance.added_to(variant)).chain(candidates).collect();
    Problem { plant, variants, ..problem }
}

/// The model as a plant file for this bench.
pub fn plant(fit: &Fit, problem: &Problem, status: &Status) -> Plant {
    let short = |poly: &[f64]| poly.iter().map(|&c| round_to(c, 6)).collect();
    Plant {
        num: short(&problem.plant.num),
        den: short(&problem.plant.den),
        output_min: finite(problem.limits.min),
        output_max: finite(problem.limits.max),
        noise: round_to(problem.noise, 2),
        delay_s: round_to((problem.plant.delay_s - problem.law.output_delay_s()).max(0.0), 6),
        sample_s: status.period_s.map(|period_s| round_to(period_s, 3)),
        setpoint: problem.step.map(|(_, to)| to),
        units: status.capabilities.units.clone(),
        ..fit.model.spec()
    }
}
