//! What follows a step once it has settled: its loads, its figures as a hold, and any trouble.

use crate::analysis::holding::HoldFigures;
use crate::analysis::loads::{self, LoadResponse};
use crate::analysis::metrics::measure;
use crate::design::Rig;
use crate::design::staged::{Observation, observations};
use crate::model::{Load, Plant};
use crate::signal::Sample;

/// Trouble is looked for in so many of the newest rows.
const WATCHED_ROWS: std::ops::RangeInclusive<usize> = 128..=1024;

#[derive(Default)]
pub struct HoldReview {
    pub loads: Vec<LoadResponse>,
    pub figures: Option<HoldFigures>,
    /// What has shown since the round, the last load and the last change of gains.
    pub observations: Vec<Observation>,
}

pub struct HoldRequest {
    /// They have one setpoint.
    pub samples: Vec<Sample>,
    /// When the step had settled, if it has.
    pub settled_s: Option<f64>,
    /// When its round had ended, and its gains last changed.
    pub calm_from_s: f64,
    pub added: Vec<Load>,
    pub model: Option<Plant>,
    pub band: Option<f64>,
    pub rig: Rig,
}

impl HoldRequest {
    pub fn review(self) -> HoldReview {
        let samples = &self.samples[..];
        let row_at = |time_s: f64| samples.partition_point(|sample| sample.time_s < time_s);
        let mut loads = loads::find(samples, 0..samples.len(), &self.added);
        if let Some(model) = &self.model {
            loads::add_sizes(&mut loads, samples, model);
        }
        let figures =
            self.settled_s.and_then(|time_s| HoldFigures::of(samples, row_at(time_s)..samples.len(), self.band));

        // A loop that swings never recovers, so that is looked for all the same.
        let recovered = loads.last().map_or(0, |last| last.recovered_row(samples));
        let has_recovered = loads.last().is_none_or(|last| last.recovery_s.is_some());
        let since = if has_recovered { recovered } else { loads.last().map_or(0, |last| last.rows.start) };
        let start = row_at(self.calm_from_s).max(since).max(samples.len().saturating_sub(*WATCHED_ROWS.end()));
        let watched = &samples[start..];
        let mut seen = Vec::new();
        if WATCHED_ROWS.contains(&watched.len()) {
            let metrics = measure(watched, watched[0].setpoint);
            if has_recovered || metrics.period_s.is_some() {
                seen = observations(watched, &metrics, &self.rig);
            }
        }
        HoldReview { loads, figures, observations: seen }
    }
}
