//! Work that is too slow for the drawing thread. A job takes copies, and its owner looks for the result.

use std::cell::RefCell;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::thread::JoinHandle;

thread_local! {
    static STARTED: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) };
}

/// Idle at first, and again once its result is taken.
pub struct Job<T>(Option<Receiver<T>>);

impl<T> Default for Job<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Job<T> {
    pub fn start(name: &'static str, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (done, result) = channel();
        match std::thread::Builder::new().name(name.into()).spawn(move || drop(done.send(work()))) {
            Ok(thread) => STARTED.with_borrow_mut(|threads| {
                threads.retain(|thread| !thread.is_finished());
                threads.push(thread);
            }),
            Err(error) => tracing::warn!(%error, name, "a job could not start"),
        }
        Self(Some(result))
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// The result, once there is one.
    pub fn take(&mut self) -> Option<T> {
        let result = self.0.as_ref()?.try_recv();
        self.0.take_if(|_| !matches!(result, Err(TryRecvError::Empty)));
        result.ok()
    }

    pub fn wait(&mut self) -> Option<T> {
        self.0.take()?.recv().ok()
    }
}

/// Waits for every job that this thread started, so that no file is left half written and no gains half restored.
pub fn wait_for_all() {
    STARTED.take().into_iter().for_each(|thread| drop(thread.join()));
}
