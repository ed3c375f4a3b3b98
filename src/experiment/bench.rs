//! A loop as an experiment sees it: commands in, frames out. Whether it is simulated, and what its
//! plant is, cannot be learnt through this trait.

use crate::engine::{Command, Event, Link, Status};
use crate::signal::Frame;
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

    fn note(&mut self, note: Event) {
        // A note cannot be refused, and is of no use to an engine that has gone.
        let _ = self.send(Command::Event(note));
    }
}
