//! What other gains would have made of a log.

use super::Problem;
use crate::control::{Controller, Gains};
use crate::model::{Plant, Simulator};
use crate::signal::{Sample, finite};

/// Over the same rows.
#[derive(Clone, Copy, Debug)]
pub struct ReplayedErrors {
    pub logged: f64,
    pub replayed: f64,
}

/// All that the model does not explain of the log, which is its loads and its noise, is added to the measurement of a
/// second loop with `gains` and the log's setpoints. An unstable model has no free run to explain anything by.
pub fn replayed_rms_error(
    problem: &Problem,
    gains: Gains,
    samples: &[Sample],
    breaks: &[usize],
) -> Option<ReplayedErrors> {
    let period_s = problem.plant.sample_s.filter(|_| problem.transfer().unstable_poles() == 0)?;
    // Neither a relay's phase nor the moment of a slip would be the same in the two runs.
    let smooth = Plant { window_s: 0.0, static_friction: 0.0, ..problem.plant.clone() };
    let at_rest = Simulator::new(&smooth.with_limits(problem.limits), 0);
    let mut loops = None;
    let mut squares = [0.0; 2];
    let mut count = 0.0;
    for (row, sample) in samples.iter().enumerate() {
        if breaks.binary_search(&row).is_ok() || sample.setpoint.is_nan() {
            loops = None;
        }
        if !(sample.error() + sample.output).is_finite() {
            continue;
        }
        if loops.is_none() {
            let mut plant = at_rest.clone();
            plant.start_at(sample.measurement, 0.0, sample.output);
            let start = [sample.setpoint, sample.measurement, sample.output];
            let controller = Controller::start(gains, problem.law, problem.limits, period_s, start).ok()?;
            loops = Some((plant.clone(), plant, controller));
        }
        let (logged, replayed, controller) = loops.as_mut()?;
        let measurement = replayed.level() + sample.measurement - logged.level();
        logged.step(sample.output);
        replayed.step(controller.update(sample.setpoint, measurement, period_s));
        squares[0] += sample.error().powi(2);
        squares[1] += (sample.setpoint - measurement).powi(2);
        count += 1.0;
    }
    let [logged, replayed] = squares.map(|sum| finite((sum / count).sqrt()));
    Some(ReplayedErrors { logged: logged?, replayed: replayed? })
}
