//! The one question before a tuning: the plan, its limits, and what is wanted.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::form::{Form, Row, line, turn, type_into};
use super::{Dialog, draw_box, text_width};
use crate::design::{ControllerKind, DesignSpec, Goal};
use crate::engine::Status;
use crate::experiment::{self, Afterwards, TuneRequest};
use crate::signal::finite;
use crate::text::significant;
use crate::tui::app::App;
use crate::tui::designing::{GOALS, controller_name, goal_name, targets};
use crate::tui::{theme, words};

const CONTROLLERS: [ControllerKind; 3] = [ControllerKind::Pid, ControllerKind::Pi, ControllerKind::Adrc];

pub struct TunePlan {
    form: Form,
    setpoint: Input,
    /// The first value is still shown, and typing replaces it.
    is_fresh: bool,
    spec: DesignSpec,
}

impl TunePlan {
    pub fn new(status: &Status, spec: DesignSpec) -> Self {
        // An idle device reports a setpoint of 0, which nobody chose.
        let chosen = status.setpoint.filter(|&setpoint| setpoint != 0.0 || !status.limits.real || status.is_armed());
        let text = experiment::aim(status, chosen).map_or_else(String::new, |aim| significant(aim, 6));
        Self { form: Form::default(), setpoint: Input::new(text), is_fresh: true, spec }
    }

    fn request(&self, app: &App) -> TuneRequest {
        TuneRequest {
            spec: self.spec,
            rules: app.rules.clone(),
            setpoint: self.setpoint.value().parse().ok().and_then(finite),
            max_rounds: TuneRequest::MAX_ROUNDS,
            afterwards: if app.context().simulated { Afterwards::Hold } else { Afterwards::Stop },
        }
    }

    fn start(&self, app: &mut App) -> Result<(), String> {
        let request = self.request(app);
        if request.setpoint.is_none() && (!self.setpoint.value().is_empty() || !app.context().simulated) {
            return Err("type the setpoint, the level that the loop is to hold, as a number like 60 or 2.5".into());
        }
        request.spec.conflict().map_or(Ok(()), Err)?;
        app.status().and_then(|status| request.objection(status)).map_or(Ok(()), Err)?;
        app.start_tuning(request).map_err(|halt| halt.to_string())
    }
}

impl Dialog for TunePlan {
    fn draw(&self, app: &App, frame: &mut Frame) {
        let Some(mut status) = app.status().cloned() else { return };
        let (width, request) = (text_width(frame, 84), self.request(app));
        let level = status.last.map_or(f64::NAN, |last| last.sample.measurement);
        status.trip_limits = status.test_limits(experiment::aim(&status, request.setpoint));

        let rows = [
            Row::Text("setpoint", &self.setpoint, "type the level to hold"),
            Row::Choice("controller".into(), controller_name(self.spec.controller).into()),
            Row::Choice("goal".into(), goal_name(self.spec.goal).join(": ")),
            Row::Choice("gains for".into(), self.spec.to.map_or("this loop".into(), |target| target.to_string())),
        ];
        let selected = self.form.selected;
        let mut fields: Vec<_> =
            rows.iter().zip(0..).map(|(row, at)| line(row, at == selected, width.into())).collect();
        let unit = &app.units().measurement;
        let now = format!("{} {unit}", significant(level, 3));
        let gap = if self.setpoint.value().is_empty() {
            String::new()
        } else {
            format!("{}{unit}", if selected == 0 { "" } else { " " })
        };
        fields[0].extend([Span::raw(gap), Span::styled(format!("   (now {})", now.trim_end()), theme::FAINT)]);

        let step = |text: &String| {
            let (count, text) = text.split_once(' ').unwrap_or(("", text));
            words::wrap(Span::styled(format!("{count} "), theme::KEY), text, theme::PLAIN, width)
        };
        let term = |text: &String| words::wrap(Span::styled(" • ", theme::CAUTION), text, theme::PLAIN, width);
        let answer = match &self.form.error {
            Some(error) => words::wrap(Span::raw("! "), &words::sentence(error), theme::CAUTION.bold(), width),
            None => {
                let start = if status.limits.real { "drive the device and tune" } else { "tune" };
                vec![
                    words::hint("Enter", start)
                        .into_iter()
                        .chain(words::hint("Esc", "cancel"))
                        .collect::<Line>()
                        .centered(),
                ]
            }
        };
        let mut terms = status.terms();
        if !status.limits.real {
            // Watchdogs and runaways are no concern of a simulation.
            terms.truncate(1);
            terms.push("The tuner sees only the samples, as it would on a device.".into());
        }
        let plan = request.plan(&status).iter().flat_map(step).collect();
        let mut parts: [Vec<Line>; 4] = [fields, plan, terms.iter().flat_map(term).collect(), answer];
        // The limits must all be seen, so the blank lines give way first, and then the plan.
        let spare = i32::from(frame.area().height) - 4 - parts.iter().map(Vec::len).sum::<usize>() as i32;
        let is_roomy = spare >= 3;
        if spare < 0 {
            parts[1].clear();
        }
        let lines = if is_roomy { parts.join(&Line::default()) } else { parts.concat() };
        let border = if status.limits.real { theme::CAUTION } else { theme::KEY };
        draw_box(frame, &format!("Tune {}?", words::tail(&app.name, 50)), border, width, lines);
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Enter", "start"), ("Esc", "cancel"), ("↑↓", "select"), ("←→", "change")]
    }

    fn key(&mut self, key: KeyEvent, app: &mut App) -> bool {
        self.form.error = None;
        match (key.code, self.form.selected) {
            (KeyCode::Esc, _) => return false,
            (KeyCode::Enter, _) => {
                (self.form.error, self.is_fresh) = (self.start(app).err(), true);
                return self.form.error.is_some();
            }
            _ if self.form.moves(key, 4) => {}
            (KeyCode::Char(letter), _) if !matches!(letter, '0'..='9' | '-' | '.' | ',' | 'e') => {}
            (KeyCode::Char(_), _) | (_, 0) => {
                if std::mem::take(&mut self.is_fresh) && matches!(key.code, KeyCode::Char(_)) {
                    self.setpoint.reset();
                }
                self.form.selected = 0;
                type_into(&mut self.setpoint, key);
            }
            (_, 1) => self.spec.controller = turn(&CONTROLLERS, &self.spec.controller, key),
            (_, 2) => self.spec.goal = turn::<Goal>(&GOALS, &self.spec.goal, key),
            _ => self.spec.to = turn(&targets(), &self.spec.to, key),
        }
        true
    }
}
