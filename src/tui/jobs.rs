//! Work that is too slow for the drawing thread. A job takes copies, and returns a change to make.

use std::sync::mpsc::{Receiver, TryRecvError, channel};

use super::app::{App, Change};

#[derive(Default)]
pub struct Jobs {
    running: Vec<(&'static str, Receiver<Change>)>,
}

impl Jobs {
    pub fn start<F>(&mut self, name: &'static str, work: impl FnOnce() -> F + Send + 'static)
    where
        F: FnOnce(&mut App) + Send + 'static,
    {
        let (done, result) = channel::<Change>();
        match std::thread::Builder::new().name(name.into()).spawn(move || done.send(Box::new(work())).is_ok()) {
            Ok(_) => self.running.push((name, result)),
            Err(error) => tracing::warn!(%error, name, "a job could not start"),
        }
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.running.iter().any(|job| job.0 == name)
    }

    /// The changes of the jobs that have ended since the last call.
    pub fn finished(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        self.running
            .retain(|(_, result)| result.try_recv().map(|change| changes.push(change)) == Err(TryRecvError::Empty));
        changes
    }

    /// Waits for every job, so that no file is left half written.
    pub fn wait(&mut self) -> Vec<Change> {
        self.running.drain(..).filter_map(|(_, result)| result.recv().ok()).collect()
    }
}
