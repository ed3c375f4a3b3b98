//! Learning how a device rounds, from its answers to orders.

use super::Loop;
use crate::device::Received;
use crate::run::{Event, EventKind};
use crate::supervisor::Order;
use crate::text::number;

impl Loop {
    /// Learns how the device rounds, if it has answered `order` by moving to `received`.
    pub(super) fn note_rounding(&mut self, order: Order, received: &Received) {
        let steps = self.device.steps;
        let has_moved = match *received {
            Received::Setpoint(now) => self.device.setpoint.is_some_and(|known| !steps.shows_setpoint(known, now)),
            Received::Gains { pid, rounding } => {
                self.device.gains.is_some_and(|(known, _)| !steps.shows_gains(known, pid, rounding))
            }
            _ => false,
        };
        if has_moved {
            self.learn_steps(order, received, true);
        }
    }

    /// Settles an `order` that has had all its tries, if the device did not move because it rounds to what it had.
    pub(super) fn confirm_unmoved(&mut self, order: Order) -> bool {
        let held = match order {
            Order::Setpoint(_) => self.device.setpoint.map(Received::Setpoint),
            _ => self.device.gains.map(|(pid, rounding)| Received::Gains { pid, rounding }),
        };
        let is_heard = self.orders.awaited.is_some_and(|awaited| awaited.is_answered);
        held.is_some_and(|held| is_heard && self.learn_steps(order, &held, false) && self.confirm(&held))
    }

    fn learn_steps(&mut self, order: Order, received: &Received, has_moved: bool) -> bool {
        let Some(steps) = self.device.steps.explaining(order, received, has_moved) else { return false };
        self.device.steps = steps;
        let text = match *received {
            Received::Gains { pid, .. } => format!("The device rounds the gains, to {pid}."),
            Received::Setpoint(setpoint) => format!("The device rounds the setpoint, to {}.", number(setpoint)),
            _ => return true,
        };
        self.emit(Event::new(EventKind::Guardrail, text));
        true
    }
}
