//! Fitting a model to a stretch of the history: choosing the stretch, the job, and saving what it finds.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::app::{App, Source, fresh_path};
use crate::engine::{Command, Model};
use crate::identify::{Data, Identified, ModelKind, identify};
use crate::model::Plant;
use crate::present::picture::Figure;
use crate::signal::{Sample, finite};

/// The order in which the key offers them. `None` is the simplest that the data supports.
const KINDS: [Option<ModelKind>; 5] =
    [None, Some(ModelKind::Fopdt), Some(ModelKind::Sopdt), Some(ModelKind::Underdamped), Some(ModelKind::Integrating)];

/// A copy of the rows to fit, which stays as it is while a live run goes on.
pub struct Stretch {
    pub samples: Vec<Sample>,
    /// The rows that led up to them.
    earlier: Vec<Sample>,
    output_before: Option<f64>,
}

/// A fit that is on the screen. Dropping it cancels its job.
pub struct Study {
    pub stretch: Arc<Stretch>,
    pub kind: Option<ModelKind>,
    /// The data alone, until there is a model to lay over it.
    pub figure: Figure,
    /// `None` while the job runs.
    pub found: Option<Identified>,
    pub began: Instant,
    /// The verdict's first line in view. Drawing keeps it within the text.
    pub scroll: Cell<usize>,
    cancel: Arc<AtomicBool>,
}

impl Study {
    /// The model, if it is usable.
    pub fn plant(&self) -> Option<&Plant> {
        self.found.as_ref()?.plant.as_ref()
    }
}

impl Drop for Study {
    fn drop(&mut self) {
        self.cancel.store(true, Ordering::Relaxed);
    }
}

impl App {
    /// From the first mark to the second, or to the cursor until there is one.
    pub(super) fn selection_s(&self) -> Option<Range<f64>> {
        let marks_s = &self.view.marks_s;
        let (first_s, second_s) = (*marks_s.first()?, marks_s.get(1).copied().unwrap_or(self.now_s()));
        Some(first_s.min(second_s)..first_s.max(second_s))
    }

    pub(super) fn mark(&mut self) {
        let now_s = self.now_s();
        self.paused |= self.live().is_none();
        match self.view.marks_s[..] {
            [] => self.say("Move the cursor to the other end, then press k again."),
            [first_s] if first_s != now_s => self.say("Press F to fit a model to this stretch, or k to clear it."),
            _ => {
                self.view.marks_s.clear();
                return self.say("The marks are cleared, so F fits what is in view.");
            }
        }
        self.view.marks_s.push(now_s);
    }

    pub(super) fn fit_selection(&mut self) {
        self.fit_between(self.selection_s().unwrap_or_else(|| self.window_s()));
    }

    pub(super) fn fit_between(&mut self, times_s: Range<f64>) {
        let rows = self.store.row_at(times_s.start)..self.store.row_at(times_s.end) + 1;
        let samples = self.store.samples(rows.clone(), usize::MAX);
        if samples.len() < 2 {
            return self.warn("there is no stretch to fit here; widen the view or the marks");
        }
        let earlier = self.store.samples(rows.start.saturating_sub(samples.len())..rows.start, usize::MAX);
        let first_output = samples.iter().find_map(|sample| finite(sample.output));
        let output_before = match (rows.start, &self.source) {
            (0, Source::Replay(replay)) => replay.output_before,
            (0, Source::Live(_)) => None,
            // Only a run's first row can follow a step from 0. After a gap, nothing shows that there was a step.
            _ => earlier.last().and_then(|sample| finite(sample.output)).or(first_output),
        };
        self.paused |= self.live().is_none();
        self.start_fit(
            Arc::new(Stretch { samples, earlier, output_before }),
            self.study.as_ref().and_then(|study| study.kind),
        );
    }

    pub(super) fn next_kind(&mut self) {
        let Some(study) = &self.study else { return };
        let next = KINDS.into_iter().skip_while(|kind| *kind != study.kind).nth(1).flatten();
        self.start_fit(Arc::clone(&study.stretch), next);
    }

