//! A log's steps, each with its metrics.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::loads::LoadResponse;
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
    /// Those of them that come before a load, which its metrics are of.
    #[serde(skip)]
    pub unloaded_rows: Range<usize>,
}

/// `loads` are in order.
pub fn setpoint_steps(
    samples: &[Sample],
    breaks: &[usize],
    steps: Vec<steps::Step>,
    loads: &[LoadResponse],
) -> Vec<LoggedStep> {
    let measured = |steps::Step { range: rows, from, to }| {
        let next_load = loads.get(loads.partition_point(|load| load.rows.start <= rows.start));
        let range = rows.start..next_load.map_or(rows.end, |load| load.rows.start.min(rows.end));
        let next_break = breaks.get(breaks.partition_point(|&row| row <= range.start));
        let mut metrics = metrics::measure(&samples[range.clone()], from);
        if next_break.is_some_and(|&row| row < range.end) {
            metrics.mark_incomplete();
        }
        let time_s = samples[range.start].time_s;
        LoggedStep { of: Stepped::Setpoint, time_s, from, to, metrics: Some(metrics), rows, unloaded_rows: range }
    };
    steps.into_iter().map(measured).collect()
}

pub fn output_steps(samples: &[Sample]) -> Vec<LoggedStep> {
    let step = |steps::Step { range, from, to }| LoggedStep {
        of: Stepped::Output,
        time_s: samples[range.start].time_s,
        from,
        to,
        metrics: None,
        unloaded_rows: range.clone(),
        rows: range,
    };
    steps::changes(samples, |sample| sample.output).into_iter().map(step).collect()
}
