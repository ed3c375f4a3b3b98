//! A log behind the screen: all of it in view, under a cursor that plays.

use std::time::Duration;

use super::app::{App, Source};
use super::steps::Steps;
use super::window::Held;
use crate::analysis::diagnosis::Findings;
use crate::analysis::steps;
use crate::control::{AdrcOrder, ControlLaw, Gains, OutputLimits};
use crate::design::staged::{Rig, Rules};
use crate::engine::{Event, EventKind, Model};
use crate::files::logs::Log;
use crate::present::picture::axis::round_up;
use crate::runtime::replay::frames;
use crate::signal::Units;
use crate::signal::store::Store;
use crate::text::duration;

/// A log plays through in about this long, unless real time is quicker.
const PLAY_S: f64 = 60.0;

/// A log, and what else is known of its run.
#[derive(Default)]
pub struct Recorded {
    pub name: String,
    pub log: Log,
    pub notes: Vec<Event>,
    /// Why the trace ends early.
    pub tear: Option<String>,
    /// In place of those that the log and the notes give.
    pub gains: Option<Gains>,
    pub model: Option<Model>,
    pub limits: Option<OutputLimits>,
}

pub struct Replay {
    pub units: Units,
    pub rig: Rig,
    /// Of the observer behind fhat, where that is known.
    pub order: Option<AdrcOrder>,
    pub output_steps: Vec<usize>,
    pub output_before: Option<f64>,
    /// What the log holds, and what was skipped or assumed in reading it.
    pub facts: Vec<(&'static str, String)>,
    pub warnings: Vec<String>,
    pub tear: Option<String>,
    /// Each with the time from which it holds.
    pub gains: Vec<(f64, Gains)>,
    /// When the log resumes after each gap or restart.
    pub breaks_s: Vec<f64>,
    pub findings: Option<Findings>,
}

impl Replay {
    pub fn gains_at(&self, time_s: f64) -> Option<Gains> {
        self.gains
            .get(self.gains.partition_point(|(from_s, _)| *from_s <= time_s).saturating_sub(1))
            .map(|entry| entry.1)
    }
}

impl App {
    pub fn on_log(recorded: Recorded, rules: Rules) -> Self {
        let Recorded { name, mut log, notes, tear, gains, model, limits } = recorded;
        let mut history: Vec<(f64, Gains)> = match gains {
            Some(gains) => vec![(0.0, gains)],
            None => Event::timed(&notes, EventKind::Confirmation),
        };
        if history.is_empty() {
            history = log.timed_gains();
        } else if let Some(Gains::Pid(pid)) = gains {
            log.printed_gains = vec![(0, pid)];
        }
        let observer = gains.and_then(|gains| gains.adrc());
        let order = log.observer_order(&history, !notes.is_empty());
        let frames = frames(&log, observer, model);
        let mut store = Store::new(frames.len());
        frames.into_iter().for_each(|frame| store.push(frame));
        let (samples, data_s) = (store.samples(store.rows(), usize::MAX), store.times_s().unwrap_or(0.0..0.0));
        let length_s = data_s.end - data_s.start;
        let intervals_s = samples.windows(2).take(1000).map(|pair| pair[1].time_s - pair[0].time_s);
        let period_s = crate::analysis::median(intervals_s.filter(|&dt_s| dt_s > 0.0).collect()).unwrap_or(0.0);

        let column = |name: Option<String>| name.unwrap_or_else(|| "none".into());
        let facts = vec![
            ("rows", format!("{} in {}", log.rows, duration(length_s))),
            ("measured", log.columns.measurement),
            ("setpoint", column(log.columns.setpoint)),
            ("output", column(log.columns.output)),
            ("time", column(log.columns.time)),
            ("period", duration(period_s)),
        ];
        let links = notes.iter().rev().filter(|note| note.kind == EventKind::Link);
        let law = links.filter_map(|note| serde_json::from_value(note.data["law"].clone()).ok()).next();
        let rig = Rig {
            law: law.unwrap_or(ControlLaw::USUAL),
            limits: limits.unwrap_or(OutputLimits::NONE),
            period_s,
            is_device: true,
        };
        let breaks_s = log.breaks.iter().filter_map(|&row| Some(log.samples.get(row)?.time_s)).collect();
        let output_steps = steps::output_steps(&samples);
        let replay = Replay {
            units: log.units,
            rig,
            order,
            output_steps,
            output_before: log.output_before,
            facts,
            warnings: log.warnings,
            tear,
            gains: history,
            breaks_s,
            findings: None,
        };
        let mut app = Self::new(&name, Source::Replay(Box::new(replay)), store, rules);
        (app.steps, app.notes) = (Steps::known(steps::find(&samples)), notes.into());
        let first_s = app.steps.mark(0, &app.store).map_or(data_s.start, |step| step.times_s.start);
        app.view.held = Some(Held::whole(&data_s, first_s));
        app.set_pace(round_up(length_s / PLAY_S).clamp(1.0, 1000.0), false);
        app.find_rounds();
        app
    }

    /// Moves a replay's cursor on, and says whether it moved.
    pub(super) fn play(&mut self, elapsed: Duration) -> bool {
        let (None, false, Some(data_s)) = (self.live(), self.paused, self.store.times_s()) else { return false };
        self.seek(self.now_s() + self.speed * elapsed.as_secs_f64());
        self.paused = self.now_s() >= data_s.end;
        true
    }
}
