//! Changing the setpoint, the output and the gains. The engine has the last word on each.

use super::app::App;
use super::dialogs::Edit;
use super::fields::{Field, Gain, climb, counterpart};
use crate::control::{Gains, PidGains};
use crate::engine::Command;
use crate::present::picture::axis::round_up;
use crate::signal::finite;
use crate::text::round_to;

impl App {
    fn is_manual(&self) -> bool {
        self.status().is_some_and(|status| status.manual.is_some())
    }

    pub(super) fn value(&self, field: Field) -> Option<f64> {
        match field {
            Field::Gain(gain) => gain.of(self.gains()?),
            Field::Setpoint => self.status()?.setpoint,
            Field::Output => self.status()?.manual.or(finite(self.status()?.last?.sample.output)),
            Field::StepSize => Some(self.step_size(self.is_manual())),
        }
    }

    /// The user's size, or else back over the last step: a quarter of it, or a tenth of the level if that is more.
    pub(super) fn step_size(&self, by_hand: bool) -> f64 {
        let Some(live) = self.live() else { return 1.0 };
        let (status, limits) = (&live.status, live.status.limits.output);
        let usual = if by_hand {
            let is_high = status.manual.is_some_and(|output| output > limits.min.midpoint(limits.max));
            limits.span() * if is_high { -0.1 } else { 0.1 }
        } else {
            let level = status.setpoint.or(status.last.map(|last| last.sample.measurement)).unwrap_or(0.0);
            let last = self.steps.all.last().map(|step| step.from - step.to);
            last.filter(|size| size.abs() > 0.02 * level.abs()).map_or(0.1 * level, |size| {
                (0.25 * size.abs()).max(0.1 * level.abs()).min(size.abs() * 3.0).copysign(size)
            })
        };
        live.step_sizes[usize::from(by_hand)].unwrap_or(if usual.is_normal() { round_to(usual, 1) } else { 1.0 })
    }

    pub(super) fn set(&mut self, field: Field, value: f64) -> Result<(), String> {
        let (by_hand, step) = (self.is_manual(), self.step_size(false));
        let measured = self.review().map(|review| Box::new(review.metrics));
        let Some(live) = self.live_mut() else { return Ok(()) };
        match (field, live.status.gains) {
            (Field::Setpoint, _) => live.send(Command::Setpoint(value)),
            (Field::Output, _) => live.send(Command::Manual(Some(value))),
            (Field::StepSize, _) if value == 0.0 => {
                return Err("a step of 0 moves nothing; give its size and sign".into());
            }
            (Field::StepSize, _) => live.step_sizes[usize::from(by_hand)] = Some(value),
            (Field::Gain(gain), Some(gains)) => {
                live.send(Command::Gains(gain.set(gains, value, step).map_err(|error| error.to_string())?, measured));
            }
            (Field::Gain(_), None) => {}
        }
        Ok(())
    }

    fn apply(&mut self, field: Field, value: f64) {
        if let Err(error) = self.set(field, value) {
            self.warn(&error);
        }
    }

    /// The selected field, or the setpoint if that field is no longer shown.
    pub(super) fn selected(&self) -> Option<Field> {
        let field = self.live()?.selected;
        Some(if Field::all(self.gains()).contains(&field) { field } else { Field::Setpoint })
    }

    pub(super) fn select(&mut self, rows: isize) {
        let fields = Field::all(self.gains());
        let now = fields.iter().position(|&field| Some(field) == self.selected()).unwrap_or(0);
        if let Some(live) = self.live_mut() {
            live.selected = fields[(now as isize + rows).rem_euclid(fields.len() as isize) as usize];
        }
    }

    pub(super) fn begin_typing(&mut self) {
        if let Some(field) = self.selected() {
            self.dialog = Some(Box::new(Edit::new(field, self.value(field))));
        }
    }

    pub(super) fn nudge(&mut self, direction: f64) {
        let Some(field) = self.selected() else { return };
        let nudged = match (field, self.value(field), self.gains()) {
            (Field::Gain(gain), _, Some(gains)) => gain
                .nudged(gains, direction, self.rig().period_s)
                .or_else(|| self.first_value(gain).filter(|_| direction > 0.0)),
            (Field::StepSize, size, _) => size.map(|size| climb(size, direction)),
            (_, value, _) => {
                let by_hand = field == Field::Output;
                let size = self.step_size(by_hand);
                // The nudges are steps themselves, and must not shrink the next one.
                self.live_mut().into_iter().for_each(|live| live.step_sizes[usize::from(by_hand)] = Some(size));
                let notch = round_up(size.abs() / 10.0);
                value.map(|value| round_to(((value / notch).round() + direction) * notch, 12))
            }
        };
        match nudged {
            Some(value) => self.apply(field, value),
            None => self.say(&format!("Type a value for {}.", field.label().0)),
        }
    }

    /// A gentle first I or D, from how fast the last step went.
    fn first_value(&self, gain: Gain) -> Option<f64> {
        let (p, response_s) = (self.gains()?.pid()?.p, self.review()?.metrics.response_time_s?);
        let value = match gain {
            Gain::I => p / (10.0 * response_s),
            Gain::D => p * response_s / 50.0,
            _ => return None,
        };
        Some(round_to(value, 1))
    }

    /// Moves the setpoint, or by hand the output, and makes the next step go back.
    pub(super) fn step(&mut self) {
        let (field, size) =
            (if self.is_manual() { Field::Output } else { Field::Setpoint }, self.step_size(self.is_manual()));
        if let Some(level) = self.value(field) {
            self.apply(field, round_to(level + size, 12));
            self.apply(Field::StepSize, -size);
        }
    }

    pub(super) fn switch_controller(&mut self) {
        let Some(live) = self.live_mut() else { return };
        let (now, plant) = (live.status.gains, live.plant.as_ref());
        let is_pid = now.is_some_and(|gains| gains.pid().is_some());
        let spare = live.spare.filter(|spare| spare.pid().is_some() != is_pid);
        let of_plant =
            plant.and_then(|plant| if is_pid { plant.adrc.map(Gains::Adrc) } else { plant.pid.map(Gains::Pid) });
        let other = match now {
            Some(gains) => spare.or(of_plant).or_else(|| counterpart(gains)),
            None => of_plant.or(Some(Gains::Pid(PidGains::new(0.0, 0.0, 0.0)))),
        };
        let Some(other) = other else {
            return self
                .warn("a first ADRC is made from P and I, so set both; or start with --adrc, --b0, --wc and --wo");
        };
        live.spare = now;
        live.send(Command::Gains(other, None));
        self.say(&format!("Switching to {other}. Press c to go back."));
    }
}
