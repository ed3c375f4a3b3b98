//! Threads, clocks and ports: the engine on a thread of its own, and the ways to reach it.

pub mod access;
pub mod advisor;
mod bench;
mod brake;
mod guard;
mod hub;
mod live;
mod paced;
pub mod ports;
pub mod probe;
mod recorder;
mod serve;

#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

pub use bench::{LiveBench, USUAL_WAIT_S};
pub use guard::{guard, interrupted, stop_on_panic};
pub use ports::PortSettings;
pub use serve::serve;

use crate::control::ParameterError;
use crate::engine::{Command, Config, Engine, MAX_STOP_TRIES, Simulation, Status, Update};
use crate::files::recording::{Keep, Writer, new_header};
use crate::files::{self, FileError};
use crate::supervisor::Trip;
use brake::Brake;
use hub::Hub;
use recorder::Recorder;

/// Events that may wait for one consumer.
const QUEUE_EVENTS: usize = 1 << 14;
/// How long closing waits for an engine that does not answer.
const CLOSE_PATIENCE: Duration = Duration::from_secs(6);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Port(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Parameter(#[from] ParameterError),
    #[error("cannot start a thread: {0}")]
    Thread(#[from] std::io::Error),
}

/// How a simulation's time runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// Plant seconds to a second.
    pub speed: f64,
    pub paused: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    pub path: PathBuf,
    pub rows: u64,
    pub active: bool,
    pub error: Option<String>,
}

/// The engine's status, and what the runtime adds to it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub engine: Status,
    /// The present recording, or the last.
    pub recording: Option<Recording>,
    /// Frames that the recording missed because the disk fell behind a driven loop.
    pub dropped: u64,
    /// Of a simulation: its pace, and the load on its plant.
    pub pace: Option<Pace>,
    pub load: f64,
    taken: Instant,
}

impl std::ops::Deref for Snapshot {
    type Target = Status;

    fn deref(&self) -> &Status {
        &self.engine
    }
}

enum Request {
    /// With the count of stops that its sender knew of, so that no arming outlives a later stop.
    Command(Command, u64, Option<SyncSender<Result<(), String>>>),
    Subscribe(SyncSender<Update>),
    Record(Option<Recorder>),
    Pace(Pace),
    Load(f64),
    /// An experiment is on, and a simulation takes a step only when it gives a `Credit`.
    Lockstep(bool),
    Credit,
    Close,
}

/// A poisoned lock still holds a whole value here, and a stop must get through regardless.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reaches a session from any thread. Nothing here waits for the engine.
#[derive(Clone)]
pub struct Handle {
    controls: UnboundedSender<Request>,
    snapshot: Arc<Mutex<Snapshot>>,
    brake: Arc<Brake>,
}

impl Handle {
    fn control(&self, control: Request) {
        // An engine that has gone has stopped the output, and its status says so.
        let _ = self.controls.send(control);
    }

    /// A refusal comes back as a note.
    pub fn send(&self, command: Command) {
        self.control(Request::Command(command, self.brake.pulls(), None));
    }

    /// Sends the safe output from this very thread, then tells the engine. It also ends any experiment.
    pub fn stop(&self) {
        self.brake.pull(None);
    }

    pub fn status(&self) -> Snapshot {
        let mut snapshot = lock(&self.snapshot).clone();
        if snapshot.pace.is_none() {
            snapshot.engine.age_s = snapshot.age_s.map(|age_s| age_s + snapshot.taken.elapsed().as_secs_f64());
        }
        snapshot
    }

    /// Every event from now on. A reader that falls behind misses frames, and gets a gap in their place.
    pub fn subscribe(&self) -> Receiver<Update> {
        let (sender, receiver) = sync_channel(QUEUE_EVENTS);
        self.control(Request::Subscribe(sender));
        receiver
    }

    pub fn record(&self, path: &Path) -> Result<(), StartError> {
        let writer = Writer::create(path, &new_header(), Keep::IfAnySample)?;
        self.control(Request::Record(Some(Recorder::start(writer, None)?)));
        Ok(())
    }

