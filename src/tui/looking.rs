//! Looking at the history: the window, the cursor, and what the charts hold.

use std::ops::Range;

use super::app::{App, Source, fresh_path};
use super::window::{self, Held};
use crate::control::OutputLimits;
use crate::present::picture::{Figure, Plot, Scene, StepMark};
use crate::signal::store::Channel;

/// The narrowest window, and that of a device whose pace is unknown, in sample periods.
const LEAST_PERIODS: f64 = 8.0;
const USUAL_PERIODS: f64 = 250.0;
/// The share of a step left free beyond the setpoint, so that a small overshoot does not rescale the chart.
const HEADROOM: f64 = 0.08;

#[derive(Default)]
pub struct View {
    /// Set while frozen, and always in a replay.
    pub held: Option<Held>,
    /// The width that the user chose for a moving window; infinite for the whole run.
    pub span_s: Option<f64>,
    /// The width that a step starts with, and the one that the last round suggests for the next step.
    pub usual_span_s: Option<f64>,
    pub next_span_s: Option<f64>,
    /// Up to two times that bound the stretch to fit.
    pub marks_s: Vec<f64>,
    /// The note that the cursor last jumped to.
    pub event: Option<usize>,
    pub hides_ghost: bool,
    /// Counts presses of the key that turns the lower plots.
    pub first_plot: usize,
}

impl App {
    fn data_s(&self) -> Range<f64> {
        self.store.times_s().unwrap_or(0.0..0.0)
    }

    fn period_s(&self) -> f64 {
        Some(self.rig().period_s).filter(|period_s| *period_s > 0.0).unwrap_or(0.05)
    }

    /// The cursor's time, or else the newest sample's.
    pub(super) fn now_s(&self) -> f64 {
        self.view.held.as_ref().map_or(self.data_s().end, |held| held.cursor_s)
    }

    /// The step at the cursor, or else the newest.
    pub(super) fn step_index(&self) -> Option<usize> {
        self.steps.at(self.store.row_at(self.now_s()))
    }

    fn step_mark(&self) -> Option<StepMark> {
        self.steps.mark(self.step_index()?, &self.store)
    }

    pub(super) fn window_s(&self) -> Range<f64> {
        let data_s = self.data_s();
        let usual_s = self.view.usual_span_s.unwrap_or(USUAL_PERIODS * self.period_s());
        let step = self.step_mark();
        let anchor_s = step.as_ref().map_or(data_s.start, |step| step.times_s.start);
        match (&self.view.held, self.view.span_s) {
            (Some(held), _) => held.window_s.clone(),
            (_, Some(f64::INFINITY)) => window::follow(data_s.start, &data_s, usual_s..f64::INFINITY),
            (_, Some(span_s)) => window::follow(anchor_s, &data_s, span_s..span_s),
            _ => {
                // A round stays in view for as long as it runs, and for a while after.
                let round_s = self.review().and_then(|review| review.metrics.duration_s).unwrap_or(0.0);
                window::follow(anchor_s, &data_s, usual_s..(4.0 * usual_s).max(2.0 * round_s))
            }
        }
    }

    /// The response, then those of the other plots that have or could have data, in the user's order.
    pub(super) fn plots(&self) -> Vec<Plot> {
        let has = |channel| self.store.range_of(channel).is_some();
        let is_live = self.live().is_some();
        let has_terms = has(Channel::P) && self.gains().is_none_or(|gains| gains.pid().is_some());
        let all = [(Plot::Output, true), (Plot::Fhat, is_live || has(Channel::Fhat)), (Plot::Terms, has_terms)];
        let mut plots: Vec<Plot> = all.into_iter().filter(|plot| plot.1).map(|plot| plot.0).collect();
        let turns = self.view.first_plot % plots.len();
        plots.rotate_left(turns);
        plots.insert(0, Plot::Response);
        plots
    }

