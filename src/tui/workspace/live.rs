//! A running engine behind the screen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::console::Console;
use crate::analysis::loads::LoadResponse;
use crate::control::Gains;
use crate::design::staged::{RoundRecord, Verdict};
use crate::device::Framing;
use crate::engine::{Command, GainState, Link, Update};
use crate::experiment::{Halt, RoundPlan};
use crate::files::history::{DeviceKey, Remembered};
use crate::model::Plant;
use crate::runtime::{Handle, LiveBench, Snapshot, USUAL_WAIT_S};
use crate::tui::job::Job;

/// How long the engine may take to show a command in its status.
const ANSWER_WITHIN: Duration = Duration::from_millis(50);
/// A flood of updates must leave time to draw.
const MAX_UPDATES_AT_ONCE: usize = 1 << 15;

pub struct Live {
    pub handle: Handle,
    pub status: Snapshot,
    /// The plant, if it is simulated.
    pub plant: Option<Plant>,
    /// Arming needs no question.
    pub consented: bool,
    /// How far the step key goes next: in closed loop, and by hand.
    pub step_sizes: [Option<f64>; 2],
    /// The gains of the controller that is not running.
    pub spare: Option<Gains>,
    /// Those gains, while they are designed on the model.
    pub designing: Job<Option<Gains>>,
    /// The newest changes of the load, oldest first.
    pub load_steps: Vec<LoadStep>,
    /// The size and the duration that were last asked for.
    pub asked_load: Option<(f64, Option<f64>)>,
    pub round: Option<RunningRound>,
    /// Known once a device has made sense.
    pub key: Option<DeviceKey>,
    /// On offer until it is loaded, or a tuning replaces it.
    pub remembered: Option<Remembered>,
    pub console: Console,
    /// A saved profile that is for this device, and is not in use. `None` until one has been looked for.
    pub offered_profile: Option<Option<String>>,
    updates: Receiver<Update>,
    sent: Option<Instant>,
}

/// A change of the load.
#[derive(Clone)]
pub struct LoadStep {
    pub time_s: f64,
    pub size: f64,
    /// Set if it ends by itself.
    pub for_s: Option<f64>,
    pub gains: Option<Gains>,
    /// As it was last measured.
    pub answer: Option<LoadResponse>,
}

/// A round that the sequencer is running. Dropping it ends the round, and leaves the loop as it is.
pub struct RunningRound {
    pub plan: RoundPlan,
    pub job: Job<Result<(RoundRecord, Verdict), Halt>>,
    cancel: Arc<AtomicBool>,
}

impl Drop for RunningRound {
    fn drop(&mut self) {
        self.cancel.store(true, Ordering::SeqCst);
    }
}

impl Live {
    pub fn new(handle: Handle, updates: Receiver<Update>, plant: Option<Plant>, consented: bool) -> Self {
        Self {
            status: handle.status(),
            handle,
            plant,
            consented,
            step_sizes: [None; 2],
            spare: None,
            designing: Job::default(),
            load_steps: Vec::new(),
            asked_load: None,
            round: None,
            key: None,
            remembered: None,
            console: Console::default(),
            offered_profile: None,
            updates,
            sent: None,
        }
    }

    /// Sends a command and shows it at once, so that the next key builds on it. A change to the loop ends a round.
    pub fn send(&mut self, command: Command) {
        let status = &mut self.status.engine;
        match command {
            Command::Setpoint(setpoint) => (status.setpoint, status.program) = (Some(setpoint), None),
            Command::Gains(gains, _) => (status.gains, status.gain_state) = (Some(gains), GainState::Pending),
            Command::Settings(ref settings) => status.gains = settings.gains.or(status.gains),
            Command::Manual(Some(output)) if status.manual.is_some() => status.manual = Some(output),
            _ => {}
        }
        self.round.take_if(|_| !matches!(command, Command::Model(_) | Command::Event(_)));
        self.sent = Some(Instant::now());
        self.handle.send(command);
    }

    /// Takes the engine's updates and status, and says whether the status is news.
    pub fn listen(&mut self) -> (Vec<Update>, bool) {
        let updates = self.updates.try_iter().take(MAX_UPDATES_AT_ONCE).collect();
        let mut is_news = self.sent.take_if(|sent| sent.elapsed() > ANSWER_WITHIN).is_some();
        let traffic = self.handle.take_traffic();
        self.console.take(&traffic, self.status.framing == Framing::Raw);
        is_news |= traffic.chunks().next().is_some();
        let status = self.handle.status();
        if self.sent.is_none() || status.state != self.status.state {
            let gist = |status: &Snapshot| (status.state.clone(), status.stop, status.load, status.recording.clone());
            is_news |= gist(&status) != gist(&self.status);
            self.status = status;
        }
        (updates, is_news)
    }

    /// Waits for the engine's word on the last command, so that a question shows the limits that go with it.
    pub fn catch_up(&mut self) {
        self.sent.take().into_iter().for_each(|sent| std::thread::sleep(ANSWER_WITHIN.saturating_sub(sent.elapsed())));
        self.status = self.handle.status();
    }

    /// The session as a bench for a job. It is made on this thread, so that a stop which follows the key cannot come
    /// before it.
    pub fn bench(&mut self) -> Result<LiveBench, Halt> {
        if let Some(mut round) = self.round.take() {
            round.cancel.store(true, Ordering::SeqCst);
            round.job.wait();
        }
        if self.handle.status().link != Link::Ready {
            return Err(Halt::Refused("the device is not answering; check the cable".into()));
        }
        LiveBench::new(self.handle.clone(), USUAL_WAIT_S, |_| {})
    }

    pub fn start_round(
        &mut self,
        plan: RoundPlan,
        run: impl FnOnce(&mut LiveBench) -> Result<(RoundRecord, Verdict), Halt> + Send + 'static,
    ) -> Result<(), Halt> {
        let mut bench = self.bench()?;
        let cancel = bench.cancel_flag();
        self.round = Some(RunningRound { plan, cancel, job: Job::start("round", move || run(&mut bench)) });
        Ok(())
    }

    pub fn is_recording(&self) -> bool {
        self.status.recording.as_ref().is_some_and(|recording| recording.active)
    }
}
