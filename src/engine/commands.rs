//! What the user asks of the engine.

use super::follower::Follower;
use super::message::HostRole;
use super::state::{Control, Orders, Restore};
use super::status::StopState;
use super::{Command, Engine, LoopLocation, NO_TAKEOVER};
use crate::analysis::Metrics;
use crate::control::Gains;
use crate::design::staged::{GuardrailLimits, guardrails};
use crate::device::Templates;
use crate::run::{Event, EventKind, GainChange};
use crate::signal::{Frame, finite};
use crate::supervisor::{AskedLimits, BudgetWatch, ChannelLimits, ChannelWatch, Fallback, Trip, TripLimits};
use crate::text::{number, printable};

const MAX_PROVEN: usize = 64;

impl Engine {
    /// A command that cannot be obeyed leaves a `Refusal` event and changes nothing.
    pub fn command(&mut self, now_s: f64, command: Command) -> Result<(), String> {
        self.wire.now_s = now_s;
        let outcome = self.obey(command);
        if let Err(why) = &outcome {
            self.emit(Event::new(EventKind::Refusal, format!("Refused: {why}.")));
        }
        self.reconcile();
        outcome
    }

    fn obey(&mut self, command: Command) -> Result<(), String> {
        match command {
            Command::Arm => return self.arm(),
            Command::Stop => self.stop(),
            Command::FixLimits(band) => self.supervisor.fix_limits(Some(band)),
            Command::Restore(gains) => return self.restore(gains),
            Command::Setpoint(setpoint) => return self.set_setpoint(setpoint),
            Command::Program(command) => return self.steer_program(command),
            Command::Filters(filters) => return self.set_filters(filters),
            Command::Schedule(schedule) => return self.set_schedule(schedule),
            Command::Load { size, for_s } => return self.start_load(size, for_s),
            Command::Excite(multisine) => self.additions.multisine = multisine.filter(|_| self.is_armed()),
            Command::Gains(gains, measured) => return self.set_gains(gains, measured.as_deref()),
            Command::Manual(output) => return self.open_loop(output),
            Command::Expect(direction) => self.supervisor.expect(direction),
            Command::Auto => {
                self.loop_obstacle().filter(|_| self.is_armed()).map_or(Ok(()), Err)?;
                let was_open = self.manual().is_some();
                if was_open {
                    self.control = Control::Auto;
                }
                if was_open && self.is_armed() {
                    self.supervisor.changed();
                    self.emit(Event::new(EventKind::Mode, "The loop is closed."));
                }
            }
            Command::Host(role) => return self.set_host_role(role),
            Command::Release if self.program().is_some() || !self.config.schedule.is_empty() => {
                return Err("a program or a schedule needs loopbench; end it before leaving the device running".into());
            }
            Command::Release
                if self.is_in_sync() && self.manual().is_none() && self.location() == LoopLocation::Device =>
            {
                self.orders.releasing = true;
            }
            Command::Release => return Err("only a device that runs this controller itself can be left running".into()),
            Command::Model(model) => {
                self.supervisor.set_model(model.as_deref().cloned());
                self.estimator.set_model(model.as_deref().cloned());
                self.config.model = model.map(|plant| *plant);
            }
            Command::Channels(_) if self.is_armed() => return Err("stop before changing the channels".into()),
            Command::Channels(channels) => {
                if std::mem::replace(&mut self.config.setup.channels, channels) == self.config.setup.channels {
                    return Ok(());
                }
                self.inlet.unassigned = None;
                self.dialect.set_up(&self.config.setup);
                self.inlet.clock.forget();
                self.supervisor.forget_plant();
            }
            Command::SetUp(_) if self.is_armed() => {
                return Err("stop before changing the commands or the limits".into());
            }
            Command::SetUp(setup) => return self.set_up(*setup),
            Command::Type(line) => return self.type_line(&line),
            Command::Event(event) => self.emit(event),
        }
        Ok(())
    }

