//! What a controller sees through: a low-pass and a notch on its measurement, and a shaper on its setpoint.

use std::f64::consts::{SQRT_2, TAU};

use serde::{Deserialize, Serialize};

use super::input_shaper::Shaper;
use super::{ParameterError, require, require_positive};
use crate::text::number;

/// What is left at the notch's centre: −30 dB.
const NOTCH_DEPTH: f64 = 0.03;
const USUAL_NOTCH_WIDTH: f64 = 1.0;
/// A filter's frequency is at most this share of the sample rate.
const MAX_RATE_SHARE: f64 = 0.45;
/// A shaper keeps the setpoints of one swing, which are at most this many.
const MAX_SHAPER_SAMPLES: f64 = 1e6;
const MAX_SHAPER_DAMPING: f64 = 0.7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Controller")]
pub struct Filters {
    /// Filter the measurement with a Butterworth low-pass of order 2, at this frequency
    #[arg(long = "low-pass", value_name = "HZ")]
    pub low_pass_hz: Option<f64>,
    /// Filter the measurement with a notch at this frequency
    #[arg(long = "notch", value_name = "HZ")]
    pub notch_hz: Option<f64>,
    /// The notch's width at -3 dB, over its frequency [default: 1]
    #[arg(long, value_name = "SHARE", requires = "notch_hz")]
    pub notch_width: Option<f64>,
    /// Shape each step of the setpoint, so that it does not excite a resonance at this frequency
    #[arg(long = "shaper", value_name = "HZ")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shaper_hz: Option<f64>,
    /// That resonance's damping ratio [default: 0]
    #[arg(long, value_name = "RATIO", requires = "shaper_hz")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shaper_damping: Option<f64>,
}

/// (num[0]·x² + num[1]·x + 1)/(x² + den·x + 1), with x = s/`rad_s`.
#[derive(Clone, Copy, Debug)]
pub struct FilterSection {
    rad_s: f64,
    num: [f64; 2],
    den: f64,
}

impl FilterSection {
    /// The numerator and the denominator, in descending powers of s.
    pub fn polynomials(&self) -> [[f64; 3]; 2] {
        [self.num, [1.0, self.den]].map(|[square, first]| [square / self.rad_s.powi(2), first / self.rad_s, 1.0])
    }

    /// b0, b1, b2, a1 and a2, by the bilinear transform that keeps its frequency in place.
    pub fn biquad(&self, period_s: f64) -> [f64; 5] {
        let k = (self.rad_s * period_s / 2.0).tan().recip();
        let sampled = |[square, first]: [f64; 2]| {
            let (square, first) = (square * k * k, first * k);
            [square + first + 1.0, 2.0 * (1.0 - square), square - first + 1.0]
        };
        let ([b0, b1, b2], [a0, a1, a2]) = (sampled(self.num), sampled([1.0, self.den]));
        [b0, b1, b2, a1, a2].map(|coefficient| coefficient / a0)
    }
}

impl Filters {
    pub fn is_empty(&self) -> bool {
        self.sections().next().is_none() && self.shaper_hz.is_none()
    }

    pub fn shaper(&self) -> Option<Shaper> {
        self.shaper_hz.map(|hz| Shaper::new(hz, self.shaper_damping.unwrap_or(0.0)))
    }

    /// These, with `stored` for each that is not given.
    pub fn or(self, stored: Self) -> Self {
        let notch = if self.notch_hz.is_some() { self } else { stored };
        let Self { shaper_hz, shaper_damping, .. } = if self.shaper_hz.is_some() { self } else { stored };
        Self { low_pass_hz: self.low_pass_hz.or(stored.low_pass_hz), shaper_hz, shaper_damping, ..notch }
    }

    /// Those that samples `period_s` apart can show.
    pub fn within(self, period_s: f64) -> Self {
        let shown = |hz: Option<f64>| hz.filter(|&hz| hz <= Self::highest_hz(period_s));
        Self {
            low_pass_hz: shown(self.low_pass_hz),
            notch_hz: shown(self.notch_hz),
            shaper_hz: self.shaper_hz.filter(|hz| hz * period_s * MAX_SHAPER_SAMPLES >= 1.0),
            ..self
        }
    }

    /// For a file, which may not know the sample rate.
    pub fn check_numbers(&self) -> Result<(), ParameterError> {
        let named = [
            ("filters.low_pass_hz", self.low_pass_hz),
            ("filters.notch_hz", self.notch_hz),
            ("filters.notch_width", self.notch_width),
            ("filters.shaper_hz", self.shaper_hz),
        ];
        self.check_damping("filters.shaper_damping")?;
        named.into_iter().try_for_each(|(name, value)| value.map_or(Ok(()), |value| require_positive(name, value)))
    }

