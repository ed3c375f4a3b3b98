//! The keys that tune by rounds: the next round, back to the best, and starting over.

use super::app::App;
use super::dialogs::Ask;
use super::fields::counterpart;
use super::review::Phase;
use super::rounds::Entry;
use crate::analysis::metrics::measure;
use crate::analysis::step_end::EndDetector;
use crate::analysis::{Metrics, StepStatus};
use crate::control::{Gains, PidGains};
use crate::design::staged::Progress;
use crate::engine::{Command, Event, EventKind, GainState, LoopLocation};
use crate::experiment::{DecisionRecord, FIRST_SHARE, hold_s};
use crate::signal::store::Channel;
use crate::text::round_to;

/// A hurried simulation shows a round in about this long.
const SHOW_S: f64 = 2.5;
/// As a share of the step.
const LARGE_OFFSET: f64 = 0.2;
const MOST_HOLD_ROWS: usize = 1 << 16;

/// What a key has set going. A stop, a trip or the open loop ends it.
pub enum Task {
    /// The step waits until the device has taken the gains.
    Sending,
    /// The setpoint is on its way to the far end of the step, where it shows from this row or later.
    Backing(usize),
    /// The step waits until the loop has come to rest. The watch has seen the rows before this one.
    Resting(EndDetector, usize),
    /// The step that begins at this row or later.
    Stepping(usize),
    Holding {
        row: usize,
        gains: Gains,
        until_s: f64,
    },
}

#[derive(Default)]
pub struct Guide {
    pub task: Option<Task>,
    began_s: f64,
    /// A simulation's own speed, and the one that it was hurried to.
    speeds: Option<(f64, f64)>,
}

impl App {
    fn is_closed(&self) -> bool {
        self.status().is_some_and(|status| status.is_armed() && status.manual.is_none())
    }

    fn newest_s(&self) -> f64 {
        self.store.times_s().map_or(0.0, |data_s| data_s.end)
    }

    fn begin(&mut self, task: Task) {
        (self.guide.task, self.guide.began_s) = (Some(task), self.newest_s());
        if self.paused {
            self.set_pace(self.speed, false);
        }
    }

    fn begin_step(&mut self) {
        self.begin(Task::Stepping(self.store.rows().end));
        self.step();
    }

    /// A loop that rests `offset` short of its setpoint would move away from one that steps towards it, which
    /// shows nothing. So that move is made first, unjudged, and the round is the step back.
    fn backs_off(&mut self, offset: Option<f64>) -> bool {
        let size = self.step_size(false);
        let is_against = offset.is_some_and(|offset| offset / size < -LARGE_OFFSET);
        if is_against {
            self.begin(Task::Backing(self.store.rows().end));
            self.step();
        }
        is_against
    }

    fn begin_round(&mut self) {
        let last =
            self.rounds.last().map(|last| last.round.metrics).filter(|last| last.status != StepStatus::Oscillating);
        let offset = last.and_then(|last| last.final_error);
        let is_first_i =
            self.gains().zip(self.rounds.last()).is_some_and(|(gains, last)| gains.adds_i_to(last.round.gains));
        if !self.backs_off(offset) {
            let is_large = offset.is_some_and(|offset| (offset / self.step_size(false)).abs() > LARGE_OFFSET);
            if is_first_i && is_large { self.rest() } else { self.begin_step() }
        }
    }

    fn rest(&mut self) {
        self.rounds.first_row = self.store.rows().end;
        self.begin(Task::Resting(EndDetector::new(f64::NAN), self.rounds.first_row));
    }

    /// Whether a step is being measured that will count as a round.
    pub(super) fn is_watching(&self) -> bool {
        let is_ours = self.steps.all.last().is_some_and(|step| step.range.start >= self.rounds.first_row);
        is_ours && self.steps.is_running() && self.review().is_none_or(|review| review.phase == Phase::Running)
    }

    /// The round whose advice the key would follow.
    pub(super) fn open_advice(&self) -> Option<&Entry> {
        self.round_in_view().filter(|entry| !entry.is_done() && entry.verdict.stop.is_none())
    }

