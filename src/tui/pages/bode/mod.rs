//! The frequency response: the plant as measured and as modelled, the loop under gains that can be moved, and spectra.

mod trial;
mod view;

use std::time::Duration;

use crossterm::event::KeyCode::{self, Char};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use trial::TrialLoop;
use view::{BodeView, Curves};

use crate::analysis::spectrum::Spectrum;
use crate::control::Gains;
use crate::design::{self, ControllerKind, DesignSpec, Model, ModelSource, Problem};
use crate::engine::{Command, Settings};
use crate::experiment::{self, Bench, sweep_for_model};
use crate::present::picture::{Bode, Figure};
use crate::present::wording;
use crate::tui::dialogs::{Ask, Export};
use crate::tui::job::Job;
use crate::tui::keys::{always, bind, drives, on};
use crate::tui::page::{KeyTable, Next, Page, stay};
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::{TestRun, Workspace};

/// A spectrum is of this many samples up to the cursor or the newest, and is renewed this often.
const SPECTRUM_ROWS: usize = 4096;
const SPECTRUM_EVERY: Duration = Duration::from_millis(500);

pub struct BodePage {
    view: BodeView,
    trial: TrialLoop,
    selected: usize,
    preparing: Job<Option<Problem>>,
    problem: Option<Problem>,
    /// Of that problem under the trial.
    bode: Option<Bode>,
    spectra: (Figure, Spectrum),
    spectra_age: Duration,
    /// With when it began.
    sweep: Option<(TestRun<Model>, f64)>,
}

fn is_idle(page: &BodePage, _: &Workspace) -> bool {
    page.sweep.is_none()
}

fn can_drive(page: &BodePage, workspace: &Workspace) -> bool {
    is_idle(page, workspace) && drives(page, workspace)
}

impl Page for BodePage {
    const TAB: &str = "Bode";

    #[rustfmt::skip]
    const KEYS: KeyTable<Self> = &[
        bind(["Esc", "close", "back to the charts"], is_idle, &[on(KeyCode::Esc, |_, _| Some(Next::Close))]),
        bind(["v", "view", "plant, loop, Nyquist or spectrum"], is_idle, &[on(Char('v'), |p, _| stay(p.view = p.view.next())), on(KeyCode::Tab, |p, _| stay(p.view = p.view.next()))]),
        bind(["s", "sweep", "measure the frequency response"], can_drive, &[on(Char('s'), |_, w| ask_to_sweep(w))]),
        bind(["←→", "nudge", "nudge it, on the model only"], is_idle, &[on(KeyCode::Left, |p, w| stay(p.nudge(w, -1.0))), on(KeyCode::Right, |p, w| stay(p.nudge(w, 1.0)))]),
        bind(["Enter", "apply", "apply the gains and the filters"], can_drive, &[on(KeyCode::Enter, |p, w| stay(p.apply(w)))]),
        bind(["↑↓", "select", "select a gain or a filter"], is_idle, &[on(KeyCode::Up, |p, _| stay(p.select(-1))), on(KeyCode::Down, |p, _| stay(p.select(1)))]),
        bind(["n", "notch", "propose a notch, or remove it"], is_idle, &[on(Char('n'), |p, w| stay(p.toggle_notch(w)))]),
        bind(["l", "low-pass", "propose a low-pass, or remove it"], is_idle, &[on(Char('l'), |p, w| stay(p.toggle_low_pass(w)))]),
        bind(["d", "design", "design gains for these filters"], is_idle, &[on(Char('d'), |p, w| stay(p.design(w)))]),
        bind(["x", "export", "export the gains and the filters"], is_idle, &[on(Char('x'), |p, w| p.export(w)), on(Char('X'), |p, w| p.export(w))]),
        bind(["e E", "picture", "save the chart as PNG, SVG"], always, &[on(Char('e'), |p, w| stay(p.save(w, "png"))), on(Char('E'), |p, w| stay(p.save(w, "svg")))]),
    ];

    fn draw(&self, workspace: &Workspace, frame: &mut Frame, area: Rect) {
        let figure = match &self.sweep {
            Some((_, start_s)) => super::tuning::live_figure(workspace, *start_s, false, 2 * usize::from(area.width)),
            None => self.figure(workspace),
        };
        let curves = Curves {
            view: self.view,
            figure,
            margins: self.bode.as_ref().and_then(|bode| bode.margins),
            is_preparing: self.preparing.is_running(),
        };
        view::draw(&curves, (&self.trial, self.selected), self.trial == in_force(workspace), frame, area);
    }

