//! A plant to design on: where it came from, and the other plants that its data allows.

use num_complex::Complex64;

use super::Rig;
use crate::analysis::noise::FREE_CHATTER;
use crate::identify::{Fit, Identified, Quality};
use crate::model::{Plant, Transfer};

/// Variants are taken along this many directions of uncertainty, if they move the response by more than this share.
const VARIED_DIRECTIONS: usize = 2;
const MIN_DEPARTURE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelSource {
    Given,
    Simulated,
    Fitted(Quality),
    Tuned,
    Remembered,
    /// It was made for another device or log.
    Earlier,
}

impl ModelSource {
    /// In a word, and as it follows "on".
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Given => ["given", "the plant that was given"],
            Self::Simulated => ["simulated", "the simulated plant"],
            Self::Fitted(Quality::Good) => ["fitted", "the fitted model"],
            Self::Fitted(_) => ["fitted", "the fitted model, which is only approximate"],
            Self::Tuned => ["tuned", "the model that the tuning ended with"],
            Self::Remembered => ["remembered", "the model that is remembered for this device"],
            Self::Earlier => ["earlier", "a model that was made before this source was opened"],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub plant: Plant,
    /// Other linear parts that the data allows.
    pub variants: Vec<Transfer>,
    pub source: ModelSource,
}

impl Model {
    /// One whose uncertainty is not known.
    pub fn new(plant: Plant, source: ModelSource) -> Self {
        Self { plant, variants: Vec::new(), source }
    }

    pub fn given(plant: &Plant) -> Self {
        Self::new(plant.clone(), ModelSource::Given)
    }

    /// `plant` is that of `fit`, with what is known of the sensor. Its data came from `rig`. The variants lie two
    /// standard deviations off, along the directions that matter most to a loop.
    pub fn fitted(plant: Plant, fit: &Fit, rig: &Rig, source: ModelSource) -> Self {
        let (centre, s) =
            (fit.plant.transfer(), edge(fit, plant.reading_sigma(), &Rig { limits: plant.limits(), ..*rig }));
        let size = |sides: &[Plant; 2]| departure(fit, &sides[0], s).max(departure(fit, &sides[1], s));
        let mut directions: Vec<_> = fit.perturbed.iter().map(|sides| (size(sides), sides)).collect();
        directions.sort_by(|a, b| b.0.total_cmp(&a.0));
        let telling = directions.into_iter().take(VARIED_DIRECTIONS).filter(|(size, _)| *size > MIN_DEPARTURE);
        let variants = telling.flat_map(|(_, sides)| sides).map(|side| doubled(&centre, &side.transfer()));
        let variants = variants.filter(|variant| variant.gain() * centre.gain() > 0.0).collect();
        Self { plant, variants, source }.sampled_on(rig)
    }

    /// That of an identification, unless it is unusable.
    pub fn identified(found: &Identified, rig: &Rig) -> Option<Self> {
        Some(Self::fitted(found.plant.clone()?, found.fit.as_ref()?, rig, ModelSource::Fitted(found.quality)))
    }

    /// Corrects a fit to samples from `rig`. A fit holds each output for a whole sample. Where the loop ran faster,
    /// that makes the output late by half the difference of the two periods, and the dead time short by as much.
    pub fn sampled_on(mut self, rig: &Rig) -> Self {
        let short_s = rig.law.period_s.map_or(0.0, |own_s| (rig.period_s - own_s).max(0.0) / 2.0);
        for delay_s in self.variants.iter_mut().map(|variant| &mut variant.delay_s).chain([&mut self.plant.delay_s]) {
            *delay_s += short_s;
        }
        self
    }
}

/// The relative uncertainty of the frequency response where it decides the margins. `noise` is the sensor's.
pub fn response_uncertainty(fit: &Fit, noise: f64, rig: &Rig) -> f64 {
    let s = edge(fit, noise, rig);
    [s, s / 3.0].into_iter().map(|s| fit.sigma(|plant| departure(fit, plant, s))).fold(0.0, f64::max)
}

fn departure(fit: &Fit, plant: &Plant, s: Complex64) -> f64 {
    (plant.transfer().response(s) / fit.plant.transfer().response(s) - 1.0).norm()
}

fn edge(fit: &Fit, noise: f64, rig: &Rig) -> Complex64 {
    let least_gain = noise / (FREE_CHATTER * rig.limits.span());
    Complex64::I * edge_rad_s(&fit.plant.transfer(), if rig.period_s > 0.0 { rig.period_s } else { 1.0 }, least_gain)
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