    /// Whether the next round holds the setpoint, to confirm a good step.
    pub(super) fn holds_next(&self) -> bool {
        self.open_advice().is_some_and(|entry| self.rounds.progress.may_hold(entry.verdict.suggestion.gains()))
    }

    pub(super) fn next_round(&mut self) {
        if !self.is_closed() {
            return self.warn("a round needs the loop closed; press m to close it");
        }
        if self.guide.task.is_some() || self.is_watching() {
            return match self.steps.all.last().filter(|_| self.guide.task.is_none() && self.context().simulated) {
                Some(step) => self.begin(Task::Stepping(step.range.start)),
                None => self.say("This round is not over yet."),
            };
        }
        let Some(Entry { round, verdict, .. }) = self.open_advice() else { return self.begin_step() };
        let (proposed, gains, metrics) =
            (DecisionRecord::built_in(round, verdict, &self.rig()), round.gains, round.metrics);
        let (next, holds) = (proposed.decision.next, self.holds_next());
        for note in proposed.notes(verdict) {
            self.send(Command::Event(note));
        }
        if holds {
            let until_s = self.newest_s() + hold_s(self.rounds.step_s().unwrap_or(0.0), self.rig().period_s);
            return self.begin(Task::Holding { row: self.store.rows().end, gains, until_s });
        }
        let is_late =
            self.send_changed(next, Some(metrics)) && self.status().is_some_and(|s| s.location == LoopLocation::Device);
        if is_late { self.begin(Task::Sending) } else { self.begin_round() }
    }

    /// Some firmware empties its integrator on every SET, so gains that stay are not sent again.
    fn send_changed(&mut self, gains: Gains, measured: Option<Metrics>) -> bool {
        let is_new = self.gains() != Some(gains);
        if is_new {
            self.send(Command::Gains(gains, measured.map(Box::new)));
        }
        is_new
    }

    pub(super) fn roll_back(&mut self) {
        match self.rounds.best() {
            Some(best) => self.return_to(best.id),
            None => self.warn("no round has been stable yet, so there is no best; press S to start over from a low P"),
        }
    }

    /// Puts an earlier round's gains in force.
    pub(super) fn return_to(&mut self, id: usize) {
        let Some((number, gains)) = self.rounds.get(id).map(|entry| (entry.round.round, entry.round.gains)) else {
            return;
        };
        if self.gains() == Some(gains) {
            return self.say(&format!("The gains are those of round {number} already."));
        }
        let text = format!("Back to round {number}: {gains}.");
        self.guide.task = None;
        self.send(Command::Event(Event::new(EventKind::Rollback, &text).with(gains)));
        self.send(Command::Gains(gains, None));
        self.say(&text);
    }

    /// A P that asks for a small share of the output over the range that the loop has seen. It is never a rise.
    fn low_p(&self) -> Option<Gains> {
        let gains = self.gains()?;
        let p = gains.pid().or_else(|| counterpart(gains)?.pid())?.p;
        let (seen, setpoint) = (self.store.range_of(Channel::Measurement)?, self.status()?.setpoint?);
        let by_range = FIRST_SHARE * self.rig().limits.span() / (seen.end.max(setpoint) - seen.start.min(setpoint));
        let size = by_range.min(p.abs() / 4.0);
        size.is_normal().then(|| Gains::Pid(PidGains::new(round_to(size.copysign(p), 2), 0.0, 0.0)))
    }

    pub(super) fn ask_to_start_over(&mut self) {
        let Some(gains) = self.low_p() else {
            return self
                .warn("a first P takes its sign from the present one; set a setpoint and P (negative for a cooler)");
        };
        if self.context().simulated || !self.is_closed() {
            return self.start_over(gains);
        }
        let points = vec![
            format!("The gains become {gains}."),
            "Without I, the measurement may fall well short of the setpoint.".into(),
            "The setpoint then moves by one step, and may move back, resting in between.".into(),
        ];
        let on_yes = Box::new(move |app: &mut App| app.start_over(gains));
        self.dialog =
            Some(Box::new(Ask { title: "Start over?".into(), points, verb: "start over", on_yes: Some(on_yes) }));
    }

