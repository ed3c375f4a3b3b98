//! Han's nonlinear parts of ADRC: the `fal` feedback and the tracking differentiator.

use serde::{Deserialize, Serialize};

use super::{ParameterError, require, require_positive};

/// Nonlinear feedback: linear within `delta` of the setpoint, and growing as |e|^`alpha` beyond.
///
/// It is Han's fal(e, α, δ) times δ^(1−α), so that the loop near the setpoint keeps the bandwidth
/// and the margins of the linear design, and only large errors are treated more gently.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "program", derive(schemars::JsonSchema))]
pub struct Fal {
    pub(crate) alpha: f64,
    pub(crate) delta: f64,
}

impl Fal {
    /// `alpha` is above 0 and at most 1; `delta` is in the measurement's units.
    pub fn new(alpha: f64, delta: f64) -> Self {
        Self { alpha, delta }
    }

    pub(crate) fn validate(&self) -> Result<(), ParameterError> {
        require(self.alpha > 0.0 && self.alpha <= 1.0, "fal alpha", self.alpha, "above 0 and at most 1")?;
        require_positive("fal delta", self.delta)
    }

    pub(crate) fn shape(&self, error: f64) -> f64 {
        let size = error.abs() / self.delta;
        if size <= 1.0 { error } else { (self.delta * size.powf(self.alpha)).copysign(error) }
    }
}

/// Leads the setpoint to its target in the least time that a bound on acceleration allows.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrackingDifferentiator {
    pub value: f64,
    pub slope_per_s: f64,
}

impl TrackingDifferentiator {
    pub fn update(&mut self, target: f64, max_per_s2: f64, h: f64) {
        let acceleration = fhan(self.value - target, self.slope_per_s, max_per_s2, h);
        self.value += h * self.slope_per_s;
        self.slope_per_s += h * acceleration;
    }
}

/// The time-optimal control of a sampled double integrator at position `x1` and speed `x2`.
pub fn fhan(x1: f64, x2: f64, r0: f64, h0: f64) -> f64 {
    let d = r0 * h0 * h0;
    let a0 = h0 * x2;
    let q = x1 + a0;
    let a = a0 + if q.abs() <= d { q } else { (((d * (d + 8.0 * q.abs())).sqrt() - d) / 2.0).copysign(q) };
    -r0 * (a / d).clamp(-1.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fal_is_linear_near_zero_and_a_root_beyond() {
        let fal = Fal::new(0.5, 2.0);
        assert_eq!([1.0, 2.0, 8.0, -8.0].map(|e| fal.shape(e)), [1.0, 2.0, 4.0, -4.0]);
    }

    #[test]
    fn a_unit_step_arrives_in_minimum_time_without_overshoot() {
        let mut shaper = TrackingDifferentiator::default();
        for _ in 0..100 {
            shaper.update(1.0, 4.0, 0.01);
            assert!(shaper.value <= 1.0 + 1e-9 && shaper.slope_per_s <= 2.0 + 1e-9);
        }
        assert!((shaper.value - 1.0).abs() < 1e-9);
    }
}
