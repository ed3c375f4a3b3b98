//! The user's settings for a dialect.

use serde::{Deserialize, Serialize};

use super::ModbusSetup;
use crate::control::ParameterError;
use crate::signal::channels::Choice;

/// What a profile and the flags tell a dialect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub channels: Choice,
    pub commands: Templates,
    /// Which of the device's loops, where it has several. With none, it is the dialect's first.
    pub targets: Vec<String>,
    pub modbus: ModbusSetup,
}

/// A profile's `[commands]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Templates {
    pub output: Option<String>,
    pub setpoint: Option<String>,
    pub gains: Option<String>,
    pub stop: Option<String>,
}

impl Templates {
    pub fn validate(&self) -> Result<(), ParameterError> {
        for (name, template, slots) in [
            ("output", &self.output, &["{value}"][..]),
            ("setpoint", &self.setpoint, &["{value}"]),
            ("gains", &self.gains, &["{p}", "{i}", "{d}"]),
        ] {
            if template.as_ref().is_some_and(|template| !slots.iter().any(|slot| template.contains(slot))) {
                return Err(ParameterError(format!(
                    "commands.{name} needs {} where the number goes",
                    slots.join(", ")
                )));
            }
        }
        if self.stop.is_none() && self.output.is_none() && (self.setpoint.is_some() || self.gains.is_some()) {
            return Err(ParameterError("[commands] can steer the device but not stop it; add `stop`".into()));
        }
        Ok(())
    }
}

/// Appends `template` with a plain decimal in each slot, since few sketches parse exponents.
pub fn fill(out: &mut Vec<u8>, template: &str, slots: &[(&str, f64)]) {
    use std::io::Write;
    let mut rest = template;
    while let Some((at, slot, value)) =
        slots.iter().filter_map(|&(slot, value)| Some((rest.find(slot)?, slot, value))).min_by_key(|(at, ..)| *at)
    {
        let _ = write!(out, "{}{}", &rest[..at], value as f32);
        rest = &rest[at + slot.len()..];
    }
    out.extend_from_slice(rest.as_bytes());
}
