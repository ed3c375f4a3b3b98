//! A test that is already under way. Tuning a cascade's inner loop has begun a step of the outer plant from rest, so
//! that step is seen out in place of a new one.

use crate::engine::Command;
use crate::experiment::motion::{Motion, is_flat};
use crate::experiment::{Bench, Experiment, Halt};

/// The step is ended once the measurement is heading for this share of the way to the aim.
const GOAL: f64 = 0.6;
/// It is taken to coast for this share of the time that the step has lasted.
const COAST_SHARE: f64 = 0.3;
/// It lasts at most this many times as long as the inner loop's test.
const MAX_STRETCH: f64 = 10.0;

/// Holds the output until the test is `finished` or has gone far enough, and says whether it was finished.
pub(super) fn see_out(
    experiment: &mut Experiment,
    aim: f64,
    finished: &mut dyn FnMut(&Experiment) -> bool,
) -> Result<bool, Halt> {
    let first = experiment.samples[0];
    let first_rows = experiment.samples.len();
    let limits = experiment.status().limits;
    experiment.fix_limits(&[aim])?;
    for command in [Command::Setpoint(aim), Command::Manual(None), Command::Arm] {
        experiment.send(command)?;
    }
    experiment.begin("Holding the inner loop's setpoint, to see the outer plant answer", None);
    // A plant that is driven both ways may be a position, which would run on during a fit.
    while limits.is_one_way() && (experiment.samples.len() as f64) < MAX_STRETCH * first_rows as f64 {
        let lasted_s = experiment.catch_up()?.time_s - first.time_s;
        let now = Motion::latest(&experiment.samples, f64::INFINITY, COAST_SHARE * lasted_s / 4.0);
        let coming =
            (now.level + COAST_SHARE * lasted_s * now.rate_per_s - first.measurement) / (aim - first.measurement);
        if !(0.0..GOAL).contains(&coming) || is_flat(&experiment.samples, 0.0) {
            break;
        }
        if finished(experiment) {
            return Ok(true);
        }
    }
    experiment.send(Command::Manual(Some(limits.safe)))?;
    // The test that may follow starts from the output that it finds.
    while experiment.catch_up()?.output != limits.safe {}
    Ok(finished(experiment))
}