    fn summary(&self, workspace: &Workspace, width: u16) -> Vec<Line<'static>> {
        let resonances = self
            .problem
            .iter()
            .flat_map(|problem| wording::resonances(&problem.transfer()))
            .collect::<Vec<_>>()
            .join(" ");
        let text = match (&self.sweep, self.view) {
            (Some((sweep, _)), _) => sweep.progress(),
            (_, BodeView::Spectrum) => {
                self.spectra.1.finding().unwrap_or("No line stands out of the measurement's spectrum.".into())
            }
            _ if !resonances.is_empty() => resonances,
            _ if workspace.frequency_response.is_empty() && drives(self, workspace) => {
                "Nothing has been measured yet. Press s to sweep.".into()
            }
            _ => "A sweep is drawn only where it is coherent. The margins are the model's.".into(),
        };
        words::summary(&text, theme::PLAIN, false, width)
    }

    fn advance(&mut self, workspace: &mut Workspace, elapsed: Duration) -> bool {
        let swept = self.sweep.as_mut().and_then(|(sweep, _)| sweep.finish(workspace));
        let (prepared, mut changed) = (self.preparing.take(), swept.is_some());
        if let Some(model) = swept {
            model.into_iter().for_each(|model| workspace.set_model(model));
            *self = Self { trial: self.trial, ..Self::new(workspace) };
        } else if let Some(problem) = prepared {
            (self.problem, changed) = (problem, true);
            self.refresh(workspace);
        }
        self.spectra_age = self.spectra_age.saturating_add(elapsed);
        if self.view == BodeView::Spectrum && self.spectra_age >= SPECTRUM_EVERY {
            (self.spectra, self.spectra_age, changed) = (spectra(workspace), Duration::ZERO, true);
        }
        changed
    }
}

fn in_force(workspace: &Workspace) -> TrialLoop {
    TrialLoop { gains: workspace.gains().filter(Gains::acts), filters: workspace.filters() }
}

fn spectra(workspace: &Workspace) -> (Figure, Spectrum) {
    let end = workspace.store.row_at(workspace.now_s()) + 1;
    let rows = if workspace.live().is_none() && end < SPECTRUM_ROWS {
        0..SPECTRUM_ROWS
    } else {
        end.saturating_sub(SPECTRUM_ROWS)..end
    };
    Figure::of_spectra(&workspace.store.samples(rows, usize::MAX), workspace.rig().period_s, workspace.units())
}

/// On a device it asks first.
fn ask_to_sweep(workspace: &mut Workspace) -> Option<Next> {
    let mut status = workspace.status()?.clone();
    let chosen = status.setpoint.filter(|&setpoint| setpoint != 0.0 || status.is_armed());
    let (aim, known) =
        (experiment::aim(&status, chosen), workspace.best_model().filter(|model| model.source != ModelSource::Earlier));
    let unbounded = aim.is_none().then(|| "a sweep needs a setpoint; type one on the charts".into());
    if let Some(why) = experiment::sweep_objection(&status).or(unbounded) {
        return stay(workspace.warn(&why));
    }
    let plan = experiment::sweep_plan(&status, aim, known.is_some() && status.is_armed());
    if !(status.is_armed() && status.is_running() && known.is_some()) {
        status.trip_limits = status.test_limits(aim.as_slice());
    }
    let start = move |workspace: &mut Workspace| {
        let sweep = TestRun::start(workspace, move |experiment| sweep_for_model(experiment, aim, known))?;
        Some(Next::OpenAlone(Box::new(BodePage {
            sweep: Some((sweep, workspace.data_s().end)),
            ..BodePage::new(workspace)
        })))
    };
    if status.limits.real {
        Ask::show("Sweep the device?".into(), [plan, status.terms()].concat(), "sweep", start)
    } else {
        start(workspace)
    }
}

impl BodePage {
    pub fn open(workspace: &mut Workspace) -> Option<Next> {
        workspace.pace.paused |= workspace.live().is_none();
        Next::open(Self::new(workspace))
    }

    /// On the workspace's model. A log that has none is fitted.
    fn new(workspace: &Workspace) -> Self {
        let (model, is_log) = (workspace.best_model(), workspace.live().is_none());
        let (run, overrides) = (workspace.run(), workspace.overrides(model.as_ref()));
        let preparing = Job::start("problem", move || {
            Some(run.problem(&model.or_else(|| is_log.then(|| run.model().ok())?)?, overrides))
        });
        let (trial, spectra) = (in_force(workspace), spectra(workspace));
        Self {
            view: BodeView::Plant,
            trial,
            selected: 0,
            preparing,
            problem: None,
            bode: None,
            spectra,
            spectra_age: Duration::ZERO,
            sweep: None,
        }
    }

