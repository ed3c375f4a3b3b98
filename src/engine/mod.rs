//! The one state machine behind live, simulated and replayed runs. It has no clock and does no I/O:
//! a driver gives it bytes, commands and the time, and takes bytes and events from it.

mod commands;
#[cfg(test)]
mod dialect_tests;
#[cfg(test)]
mod fault_tests;
mod message;
mod preconditions;
mod receive;
mod reconcile;
mod restore;
#[cfg(test)]
mod sensor_tests;
mod simulation;
mod status;
#[cfg(test)]
pub mod tests;

pub use message::{Command, Config, Event, EventKind, LoopLocation, Model, Update};
pub use simulation::{Simulation, blind, informed};
pub use status::{Counts, GainState, Link, Status, StopState};

use crate::analysis::Estimator;
use crate::control::{Controller, Gains, OutputLimits, PidGains};
use crate::device::{Capabilities, Clock, Dialect, Framer, Mode, Reply, Tick, Wire};
use crate::signal::channels::AssignError;
use crate::signal::{Frame, Sample};
use crate::supervisor::{BudgetWatch, Limits, Supervisor, Trip};
use reconcile::Orders;

const MIN_STALE_S: f64 = 0.5;
const STALE_PERIODS: f64 = 5.0;
const STOP_REPEAT_S: f64 = 0.25;
const STOP_TRIES: u32 = 4;
/// A device that is stopped through its own PID takes a while to wind down, and is waited for while it does.
pub const MAX_STOP_TRIES: u32 = 20;

/// What the device has told us of itself.
#[derive(Clone, Copy, Debug, Default)]
struct Device {
    gains: Option<(PidGains, [f64; 3])>,
    /// Its `tf` and `b`, if it has told them or been sent them. Otherwise `gains` has the defaults.
    shaping: Option<(f64, f64)>,
    /// It was sent other gains, and has not said whether it took them.
    unsure: bool,
    setpoint: Option<f64>,
    mode: Option<Mode>,
}

#[derive(Clone, Copy, Debug)]
struct Stopping {
    state: StopState,
    sent_s: f64,
    tries: u32,
    /// How far the output was from the safe one.
    drive: f64,
}

pub struct Engine {
    config: Config,
    dialect: Box<dyn Dialect>,
    framer: Framer,
    wire: Wire,
    clock: Clock,
    ticks: Vec<Tick>,
    link: Link,
    device: Device,
    supervisor: Supervisor,
    orders: Orders,
    stopping: Option<Stopping>,
    restoring: Option<restore::Restoring>,
    restored: Option<String>,
    released: bool,
    prefers_host: bool,
    host_law: Option<crate::control::ControlLaw>,
    /// The output asked for, in open loop.
    manual: Option<f64>,
    controller: Option<Controller>,
    /// Gains that have been in force, oldest first.
    proven: Vec<Gains>,
    estimator: Estimator,
    budget: BudgetWatch,
    last: Option<Frame>,
    counts: Counts,
    /// How far the allowance for the device's messages is spent.
    messages_spent_s: f64,
    ticked_s: f64,
    unassigned: Option<(Vec<String>, AssignError)>,
    events: Vec<Update>,
}

impl Engine {
    pub fn new(config: Config) -> Self {
        let mut estimator = Estimator::new(config.observer, config.model.clone());
        config.gains.and_then(|gains| gains.adrc()).into_iter().for_each(|gains| estimator.follow(gains));
        Self {
            dialect: (config.dialect.host)(&config.setup),
            framer: Framer::new(),
            wire: Wire::default(),
            clock: Clock::default(),
            ticks: Vec::new(),
            link: Link::Waiting,
            device: Device::default(),
            supervisor: Supervisor::new(Limits::new(&config.limits, OutputLimits::NONE, 0.0, config.real)),
            orders: Orders::default(),
            stopping: None,
            restoring: None,
            restored: None,
            released: false,
            prefers_host: false,
            host_law: None,
            manual: None,
            controller: None,
            proven: Vec::new(),
            estimator,
            budget: BudgetWatch::default(),
            last: None,
            counts: Counts::default(),
            messages_spent_s: f64::NEG_INFINITY,
            ticked_s: 0.0,
            unassigned: None,
            events: Vec::new(),
            config,
        }
    }