    fn start_fit(&mut self, stretch: Arc<Stretch>, kind: Option<ModelKind>) {
        let (units, cancel) = (self.units().clone(), Arc::new(AtomicBool::new(false)));
        let figure = match self.study.take().filter(|study| Arc::ptr_eq(&study.stretch, &stretch)) {
            Some(study) => study.figure.without_model(),
            None => Figure::of_experiment(&self.store, &stretch.samples, &units),
        };
        let (rows, flag, mut charts) = (Arc::clone(&stretch), Arc::clone(&cancel), figure.clone());
        self.jobs.start("fit", move || {
            let Stretch { samples, earlier, output_before } = &*rows;
            let data = Data { earlier, output_before: *output_before, cancel: Some(&flag), ..Data::of(samples) };
            let found = identify(data, kind, &units);
            found.fit.iter().for_each(|fit| charts.add_model(&rows.samples, &fit.simulated));
            move |app: &mut App| {
                if !flag.load(Ordering::Relaxed) {
                    app.take_fit(found, charts);
                }
            }
        });
        let (began, scroll) = (Instant::now(), Cell::new(0));
        self.study = Some(Study { stretch, kind, figure, found: None, began, scroll, cancel });
    }

    fn take_fit(&mut self, mut found: Identified, figure: Figure) {
        if let Some(plant) = &mut found.plant {
            // The actuator's limits, where they are known, say more than the range that the data used.
            let limits = self.rig().limits;
            plant.output_min = finite(limits.min).or(plant.output_min);
            plant.output_max = finite(limits.max).or(plant.output_max);
            self.send(Command::Model(Some(Model::of(plant))));
            (self.model, self.model_source) = (Some(plant.clone()), Some("fitted"));
        }
        if let Some(study) = &mut self.study {
            (study.found, study.figure) = (Some(found), figure);
        }
    }

    pub(super) fn is_fitting(&self) -> bool {
        self.study.as_ref().is_some_and(|study| study.found.is_none())
    }

    pub(super) fn close_fit(&mut self) {
        if self.is_fitting() {
            self.say("The fit was cancelled.");
        }
        self.study = None;
    }

    pub(super) fn scroll_verdict(&mut self, lines: isize) {
        self.study.iter().for_each(|study| study.scroll.set(study.scroll.get().saturating_add_signed(lines)));
    }

    /// The model on the screen. Without a usable one, this says why.
    pub(super) fn usable_plant(&mut self) -> Option<Plant> {
        let plant = self.study.as_ref()?.plant().cloned();
        match plant {
            None if self.is_fitting() => self.say("The fit is still running."),
            None => self.warn("this model is unusable, so it cannot be simulated or saved; the verdict says why"),
            Some(_) => {}
        }
        plant
    }

    pub(super) fn save_plant(&mut self) {
        let Some(plant) = self.usable_plant() else { return };
        let path = fresh_path("toml");
        let write = |text: String| {
            crate::files::recording::write_new(&path, text.as_bytes()).map_err(|error| error.to_string())
        };
        match toml::to_string(&plant).map_err(|error| error.to_string()).and_then(write) {
            Ok(()) => self.say(&format!("Saved. Open it with: loopbench --plant {}", path.display())),
            Err(error) => self.warn(&error),
        }
    }

    pub(super) fn save_fit(&mut self, extension: &str) {
        let (Some(_), Some(study)) = (self.usable_plant(), &self.study) else { return };
        let Some(Identified { system_info: Some(info), fit_percent: Some(percent), quality, .. }) = &study.found else {
            return;
        };
        let source = if self.context().simulated { " (simulated)" } else { "" };
        let title = format!("{}{source}   {}, {quality}, fits {percent:.1} %", self.name, info.kind);
        self.save_figure(Figure { title, ..study.figure.clone() }, extension);
    }
}

#[cfg(test)]
mod tests {
    use crate::identify::tests::{plant, run};
    use crate::tui::tests::{finish_jobs, replaying};

    #[test]
    fn a_stretch_in_the_middle_starts_from_the_output_before_it() {
        let drive = |t: f64, _| [40.0, 60.0, 61.0][t as usize / 400];
        let rows = run(&plant(&[0.8], &[30.0, 1.0], 4.0, 0.02), 1000, 1, drive);
        let lines: String = rows.iter().map(|s| format!("{},{:.3},{}\n", s.time_s, s.measurement, s.output)).collect();
        let mut app = replaying(&format!("time_s,temp,pwm\n{lines}"));
        for start_s in [400.0, 402.0] {
            app.fit_between(start_s..950.0);
            finish_jobs(&mut app);
            let found = app.study.as_ref().and_then(|study| study.found.as_ref()).unwrap();
            let figures = found.system_info.as_ref().unwrap().figures;
            assert!((figures.gain - 0.8).abs() < 0.01 && (figures.offset - 21.0).abs() < 0.6, "{figures:?}");
            assert!((figures.dead_time_s - 4.0).abs() < 0.1 && found.warnings.is_empty(), "{found:?}");
        }
    }
}
