//! Wire protocols. A dialect's file holds the host's side and a device that speaks it.

mod auto;
mod clock;
mod columns;
mod exchange;
mod framer;
mod justfloat;
mod lines;
mod loopbench;
mod mapping;
mod marlin;
mod plotters;
mod simplefoc;
mod tclab;
mod tuner;
mod virtual_device;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use clock::{Clock, Tick};
pub use framer::{Framer, Framing};
pub use lines::Templates;
pub use virtual_device::{Fault, VirtualDevice};

use crate::control::{ControlLaw, OutputLimits, ParameterError, PidGains};
use crate::signal::Units;
use crate::signal::channels::{AssignError, Choice};
use crate::supervisor::Cleared;

/// Every dialect. The first is the default.
pub const DIALECTS: &[Entry] = &[
    auto::ENTRY,
    loopbench::ENTRY,
    tuner::ENTRY,
    tclab::ENTRY,
    marlin::ENTRY,
    simplefoc::ENTRY,
    lines::ENTRY,
    justfloat::ENTRY,
    plotters::TELEPLOT,
    plotters::FIREWATER,
    plotters::PLOTTER,
    plotters::CSV,
];

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub name: &'static str,
    pub about: &'static str,
    /// What `--target` may be. The first is the default, and `LETTER` stands for any one letter.
    pub targets: &'static [&'static str],
    pub host: fn(&Setup) -> Box<dyn Dialect>,
    pub device: fn(Board) -> Result<Box<dyn Firmware>, ParameterError>,
}

impl Entry {
    /// Whether the protocol itself says which value is which.
    pub fn has_fixed_columns(&self) -> bool {
        [loopbench::ENTRY, tuner::ENTRY, tclab::ENTRY, marlin::ENTRY, simplefoc::ENTRY]
            .iter()
            .any(|fixed| fixed.name == self.name)
    }

    pub fn check_target(&self, target: Option<&str>) -> Result<(), ParameterError> {
        let Some(target) = target else { return Ok(()) };
        let fits = |pattern: &&str| match pattern.strip_suffix("LETTER") {
            Some(stem) => target
                .strip_prefix(stem)
                .is_some_and(|rest| rest.len() == 1 && rest.as_bytes()[0].is_ascii_alphabetic()),
            None => target == *pattern,
        };
        if self.targets.iter().any(fits) {
            return Ok(());
        }
        let fix = match self.targets {
            [] => "leave it out, or give a --dialect that has several loops".into(),
            targets => format!("use one of {}", targets.join(", ")),
        };
        Err(ParameterError(format!(
            "`{}` is no --target of the {} dialect; {fix}",
            crate::text::printable(target),
            self.name
        )))
    }
}

pub fn find(name: &str) -> Result<Entry, ParameterError> {
    DIALECTS.iter().copied().find(|entry| entry.name == name).ok_or_else(|| {
        let names: Vec<_> = DIALECTS.iter().map(|entry| entry.name).collect();
        ParameterError(format!("`{}` is no dialect; use one of {}", crate::text::printable(name), names.join(", ")))
    })
}

/// What a profile and the flags tell a dialect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub channels: Choice,
    pub commands: Templates,
    /// Which of the device's loops, where it has several.
    pub target: Option<String>,
}

/// What a device can do, as far as is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Capabilities {
    pub name: &'static str,
    /// The device's own PID, if it has one that we can steer.
    pub law: Option<ControlLaw>,
    /// It takes an output from us.
    pub manual: bool,
    pub takes_setpoint: bool,
    pub takes_gains: bool,
    /// It stops by itself after this long without a line from us.
    pub watchdog_s: Option<f64>,
    pub range: OutputLimits,
    /// `range` is only the usual one, so the user's limits replace it rather than narrow it.
    pub range_is_assumed: bool,
    /// The only output that it can hold after a stop, if it cannot hold any.
    pub fixed_safe: Option<f64>,
    /// What a stop does, where that is not simply the safe output.
    pub stop_means: Option<String>,
    /// In manual mode it reports the output that it really applied.
    pub reports_applied: bool,
    pub setpoint_range: (f64, f64),
    /// Setpoints are rounded to multiples of this, or 0.
    pub setpoint_step: f64,
    pub period_s: Option<f64>,
    pub units: Units,
    /// Where the device chose its own columns: each one's label and first value.
    pub columns: Vec<(String, f64)>,
    /// Why this firmware cannot be driven as it stands.
    pub obstacle: Option<String>,
}

