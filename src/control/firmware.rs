//! The PID laws that other people's firmware runs, as one parametrised controller.
//! Virtual devices run it, and designs are predicted with it.

use serde::{Deserialize, Deserializer, Serialize};

use super::{OutputLimits, ParameterError, Pid, PidGains};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DerivativeOn {
    Error,
    Measurement,
}

/// The derivative's filter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    /// The gains' `tf`.
    Settable,
    /// A time constant built into the firmware; 0 is no filter.
    FixedS(f64),
}

/// What keeps the integrator from winding up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntegralClamp {
    /// It pauses while the output is at a limit, as in [`Pid`].
    Conditional,
    /// |∫e dt| is bounded, so the I term reaches at most i times this.
    ErrorSeconds(f64),
    /// The I term stays within the output's range.
    OutputRange,
}

/// How a device turns gains into an output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Law {
    pub derivative_on: DerivativeOn,
    pub filter: Filter,
    /// Whether it honours the setpoint weight `b`.
    pub weighted: bool,
    pub integral_clamp: IntegralClamp,
    /// A lag on the measurement that all three terms see.
    pub measurement_filter_s: f64,
    /// Farther than this from the setpoint, the output is fully on or off.
    #[serde(deserialize_with = "bound")]
    pub linear_range: f64,
    /// The most that the output moves in a second.
    #[serde(deserialize_with = "bound")]
    pub slew_per_s: f64,
    /// New gains empty the integrator, so the output dips.
    pub clears_on_set: bool,
    /// The largest magnitudes of P, I and D that it accepts.
    #[serde(deserialize_with = "bounds")]
    pub max_gains: [f64; 3],
}

/// JSON writes an infinite bound as null.
fn bound<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::INFINITY))
}

fn bounds<'de, D: Deserializer<'de>>(from: D) -> Result<[f64; 3], D::Error> {
    Ok(<[Option<f64>; 3]>::deserialize(from)?.map(|bound| bound.unwrap_or(f64::INFINITY)))
}

impl Law {
    /// The law of [`Pid`], which the host and loopbench firmware run.
    pub const OURS: Self = Self {
        derivative_on: DerivativeOn::Measurement,
        filter: Filter::Settable,
        weighted: true,
        integral_clamp: IntegralClamp::Conditional,
        measurement_filter_s: 0.0,
        linear_range: f64::INFINITY,
        slew_per_s: f64::INFINITY,
        clears_on_set: false,
        max_gains: [f64::INFINITY; 3],
    };

    /// The law of the Arduino PID library, which most sketches use or copy. It stands in for an unknown one.
    pub const USUAL: Self =
        Self { filter: Filter::FixedS(0.0), weighted: false, integral_clamp: IntegralClamp::OutputRange, ..Self::OURS };

    /// The gains with `tf` and `b` as this law really has them.
    pub fn effective(&self, gains: PidGains) -> PidGains {
        let tf = match self.filter {
            Filter::Settable => gains.tf,
            Filter::FixedS(tf) => tf,
        };
        PidGains { tf, b: if self.weighted { gains.b } else { 1.0 }, ..gains }
    }
}

/// A PID that follows a [`Law`].
#[derive(Clone, Debug)]
pub struct FirmwarePid {
    law: Law,
    limits: OutputLimits,
    /// Holds the gains, and is the whole controller under [`Law::OURS`].
    ours: Pid,
    integral: f64,
    slope_per_s: f64,
    /// The filtered measurement and the signal that D acts on.
    last: Option<(f64, f64)>,
    output: f64,
}

impl FirmwarePid {
    pub fn new(law: Law, gains: PidGains, limits: OutputLimits) -> Result<Self, ParameterError> {
        let [fall_per_s, rise_per_s] = [limits.fall_per_s, limits.rise_per_s].map(|rate| rate.min(law.slew_per_s));
        let limits = OutputLimits { fall_per_s, rise_per_s, ..limits };
        let ours = Pid::new(law.effective(gains), limits)?;
        Ok(Self { law, limits, ours, integral: 0.0, slope_per_s: 0.0, last: None, output: limits.clamp(0.0) })
    }

    pub fn gains(&self) -> PidGains {
        self.ours.gains()
    }

    pub fn retune(&mut self, gains: PidGains) -> Result<(), ParameterError> {
        self.ours.retune(self.law.effective(gains))?;
        if self.law.clears_on_set {
            self.clear();
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        (self.integral, self.slope_per_s) = (0.0, 0.0);
    }

    /// Starts from rest at `measurement`, as near to `output` as the integrator allows.
    pub fn settle(&mut self, measurement: f64, output: f64) {
        self.ours.hand_over(measurement, measurement, output);
        (self.integral, self.output) = (self.clamp_integral(self.ours.terms().i), output);
        self.last = Some((measurement, self.derivative_input(measurement, measurement)));
    }

    pub fn update(&mut self, setpoint: f64, measurement: f64, dt_s: f64) -> f64 {
        if self.law == Law::OURS {
            return self.ours.update(setpoint, measurement, dt_s);
        }
        let PidGains { p, i, d, tf, b } = self.gains();
        let lag_s = self.law.measurement_filter_s;
        let y = self.last.map_or(measurement, |(y, _)| (lag_s * y + dt_s * measurement) / (lag_s + dt_s));
        let (error, input) = (setpoint - y, self.derivative_input(setpoint, y));
        let change = self.last.map_or(0.0, |(_, last)| input - last);
        self.last = Some((y, input));
        if error.abs() > self.law.linear_range {
            self.clear();
            self.output = if error * p > 0.0 { self.limits.max } else { self.limits.min };
            return self.output;
        }
        self.slope_per_s = (tf * self.slope_per_s + change) / (tf + dt_s);
        let grown = self.clamp_integral(self.integral + i * error * dt_s);
        let wanted = p * (b * setpoint - y) + grown + d * self.slope_per_s;
        self.output = self.limits.apply(wanted, self.output, dt_s);
        let winding_up = (wanted - self.output) * (grown - self.integral) > 0.0;
        if !(winding_up && self.law.integral_clamp == IntegralClamp::Conditional) {
            self.integral = grown;
        }
        self.output
    }

    fn derivative_input(&self, setpoint: f64, measurement: f64) -> f64 {
        match self.law.derivative_on {
            DerivativeOn::Error => setpoint - measurement,
            DerivativeOn::Measurement => -measurement,
        }
    }

    fn clamp_integral(&self, term: f64) -> f64 {
        match self.law.integral_clamp {
            IntegralClamp::Conditional => term,
            IntegralClamp::ErrorSeconds(bound) => {
                let most = bound * self.gains().i.abs();
                term.clamp(-most, most)
            }
            IntegralClamp::OutputRange => self.limits.clamp(term),
        }
    }
}
