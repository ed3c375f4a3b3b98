//! The same step and load under two controllers, side by side.

use std::time::Duration;

use crossterm::event::KeyCode::{self, Char};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use crate::control::Gains;
use crate::experiment::{Contest, ContestRun};
use crate::present::gains::gain_rows;
use crate::present::picture::{Figure, Ink, Panel, Series};
use crate::present::wording::step_rows;
use crate::run::EventKind;
use crate::signal::{Sample, Units};
use crate::text::{Row, short};
use crate::tui::job::Job;
use crate::tui::keys::{bind, on};
use crate::tui::page::{KeyTable, Next, Page, stay};
use crate::tui::pages::tuning::live_figure;
use crate::tui::widgets::chart::{draw_figure, swatch};
use crate::tui::widgets::pane::{FRAME_WIDTH, Pane, draw_pane};
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::{TestRun, Workspace, editing};

/// Those of the rival, and of the gains in force.
const INKS: [Ink; 2] = [Ink::Load, Ink::Measurement];
const SIDE_WIDTH: u16 = 36;
const TALL: u16 = 34;

pub struct ContestPage {
    /// Its first gains are filled in from `rivals`.
    contest: Contest,
    rivals: Vec<Gains>,
    designing: Job<Option<Gains>>,
    /// With when it began.
    running: Option<(TestRun<[ContestRun; 2]>, f64)>,
    /// With the charts of the step, and of the load.
    outcome: Option<([ContestRun; 2], [Figure; 2])>,
}

fn is_idle(page: &ContestPage, _: &Workspace) -> bool {
    page.running.is_none()
}

impl Page for ContestPage {
    const TAB: &str = "Charts";

    #[rustfmt::skip]
    const KEYS: KeyTable<Self> = &[
        bind(["Enter", "run", "run the step and the load under both"], is_idle, &[on(KeyCode::Enter, |p, w| p.run(w))]).when_armed(true),
        bind(["Esc", "close", "back to the charts"], is_idle, &[on(KeyCode::Esc, |_, _| Some(Next::Close))]),
        bind(["←→", "rival", "choose the other gains"], |p, w| is_idle(p, w) && p.rivals.len() > 1, &[on(KeyCode::Left, |p, _| stay(p.turn(p.rivals.len() - 1))), on(KeyCode::Right, |p, _| stay(p.turn(1)))]),
        bind(["e E", "picture", "save the charts as PNG, SVG"], |p, _| p.outcome.is_some(), &[on(Char('e'), |p, w| stay(p.save(w, "png"))), on(Char('E'), |p, w| stay(p.save(w, "svg")))]),
    ];

    fn draw(&self, workspace: &Workspace, frame: &mut Frame, area: Rect) {
        let [charts, side] = area.layout(&Layout::horizontal([Fill(1), Length(SIDE_WIDTH)]));
        draw_pane(frame, self.table(workspace.units()), side);
        let buffer = frame.buffer_mut();
        let Some((_, [step, load])) = &self.outcome else {
            let start_s = self.running.as_ref().map_or(workspace.data_s().start, |running| running.1);
            return draw_figure(
                &live_figure(workspace, start_s, false, 2 * usize::from(charts.width)),
                &[(0, 3), (1, 2)],
                "",
                charts,
                buffer,
            );
        };
        let shown: [&[_]; 2] = if area.height >= TALL {
            [&[(0, 3), (1, 2)], &[(0, 3), (2, 3), (1, 2)]]
        } else {
            [&[(0, 1)], &[(0, 1), (2, 1)]]
        };
        let [upper, lower] = charts.layout(&Layout::vertical([Fill(2), Fill(3)]));
        draw_figure(step, shown[0], "", upper, buffer);
        draw_figure(load, shown[1], "No observer was running.", lower, buffer);
    }

    fn summary(&self, workspace: &Workspace, width: u16) -> Vec<Line<'static>> {
        let (Contest { step: (from, to), load, .. }, units) = (self.contest, workspace.units());
        let text = match &self.running {
            Some((test, _)) => test.progress(),
            None if self.designing.is_running() => "Designing the other controller on the model.".into(),
            None if self.outcome.is_some() => {
                "The gains on the right are in force again. fhat is shown over b0, so it ends at the load.".into()
            }
            None => format!(
                "Enter steps from {} to {} and then adds a load of {}, under each in turn.",
                short(from),
                words::quantity(to, &units.measurement),
                words::quantity(load, &units.output)
            ),
        };
        words::summary(&text, theme::PLAIN, false, width)
    }

    fn advance(&mut self, workspace: &mut Workspace, _: Duration) -> bool {
        let designed = self.designing.take();
        self.rivals.splice(..0, designed.and_then(|designed| editing::other_controller(workspace, designed)));
        let Some(runs) = self.running.as_mut().and_then(|(test, _)| test.finish(workspace)) else {
            return designed.is_some();
        };
        self.running = None;
        self.outcome = runs.map(|runs| {
            let figures = figures(&runs, self.contest.load, workspace.units());
            (runs, figures)
        });
        true
    }
}

fn names(gains: [Gains; 2]) -> [&'static str; 2] {
    match gains.map(|gains| gains.pid().is_some()) {
        [true, false] => ["PID", "ADRC"],
        [false, true] => ["ADRC", "PID"],
        _ => ["old", "new"],
    }
}

