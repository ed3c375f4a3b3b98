//! One of a printer's heaters: its spellings, and what it has been told and has shown.

use super::firmware::{LAW, RANGE};
use crate::control::{ControlLaw, PidGains};
use crate::device::Capabilities;
use crate::signal::Units;

/// A little over the firmware's own period, so that no reading repeats the last.
pub const PERIOD_S: f64 = 0.2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spellings {
    pub target: &'static str,
    pub gains: &'static str,
    pub temperature: &'static str,
    pub power: &'static str,
    /// The build option that gives it a PID.
    pub option: &'static str,
}

pub const HOTEND: Spellings =
    Spellings { target: "M104", gains: "M301", temperature: "T:", power: "@:", option: "PIDTEMP" };
/// `M301` tunes the first hotend, so among several that one is named.
pub const FIRST_HOTEND: Spellings = Spellings { target: "M104 T0", temperature: "T0:", power: "@0:", ..HOTEND };
pub const BED: Spellings =
    Spellings { target: "M140", gains: "M304", temperature: "B:", power: "B@:", option: "PIDTEMPBED" };

/// Where a heater's target stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TargetState {
    /// It is not ours, or it is 0.
    Idle,
    /// It has yet to be read back.
    Sent(f64),
    /// It has confirmed one of ours that is not 0.
    Heating,
    Stopping,
}

pub struct Heater {
    pub spellings: Spellings,
    pub capabilities: Capabilities,
    pub gains: Option<PidGains>,
    /// How often they have been asked for in vain.
    pub gains_asked: u32,
    /// Gains were sent, and have yet to be read back.
    pub are_gains_sent: bool,
    pub target: TargetState,
}

impl Heater {
    /// As it is when the printer has booted.
    pub fn new(spellings: Spellings) -> Self {
        let is_bed = spellings == BED;
        let capabilities = Capabilities {
            law: Some(ControlLaw { clears_on_set: !is_bed, ..LAW }),
            range: RANGE,
            range_is_assumed: false,
            fixed_safe: Some(0.0),
            stop_means: Some("sets the hotend's and the bed's targets to 0".into()),
            setpoint_range: (0.0, if is_bed { 200.0 } else { 500.0 }),
            how_to_keep_gains: Some("The printer forgets these gains when it is switched off. Send M500 to keep them."),
            setpoint_step: 1.0,
            period_s: Some(PERIOD_S),
            units: Units::new("°C", "PWM"),
            ..Capabilities::listening("marlin")
        };
        Self { spellings, capabilities, gains: None, gains_asked: 0, are_gains_sent: false, target: TargetState::Idle }
    }

    /// Whether its gains are known, or it is known to have none.
    pub fn is_known(&self) -> bool {
        self.gains.is_some() || self.capabilities.obstacle.is_some()
    }
}
