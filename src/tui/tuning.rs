//! One-key tuning: starting the tuner, keeping up with it, and what may be done with its result.

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::app::App;
use super::dialogs::{Ask, TunePlan};
use super::words;
use crate::control::{Gains, OutputLimits};
use crate::engine::{Command, Link};
use crate::experiment::{self, Activity, Bench, Experiment, Halt, TuneRequest, TuneResult, TuneStatus};
use crate::files::memory::{self, Key, Renewal};
use crate::present::picture::{Figure, Ink, Panel, Plot, Scene, Series};
use crate::runtime::LiveBench;

/// A simulated tuning is paced to take about this long, and its last stretch no less than this.
const SHOW_S: f64 = 11.0;
const LAST_STRETCH_S: f64 = 2.0;
/// Until the tuner can say, it is taken to need this many of the plant's time scales, or of its periods.
const USUAL_SCALES: f64 = 8.0;
const USUAL_PERIODS: f64 = 600.0;

/// A tuning that is on the screen.
pub struct Tuning {
    /// In the plant's time.
    pub start_s: f64,
    /// How long it has been watched, not counting pauses.
    pub watched: Duration,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
    /// The verdict's first line in view. Drawing keeps it within the text.
    pub scroll: Cell<usize>,
    activity: Arc<Mutex<Activity>>,
    speed_before: f64,
    was_manual: bool,
}

pub struct Outcome {
    pub tuned: TuneResult,
    pub figure: Figure,
    /// What the memory had to say.
    pub remarks: Vec<String>,
}

/// What the tuner's thread hands back.
pub struct Findings {
    tuned: TuneResult,
    renewal: Renewal,
}

