//! A plant reduced to one or two lags and a dead time, and the textbook gains for that form.

use num_complex::Complex64;

use super::polynomial::{damping, roots};
use super::transfer::Transfer;
use crate::control::PidGains;

/// One or two lags and a dead time. An integrator is an infinite lag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduced {
    /// The gain over the main lag.
    pub slope_per_s: f64,
    pub lag_s: f64,
    pub second_s: f64,
    pub delay_s: f64,
}

impl Reduced {
    /// Keeps one or two lags by Skogestad's half rule: the largest lag that is dropped goes half to
    /// the last one kept and half to the dead time, and all that is faster goes to the dead time.
    pub fn of(plant: &Transfer, kept: usize) -> Self {
        // Repeated roots come out slightly complex, and their real parts still have the right sum.
        let time_s = |root: Complex64| match damping(root) {
            damping if damping.abs() > 0.9 => damping / root.norm(),
            damping => damping.signum() / root.norm(),
        };
        let mut lags_s: Vec<f64> = roots(&plant.den).into_iter().map(time_s).collect();
        let (mut gain, mut delay_s) = (plant.gain(), plant.delay_s);
        for lead_s in roots(&plant.num).into_iter().map(time_s) {
            lags_s.sort_by(f64::total_cmp);
            match lags_s.iter_mut().find(|lag_s| **lag_s >= lead_s) {
                _ if lead_s < 0.0 => delay_s -= lead_s,
                Some(lag_s) => *lag_s -= lead_s,
                None => gain *= lags_s.pop().map_or(1.0, |lag_s| lead_s / lag_s),
            }
        }
        lags_s.extend(plant.is_integrating().then_some(f64::INFINITY));
        lags_s.sort_by(|a, b| b.total_cmp(a));
        lags_s.resize(lags_s.len().max(kept + 1), 0.0);
        lags_s[kept - 1] += lags_s[kept] / 2.0;
        delay_s += lags_s[kept] / 2.0 + lags_s[kept + 1..].iter().sum::<f64>();
        // The rules divide by the lag, so a pure delay gets a trace of one.
        let lag_s = lags_s[0].max(1e-3 * plant.time_scale_s());
        let slope_per_s = if lag_s.is_finite() { gain / lag_s } else { gain };
        Self { slope_per_s, lag_s, second_s: if kept > 1 { lags_s[1] } else { 0.0 }, delay_s }
    }

    /// SIMC (Skogestad 2003). `horizon_s` is the closed loop's time constant plus the dead time.
    pub fn simc(&self, horizon_s: f64) -> PidGains {
        let (series_gain, reset_s) = (1.0 / (self.slope_per_s * horizon_s), self.lag_s.min(4.0 * horizon_s));
        PidGains::new(series_gain * (1.0 + self.second_s / reset_s), series_gain / reset_s, series_gain * self.second_s)
    }

    /// Ziegler and Nichols' step rule.
    pub fn ziegler_nichols(&self, with_derivative: bool) -> PidGains {
        self.scaled(if with_derivative { [1.2, 2.0, 0.5] } else { [0.9, 1.0 / 0.3, 0.0] })
    }

    /// Gains from Kc·slope·θ, Ti/θ and Td/θ.
    pub fn scaled(&self, [gain, reset, rate]: [f64; 3]) -> PidGains {
        standard(gain / (self.slope_per_s * self.delay_s), reset * self.delay_s, rate * self.delay_s)
    }
}

/// Gains from Kc, Ti and Td.
pub fn standard(gain: f64, reset_s: f64, rate_s: f64) -> PidGains {
    PidGains::new(gain, gain / reset_s, if rate_s > 0.0 { gain * rate_s } else { 0.0 })
}

/// The PID with integral gain `i` whose zeros cancel a resonance at 1/`lag_s`.
pub fn cancelling(lag_s: f64, damping: f64, i: f64) -> PidGains {
    PidGains { tf: lag_s / 10.0, ..PidGains::new(2.0 * damping * lag_s * i, i, lag_s * lag_s * i) }
}
