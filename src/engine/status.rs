//! The engine's state as others see it. It is republished whole, so a lost event cannot hide a trip.

use super::LoopLocation;
use crate::control::{AdrcGains, ControlLaw, Gains, PidGains};
use crate::design::staged::Rig;
use crate::device::Capabilities;
use crate::signal::Frame;
use crate::signal::channels::AssignError;
use crate::supervisor::{Limits, State, TripLimits, USUAL_PATIENCE_S};
use crate::text::{duration, number};

#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    /// Open, but the device has not yet made sense.
    Waiting,
    Ready,
    Lost(String),
}

/// How far the gains shown have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GainState {
    /// Not in force yet: they wait for arming, or for the device's word.
    Pending,
    /// Sent to a device that has no way to confirm them.
    Sent,
    InForce,
}

/// What became of the last stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopState {
    Waiting,
    Confirmed,
    /// To a device that has no way to answer.
    Sent,
    /// The device should have answered, and did not.
    Unconfirmed,
    /// The link was already gone.
    Unsent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub samples: u64,
    /// Torn and corrupt lines, and lines that are not telemetry.
    pub bad_lines: u64,
    /// Samples whose measurement was `nan`, `inf` or `ovf`.
    pub not_finite: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub link: Link,
    pub capabilities: Capabilities,
    pub state: State,
    /// Armed, and the device has taken everything asked of it.
    pub is_in_sync: bool,
    /// Who closes the loop, or would.
    pub location: LoopLocation,
    /// The law that the host runs in place of its own.
    pub host_law: Option<ControlLaw>,
    /// The output asked for, in open loop.
    pub manual: Option<f64>,
    pub stop: Option<StopState>,
    /// What became of the last `Command::Restore` that had anything to do.
    pub restored: Option<String>,
    /// It was left running on purpose.
    pub released: bool,
    /// Those asked for, or else the device's.
    pub gains: Option<Gains>,
    pub gain_state: GainState,
    pub device_gains: Option<PidGains>,
    /// They are known whole, with their `tf` and `b`, or there are none to lose.
    pub knows_device_gains: bool,
    /// The one asked for, or else the device's.
    pub setpoint: Option<f64>,
    pub limits: Limits,
    /// The trip limits in force, or those that arming now would bring.
    pub trip_limits: TripLimits,
    /// Why it cannot be armed as it stands, with the fix.
    pub obstacle: Option<String>,
    /// The observer behind fhat, if one runs.
    pub observer: Option<AdrcGains>,
    pub last: Option<Frame>,
    /// Since the newest sample arrived.
    pub age_s: Option<f64>,
    pub period_s: Option<f64>,
    pub jitter_s: f64,
    pub counts: Counts,
    /// Columns whose roles `Command::Channels` must settle.
    pub unassigned: Option<(Vec<String>, AssignError)>,
}

impl Status {
    pub fn is_armed(&self) -> bool {
        self.state == State::Armed
    }

    /// The loop as the tuning rules need to know it.
    pub fn rig(&self) -> Rig {
        let unnamed = if self.is_read_only() { ControlLaw::USUAL } else { ControlLaw::OURS };
        let law = self
            .capabilities
            .law
            .filter(|_| self.location == LoopLocation::Device)
            .or(self.host_law)
            .unwrap_or(unnamed);
        Rig { law, limits: self.limits.output, period_s: self.period_s.unwrap_or(0.0), is_device: self.limits.real }
    }

    /// 1 if the output now holds the measurement above where it would rest, or would, and −1 if below.
    pub fn driven_side(&self) -> f64 {
        let is_reversed = self.last.is_some_and(|last| last.sample.output < self.limits.safe);
        self.gains.map_or(1.0, |gains| gains.direction()) * if is_reversed { -1.0 } else { 1.0 }
    }

    /// The trip limits for an experiment that starts now and heads for `aim`.
    pub fn test_limits(&self, aim: Option<f64>) -> TripLimits {
        let now = self.last.map_or(crate::signal::Sample::gap(0.0), |last| last.sample);
        let output = crate::signal::finite(now.output).unwrap_or(self.limits.safe);
        self.trip_limits.for_test(&self.limits, &crate::signal::Sample { output, ..now }, aim, self.driven_side())
    }

    /// The setpoint that the loop would really be given.
    pub fn nearest_setpoint(&self, wanted: f64) -> f64 {
        if self.location == LoopLocation::Device { self.capabilities.setpoint(wanted) } else { wanted }
    }

    /// Whether a real device confirmed its stop, if it was sent one.
    pub fn stop_confirmed(&self) -> Option<bool> {
        self.stop.filter(|_| self.limits.real).map(|stop| stop == StopState::Confirmed)
    }

