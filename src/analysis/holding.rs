//! How still a loop holds its setpoint.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use crate::signal::{Sample, range};

const MIN_ROWS: usize = 20;
/// A hold begins this many settling times after its step, when a lag's tail is under 0.05 % of the step.
pub const SETTLING_TIMES: f64 = 2.0;

/// Of the readings as they came, with their noise and any loads.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct HoldFigures {
    pub setpoint: f64,
    pub from_s: f64,
    pub to_s: f64,
    /// The mean of the setpoint less the measurement.
    pub mean_error: f64,
    pub standard_deviation: f64,
    pub peak_to_peak: f64,
    /// The distance from the setpoint that the user named, and the share of the readings within it.
    pub band: Option<f64>,
    pub within_band_percent: Option<f64>,
    #[serde(skip)]
    pub rows: Range<usize>,
}

impl HoldFigures {
    /// `None` if the rows are too few, or have more than one setpoint.
    pub fn of(samples: &[Sample], rows: Range<usize>, band: Option<f64>) -> Option<Self> {
        let held = || samples[rows.clone()].iter().filter(|sample| sample.error().is_finite());
        let (first, last, count) = (held().next()?, held().next_back()?, held().count());
        if count < MIN_ROWS || held().any(|sample| sample.setpoint != first.setpoint) {
            return None;
        }
        let mean = |of: &dyn Fn(f64) -> f64| held().map(|sample| of(sample.error())).sum::<f64>() / count as f64;
        let mean_error = mean(&|error| error);
        let (low, high) = range(held().map(Sample::error));
        // A reading that lies on the band's edge may miss it by a rounding.
        let slack = 1e-12 * first.setpoint.abs();
        Some(Self {
            setpoint: first.setpoint,
            from_s: first.time_s,
            to_s: last.time_s,
            mean_error,
            standard_deviation: mean(&|error| (error - mean_error).powi(2)).sqrt(),
            peak_to_peak: high - low,
            band,
            within_band_percent: band.map(|band| 100.0 * mean(&|error| f64::from(error.abs() <= band + slack))),
            rows,
        })
    }

    /// Of the `rows` of a step, once it has settled. One that never does has the figures of its last half.
    pub fn after_step(
        samples: &[Sample],
        rows: Range<usize>,
        settling_s: Option<f64>,
        band: Option<f64>,
    ) -> Option<Self> {
        let step = &samples[rows.clone()];
        let (start_s, end_s) = (step.first()?.time_s, step.last()?.time_s);
        let from_s = settling_s.map_or(start_s.midpoint(end_s), |settling_s| start_s + SETTLING_TIMES * settling_s);
        Self::of(samples, rows.start + step.partition_point(|sample| sample.time_s < from_s)..rows.end, band)
    }

    pub fn with_band(self, samples: &[Sample], band: Option<f64>) -> Option<Self> {
        Self::of(samples, self.rows, band)
    }
}
