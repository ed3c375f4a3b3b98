//! Carries an angle or a count on through its wraps, reading by reading.

use std::f64::consts::TAU;

/// A step across a wrap is no larger than this many times the recent steps.
const STEP_RATIO: f64 = 3.0;
/// The share of a turn that one count of a coarse angle sensor may be.
const COUNT_SHARE: f64 = 1.0 / 250.0;
/// The share of the largest recent step that is remembered a reading later.
const FADING: f64 = 0.8;

/// The usual lengths of a turn: in radians, in degrees and their tenths and hundredths, and of binary counters.
pub fn usual_moduli() -> impl Iterator<Item = f64> {
    [TAU, 360.0, 3600.0, 36_000.0].into_iter().chain((8..=32).map(|bits| 2f64.powi(bits)))
}

#[derive(Clone, Debug, Default)]
pub struct Turns {
    /// The length of a turn, once a wrap has shown it.
    pub modulus: Option<f64>,
    last: Option<f64>,
    last_step: f64,
    recent_step: f64,
    farthest: f64,
    carried: f64,
}

impl Turns {
    /// A leap is a wrap only if the motion runs smoothly through it. Any other is left for the supervisor to see.
    pub fn carry(&mut self, reading: f64) -> f64 {
        if !reading.is_finite() {
            return reading;
        }
        self.farthest = self.farthest.max(reading.abs());
        let mut step = self.last.replace(reading).map_or(0.0, |last| reading - last);
        let across = |modulus: &f64| step - modulus.copysign(step);
        let fits = |modulus: &f64| {
            let most = STEP_RATIO * self.recent_step + COUNT_SHARE * modulus;
            let is_within = self.farthest <= modulus * (1.0 + COUNT_SHARE);
            is_within && step.abs() > most.max(modulus / 2.0) && across(modulus).abs() <= most
        };
        let surprise = |modulus: &f64| (across(modulus) - self.last_step).abs();
        if step.abs() > STEP_RATIO * self.recent_step {
            let possible = usual_moduli().filter(|modulus| self.modulus.is_none_or(|known| known == *modulus));
            if let Some(modulus) = possible.filter(fits).min_by(|a, b| surprise(a).total_cmp(&surprise(b))) {
                self.carried -= modulus.copysign(step);
                (step, self.modulus) = (across(&modulus), Some(modulus));
            }
        }
        (self.last_step, self.recent_step) = (step, step.abs().max(FADING * self.recent_step));
        reading + self.carried
    }
}
