//! Where one loop's updates and status go: to its subscribers, its recording, the history and its snapshot.

use std::sync::mpsc::{SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::mutex::lock;
use super::recorder::Recorder;
use super::snapshot::history_warning;
use super::traffic::{Direction, Traffic};
use super::{Handle, Recording, Snapshot};
use crate::engine::{Station, Update};
use crate::files::recording::Preface;
use crate::run::{Event, EventKind};
use crate::signal::Sample;
use crate::supervisor::Trip;

struct Consumer {
    updates: SyncSender<Update>,
    /// The time of the first frame that it has missed.
    missed_s: Option<f64>,
}

impl Consumer {
    fn new(updates: SyncSender<Update>) -> Self {
        Self { updates, missed_s: None }
    }

    /// Never waits. `Some(false)` if the update was dropped, and `None` if the consumer has gone.
    fn offer(&mut self, update: &Update) -> Option<bool> {
        let gap =
            self.missed_s.map_or(Ok(()), |time_s| self.updates.try_send(Update::Frame(Sample::gap(time_s).into())));
        match gap.map(|()| self.missed_s = None).and_then(|()| self.updates.try_send(update.clone())) {
            Ok(()) => Some(true),
            Err(TrySendError::Disconnected(_)) => None,
            Err(TrySendError::Full(_)) => {
                if let Update::Frame(frame) = update {
                    self.missed_s.get_or_insert(frame.sample.time_s);
                }
                Some(false)
            }
        }
    }
}

pub struct Outlet {
    loop_index: usize,
    snapshot: Arc<Mutex<Snapshot>>,
    subscribers: Vec<Consumer>,
    recorder: Option<Consumer>,
    recording: Option<Arc<Mutex<Recording>>>,
    /// The history's recorder. Nothing waits for it, and its failure stops nothing.
    archiver: Option<Consumer>,
    archive: Option<Arc<Mutex<Recording>>>,
    writers: Vec<JoinHandle<()>>,
    /// What a recording that is begun later still needs.
    preface: Preface,
    /// It also needs the rounds since the last round 1, on which the next verdict rests.
    rounds: Vec<Update>,
    pub trips: u64,
    dropped: u64,
    /// Kept only for a screen.
    traffic: Option<Arc<Mutex<Traffic>>>,
}

impl Outlet {
    pub fn new(handle: &Handle, updates: Option<SyncSender<Update>>) -> Self {
        Self {
            loop_index: handle.loop_index,
            snapshot: Arc::clone(&handle.snapshot),
            traffic: updates.is_some().then(|| Arc::clone(&handle.traffic)),
            subscribers: updates.into_iter().map(Consumer::new).collect(),
            recorder: None,
            recording: None,
            archiver: None,
            archive: None,
            writers: Vec::new(),
            preface: Preface::default(),
            rounds: Vec::new(),
            trips: 0,
            dropped: 0,
        }
    }

    pub fn subscribe(&mut self, updates: SyncSender<Update>) {
        self.subscribers.push(Consumer::new(updates));
    }

    pub fn keep_history(&mut self, Recorder { updates, state, thread }: Recorder) {
        self.archiver = Some(Consumer::new(updates));
        self.archive = Some(state);
        self.writers.push(thread);
    }

    /// Ends the recording, and begins that of `recorder`.
    pub fn record(&mut self, recorder: Option<Recorder>) {
        self.recorder = None;
        let Some(Recorder { updates, state, thread }) = recorder else { return };
        self.writers.retain(|writer| !writer.is_finished());
        self.writers.push(thread);
        self.recording = Some(state);
        let consumer = self.recorder.insert(Consumer::new(updates));
        for update in self.preface.updates().chain(&self.rounds) {
            consumer.offer(update);
        }
    }

    pub fn note_traffic(&self, time_s: f64, direction: Direction, bytes: &[u8]) {
        if let Some(traffic) = &self.traffic {
            lock(traffic).add(time_s, direction, bytes);
        }
    }

    /// Hands out the loop's updates, and says whether an event was among them. If it `may_wait`, none is dropped
    /// for a slow disk.
    pub fn distribute(&mut self, station: &mut Station, may_wait: bool) -> bool {
        let mut has_event = false;
        for update in station.updates(self.loop_index) {
            self.preface.take(&update);
            if let Update::Event(event) = &update {
                has_event = true;
                tracing::info!(time_s = event.time_s, "{}", event.text);
                self.trips += u64::from(event.kind == EventKind::Trip);
                if let EventKind::Round(record) = &event.kind {
                    self.rounds.retain(|_| record.judged.round.round != 1);
                    self.rounds.push(update.clone());
                }
            }
            self.subscribers.retain_mut(|subscriber| subscriber.offer(&update).is_some());
            if let Some(archiver) = &mut self.archiver {
                archiver.offer(&update);
            }
            let Some(recorder) = &mut self.recorder else { continue };
            match recorder.offer(&update) {
                Some(false) if may_wait => {
                    self.writers.iter().for_each(|writer| writer.thread().unpark());
                    recorder.missed_s = None;
                    let _ = recorder.updates.send(update);
                }
                Some(false) => self.dropped += u64::from(!matches!(update, Update::Channels(_))),
                Some(true) | None => {}
            }
        }
        has_event
    }

    /// Republishes the status, and then lets `finish` add to it. Unless `surely`, a reader who holds it just now is not
    /// waited for.
    pub fn publish(&mut self, station: &mut Station, surely: bool, finish: impl FnOnce(&mut Snapshot)) {
        let recording = self.recording.as_ref().and_then(|state| Some(state.try_lock().ok()?.clone()));
        if let Some(Recording { active: false, error, .. }) = &recording
            && self.recorder.take().is_some()
            && let Some(error) = error
        {
            station.trip(&Trip::Recording(error.clone()));
            station.emit(self.loop_index, Event::new(EventKind::Refusal, format!("The recording ended: {error}.")));
        }
        let archive = self.archive.as_ref().and_then(|state| Some(state.try_lock().ok()?.clone()));
        if let Some(error) = archive.as_ref().and_then(|archive| archive.error.as_ref())
            && self.archiver.take().is_some()
        {
            station.emit(self.loop_index, Event::new(EventKind::Refusal, history_warning(error)));
        }
        let snapshot = if surely { Some(lock(&self.snapshot)) } else { self.snapshot.try_lock().ok() };
        let Some(mut snapshot) = snapshot else { return };
        *snapshot = Snapshot {
            recording: recording.or(snapshot.recording.take()),
            archive: archive.or(snapshot.archive.take()),
            trips: self.trips,
            dropped: self.dropped,
            ..Snapshot::new(station.status(self.loop_index))
        };
        finish(&mut snapshot);
    }

    /// Ends its files, and waits until they are written.
    pub fn close(&mut self) {
        self.recorder = None;
        self.archiver = None;
        for writer in self.writers.drain(..) {
            writer.thread().unpark();
            let _ = writer.join();
        }
    }
}