impl Tuning {
    pub fn activity(&self) -> Activity {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Findings {
    /// Tunes. It is given a bench and nothing else, so a simulated plant stays unknown to it.
    /// A device's result is remembered under `key`.
    pub fn gather(
        bench: &mut dyn Bench,
        request: &TuneRequest,
        key: Option<Key>,
        watcher: &mut dyn FnMut(&Activity),
    ) -> Self {
        let mut experiment_ = Experiment::new(bench, None, watcher);
        let tuned = experiment::tune(&mut experiment_, request);
        let renewal = key.map(|key| memory::renew(&key, &tuned, &experiment_.samples)).unwrap_or_default();
        Self { renewal, tuned }
    }
}

impl App {
    pub(super) fn is_tuning(&self) -> bool {
        self.tuning.as_ref().is_some_and(|tuning| tuning.outcome.is_none())
    }

    pub(super) fn outcome(&self) -> Option<&Outcome> {
        self.tuning.as_ref()?.outcome.as_ref()
    }

    /// The gains of the result on the screen, if they were proved.
    pub(super) fn verified_gains(&self) -> Option<Gains> {
        self.outcome().filter(|outcome| outcome.tuned.status == TuneStatus::Done)?.tuned.gains
    }

    pub(super) fn plan_tuning(&mut self) {
        let Some(status) = self.status() else { return };
        // The test is in open loop where it can be, so that missing gains do not stand in its way.
        let can_open =
            status.capabilities.manual && status.link == Link::Ready && status.capabilities.obstacle.is_none();
        match status.obstacle.clone().filter(|_| !can_open) {
            Some(obstacle) => self.warn(&format!("it cannot be tuned: {obstacle}")),
            None => self.dialog = Some(Box::new(TunePlan::new(status, self.spec))),
        }
    }

    pub(super) fn start_tuning(&mut self, request: TuneRequest) -> Result<(), Halt> {
        let Some(live) = self.live() else { return Ok(()) };
        if live.handle.status().link != Link::Ready {
            return Err(Halt::Refused("the device is not answering; check the cable".into()));
        }
        // Made on this thread, so that a stop which follows the key cannot come before it.
        let mut bench = LiveBench::new(live.handle.clone(), crate::runtime::USUAL_WAIT_S, |_| {})?;
        request.setpoint.map_or(Ok(()), |setpoint| bench.send(Command::Setpoint(setpoint)))?;
        let (activity, key) = (self.begin_watching(), self.recall.key.clone());
        self.spec = request.spec;
        self.jobs.start("tune", move || {
            let mut watcher = |now: &Activity| activity.lock().unwrap_or_else(PoisonError::into_inner).clone_from(now);
            let findings = Findings::gather(&mut bench, &request, key, &mut watcher);
            move |app: &mut App| app.take_findings(findings)
        });
        Ok(())
    }

    /// Opens the page, and gives the place where the tuner reports its headway.
    pub(super) fn begin_watching(&mut self) -> Arc<Mutex<Activity>> {
        (self.view.held, self.view.marks_s, self.study, self.draft) = (None, Vec::new(), None, None);
        let activity = Arc::<Mutex<Activity>>::default();
        self.tuning = Some(Tuning {
            start_s: self.now_s(),
            watched: Duration::ZERO,
            outcome: None,
            scroll: Cell::new(0),
            activity: Arc::clone(&activity),
            speed_before: self.speed,
            was_manual: self.status().is_some_and(|status| status.manual.is_some()),
        });
        if self.paused {
            self.set_pace(self.speed, false);
        }
        activity
    }

    /// Paces a simulation so that the tuning is short but can be followed. Says whether one is running.
    pub(super) fn keep_tuning(&mut self, elapsed: Duration) -> bool {
        let Some(tuning) = self.tuning.as_mut().filter(|tuning| tuning.outcome.is_none()) else { return false };
        tuning.watched += if self.paused { Duration::ZERO } else { elapsed };
        let (activity, watched_s) = (tuning.activity(), tuning.watched.as_secs_f64());
        if let Some(plant) = self.live().and_then(|live| live.plant.as_ref()) {
            let usual_s = (USUAL_SCALES * plant.transfer().time_scale_s()).max(USUAL_PERIODS * plant.period_s());
            let left_s = activity.left_s.unwrap_or(usual_s).max(0.2 * activity.elapsed_s);
            let speed = left_s / (SHOW_S - watched_s).max(LAST_STRETCH_S);
            if !(0.75..1.33).contains(&(speed / self.speed)) {
                self.set_pace(speed, self.paused);
            }
        }
        true
    }

    /// The whole experiment so far, in a window that leaves room for what is to come.
    pub(super) fn tuning_figure(&self, tuning: &Tuning, is_over: bool, columns: usize) -> Figure {
        let least_s = 100.0 * self.rig().period_s.max(1e-6);
        let lasted_s = (self.now_s() - tuning.start_s).max(least_s / 100.0);
        let widenings = (lasted_s / least_s).log(1.5).ceil().max(0.0);
        let span_s = if is_over { lasted_s } else { least_s * 1.5f64.powf(widenings) };
        let (window_s, scene) = (tuning.start_s..tuning.start_s + span_s, self.scene());
        let scene = Scene {
            window_s: window_s.clone(),
            step: None,
            ghost: None,
            limits: OutputLimits::NONE,
            levels: Vec::new(),
            reading: scene.reading.filter(|_| !is_over),
            ..scene
        };
        let mut panels = scene.panels(&[Plot::Response, Plot::Output], columns);
        for panel in &mut panels {
            // The load's estimate jumps with each new model, which says nothing of the plant.
            panel.series.retain(|series| series.ink != Ink::Load);
            *panel = Panel::new(&panel.title, &panel.unit, std::mem::take(&mut panel.series), &[]);
        }
        Figure { title: String::new(), window_s, panels }
    }

    pub(super) fn take_findings(&mut self, Findings { tuned, renewal }: Findings) {
        self.listen();
        let Some(mut tuning) = self.tuning.take() else { return };
        let mut figure = self.tuning_figure(&tuning, true, Figure::COLUMNS);
        let prediction = &tuned.prediction;
        if let Some(response) = figure.panels.first_mut().filter(|_| !prediction.is_empty()) {
            let thinned = prediction.iter().step_by(prediction.len().div_ceil(Figure::COLUMNS));
            let points = thinned.map(|sample| (sample.time_s, sample.measurement)).collect();
            let line = Series { name: "predicted".into(), ink: Ink::Load, points, reading: None };
            response.series.insert(0, line);
        }
        if !tuning.was_manual && self.live().is_some_and(|live| live.handle.status().manual.is_some()) {
            self.send(Command::Auto);
        }
        if self.context().simulated {
            self.set_pace(tuning.speed_before, self.paused);
        }
        if let Some(plant) = &tuned.plant {
            (self.model, self.model_source) = (Some(plant.clone()), Some("tuned"));
        }
        self.recall.entry.take_if(|_| tuned.status == TuneStatus::Done);
        let remarks = renewal.change.into_iter().chain(renewal.warning).collect();
        tuning.outcome = Some(Outcome { tuned, figure, remarks });
        (self.tuning, self.message) = (Some(tuning), None);
    }

    pub(super) fn save_tuning(&mut self, extension: &str) {
        let Some(Outcome { tuned, figure, .. }) = self.outcome() else { return };
        let source = if self.context().simulated { " (simulated)" } else { "" };
        let result = self.verified_gains().map_or(tuned.headline(), |gains| format!("tuned: {gains}"));
        self.save_figure(Figure { title: format!("{}{source}   {result}", self.name), ..figure.clone() }, extension);
    }

    pub(super) fn ask_to_release(&mut self) {
        let Some(status) = self.status() else { return };
        let mut points: Vec<String> = status.consent().into_iter().take(1).collect();
        points.extend([
            "loopbench then stops watching: NO TRIP LIMIT applies, and nothing stops it on a fault.".to_owned(),
            "Quitting leaves it running. Until then, Space stops it.".to_owned(),
        ]);
        self.dialog = Some(Box::new(Ask {
            title: format!("Leave {} running?", words::tail(&self.name, 40)),
            points,
            verb: "leave it running",
            on_yes: Some(Box::new(Self::release)),
        }));
    }

    /// Arms if need be, and lets go once the device has taken everything. A stop meanwhile ends it.
    fn release(&mut self) {
        let Some(live) = self.live().filter(|live| live.handle.status().link == Link::Ready) else {
            return self.warn("the device is not answering; check the cable");
        };
        let bench = LiveBench::new(live.handle.clone(), crate::runtime::USUAL_WAIT_S, |_| {});
        self.jobs.start("release", move || {
            let outcome = bench.and_then(|mut bench| {
                bench.send(Command::Arm)?;
                while !bench.status().is_in_sync {
                    bench.next()?;
                }
                bench.send(Command::Release)
            });
            move |app: &mut App| {
                if let Err(halt) = outcome {
                    app.warn(&format!("it was not left running: {halt}"));
                }
            }
        });
    }
}
