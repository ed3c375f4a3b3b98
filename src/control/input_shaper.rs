//! Singer and Seering's ZVD input shaper: a step becomes three, half a swing apart, whose swings cancel.

use std::collections::VecDeque;
use std::f64::consts::PI;

/// r' = a0·r(t) + a1·r(t − T/2) + a2·r(t − T), where T is the period of the swing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shaper {
    pub weights: [f64; 3],
    pub half_period_s: f64,
}

impl Shaper {
    /// For a resonance with this natural frequency and damping ratio. Each half swing leaves K = e^(−πζ/√(1 − ζ²)) of
    /// the last, and the weights are 1, 2K and K², over their sum.
    pub fn new(hz: f64, damping: f64) -> Self {
        let slowing = (1.0 - damping * damping).sqrt();
        let kept = (-PI * damping / slowing).exp();
        let weights = [1.0, 2.0 * kept, kept * kept].map(|weight| weight / (1.0 + kept).powi(2));
        Self { weights, half_period_s: 0.5 / (hz * slowing) }
    }

    /// Between two of its steps.
    pub fn gap_samples(&self, period_s: f64) -> usize {
        (self.half_period_s / period_s).round().max(1.0) as usize
    }
}

/// A `Shaper` at work, or none.
#[derive(Clone, Debug)]
pub struct SetpointShaper {
    weights: [f64; 3],
    /// The setpoints of the last swing, oldest first.
    past: VecDeque<f64>,
}

impl SetpointShaper {
    /// At rest at `setpoint`.
    pub fn new(shaper: Option<Shaper>, period_s: f64, setpoint: f64) -> Self {
        let samples = shaper.map_or(0, |shaper| 2 * shaper.gap_samples(period_s));
        Self { weights: shaper.map_or([1.0, 0.0, 0.0], |shaper| shaper.weights), past: vec![setpoint; samples].into() }
    }

    pub fn update(&mut self, setpoint: f64) -> f64 {
        let Some(&half_ago) = self.past.get(self.past.len() / 2) else { return setpoint };
        let whole_ago = self.past.pop_front().unwrap_or(setpoint);
        self.past.push_back(setpoint);
        // Written so, a setpoint that has stood for a swing comes through exactly.
        setpoint + self.weights[1] * (half_ago - setpoint) + self.weights[2] * (whole_ago - setpoint)
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    /// How far a mass on a spring still swings, once a unit step has passed through the shaper.
    fn swing_left(shaper: Option<Shaper>, hz: f64) -> f64 {
        let (period_s, rad_s) = (0.001, TAU * hz);
        let mut shaper = SetpointShaper::new(shaper, period_s, 0.0);
        let (mut place, mut speed, mut swing) = (0.0, 0.0, 0.0f64);
        for step in 0..3000 {
            speed += period_s * (rad_s * rad_s * (shaper.update(1.0) - place) - 0.1 * rad_s * speed);
            place += period_s * speed;
            swing = if step > 1100 { swing.max((place - 1.0).abs()) } else { 0.0 };
        }
        swing
    }

    #[test]
    fn it_leaves_no_swing_and_little_with_the_frequency_a_tenth_off() {
        let shaper = Some(Shaper::new(1.0, 0.05));
        assert!(swing_left(None, 1.0) > 0.6 && swing_left(shaper, 1.0) < 1e-3);
        assert!(swing_left(shaper, 0.9) < 0.025 && swing_left(shaper, 1.1) < 0.025);
    }
}
