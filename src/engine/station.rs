//! Wires a device to its loops. Each loop has its own settings, supervisor and updates, and a stop is of them all.

use super::interaction::Bystander;
use super::state::{Loop, StopRequest};
use super::status::OtherLoop;
use super::{Command, Config, Status, Update};
use crate::device::{Capabilities, Device, Received, Setup};
use crate::run::Event;
use crate::supervisor::Trip;

pub struct Station {
    device: Device,
    loops: Vec<Loop>,
    /// What each loop was last told that the device can do.
    capabilities: Vec<Capabilities>,
    bystanders: Vec<Bystander>,
    /// The loop that was last told to act.
    tested: Option<usize>,
    /// Kept only so that a sample needs no allocation.
    received: Vec<Received>,
}

/// Each of `received`, with the index of the loop that it is about. That is `None` for the whole device.
fn addressed(received: &[Received]) -> impl Iterator<Item = (Option<usize>, &Received)> {
    let mut about = 0;
    received.iter().filter_map(move |received| match received {
        Received::Loop(next) => {
            about = *next;
            None
        }
        _ => Some(((!received.is_about_device()).then_some(about), received)),
    })
}

impl Station {
    /// The `first` loop describes the device, and each of the `others` names another of its targets.
    pub fn new(first: Config, others: Vec<Config>) -> Self {
        let all = || [&first].into_iter().chain(&others);
        let targets = all().flat_map(|config| config.dialect.targets_of(&config.setup)).map(String::from).collect();
        let device = Device::new(first.dialect, Setup { targets, ..first.setup.clone() });
        let capabilities: Vec<_> = (0..=others.len()).map(|index| device.capabilities(index).clone()).collect();
        let configs = [first].into_iter().chain(others);
        let loops = configs.zip(&capabilities).map(|(config, capabilities)| Loop::new(config, capabilities)).collect();
        let bystanders = vec![Bystander::NEW; capabilities.len()];
        let mut station = Self { device, loops, capabilities, bystanders, tested: None, received: Vec::new() };
        station.carry_out();
        station
    }

    pub fn loop_count(&self) -> usize {
        self.loops.len()
    }

    pub fn status(&self, index: usize) -> Status {
        self.loops[index].status(&self.device, !self.stop_frame().is_empty(), self.other_loops(index))
    }

