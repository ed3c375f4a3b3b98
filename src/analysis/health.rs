//! A long log's summary: how well its loop held, and what that took of the actuator.

use schemars::JsonSchema;
use serde::Serialize;

use crate::signal::{Sample, finite, range};

/// The output has reversed once it has come back by this share of the range that it used.
const REVERSAL_SHARE: f64 = 0.005;

/// Over the rows in which the loop was closed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Health {
    pub rms_error: f64,
    pub mean_absolute_error: f64,
    /// The sum of the output's moves, in its units.
    pub travel: f64,
    /// How often the output turned back by more than 0.5 % of the range that it used.
    pub reversals: usize,
    pub at_limit_percent: f64,
    /// What designed gains would have left, on the log's model, with its setpoints and loads. Null with no model.
    pub better_rms_error: Option<f64>,
}

impl Health {
    /// `limits` are those at which the output was seen to stand.
    pub fn of(samples: &[Sample], limits: [Option<f64>; 2]) -> Option<Self> {
        let closed = || samples.iter().filter(|sample| (sample.error() + sample.output).is_finite());
        let count = closed().count() as f64;
        let mean = |of: &dyn Fn(&Sample) -> f64| closed().map(of).sum::<f64>() / count;
        let outputs = || closed().map(|sample| sample.output);
        let (low, high) = range(outputs());
        Some(Self {
            rms_error: finite(mean(&|sample| sample.error().powi(2)).sqrt())?,
            mean_absolute_error: mean(&|sample| sample.error().abs()),
            travel: outputs().zip(outputs().skip(1)).map(|(before, after)| (after - before).abs()).sum(),
            reversals: reversals(outputs(), REVERSAL_SHARE * (high - low)),
            at_limit_percent: 100.0 * mean(&|sample| f64::from(limits.contains(&Some(sample.output)))),
            better_rms_error: None,
        })
    }
}

fn reversals(mut values: impl Iterator<Item = f64>, least: f64) -> usize {
    let mut extreme = values.next().unwrap_or(0.0);
    let mut direction = 0.0;
    let mut count = 0;
    for value in values {
        let change = value - extreme;
        if change * direction > 0.0 {
            extreme = value;
        } else if change.abs() > least {
            count += usize::from(direction != 0.0);
            extreme = value;
            direction = change.signum();
        }
    }
    count
}
