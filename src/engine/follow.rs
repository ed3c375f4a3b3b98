//! Following a program: starting it, steering it, and moving the setpoint with it.

use std::sync::Arc;

use super::follower::{Demand, Follower};
use super::{Loop, ProgramCommand, ProgramPhase, wait};
use crate::model::Feedforward;
use crate::run::{Event, EventKind};
use crate::signal::{Program, Sample};
use crate::supervisor::USUAL_PATIENCE_S;
use crate::text::{duration, number, round_to, short};

impl Loop {
    pub(super) fn steer_program(&mut self, command: ProgramCommand) -> Result<(), String> {
        let is_closed = self.is_armed() && self.manual().is_none();
        let follower = self.follower.as_mut().filter(|follower| !follower.status.is_over());
        let text = match (command, follower) {
            (ProgramCommand::Start { program, holds_at_end }, _) => {
                self.program_objection(&program).map_or(Ok(()), Err)?;
                self.load_program(program, holds_at_end);
                return Ok(());
            }
            (ProgramCommand::End, _) => {
                self.end_program();
                return Ok(());
            }
            (_, None) => return Err("no program is under way".into()),
            _ if !is_closed => return Err("the program can go on only once the loop is armed and closed".into()),
            (ProgramCommand::Pause, Some(follower)) => {
                follower.status.phase = ProgramPhase::Paused;
                "The program is paused."
            }
            (ProgramCommand::Resume, Some(follower)) => {
                follower.status.phase = ProgramPhase::Running;
                "The program goes on."
            }
            (ProgramCommand::Skip, Some(follower)) => {
                follower.skip();
                "The program skips to its next point."
            }
        };
        self.emit(Event::new(EventKind::Program, text));
        Ok(())
    }

    pub(super) fn load_program(&mut self, program: Arc<Program>, holds_at_end: bool) {
        self.end_program();
        self.supervisor.follow(Some(program.range()));
        let follower = self.follower.insert(Follower::new(program, holds_at_end));
        self.asked_setpoint = Some(follower.status.setpoint());
    }

    /// The controller starts again, so that the feedforward goes without a bump.
    pub(super) fn end_program(&mut self) {
        let Some(follower) = self.follower.take() else { return };
        self.leave_program();
        if !matches!(follower.status.phase, ProgramPhase::Pending | ProgramPhase::Finished) {
            self.emit(Event::new(EventKind::Program, "The program is ended early."));
        }
    }

    fn leave_program(&mut self) {
        self.supervisor.follow(None);
        self.additions.last = self.additions.load;
        self.end_controller();
    }

    /// The one that is being followed, or is to be.
    pub(super) fn program(&self) -> Option<&Program> {
        self.follower.as_ref().filter(|follower| !follower.status.is_over()).map(|follower| &*follower.status.program)
    }

    /// Why the setpoint cannot go everywhere that `program` takes it.
    pub(super) fn program_objection(&self, program: &Program) -> Option<String> {
        let ((low, high), limits) = (program.range(), self.trip_limits());
        let is_outside =
            limits.above.is_some_and(|above| high >= above) || limits.below.is_some_and(|below| low <= below);
        let outside = (self.is_armed() && limits.is_fixed() && is_outside)
            .then(|| "it leaves the trip limits in force; stop, and start it again".into());
        let why = self.setpoint_objection(high).or_else(|| self.setpoint_objection(low)).or(outside)?;
        Some(format!("the program runs from {} to {}, but {why}", number(low), number(high)))
    }

    /// Moves the program on to the sample at `time_s`.
    pub(super) fn follow(&mut self, time_s: f64, mut dt_s: f64, measurement: f64) -> Demand {
        let is_closed = self.is_armed() && self.manual().is_none() && self.orders.hold.is_none();
        let (period_s, on_device) = (self.period_s().unwrap_or(dt_s), self.device_closes());
        let Some(follower) = self.follower.as_mut().filter(|follower| is_closed && !follower.status.is_over()) else {
            return Demand::default();
        };
        let (was, passed) = (follower.status.phase, follower.status.next);
        if was == ProgramPhase::Pending {
            let model = self.model.as_ref().filter(|_| self.settings.host_role.law().is_none());
            follower.feedforward =
                model.and_then(|model| Feedforward::new(model, follower.status.program.range(), period_s));
            (follower.status.phase, follower.status.began_s, dt_s) = (ProgramPhase::Running, Some(time_s), 0.0);
        }
        let (demand, has_turned) = follower.advance(dt_s, measurement);
        let (status, setpoint) = (&follower.status, follower.status.setpoint());
        let text = match (was, status.phase) {
            (ProgramPhase::Pending, _) => {
                let how = if demand.feedforward.is_some() && !on_device { "with" } else { "without" };
                Some(format!("A program of {} begins, {how} feedforward.", duration(status.program.duration_s())))
            }
            (ProgramPhase::Running, ProgramPhase::Waiting) => {
                Some(format!("The program waits for the measurement to come near {}.", number(setpoint)))
            }
            (ProgramPhase::Waiting, ProgramPhase::Running) => {
                Some("The measurement is there, and the program goes on.".into())
            }
            _ => None,
        };
        // A step, or the end of a ramp, does not wait for its turn.
        let is_marked = status.phase != was
            || status.next != passed
                && status.program.points().get(status.next).is_none_or(|next| next.setpoint == setpoint);
        if !on_device || self.orders.setpoint_pace.is_due(time_s, self.capabilities.setpoint_every_s) || is_marked {
            self.asked_setpoint = Some(if on_device { round_to(setpoint, 6) } else { setpoint });
        }
        // Swings that the program asks for are no oscillation.
        if has_turned {
            self.supervisor.changed();
        }
        text.into_iter().for_each(|text| self.emit(Event::new(EventKind::Program, text)));
        demand
    }

    /// Measures `sample` against the program, and ends a program that it finished or that waits in vain.
    pub(super) fn after_following(&mut self, sample: &Sample) {
        let is_closed = self.is_armed() && self.manual().is_none() && self.orders.hold.is_none();
        let least_s = self.supervisor.limits.no_response_s.unwrap_or(USUAL_PATIENCE_S);
        let patience_s = self.gains().map_or(0.0, wait::patience_s).max(least_s);
        let Some(follower) = self.follower.as_mut().filter(|follower| is_closed && follower.is_counting()) else {
            return;
        };
        follower.measure(sample);
        if let Err(trip) = follower.check_wait(sample, patience_s) {
            self.trip(trip);
        } else if follower.status.is_over() {
            let (holds, error) = (
                follower.status.holds_at_end,
                follower.status.tracking.map_or(f64::NAN, |tracking| tracking.rms_error),
            );
            self.leave_program();
            self.emit(Event::new(
                EventKind::Program,
                format!("The program is finished, with an RMS error of {}.", short(error)),
            ));
            if !holds {
                self.stop();
            }
        }
    }
}