    fn refresh(&mut self, workspace: &Workspace) {
        let TrialLoop { gains, filters } = self.trial;
        self.bode = self
            .problem
            .as_ref()
            .map(|problem| Bode::new(&problem.filtered(filters), gains, &workspace.frequency_response));
    }

    /// After a change of the trial, which the plant's own curves would not show.
    fn show_change(&mut self, workspace: &Workspace) {
        self.view = if self.view == BodeView::Plant { BodeView::Loop } else { self.view };
        self.selected = self.selected.min(self.trial.knobs().len() - 1);
        self.refresh(workspace);
    }

    fn figure(&self, workspace: &Workspace) -> Figure {
        match (self.view, &self.bode) {
            (BodeView::Spectrum, _) => self.spectra.0.clone(),
            (_, None) => Figure::default(),
            (BodeView::Plant, Some(bode)) => bode.plant(workspace.units()),
            (BodeView::Loop, Some(bode)) => bode.open_loop(),
            (BodeView::Nyquist, Some(bode)) => bode.nyquist(),
        }
    }

    fn select(&mut self, rows: isize) {
        self.selected = (self.selected as isize + rows).rem_euclid(self.trial.knobs().len() as isize) as usize;
    }

    fn nudge(&mut self, workspace: &Workspace, direction: f64) {
        self.trial.nudge(self.trial.knobs()[self.selected], direction, workspace.rig().period_s);
        self.show_change(workspace);
    }

    fn toggle_low_pass(&mut self, workspace: &Workspace) {
        self.trial.toggle_low_pass(self.bode.as_ref().and_then(|bode| bode.margins), workspace.rig().period_s);
        self.show_change(workspace);
    }

    fn toggle_notch(&mut self, workspace: &mut Workspace) {
        match self.trial.toggle_notch(self.problem.as_ref(), &self.spectra.1, workspace.rig().period_s) {
            Ok(()) => self.show_change(workspace),
            Err(why) => workspace.warn(why),
        }
    }

    fn design(&mut self, workspace: &mut Workspace) {
        let Some(problem) = &self.problem else { return workspace.warn("a design needs a model; press s to sweep") };
        let controller = if self.trial.gains.is_some_and(|gains| gains.adrc().is_some()) {
            ControllerKind::Adrc
        } else {
            ControllerKind::Pid
        };
        let spec = DesignSpec { controller, ms: workspace.spec.ms, goal: workspace.spec.goal, ..DesignSpec::default() };
        match design::design(&problem.filtered(self.trial.filters), &spec) {
            Ok(design) => self.trial.gains = Some(design.gains),
            Err(why) => workspace.warn(&why.to_string()),
        }
        self.show_change(workspace);
    }

    fn apply(&self, workspace: &mut Workspace) {
        if self.bode.as_ref().and_then(|bode| bode.margins).is_some_and(|margins| !margins.stable) {
            return workspace.warn("this loop is unstable on the model, so it was not applied");
        }
        let changed = self.trial.gains.filter(|&gains| Some(gains) != workspace.gains());
        let Some(live) = workspace.live_mut() else { return };
        let mut settings = Settings { filters: self.trial.filters, ..live.handle.status().engine.settings };
        if let Some(gains) = changed {
            settings = settings.with_gains(gains);
        }
        if let Err(halt) = live.bench().and_then(|mut bench| bench.send(Command::Settings(Box::new(settings)))) {
            return workspace.warn(&halt.to_string());
        }
        workspace.say(if workspace.is_armed() {
            "Applied, but not yet measured. Press Esc, then s for a step."
        } else {
            "They are pending until you arm. Press Esc, then a."
        });
    }

    fn export(&self, workspace: &mut Workspace) -> Option<Next> {
        let Some(gains) = self.trial.gains else {
            return stay(workspace.warn("there are no gains to export; press d to design some"));
        };
        Export::with_filters(
            workspace,
            (gains, self.trial.filters),
            DesignSpec { to: None, ..workspace.spec },
            self.problem.as_ref().map(|problem| problem.filtered(self.trial.filters)),
        )
    }

    fn save(&self, workspace: &mut Workspace, extension: &str) {
        let mut figure = self.figure(workspace);
        figure.panels.retain(|panel| !panel.series.is_empty());
        if figure.panels.is_empty() {
            return workspace.warn("there is nothing to save yet");
        }
        let of_loop = self.trial.gains.filter(|_| matches!(self.view, BodeView::Loop | BodeView::Nyquist));
        workspace.save_figure(
            Figure {
                title: of_loop.map_or(String::new(), |gains| format!("{gains}, with {}", self.trial.filters)),
                ..figure
            },
            extension,
        );
    }
}
