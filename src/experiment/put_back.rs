//! Giving a loop back the settings that it had before an experiment.

use super::{Bench, Experiment, Halt};
use crate::engine::{Command, Settings, Status};

/// Stops, and puts back the settings and the device's gains that there were at the `start`.
pub fn put_back(experiment: &mut Experiment, start: &Status) {
    // The engine reports what it could not do.
    let _ = experiment.send(Command::Restore(Box::new(start.settings.clone()), start.device_gains));
}

/// Puts back the settings and the setpoint of a loop that is still closed.
pub fn resume(experiment: &mut Experiment, start: &Status) -> Result<(), Halt> {
    experiment.lift_time_limit();
    // The device's own gains of then have to be asked for, if it has been sent others since.
    let gains = start.settings.gains.or(start.gains.filter(|_| experiment.status().gains != start.gains));
    experiment.send(Command::Settings(Box::new(Settings { gains, ..start.settings.clone() })))?;
    if let Some(last) = start.last {
        experiment.send(Command::Setpoint(last.sample.setpoint))?;
    }
    experiment.until_in_sync()
}