    pub fn updates(&mut self, index: usize) -> std::vec::Drain<'_, Update> {
        self.loops[index].updates.drain(..)
    }

    pub fn has_frames(&self, index: usize) -> bool {
        self.loops[index].updates.iter().any(|update| matches!(update, Update::Frame(_)))
    }

    /// Bytes for the device. The driver removes what it has written.
    pub fn outbox(&mut self) -> &mut Vec<u8> {
        &mut self.device.wire.out
    }

    /// Whether a loop is armed, or the device was typed to since the last stop.
    pub fn owes_stop(&self) -> bool {
        self.loops.iter().any(Loop::owes_stop)
    }

    /// That, or stopped so lately that the device has yet to answer.
    pub fn is_driving(&self) -> bool {
        self.loops.iter().any(Loop::is_driving)
    }

    /// The bytes that make the device safe, for whoever must stop it without us.
    pub fn stop_frame(&self) -> Vec<u8> {
        self.device.stop_frame(&self.safe_outputs())
    }

    /// Whether samples have come, even if their columns have no roles yet.
    pub fn has_made_sense(&self) -> bool {
        self.loops.iter().any(|each| each.inlet.counts.samples > 0 || each.inlet.unassigned.is_some())
    }

    pub fn speaks_text_unasked(&self) -> bool {
        self.device.speaks_text_unasked()
    }

    pub fn expect_torn_line(&mut self) {
        self.device.expect_torn_line();
    }

    pub fn receive(&mut self, now_s: f64, bytes: &[u8]) {
        self.set_time(now_s);
        self.device.receive(bytes);
        self.deliver();
    }

    /// Lets time pass: polls, keep-alives and time-outs.
    pub fn tick(&mut self, now_s: f64) {
        self.set_time(now_s);
        if !self.is_link_lost() {
            self.device.tick();
            self.deliver();
            self.loops.iter_mut().for_each(Loop::check_time_outs);
        }
        self.carry_out();
    }

    pub fn command(&mut self, index: usize, now_s: f64, command: Command) -> Result<(), String> {
        self.set_time(now_s);
        match command {
            // Every experiment begins so.
            Command::FixLimits(_) => self.begin_test(index),
            Command::Event(_) | Command::Model(_) => {}
            _ if self.tested != Some(index) => self.begin_test(index),
            _ => {}
        }
        let is_typed = matches!(command, Command::Type(_));
        let outcome = self.loops[index].command(command, &mut self.device);
        // Nothing says which output a typed line has moved.
        if is_typed && outcome.is_ok() {
            self.loops.iter_mut().for_each(Loop::note_typed_line);
        }
        self.share_capabilities();
        self.carry_out();
        outcome
    }

    pub fn emit(&mut self, index: usize, event: Event) {
        self.loops[index].emit(event);
    }

    pub fn stop(&mut self) {
        self.loops.iter_mut().for_each(Loop::stop);
        self.carry_out();
    }

    /// For a fault that is no one loop's.
    pub fn trip(&mut self, trip: &Trip) {
        for each in &mut self.loops {
            each.trip(trip.clone());
        }
        self.carry_out();
    }

    pub fn link_lost(&mut self, why: &str) {
        self.device.wire.out.clear();
        for each in &mut self.loops {
            each.link_lost(why);
        }
        self.carry_out();
    }

    /// The port is open again.
    pub fn reconnected(&mut self) {
        self.device.restart();
        self.loops.iter_mut().for_each(Loop::reconnected);
        self.share_capabilities();
        self.carry_out();
    }

    fn set_time(&mut self, now_s: f64) {
        self.device.wire.now_s = now_s;
        for each in &mut self.loops {
            each.now_s = now_s;
        }
    }

    fn is_link_lost(&self) -> bool {
        self.loops.iter().any(Loop::is_link_lost)
    }

    fn safe_outputs(&self) -> Vec<f64> {
        self.loops.iter().map(Loop::stopped_output).collect()
    }

    fn share_capabilities(&mut self) {
        for (index, told) in self.capabilities.iter_mut().enumerate() {
            let now = self.device.capabilities(index);
            if now != told {
                told.clone_from(now);
                self.loops[index].take_capabilities(now);
            }
        }
    }

    /// Gives the loops all that the dialect has heard.
    fn deliver(&mut self) {
        self.share_capabilities();
        let spare = std::mem::take(&mut self.received);
        let mut received = std::mem::replace(&mut self.device.wire.received, spare);
        for (index, each) in self.loops.iter_mut().enumerate() {
            let is_reading = |&(about, received): &_| about == Some(index) && matches!(received, &Received::Reading(_));
            each.take_labels(&self.device.wire.labels);
            each.expect_readings(addressed(&received).filter(is_reading).count());
        }
        for (about, received) in addressed(&received) {
            self.deliver_one(about, received);
        }
        for index in 0..self.loops.len() {
            self.connect(index);
        }
        received.clear();
        // Both buffers keep their room, and what the dialect has said meanwhile waits for the next turn.
        received.append(&mut self.device.wire.received);
        self.received = std::mem::replace(&mut self.device.wire.received, received);
    }

    /// Every loop hears what is about the device before any acts on it.
    fn deliver_one(&mut self, about: Option<usize>, received: &Received) {
        match about {
            Some(index) => self.loops[index].hear(received),
            None => self.loops.iter_mut().for_each(|each| each.hear(received)),
        }
        if let (Some(index), Received::Reading(_), [_, _, ..]) = (about, received, &self.loops[..])
            && let Some(last) = self.loops[index].last
        {
            self.bystanders[index].push(&last.sample);
        }
        if !matches!(received, Received::Channel(..)) {
            self.carry_out();
        }
    }

    fn connect(&mut self, index: usize) {
        if self.device.is_ready() && self.loops[index].connect() {
            let connection = self.status(index).connection();
            self.loops[index].on_connected(connection);
            self.carry_out();
        }
    }

    /// Sends the stop if any loop asks for one, and then each loop's orders.
    fn carry_out(&mut self) {
        for index in 0..self.loops.len() {
            self.send_stop();
            while let Some((order, cleared)) = self.loops[index].poll_order() {
                let reply = self.device.order(index, cleared);
                self.loops[index].on_sent(order, reply);
            }
        }
        self.send_stop();
    }

    fn send_stop(&mut self) {
        if self.loops.iter().all(|each| each.stop_request.is_none()) {
            return;
        }
        let mut shared = StopRequest::Repeat;
        for each in &self.loops {
            let Some(StopRequest::First(trip)) = &each.stop_request else { continue };
            let name = each.facts.target.clone().unwrap_or_default();
            shared = StopRequest::First(trip.as_ref().map(|_| Trip::OtherLoop(name)));
            if trip.as_ref().is_some_and(Trip::may_be_the_sensor) {
                self.device.sensor_failed();
            }
        }
        for each in &mut self.loops {
            each.join_stop(&shared);
        }
        if self.loops.iter().any(|each| matches!(each.stop_request, Some(StopRequest::First(_)))) {
            self.device.wire.out.clear();
            self.tested = None;
        }
        let sent = (!self.is_link_lost()).then(|| self.device.stop(&self.safe_outputs()));
        for each in &mut self.loops {
            each.on_stop_sent(sent);
        }
    }

    /// One loop's test goes on until another loop is told to act, or until a stop.
    fn begin_test(&mut self, index: usize) {
        self.tested = Some(index);
        self.bystanders.iter_mut().for_each(Bystander::begin_test);
        self.bystanders[index].leave_test();
    }

    fn other_loops(&self, index: usize) -> Vec<OtherLoop> {
        let others = self.loops.iter().zip(&self.bystanders).enumerate().filter(|(other, _)| *other != index);
        let described = |(_, (other, bystander)): (usize, (&Loop, &Bystander))| OtherLoop {
            target: other.facts.target.clone().unwrap_or_default(),
            may_be_on: other.is_armed() || other.stop.may_be_on(),
            movement: bystander.movement(&other.capabilities.units).filter(|_| self.tested == Some(index)),
        };
        others.map(described).collect()
    }
}
