//! The two sides of a cascade: an inner loop stands to the outer one as a device would.

use super::{Command, Link, Loop, LoopLocation, StopState};
use crate::control::OutputLimits;
use crate::device::Capabilities;
use crate::signal::Units;
use crate::supervisor::Order;
use crate::text::round_to;

/// Why `command` cannot be given to an inner loop while the outer one is armed.
pub(super) fn objection_while_led(command: &Command) -> Option<&'static str> {
    let takes_setpoint =
        matches!(command, Command::Setpoint(_) | Command::Program(_) | Command::Manual(_) | Command::Release);
    takes_setpoint.then_some("the outer loop gives this loop its setpoint; stop first")
}

impl Loop {
    /// What the outer loop can do with this one, whose setpoint has `range`.
    pub(super) fn as_actuator(&self, range: OutputLimits, wired: Capabilities) -> Capabilities {
        Capabilities {
            manual: true,
            reports_applied: true,
            range,
            range_is_assumed: false,
            fixed_safe: Some(self.resting_setpoint(range)),
            units: Units::new(&wired.units.measurement, &self.capabilities.units.measurement),
            ..wired
        }
    }

    /// The setpoint that is nearest to what a stop does.
    fn resting_setpoint(&self, range: OutputLimits) -> f64 {
        let limits = self.supervisor.limits;
        if !limits.is_one_way() {
            let is_signed = range.min < 0.0 && 0.0 < range.max;
            return if is_signed { 0.0 } else { range.clamp(self.supervisor.rest_level().unwrap_or(range.min)) };
        }
        let drives_up = self.gains().is_none_or(|gains| gains.direction() > 0.0) == (limits.safe <= limits.output.min);
        if drives_up { range.min } else { range.max }
    }

    /// The outer loop's output as it takes effect. That is the measurement while this loop cannot follow its setpoint,
    /// and `None` while it is off.
    pub(super) fn delivered(&self) -> Option<f64> {
        let last = self.last.filter(|_| self.is_armed())?.sample;
        let range = self.supervisor.limits.output;
        let is_saturated = self.is_led && (last.output <= range.min || last.output >= range.max);
        if self.manual().is_some() || is_saturated { Some(last.measurement) } else { self.asked_setpoint }
    }

    /// Why the outer loop could not take this one over.
    pub(super) fn obstacle_to_leading(&self) -> Option<String> {
        if self.link == Link::Ready && self.gains().is_none() && self.location == LoopLocation::Host {
            return Some(
                "the inner loop has no gains yet; tune the cascade, or give the --plant that `tune --save` wrote"
                    .into(),
            );
        }
        let why = if self.is_armed() { self.loop_obstacle() } else { self.obstacle().or_else(|| self.loop_obstacle()) };
        why.filter(|_| self.link == Link::Ready).map(|why| format!("in the inner loop, {why}"))
    }

    /// Takes an order from the outer loop, whose output has `range`.
    pub(super) fn obey_outer(&mut self, order: Order, range: OutputLimits) -> Result<(), String> {
        let (Order::Arm(setpoint) | Order::Output(setpoint)) = order else { return Ok(()) };
        self.asked_setpoint = Some(if self.device_closes() { round_to(setpoint, 6) } else { setpoint });
        if matches!(order, Order::Arm(_)) {
            self.end_program();
            self.close_loop()?;
            self.arm()?;
            self.supervisor.cover_afresh((range.min, range.max));
            self.is_led = true;
        }
        Ok(())
    }

    /// An outer loop keeps to its trip limits whenever the inner one is armed, even alone.
    pub(super) fn watch_inner(&mut self, is_armed: bool) {
        if !is_armed {
            self.limits_under_inner = None;
        } else if self.limits_under_inner.is_none() {
            self.limits_under_inner = Some(self.trip_limits());
            self.stop = StopState::NotAsked;
        }
    }
}
