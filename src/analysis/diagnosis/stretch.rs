//! The rows that a law is fitted to, and the signals that it is made of.

use std::ops::Range;

use super::output::Output;
use crate::control::PidGains;
use crate::signal::Sample;

pub const MIN_ROWS: usize = 60;
/// The signals start this far in, to have a row before them at any lag.
pub const LEAD_ROWS: usize = 2;
/// More rows add time and no knowledge.
const MAX_ROWS: usize = 20_000;
const BLOCK_ROWS: usize = 12;
const MAX_BLOCKS: usize = 300;

/// The long stretches with no gap and one set of printed gains, the last first.
pub fn candidates(samples: &[Sample], breaks: &[usize], printed: &[(usize, PidGains)]) -> Vec<Range<usize>> {
    let unusable = (0..samples.len()).filter(|&row| !(samples[row].error() + samples[row].output).is_finite());
    let mut cuts: Vec<usize> = unusable.flat_map(|row| [row, row + 1]).collect();
    cuts.extend(breaks.iter().copied().chain(printed.iter().map(|entry| entry.0)).chain([0, samples.len()]));
    cuts.retain(|&row| row <= samples.len());
    cuts.sort();
    let mut all: Vec<Range<usize>> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
    let longest = all.iter().map(Range::len).max().unwrap_or(0);
    all.retain(|rows| rows.len() >= (longest / 4).clamp(MIN_ROWS, 300));
    let around_last_step = |rows: Range<usize>| {
        let step = (rows.start + 1..rows.end).rfind(|&row| samples[row].setpoint != samples[row - 1].setpoint);
        let end =
            rows.end.min(step.map_or(rows.start + MAX_ROWS, |row| (row + MAX_ROWS / 2).max(rows.start + MAX_ROWS)));
        rows.start.max(end.saturating_sub(MAX_ROWS))..end
    };
    all.into_iter().rev().take(3).map(around_last_step).collect()
}

/// The form of the law that a fit assumes.
#[derive(Clone, Copy)]
pub struct LawForm {
    /// The output stands this many rows after the measurement that it answers.
    pub lag_rows: isize,
    /// The firmware takes its period as constant, whatever the stamps say.
    pub is_even: bool,
    pub filter_s: f64,
    /// P and D act on the error alone, so a setpoint step shows both gains.
    pub on_error: bool,
}

/// Indices of the signals in a row. The output is a weighted sum of those before it.
pub const ERROR: usize = 0;
pub const INTEGRAL: usize = 1;
pub const FALL: usize = 2;
pub const SETPOINT: usize = 3;
pub const SETPOINT_RISE: usize = 4;
pub const OUTPUT: usize = 5;

pub struct Regressors {
    pub rows: Vec<[f64; 6]>,
    /// For each row, whether no limit touched its output.
    pub free: Vec<bool>,
    /// Short runs of free rows. Neighbours share a row, so that no setpoint step falls between two.
    pub blocks: Vec<Range<usize>>,
}

pub fn period_s(samples: &[Sample]) -> f64 {
    (samples[samples.len() - 1].time_s - samples[0].time_s) / (samples.len() - 1) as f64
}

impl Regressors {
    pub fn new(samples: &[Sample], output: &Output, form: LawForm) -> Self {
        let (mean_s, tf) = (period_s(samples), form.filter_s);
        let (mut rows, mut free) = (Vec::new(), Vec::new());
        let (mut integral, mut fall, mut rise) = (0.0, 0.0, 0.0);
        for row in LEAD_ROWS..samples.len() - 1 {
            let (before, now) = (&samples[row - 1], &samples[row]);
            let stamped_s = now.time_s - before.time_s;
            let dt_s = if form.is_even || stamped_s <= 0.0 { mean_s } else { stamped_s };
            integral += now.error() * dt_s;
            fall = (tf * fall + before.measurement - now.measurement) / (tf + dt_s);
            rise = (tf * rise + now.setpoint - before.setpoint) / (tf + dt_s);
            let answer = row.saturating_add_signed(form.lag_rows);
            rows.push(match form.on_error {
                true => [now.error(), integral, fall + rise, 0.0, 0.0, samples[answer].output],
                false => [now.error(), integral, fall, now.setpoint, rise, samples[answer].output],
            });
            free.push(output.is_free(samples[answer - 1].output, samples[answer].output));
        }
        let length = BLOCK_ROWS.max(rows.len() / MAX_BLOCKS);
        let (mut blocks, mut start) = (Vec::new(), 0);
        for run in free.chunk_by(|a, b| a == b) {
            let end = start + run.len();
            if run[0] {
                let cut = (start..end).step_by(length).map(|from| from..end.min(from + length + 1));
                blocks.extend(cut.filter(|block| block.len() >= BLOCK_ROWS / 2));
            }
            start = end;
        }
        Self { rows, free, blocks }
    }
}