    fn arm(&mut self) -> Result<(), String> {
        if self.is_armed() {
            return Ok(());
        }
        if let Some(why) = self.obstacle() {
            self.supervisor.fix_limits(None);
            return Err(why);
        }
        let (Some(Frame { sample, .. }), setpoint) = (self.last, self.setpoint()) else { return Ok(()) };
        self.supervisor.arm(&sample, setpoint);
        if self.manual().is_some() {
            self.supervisor.open_loop();
        }
        // The device's own setpoint is kept, since a stop may replace it.
        self.orders = Orders::new(self.config.setpoint.filter(|_| self.manual().is_none()).map(|_| sample.measurement));

        self.config.setpoint = setpoint.filter(|&setpoint| self.setpoint_objection(setpoint).is_none());
        (self.stop, self.restore, self.budget) = (StopState::NotAsked, Restore::NotAsked, BudgetWatch::default());
        let TripLimits { above: trip_above, below: trip_below, .. } = self.trip_limits();
        self.emit(Event::new(EventKind::Armed { trip_above, trip_below }, "Armed."));
        Ok(())
    }

    fn set_host_role(&mut self, role: HostRole) -> Result<(), String> {
        if role.law().is_some() && self.config.location == Some(LoopLocation::Device) {
            return Err("only the host can run another firmware's PID; leave out --loop device".into());
        }
        if role.law().is_some() && self.stays_on_device() {
            return Err(NO_TAKEOVER.into());
        }
        let location = self.location();
        let before = std::mem::replace(&mut self.host_role, role);
        let moves_loop = self.is_armed() && self.manual().is_none() && self.location() != location;
        if let Some(why) = self.loop_obstacle().filter(|_| moves_loop) {
            self.host_role = before;
            return Err(why);
        }
        if before.law() != role.law() {
            self.end_controller();
        }
        Ok(())
    }

    fn set_up(
        &mut self,
        (commands, limits, channel_limits): (Templates, AskedLimits, ChannelLimits),
    ) -> Result<(), String> {
        let before = std::mem::replace(&mut self.config.limits, limits);
        self.supervisor.limits = self.limits().inspect_err(|_| self.config.limits = before).map_err(|why| why.0)?;
        if channel_limits != self.config.channel_limits {
            self.channel_watch = ChannelWatch::new(&channel_limits, &self.wire.labels);
        }
        (self.config.setup.commands, self.config.channel_limits) = (commands, channel_limits);
        self.dialect.set_up(&self.config.setup);
        Ok(())
    }

    fn type_line(&mut self, line: &str) -> Result<(), String> {
        if let super::Link::Lost(why) = &self.link {
            return Err(format!("the link was lost: {why}"));
        }
        self.dialect.write_typed(line.as_bytes(), &mut self.wire)?;
        if !self.is_armed() {
            self.stop = StopState::Typed;
        }
        self.emit(Event::new(EventKind::Typed(line.into()), format!("Typed `{}`.", printable(line))));
        Ok(())
    }

    fn set_setpoint(&mut self, setpoint: f64) -> Result<(), String> {
        self.setpoint_objection(setpoint).map_or(Ok(()), Err)?;
        self.end_program();
        self.config.setpoint = Some(setpoint);
        if self.is_armed() {
            self.supervisor.aim(setpoint);
            self.emit(Event::new(EventKind::Setpoint(setpoint), format!("Setpoint {}.", number(setpoint))));
        }
        Ok(())
    }

