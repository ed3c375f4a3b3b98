//! The one description of a plant. A fit gives it, a design and the simulator take it, and a plant file is it in TOML.

use serde::{Deserialize, Serialize};

use super::Transfer;
use crate::control::{
    AdrcGains, OutputLimits, ParameterError, PidGains, require, require_finite, require_not_negative, require_positive,
};
use crate::signal::{Units, finite};
use crate::text::{from_toml, round_to};

/// Names and files. The first is what the workstation opens on.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("heater", include_str!("../../assets/plants/heater.toml")),
    ("motor", include_str!("../../assets/plants/motor.toml")),
    ("servo", include_str!("../../assets/plants/servo.toml")),
    ("tclab", include_str!("../../assets/plants/tclab.toml")),
    ("peltier", include_str!("../../assets/plants/peltier.toml")),
    ("latency", include_str!("../../assets/plants/latency.toml")),
];

const VERSION: u32 = 1;
const MAX_ORDER: usize = 12;
const MAX_DELAY_SAMPLES: f64 = 1e6;

/// y = offset + drift_per_s·t + num(s)/den(s)·e^(−delay_s·s)·drive(u). A block that is left out does nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plant {
    pub version: Option<u32>,
    pub num: Vec<f64>,
    pub den: Vec<f64>,
    pub delay_s: f64,
    pub offset: f64,
    pub output_min: Option<f64>,
    pub output_max: Option<f64>,
    /// The standard deviation on y.
    pub noise: f64,
    pub sample_s: Option<f64>,
    /// The sensor's smallest step.
    #[serde(skip_serializing_if = "is_default")]
    pub resolution: f64,
    /// The part of the drive, in output units, that dry friction takes in either direction.
    #[serde(skip_serializing_if = "is_default")]
    pub friction: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub drift_per_s: f64,
    /// How many times slower it moves back towards its offset than away from it.
    pub cooling_ratio: Option<f64>,
    /// The output at which an integrating plant stands still, as a tank's inflow matches its drain.
    #[serde(skip_serializing_if = "is_default")]
    pub holding_output: f64,
    /// The plant starts at rest under this output: warm, or running.
    #[serde(skip_serializing_if = "is_default")]
    pub initial_output: f64,
    pub setpoint: Option<f64>,
    /// Absolute limits for a good-enough round, in the measurement's units.
    pub good_avg_error: Option<f64>,
    pub good_steady_state_error: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub units: Units,
    pub pid: Option<PidGains>,
    pub adrc: Option<AdrcGains>,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Plant {
    /// A linear plant.
    pub fn of(transfer: Transfer) -> Self {
        Self { version: Some(VERSION), ..Self::default() }.with_transfer(transfer)
    }

    pub fn with_transfer(self, Transfer { num, den, delay_s }: Transfer) -> Self {
        Self { num, den, delay_s, ..self }
    }

    pub fn with_limits(self, limits: OutputLimits) -> Self {
        Self { output_min: finite(limits.min), output_max: finite(limits.max), ..self }
    }

    /// The same plant from `time_s` on, with its drift held where it has got to.
    pub fn at_time(self, time_s: f64) -> Self {
        Self { offset: self.offset + self.drift_per_s * time_s, drift_per_s: 0.0, ..self }
    }

    /// With no more digits than a fit can tell, so that its file is readable.
    pub fn rounded(self) -> Self {
        let short = |value: &f64| round_to(*value, 6);
        Self {
            num: self.num.iter().map(short).collect(),
            den: self.den.iter().map(short).collect(),
            delay_s: short(&self.delay_s),
            offset: round_to(self.offset, 7),
            noise: round_to(self.noise, 2),
            sample_s: self.sample_s.map(|period_s| round_to(period_s, 3)),
            friction: round_to(self.friction, 4),
            drift_per_s: round_to(self.drift_per_s, 4),
            holding_output: short(&self.holding_output),
            initial_output: short(&self.initial_output),
            ..self
        }
    }

    pub fn parse(text: &str) -> Result<Self, ParameterError> {
        let mut plant: Self = from_toml(text).map_err(ParameterError)?;
        plant.units = Units::new(&plant.units.measurement, &plant.units.output);
        plant.validate()?;
        let trimmed = plant.transfer();
        Ok(plant.with_transfer(trimmed))
    }

    pub fn built_in(name: &str) -> Option<Self> {
        BUILT_IN.iter().find(|(known, _)| *known == name).and_then(|(_, text)| Self::parse(text).ok())
    }

    /// The linear part.
    pub fn transfer(&self) -> Transfer {
        Transfer::new(&self.num, &self.den, self.delay_s)
    }

    pub fn gain(&self) -> f64 {
        self.transfer().gain()
    }

    pub fn is_integrating(&self) -> bool {
        self.den.last() == Some(&0.0)
    }

    pub fn time_scale_s(&self) -> f64 {
        self.transfer().time_scale_s()
    }

    /// What is left of `output` to move the linear part. The blocks that act on the output belong here.
    pub fn drive(&self, output: f64) -> f64 {
        output - output.clamp(-self.friction, self.friction) - self.holding_output
    }

    /// The output under which it rests at `level`, which undoes `drive`.
    pub fn output_for(&self, level: f64) -> f64 {
        let net = if self.is_integrating() { self.holding_output } else { (level - self.offset) / self.gain() };
        if net == 0.0 { 0.0 } else { net + self.friction.copysign(net) }
    }

    /// Where it comes to rest under `output`. An integrating plant is taken to stay at its offset.
    pub fn level_under(&self, output: f64) -> f64 {
        self.offset + if self.is_integrating() { 0.0 } else { self.gain() * self.drive(output) }
    }

    /// Where it starts.
    pub fn rest_level(&self) -> f64 {
        self.level_under(self.initial_output)
    }

    /// The standard deviation of a reading. Rounding to a step q adds noise of q/√12.
    pub fn reading_sigma(&self) -> f64 {
        self.noise.hypot(self.resolution / 12f64.sqrt())
    }

    pub fn limits(&self) -> OutputLimits {
        let none = OutputLimits::NONE;
        OutputLimits { min: self.output_min.unwrap_or(none.min), max: self.output_max.unwrap_or(none.max), ..none }
    }

    /// `sample_s`, or a period short enough to pass for continuous time.
    pub fn period_s(&self) -> f64 {
        self.sample_s.unwrap_or_else(|| {
            let scale_s = self.time_scale_s();
            let by_delay_s = if self.delay_s > 0.0 { self.delay_s / 50.0 } else { f64::INFINITY };
            round_to(by_delay_s.clamp(scale_s / 20_000.0, scale_s / 500.0), 1)
        })
    }

    pub fn validate(&self) -> Result<(), ParameterError> {
        let version = self.version.unwrap_or(VERSION);
        require(version == VERSION, "version", version.into(), "1; a newer file needs a newer loopbench")?;
        let Transfer { num, den, .. } = self.transfer();
        if self.num.is_empty() || den.is_empty() {
            return Err(ParameterError(
                "a plant needs `num`, and a `den` that is not all zero, such as num = [2.0] and den = [8.0, 1.0]"
                    .into(),
            ));
        }
        num.iter().chain(&den).try_for_each(|&c| require_finite("a coefficient of num or den", c))?;
        require(den.len() <= MAX_ORDER + 1, "the order of den", den.len() as f64 - 1.0, "at most 12")?;
        let causal = "at most that of den, or the plant would answer before it is driven";
        require(num.len() <= den.len(), "the order of num", num.len() as f64 - 1.0, causal)?;
        for (name, value) in [
            ("delay_s", self.delay_s),
            ("noise", self.noise),
            ("resolution", self.resolution),
            ("friction", self.friction),
        ] {
            require_not_negative(name, value)?;
        }
        let setpoint = self.setpoint.unwrap_or(0.0);
        for (name, value) in [
            ("offset", self.offset),
            ("drift_per_s", self.drift_per_s),
            ("holding_output", self.holding_output),
            ("initial_output", self.initial_output),
            ("setpoint", setpoint),
        ] {
            require_finite(name, value)?;
        }
        let is_held_rightly = self.holding_output == 0.0 || self.is_integrating();
        require(is_held_rightly, "holding_output", self.holding_output, "left out unless den ends in 0; use offset")?;
        let ratio = self.cooling_ratio.unwrap_or(1.0);
        require((0.01..=100.0).contains(&ratio), "cooling_ratio", ratio, "between 0.01 and 100")?;
        OutputLimits::new(self.limits().min, self.limits().max)?;
        let period_s = self.period_s();
        require((1e-6..=1e6).contains(&period_s), "sample_s", period_s, "between 1e-6 and 1e6 seconds")?;
        require(
            self.delay_s <= MAX_DELAY_SAMPLES * period_s,
            "delay_s",
            self.delay_s,
            "at most a million times sample_s",
        )?;
        let spread = den.iter().chain(&num).filter(|&&c| c != 0.0).map(|c| c.abs().log10().abs()).fold(0.0, f64::max);
        require(
            spread <= 60.0,
            "the largest power of ten in num or den",
            spread.round(),
            "at most 60; rescale the plant",
        )?;
        for (name, limit) in
            [("good_avg_error", self.good_avg_error), ("good_steady_state_error", self.good_steady_state_error)]
        {
            limit.map_or(Ok(()), |limit| require_positive(name, limit))?;
        }
        self.pid.map_or(Ok(()), |gains| gains.validate())?;
        self.adrc.map_or(Ok(()), |gains| gains.validate())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_plant_has_its_own_setpoint_and_gains() {
        for (name, text) in BUILT_IN {
            let plant = Plant::parse(text).unwrap();
            assert!(plant.setpoint.is_some() && plant.pid.is_some() && plant.adrc.is_some(), "{name}");
        }
    }

    #[test]
    fn a_version_1_file_opens_whole() {
        let plant = Plant::parse(include_str!("../../tests/fixtures/plant-v1.toml")).unwrap();
        assert_eq!((plant.transfer(), plant.resolution), (Transfer::new(&[2.0], &[8.0, 1.0], 1.0), 0.25));
        assert_eq!(Plant::parse(&toml::to_string(&plant).unwrap()).unwrap(), plant);
    }

    #[test]
    fn impossible_plants_name_the_cause() {
        for (text, cause) in [
            ("num = [1]", "needs `num`"),
            ("num = [1, 0, 0]\nden = [1, 1]", "order of num"),
            ("num = [nan]\nden = [1, 1]", "finite"),
            ("num = [1]\nden = [1, 1]\ndelay_s = -1", "delay_s is -1"),
            ("num = [1]\nden = [1, 1]\nsample_s = 0", "sample_s is 0"),
            ("num = [1]\nden = [1, 1]\noutput_min = 5\noutput_max = 5", "below output_max"),
            ("num = [1]\nden = [1, 1]\ndelay = 1", "did you mean `delay_s`"),
            ("num = [1]\nden = [1, 1]\nholding_output = 5", "unless den ends in 0"),
            ("version = 2\nnum = [1]\nden = [1, 1]", "newer loopbench"),
        ] {
            let error = Plant::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
