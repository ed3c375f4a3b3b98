//! A log's steps, each with its metrics.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::{Metrics, metrics, steps};
use crate::signal::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stepped {
    Setpoint,
    Output,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LoggedStep {
    pub of: Stepped,
    pub time_s: f64,
    pub from: f64,
    pub to: f64,
    /// Null for a step of the output.
    pub metrics: Option<Metrics>,
    #[serde(skip)]
    pub rows: Range<usize>,
}

pub fn setpoint_steps(samples: &[Sample], breaks: &[usize]) -> Vec<LoggedStep> {
    let measured = |steps::Step { range, from, to }| {
        let next_break = breaks.get(breaks.partition_point(|&row| row <= range.start));
        let mut metrics = metrics::measure(&samples[range.clone()], from);
        if next_break.is_some_and(|&row| row < range.end) {
            metrics.mark_incomplete();
        }
        let time_s = samples[range.start].time_s;
        LoggedStep { of: Stepped::Setpoint, time_s, from, to, metrics: Some(metrics), rows: range }
    };
    steps::find(samples).into_iter().map(measured).collect()
}

pub fn output_steps(samples: &[Sample]) -> Vec<LoggedStep> {
    let step = |steps::Step { range, from, to }| LoggedStep {
        of: Stepped::Output,
        time_s: samples[range.start].time_s,
        from,
        to,
        metrics: None,
        rows: range,
    };
    steps::changes(samples, |sample| sample.output).into_iter().map(step).collect()
}