    fn set_gains(&mut self, asked: Gains, measured: Option<&Metrics>) -> Result<(), String> {
        asked.validate().map_err(|error| error.to_string())?;
        let running =
            self.gains().filter(|_| self.is_armed() && self.manual().is_none() && !self.proven.contains(&asked));
        // Changes are measured from gains that have really run, so that two quick ones cannot compound.
        let (gains, clips) = match (running.map(|gains| self.in_force().unwrap_or(gains)), asked) {
            (Some(Gains::Pid(current)), Gains::Pid(asked)) => {
                let limits = GuardrailLimits::new(&self.config.rules, &self.status().rig().law);
                let clipped = guardrails::clip(current, asked, &limits, measured);
                (Gains::Pid(clipped.pid), clipped.notes)
            }
            (Some(Gains::Adrc(current)), Gains::Adrc(asked)) => {
                let (gains, notes) = guardrails::clip_adrc(current, asked);
                (Gains::Adrc(gains), notes)
            }
            _ => (asked, Vec::new()),
        };
        // The closer depends on the gains, so they are tried in place.
        let before = self.config.gains.replace(gains);
        if let Some(why) = self.objection(Some(gains)).filter(|_| self.link == super::Link::Ready) {
            self.config.gains = before;
            return Err(why);
        }
        (self.config.amend, self.config.schedule) = Default::default();
        self.emit(Event::new(EventKind::Proposal(GainChange::Asked(asked)), format!("Asked for {asked}.")));
        clips.into_iter().for_each(|clip| self.emit(Event::new(EventKind::Guardrail, clip)));
        gains.adrc().into_iter().for_each(|gains| self.estimator.follow(gains));
        Ok(())
    }

    /// Records that `gains` now run.
    pub(super) fn prove(&mut self, gains: Gains, how: &str) {
        self.supervisor.changed();
        self.remember(gains);
        self.emit(Event::new(EventKind::Confirmation(gains), format!("{gains} {how}.")));
    }

    /// Makes `gains` a fair place to go back to.
    pub(super) fn remember(&mut self, gains: Gains) {
        // The first are those that the device came with, and stay.
        if self.proven.len() >= MAX_PROVEN {
            self.proven.remove(1);
        }
        self.proven.extend(Some(gains).filter(|gains| !self.proven.contains(gains)));
    }

    fn open_loop(&mut self, output: Option<f64>) -> Result<(), String> {
        let capabilities = self.dialect.capabilities();
        if !capabilities.manual {
            return Err(format!("a {} device has no manual mode; move its setpoint instead", capabilities.name));
        }
        self.output_objection().filter(|_| self.is_armed()).map_or(Ok(()), Err)?;
        let limits = self.supervisor.limits;
        let present = self.last.and_then(|last| finite(last.sample.output)).unwrap_or(limits.safe);
        let output = finite(output.unwrap_or(present)).ok_or("the output must be a finite number")?;
        let was = std::mem::replace(&mut self.control, Control::Manual(limits.output.clamp(output)));
        if !matches!(was, Control::Manual(_)) && self.is_armed() {
            self.supervisor.open_loop();
            self.emit(Event::new(EventKind::Mode, "Manual: the loop is open."));
        }
        self.orders.hold = None;
        self.follower.iter_mut().for_each(Follower::interrupt);
        self.additions.last = self.additions.load;
        Ok(())
    }

    /// Keeps the disturbance budget.
    pub(super) fn check_budget(&mut self, frame: &Frame) {
        let budget = self.config.budget;
        let (Some(exceeded), Some((name, size, limit))) = (self.budget.check(&budget, frame), budget.spent(frame))
        else {
            return;
        };
        let state = if exceeded { "over" } else { "back within" };
        let text = format!("The {name}, at {}, is {state} its budget of {}.", number(size), number(limit));
        self.emit(Event::new(EventKind::Guardrail, text));
        let outcome = match budget.fallback.filter(|_| exceeded) {
            None => Ok(()),
            Some(Fallback::Setpoint(setpoint)) if self.manual().is_none() => self.set_setpoint(setpoint),
            Some(Fallback::Gains(gains)) if self.manual().is_none() => self.set_gains(Gains::Pid(gains), None),
            Some(_) => Err(String::new()),
        };
        if outcome.is_err() {
            self.trip(Trip::Budget(limit));
        }
    }
}
