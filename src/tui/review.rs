//! The figures and notes for the step in view, worked out off the drawing thread.

use std::time::{Duration, Instant};

use super::app::{App, Source};
use crate::analysis::metrics::{Metrics, measure};
use crate::analysis::step_end::EndDetector;
use crate::analysis::steps::Step;
use crate::control::Gains;
use crate::design::staged::{Rig, observations};
use crate::experiment::{Record, with_margin};
use crate::signal::Sample;

const JOB: &str = "review";
const EVERY: Duration = Duration::from_millis(400);
/// A longer step is thinned to this: one under way, which is measured again and again, and one that has ended.
const MOST_ROWS: [usize; 2] = [4096, 1 << 17];
/// After a round, this many of the newest rows are watched for trouble.
const HOLD_ROWS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// It settled, or clearly would not.
    Over,
    /// The gains or the load changed, or the loop was opened, before it was over.
    Spoiled,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub step: Step,
    pub phase: Phase,
    pub gains: Option<Gains>,
    pub metrics: Metrics,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Reviews {
    /// The newest step's, or in a replay that of the step under the cursor.
    pub current: Option<Review>,
    /// What has shown since its round ended.
    pub later_notes: Vec<String>,
    /// The rows at which something other than the setpoint last disturbed the loop.
    pub disturbed_row: usize,
    asked: Option<(Instant, usize)>,
}

struct Request {
    step: Step,
    samples: Vec<Sample>,
    output_before: Option<f64>,
    gains: Option<Gains>,
    rig: Rig,
    /// The step is recorded, so all of it counts.
    is_whole: bool,
    is_cut: bool,
}

impl Request {
    fn review(mut self) -> Review {
        let mut watch = EndDetector::new(self.step.from);
        let end =
            (!self.is_whole).then(|| self.samples.iter().position(|sample| watch.push(*sample).is_some())).flatten();
        self.samples.truncate(end.map_or(usize::MAX, |last| last + 1));
        let mut metrics = measure(&self.samples, self.step.from);
        let phase = match self.is_whole || end.is_some() {
            true => Phase::Over,
            false if self.is_cut => Phase::Spoiled,
            false => Phase::Running,
        };
        if let Some(gains) = self.gains.filter(|_| end.is_some()) {
            let record = Record { samples: &self.samples, start: 0, output_before: self.output_before, loads: &[] };
            metrics = with_margin(metrics, record, gains, &self.rig).0;
        }
        let notes = observations(&self.samples, &metrics, &self.rig);
        Review { step: self.step, phase, gains: self.gains, metrics, notes }
    }
}

impl App {
    /// The review, if it is of the step that should be reviewed.
    pub(super) fn review(&self) -> Option<&Review> {
        let step = self.reviewed_step()?;
        self.reviews.current.as_ref().filter(|review| review.step.range.start == step.range.start)
    }

    fn reviewed_step(&self) -> Option<&Step> {
        match self.source {
            Source::Live(_) => self.steps.all.last(),
            Source::Replay(_) => self.steps.all.get(self.step_index()?),
        }
    }

    /// Starts the next review, if one is due.
    pub(super) fn keep_reviewing(&mut self) {
        let (is_whole, end) = (self.live().is_none(), self.store.rows().end);
        let is_stale = self.reviews.asked.is_none_or(|(when, rows)| rows != end && when.elapsed() >= EVERY);
        let Some(mut step) = self.reviewed_step().cloned() else { return };
        let (review, rig) = (self.review(), self.rig());
        if self.jobs.is_running(JOB) || !(is_stale || is_whole && review.is_none()) {
            return;
        }
        if review.is_some_and(|review| review.phase != Phase::Running) || step.range.start < self.store.rows().start {
            return self.watch_hold(&step, rig);
        }
        let is_disturbed = self.reviews.disturbed_row > step.range.start + 1;
        if is_disturbed {
            step.range.end = step.range.end.min(self.reviews.disturbed_row);
        }
        let request = Request {
            samples: self.store.samples(step.range.clone(), MOST_ROWS[usize::from(is_whole)]),
            output_before: self.output_before(step.range.start),
            gains: review.map_or_else(|| self.gains_of_step(step.range.start), |review| review.gains),
            is_cut: is_disturbed || !self.steps.is_running(),
            step,
            rig,
            is_whole,
        };
        self.reviews.asked = Some((Instant::now(), end));
        self.jobs.start(JOB, move || {
            let review = request.review();
            move |app: &mut App| {
                if let (Phase::Over, Some(round_s)) = (review.phase, review.metrics.duration_s) {
                    // Never narrower than half the last, so that one quick step does not upset the view.
                    let before_s = app.view.usual_span_s.unwrap_or(0.0);
                    app.view.next_span_s = Some((0.7 * round_s).max(0.5 * before_s)).filter(|span_s| *span_s > 0.0);
                }
                app.accept(review);
            }
        });
    }

    fn watch_hold(&mut self, step: &Step, rig: Rig) {
        let (end, level) = (step.range.end, step.to);
        let round_s = self.review().and_then(|review| review.metrics.duration_s).unwrap_or(0.0);
        let began_s = self.store.get(step.range.start).map_or(f64::MIN, |frame| frame.sample.time_s);
        let start =
            self.store.row_at(began_s + round_s).max(end.saturating_sub(HOLD_ROWS)).max(self.reviews.disturbed_row);
        self.reviews.asked = Some((Instant::now(), self.store.rows().end));
        if !self.steps.is_running() || start + HOLD_ROWS / 8 > end {
            return self.reviews.later_notes.clear();
        }
        let samples = self.store.samples(start..end, HOLD_ROWS);
        self.jobs.start(JOB, move || {
            let notes = observations(&samples, &measure(&samples, level), &rig);
            move |app: &mut App| app.reviews.later_notes = notes
        });
    }

    /// A live step that is over is a round, unless the tuner made it.
    fn accept(&mut self, review: Review) {
        let row = review.step.range.start;
        let counts =
            review.phase == Phase::Over && self.live().is_some() && !self.is_tuning() && row >= self.rounds.first_row;
        if let (true, Some(gains), Some(first)) = (counts, review.gains, self.store.get(row)) {
            self.file_round(gains, review.metrics, first.sample.time_s);
        }
        self.reviews.later_notes.clear();
        self.reviews.current = Some(review);
    }
}
