//! The sweep: a multisine on top of whatever holds the plant, sized to its room and watched while it plays.

use std::sync::Arc;

use num_complex::Complex64;

use super::{Bench, Experiment, Halt};
use crate::engine::{Command, LoopLocation, Status};
use crate::signal::{Multisine, Sample};

/// How far the output and the measurement may swing to each side.
#[derive(Clone, Copy)]
pub struct SweepRoom {
    pub output: f64,
    pub measurement: f64,
}

/// Whether a multisine would go to the device's setpoint, at every sample.
pub fn moves_setpoint(status: &Status) -> bool {
    status.manual.is_none() && status.location == LoopLocation::Device
}

/// `shape`, as large as `room` allows. `response` is from the output to the measurement. `None` if there is no room.
pub fn sized(
    status: &Status,
    shape: &Multisine,
    response: impl Fn(f64) -> Complex64,
    room: SweepRoom,
) -> Option<Multisine> {
    let mut size = (room.output / shape.peak()).min(room.measurement / shape.through(response).peak());
    if moves_setpoint(status) {
        // P passes a setpoint on to the output, and below the crossover the measurement follows it whole.
        let pid = status.gains.and_then(|gains| gains.pid());
        let per_setpoint = pid.map_or(0.0, |pid| (pid.p * status.law.effective(pid).b).abs());
        size = (size / per_setpoint).min(room.measurement / shape.peak());
    }
    (size.is_normal() && size > 0.0).then(|| shape.through(|_| size.into()))
}

/// Plays `multisine` from `start` for `duration_s`, or until `may_go_on` says no. Says whether it was played to its end.
pub fn play(
    experiment: &mut Experiment,
    multisine: &Multisine,
    start: &Sample,
    duration_s: f64,
    mut may_go_on: impl FnMut(&mut Experiment, &Sample) -> Result<bool, Halt>,
) -> Result<bool, Halt> {
    experiment.send(Command::Excite(Some(Arc::new(multisine.clone()))))?;
    let mut watch = || loop {
        let sample = experiment.sample()?;
        if !may_go_on(experiment, &sample)? {
            return Ok(false);
        }
        if sample.time_s - start.time_s > duration_s {
            return Ok(true);
        }
    };
    let outcome = watch();
    experiment.send(Command::Excite(None))?;
    outcome
}
