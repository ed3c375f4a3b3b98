//! A running engine behind the screen: what is heard from it, and the keys that run it.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::app::{App, Source, fresh_path};
use super::dialogs::Ask;
use super::fields::Field;
use super::panes::LoadStep;
use super::words;
use crate::control::Gains;
use crate::design::staged::Rules;
use crate::engine::{Command, EventKind, GainState, Update};
use crate::model::Plant;
use crate::present::picture::axis::round_up;
use crate::runtime::{Handle, Pace, Snapshot};
use crate::signal::Sample;
use crate::signal::store::{LIVE_CAPACITY, Store};
use crate::text::round_to;

/// A response takes about this many of its plant's time scales.
const RESPONSE_SCALES: f64 = 3.0;
/// How long the engine may take to show a command in its status.
const ANSWER_WITHIN: Duration = Duration::from_millis(50);
/// A flood of events must leave time to draw.
const MOST_EVENTS_AT_ONCE: usize = 1 << 15;
const MOST_UPSETS: usize = 8;

/// How the workstation is opened on a session.
pub struct Opening {
    pub name: String,
    pub handle: Handle,
    pub events: Receiver<Update>,
    pub rules: Rules,
    /// The plant, if it is simulated.
    pub plant: Option<Plant>,
    /// Arming needs no question.
    pub consented: bool,
}

pub struct Live {
    pub handle: Handle,
    pub status: Snapshot,
    pub plant: Option<Plant>,
    pub selected: Field,
    /// How far the step key goes next: in closed loop, and by hand.
    pub step_sizes: [Option<f64>; 2],
    /// The gains of the controller that is not running.
    pub spare: Option<Gains>,
    /// The newest changes of a simulated load, oldest first.
    pub load_steps: Vec<LoadStep>,
    events: Receiver<Update>,
    consented: bool,
    sent: Option<Instant>,
}

/// The speed at which a plant's response takes a few seconds to watch.
pub fn starting_pace(plant: &Plant) -> Pace {
    const WATCH_S: f64 = 10.0;
    let speed = round_up(RESPONSE_SCALES * plant.transfer().time_scale_s() / WATCH_S);
    Pace { speed: speed.clamp(0.1, 1000.0), paused: false }
}

impl Live {
    /// Sends a command and shows it at once, so that the next key builds on it.
    pub fn send(&mut self, command: Command) {
        let status = &mut self.status.engine;
        match command {
            Command::Setpoint(setpoint) => status.setpoint = Some(setpoint),
            Command::Gains(gains, _) => (status.gains, status.gain_state) = (Some(gains), GainState::Pending),
            Command::Manual(Some(output)) if status.manual.is_some() => status.manual = Some(output),
            _ => {}
        }
        self.sent = Some(Instant::now());
        self.handle.send(command);
    }

    pub fn is_recording(&self) -> bool {
        self.status.recording.as_ref().is_some_and(|recording| recording.active)
    }
}

impl App {
    pub fn on_session(opening: Opening) -> Self {
        let Opening { name, handle, events, rules, plant, consented } = opening;
        let status = handle.status();
        let usual_span_s = plant
            .as_ref()
            .map(|plant| (RESPONSE_SCALES * plant.transfer().time_scale_s()).max(150.0 * plant.period_s()));
        let speed = status.pace.map_or(1.0, |pace| pace.speed);
        let (selected, step_sizes) = (Field::Setpoint, [None; 2]);
        let live = Live {
            handle,
            status,
            plant,
            selected,
            step_sizes,
            spare: None,
            load_steps: Vec::new(),
            events,
            consented,
            sent: None,
        };
        let mut app = Self::new(&name, Source::Live(Box::new(live)), Store::new(LIVE_CAPACITY), rules);
        (app.speed, app.view.usual_span_s) = (speed, usual_span_s);
        app
    }

    pub(super) fn live_mut(&mut self) -> Option<&mut Live> {
        match &mut self.source {
            Source::Live(live) => Some(live),
            Source::Replay(_) => None,
        }
    }

    pub(super) fn send(&mut self, command: Command) {
        if let Some(live) = self.live_mut() {
            live.send(command);
        }
    }

