//! Control laws. Symbols: r setpoint, y measurement, u output.

mod adrc;
mod controller;
mod firmware;
mod law;
mod limits;
mod observer;
mod paced;
mod pid;
mod shaping;

#[cfg(test)]
mod firmware_tests;
#[cfg(test)]
mod reference_tests;

use serde::{Deserialize, Serialize};

pub use adrc::{Adrc, AdrcGains, AdrcOrder};
pub use controller::{Controller, terms};
pub use firmware::FirmwarePid;
pub use law::{ControlLaw, DerivativeOn, Filter, IntegralClamp, averaged_samples};
pub use limits::OutputLimits;
pub use observer::Observer;
pub use paced::PacedPid;
pub use pid::{Pid, PidGains, PidTerms, SomeGains};
pub use shaping::Fal;

/// A parameter that no controller or plant can have. Its text names the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParameterError(pub(crate) String);

/// Fails with "`name` is `value`, but it must be `rule`" unless `holds`.
pub fn require(holds: bool, name: &str, value: f64, rule: &str) -> Result<(), ParameterError> {
    if holds { Ok(()) } else { Err(ParameterError(format!("{name} is {value}, but it must be {rule}"))) }
}

pub fn require_finite(name: &str, value: f64) -> Result<(), ParameterError> {
    require(value.is_finite(), name, value, "a finite number")
}

pub fn require_positive(name: &str, value: f64) -> Result<(), ParameterError> {
    require(value.is_finite() && value > 0.0, name, value, "a number above 0")
}

pub fn require_not_negative(name: &str, value: f64) -> Result<(), ParameterError> {
    require(value.is_finite() && value >= 0.0, name, value, "0 or more")
}

/// The gains of either controller. In JSON it is the key `pid` or `adrc`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Gains {
    Pid(PidGains),
    Adrc(AdrcGains),
}

impl Gains {
    pub fn validate(&self) -> Result<(), ParameterError> {
        match self {
            Self::Pid(gains) => gains.validate(),
            Self::Adrc(gains) => gains.validate(),
        }
    }

    /// Whether they would move an output at all.
    pub fn acts(&self) -> bool {
        self.pid().is_none_or(|pid| pid.p != 0.0 || pid.i != 0.0)
    }

    /// Whether these bring in a first I, which would make up an old offset during a step and be judged by that.
    pub fn adds_i_to(&self, before: Self) -> bool {
        before.pid().zip(self.pid()).is_some_and(|(before, now)| before.i == 0.0 && now.i != 0.0)
    }

    /// 1 if more output raises the measurement, and −1 for a cooler.
    pub fn direction(&self) -> f64 {
        match self {
            Self::Pid(gains) => gains.direction(),
            Self::Adrc(gains) => gains.b0.signum(),
        }
    }

    pub fn pid(&self) -> Option<PidGains> {
        match self {
            Self::Pid(gains) => Some(*gains),
            Self::Adrc(_) => None,
        }
    }

    pub fn adrc(&self) -> Option<AdrcGains> {
        match self {
            Self::Pid(_) => None,
            Self::Adrc(gains) => Some(*gains),
        }
    }
}

impl std::fmt::Display for Gains {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pid(gains) => gains.fmt(f),
            Self::Adrc(gains) => gains.fmt(f),
        }
    }
}
