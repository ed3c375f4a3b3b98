//! An export being written, and the lines that several targets share.

use crate::control::{Filters, Schedule};
use crate::model::{Feedforward, MotorConstants};
use serde_json::{Map, Value};

use super::Target;
use super::units::full_power;
use crate::control::{OutputLimits, ParameterError, PidGains, require};
use crate::signal::Units;
use crate::text::{duration, number, round_to};

const DIGITS: usize = 6;
/// A target that runs this many times slower than the gains' loop adds a delay worth knowing of.
const SLOWER: f64 = 1.25;
/// Filters that differ by less than this share move the margins by about a percent.
const FILTER_TOLERANCE: f64 = 0.1;

/// Six significant digits and never an exponent, which G-code reads as a parameter and YAML as text.
pub fn plain(value: f64) -> String {
    // Adding 0 turns −0 into 0.
    (round_to(value, DIGITS) + 0.0).to_string()
}

/// A C `float`.
pub fn float(value: f64) -> String {
    format!("{:?}f", round_to(value, DIGITS) + 0.0)
}

pub fn differs_in_filter(asked: PidGains, real: PidGains) -> bool {
    asked.d != 0.0 && (asked.tf - real.tf).abs() > FILTER_TOLERANCE * asked.tf.max(real.tf)
}

/// The loop that the gains were made for.
#[derive(Clone, Debug)]
pub struct ExportContext {
    pub period_s: Option<f64>,
    /// The gains are in the units of this range.
    pub limits: OutputLimits,
    pub units: Units,
    /// What the C file's names start with, in place of `loop`.
    pub name: Option<String>,
    pub extras: Extras,
}

/// What goes with the gains. Only C can carry the first three, and only WPILib takes the last.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub feedforward: Option<Feedforward>,
    pub schedule: Schedule,
    pub filters: Filters,
    pub motor: Option<MotorConstants>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exported {
    /// Ready to paste; it ends with a line break.
    pub text: String,
    /// What was assumed, and what else to know of the target.
    pub warnings: Vec<String>,
    /// The figures in `text`, in the target's scale.
    pub numbers: Map<String, Value>,
}

pub struct Draft {
    pub target: Target,
    /// The target's own, where it has one.
    pub period_s: Option<f64>,
    /// As the target drives them.
    pub limits: OutputLimits,
    /// The output at full power, where its unit shows that. The limits may stop short of it.
    pub full_power: Option<f64>,
    /// Never empty.
    pub units: Units,
    pub name: Option<String>,
    done: Exported,
}

impl Draft {
    pub fn new(target: Target, context: &ExportContext) -> Result<Self, ParameterError> {
        let Units { measurement, output } = &context.units;
        // A backslash at the end of a comment would take the next line of C with it.
        let unit = |unit: &str, or: &str| if unit.is_empty() { or.into() } else { unit.replace(['\\', '?'], "_") };
        let units = Units::new(&unit(measurement, "input unit"), &unit(output, "output unit"));
        let (law, limits) = (target.law(context.period_s)?, target.limits(context.limits)?);
        let done = Exported { text: String::new(), warnings: Vec::new(), numbers: Default::default() };
        let (period_s, name) = (law.period_s.or(context.period_s), context.name.clone());
        let full_power = full_power(&context.units, limits.max.max(-limits.min));
        let mut draft = Self { target, period_s, limits, full_power, units, name, done };
        if limits.range() != context.limits.range() {
            let [min, max] = [limits.min, limits.max].map(number);
            draft.warn(match context.limits.max.is_finite() {
                true => format!("In {target} the output runs from {min} to {max}."),
                false => format!(
                    "No output range was given, so the gains are taken as already in {target}'s units, {min}..{max}. \
                     If they are in percent, add --output-min 0 --output-max 100."
                ),
            });
        }
        match (law.period_s, context.period_s) {
            (Some(own_s), Some(period_s)) if own_s > SLOWER * period_s => {
                let (own, ours) = (duration(own_s), duration(period_s));
                draft.warn(format!("{target} runs every {own}, not every {ours}, which adds delay to the loop."));
            }
            _ => {}
        }
        Ok(draft)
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

    /// Records a figure of the text; an infinite one becomes null.
    pub fn record(&mut self, name: &str, value: f64) {
        self.done.numbers.insert(name.into(), (value + 0.0).into());
    }

    pub fn record_rows(&mut self, name: &str, rows: Vec<Vec<f64>>) {
        self.done.numbers.insert(name.into(), rows.into());
    }

    /// Records the three gains as the target takes them, which may be in single precision.
    pub fn gains(&mut self, gains: [f64; 3]) -> Result<[f64; 3], ParameterError> {
        for (name, gain) in ["kp", "ki", "kd"].into_iter().zip(gains) {
            let fits = gain == 0.0 || (gain as f32).is_normal();
            require(fits, name, gain, "within a float's range; check the gains, --period and the output's range")?;
            self.record(name, round_to(gain, DIGITS));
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

    /// For a target that measures its own time steps.
    pub fn longest_period(&mut self, comment: &str) {
        if let Some(period_s) = self.period_s {
            self.line(format!("{comment} The gains are for a loop that runs at least every {} s.", plain(period_s)));
        }
    }

    /// For gains that were `asked` for with the default filter, and run with the target's own.
    pub fn other_filter(&mut self, asked: PidGains, real: PidGains) {
        if differs_in_filter(asked, real) {
            let (target, usual) = (self.target, duration(asked.tf));
            let own = if real.tf > 0.0 { format!("a filter of {}", duration(real.tf)) } else { "no filter".into() };
            self.warn(format!("{target} runs D with {own}, where loopbench's own PID would have tf = {usual}."));
        }
    }
}
