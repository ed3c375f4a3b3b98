//! The host's control step: filters, the controller and its schedule, and what is added to its output.

use super::follower::Demand;
use super::state::Control;
use super::{Loop, LoopLocation};
use crate::control::{ControlLaw, Controller, Gains, MeasurementFilter, SetpointShaper};
use crate::run::{Event, EventKind};
use crate::signal::{Frame, Sample, finite};
use crate::supervisor::Trip;
use crate::text::number;

/// A device is sent a schedule's gains once P or I is off by this share.
const RESEND_SHARE: f64 = 0.1;

impl Loop {
    /// `previous` is the last output, and `applied` what the device made of it.
    pub(super) fn drive(&mut self, frame: &mut Frame, demand: Demand, (previous, applied): (f64, f64), dt_s: f64) {
        let limits = self.supervisor.limits;
        let previous = finite(previous).unwrap_or(limits.safe);
        let Sample { time_s, setpoint, measurement, .. } = frame.sample;
        self.take_due_loads(dt_s);
        let added = demand.feedforward.unwrap_or(0.0) + self.additions.load + self.excitation(time_s);
        let added_before = std::mem::replace(&mut self.additions.last, added);
        match (self.manual(), self.gains()) {
            (Some(output), _) => frame.sample.output = limits.output.apply(output + added, previous, dt_s),
            (None, Some(gains)) => {
                // A controller that starts now is handed this sample's setpoint, with the rise already in it.
                let rise = if matches!(self.control, Control::Running(..)) { demand.rise } else { 0.0 };
                self.put_in_force(gains, [setpoint, measurement, previous], added_before, dt_s);
                let cancelling = self.disturbance_feedforward(setpoint, dt_s);
                let is_following = self.program().is_some();
                let Control::Running(controller, filter, shaper) = &mut self.control else {
                    return self.trip(Trip::Internal("the controller could not start"));
                };
                controller.applied(applied);
                if self.facts.is_outer {
                    controller.held_back(previous - applied);
                }
                controller.feed(added + cancelling.unwrap_or(0.0), demand.absorbed);
                controller.ramp(rise);
                // A program's feedforward is for the setpoint as it stands.
                let shaped = shaper.update(setpoint);
                let reference = if is_following { setpoint } else { shaped };
                let output = controller.update(reference, filter.update(measurement), dt_s);
                frame.sample.output = limits.output.clamp(output);
                frame.fhat = controller.fhat().unwrap_or(f64::NAN);
                let feedforward = demand.feedforward.into_iter().chain(cancelling).reduce(|a, b| a + b);
                frame.feedforward = feedforward.unwrap_or(f64::NAN) as f32;
                if let Some(terms) = controller.terms() {
                    frame.set_terms(terms);
                }
            }
            (None, None) => return self.trip(Trip::Internal("there were no gains")),
        }
        self.orders.output = Some(frame.sample.output);
    }

    /// Retunes the controller, or starts one. `now` is its setpoint, measurement and output, of which `added` is not its own.
    fn put_in_force(&mut self, gains: Gains, now @ [setpoint, measurement, _]: [f64; 3], added: f64, dt_s: f64) {
        let is_retuned = match &mut self.control {
            Control::Running(controller, ..) if controller.gains() == gains => return,
            Control::Running(controller, ..) => controller.retune(gains),
            _ => false,
        };
        if !is_retuned {
            self.disturbance.feedforward = None;
            let (law, period_s) =
                (self.settings.host_role.law().unwrap_or(ControlLaw::OURS), self.period_s().unwrap_or(dt_s));
            let running = |mut controller: Controller| {
                controller.feed(added, added);
                let filters = self.settings.filters;
                let shaper = SetpointShaper::new(filters.shaper(), period_s, setpoint);
                Control::Running(controller, MeasurementFilter::new(filters, period_s, measurement), shaper)
            };
            self.control = Controller::start(gains, law, self.supervisor.limits.output, period_s, now)
                .map_or(Control::Auto, running);
        }
        self.prove(gains, "in force");
    }

    /// The multisine's value, or 0.
    pub(super) fn excitation(&self, time_s: f64) -> f64 {
        self.additions.multisine.as_ref().map_or(0.0, |multisine| multisine.at(time_s))
    }

    /// The gains go by the measurement, so that on the way to a new setpoint they suit where the plant is.
    pub(super) fn schedule_gains(&mut self, now: &Sample) {
        let Some(due) = finite(now.measurement).and_then(|level| self.settings.schedule.at(level)) else { return };
        if let Control::Running(Controller::Pid(pid), ..) = &mut self.control {
            pid.reschedule(due);
        } else if let Some(held) = self.scheduled.filter(|_| self.is_armed() && self.device_closes()) {
            let is_off = |(held, due): (f64, f64)| (held - due).abs() > RESEND_SHARE * due.abs();
            if !([(held.p, due.p), (held.i, due.i)].into_iter().any(is_off)
                && self.orders.gains_pace.is_due(now.time_s, self.capabilities.setpoint_every_s))
            {
                return;
            }
        }
        self.scheduled = Some(due);
    }

    pub(super) fn start_load(&mut self, size: f64, for_s: Option<f64>) -> Result<(), String> {
        self.set_load(size)?;
        self.additions.load_left_s = for_s;
        Ok(())
    }

    fn set_load(&mut self, load: f64) -> Result<(), String> {
        if !(self.is_armed() && self.location == LoopLocation::Host && load.is_finite()) {
            return Err("a load is added only to a loop that is armed, and that loopbench closes".into());
        }
        self.additions.load = load;
        self.supervisor.changed();
        self.emit(Event::new(EventKind::Load(load), format!("A load of {} adds to the output.", number(load))));
        Ok(())
    }

    fn take_due_loads(&mut self, dt_s: f64) {
        if self.additions.load_left_s.take_if(|left_s| *left_s < dt_s / 2.0).is_some() {
            // The loop is armed and on the host, so this cannot be refused.
            let _ = self.set_load(0.0);
        }
        self.additions.load_left_s = self.additions.load_left_s.map(|left_s| left_s - dt_s);
        if self.additions.loads.is_empty() || self.orders.hold.is_some() {
            return;
        }
        let due_s = self.additions.loads_s + dt_s / 2.0;
        self.additions.loads_s += dt_s;
        let due =
            self.additions.loads.extract_if(.., |load| load.time_s <= due_s).map(|load| load.size).reduce(|a, b| a + b);
        if let Some(size) = due {
            let _ = self.set_load(self.additions.load + size);
        }
    }
}
