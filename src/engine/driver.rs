//! What a driver calls besides `receive` and `command`: time, the link, and what there is to take.

use super::message::Update;
use super::state::{DeviceState, Engine, Restore};
use super::status::{Link, Status, StopState};
use crate::control::Gains;
use crate::device::{Capabilities, Framer, Framing, Reporting};
use crate::run::{Event, EventKind};
use crate::signal::Sample;
use crate::supervisor::Trip;

const MIN_STALE_S: f64 = 0.5;
const STALE_PERIODS: f64 = 5.0;

/// How long a device with this period may be silent before its data is stale.
pub fn stale_after_s(period_s: f64) -> f64 {
    MIN_STALE_S.max(STALE_PERIODS * period_s)
}

impl Engine {
    /// Bytes for the device. The driver removes what it has written.
    pub fn outbox(&mut self) -> &mut Vec<u8> {
        &mut self.wire.out
    }

    pub fn updates(&mut self) -> std::vec::Drain<'_, Update> {
        self.updates.drain(..)
    }

    pub fn has_frames(&self) -> bool {
        self.updates.iter().any(|event| matches!(event, Update::Frame(_)))
    }

    pub fn is_armed(&self) -> bool {
        self.supervisor.is_armed()
    }

    /// Armed, or typed to since the last stop.
    pub fn owes_stop(&self) -> bool {
        self.is_armed() || self.stop == StopState::Typed
    }

    /// That, or stopped so lately that the device has yet to answer.
    pub fn is_driving(&self) -> bool {
        self.owes_stop()
            || self.stop.is_awaited()
            || matches!(self.restore, Restore::AwaitingStop(_) | Restore::Sent { .. })
    }

    /// The bytes that make the device safe, for whoever must stop it without us.
    pub fn stop_frame(&self) -> Vec<u8> {
        self.dialect.stop_frame(self.supervisor.limits.safe)
    }

    /// Whether samples have come, even if their columns have no roles yet.
    pub fn has_made_sense(&self) -> bool {
        self.inlet.counts.samples > 0 || self.inlet.unassigned.is_some()
    }

    /// Whether the device is only listened to at first, and should give text.
    pub fn speaks_text_unasked(&self) -> bool {
        self.config.dialect.reporting != Reporting::Polled && self.dialect.framing() == Framing::Lines
    }

    /// The first bytes may begin in the middle of a line.
    pub fn expect_torn_line(&mut self) {
        self.inlet.framer.tear();
    }

    /// Lets time pass: polls, keep-alives and time-outs.
    pub fn tick(&mut self, now_s: f64) {
        // A simulation ticks once a period, so a polled answer may be a whole one old.
        let tick_s = if self.config.real { 0.0 } else { now_s - std::mem::replace(&mut self.inlet.ticked_s, now_s) };
        self.wire.now_s = now_s;
        self.go_on_restoring();
        if matches!(self.link, Link::Lost(_)) {
            return;
        }
        self.dialect.tick(&mut self.wire);
        self.process();
        let stale_s = stale_after_s(self.period_s().unwrap_or(0.0).max(tick_s));
        if self.age_s().is_some_and(|age_s| age_s > stale_s) {
            self.trip(Trip::Stale(stale_s));
        }
        self.reconcile();
        self.keep_alive();
        self.repeat_stop();
    }

    pub fn link_lost(&mut self, why: &str) {
        self.link = Link::Lost(why.into());
        self.wire.out.clear();
        self.emit(Event::new(EventKind::Link(None), format!("The link was lost: {why}.")));
        if self.stop.is_awaited() {
            self.settle_stop(StopState::Unconfirmed);
        }
        self.trip(Trip::LinkLost(why.into()));
    }

    /// The port is open again. The device may have changed meanwhile, so it is met anew.
    pub fn reconnected(&mut self) {
        self.dialect = (self.config.dialect.host)(&self.config.setup);
        (self.link, self.device, self.inlet.framer) = (Link::Waiting, DeviceState::default(), Framer::new());
        self.inlet.clock.forget();
        self.supervisor.forget_plant();
        self.mark_gap();
        self.emit(Event::new(EventKind::Link(None), "The port is back. The output stays disarmed."));
    }

    pub(super) fn mark_gap(&mut self) {
        if self.last.take().is_some() {
            let time_s = ((self.inlet.clock.time_s() * 1e6).round() + 1.0) / 1e6;
            self.updates.push(Update::Frame(Sample::gap(time_s).into()));
        }
    }

    pub fn emit(&mut self, event: Event) {
        let time_s = self.last.map_or(self.inlet.clock.time_s(), |last| last.sample.time_s);
        self.updates.push(Update::Event(Box::new(Event { time_s, ..event })));
    }

    pub(super) fn period_s(&self) -> Option<f64> {
        self.inlet.clock.period_s().or(self.dialect.capabilities().period_s)
    }

    pub(super) fn age_s(&self) -> Option<f64> {
        self.inlet.clock.last_arrival_s().map(|arrival_s| (self.wire.now_s - arrival_s).max(0.0))
    }

    pub(super) fn capabilities(&self) -> Capabilities {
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

    pub(super) fn gains(&self) -> Option<Gains> {
        self.config.gains.or(self.device.controller())
    }

    pub(super) fn setpoint(&self) -> Option<f64> {
        self.config.setpoint.or(self.device.setpoint)
    }

    pub fn status(&self) -> Status {
        Status {
            link: self.link.clone(),
            capabilities: self.capabilities(),
            framing: self.dialect.framing(),
            state: self.supervisor.state(),
            is_in_sync: self.is_in_sync(),
            location: self.location(),
            host_law: self.host_role.law(),
            manual: self.manual(),
            shows_loop: self.device.running_samples > 0,
            stop: self.stop,
            can_stop: !self.stop_frame().is_empty(),
            restored: if let Restore::Over(text) = &self.restore { Some(text.clone()) } else { None },
            gains: self.gains(),
            gain_state: self.gain_state(),
            device_gains: self.device.controller(),
            schedule: self.config.schedule.clone(),
            filters: self.config.filters,
            added_load: self.additions.load,
            disturbance_term: self.disturbance_term(),
            program: self.follower.as_ref().map(|follower| follower.status.clone()),
            knows_device_gains: self.knows_device_gains(),
            setpoint: self.setpoint(),
            limits: self.supervisor.limits,
            trip_limits: self.trip_limits(),
            channel_limits: self.config.channel_limits.clone(),
            obstacle: if self.is_armed() { None } else { self.obstacle() },
            observer: self.estimator.observer(),
            last: self.last,
            age_s: self.age_s(),
            period_s: self.period_s(),
            jitter_s: self.inlet.clock.jitter_s(),
            counts: self.inlet.counts,
            unassigned: self.inlet.unassigned.clone(),
        }
    }
}
