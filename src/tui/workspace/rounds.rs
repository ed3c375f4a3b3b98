//! The book of rounds: each judged once, whether it was run by hand, by the tuner or long ago.

use std::ops::Range;

use super::review::Review;
use super::steps::Steps;
use crate::analysis::Metrics;
use crate::control::Gains;
use crate::design::Rig;
use crate::design::staged::{Progress, Round, RoundRecord, Rules, TuningStatus, Verdict};
use crate::signal::Channel;
use crate::signal::store::Store;

/// The most rounds that are kept, and in one series.
pub const MAX_ROUNDS: usize = 64;
/// A kept step is thinned to this many columns, each with its least and greatest value.
const COLUMNS: usize = 256;

pub struct JudgedStep {
    /// Unlike a round's number, it does not start again.
    pub id: usize,
    pub round: Round,
    pub verdict: Verdict,
    pub times_s: Range<f64>,
    /// The move from where it began, in percent of the step, against the time since it. Empty for a hold.
    pub response: Vec<(f64, f64)>,
    /// The output's change for each unit of the step, so that steps up and down compare.
    pub output: Vec<(f64, f64)>,
}

impl JudgedStep {
    pub fn is_done(&self) -> bool {
        self.verdict.suggestion.status == TuningStatus::Done
    }
}

#[derive(Default)]
pub struct RoundBook {
    /// Oldest first.
    pub all: Vec<JudgedStep>,
    /// Of the newest series, which began at its round 1.
    pub progress: Progress,
    /// A step that began before this row is not the screen's to judge.
    pub first_row: usize,
}

impl RoundBook {
    pub fn get(&self, id: usize) -> Option<&JudgedStep> {
        self.all.iter().find(|entry| entry.id == id)
    }

    /// The newest round of the present series.
    pub fn last(&self) -> Option<&JudgedStep> {
        self.all.last().filter(|_| self.progress.round > 1)
    }

    pub fn best(&self) -> Option<&JudgedStep> {
        let best = self.progress.best.as_ref()?;
        self.all.iter().rfind(|entry| entry.round.round == best.round)
    }

    /// Judges a step that the user made.
    pub fn judge(&mut self, gains: Gains, review: &Review, rig: Rig, rules: &Rules) -> (RoundRecord, Verdict) {
        if self.progress.history.len() >= MAX_ROUNDS {
            self.progress = Progress::default();
        }
        RoundRecord::judge(gains, review.metrics, review.designed, &mut self.progress, rig, rules)
    }

    /// Takes in a round that was judged elsewhere at `time_s`: by the sequencer, the tuner or a recorded run.
    pub fn adopt(&mut self, record: &RoundRecord, time_s: f64, store: &Store, steps: &Steps) {
        let verdict = record.judge_again(&mut self.progress);
        let Metrics { duration_s, step, .. } = record.judged.round.metrics;
        let duration_s = duration_s.unwrap_or(0.0);
        // A round is judged a little after it ends, so a step's own start is the truer one.
        let index = steps.at(store.row_at(time_s - 0.1 * duration_s));
        let mark = index.and_then(|index| steps.mark(index, store)).filter(|mark| {
            let is_taken = self.all.last().is_some_and(|last| last.times_s.start >= mark.times_s.start);
            step != Some(0.0) && !is_taken && mark.times_s.start + 0.9 * duration_s <= time_s
        });
        self.enter(
            record.judged.round.clone(),
            verdict,
            mark.map_or(time_s - duration_s, |mark| mark.times_s.start),
            store,
        );
    }

    pub fn has(&self, record: &RoundRecord) -> bool {
        self.all.iter().any(|entry| entry.round == record.judged.round)
    }

    pub fn enter(&mut self, round: Round, verdict: Verdict, start_s: f64, store: &Store) {
        let times_s = start_s..start_s + round.metrics.duration_s.unwrap_or(0.0);
        let [response, output] = normalised(store, &round.metrics, &times_s).unwrap_or_default();
        let id = self.all.last().map_or(0, |last| last.id + 1);
        self.all.drain(..self.all.len().saturating_sub(MAX_ROUNDS - 1));
        self.all.push(JudgedStep { id, round, verdict, times_s, response, output });
    }
}

fn normalised(store: &Store, metrics: &Metrics, times_s: &Range<f64>) -> Option<[Vec<(f64, f64)>; 2]> {
    let step = metrics.step.filter(|step| step.is_normal() && !times_s.is_empty())?;
    store.times_s().filter(|data_s| data_s.start <= times_s.start && times_s.start < data_s.end)?;
    let (from, row) = (metrics.final_level? - metrics.moved?, store.row_at(times_s.start));
    let before = store.output_before(row).unwrap_or(0.0);
    let mut lines = store.lines(times_s, COLUMNS);
    Some([(Channel::Measurement, from, 100.0), (Channel::Output, before, 1.0)].map(|(channel, zero, scale)| {
        let points = lines.take(channel).into_iter().filter(|point| times_s.contains(&point.0));
        points.map(|(time_s, value)| (time_s - times_s.start, scale * (value - zero) / step)).collect()
    }))
}