    /// Takes the engine's events and status, and says whether there is news.
    pub(super) fn listen(&mut self) -> bool {
        let Some(live) = self.live_mut() else { return false };
        let events: Vec<Update> = live.events.try_iter().take(MOST_EVENTS_AT_ONCE).collect();
        let mut has_news = !events.is_empty() | live.sent.take_if(|sent| sent.elapsed() > ANSWER_WITHIN).is_some();
        let status = live.handle.status();
        if live.sent.is_none() || status.state != live.status.state {
            let gist = |status: &Snapshot| (status.state.clone(), status.stop, status.load, status.recording.clone());
            has_news |= gist(&status) != gist(&live.status);
            live.status = status;
        }
        // A device that we stopped, or that booted stopped, may still report a setpoint. That is no step to judge.
        let (is_armed, was_stopped) = (live.status.is_armed(), live.status.stop.is_some());
        let idle_output = live.status.capabilities.manual.then_some(live.status.limits.safe);
        for event in events {
            match event {
                Update::Frame(frame) => {
                    let is_stopped = !is_armed && (was_stopped || Some(frame.sample.output) == idle_output);
                    let (row, setpoint) =
                        (self.store.rows().end, if is_stopped { f64::NAN } else { frame.sample.setpoint });
                    self.store.push(frame);
                    // A gap in the data is part of the step, and counts against it.
                    if self.store.rows().end > row && frame.sample.measurement.is_finite() {
                        self.steps.push(row, &Sample { setpoint, ..frame.sample });
                        if self.steps.all.last().is_some_and(|step| step.range.start == row) {
                            self.view.usual_span_s = self.view.next_span_s.or(self.view.usual_span_s);
                        }
                    }
                }
                // How the simulator's own link came up is of no interest.
                Update::Event(note) if note.kind == EventKind::Link && self.context().simulated => {}
                Update::Event(note) => self.note(*note),
            }
        }
        has_news
    }

    /// The key thread has stopped the output already. This outlasts any key that was still waiting then.
    pub(super) fn stop(&mut self) {
        self.guide.task = None;
        match self.live() {
            Some(live) => live.handle.stop(),
            None => self.paused = true,
        }
    }

    pub(super) fn arm(&mut self) {
        let Some(live) = self.live() else { return };
        if let Some(obstacle) = &live.status.obstacle {
            self.warn(&format!("it cannot be armed: {obstacle}"));
        } else if live.consented || live.plant.is_some() {
            self.send(Command::Arm);
        } else {
            let shown = live.status.trip_limits;
            self.dialog = Some(Box::new(Ask {
                title: format!("Arm {}?", words::tail(&self.name, 50)),
                points: live.status.consent(),
                verb: "arm",
                on_yes: Some(Box::new(move |app| {
                    [Command::Pin(shown), Command::Arm].into_iter().for_each(|command| app.send(command))
                })),
            }));
        }
    }

    pub(super) fn toggle_manual(&mut self) {
        let Some(live) = self.live_mut() else { return };
        if live.status.manual.is_some() {
            live.selected = Field::Setpoint;
            live.send(Command::Auto);
        } else {
            live.selected = if live.status.capabilities.manual { Field::Output } else { live.selected };
            live.send(Command::Manual(None));
        }
    }

    /// A load that takes away a fifth of the output's range, or less where the loop could not make that up.
    pub(super) fn toggle_load(&mut self) {
        let Some(live) = self.live() else { return };
        let (limits, output) = (live.status.limits.output, live.status.last.map_or(0.0, |last| last.sample.output));
        let size = match limits.span().is_finite() {
            true => (0.2 * limits.span()).min(0.5 * (limits.max - output)).max(0.02 * limits.span()),
            false if output.is_normal() => 0.3 * output.abs(),
            false => 1.0,
        };
        let load = if live.status.load == 0.0 { -round_to(size, 1) } else { 0.0 };
        live.handle.set_load(load);
        let (size, status) = (load - live.status.load, &live.status);
        let load_step = status.last.zip(status.setpoint.zip(status.gains));
        let load_step =
            load_step.map(|(last, (setpoint, gains))| LoadStep { time_s: last.sample.time_s, size, setpoint, gains });
        if let Some(Live { load_steps, .. }) = self.live_mut() {
            load_steps.drain(..load_steps.len().saturating_sub(MOST_UPSETS));
            load_steps.extend(load_step);
        }
        self.reviews.disturbed_row = self.store.rows().end;
        self.say(&match load {
            0.0 => "The load is off.".into(),
            _ => format!(
                "A load of {} now adds to the output. Press l to remove it.",
                words::quantity(load, &self.units().output)
            ),
        });
    }

    pub(super) fn set_pace(&mut self, speed: f64, paused: bool) {
        (self.speed, self.paused) = (round_to(speed, 1), paused);
        match self.live() {
            Some(live) => live.handle.set_pace(Pace { speed: self.speed, paused }),
            None if !paused && self.store.times_s().is_some_and(|data_s| self.now_s() >= data_s.end) => {
                self.seek(f64::MIN)
            }
            None => {}
        }
    }

    pub(super) fn toggle_recording(&mut self) {
        let Some(live) = self.live() else { return };
        if let Some(recording) = live.status.recording.as_ref().filter(|recording| recording.active) {
            live.handle.end_recording();
            return self.say(&format!("Recorded {}", recording.path.display()));
        }
        let path = fresh_path("csv");
        match live.handle.record(&path) {
            Ok(()) => self.say(&format!("Recording to {}. Press r to end it.", path.display())),
            Err(error) => self.warn(&error.to_string()),
        }
    }
}
