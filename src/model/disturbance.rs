//! The path from a measured disturbance to the plant, and the output that cancels it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// A lead passes on a step this many times over at first.
const LEAD_RATIO: f64 = 4.0;
/// Bounds the delay line's memory.
const MAX_DELAY_SAMPLES: f64 = 1e5;

/// The disturbance d is a load of gain·e^(−delay_s·s)/(lag_s·s + 1)·d, which does not pass the output's dead time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Disturbance {
    pub gain: f64,
    pub delay_s: f64,
    /// Negative for a lead, (1 − lag_s·s), where the disturbance passes one of the plant's lags by.
    pub lag_s: f64,
}

/// u = −gain·(lead·s + 1)/(lag·s + 1)·d, delayed for as long as d takes more time to act than the output does.
#[derive(Clone, Debug)]
pub struct DisturbanceFeedforward {
    gain: f64,
    lead_s: f64,
    lag_s: f64,
    /// Only changes from this value are fed forward, so that it starts without a bump.
    first: f64,
    /// Those changes, oldest first.
    in_transit: VecDeque<f64>,
    lagged: f64,
}

impl DisturbanceFeedforward {
    /// For a disturbance that stands at `first`, and an output that acts after `output_delay_s`.
    pub fn new(path: Disturbance, output_delay_s: f64, first: f64, period_s: f64) -> Self {
        let spare_s = path.delay_s - output_delay_s;
        // An output that comes too late makes up the lost time by a lead.
        let net_lag_s = path.lag_s + spare_s.min(0.0);
        let (lead_s, lag_s) = match net_lag_s < 0.0 {
            true => (-net_lag_s * LEAD_RATIO / (LEAD_RATIO - 1.0), -net_lag_s / (LEAD_RATIO - 1.0)),
            false => (0.0, net_lag_s),
        };
        let samples = (spare_s / period_s).round().clamp(0.0, MAX_DELAY_SAMPLES) as usize;
        let mut in_transit = VecDeque::with_capacity(samples + 1);
        in_transit.resize(samples, 0.0);
        Self { gain: path.gain, lead_s, lag_s, first, in_transit, lagged: 0.0 }
    }

    pub fn update(&mut self, disturbance: f64, dt_s: f64) -> f64 {
        self.in_transit.push_back(disturbance - self.first);
        let arriving = self.in_transit.pop_front().unwrap_or(0.0);
        let rate_per_s = (arriving - self.lagged) / (self.lag_s + dt_s);
        self.lagged += rate_per_s * dt_s;
        -self.gain * (self.lagged + self.lead_s * rate_per_s)
    }
}
