//! Where a load upsets a loop that had come to rest, and how the loop answers it.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::estimator::load_estimator;
use super::median;
use super::smoothed::{Smoothed, is_whole};
use crate::model::{Load, Plant};
use crate::signal::{Sample, finite, range};

/// Before a load, the measurement rests within this share of the excursion that the load then causes.
const REST_SHARE: f64 = 0.2;
/// It rests for this many times as long as the excursion takes to grow, and for this many rows. An oscillation never does.
const REST_RISES: f64 = 3.0;
const MIN_REST_ROWS: usize = 12;
/// Under a long dead time, a step response has flat treads. So a rest outlasts this many times the wait for the first
/// tenth of the step.
const REST_WAITS: f64 = 2.0;
/// An excursion is this many standard deviations of the noise and this many counts, and this share of the step before it.
const MIN_SIGMAS: f64 = 6.0;
const MIN_COUNTS: f64 = 2.0;
const MIN_STEP_SHARE: f64 = 0.0025;
/// A stuck actuator rests with an error of over this share of the jump that it then makes across the setpoint.
const STUCK_SHARE: f64 = 0.02;
/// A loop that rests off its setpoint has answered its step if it has less than this share of it left.
const ANSWERED_SHARE: f64 = 0.9;
/// The rows before an excursion are looked at ever more thinly, by this share of their distance from it.
const THINNING: usize = 32;
/// Since the loop first came to rest, so many rows are usually within this share of the excursion.
const PROBES: usize = 64;
const USUAL_SHARE: f64 = 0.07;
/// A loop has recovered once its error stays under this share of the peak, for this share of the time that it took.
const RECOVERED_SHARE: f64 = 0.1;
const STAYS_SHARE: f64 = 0.5;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LoadResponse {
    /// When it was added or, if that is not known, when it first shows.
    pub from_s: f64,
    /// What it adds to the output. Null with no model.
    pub size: Option<f64>,
    /// The largest magnitude of the error.
    pub peak_error: f64,
    /// Until the error is back within a tenth of that. Null if it never is.
    pub recovery_s: Option<f64>,
    /// Up to the next load or step.
    #[serde(skip)]
    pub rows: Range<usize>,
}

impl LoadResponse {
    /// Of a load that begins at the first of `rows`.
    pub fn of(samples: &[Sample], rows: Range<usize>, size: Option<f64>) -> Option<Self> {
        let smoothed = Smoothed::new(&samples[rows.clone()])?;
        let errors: Vec<f64> = smoothed.rows.iter().map(|row| row.error().abs()).collect();
        let peak_error = range(errors.iter().copied()).1;
        // A loop with no integrator can only come back to the offset that it had.
        let band = errors[0] + RECOVERED_SHARE * (peak_error - errors[0]);
        let peak = errors.iter().position(|&error| error == peak_error)?;
        let mut recovery_s = None;
        for (index, row) in smoothed.rows.iter().enumerate().skip(peak) {
            if errors[index] > band.max(smoothed.tolerances[index]) {
                recovery_s = None;
            } else if row.time_s >= (1.0 + STAYS_SHARE) * *recovery_s.get_or_insert(row.time_s) {
                break;
            }
        }
        Some(Self { from_s: samples[rows.start].time_s, size, peak_error, recovery_s, rows })
    }

    /// The row from which the loop has recovered, or else the one after its last.
    pub fn recovered_row(&self, samples: &[Sample]) -> usize {
        let end_s = self.from_s + self.recovery_s.unwrap_or(f64::INFINITY);
        self.rows.start + samples[self.rows.clone()].partition_point(|sample| sample.time_s < end_s)
    }
}

/// The loads within `rows`, which have one setpoint. `known` are those that were added on purpose, on the samples' clock.
/// One that is there from the start is part of the plant.
pub fn find(samples: &[Sample], rows: Range<usize>, known: &[Load]) -> Vec<LoadResponse> {
    let row_at = |time_s: f64| rows.start + samples[rows.clone()].partition_point(|sample| sample.time_s < time_s);
    let mut starts: Vec<(usize, Option<f64>)> =
        known.iter().map(|load| (row_at(load.time_s), Some(load.size))).collect();
    starts.retain(|&(row, _)| rows.start + 2 < row && row < rows.end);
    // What follows a load that was added is that load's doing, its end included.
    let unexplained = rows.start..starts.iter().map(|start| start.0).min().unwrap_or(rows.end);
    let unexplained = &samples[unexplained];
    if let Some((first, smoothed)) = unexplained.iter().find(|sample| is_whole(sample)).zip(Smoothed::new(unexplained))
    {
        starts.extend(onsets_s(&smoothed).into_iter().map(|onset_s| (row_at(first.time_s + onset_s), None)));
    }
    starts.sort_by_key(|start| start.0);
    let ends = starts.iter().skip(1).map(|next| next.0).chain([rows.end]);
    starts.iter().zip(ends).filter_map(|(&(start, size), end)| LoadResponse::of(samples, start..end, size)).collect()
}

/// The rows of a step that come before its first load.
pub fn before(rows: Range<usize>, loads: &[LoadResponse]) -> Range<usize> {
    rows.start..loads.first().map_or(rows.end, |first| first.rows.start)
}

