//! The band that the measurement must stay in. Where the user gave no limit, a real device gets one
//! a whole step beyond the setpoint. It only ever widens until the next arming.

use super::{Limits, Trip};
use crate::sample::Sample;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Envelope {
    pub above: Option<f64>,
    pub below: Option<f64>,
    /// The measurement at arming.
    start: f64,
    /// The farthest that a setpoint has been from `start`.
    reach: f64,
    /// The sensor's, when it was made.
    noise: f64,
}

impl Envelope {
    pub(super) fn new(limits: &Limits, start: f64, noise: f64) -> Self {
        Self { above: limits.trip_above, below: limits.trip_below, start, reach: 0.0, noise }
    }

    /// The band that going to `setpoint` would bring: this one widened if it is in force, or else a new one.
    pub fn towards(self, limits: &Limits, is_in_force: bool, measurement: f64, setpoint: f64) -> Self {
        let mut envelope = if is_in_force { self } else { Self::new(limits, measurement, self.noise) };
        envelope.widen(limits, measurement, setpoint, self.noise);
        envelope
    }

    pub(super) fn reach(&self) -> f64 {
        self.reach
    }

    pub(super) fn widen(&mut self, limits: &Limits, measurement: f64, setpoint: f64, noise: f64) {
        let step = setpoint - measurement;
        if !step.is_finite() {
            return;
        }
        // Holding a level is a step of nothing, which would leave no room at all.
        let holding = step.abs() <= (0.01 * setpoint.abs()).max(5.0 * noise);
        let margin = step.abs().max(20.0 * noise).max(if holding { 0.05 * setpoint.abs() } else { 0.0 });
        let first = self.reach == 0.0;
        self.reach = self.reach.max((setpoint - self.start).abs()).max(margin);
        let given = limits.trip_above.is_some() || limits.trip_below.is_some();
        if !limits.real || margin == 0.0 || (given && (holding || !first)) {
            return;
        }
        if (step > 0.0 || holding) && limits.trip_above.is_none() {
            let limit = setpoint.max(self.start) + margin;
            self.above = Some(self.above.map_or(limit, |above| above.max(limit)));
        }
        if step < 0.0 && !holding && limits.trip_below.is_none() {
            let limit = setpoint.min(self.start) - margin;
            self.below = Some(self.below.map_or(limit, |below| below.min(limit)));
        }
    }

    pub(super) fn check(&self, sample: &Sample, limits: &Limits) -> Result<(), Trip> {
        let value = sample.measurement;
        if let Some(limit) = self.above.filter(|&limit| value > limit) {
            return Err(Trip::Above { value, limit });
        }
        if let Some(limit) = self.below.filter(|&limit| value < limit) {
            return Err(Trip::Below { value, limit });
        }
        // On a side with no limit a load may pull as far as it likes, but full output may not.
        let open_side = if value > self.start { self.above.is_none() } else { self.below.is_none() };
        let backwards = (value - self.start) * sample.error() < 0.0 && sample.error().abs() > 2.0 * self.reach;
        if limits.real && open_side && backwards && self.reach > 0.0 && limits.is_flat_out(sample.output) {
            return Err(Trip::WrongWay(value));
        }
        Ok(())
    }
}
