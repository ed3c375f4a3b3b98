//! When a round that was given no duration is over. Time is judged against the response's own pace.

use super::divergence::{self, Divergence};
use super::smoothed::{Smoothed, outlasts_dead_time};
use super::{StepStatus, loads, metrics};
use crate::signal::{Sample, finite};

const MIN_SAMPLES: usize = 40;
const MAX_SAMPLES: usize = 1_000_000;
const MAX_S: f64 = 12.0 * 3600.0;
/// Samples and seconds for which a round with no step is watched.
const HOLD_FOR: (usize, f64) = (200, 5.0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepEnd {
    /// At rest, on the setpoint or off it.
    Settled,
    Oscillating,
    Diverging,
    /// Still far off, long after its first rise.
    Creeping,
    NoResponse,
    /// It had come to rest, and a load has begun.
    Loaded,
    /// The hard cap on samples or time.
    Cap,
}

#[derive(Clone, Debug)]
pub struct EndDetector {
    from: f64,
    samples: Vec<Sample>,
    next_look: usize,
    /// The response time when it first levelled off. Drift would stretch a later estimate for ever.
    pace_s: Option<f64>,
    /// How long a measurement that does not move is waited for, if the plant's dead time is known to be less.
    patience_s: Option<f64>,
    ending: Option<StepEnd>,
}

impl EndDetector {
    /// Watches a step from the level `from`.
    pub fn new(from: f64) -> Self {
        Self { from, samples: Vec::new(), next_look: MIN_SAMPLES, pace_s: None, patience_s: None, ending: None }
    }

    pub fn with_patience(self, patience_s: Option<f64>) -> Self {
        Self { patience_s, ..self }
    }

    /// Takes the next sample from the step on, and says why the round is over once it is.
    pub fn push(&mut self, sample: Sample) -> Option<StepEnd> {
        if self.ending.is_some() {
            return self.ending;
        }
        self.samples.push(sample);
        let count = self.samples.len();
        if count >= MAX_SAMPLES || sample.time_s - self.samples[0].time_s >= MAX_S {
            self.ending = Some(StepEnd::Cap);
        } else if count >= self.next_look {
            // Each look is linear in the rows, so looks spaced by a share of them cost O(1) a sample.
            self.next_look = count + count / 12;
            self.ending = self.detect();
        }
        self.ending
    }

    /// The round so far.
    #[cfg(test)]
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    fn detect(&mut self) -> Option<StepEnd> {
        let elapsed_s = self.samples.last()?.time_s - self.samples[0].time_s;
        let past = |(count, time_s): (usize, f64)| self.samples.len() >= count && elapsed_s >= time_s;
        let has_waited = self.patience_s.is_some_and(|patience_s| past((HOLD_FOR.0, patience_s)));
        let silent = (has_waited || outlasts_dead_time(self.samples.len(), elapsed_s)).then_some(StepEnd::NoResponse);
        let Some(smoothed) = Smoothed::new(&self.samples) else { return silent };
        let from = finite(self.from).unwrap_or(smoothed.rows[0].measurement);
        if !loads::onsets_s(&smoothed).is_empty() {
            return Some(StepEnd::Loaded);
        }
        if divergence::find(&self.samples, &smoothed, from) == Some(Divergence::Certain) {
            return Some(StepEnd::Diverging);
        }
        let metrics = metrics::of_smoothed(&self.samples, &smoothed, from, 0);
        // One that runs away without swinging may yet turn back, or come to rest at the output's limit.
        if metrics.status == StepStatus::Oscillating && metrics.period_s.is_some() {
            return (metrics.swings >= 7).then_some(StepEnd::Oscillating);
        }
        let (level, error) = (smoothed.mean(0.8, 1.0, |row| row.measurement), metrics.steady_state_error?);
        let Some(size) = metrics.step_size() else {
            return (past(HOLD_FOR) && metrics.status == StepStatus::Stable).then_some(StepEnd::Settled);
        };
        // `from` may be the old setpoint, which a loop with an offset never stood at.
        let start = smoothed.rows[0].measurement;

        // A loop that was already moving may end near where it began, so its pace is that of its farthest reach.
        let reach =
            smoothed.rows.iter().map(|row| row.measurement - start).max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
        // One count of a quiet sensor looks like a clear move, so a very small one has to wait.
        if !smoothed.has_moved() || (reach.abs() < 0.01 * size && silent.is_none()) {
            let on_target = !smoothed.shows(error) && past(HOLD_FOR);
            return if on_target { Some(StepEnd::Settled) } else { silent };
        }
        let paces =
            elapsed_s / smoothed.reaches_s(start + 0.63 * reach, reach)?.max(elapsed_s / smoothed.rows.len() as f64);
        self.pace_s = self.pace_s.or((paces >= 4.0).then_some(elapsed_s / paces));
        // An offset need not be known as finely as an error that may pass for good.
        let band = (0.002 * size).max(0.02 * error).min(0.02 * reach.abs());
        let rested = smoothed.settles_s(level, band).is_some_and(|settled_s| elapsed_s >= 2.0 * settled_s);
        if rested && paces >= 5.0 {
            return Some(StepEnd::Settled);
        }
        let is_calm = (level - smoothed.mean(0.5, 0.7, |row| row.measurement)).abs() < 0.2 * reach.abs();
        let patience = if error > 0.02 * size { 30.0 } else { 80.0 };
        let drifts = self.pace_s.is_some_and(|pace_s| elapsed_s >= 1.5 * patience * pace_s);
        ((is_calm && paces >= patience) || drifts).then_some(StepEnd::Creeping)
    }
}
