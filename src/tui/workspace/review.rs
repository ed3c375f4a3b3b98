//! The figures and notes for the step in view, worked out off the drawing thread.

use std::time::{Duration, Instant};

use super::steps::Steps;
use crate::analysis::metrics::{Metrics, measure};
use crate::analysis::step_end::EndDetector;
use crate::analysis::steps::Step;
use crate::control::Gains;
use crate::design::Rig;
use crate::design::staged::{Observation, RoundData, observations, with_margin};
use crate::signal::Sample;
use crate::signal::store::Store;
use crate::tui::job::Job;

const EVERY: Duration = Duration::from_millis(400);
/// A longer step is thinned to this: one under way, which is measured again and again, and one that has ended.
const MAX_ROWS: [usize; 2] = [4096, 1 << 17];
/// After a round, this many of the newest rows are watched for trouble.
const HOLD_ROWS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewPhase {
    Running,
    /// It settled, or clearly would not.
    Over,
    /// The gains or the load changed, or the loop was opened, before it was over.
    Spoiled,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub step: Step,
    pub phase: ReviewPhase,
    pub gains: Option<Gains>,
    pub metrics: Metrics,
    pub observations: Vec<Observation>,
}

#[derive(Default)]
pub struct Reviews {
    /// The newest step's, or in a replay that of the step under the cursor.
    pub current: Option<Review>,
    /// What has shown since its round ended.
    pub later: Vec<Observation>,
    /// The rows at which something other than the setpoint last disturbed the loop.
    pub disturbed_row: usize,
    asked: Option<(Instant, usize)>,
    job: Job<Reviewed>,
}

enum Reviewed {
    Step(Box<Review>),
    Hold(Vec<Observation>),
}

struct ReviewRequest {
    step: Step,
    samples: Vec<Sample>,
    output_before: Option<f64>,
    gains: Option<Gains>,
    rig: Rig,
    /// The step is recorded, so all of it counts.
    is_whole: bool,
    is_cut: bool,
}

impl ReviewRequest {
    fn review(mut self) -> Review {
        let mut watch = EndDetector::new(self.step.from);
        let end =
            (!self.is_whole).then(|| self.samples.iter().position(|sample| watch.push(*sample).is_some())).flatten();
        self.samples.truncate(end.map_or(usize::MAX, |last| last + 1));
        let mut metrics = measure(&self.samples, self.step.from);
        let phase = match self.is_whole || end.is_some() {
            true => ReviewPhase::Over,
            false if self.is_cut => ReviewPhase::Spoiled,
            false => ReviewPhase::Running,
        };
        if let Some(gains) = self.gains.filter(|_| end.is_some()) {
            let data = RoundData { samples: &self.samples, output_before: self.output_before, ..RoundData::default() };
            metrics = with_margin(metrics, data, gains, &self.rig).0;
        }
        let observations = observations(&self.samples, &metrics, &self.rig);
        Review { step: self.step, phase, gains: self.gains, metrics, observations }
    }
}

impl Reviews {
    pub fn of(&self, step: &Step) -> Option<&Review> {
        self.current.as_ref().filter(|review| review.step.range.start == step.range.start)
    }

    /// Takes in what a job has found. It gives a review that is new, and whether anything changed.
    pub fn collect(&mut self) -> (Option<&Review>, bool) {
        match self.job.take() {
            None => (None, false),
            Some(Reviewed::Hold(observations)) => {
                self.later = observations;
                (None, true)
            }
            Some(Reviewed::Step(review)) => {
                self.later.clear();
                (Some(self.current.insert(*review)), true)
            }
        }
    }

    /// Starts the next review of `step`, if one is due. `gains` ran it, and a recorded step `is_whole`.
    pub fn keep_up(
        &mut self,
        (store, steps): (&Store, &Steps),
        step: &Step,
        gains: Option<Gains>,
        rig: Rig,
        is_whole: bool,
    ) {
        let (end, review) = (store.rows().end, self.of(step));
        let is_stale = self.asked.is_none_or(|(when, rows)| rows != end && when.elapsed() >= EVERY);
        if self.job.is_running() || !(is_stale || is_whole && review.is_none()) {
            return;
        }
        let (is_over, round_s) =
            (review.is_some_and(|it| it.phase != ReviewPhase::Running), review.and_then(|it| it.metrics.duration_s));
        let gains = review.map_or(gains, |review| review.gains);
        self.asked = Some((Instant::now(), end));
        if is_over || step.range.start < store.rows().start {
            return self.watch_hold(store, step, round_s.unwrap_or(0.0), rig, steps.is_running());
        }
        let (mut step, is_disturbed) = (step.clone(), self.disturbed_row > step.range.start + 1);
        if is_disturbed {
            step.range.end = step.range.end.min(self.disturbed_row);
        }
        let request = ReviewRequest {
            samples: store.samples(step.range.clone(), MAX_ROWS[usize::from(is_whole)]),
            output_before: store.output_before(step.range.start),
            is_cut: is_disturbed || !steps.is_running(),
            gains,
            step,
            rig,
            is_whole,
        };
        self.job = Job::start("review", move || Reviewed::Step(Box::new(request.review())));
    }

    fn watch_hold(&mut self, store: &Store, step: &Step, round_s: f64, rig: Rig, is_running: bool) {
        let (end, level) = (step.range.end, step.to);
        let began_s = store.get(step.range.start).map_or(f64::MIN, |frame| frame.sample.time_s);
        let start = store.row_at(began_s + round_s).max(end.saturating_sub(HOLD_ROWS)).max(self.disturbed_row);
        if !is_running || start + HOLD_ROWS / 8 > end {
            return self.later.clear();
        }
        let samples = store.samples(start..end, HOLD_ROWS);
        self.job =
            Job::start("review", move || Reviewed::Hold(observations(&samples, &measure(&samples, level), &rig)));
    }
}