    /// How the device was left, if a stop went astray, so that the output may still be on.
    pub fn failed_stop(&self) -> Option<String> {
        self.stop_report()
            .filter(|_| self.limits.real && matches!(self.stop, Some(StopState::Unconfirmed | StopState::Unsent)))
    }

    /// Whether the device has been met, and takes no command at all.
    pub fn is_read_only(&self) -> bool {
        self.link == Link::Ready && self.capabilities.takes_nothing()
    }

    /// The limits that will apply and what a stop does, a line each.
    pub fn terms(&self) -> Vec<String> {
        self.consent().split_off(1)
    }

    /// What arming will do, and then its terms.
    pub fn consent(&self) -> Vec<String> {
        let units = &self.capabilities.units;
        let [y, u] = [&units.measurement, &units.output]
            .map(|unit| move |value: f64| format!("{} {unit}", number(value)).trim_end().to_owned());
        let (limits, mut lines) = (&self.limits, Vec::new());
        let location = if self.location == LoopLocation::Host { "loopbench" } else { "the device" };
        lines.push(match (self.manual, self.gains) {
            (Some(output), _) => format!("Drive by hand, from {}.", u(output)),
            (None, gains) => {
                let gains = gains.map_or("its own gains".into(), |gains| gains.to_string());
                let setpoint = self.setpoint.map_or("its own setpoint".into(), y);
                format!("Go to {setpoint}, with {location} running {gains}.")
            }
        });
        if limits.output.span().is_finite() {
            lines.push(format!("The output runs from {} to {}.", number(limits.output.min), u(limits.output.max)));
        }
        let below = if limits.is_soft_below() { "if driven below" } else { "below" };
        let mut trips: Vec<_> =
            [("above", self.trip_limits.above), (below, self.trip_limits.below), ("on a jump of", limits.max_jump)]
                .into_iter()
                .filter_map(|(when, limit)| Some(format!("{when} {}", y(limit?))))
                .collect();
        let usual =
            limits.real.then(|| format!("after about {} of full output with no response", duration(USUAL_PATIENCE_S)));
        trips.extend(
            limits.no_response_s.map(|allowed_s| format!("after {} with no response", duration(allowed_s))).or(usual),
        );
        trips.push("on bad, frozen or missing readings".into());
        lines.push(format!("It trips {}.", trips.join(", ")));
        let is_open_above = limits.real && self.trip_limits.above.is_none() && self.manual.is_none();
        lines
            .extend(is_open_above.then(|| "It also trips if full output takes the measurement a step upwards.".into()));
        lines.push(match &self.capabilities.stop_means {
            Some(means) => format!("A stop {means}."),
            None => format!("A stop sets the output to {}.", u(limits.safe)),
        });
        lines.push(match self.capabilities.watchdog_s {
            Some(watchdog_s) => format!("The device stops by itself {} after losing loopbench.", duration(watchdog_s)),
            None => "This device has NO WATCHDOG: a hard kill or a pulled cable leaves the output on.".into(),
        });
        lines
    }

    /// Why a device that is still awaited has not made sense, with what to try.
    pub fn silence(&self) -> String {
        if let Some(why) = &self.capabilities.obstacle {
            return why.clone();
        }
        match self.counts {
            Counts { bytes: 0, .. } => {
                "the device sent nothing; check the port and --baud, give --dialect if it speaks only when asked, or --wait if it speaks seldom".into()
            }
            Counts { samples: 0, bytes, .. } => {
                format!(
                    "{bytes} bytes came, but no telemetry; check --baud and --dialect, or run `loopbench doctor --port`"
                )
            }
            _ if self.period_s.is_none() && self.counts.samples > 2 => {
                "samples came, but their time stands still; check the firmware's clock, or give --time-col none".into()
            }
            _ => format!("samples came, but the device did not answer as {}; check --dialect", self.capabilities.name),
        }
    }

    /// How the device was left, if it was ever driven.
    pub fn stop_report(&self) -> Option<String> {
        let then = match self.capabilities.watchdog_s {
            Some(watchdog_s) => format!("Its watchdog should stop it within {}; check the rig.", duration(watchdog_s)),
            None => "THE OUTPUT MAY STILL BE ON: check the rig.".into(),
        };
        Some(match self.stop {
            _ if self.released => "The device was left running, with no supervisor.".into(),
            None => return None,
            Some(StopState::Confirmed) => "The device confirmed the stop.".into(),
            Some(StopState::Sent) => {
                "The stop was sent. This device has no way to confirm it, so check the rig.".into()
            }
            Some(StopState::Unsent) => format!("THE STOP COULD NOT BE SENT. {then}"),
            Some(_) => format!("THE DEVICE DID NOT CONFIRM THE STOP. {then}"),
        })
    }
}
