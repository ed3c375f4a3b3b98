//! The stretches in which a log holds one setpoint, the longest hold among them, and whether the log is a long one.

use std::ops::Range;

use super::LoggedStep;
use crate::analysis::holding::HoldFigures;
use crate::analysis::median;
use crate::signal::{Sample, range};

/// A setpoint that stands for fewer rows is part of a ramp.
const MIN_HELD_ROWS: usize = 16;
/// A step that never settles is over after this many of its response times.
const OVER_RESPONSE_TIMES: f64 = 10.0;
/// A long log has this many rows, and lasts this many times as long as its steps usually take to answer.
const LONG_ROWS: usize = 2000;
const LONG_RESPONSE_TIMES: f64 = 30.0;

/// The stretches that have one setpoint, and no break.
pub fn held_rows(samples: &[Sample], breaks: &[usize]) -> Vec<Range<usize>> {
    let mut stretches = Vec::new();
    let mut start = 0;
    let mut setpoint = f64::NAN;
    for (row, sample) in samples.iter().enumerate() {
        if sample.setpoint.is_finite() && sample.setpoint != setpoint || breaks.binary_search(&row).is_ok() {
            stretches.push(start..row);
            start = row;
            setpoint = sample.setpoint;
        }
    }
    stretches.push(start..samples.len());
    stretches.retain(|rows| rows.len() >= MIN_HELD_ROWS && samples[rows.start].setpoint.is_finite());
    stretches
}

pub fn longest_hold(samples: &[Sample], breaks: &[usize], steps: &[LoggedStep]) -> Option<HoldFigures> {
    let figures = |rows: Range<usize>| {
        let step = steps.get(steps.partition_point(|step| step.rows.end <= rows.start));
        match step.filter(|step| step.rows.start <= rows.start).and_then(|step| step.metrics) {
            Some(metrics) if metrics.step_size().is_some() => {
                let is_over = metrics
                    .response_time_s
                    .zip(metrics.duration_s)
                    .is_some_and(|(response_s, duration_s)| duration_s > OVER_RESPONSE_TIMES * response_s);
                let is_hold = is_over || metrics.settling_time_s.is_some();
                is_hold.then(|| HoldFigures::after_step(samples, rows, metrics.settling_time_s, None)).flatten()
            }
            _ => HoldFigures::of(samples, rows, None),
        }
    };
    // A loop that is switched off by its setpoint leaves its output at one value.
    let is_working = |hold: &HoldFigures| {
        let (low, high) = range(samples[hold.rows.clone()].iter().map(|sample| sample.output));
        low != high || hold.mean_error.abs() <= hold.peak_to_peak
    };
    held_rows(samples, breaks).into_iter().filter_map(figures).filter(is_working).max_by_key(|hold| hold.rows.len())
}

pub fn is_long(samples: &[Sample], steps: &[LoggedStep]) -> bool {
    let duration_s = samples.first().zip(samples.last()).map_or(0.0, |(first, last)| last.time_s - first.time_s);
    let response_s = median(steps.iter().filter_map(|step| step.metrics?.response_time_s).collect());
    samples.len() >= LONG_ROWS && response_s.is_none_or(|response_s| duration_s >= LONG_RESPONSE_TIMES * response_s)
}