    /// Bytes for the device. The driver removes what it has written.
    pub fn outbox(&mut self) -> &mut Vec<u8> {
        &mut self.wire.out
    }

    pub fn events(&mut self) -> std::vec::Drain<'_, Update> {
        self.events.drain(..)
    }

    pub fn has_frames(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Update::Frame(_)))
    }

    pub fn is_armed(&self) -> bool {
        self.supervisor.is_armed()
    }

    /// Armed, or stopped so lately that the device has yet to answer.
    pub fn is_driving(&self) -> bool {
        self.is_armed() || self.stop_state() == Some(StopState::Waiting) || self.restoring.is_some()
    }

    fn stop_state(&self) -> Option<StopState> {
        self.stopping.map(|stopping| stopping.state)
    }

    /// The bytes that make the device safe, for whoever must stop it without us.
    pub fn stop_frame(&self) -> Vec<u8> {
        self.dialect.stop_frame(self.supervisor.limits.safe)
    }

    /// The first bytes may begin in the middle of a line.
    pub fn expect_torn_line(&mut self) {
        self.framer.tear();
    }

    /// Lets time pass: polls, keep-alives and time-outs.
    pub fn tick(&mut self, now_s: f64) {
        // A simulation ticks once a period, so a polled answer may be a whole one old.
        let tick_s = if self.config.real { 0.0 } else { now_s - std::mem::replace(&mut self.ticked_s, now_s) };
        self.wire.now_s = now_s;
        self.go_on_restoring();
        if matches!(self.link, Link::Lost(_)) {
            return;
        }
        self.dialect.tick(&mut self.wire);
        self.process();
        let stale_s = MIN_STALE_S.max(STALE_PERIODS * self.period_s().unwrap_or(0.0).max(tick_s));
        if self.age_s().is_some_and(|age_s| age_s > stale_s) {
            self.trip(Trip::Stale(stale_s));
        }
        self.reconcile();
        self.keep_alive();
        if let Some(Stopping { state: StopState::Waiting, sent_s, tries, drive }) = self.stopping
            && now_s - sent_s > STOP_REPEAT_S.max(self.period_s().unwrap_or(0.0))
        {
            let most = if self.drive_now() < drive { MAX_STOP_TRIES } else { STOP_TRIES };
            if tries < most { self.send_stop(tries + 1) } else { self.settle_stop(StopState::Unconfirmed) }
        }
    }

    /// Stops the output for a fault. It does nothing unless armed.
    pub fn trip(&mut self, trip: Trip) {
        if self.is_armed() {
            self.note(Event::new(EventKind::Trip, format!("Tripped: {trip}.")));
            if trip.may_be_the_sensor() {
                self.dialect.sensor_failed();
            }
            self.supervisor.trip(trip);
            self.halt();
        }
    }

    pub fn stop(&mut self) {
        self.supervisor.pin(None);
        // Space also takes back a device that was left running.
        if self.is_armed() || self.released {
            self.supervisor.disarm();
            self.halt();
        } else if matches!(self.stop_state(), Some(StopState::Sent | StopState::Unconfirmed)) {
            self.send_stop(1);
        }
    }

    fn halt(&mut self) {
        (self.controller, self.orders, self.released) = (None, Orders::default(), false);
        self.wire.out.clear();
        self.send_stop(1);
    }

    fn send_stop(&mut self, tries: u32) {
        self.stopping =
            Some(Stopping { state: StopState::Waiting, sent_s: self.wire.now_s, tries, drive: self.drive_now() });
        if matches!(self.link, Link::Lost(_)) {
            return self.settle_stop(StopState::Unsent);
        }
        let frame = self.stop_frame();
        self.wire.out.extend(frame);
        if self.dialect.stopping() == Reply::None {
            // With no answer to wait for, a second copy is the only guard against a garbled first.
            self.wire.out.extend(self.stop_frame());
            self.settle_stop(StopState::Sent);
        }
    }

    fn drive_now(&self) -> f64 {
        self.last.map_or(f64::NAN, |last| (last.sample.output - self.supervisor.limits.safe).abs())
    }

    fn settle_stop(&mut self, state: StopState) {
        self.stopping = self.stopping.map(|stopping| Stopping { state, ..stopping });
        let text = if self.config.real { self.status().stop_report().unwrap_or_default() } else { "Stopped.".into() };
        self.note(
            Event::new(EventKind::Stopped, text)
                .with(serde_json::json!({ "confirmed": state == StopState::Confirmed })),
        );
    }

    pub fn link_lost(&mut self, why: &str) {
        self.link = Link::Lost(why.into());
        self.wire.out.clear();
        self.note(Event::new(EventKind::Link, format!("The link was lost: {why}.")));
        if self.stop_state() == Some(StopState::Waiting) {
            self.settle_stop(StopState::Unconfirmed);
        }
        self.trip(Trip::LinkLost(why.into()));
    }

    /// The port is open again. The device may have changed meanwhile, so it is met anew.
    pub fn reconnected(&mut self) {
        self.dialect = (self.config.dialect.host)(&self.config.setup);
        (self.link, self.device, self.framer) = (Link::Waiting, Device::default(), Framer::new());
        self.clock.forget();
        self.supervisor.forget_plant();
        self.mark_gap();
        self.note(Event::new(EventKind::Link, "The port is back. The output stays disarmed."));
    }

    fn mark_gap(&mut self) {
        if self.last.take().is_some() {
            let time_s = ((self.clock.time_s() * 1e6).round() + 1.0) / 1e6;
            self.events.push(Update::Frame(Sample::gap(time_s).into()));
        }
    }

    pub fn note(&mut self, note: Event) {
        let time_s = self.last.map_or(self.clock.time_s(), |last| last.sample.time_s);
        self.events.push(Update::Event(Box::new(Event { time_s, ..note })));
    }

    fn period_s(&self) -> Option<f64> {
        self.clock.period_s().or(self.dialect.capabilities().period_s)
    }

    fn age_s(&self) -> Option<f64> {
        self.clock.last_arrival_s().map(|arrival_s| (self.wire.now_s - arrival_s).max(0.0))
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.dialect.capabilities().clone();
        capabilities.law = capabilities.law.map(|law| self.config.law.unwrap_or(law));
        for (unit, given) in [
            (&mut capabilities.units.measurement, &self.config.units.measurement),
            (&mut capabilities.units.output, &self.config.units.output),
        ] {
            if !given.is_empty() {
                unit.clone_from(given);
            }
        }
        capabilities
    }

    fn gains(&self) -> Option<Gains> {
        self.config.gains.or(self.device.gains.map(|(pid, _)| Gains::Pid(pid)))
    }

    fn setpoint(&self) -> Option<f64> {
        self.config.setpoint.or(self.device.setpoint)
    }

    pub fn status(&self) -> Status {
        Status {
            link: self.link.clone(),
            capabilities: self.capabilities(),
            state: self.supervisor.state().clone(),
            is_in_sync: self.is_in_sync(),
            location: self.location(),
            host_law: self.host_law,
            manual: self.manual,
            stop: self.stop_state(),
            restored: self.restored.clone(),
            released: self.released,
            gains: self.gains(),
            gain_state: self.gain_state(),
            device_gains: self.device.gains.map(|(pid, _)| pid),
            knows_device_gains: self.knows_device_gains(),
            setpoint: self.setpoint(),
            limits: self.supervisor.limits,
            trip_limits: self.trip_limits(),
            obstacle: if self.is_armed() { None } else { self.obstacle() },
            observer: self.estimator.observer(),
            last: self.last,
            age_s: self.age_s(),
            period_s: self.period_s(),
            jitter_s: self.clock.jitter_s(),
            counts: self.counts,
            unassigned: self.unassigned.clone(),
        }
    }
}
