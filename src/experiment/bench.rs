//! A loop as an experiment sees it: commands in, frames out. Whether it is simulated, and what its
//! plant is, cannot be learnt through this trait.

use crate::design::DesignError;
use crate::engine::{Command, Link, Status};
use crate::run::{Event, ReasonCode};
use crate::signal::{Frame, Sample};
use crate::supervisor::{State, Trip};

/// Why an experiment cannot go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error("{0}")]
    Tripped(Trip),
    #[error("stopped by the user")]
    Stopped,
    /// A command was refused, or the device never made sense.
    #[error("{0}")]
    Refused(String),
    /// The experiment itself saw that it could not succeed.
    #[error("{1}")]
    GaveUp(ReasonCode, String),
}

impl From<DesignError> for Halt {
    fn from(error: DesignError) -> Self {
        match ReasonCode::of(&error).unwrap_or(ReasonCode::PoorModel) {
            ReasonCode::Saturated => Self::GaveUp(ReasonCode::Saturated, format!("{error}; check the sensor too")),
            code => Self::GaveUp(code, error.to_string()),
        }
    }
}

impl Halt {
    /// Why a loop that was armed no longer is.
    pub fn of(status: &Status) -> Self {
        match (&status.state, &status.link) {
            (State::Tripped(trip), _) => Self::Tripped(trip.clone()),
            (_, Link::Lost(why)) => Self::Tripped(Trip::LinkLost(why.clone())),
            _ => Self::Stopped,
        }
    }
}

pub trait Bench {
    /// Returns once the engine has acted on the command. After a halt, arming fails.
    fn send(&mut self, command: Command) -> Result<(), Halt>;

    /// The next frame. It fails once the loop that this bench armed has been stopped by anything else.
    fn next(&mut self) -> Result<Frame, Halt>;

    fn status(&self) -> Status;

    /// Shows another of the station's loops from now on.
    fn turn_to(&mut self, loop_index: usize);

    /// Every sample so far, if this bench keeps them.
    fn samples(&self) -> &[Sample] {
        &[]
    }

    /// The next sample that has a measurement.
    fn sample(&mut self) -> Result<Sample, Halt> {
        loop {
            let sample = self.next()?.sample;
            if sample.measurement.is_finite() {
                return Ok(sample);
            }
        }
    }

    /// Reads the samples that came while the experiment was computing.
    fn catch_up(&mut self) -> Result<Sample, Halt> {
        let now_s = self.status().last.map_or(0.0, |last| last.sample.time_s);
        loop {
            let sample = self.sample()?;
            if sample.time_s >= now_s {
                return Ok(sample);
            }
        }
    }

    /// Waits until the device has taken all that was asked of it.
    fn until_in_sync(&mut self) -> Result<(), Halt> {
        loop {
            self.catch_up()?;
            if self.status().is_in_sync {
                return Ok(());
            }
        }
    }

    fn emit(&mut self, event: Event) {
        // An event cannot be refused, and is of no use to an engine that has gone.
        let _ = self.send(Command::Event(event));
    }
}