    pub fn end_recording(&self) {
        self.control(Request::Record(None));
    }

    pub fn set_pace(&self, pace: Pace) {
        self.control(Request::Pace(pace));
    }

    /// Puts a load, in output units, on a simulated plant.
    pub fn set_load(&self, load: f64) {
        self.control(Request::Load(load));
    }
}

/// A running engine. Dropping it stops the output.
pub struct Session {
    handle: Handle,
    thread: Option<JoinHandle<()>>,
}

/// What a session does from its very first sample.
#[derive(Debug, Default)]
pub struct Outputs {
    pub recording: Option<PathBuf>,
    pub keep: Keep,
    /// The recording ends this long after the first sample.
    pub duration_s: Option<f64>,
    pub events: Option<SyncSender<Update>>,
}

impl Outputs {
    /// Also gives every event to the receiver.
    pub fn subscribed(self) -> (Self, Receiver<Update>) {
        let (sender, receiver) = sync_channel(QUEUE_EVENTS);
        (Self { events: Some(sender), ..self }, receiver)
    }
}

impl Session {
    pub fn open(settings: PortSettings, config: Config, outputs: Outputs) -> Result<Self, StartError> {
        // Opening resets many boards, so what can fail without it fails first.
        outputs.recording.as_deref().map_or(Ok(()), files::check_free)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let port = runtime.block_on(async { ports::open(&settings) }).map_err(StartError::Port)?;
        let engine = Engine::new(config);
        Self::start(engine.status(), None, outputs, move |hub| runtime.block_on(live::run(engine, port, settings, hub)))
    }

    /// A disarmed simulation that is ready to be armed.
    pub fn pace(mut simulation: Simulation, pace: Pace, outputs: Outputs) -> Result<Self, StartError> {
        const MOST_STEPS_TO_MEET: usize = 1000;
        for _ in 0..MOST_STEPS_TO_MEET {
            if simulation.engine.status().link == crate::engine::Link::Waiting {
                simulation.step();
            }
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        Self::start(simulation.engine.status(), Some(pace), outputs, move |hub| {
            runtime.block_on(paced::run(simulation, pace, hub))
        })
    }

    fn start(
        engine: Status,
        pace: Option<Pace>,
        outputs: Outputs,
        run: impl FnOnce(Hub) + Send + 'static,
    ) -> Result<Self, StartError> {
        let (controls, inbox) = unbounded_channel();
        let snapshot = Snapshot { engine, recording: None, dropped: 0, pace, load: 0.0, taken: Instant::now() };
        let handle = Handle { controls, snapshot: Arc::new(Mutex::new(snapshot)), brake: Arc::new(Brake::new()) };
        let writer = outputs.recording.map(|path| Writer::create(&path, &new_header(), outputs.keep)).transpose()?;
        let recorder = writer.map(|writer| Recorder::start(writer, outputs.duration_s)).transpose()?;
        guard::watch(&handle.brake)?;
        let hub = Hub::new(inbox, &handle, recorder, outputs.events);
        Ok(Self { handle, thread: Some(std::thread::Builder::new().name("engine".into()).spawn(|| run(hub))?) })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Stops the output unless it was released, waits for the device's word and closes the recording.
    pub fn close(mut self) -> Snapshot {
        self.finish();
        self.handle.status()
    }

    fn finish(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        if std::thread::panicking() {
            self.handle.brake.pull(Some(Trip::Internal("a panic")));
        }
        self.handle.control(Request::Close);
        let began = Instant::now();
        // A slow device may read its commands only once a sample.
        let tries_s = f64::from(MAX_STOP_TRIES) * self.handle.status().period_s.unwrap_or(0.0);
        while !thread.is_finished() && began.elapsed().as_secs_f64() < CLOSE_PATIENCE.as_secs_f64() + tries_s {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.handle.brake.answer_for_a_dead_engine(&mut lock(&self.handle.snapshot).engine);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.finish();
    }
}