/// Gives each load that has no size the one that `model` finds for it.
pub fn add_sizes(loads: &mut [LoadResponse], samples: &[Sample], model: &Plant) {
    if loads.iter().all(|load| load.size.is_some()) {
        return;
    }
    let period_s = median(samples.windows(2).map(|pair| pair[1].time_s - pair[0].time_s).collect());
    let Some(mut estimator) = period_s.and_then(|period_s| load_estimator(model, period_s)) else { return };
    let mut estimates = vec![0.0];
    for pair in samples.windows(2) {
        let (measurement, output) = (pair[1].measurement, pair[0].output);
        let last = estimates[estimates.len() - 1];
        estimates.push(if (measurement + output).is_finite() { estimator.update(measurement, output) } else { last });
    }
    for load in loads.iter_mut().filter(|load| load.size.is_none()) {
        let during = &estimates[load.rows.start..load.recovered_row(samples).max(load.rows.start + 1)];
        let earlier =
            &estimates[load.rows.start.saturating_sub((during.len() / 8).max(MIN_REST_ROWS))..load.rows.start];
        load.size = median(earlier.to_vec()).and_then(|level| plateau(during, level));
    }
}

/// The usual distance of `values` from `level`, while that is over half of the farthest.
fn plateau(values: &[f64], level: f64) -> Option<f64> {
    let changes = || values.iter().map(|value| value - level);
    let farthest = changes().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
    median(changes().filter(|change| change / farthest > 0.5).collect()).and_then(finite)
}

/// The times at which the measurement leaves a rest.
pub(super) fn onsets_s(smoothed: &Smoothed) -> Vec<f64> {
    let (first, last) = (smoothed.rows[0], smoothed.rows[smoothed.rows.len() - 1]);
    let step = first.error();
    let wait_s = smoothed.shows(step).then(|| smoothed.reaches_s(first.measurement + 0.1 * step, step)).flatten();
    let search = RestSearch { smoothed, least_rest_s: REST_WAITS * wait_s.unwrap_or(0.0) };
    let least = (MIN_SIGMAS * smoothed.noise.sigma + MIN_COUNTS * smoothed.noise.resolution)
        .max(MIN_STEP_SHARE * step.abs())
        .max(1e-9 * first.measurement.abs());

    let mut onsets_s = Vec::new();
    let mut earliest = 0;
    let mut previous = 0;
    for turn in smoothed.turns(least / 2.0).into_iter().chain([last]) {
        let peak = smoothed.rows.partition_point(|row| row.time_s < turn.time_s);
        let since_last_turn = &smoothed.rows[std::mem::replace(&mut previous, peak)..peak];
        let offset = median(since_last_turn.iter().map(Sample::error).collect()).unwrap_or(0.0);
        let leaves_offset = turn.error() / offset > 1.0 && offset.abs() < ANSWERED_SHARE * step.abs();
        let rest_errors = [0.0].into_iter().chain(leaves_offset.then_some(offset));
        let mut large = rest_errors.filter(|rest_error| (turn.error() - rest_error).abs() > least);
        if let Some(onset) = large.find_map(|rest_error| search.onset(earliest, peak, rest_error)) {
            onsets_s.push(smoothed.rows[onset].time_s);
            earliest = peak;
        }
    }
    onsets_s
}

struct RestSearch<'a> {
    smoothed: &'a Smoothed,
    least_rest_s: f64,
}

impl RestSearch<'_> {
    /// The last row of a rest at about `rest_error`, after the row `earliest`, from which the error grew to its `peak`.
    fn onset(&self, earliest: usize, peak: usize, rest_error: f64) -> Option<usize> {
        let Smoothed { rows, tolerances, floor, .. } = self.smoothed;
        let size = rows[peak].error() - rest_error;
        let share = |row: usize| (rows[row].error() - rest_error) / size;
        let is_near = |row: usize| share(row).abs() <= REST_SHARE.max(tolerances[row] / size.abs());

        let left = thinning(earliest, peak).find(|&row| share(row) <= REST_SHARE || share(row) > 1.0)?;
        let rest_s = (REST_RISES * (rows[peak].time_s - rows[left].time_s)).max(self.least_rest_s);
        let mut resting = Vec::new();
        let is_long = thinning(earliest, left + 1).take_while(|&row| is_near(row)).any(|row| {
            resting.push(row);
            rows[left].time_s - rows[row].time_s >= rest_s && left - row >= MIN_REST_ROWS
        });
        let far_part = &resting[resting.len() * 3 / 4..];
        let level = median(far_part.iter().map(|&row| share(row)).collect()).filter(|_| is_long)?;
        let rested_error = rest_error + level * size;
        // The rebound from an earlier load leaves such an error too.
        let stuck_share = if earliest == 0 { STUCK_SHARE } else { USUAL_SHARE };
        if -rested_error / size > stuck_share.max(floor / size.abs()) {
            return None;
        }
        // Under a load that wanders, some excursions follow a calm by chance.
        let calm_from = match earliest {
            0 => 0,
            // What went before this rest was the answer to the last load.
            _ => thinning(earliest, left + 1).take_while(|&row| is_near(row)).last()?,
        };
        let probes = (calm_from..left).step_by((left - calm_from).div_ceil(PROBES)).skip_while(|&row| !is_near(row));
        let excess = |row: usize| share(row).abs() - tolerances[row] / size.abs();
        if median(probes.map(excess).collect()).is_some_and(|usual| usual > USUAL_SHARE) {
            return None;
        }
        let is_at_level = |row: &usize| share(*row) - level <= (tolerances[*row] / size.abs()).max(STUCK_SHARE);
        resting.iter().copied().find(is_at_level)
    }
}

/// Rows before `end`, back to `earliest`.
fn thinning(earliest: usize, end: usize) -> impl Iterator<Item = usize> {
    let distances = std::iter::successors(Some(1), |distance| Some(distance + 1 + distance / THINNING));
    distances.map_while(move |distance| end.checked_sub(distance).filter(|&row| row >= earliest))
}