    pub(super) fn scene(&self) -> Scene<'_> {
        let (window_s, mut step) = (self.window_s(), self.step_mark());
        let is_automatic = self.view.held.is_none() && self.view.span_s.is_none();
        // A settled loop keeps its step's scale, so that noise does not fill the chart.
        let scale = step.as_ref().filter(|_| is_automatic && self.steps.is_running());
        let levels = scale.map_or(Vec::new(), |step| vec![step.from, step.to + HEADROOM * (step.to - step.from)]);
        if let Some(step) =
            step.as_mut().filter(|step| self.steps.is_running() && step.times_s.end >= self.data_s().end)
        {
            step.times_s.end = window_s.end;
        }
        let order = match &self.source {
            Source::Live(live) => live.status.observer.map(|observer| observer.order),
            Source::Replay(replay) => replay.order,
        };
        let ghost = self.step_index().filter(|_| !self.view.hides_ghost);
        Scene {
            store: &self.store,
            units: self.units(),
            limits: if self.steps.all.is_empty() { OutputLimits::NONE } else { self.rig().limits },
            order: self.gains().and_then(|gains| gains.adrc()).map(|adrc| adrc.order).or(order),
            ghost: ghost.and_then(|index| self.steps.ghost(index, &self.store)),
            reading: self.store.get(self.store.row_at(self.now_s())),
            window_s,
            step,
            levels,
        }
    }

    pub(super) fn toggle_freeze(&mut self) {
        self.view.marks_s.clear();
        self.view.held = match self.view.held {
            Some(_) => None,
            None => Some(Held { window_s: self.window_s(), cursor_s: self.now_s() }),
        };
    }

    pub(super) fn toggle_ghost(&mut self) {
        self.view.hides_ghost ^= true;
        self.say(if self.view.hides_ghost {
            "The previous step is hidden."
        } else {
            "The previous step is laid over each new one, to scale."
        });
    }

    pub(super) fn seek(&mut self, time_s: f64) {
        let data_s = self.data_s();
        self.view.held.iter_mut().for_each(|held| held.seek(time_s, &data_s));
    }

    /// The cursor lands on a sample, and moves by one at least.
    pub(super) fn move_cursor(&mut self, hundredths: f64) {
        let (window_s, now_s) = (self.window_s(), self.now_s());
        let row = self.store.row_at(now_s + hundredths / 100.0 * (window_s.end - window_s.start));
        let row = if hundredths > 0.0 { row.max(self.store.row_at(now_s) + 1) } else { row };
        self.seek(self.store.get(row).map_or(f64::MAX, |frame| frame.sample.time_s));
    }

    /// To the next or the previous step: of the setpoint, or in an open-loop log of the output.
    pub(super) fn jump(&mut self, direction: isize) {
        let starts: Vec<usize> = match &self.source {
            Source::Replay(replay) if self.steps.all.is_empty() => replay.output_steps.clone(),
            _ => self.steps.all.iter().map(|step| step.range.start).collect(),
        };
        let time_s = |row: &usize| self.store.get(*row).map(|frame| frame.sample.time_s);
        let (now_s, mut times_s) = (self.now_s(), starts.iter().filter_map(time_s));
        let found = if direction > 0 { times_s.find(|&t| t > now_s) } else { times_s.rfind(|&t| t < now_s) };
        let Some(time_s) = found else {
            return self.say(if direction > 0 { "There is no later step." } else { "There is no earlier step." });
        };
        let data_s = self.data_s();
        if let Some(held) = &mut self.view.held {
            held.show_from(time_s, &data_s);
        }
    }

    pub(super) fn zoom(&mut self, factor: f64) {
        let (data_s, window_s, least_s) = (self.data_s(), self.window_s(), LEAST_PERIODS * self.period_s());
        let span_s = window_s.end - window_s.start;
        match &mut self.view.held {
            Some(held) => held.zoom(factor, least_s, &data_s),
            None if factor > 1.0 && span_s >= data_s.end - data_s.start => self.view.span_s = Some(f64::INFINITY),
            None => self.view.span_s = Some((factor * span_s).max(least_s)),
        }
    }

    /// Goes between the whole run and the current step.
    pub(super) fn fit(&mut self) {
        let (whole, step) = (Held::whole(&self.data_s(), self.now_s()), self.step_mark());
        match (&mut self.view.held, step.filter(|step| !step.times_s.is_empty())) {
            (None, _) => self.view.span_s = self.view.span_s.is_none().then_some(f64::INFINITY),
            (Some(held), Some(step)) if held.span_s() >= 0.999 * whole.span_s() => {
                *held = Held { window_s: window::around(&step.times_s), cursor_s: held.cursor_s.min(step.times_s.end) };
            }
            (Some(held), _) => *held = whole,
        }
    }

    pub(super) fn save(&mut self, extension: &str) {
        let scene = self.scene();
        let mut panels = scene.panels(&self.plots(), Figure::COLUMNS);
        panels.retain(|panel| !panel.series.is_empty());
        if panels.is_empty() {
            return self.warn("there is no data to save yet");
        }
        let gains = self.gains().map_or(String::new(), |gains| format!("   {gains}"));
        let kind = if self.context().simulated { " (simulated)" } else { "" };
        let figure = Figure { title: format!("{}{kind}{gains}", self.name), window_s: scene.window_s, panels };
        self.save_figure(figure, extension);
    }

    pub(super) fn save_figure(&mut self, figure: Figure, extension: &str) {
        let path = fresh_path(extension);
        self.jobs.start("save", move || {
            let saved = figure.save(&path);
            move |app: &mut App| match saved {
                Ok(()) => app.say(&format!("Saved {}", path.display())),
                Err(error) => {
                    app.warn(&format!("cannot save {}: {error}; run in a folder that you can write to", path.display()))
                }
            }
        });
    }
}
