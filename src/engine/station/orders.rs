//! From the loops' orders and stops to the devices.

use super::Station;
use crate::device::{PortState, Reply};
use crate::engine::state::StopRequest;
use crate::engine::wiring::LoopSink;
use crate::supervisor::{Order, Trip};

impl Station {
    /// The bytes that make a device safe, for whoever must stop it without us. A sensor is never driven, and has none.
    pub fn stop_frame(&self, device: usize) -> Vec<u8> {
        match &self.safe_outputs(device)[..] {
            [] => Vec::new(),
            safe => self.devices[device].stop_frame(safe),
        }
    }

    /// Those of every device.
    pub fn stop_frames(&self) -> Vec<Vec<u8>> {
        (0..self.devices.len()).map(|device| self.stop_frame(device)).collect()
    }

    /// For each of a device's targets that a loop drives.
    fn safe_outputs(&self, device: usize) -> Vec<f64> {
        let wired = self.loops.iter().zip(&self.wirings);
        let driving = wired.filter(|(_, wiring)| wiring.sink == LoopSink::Actuator && wiring.actuator.device == device);
        driving.map(|(each, _)| each.stopped_output()).collect()
    }

    /// Sends the stop if any loop asks for one, and then each loop's orders.
    pub(super) fn carry_out(&mut self) {
        for index in 0..self.loops.len() {
            self.send_stop();
            while let Some((order, cleared)) = self.loops[index].poll_order() {
                let wiring = &self.wirings[index];
                match wiring.sink {
                    LoopSink::Actuator => {
                        let reply = self.devices[wiring.actuator.device].order(wiring.actuator.index, cleared);
                        self.loops[index].on_sent(order, reply);
                    }
                    LoopSink::Loop(inner) => self.lead(index, inner, cleared.order()),
                }
            }
        }
        self.send_stop();
        for (index, wiring) in self.wirings.iter().enumerate() {
            if let LoopSink::Loop(inner) = wiring.sink {
                let is_armed = self.loops[inner].is_armed();
                self.loops[index].watch_inner(is_armed);
            }
        }
    }

    fn lead(&mut self, outer: usize, inner: usize, order: Order) {
        // Swings that a test asks for are no oscillation.
        if self.loops[outer].manual().is_some() || self.loops[outer].additions.multisine.is_some() {
            self.loops[inner].supervisor.changed();
        }
        let range = self.loops[outer].supervisor.limits.output;
        match self.loops[inner].obey_outer(order, range) {
            Ok(()) => self.loops[outer].on_sent(order, Reply::None),
            Err(why) => self.loops[outer].trip(Trip::Fault(why)),
        }
    }

    fn send_stop(&mut self) {
        if self.loops.iter().all(|each| each.stop_request.is_none()) {
            return;
        }
        let mut shared = StopRequest::Repeat;
        for (each, wiring) in self.loops.iter().zip(&self.wirings) {
            let Some(StopRequest::First(trip)) = &each.stop_request else { continue };
            let name = each.facts.target.clone().unwrap_or_default();
            shared = StopRequest::First(trip.clone().map(|trip| Trip::OtherLoop { name, trip: Box::new(trip) }));
            if trip.as_ref().is_some_and(Trip::may_be_the_sensor) {
                self.devices[wiring.actuator.device].sensor_failed();
            }
        }
        for each in &mut self.loops {
            each.join_stop(&shared);
        }
        let is_first = self.loops.iter().any(|each| matches!(each.stop_request, Some(StopRequest::First(_))));
        if is_first {
            self.tested = None;
        }
        for index in 0..self.devices.len() {
            let safe = self.safe_outputs(index);
            if safe.is_empty() {
                continue;
            }
            let device = &mut self.devices[index];
            if is_first {
                device.wire.out.clear();
            }
            let sent = (device.port != PortState::Lost).then(|| device.stop(&safe));
            for (each, wiring) in self.loops.iter_mut().zip(&self.wirings) {
                if wiring.actuator.device == index {
                    each.on_stop_sent(sent);
                }
            }
        }
    }
}
