//! The book of rounds: each judged once, whether it was run by hand, by the tuner or long ago.

use std::ops::Range;

use serde::Deserialize;

use super::app::App;
use crate::analysis::Metrics;
use crate::control::Gains;
use crate::design::staged::{Progress, Round, TuningStatus, Verdict};
use crate::engine::{Command, Event, EventKind};
use crate::experiment::RoundRecord;
use crate::signal::store::Channel;

/// The most rounds that are kept, and in one series.
pub const MOST_ROUNDS: usize = 64;
/// A kept step is thinned to this many columns, each with its least and greatest value.
const COLUMNS: usize = 256;

pub struct Entry {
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

impl Entry {
    pub fn is_done(&self) -> bool {
        self.verdict.suggestion.status == TuningStatus::Done
    }
}

#[derive(Default)]
pub struct Rounds {
    /// Oldest first.
    pub all: Vec<Entry>,
    /// Of the newest series, which began at its round 1.
    pub progress: Progress,
    /// A step that began before this row is not the screen's to judge.
    pub first_row: usize,
}

impl Rounds {
    pub fn get(&self, id: usize) -> Option<&Entry> {
        self.all.iter().find(|entry| entry.id == id)
    }

    /// The newest round of the present series.
    pub fn last(&self) -> Option<&Entry> {
        self.all.last().filter(|_| self.progress.round > 1)
    }

    pub fn best(&self) -> Option<&Entry> {
        let best = self.progress.best.as_ref()?;
        self.all.iter().rfind(|entry| entry.round.round == best.round)
    }

    /// The newest step's length.
    pub fn step_s(&self) -> Option<f64> {
        self.all.iter().rfind(|entry| entry.round.metrics.step_size().is_some())?.round.metrics.duration_s
    }
}

impl App {
    /// Judges a round of the running loop, and files it here and in the trace.
    pub(super) fn file_round(&mut self, gains: Gains, metrics: Metrics, start_s: f64) {
        if self.rounds.progress.history.len() >= MOST_ROUNDS {
            self.rounds.progress = Progress::default();
        }
        let rig = self.rig();
        let (filed, verdict) = RoundRecord::judge(gains, metrics, &mut self.rounds.progress, rig, &self.rules);
        self.live().iter().for_each(|live| live.handle.send(Command::Event(filed.note())));
        self.enter_round(filed.judged.round, verdict, start_s);
    }

    /// Takes in a round that the tuner or a recorded run filed.
    pub(super) fn adopt_round(&mut self, note: &Event) {
        let Some(filed) = RoundRecord::deserialize(&note.data).ok().filter(|_| note.kind == EventKind::Round) else {
            return;
        };
        // Our own come back from the engine.
        if self.live().is_some() && self.rounds.all.iter().any(|entry| entry.round == filed.judged.round) {
            return;
        }
        let verdict = filed.judge_again(&mut self.rounds.progress);
        let Metrics { duration_s, step, .. } = filed.judged.round.metrics;
        let duration_s = duration_s.unwrap_or(0.0);
        // A round is filed a little after it ends, so a step's own start is the truer one.
        let index = self.steps.at(self.store.row_at(note.time_s - 0.1 * duration_s));
        let mark = index.and_then(|index| self.steps.mark(index, &self.store)).filter(|mark| {
            let is_taken = self.rounds.all.last().is_some_and(|last| last.times_s.start >= mark.times_s.start);
            step != Some(0.0) && !is_taken && mark.times_s.start + 0.9 * duration_s <= note.time_s
        });
        let start_s = mark.map_or(note.time_s - duration_s, |mark| mark.times_s.start);
        self.enter_round(filed.judged.round, verdict, start_s);
    }

    pub(super) fn enter_round(&mut self, round: Round, verdict: Verdict, start_s: f64) {
        let times_s = start_s..start_s + round.metrics.duration_s.unwrap_or(0.0);
        let [response, output] = self.normalised(&round.metrics, &times_s).unwrap_or_default();
        let all = &mut self.rounds.all;
        let id = all.last().map_or(0, |last| last.id + 1);
        all.drain(..all.len().saturating_sub(MOST_ROUNDS - 1));
        all.push(Entry { id, round, verdict, times_s, response, output });
    }

    pub(super) fn output_before(&self, row: usize) -> Option<f64> {
        crate::signal::finite(self.store.get(row.checked_sub(1)?)?.sample.output)
    }

    fn normalised(&self, metrics: &Metrics, times_s: &Range<f64>) -> Option<[Vec<(f64, f64)>; 2]> {
        let step = metrics.step.filter(|step| step.is_normal() && !times_s.is_empty())?;
        self.store.times_s().filter(|data_s| data_s.start <= times_s.start && times_s.start < data_s.end)?;
        let (from, row) = (metrics.final_level? - metrics.moved?, self.store.row_at(times_s.start));
        let before = self.output_before(row).unwrap_or(0.0);
        let mut lines = self.store.lines(times_s, COLUMNS);
        Some([(Channel::Measurement, from, 100.0), (Channel::Output, before, 1.0)].map(|(channel, zero, scale)| {
            let points = lines.take(channel).into_iter().filter(|point| times_s.contains(&point.0));
            points.map(|(time_s, value)| (time_s - times_s.start, scale * (value - zero) / step)).collect()
        }))
    }

    /// The round that the advice is about: the last, while it still describes the loop, or the one at the cursor.
    pub(super) fn round_in_view(&self) -> Option<&Entry> {
        let Some(status) = self.status() else {
            let step = self.steps.mark(self.step_index()?, &self.store)?;
            return self
                .rounds
                .all
                .iter()
                .rfind(|entry| (step.times_s.start..=self.now_s()).contains(&entry.times_s.start));
        };
        let newest = self.steps.all.len().checked_sub(1).and_then(|index| self.steps.mark(index, &self.store));
        self.rounds.last().filter(|last| {
            Some(last.round.gains) == status.gains && newest.is_none_or(|step| step.times_s.start < last.times_s.end)
        })
    }
}
