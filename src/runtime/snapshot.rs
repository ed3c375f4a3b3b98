//! The state of a session's loop, as other threads see it.

use std::time::Instant;

use super::Recording;
use crate::engine::Status;

/// How a simulation's time runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// Plant seconds to a second.
    pub speed: f64,
    pub paused: bool,
}

/// The engine's status, and what the runtime adds to it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub engine: Status,
    /// The present recording, or the last.
    pub recording: Option<Recording>,
    /// The recording in the history. It has no rows until the device is driven.
    pub archive: Option<Recording>,
    pub trips: u64,
    /// Frames that the recording missed because the disk fell behind a driven loop.
    pub dropped: u64,
    /// Of a simulation: its pace, and the load on its plant.
    pub pace: Option<Pace>,
    pub load: f64,
    /// The rate that a search has changed the port to.
    pub found_baud: Option<u32>,
    pub(super) taken: Instant,
}

impl Snapshot {
    pub(super) fn new(engine: Status) -> Self {
        Self {
            engine,
            recording: None,
            archive: None,
            trips: 0,
            dropped: 0,
            pace: None,
            load: 0.0,
            found_baud: None,
            taken: Instant::now(),
        }
    }

    /// With the time since it was taken added to its sample's age.
    pub(super) fn aged(mut self) -> Self {
        if self.pace.is_none() {
            self.engine.age_s = self.age_s.map(|age_s| age_s + self.taken.elapsed().as_secs_f64());
        }
        self
    }

    pub fn history_warning(&self) -> Option<String> {
        self.archive.as_ref()?.error.as_deref().map(history_warning)
    }
}

pub(super) fn history_warning(error: &str) -> String {
    format!("This run is not being kept in the history: {error}.")
}

impl std::ops::Deref for Snapshot {
    type Target = Status;

    fn deref(&self) -> &Status {
        &self.engine
    }
}