    fn start_over(&mut self, gains: Gains) {
        (self.rounds.progress, self.rounds.first_row) = (Progress::default(), self.store.rows().end);
        self.send_changed(gains, None);
        self.say(&format!("Starting over from {gains}."));
        // P alone gives today's output only at this offset.
        let offset = self.store.last().zip(gains.pid()).map(|(last, pid)| last.sample.output / pid.p);
        if self.is_closed() && !self.backs_off(offset) {
            self.rest();
        }
    }

    /// Moves the task on, and says whether it changed.
    pub(super) fn keep_guiding(&mut self) -> bool {
        let before = self.guide.task.as_ref().map(std::mem::discriminant);
        if let Some(task) = self.guide.task.take().filter(|_| self.is_closed() && !self.is_tuning()) {
            self.pursue(task);
        }
        self.hurry();
        before != self.guide.task.as_ref().map(std::mem::discriminant)
    }

    fn pursue(&mut self, mut task: Task) {
        let is_taken = self.status().is_some_and(|status| status.is_in_sync && status.gain_state != GainState::Pending);
        let (end, step_row) = (self.store.rows().end, self.steps.all.last().map_or(0, |step| step.range.start));
        match &mut task {
            Task::Sending if is_taken => return self.begin_round(),
            Task::Backing(row) if step_row >= *row => return self.rest(),
            Task::Sending => {}
            // The user has made a step of their own.
            Task::Resting(..) if step_row >= self.rounds.first_row => return,
            Task::Resting(watch, row) => {
                let samples = self.store.samples(std::mem::replace(row, end)..end, usize::MAX);
                if samples.into_iter().any(|sample| watch.push(sample).is_some()) && is_taken {
                    return self.begin_step();
                }
            }
            Task::Stepping(row) if step_row >= *row && !self.is_watching() => return,
            // A step too fine for the device never shows.
            Task::Stepping(row) | Task::Backing(row)
                if step_row < *row && is_taken && self.newest_s() > self.guide.began_s + self.patience_s() =>
            {
                return self.warn("the setpoint did not move; choose a larger step");
            }
            Task::Stepping(_) | Task::Backing(_) => {}
            Task::Holding { row, .. } if step_row.max(self.reviews.disturbed_row) >= *row => return,
            &mut Task::Holding { row, gains, until_s } if self.newest_s() >= until_s => {
                let samples = self.store.samples(row..self.store.row_at(until_s) + 1, MOST_HOLD_ROWS);
                let Some(first) = samples.first() else { return };
                return self.file_round(gains, measure(&samples, first.setpoint), first.time_s);
            }
            Task::Holding { .. } => {}
        }
        self.guide.task = Some(task);
    }

    /// How long a new setpoint may take to show, in the plant's time.
    fn patience_s(&self) -> f64 {
        (10.0 * self.rig().period_s).max(2.0 * self.speed)
    }

    /// Speeds a simulation up for as long as a task lasts. A speed that the user sets meanwhile stays.
    fn hurry(&mut self) {
        let Some(plant) = self.live().and_then(|live| live.plant.as_ref()) else { return };
        let usual_s = self.rounds.step_s().unwrap_or(5.0 * plant.transfer().time_scale_s());
        if self.guide.speeds.is_some_and(|(_, hurried)| hurried != self.speed) {
            self.guide.speeds.take_if(|_| self.guide.task.is_none());
        } else if self.guide.task.is_some() {
            let own = self.guide.speeds.map_or(self.speed, |(own, _)| own);
            let speed = (usual_s.max(2.0 * (self.newest_s() - self.guide.began_s)) / SHOW_S).min(1000.0);
            if speed > 1.5 * self.speed {
                self.set_pace(speed, self.paused);
                self.guide.speeds = Some((own, self.speed));
            }
        } else if let Some((own, _)) = self.guide.speeds.take() {
            self.set_pace(own, self.paused);
        }
    }
}
