//! What passes between a dialect and the engine.

use crate::control::PidGains;
use crate::signal::channels::AssignError;

/// A count on the device's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub count: f64,
    pub unit_s: f64,
}

/// One sample as the device gave it; NaN where it gave nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub stamp: Option<Stamp>,
    pub setpoint: f64,
    pub measurement: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Stopped,
    Manual,
    Auto,
    Run,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Received {
    Reading(Reading),
    /// The device's gains, each of which rounding may have moved by `rounding`.
    Gains {
        pid: PidGains,
        rounding: [f64; 3],
    },
    /// The device's derivative filter and setpoint weight, which its stream leaves out.
    Shaping {
        tf: f64,
        b: f64,
    },
    Setpoint(f64),
    Safe(f64),
    /// `Manual` confirms `Order::Arm`, and `Stopped` a stop.
    Mode(Mode),
    Reboot,
    /// The texts are already printable.
    Refused(String),
    Fault(String),
    Message(String),
    /// A torn or corrupt line.
    Skipped,
    /// Columns whose roles the user must settle.
    Unassigned(Vec<String>, AssignError),
}

/// What a dialect produces: meaning for the engine, and bytes for the device.
#[derive(Debug, Default)]
pub struct Wire {
    pub now_s: f64,
    pub received: Vec<Received>,
    pub out: Vec<u8>,
}

/// Appends a formatted line.
macro_rules! write_line {
    ($out:expr, $($format:tt)*) => {{
        use std::io::Write;
        // Writing to a Vec cannot fail.
        let _ = writeln!($out, $($format)*);
    }};
}
pub(super) use write_line;