fn figures(runs: &[ContestRun; 2], load: f64, units: &Units) -> [Figure; 2] {
    let names = names(runs.each_ref().map(|run| run.gains));
    let panel = |title: &str, unit: &str, points: &dyn Fn(&ContestRun) -> Vec<(f64, f64)>| {
        let thinned = |points: Vec<_>| {
            points.iter().copied().step_by(points.len().div_ceil(4 * Figure::COLUMNS).max(1)).collect()
        };
        Panel::new(title, unit, [1, 0].map(|k| Series::new(names[k], INKS[k], thinned(points(&runs[k])))).into(), &[])
    };
    let line = |samples: &[Sample], value: fn(&Sample) -> f64| {
        samples.iter().map(|sample| (sample.time_s, value(sample))).collect()
    };
    let figure = |title: &str, part: fn(&ContestRun) -> &[Sample]| Figure {
        window: 0.0..runs
            .iter()
            .filter_map(|run| part(run).last())
            .map(|last| last.time_s)
            .fold(f64::MIN_POSITIVE, f64::max),
        panels: vec![
            panel(title, &units.measurement, &|run| line(part(run), |sample| sample.measurement)),
            panel("Output", &units.output, &|run| line(part(run), |sample| sample.output)),
        ],
        ..Figure::default()
    };
    let mut loaded = figure(&format!("Load {}", short(load)), |run| &run.loaded);
    loaded.panels.push(panel("fhat/b0", &units.output, &|run| {
        run.loaded.iter().map(|sample| sample.time_s).zip(run.seen.iter().copied()).collect()
    }));
    [figure("Step", |run| &run.stepped), loaded]
}

impl ContestPage {
    /// The rivals are the other controller, and then the gains that have run before, the newest first.
    pub fn open(workspace: &mut Workspace) -> Option<Next> {
        let status = workspace.status()?;
        let Some((own, setpoint)) =
            status.gains.zip(status.setpoint).filter(|_| status.manual.is_none() && !status.is_scheduled())
        else {
            return stay(workspace.warn("a comparison needs a closed loop with one set of gains"));
        };
        let designing = editing::other_design(workspace).map(|work| Job::start("design", work));
        let other = editing::other_controller(workspace, None).filter(|_| designing.is_none());
        let confirmed = workspace
            .events
            .iter()
            .rev()
            .filter_map(|event| if let EventKind::Confirmation(gains) = event.kind { Some(gains) } else { None });
        let mut rivals = Vec::new();
        for gains in other
            .into_iter()
            .chain(confirmed)
            .chain(workspace.rounds.all.iter().rev().map(|entry| entry.round.gains))
            .chain(status.device_gains)
        {
            rivals.extend((gains != own && gains.acts() && !rivals.contains(&gains)).then_some(gains));
        }
        let contest = Contest {
            gains: [own; 2],
            step: (setpoint + editing::step_size(workspace, false), setpoint),
            load: crate::tui::workspace::loading::usual_size(status),
        };
        Next::open(Self { contest, rivals, designing: designing.unwrap_or_default(), running: None, outcome: None })
    }

    fn turn(&mut self, places: usize) {
        self.rivals.rotate_left(places);
        self.outcome = None;
    }

    fn run(&mut self, workspace: &mut Workspace) -> Option<Next> {
        let Some(&rival) = self.rivals.first().filter(|_| !self.designing.is_running()) else {
            return stay(workspace.warn("there are no other gains yet; tune, or change the gains, first"));
        };
        let contest = Contest { gains: [rival, self.contest.gains[1]], ..self.contest };
        (self.running, self.outcome) = (
            TestRun::start(workspace, move |experiment| contest.run(experiment)).zip(Some(workspace.data_s().end)),
            None,
        );
        None
    }

    fn table(&self, units: &Units) -> Pane {
        let Some(&rival) = self.rivals.first() else { return Pane::new("Versus", Vec::new()) };
        let gains = [rival, self.contest.gains[1]];
        let figures = |run: &ContestRun| {
            let [overshoot, settling, ..] = step_rows(&run.metrics, units, true);
            [
                overshoot,
                settling,
                Row::new("load peak", short(run.load_peak())),
                Row::new("load IAE", short(run.load_iae())),
            ]
        };
        let columns: [Vec<Row>; 2] = [0, 1].map(|k| {
            self.outcome.iter().flat_map(|(runs, _)| figures(&runs[k])).chain(gain_rows(gains[k], units)).collect()
        });
        let heading = [0, 1].into_iter().flat_map(|k| {
            [
                Span::styled(format!("{:>1$} ", swatch(INKS[k]), 9 - names(gains)[k].len()), theme::ink(INKS[k])),
                Span::styled(names(gains)[k], theme::STRONG),
            ]
        });
        let (mut lines, mut listed) = (vec![heading.collect::<Line>().right_aligned()], Vec::new());
        for row in columns.iter().flatten() {
            if !listed.contains(&row.name) {
                listed.push(row.name);
                let [left, right] = columns
                    .each_ref()
                    .map(|rows| rows.iter().find(|other| other.name == row.name).map_or("", |other| &other.value));
                let name = if row.unit == "%" { format!("{} %", row.name) } else { row.name.into() };
                lines.push(words::row(&name, format!("{left:>9} {right:>9}"), SIDE_WIDTH - FRAME_WIDTH));
            }
        }
        Pane::of_rows("Versus", lines)
    }

    fn save(&self, workspace: &mut Workspace, extension: &str) {
        let Some((runs, [step, load])) = &self.outcome else { return };
        let (title, window) =
            (format!("{} against {}", runs[0].gains, runs[1].gains), 0.0..step.window.end.max(load.window.end));
        workspace.save_figure(
            Figure { title, window, panels: [&step.panels[..], &load.panels].concat(), ..Figure::default() },
            extension,
        );
    }
}