impl Capabilities {
    /// Whether it has neither a PID to set nor an output to drive.
    pub fn takes_nothing(&self) -> bool {
        self.law.is_none() && !self.manual
    }

    /// A device that can only be heard.
    pub fn listening(name: &'static str) -> Self {
        Self {
            name,
            law: None,
            manual: false,
            takes_setpoint: true,
            takes_gains: true,
            watchdog_s: None,
            range: OutputLimits::NONE,
            range_is_assumed: true,
            fixed_safe: None,
            stop_means: None,
            reports_applied: false,
            setpoint_range: (f64::NEG_INFINITY, f64::INFINITY),
            setpoint_step: 0.0,
            period_s: None,
            units: Units::default(),
            columns: Vec::new(),
            obstacle: None,
        }
    }

    /// The nearest setpoint that the device takes.
    pub fn setpoint(&self, wanted: f64) -> f64 {
        let step = self.setpoint_step;
        // Dividing by the reciprocal keeps 0.01 steps free of binary dust.
        let rounded = if step > 0.0 { (wanted / step).round() / (1.0 / step) } else { wanted };
        rounded.clamp(self.setpoint_range.0, self.setpoint_range.1)
    }
}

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

/// Whether the device will answer an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The matching [`Received`] will follow if it obeys.
    Expected,
    None,
}

/// The host's side of a protocol. Unless given a [`Cleared`] or told to stop, it sends nothing that
/// could change an output.
pub trait Dialect: Send {
    fn capabilities(&self) -> &Capabilities;

    /// Whether the greeting is over, so that the traits are final.
    fn is_ready(&self) -> bool;

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn decode(&mut self, frame: &[u8], wire: &mut Wire);

    /// Called every few tens of milliseconds, for polls and time-outs.
    fn tick(&mut self, _wire: &mut Wire) {}

    fn order(&mut self, order: Cleared, wire: &mut Wire) -> Reply;

    /// Bytes that make the device safe whatever was sent before, even half a line.
    fn stop_frame(&self, safe: f64) -> Vec<u8>;

    /// Told that the stop frame has just been sent, so that it can drop what it had queued.
    fn stopping(&mut self) -> Reply;

    /// Told before a stop that the reading is false, which matters where the stop goes through the device's PID.
    fn sensor_failed(&mut self) {}

    /// The dialect that the device turned out to speak, which takes over.
    fn successor(&mut self) -> Option<Box<dyn Dialect>> {
        None
    }

    /// The user has settled the columns' roles.
    fn assign(&mut self, _channels: &Choice) {}
}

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
    /// Runs once a period.
    fn sample(&mut self, time_s: f64, measurement: f64, out: &mut Vec<u8>);
    fn command(&mut self, line: &str, out: &mut Vec<u8>);
    fn output(&self) -> f64;
}

/// Appends a formatted line.
macro_rules! say {
    ($out:expr, $($format:tt)*) => {{
        use std::io::Write;
        // Writing to a Vec cannot fail.
        let _ = writeln!($out, $($format)*);
    }};
}
use say;

/// A number as the device printed it, and how far its rounding may have moved it.
fn printed(text: &str) -> Option<(f64, f64)> {
    let value: f64 = text.trim().parse().ok().filter(|value: &f64| value.is_finite())?;
    let (digits, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(300)) as i32;
    // A device holds 32-bit floats, however many digits it prints.
    Some((value, 0.51 * 10f64.powi(exponent.parse::<i32>().ok()?.saturating_sub(decimals)) + 1e-5 * value.abs()))
}

/// The number that follows `key` at the start of a word, as in `P=1.5` or `P:1.5`.
fn keyed(line: &str, key: &str) -> Option<(f64, f64)> {
    line.split([' ', ',']).find_map(|word| printed(word.strip_prefix(key)?))
}

/// Gains printed after the three `keys`.
fn keyed_gains(line: &str, keys: [&str; 3]) -> Option<(PidGains, [f64; 3])> {
    let [p, i, d] = keys.map(|key| keyed(line, key));
    Some((PidGains::new(p?.0, i?.0, d?.0), [p?.1, i?.1, d?.1]))
}
