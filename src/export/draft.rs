//! An export being written, and the warnings that several targets share.

use super::{Context, Exported, Target};
use crate::control::{OutputLimits, ParameterError, PidGains, require};
use crate::plant::Units;
use crate::text::{duration, number, round_to};

const DIGITS: usize = 6;

/// Six significant digits and never an exponent, which G-code reads as a parameter and YAML as text.
pub fn plain(value: f64) -> String {
    // Adding 0 turns −0 into 0.
    (round_to(value, DIGITS) + 0.0).to_string()
}

/// A C `float`.
pub fn float(value: f64) -> String {
    format!("{:?}f", round_to(value, DIGITS) + 0.0)
}

pub struct Draft {
    pub target: Target,
    pub period_s: Option<f64>,
    pub limits: OutputLimits,
    /// Never empty.
    pub units: Units,
    done: Exported,
}

impl Draft {
    pub fn new(target: Target, context: &Context) -> Self {
        let Units { measurement, output } = &context.units;
        let units = Units::new(
            if measurement.is_empty() { "input unit" } else { measurement },
            if output.is_empty() { "output unit" } else { output },
        );
        let done =
            Exported { text: String::new(), warnings: Vec::new(), numbers: Default::default(), drops_weight: false };
        Self { target, period_s: context.period_s, limits: context.limits, units, done }
    }

    pub fn finish(self) -> Exported {
        self.done
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.done.text.extend([text.as_ref(), "\n"]);
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.done.warnings.push(warning.into());
    }

    /// Notes a figure of the text; an infinite one becomes null.
    pub fn note(&mut self, name: &str, value: f64) {
        self.done.numbers.insert(name.into(), (value + 0.0).into());
    }

    /// Notes the three gains as the target takes them, which may be in single precision.
    pub fn gains(&mut self, gains: [f64; 3]) -> Result<[f64; 3], ParameterError> {
        for (name, gain) in ["kp", "ki", "kd"].into_iter().zip(gains) {
            let fits = gain == 0.0 || (gain as f32).is_normal();
            require(fits, name, gain, "within a float's range; check the gains, --period and the output's range")?;
            self.note(name, round_to(gain, DIGITS));
        }
        Ok(gains)
    }

    /// A comment that names the form and the units.
    pub fn heading(&mut self, comment: &str, output_unit: &str) {
        let (target, y) = (self.target, &self.units.measurement);
        let units = format!("Kp in {output_unit} per {y}, Ki in that per second, Kd in that times seconds");
        self.line(format!("{comment} {target}, parallel form.\n{comment} {units}."));
    }

    pub fn needs_period(&self, why: &str) -> Result<f64, ParameterError> {
        self.period_s.ok_or_else(|| ParameterError(format!("{why}; give the loop's period in seconds with --period")))
    }

    /// The range that is to be mapped onto the target's `fixed` one, if any was given.
    pub fn range(&mut self, fixed: &str) -> Result<Option<(f64, f64)>, ParameterError> {
        let (target, OutputLimits { min, max, .. }) = (self.target, self.limits);
        if min.is_finite() && max.is_finite() {
            Ok(Some((min, max)))
        } else if max.is_finite() && max > 0.0 {
            self.warn("No --output-min was given, so the output is taken to start at 0.");
            Ok(Some((0.0, max)))
        } else if min.is_finite() || max.is_finite() {
            Err(ParameterError(format!("scaling to {target}'s {fixed} needs both --output-min and --output-max")))
        } else {
            self.warn(format!(
                "No output range was given, so the gains are taken as already in {target}'s units, {fixed}. \
                 If they are in percent, add --output-min 0 --output-max 100."
            ));
            Ok(None)
        }
    }

    /// For a target whose P term acts on the error.
    pub fn no_weight(&mut self, pid: PidGains) {
        if pid.b != 1.0 && pid.p != 0.0 {
            let (target, b) = (self.target, number(pid.b));
            let effect = if pid.b < 1.0 { "overshoot more" } else { "be slower" };
            self.warn(format!(
                "{target} has no setpoint weight b = {b}: setpoint steps will {effect} than designed. \
                 The margins and the answer to a load stay the same. `tune` and `design` take --no-weight."
            ));
            self.done.drops_weight = true;
        }
    }

    pub fn no_filter(&mut self, pid: PidGains) {
        if pid.d != 0.0 && pid.tf > 0.0 {
            let (target, tf) = (self.target, duration(pid.tf));
            self.warn(format!(
                "{target} has no derivative filter (tf = {tf}): more noise will reach the output. \
                 If it chatters, design a PI."
            ));
        }
    }

    pub fn derivative_on_error(&mut self, pid: PidGains) {
        if pid.d != 0.0 {
            let target = self.target;
            self.warn(format!("{target} takes the derivative of the error, so a setpoint step kicks the output."));
        }
    }

    pub fn no_rate_limit(&mut self) {
        let (target, rate) = (self.target, self.limits.rise_per_s.min(self.limits.fall_per_s));
        if rate.is_finite() {
            self.warn(format!("{target} has no limit on the output's rate ({} a second).", number(rate)));
        }
    }

    /// For a target that runs at a period of its own.
    pub fn fixed_period(&mut self, own_s: f64) {
        if let Some(period_s) = self.period_s.filter(|&period_s| own_s > 1.25 * period_s) {
            let (target, own, ours) = (self.target, duration(own_s), duration(period_s));
            self.warn(format!("{target} runs about every {own}, not every {ours}, which adds delay to the loop."));
        }
    }
}
