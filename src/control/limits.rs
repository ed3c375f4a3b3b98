//! What the actuator can do.

use super::{ParameterError, require, require_positive};

/// The output's range and, optionally, its fastest rate of change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutputLimits {
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) fall_per_s: f64,
    pub(crate) rise_per_s: f64,
}

impl OutputLimits {
    /// No limit at all.
    pub const NONE: Self =
        Self { min: f64::NEG_INFINITY, max: f64::INFINITY, fall_per_s: f64::INFINITY, rise_per_s: f64::INFINITY };

    /// An output from `min` to `max`; either may be infinite.
    ///
    /// # Errors
    /// If `min` is not below `max`.
    pub fn new(min: f64, max: f64) -> Result<Self, ParameterError> {
        require(min < max, "output_min", min, &format!("below output_max ({max})"))?;
        Ok(Self { min, max, ..Self::NONE })
    }

    /// Also falls and rises by at most so many output units a second.
    ///
    /// # Errors
    /// If a rate is not a positive number.
    pub fn with_rates(self, fall_per_s: f64, rise_per_s: f64) -> Result<Self, ParameterError> {
        require_positive("output_rate", fall_per_s)?;
        require_positive("output_rate", rise_per_s)?;
        Ok(Self { fall_per_s, rise_per_s, ..self })
    }

    /// The least and the most output.
    pub fn range(&self) -> std::ops::RangeInclusive<f64> {
        self.min..=self.max
    }

    pub(crate) fn clamp(&self, output: f64) -> f64 {
        output.clamp(self.min, self.max)
    }

    /// The rate limit, then the range, so that the range always holds.
    pub(crate) fn apply(&self, wanted: f64, previous: f64, dt_s: f64) -> f64 {
        self.clamp(wanted.max(previous - self.fall_per_s * dt_s).min(previous + self.rise_per_s * dt_s))
    }

    pub(crate) fn span(&self) -> f64 {
        self.max - self.min
    }
}
