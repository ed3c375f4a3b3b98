//! The trait for the device's side of a protocol, which a virtual device runs.

use crate::control::{OutputLimits, PidGains};

/// What a virtual device is built from.
#[derive(Clone, Copy, Debug)]
pub struct Board {
    pub period_s: f64,
    pub range: OutputLimits,
    pub gains: PidGains,
    /// The level and the output that it boots at.
    pub measurement: f64,
    pub output: f64,
}

/// The device's side of a protocol.
pub trait Firmware: Send {
    /// Runs once every `sample_s` of the plant.
    fn sample(&mut self, time_s: f64, measurement: f64, out: &mut Vec<u8>);
    fn command(&mut self, line: &str, out: &mut Vec<u8>);
    fn output(&self) -> f64;
}