    fn check_damping(&self, name: &str) -> Result<(), ParameterError> {
        let damping = self.shaper_damping.unwrap_or(0.0);
        require((0.0..=MAX_SHAPER_DAMPING).contains(&damping), name, damping, "from 0 to 0.7")
    }

    pub fn highest_hz(period_s: f64) -> f64 {
        MAX_RATE_SHARE / period_s
    }

    pub fn validate(&self, period_s: f64) -> Result<(), ParameterError> {
        let most_hz = Self::highest_hz(period_s);
        for (flag, hz) in [("--low-pass", self.low_pass_hz), ("--notch", self.notch_hz), ("--shaper", self.shaper_hz)] {
            let rule = format!("above 0 and at most {} Hz, which is under half the sample rate", number(most_hz));
            hz.map_or(Ok(()), |hz| require(hz > 0.0 && hz <= most_hz, flag, hz, &rule))?;
        }
        if let Some(hz) = self.shaper_hz {
            require(
                hz * period_s * MAX_SHAPER_SAMPLES >= 1.0,
                "--shaper",
                hz,
                "at least a millionth of the sample rate",
            )?;
        }
        self.check_damping("--shaper-damping")?;
        self.notch_width.map_or(Ok(()), |width| require_positive("--notch-width", width))
    }

    pub fn sections(&self) -> impl Iterator<Item = FilterSection> + use<> {
        let width = self.notch_width.unwrap_or(USUAL_NOTCH_WIDTH);
        let low_pass = self.low_pass_hz.map(|hz| FilterSection { rad_s: TAU * hz, num: [0.0; 2], den: SQRT_2 });
        let notch =
            self.notch_hz.map(|hz| FilterSection { rad_s: TAU * hz, num: [1.0, NOTCH_DEPTH * width], den: width });
        low_pass.into_iter().chain(notch)
    }
}

impl std::fmt::Display for Filters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let named =
            [("a low-pass", self.low_pass_hz), ("a notch", self.notch_hz), ("a setpoint shaper", self.shaper_hz)]
                .into_iter();
        let named: Vec<_> = named.filter_map(|(name, hz)| Some(format!("{name} at {} Hz", number(hz?)))).collect();
        f.write_str(&if named.is_empty() { "no filter".into() } else { named.join(" and ") })
    }
}

/// `Filters` at work: each section's coefficients, and its state in the transposed direct form II.
#[derive(Clone, Debug, Default)]
pub struct MeasurementFilter(Vec<([f64; 5], [f64; 2])>);

impl MeasurementFilter {
    /// At rest at `level`.
    pub fn new(filters: Filters, period_s: f64, level: f64) -> Self {
        let at_rest = |biquad @ [b0, _, b2, _, a2]: [f64; 5]| (biquad, [(1.0 - b0) * level, (b2 - a2) * level]);
        Self(filters.sections().map(|section| at_rest(section.biquad(period_s))).collect())
    }

    pub fn update(&mut self, measurement: f64) -> f64 {
        self.0.iter_mut().fold(measurement, |input, ([b0, b1, b2, a1, a2], state)| {
            let output = *b0 * input + state[0];
            *state = [*b1 * input - *a1 * output + state[1], *b2 * input - *a2 * output];
            output
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gain_at(filters: Filters, hz: f64) -> f64 {
        let mut filter = MeasurementFilter::new(filters, 0.005, 70.0);
        assert!((filter.update(70.0) - 70.0).abs() < 1e-9);
        let swings = (0..4000).map(|k| filter.update(70.0 + (TAU * hz * 0.005 * f64::from(k)).sin()) - 70.0);
        (swings.skip(2000).map(|swing| swing * swing).sum::<f64>() / 1000.0).sqrt()
    }

    #[test]
    fn each_has_its_gain_at_its_frequency() {
        let (low_pass, notch) = (
            Filters { low_pass_hz: Some(20.0), ..Filters::default() },
            Filters { notch_hz: Some(50.0), ..Filters::default() },
        );
        for (filters, hz, gain) in
            [(low_pass, 20.0, SQRT_2.recip()), (low_pass, 1.0, 1.0), (notch, 50.0, 0.03), (notch, 1.0, 1.0)]
        {
            assert!((gain_at(filters, hz) - gain).abs() < 1e-3, "{filters} at {hz}");
        }
        assert!(notch.validate(0.01).unwrap_err().0.contains("at most 45 Hz"));
    }
}
